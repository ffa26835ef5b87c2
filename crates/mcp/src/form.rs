//! An elicitation as a question in words, and one typed line as its answer.

use pawl_core::{
    event::Finished,
    text::{did_you_mean, one_line},
};
use serde_json::{Map, Value, json};

const MAX_MESSAGE: usize = 4000;

pub(crate) fn is_yes(words: &str) -> bool {
    matches!(
        words.trim().trim_end_matches(['.', '!']).to_lowercase().as_str(),
        "y" | "yes" | "ok" | "okay" | "done"
    )
}

fn is_no(words: &str) -> bool {
    matches!(words.trim().to_lowercase().as_str(), "n" | "no")
}

pub(crate) fn question(request: &Value) -> String {
    let mut text: String =
        request["message"].as_str().unwrap_or_default().chars().take(MAX_MESSAGE).collect();
    let fields = fields(request);
    for (name, field) in &fields {
        let mut facts = vec![kind(field)];
        facts.extend(required(request).any(|required| required == name).then(|| "required".into()));
        facts.extend(field.get("default").map(|default| format!("default {default}")));
        let about = field["description"].as_str().or(field["title"].as_str());
        let about = about.map(|about| format!(": {about}")).unwrap_or_default();
        text += &format!("\n- {}", one_line(&format!("{name} ({}){about}", facts.join("; ")), 1000));
    }
    let how = match (request["url"].as_str(), fields.len()) {
        (Some(url), _) => {
            format!("If you trust this address, open it: {}\nThen answer `done`", one_line(url, 4000))
        }
        (None, 0) => "Answer `yes`".into(),
        (None, 1) => "Answer with the value".into(),
        (None, _) => "Answer as `name=value; name=value` or in JSON, `ok` for the defaults".into(),
    };
    format!("{text}\n{how}, or `decline`.")
}

/// What the server is sent. The error says why the answer does not fit.
pub(crate) fn response(request: &Value, answer: &Finished) -> Result<Value, String> {
    let (words, fields) = (answer.output.trim(), fields(request));
    if answer.is_error || words.eq_ignore_ascii_case("decline") || fields.len() != 1 && is_no(words) {
        return Ok(json!({ "action": "decline" }));
    }
    if request["url"].is_string() {
        return if is_yes(words) {
            Ok(json!({ "action": "accept" }))
        } else {
            Err("it is not `done`".into())
        };
    }
    let mut content = Map::new();
    for (name, value) in given(words, &fields)? {
        let Some(field) = fields.get(&name) else {
            let hint = did_you_mean(&name, fields.keys().map(String::as_str));
            return Err(format!(
                "there is no field `{}`{}",
                one_line(&name, 80),
                hint.trim_end_matches(['.', '?'])
            ));
        };
        let value = fit(value, field).ok_or_else(|| format!("`{name}` must be {}", kind(field)))?;
        content.insert(name, value);
    }
    for (name, default) in fields.iter().filter_map(|(name, field)| Some((name, field.get("default")?))) {
        content.entry(name).or_insert_with(|| default.clone());
    }
    match required(request).find(|name| fields.contains_key(*name) && !content.contains_key(*name)) {
        Some(name) => Err(format!("`{name}` is missing")),
        None => Ok(json!({ "action": "accept", "content": content })),
    }
}

fn fields(request: &Value) -> Map<String, Value> {
    request["requestedSchema"]["properties"].as_object().cloned().unwrap_or_default()
}

