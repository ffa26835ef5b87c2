//! Stands for `answer.rs` in a build without the `schemas` feature. No answer passes unchecked.

use pawl_core::text::needs_feature;
use serde_json::Value;

pub fn can_check() -> Result<(), String> {
    Err(needs_feature("holding an answer to a schema", "schemas"))
}

pub fn check_schema(_: &Value) -> Result<(), String> {
    can_check()
}

pub fn check_answer(_: &str, schema: &Value) -> Result<Value, String> {
    check_schema(schema).map(|()| Value::Null)
}
