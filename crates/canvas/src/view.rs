//! What a document shows, whichever format its components are in.

use std::collections::HashSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_core::id::BLOB_SCHEME;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Fault, change::One, google, native};

pub(crate) const MAX_NODES: usize = 4096;
const MAX_ID: usize = 64;
const IMAGE_TYPES: [&str; 5] = ["png", "jpeg", "gif", "webp", "svg+xml"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "v")]
    _version: One,
    surface: String,
    title: Option<String>,
    components: Vec<Value>,
    /// What Google's components are bound to.
    #[serde(default)]
    data: Value,
    /// Whether all of that goes with each of their actions.
    #[serde(default, rename = "sendDataModel")]
    _sends_data: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "CanvasView")]
pub struct View {
    pub title: String,
    pub nodes: Vec<Node>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "CanvasNode")]
pub struct Node {
    pub id: String,
    #[serde(flatten)]
    pub kind: Kind,
    pub children: Vec<Node>,
    /// The messages of its checks that fail.
    #[serde(skip)]
    pub(crate) unmet: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Kind {
    Text {
        text: String,
        tone: Tone,
    },
    /// Its `level` is from 1 to 5.
    Heading {
        text: String,
        level: u8,
    },
    Markdown {
        text: String,
    },
    List {
        items: Vec<String>,
        ordered: bool,
    },
    Table {
        columns: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Each series has a value for each label.
    Chart {
        title: String,
        style: Style,
        labels: Vec<String>,
        series: Vec<Series>,
    },
    /// Its `source` is a `data:` address.
    Image {
        source: String,
        alt: String,
    },
    Link {
        text: String,
        url: String,
    },
    /// Without a `value`, it is not known how far the work is.
    Progress {
        label: String,
        value: Option<f64>,
        max: f64,
    },
    Divider,
    Row {
        spread: bool,
    },
    Column,
    Card {
        title: String,
    },
    /// It has a child for each title.
    Tabs {
        titles: Vec<String>,
    },
    Details {
        label: String,
    },
    Field(Box<Field>),
    Form {
        title: String,
        submit: String,
    },
    Button {
        label: String,
        primary: bool,
        #[serde(skip)]
        press: Press,
    },
}

/// What a button sends.
#[derive(Debug)]
pub enum Press {
    /// The fields outside of forms, and this.
    Values(Value),
    /// Google's action, which has read these paths of the data.
    Event { name: String, source: String, context: Value, reads: Vec<String> },
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CanvasTone")]
pub enum Tone {
    #[default]
    Normal,
    Muted,
    Success,
    Critical,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ChartStyle")]
pub enum Style {
    #[default]
    Bar,
    Line,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "ChartSeries")]
pub struct Series {
    pub label: String,
    pub values: Vec<Option<f64>>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Field {
    /// Its name among the `values` of an action. Fields with one key show one value.
    pub key: String,
    pub label: String,
    pub input: Entry,
    /// Whether the label is only for those who can't see the field's surroundings.
    pub unlabelled: bool,
    pub hint: String,
    pub placeholder: String,
    pub required: bool,
    /// Until the person changes it.
    pub value: Value,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub step: Option<f64>,
    pub options: Vec<Choice>,
    /// Whether the one choice of a `select` is sent as a list.
    #[serde(skip)]
    pub(crate) is_listed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CanvasInput")]
pub enum Entry {
    #[default]
    Text,
    Textarea,
    Email,
    Password,
    Number,
    Slider,
    Checkbox,
    Select,
    /// Any number of the options.
    Choices,
    Date,
    Time,
    Datetime,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "CanvasOption")]
pub struct Choice {
    pub label: String,
    pub value: String,
}

impl View {
    pub fn of(document: &Value) -> Result<Self, Fault> {
        let Document { surface, title, components, data, .. } =
            Document::deserialize(document).map_err(|error| Fault::new(error).within("the document"))?;
        if !(1..=128).contains(&surface.chars().count()) {
            return Err(Fault::new("`surface` has 1 to 128 characters"));
        }
        let (googles, own): (Vec<_>, Vec<_>) =
            components.into_iter().partition(|component| component.get("component").is_some());
        let mut nodes = google::resolve(googles, &data)?;
        nodes.extend(native::resolve(own)?);
        let view = Self { title: title.unwrap_or_default(), nodes };
        let (mut seen, mut keys) = (HashSet::new(), HashSet::new());
        for node in view.all() {
            let key = if let Kind::Field(field) = &node.kind { Some(&field.key) } else { None };
            if !seen.insert(&node.id) && (node.is_pressed() || key.is_some_and(|key| !keys.contains(key))) {
                return Err(Fault::new(format!(
                    "two components have the id {:?}; give each its own",
                    node.id
                )));
            }
            keys.extend(key);
        }
        if view.all().len() > MAX_NODES { Err(too_many()) } else { Ok(view) }
    }

    /// Parents before their children.
    pub fn all(&self) -> Vec<&Node> {
        self.nodes.iter().flat_map(Node::all).collect()
    }
}

impl Node {
    pub(crate) fn new(id: impl Into<String>, kind: Kind, children: Vec<Self>) -> Self {
        Self { id: id.into(), kind, children, unmet: Vec::new() }
    }

    pub(crate) fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::all)).collect()
    }

    pub(crate) fn is_pressed(&self) -> bool {
        matches!(self.kind, Kind::Button { .. } | Kind::Form { .. })
    }
}

impl Kind {
    pub(crate) fn link(text: String, url: String) -> Result<Self, Fault> {
        let start = url.get(..8).unwrap_or_default().to_ascii_lowercase();
        if !["http://", "https://", "mailto:"].iter().any(|scheme| start.starts_with(scheme)) {
            return Err(Fault::new(format!(
                "a link starts with http://, https:// or mailto:, unlike {url:?}"
            )));
        }
        Ok(Self::Link { text: if text.is_empty() { url.clone() } else { text }, url })
    }

    /// An image elsewhere becomes a link, as loading it would tell its server that, and by whom, it was seen.
    pub(crate) fn image(source: String, alt: String) -> Result<Self, Fault> {
        let embedded = source.strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,"));
        let is_whole = |(kind, data)| IMAGE_TYPES.contains(&kind) && BASE64_STANDARD.decode(data).is_ok();
        if embedded.is_some_and(is_whole) || source.starts_with(BLOB_SCHEME) {
            return Ok(Self::Image { source, alt });
        }
        Self::link(if alt.is_empty() { "Image".into() } else { alt }, source).map_err(|_| {
            Fault::new("an image is the `blob:…` that `read` gives for it, or `data:image/png;base64,…`")
        })
    }
}

pub(crate) fn too_many() -> Fault {
    Fault::new(format!("a canvas shows at most {MAX_NODES} components; show less at once"))
}

pub(crate) fn id_of(component: &Value) -> Result<String, Fault> {
    match component["id"].as_str() {
        Some(id) if (1..=MAX_ID).contains(&id.chars().count()) => Ok(id.into()),
        _ => {
            Err(Fault::new(format!("each component needs an `id` of up to {MAX_ID} characters: {component}")))
        }
    }
}

pub(crate) fn number_of(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}
