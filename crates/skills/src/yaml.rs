//! One field of YAML as a JSON value in which every scalar is text.

use saphyr_parser::{Event, Parser};
use serde_json::Value;

const MAX_DEPTH: usize = 32;

/// The value of `key:` followed by `rest`. `None` if that is no YAML, or uses aliases, which can grow without bound.
pub(crate) fn value(rest: &str) -> Option<Value> {
    let text = format!("key:{}", rest.replace("\n\t", "\n  "));
    let mut open: Vec<Vec<Value>> = Vec::new();
    for event in Parser::new_from_str(&text) {
        let done = match event.ok()?.0 {
            Event::Scalar(text, ..) => Value::String(text.into()),
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() < MAX_DEPTH => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) | Event::Alias(_) => return None,
            Event::SequenceEnd => Value::Array(open.pop()?),
            Event::MappingEnd if open.len() == 1 => return open.pop()?.into_iter().nth(1),
            Event::MappingEnd => {
                let mut items = open.pop()?.into_iter();
                std::iter::from_fn(|| Some((items.next()?.as_str()?.to_owned(), items.next()?))).collect()
            }
            _ => continue,
        };
        open.last_mut()?.push(done);
    }
    None
}