fn required(request: &Value) -> impl Iterator<Item = &str> {
    request["requestedSchema"]["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn given(words: &str, fields: &Map<String, Value>) -> Result<Map<String, Value>, String> {
    if let Ok(object) = serde_json::from_str(words) {
        return Ok(object);
    }
    if let (1, Some(name)) = (fields.len(), fields.keys().next()) {
        let named = words.split_once('=').filter(|(key, _)| key.trim() == name);
        return Ok(Map::from_iter([(name.clone(), named.map_or(words, |(_, value)| value.trim()).into())]));
    }
    if is_yes(words) {
        return Ok(Map::new());
    }
    let pair = |pair: &str| match pair.split_once('=') {
        Some((name, value)) => Ok((name.trim().into(), value.trim().into())),
        None if fields.is_empty() => Err("it is not `yes`".into()),
        None => Err(format!("`{}` is not `name=value`", one_line(pair, 80))),
    };
    words.split([';', '\n']).filter(|pair| !pair.trim().is_empty()).map(pair).collect()
}

/// The values that a field may have, each with its title.
fn choices(field: &Value) -> Vec<(&str, Option<&str>)> {
    let list = |key: &str| field[key].as_array().into_iter().flatten();
    let plain = list("enum")
        .enumerate()
        .filter_map(|(at, value)| Some((value.as_str()?, field["enumNames"][at].as_str())));
    let titled = list("oneOf")
        .chain(list("anyOf"))
        .filter_map(|one| Some((one["const"].as_str()?, one["title"].as_str())));
    plain.chain(titled).collect()
}

/// The keys of a field's limits, and what they count.
fn limits(field: &Value) -> (Option<f64>, Option<f64>, &'static str) {
    let (least, most, unit) = match field["type"].as_str() {
        Some("number" | "integer") => ("minimum", "maximum", ""),
        Some("array") => ("minItems", "maxItems", " items"),
        _ => ("minLength", "maxLength", " characters"),
    };
    (field[least].as_f64(), field[most].as_f64(), unit)
}

/// Completes "it must be …".
fn kind(field: &Value) -> String {
    let named = |field| {
        let name = |(value, title): (&str, Option<&str>)| {
            title.map_or(value.into(), |title| format!("{value} ({title})"))
        };
        choices(field).into_iter().map(name).collect::<Vec<String>>().join(", ")
    };
    let kind = match (field["type"].as_str(), field["format"].as_str()) {
        (Some("boolean"), _) => "yes or no".into(),
        (Some("integer"), _) => "a whole number".into(),
        (Some("number"), _) => "a number".into(),
        (Some("array"), _) => format!("a list, with commas, of {}", named(&field["items"])),
        _ if !choices(field).is_empty() => format!("one of {}", named(field)),
        (_, Some("email")) => "an email address".into(),
        (_, Some("uri")) => "a URL".into(),
        (_, Some("date")) => "a date such as 2030-12-31".into(),
        (_, Some("date-time")) => "a time such as 2030-12-31T18:00:00Z".into(),
        _ => "text".to_owned(),
    };
    match limits(field) {
        (Some(least), Some(most), unit) => format!("{kind}, {least} to {most}{unit}"),
        (Some(least), None, unit) => format!("{kind}, at least {least}{unit}"),
        (None, Some(most), unit) => format!("{kind}, at most {most}{unit}"),
        (None, None, _) => kind,
    }
}

fn fit(value: Value, field: &Value) -> Option<Value> {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let (fitted, size): (Value, f64) = match field["type"].as_str() {
        Some("boolean") if is_yes(&text) || text.eq_ignore_ascii_case("true") => (true.into(), 0.0),
        Some("boolean") if is_no(&text) || text.eq_ignore_ascii_case("false") => (false.into(), 0.0),
        Some("boolean") => return None,
        Some("integer") => text.parse::<i64>().ok().map(|number| (number.into(), number as f64))?,
        Some("number") => {
            text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|n| (n.into(), n))?
        }
        Some("array") => {
            let typed =
                || text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Value::from).collect();
            let items = value.as_array().cloned().unwrap_or_else(typed);
            let count = items.len() as f64;
            (items.into_iter().map(|item| fit(item, &field["items"])).collect::<Option<_>>()?, count)
        }
        _ => fit_text(&text, field).map(|text| (text.into(), text.chars().count() as f64))?,
    };
    let (least, most, _) = limits(field);
    (least.is_none_or(|least| size >= least) && most.is_none_or(|most| size <= most)).then_some(fitted)
}

fn fit_text<'a>(text: &'a str, field: &'a Value) -> Option<&'a str> {
    let choices = choices(field);
    if !choices.is_empty() {
        let alike = |word: &str| word.eq_ignore_ascii_case(text);
        let loosely = || choices.iter().find(|(value, title)| alike(value) || title.is_some_and(alike));
        return choices.iter().find(|(value, _)| *value == text).or_else(loosely).map(|(value, _)| *value);
    }
    let fits = match field["format"].as_str() {
        Some("email") => {
            text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
        }
        Some("uri") => reqwest::Url::parse(text).is_ok(),
        Some("date") => text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok(),
        Some("date-time") => text.parse::<jiff::Timestamp>().is_ok(),
        _ => true,
    };
    fits.then_some(text)
}
