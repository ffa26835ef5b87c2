//! A canvas document, and changes to it. Each JSON value of the input is one step.

use jiff::Timestamp;
use pawl_canvas::{Fault, Kind, Next, View, act, created, patch::MAX_BYTES, patched};
use serde_json::{Deserializer, Map, Value};

pub fn check(bytes: &[u8]) {
    let mut document = None::<Value>;
    for given in Deserializer::from_slice(bytes).into_iter::<Value>().map_while(Result::ok).take(4) {
        let answers = given.as_object().cloned().unwrap_or_default();
        let next = match &document {
            None => created("fuzz", given),
            Some(document) => {
                check_view(document, &answers);
                patched(document.clone(), given)
            }
        };
        match next {
            Ok(Next::Document(next)) => document = Some(next),
            Ok(Next::Closed) => return,
            Err(fault) => check_fault(&fault),
        }
    }
    if let Some(document) = document {
        check_view(&document, &Map::new());
    }
}

fn check_fault(fault: &Fault) {
    assert!((1..=600).contains(&fault.to_string().chars().count()));
}

fn check_view(document: &Value, answers: &Map<String, Value>) {
    let view = View::of(document).expect("a stored document has no view");
    assert!(document.to_string().len() <= MAX_BYTES);
    assert!(serde_json::to_vec(&view).unwrap().len() <= 64 * MAX_BYTES, "the view is out of proportion");
    let starts =
        |text: &str, heads: &[&str]| heads.iter().any(|head| text.to_ascii_lowercase().starts_with(head));
    let mut presses = 0..4;
    for node in view.all() {
        match &node.kind {
            Kind::Link { url, .. } => assert!(starts(url, &["http://", "https://", "mailto:"]), "{url}"),
            Kind::Image { source, .. } => assert!(starts(source, &["data:image/", "blob:"]), "{source}"),
            Kind::Tabs { titles } => assert_eq!(titles.len(), node.children.len()),
            Kind::Table { columns, rows } => assert!(rows.iter().all(|row| row.len() == columns.len())),
            Kind::Chart { labels, series, .. } => {
                assert!(series.iter().all(|one| one.values.len() == labels.len()))
            }
            Kind::Button { .. } | Kind::Form { .. } if presses.next().is_some() => {
                match act(document, &node.id, answers, Timestamp::UNIX_EPOCH) {
                    Ok(action) => assert!(action.is_object()),
                    Err(fault) => check_fault(&fault),
                }
            }
            _ => {}
        }
    }
}
