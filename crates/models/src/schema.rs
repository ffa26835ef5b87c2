//! JSON Schemas in the forms that providers take.
//!
//! The engine checks arguments and answers against the original, so a form may leave constraints out.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::{dialect::items, rules::SchemaForm};

const BRANCHES: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// Keywords that hold schemas by name.
const NAMED: [&str; 3] = ["properties", "$defs", "definitions"];
/// All that a closed schema keeps.
const STRUCTURE: &[&str] = &[
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "anyOf",
    "$ref",
    "$defs",
    "definitions",
    "description",
];
/// Keywords that give a value its shape in a way that a closed schema can't say.
const OPEN: &[&str] = &["allOf", "oneOf", "if", "patternProperties", "prefixItems", "dependentSchemas"];

/// The schema of a final answer.
pub struct Answer {
    pub schema: Value,
    pub strict: bool,
}

/// The parameters of a tool: a plain object at the root, and nothing that some provider refuses.
pub fn parameters(schema: &Value) -> Cow<'_, Value> {
    let is_plain = schema["type"] == "object"
        && schema["properties"].is_object()
        && BRANCHES.iter().all(|keyword| schema.get(keyword).is_none());
    if is_plain && is_surely_portable(schema) {
        return Cow::Borrowed(schema);
    }
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.insert("type".into(), "object".into());
    let branches = BRANCHES.map(|keyword| root.shift_remove(keyword).unwrap_or_default());
    let properties = root.entry("properties").or_insert_with(|| json!({}));
    let offered = branches.iter().flat_map(items).filter_map(|branch| branch["properties"].as_object());
    if let Some(properties) = properties.as_object_mut() {
        for (name, schema) in offered.flatten() {
            // Where branches disagree on a property, any value has to be allowed.
            let kept = properties.entry(name).or_insert_with(|| schema.clone());
            if kept != schema {
                *kept = json!({});
            }
        }
    }
    Cow::Owned(portable(root.into()))
}

/// None if a provider that takes `form` could not allow every valid answer's shape.
pub fn answer(schema: &Value, form: SchemaForm) -> Option<Answer> {
    let schema = Some(portable(schema.clone())).filter(Value::is_object)?;
    let (mut closed, mut closes, mut strict) = (schema.clone(), true, true);
    walk(&mut closed, &mut |node| {
        closes &= close(node);
        let required = node.get("required").map_or(0, |names| items(names).len());
        strict &= node.get("properties").and_then(Value::as_object).is_none_or(|all| all.len() == required);
    });
    match form {
        SchemaForm::AsGiven => Some(Answer { schema, strict: false }),
        SchemaForm::Strict | SchemaForm::Closed if schema["type"] != "object" => None,
        SchemaForm::Strict if closes && strict => Some(Answer { schema: closed, strict }),
        SchemaForm::Strict => Some(Answer { schema, strict: false }),
        SchemaForm::Closed => closes.then_some(Answer { schema: closed, strict }),
    }
}

/// Whether [`portable`] would change nothing. Values that only look like schemas count too.
fn is_surely_portable(value: &Value) -> bool {
    let Value::Object(node) = value else { return items(value).iter().all(is_surely_portable) };
    node.iter()
        .all(|(keyword, inner)| keyword != "$schema" && keyword != "const" && is_surely_portable(inner))
        && (!has_type(node, "array") || node.contains_key("items"))
}

fn portable(mut schema: Value) -> Value {
    walk(&mut schema, &mut |node| {
        node.shift_remove("$schema");
        if let Some(only) = node.shift_remove("const") {
            node.insert("enum".into(), json!([only]));
        }
        if has_type(node, "array") {
            node.entry("items").or_insert_with(|| json!({}));
        }
    });
    schema
}

/// Strips a schema to its structure and forbids further properties. False if that loses answers.
fn close(node: &mut Map<String, Value>) -> bool {
    let shaped = ["type", "enum", "anyOf", "$ref"].iter().any(|keyword| node.contains_key(*keyword));
    let mut closes = shaped && !OPEN.iter().any(|keyword| node.contains_key(*keyword));
    node.retain(|keyword, _| STRUCTURE.contains(&keyword.as_str()));
    if has_type(node, "object") {
        closes &= node.insert("additionalProperties".into(), false.into()).is_none_or(|more| more == false);
        let required = node.get("required").map_or(&[][..], items);
        closes &= !node.contains_key("anyOf")
            && node.get("properties").and_then(Value::as_object).is_some_and(|properties| {
                required.iter().all(|name| name.as_str().is_some_and(|name| properties.contains_key(name)))
            });
    }
    closes
}

fn has_type(node: &Map<String, Value>, name: &str) -> bool {
    node.get("type").is_some_and(|kind| kind == name || items(kind).iter().any(|kind| kind == name))
}

/// Visits a schema and then those inside it, but no value that only looks like one.
fn walk(schema: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    visit(node);
    for (keyword, inner) in node {
        match (keyword.as_str(), inner) {
            (keyword, Value::Object(named)) if NAMED.contains(&keyword) => {
                named.values_mut().for_each(|schema| walk(schema, visit));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| walk(schema, visit));
            }
            ("items" | "additionalProperties", schema) => walk(schema, visit),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_become_a_plain_object() {
        let given = json!({ "$schema": "x", "oneOf": [
            { "properties": { "kind": { "const": "a" }, "const": { "const": 1 } } },
            { "properties": { "kind": { "const": "b" }, "list": { "type": "array", "default": { "const": 2 } } } },
        ] });
        let expected = json!({ "type": "object", "properties": {
            "kind": {},
            "const": { "enum": [1] },
            "list": { "type": "array", "default": { "const": 2 }, "items": {} },
        } });
        assert_eq!(*parameters(&given), expected);
        let of = |inner| json!({ "type": "object", "properties": { "a": { "anyOf": [inner] } } });
        assert_eq!(*parameters(&of(json!({ "const": 1 }))), of(json!({ "enum": [1] })));
        assert_eq!(*parameters(&of(json!({ "type": "array" }))), of(json!({ "type": "array", "items": {} })));
    }

    #[test]
    fn an_answer_is_closed_only_where_no_valid_shape_is_lost() {
        let object = |age: Value, required: &[&str]| json!({ "type": "object", "properties": { "age": age }, "required": required });
        let count = json!({ "type": "integer", "minimum": 0 });
        let cases = [
            (object(count.clone(), &["age"]), Some(true), true),
            (object(count.clone(), &[]), Some(false), true),
            (object(count, &["name"]), Some(false), false),
            (object(json!({ "type": "object" }), &["age"]), Some(false), false),
            (object(json!({}), &["age"]), Some(false), false),
            (json!({ "type": "string" }), None, false),
        ];
        for (schema, strict, closes) in &cases {
            assert_eq!(answer(schema, SchemaForm::Strict).map(|answer| answer.strict), *strict, "{schema}");
            assert_eq!(answer(schema, SchemaForm::Closed).is_some(), *closes, "{schema}");
        }
        let mut closed = object(json!({ "type": "integer" }), &["age"]);
        closed["additionalProperties"] = false.into();
        assert_eq!(answer(&cases[0].0, SchemaForm::Closed).unwrap().schema, closed);
    }
}
