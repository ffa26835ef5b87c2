//! Finds a JSON value in a model's answer, and checks it against the run's schema.

use jsonschema::Validator;
use pawl_core::text::one_line;
use serde_json::{Deserializer, Value};

/// How many faults the model is told of at once.
const MAX_FAULTS: usize = 8;
/// How many places in an answer are tried as the start of a value.
const MAX_STARTS: usize = 200;

/// Fails in a build that has nothing to check an answer with.
pub fn can_check() -> Result<(), String> {
    Ok(())
}

/// Says what is wrong with a schema. References to other documents are never fetched.
pub fn check_schema(schema: &Value) -> Result<(), String> {
    compile(schema).map(drop)
}

fn compile(schema: &Value) -> Result<Validator, String> {
    jsonschema::options().should_validate_formats(true).build(schema).map_err(|error| describe(&error))
}

/// The value that `answer` gives, or its faults in words for the model. Where it is unclear which is meant, none is.
pub fn check_answer(answer: &str, schema: &Value) -> Result<Value, String> {
    let validator = compile(schema)?;
    // Some servers leave a model's reasoning in the text.
    let whole = serde_json::from_str::<Value>(answer).is_ok();
    let answer = answer.rsplit_once("</think>").filter(|_| !whole).map_or(answer, |(_, after)| after).trim();
    let (found, unreadable) = values(answer);
    let fitting: Vec<_> = found.iter().filter(|one| validator.is_valid(&one.value)).collect();
    match (fitting.as_slice(), unreadable) {
        ([.., last], _) if last.marked || fitting.iter().all(|one| one.value == last.value) => {
            Ok(last.value.clone())
        }
        ([_, ..], _) => Err("it holds several values, and it is unclear which is meant".into()),
        ([], Some(error)) => Err(format!("its JSON is broken: {error}")),
        ([], None) => {
            let likeliest = found.iter().max_by_key(|one| one.length).ok_or("it holds no JSON")?;
            let faults = validator.iter_errors(&likeliest.value).take(MAX_FAULTS);
            Err(faults.map(|fault| describe(&fault)).collect::<Vec<_>>().join("; "))
        }
    }
}

struct Found {
    value: Value,
    length: usize,
    /// It is the whole answer, or a whole code block.
    marked: bool,
}

/// The outermost values, and why something that looks like one can't be read.
fn values(text: &str) -> (Vec<Found>, Option<serde_json::Error>) {
    let whole = |text: &str, marked| {
        Some(Found { value: serde_json::from_str(text).ok()?, length: text.len(), marked })
    };
    if let Some(all) = whole(text, true) {
        return (vec![all], None);
    }
    let (mut found, mut unreadable, mut rest) = (Vec::new(), None, text);
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find(['{', '[', '`']) else { break };
        rest = &rest[start..];
        let mut stream = Deserializer::from_str(rest).into_iter();
        let block = rest.strip_prefix("```").and_then(|inside| inside.split_once("\n```"));
        let fenced = block.and_then(|(block, after)| {
            Some((whole(block.trim_start_matches(char::is_alphabetic), true)?, after))
        });
        rest = match (fenced, stream.next()) {
            (Some((one, after)), _) => {
                found.push(one);
                after
            }
            (None, Some(Ok(value))) => {
                found.push(Found { value, length: stream.byte_offset(), marked: false });
                &rest[stream.byte_offset()..]
            }
            (None, Some(Err(error))) if !rest.starts_with('`') => {
                // A part of a broken value must not pass for the whole.
                let (broken, after) = rest.split_at(bracketed(rest));
                unreadable = unreadable.or(broken.contains('"').then_some(error));
                after
            }
            (None, _) => &rest[1..],
        };
    }
    if found.is_empty() && unreadable.is_none() {
        found.extend(text.split_once(':').and_then(|(_, after)| whole(after.trim_end_matches('.'), false)));
    }
    (found, unreadable)
}

/// The length of `text` up to where its first bracket closes.
fn bracketed(text: &str) -> usize {
    let mut depth = 0;
    let closes = |c: char| {
        depth += i64::from(matches!(c, '{' | '[')) - i64::from(matches!(c, '}' | ']'));
        depth == 0
    };
    text.find(closes).map_or(text.len(), |at| at + 1)
}

fn describe(fault: &jsonschema::ValidationError<'_>) -> String {
    let words = one_line(&fault.to_string(), 300);
    match fault.instance_path().as_str() {
        "" => words,
        place => format!("at {}: {words}", one_line(place, 200)),
    }
}
