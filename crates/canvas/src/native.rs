//! Components of the form `{id, type, props}`: Palyra's six types, and pawl's further ones.

use std::collections::HashSet;

use pawl_core::flow::template::as_text;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Fault,
    view::{Choice, Entry, Field, Kind, Node, Press, Series, Style, Tone, id_of},
};

const MAX_COLUMNS: usize = 64;
const MAX_SERIES: usize = 12;

/// A number or a truth value will do for a text.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
struct Text(String);

impl TryFrom<Value> for Text {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Array(_) | Value::Object(_) => Err(format!("expected a text, not {value}")),
            plain => Ok(Self(as_text(&plain))),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Component {
    #[serde(rename = "id")]
    _id: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    props: serde_json::Map<String, Value>,
    #[serde(default)]
    children: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[rustfmt::skip]
enum Props {
    Text { value: Text, #[serde(default)] tone: Tone },
    Markdown { value: Text },
    List { items: Vec<Text>, #[serde(default)] ordered: bool },
    Table { columns: Vec<Text>, rows: Vec<Vec<Text>> },
    Chart { #[serde(default)] title: Text, #[serde(default)] kind: Style, labels: Option<Vec<Text>>, series: Vec<Line> },
    Image { src: String, #[serde(default)] alt: Text },
    Link { url: String, #[serde(default)] text: Text },
    Progress { value: Option<f64>, max: Option<f64>, #[serde(default)] label: Text },
    Divider {},
    Row {},
    Column {},
    Card { #[serde(default)] title: Text },
    Tabs { titles: Vec<Text> },
    Details { label: Text },
    Field(Box<FieldProps>),
    Form { #[serde(default)] title: Text, submit_label: Option<String>, fields: Vec<FieldProps> },
    Button { label: Text, #[serde(default)] primary: bool, #[serde(default)] context: Value },
}

/// One point of a chart without `labels`, or one series of a chart with them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(default)]
    label: Text,
    value: Option<f64>,
    values: Option<Vec<Option<f64>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FieldProps {
    id: String,
    label: Text,
    #[serde(rename = "type")]
    input: Entry,
    hint: Text,
    placeholder: Text,
    required: bool,
    default: Value,
    min: Option<f64>,
    max: Option<f64>,
    step: Option<f64>,
    options: Vec<Value>,
}

pub fn resolve(components: Vec<Value>) -> Result<Vec<Node>, Fault> {
    let one = |component: Value| {
        let id = id_of(&component)?;
        node(&id, component).map_err(|fault| fault.within(format!("component {id:?}")))
    };
    components.into_iter().map(one).collect()
}

fn node(id: &str, component: Value) -> Result<Node, Fault> {
    let Component { kind, props, children, .. } = Component::deserialize(component).map_err(Fault::new)?;
    let props = Props::deserialize(json!({ &kind: props }))
        .map_err(|error| Fault::new(error.to_string().replacen("unknown variant", "unknown type", 1)))?;
    let holds = matches!(
        props,
        Props::Row {} | Props::Column {} | Props::Card { .. } | Props::Tabs { .. } | Props::Details { .. }
    );
    if !holds && !children.is_empty() {
        return Err(Fault::new(format!("a {kind} has no `children`; a row, a column or a card has")));
    }
    let mut children = resolve(children)?;
    let kind = match props {
        Props::Text { value, tone } => Kind::Text { text: value.0, tone },
        Props::Markdown { value } => Kind::Markdown { text: value.0 },
        Props::List { items, ordered } => Kind::List { items: texts(items), ordered },
        Props::Table { columns, rows } => table(texts(columns), rows)?,
        Props::Chart { title, kind, labels, series } => chart(title.0, kind, labels.map(texts), series)?,
        Props::Image { src, alt } => Kind::image(src, alt.0)?,
        Props::Link { url, text } => Kind::link(text.0, url)?,
        Props::Progress { max: Some(..=0.0), .. } => return Err(Fault::new("`max` must be above 0")),
        Props::Progress { value, max, label } => {
            Kind::Progress { label: label.0, value, max: max.unwrap_or(100.0) }
        }
        Props::Divider {} => Kind::Divider,
        Props::Row {} => Kind::Row { spread: false },
        Props::Column {} => Kind::Column,
        Props::Card { title } => Kind::Card { title: title.0 },
        Props::Tabs { titles } if titles.len() == children.len() => Kind::Tabs { titles: texts(titles) },
        Props::Tabs { .. } => return Err(Fault::new("tabs need one of `children` for each of `titles`")),
        Props::Details { label } => Kind::Details { label: label.0 },
        Props::Field(props) => field(id.into(), *props)?,
        Props::Form { title, submit_label, fields } => {
            children = form(id, fields)?;
            Kind::Form { title: title.0, submit: submit_label.unwrap_or_else(|| "Submit".into()) }
        }
        Props::Button { label, primary, context } => {
            Kind::Button { label: label.0, primary, press: Press::Values(context) }
        }
    };
    Ok(Node::new(id, kind, children))
}

fn texts(list: Vec<Text>) -> Vec<String> {
    list.into_iter().map(|text| text.0).collect()
}

fn table(columns: Vec<String>, rows: Vec<Vec<Text>>) -> Result<Kind, Fault> {
    if columns.len() > MAX_COLUMNS {
        return Err(Fault::new(format!("a table has at most {MAX_COLUMNS} columns")));
    } else if let Some(place) = rows.iter().position(|row| row.len() > columns.len()) {
        return Err(Fault::new(format!("row {} has more cells than there are `columns`", place + 1)));
    }
    Ok(Kind::Table { columns, rows: rows.into_iter().map(texts).collect() })
}

fn chart(title: String, style: Style, labels: Option<Vec<String>>, lines: Vec<Line>) -> Result<Kind, Fault> {
    let (labels, series) = match labels {
        None if lines.iter().all(|point| point.value.is_some()) => {
            let (labels, values) = lines.into_iter().map(|point| (point.label.0, point.value)).unzip();
            (labels, vec![Series { label: title.clone(), values }])
        }
        Some(_) if lines.len() > MAX_SERIES => {
            return Err(Fault::new(format!("a chart has at most {MAX_SERIES} series")));
        }
        Some(labels) if lines.iter().all(|line| line.values.as_ref().map(Vec::len) == Some(labels.len())) => {
            let series = |line: Line| Series { label: line.label.0, values: line.values.unwrap_or_default() };
            (labels, lines.into_iter().map(series).collect())
        }
        _ => {
            return Err(Fault::new(
                "give `series` as [{label,value}], or `labels` and `series` as [{label,values}] with a value for each label",
            ));
        }
    };
    Ok(Kind::Chart { title, style, labels, series })
}

/// The key of a field is the form's id, a dot and its own.
fn form(id: &str, fields: Vec<FieldProps>) -> Result<Vec<Node>, Fault> {
    let mut seen = HashSet::new();
    let one = |props: FieldProps| {
        if props.id.is_empty() || !seen.insert(props.id.clone()) {
            return Err(Fault::new("each of `fields` needs an `id` of its own"));
        }
        let key = format!("{id}.{}", props.id);
        Ok(Node::new(key.clone(), field(key, props)?, Vec::new()))
    };
    fields.into_iter().map(one).collect()
}

fn field(key: String, props: FieldProps) -> Result<Kind, Fault> {
    let FieldProps { id, label, input, hint, placeholder, required, default, min, max, step, options } =
        props;
    let choice = |option: &Value| {
        let value = as_text(option.get("value").unwrap_or(option));
        Choice { label: option.get("label").map_or_else(|| value.clone(), as_text), value }
    };
    if matches!(input, Entry::Select | Entry::Choices) && options.is_empty() {
        return Err(Fault::new(format!("the field {key:?} needs `options`")));
    } else if min.zip(max).is_some_and(|(min, max)| min > max) || step.is_some_and(|step| step <= 0.0) {
        return Err(Fault::new(format!("the field {key:?} needs `min` up to `max`, and a `step` above 0")));
    }
    let label = [label.0, id].into_iter().find(|text| !text.is_empty()).unwrap_or_else(|| key.clone());
    let (hint, placeholder, options) = (hint.0, placeholder.0, options.iter().map(choice).collect());
    let field = Field {
        key,
        label,
        input,
        hint,
        placeholder,
        required,
        value: if input == Entry::Slider && default.is_null() { min.unwrap_or(0.0).into() } else { default },
        unlabelled: false,
        min,
        max,
        step,
        options,
        is_listed: false,
    };
    Ok(Kind::Field(Box::new(field)))
}
