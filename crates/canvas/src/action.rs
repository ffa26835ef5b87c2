//! Turns a click or a filled-in form into what the agent is told.
//!
//! Invariant: only values of fields that the document has are passed on, and only if they fit those fields.

use jiff::{Timestamp, civil};
use pawl_core::flow::template::as_text;
use serde_json::{Map, Value, json};

use crate::{
    Fault, google,
    view::{Entry, Field, Kind, Node, Press, View, number_of},
};

const MAX_TEXT: usize = 16 * 1024;

/// `values` are by the keys of fields; a field that is left out has the value that it shows at first.
pub fn act(
    document: &Value,
    pressed: &str,
    values: &Map<String, Value>,
    now: Timestamp,
) -> Result<Value, Fault> {
    let view = View::of(document)?;
    let node = find(&view, pressed)?;
    // A button such as "Cancel" needs no answers.
    let insists = !matches!(node.kind, Kind::Button { primary: false, .. });
    let value_of = |field: &Field| {
        fitted(field, values.get(&field.key).unwrap_or(&field.value), insists)
            .map_err(|why| Fault::new(format!("{}: {why}", field.label)))
    };
    let named = |fields: Vec<&Field>, form: &str| -> Result<Map<_, _>, Fault> {
        let name = |field: &Field| field.key.strip_prefix(form).unwrap_or(&field.key).to_owned();
        fields.into_iter().map(|field| Ok((name(field), value_of(field)?))).collect()
    };
    match &node.kind {
        Kind::Button { press: Press::Values(context), .. } => {
            let mut action = json!({ "componentId": pressed, "values": named(loose(&view.nodes), "")? });
            if !context.is_null() {
                action["context"] = context.clone();
            }
            Ok(action)
        }
        Kind::Button { press: Press::Event { .. }, .. } => {
            let mut filled = document.clone();
            for field in loose(&view.nodes) {
                if field.key.starts_with('/') && values.contains_key(&field.key) {
                    google::set(&mut filled["data"], &field.key, Some(value_of(field)?))?;
                }
            }
            let mut message = event(&View::of(&filled)?, pressed, &document["surface"], now)?;
            if document["sendDataModel"] == true {
                message["dataModel"] = filled["data"].take();
            }
            Ok(message)
        }
        _ => Ok(
            json!({ "componentId": pressed, "values": named(loose(&node.children), &format!("{pressed}."))? }),
        ),
    }
}

fn find<'a>(view: &'a View, id: &str) -> Result<&'a Node, Fault> {
    let found = view.all().into_iter().find(|node| node.id == id && node.is_pressed());
    found.ok_or_else(|| Fault::new(format!("the canvas has no button or form {id:?}")))
}

/// The fields that are in no form.
fn loose(nodes: &[Node]) -> Vec<&Field> {
    let of = |node| match node {
        &Node { kind: Kind::Field(ref field), .. } => vec![&**field],
        Node { kind: Kind::Form { .. }, .. } => Vec::new(),
        Node { children, .. } => loose(children),
    };
    nodes.iter().flat_map(of).collect()
}

/// A button is held back by its own checks, and by those of the fields whose values it sends.
fn event(view: &View, pressed: &str, surface: &Value, now: Timestamp) -> Result<Value, Fault> {
    let button = find(view, pressed)?;
    let Kind::Button { press: Press::Event { name, source, context, reads }, .. } = &button.kind else {
        return Err(Fault::new(format!("the canvas has no button {pressed:?}")));
    };
    let is_sent = |node: &&Node| {
        let holds = |field: &Field, path: &String| format!("{}/", field.key).starts_with(&format!("{path}/"));
        matches!(&node.kind, Kind::Field(field) if reads.iter().any(|path| holds(field, path)))
    };
    let checked = view.all().into_iter().filter(is_sent).chain([button]);
    match Vec::from_iter(checked.flat_map(|node| node.unmet.iter().map(String::as_str))).as_slice() {
        [] => Ok(json!({ "version": "v0.9", "action": {
            "name": name, "surfaceId": surface, "sourceComponentId": source, "timestamp": now, "context": context,
        } })),
        unmet => Err(Fault::new(unmet.join("; "))),
    }
}

fn fitted(field: &Field, value: &Value, insists: bool) -> Result<Value, String> {
    let is_empty =
        value.is_null() || value == false || as_text(value).trim().is_empty() || *value == json!([]);
    let option = |value: &Value| {
        let found = field.options.iter().find(|option| option.value == as_text(value));
        found.map(|option| Value::from(option.value.as_str())).ok_or("choose among the options")
    };
    match (field.input, value) {
        _ if is_empty && field.required && insists => Err("this is required".into()),
        (Entry::Checkbox, Value::Null | Value::Bool(_)) => Ok((!is_empty).into()),
        (Entry::Checkbox, _) => Err("tick it or don't".into()),
        (Entry::Choices | Entry::Select, _)
            if is_empty && (field.is_listed || field.input == Entry::Choices) =>
        {
            Ok(json!([]))
        }
        (Entry::Number | Entry::Slider | Entry::Select, _) if is_empty => Ok(Value::Null),
        (Entry::Choices, Value::Array(chosen)) if chosen.len() <= field.options.len() => {
            Ok(chosen.iter().map(option).collect::<Result<_, _>>()?)
        }
        (Entry::Choices, one) => Ok(json!([option(one)?])),
        (Entry::Select, one) if field.is_listed => Ok(json!([option(one)?])),
        (Entry::Select, one) => Ok(option(one)?),
        (Entry::Number | Entry::Slider, _) => number(field, value),
        (_, Value::Array(_) | Value::Object(_)) => Err("this takes a text".into()),
        _ => text(field.input, as_text(value)).map(Value::from),
    }
}

fn number(field: &Field, value: &Value) -> Result<Value, String> {
    let number = number_of(value).ok_or("this takes a number")?;
    let steps = field.step.map_or(0.0, |step| (number - field.min.unwrap_or(0.0)) / step);
    match (field.min, field.max, field.step) {
        (Some(min), ..) if number < min => Err(format!("the least is {min}")),
        (_, Some(max), _) if number > max => Err(format!("the most is {max}")),
        (.., Some(step)) if (steps - steps.round()).abs() > 1e-6 => {
            Err(format!("it goes in steps of {step}"))
        }
        _ if number.fract() == 0.0 && number.abs() < 9e15 => Ok((number as i64).into()),
        _ => Ok(number.into()),
    }
}

fn text(input: Entry, text: String) -> Result<String, String> {
    match input {
        _ if text.len() > MAX_TEXT => Err(format!("write at most {} KiB", MAX_TEXT >> 10)),
        _ if text.is_empty() => Ok(text),
        Entry::Email if !google::is_email(&text) => Err("this takes an e-mail address".into()),
        Entry::Date if text.parse::<civil::Date>().is_err() => {
            Err("this takes a date, such as 2030-01-31".into())
        }
        Entry::Time if text.parse::<civil::Time>().is_err() => Err("this takes a time, such as 14:30".into()),
        Entry::Datetime if text.parse::<civil::DateTime>().is_err() => {
            Err("this takes a date and a time, such as 2030-01-31T14:30".into())
        }
        _ => Ok(text),
    }
}
