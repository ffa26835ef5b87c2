//! The tree that the basic catalog's components form, from `root` down. What has not come yet is left out.

use std::collections::HashMap;

use pawl_core::{flow::template::as_text, text::did_you_mean};
use serde_json::{Map, Value};

use super::values::{Values, is_true};
use crate::{
    Fault,
    view::{Choice, Entry, Field, Kind, MAX_NODES, Node, Press, Tone, id_of, number_of, too_many},
};

const MAX_DEPTH: usize = 32;
const COMMON: [&str; 4] = ["id", "component", "accessibility", "weight"];
/// Each type, with the properties that it must have and those that it may.
const CATALOG: [(&str, &[&str], &[&str]); 18] = [
    ("Text", &["text"], &["variant"]),
    ("Image", &["url"], &["description", "fit", "variant"]),
    ("Icon", &["name"], &[]),
    ("Video", &["url"], &[]),
    ("AudioPlayer", &["url"], &["description"]),
    ("Row", &["children"], &["justify", "align"]),
    ("Column", &["children"], &["justify", "align"]),
    ("List", &["children"], &["direction", "align"]),
    ("Card", &["child"], &[]),
    ("Tabs", &["tabs"], &[]),
    ("Modal", &["trigger", "content"], &[]),
    ("Divider", &[], &["axis"]),
    ("Button", &["child", "action"], &["variant", "checks"]),
    ("TextField", &["label"], &["value", "variant", "validationRegexp", "checks"]),
    ("CheckBox", &["label", "value"], &["checks"]),
    ("ChoicePicker", &["options", "value"], &["label", "variant", "displayStyle", "filterable", "checks"]),
    ("Slider", &["max", "value"], &["label", "min", "checks"]),
    ("DateTimeInput", &["value"], &["label", "enableDate", "enableTime", "min", "max", "checks"]),
];
#[rustfmt::skip]
const GLYPHS: [(&str, &str); 20] = [
    ("add", "+"), ("arrowBack", "←"), ("arrowForward", "→"), ("check", "✓"), ("close", "✕"), ("edit", "✎"),
    ("error", "⚠"), ("favorite", "♥"), ("favoriteOff", "♡"), ("help", "?"), ("info", "ⓘ"), ("mail", "✉"),
    ("pause", "⏸"), ("phone", "☎"), ("play", "▶"), ("refresh", "↻"), ("send", "➤"), ("star", "★"),
    ("starOff", "☆"), ("warning", "⚠"),
];

struct Tree<'a> {
    components: &'a HashMap<String, Value>,
    values: Values<'a>,
    nodes: usize,
    /// In a button, an icon stands for its name.
    is_label: bool,
}

pub fn resolve(components: Vec<Value>, data: &Value) -> Result<Vec<Node>, Fault> {
    let named = |component: Value| {
        let id = id_of(&component)?;
        check(&component).map_err(|fault| fault.within(format!("component {id:?}"))).map(|()| (id, component))
    };
    let components = components.into_iter().map(named).collect::<Result<_, _>>()?;
    let mut tree = Tree { components: &components, values: Values::new(data), nodes: 0, is_label: false };
    Ok(Vec::from_iter(tree.node("root", 0)?))
}

fn check(component: &Value) -> Result<(), Fault> {
    let kind = as_text(&component["component"]);
    let Some((_, needed, optional)) = CATALOG.iter().find(|(name, ..)| *name == kind) else {
        let names = CATALOG.map(|(name, ..)| name);
        let hint = did_you_mean(&kind, names);
        return Err(Fault::new(format!("unknown type `{kind}`{hint} There are {}", names.join(", "))));
    };
    let known = [&COMMON[..], needed, optional].concat();
    let mut keys = component.as_object().into_iter().flat_map(Map::keys);
    if let Some(key) = keys.find(|key| !known.contains(&key.as_str())) {
        return Err(Fault::new(format!("a {kind} has no `{key}`; it takes {}", known.join(", "))));
    }
    let missing = needed.iter().find(|key| component.get(key).is_none());
    missing.map_or(Ok(()), |key| Err(Fault::new(format!("a {kind} needs `{key}`"))))
}

impl Tree<'_> {
    fn node(&mut self, id: &str, depth: usize) -> Result<Option<Node>, Fault> {
        self.values.charge(64 + self.values.scope.len())?;
        let Some(component) = self.components.get(id) else { return Ok(None) };
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(too_many());
        } else if depth > MAX_DEPTH {
            return Err(Fault::new(format!("component {id:?} holds itself, or is over {MAX_DEPTH} deep")));
        }
        // Its own words, such as an event's name, are copied each time that it is shown.
        self.values.charge(component.to_string().len())?;
        let own = format!("{id}{}", self.values.scope);
        let Some((kind, children)) = self.contents(&own, component, depth + 1)? else { return Ok(None) };
        Ok(Some(Node { unmet: self.unmet(component)?, ..Node::new(own, kind, children) }))
    }

    fn contents(&mut self, id: &str, of: &Value, depth: usize) -> Result<Option<(Kind, Vec<Node>)>, Fault> {
        let is_row = of["component"] == "Row" || of["direction"] == "horizontal";
        let leaf = match of["component"].as_str().unwrap_or_default() {
            "Row" | "Column" | "List" => {
                let spread = as_text(&of["justify"]).starts_with("space");
                let kind = if is_row { Kind::Row { spread } } else { Kind::Column };
                return Ok(Some((kind, self.children(&of["children"], depth)?)));
            }
            "Card" => {
                return Ok(Some((Kind::Card { title: String::new() }, self.children(&of["child"], depth)?)));
            }
            "Tabs" => {
                let (mut titles, mut children) = (Vec::new(), Vec::new());
                for tab in of["tabs"].as_array().into_iter().flatten() {
                    if let Some(child) = self.node(&as_text(&tab["child"]), depth)? {
                        titles.push(self.values.text(&tab["title"])?);
                        children.push(child);
                    }
                }
                return Ok(Some((Kind::Tabs { titles }, children)));
            }
            "Modal" => {
                let label = self.label(&of["trigger"], depth)?;
                return Ok(Some((Kind::Details { label }, self.children(&of["content"], depth)?)));
            }
            "Text" => Some(text(self.values.text(&of["text"])?, &as_text(&of["variant"]))),
            "Icon" => self.icon(of)?,
            "Image" | "Video" | "AudioPlayer" => self.medium(of)?,
            "Divider" => Some(Kind::Divider).filter(|_| of["axis"] != "vertical"),
            "Button" => Some(self.button(of, depth)?),
            _ => Some(Kind::Field(Box::new(self.field(id, of)?))),
        };
        Ok(leaf.map(|kind| (kind, Vec::new())))
    }

    /// One id, a list of them, or a template for each item of a list in the data.
    fn children(&mut self, written: &Value, depth: usize) -> Result<Vec<Node>, Fault> {
        let mut nodes = Vec::new();
        match (written, self.values.binding(written)) {
            (Value::String(id), _) => nodes.extend(self.node(id, depth)?),
            (Value::Array(ids), _) if ids.iter().all(Value::is_string) => {
                for id in ids {
                    nodes.extend(self.node(&as_text(id), depth)?);
                }
            }
            (template, Some(path)) if template["componentId"].is_string() => {
                let outer = self.values.scope.clone();
                for place in 0..self.values.at(&path).as_array().map_or(0, Vec::len) {
                    self.values.scope = format!("{path}/{place}");
                    nodes.extend(self.node(&as_text(&template["componentId"]), depth)?);
                }
                self.values.scope = outer;
            }
            _ => {
                return Err(Fault::new(format!("children are ids, or {{componentId, path}}, not {written}")));
            }
        }
        Ok(nodes)
    }

    /// The words in a component that stands on a button.
    fn label(&mut self, child: &Value, depth: usize) -> Result<String, Fault> {
        let was_label = std::mem::replace(&mut self.is_label, true);
        let nodes = self.children(child, depth)?;
        self.is_label = was_label;
        let words = nodes.iter().flat_map(Node::all).filter_map(|node| match &node.kind {
            Kind::Text { text, .. } | Kind::Heading { text, .. } | Kind::Markdown { text } => {
                Some(text.as_str())
            }
            Kind::Button { label, .. } | Kind::Link { text: label, .. } => Some(label),
            _ => None,
        });
        Ok(Vec::from_iter(words).join(" "))
    }

    fn icon(&mut self, of: &Value) -> Result<Option<Kind>, Fault> {
        let name = self.values.value(&of["name"])?;
        let glyph = GLYPHS.iter().find(|(own, _)| name == *own).map(|(_, glyph)| *glyph);
        let shown = glyph.map(String::from).or(name.as_str().filter(|_| self.is_label).map(spelled));
        Ok(shown.map(|text| Kind::Text { text, tone: Tone::Muted }))
    }

    fn medium(&mut self, of: &Value) -> Result<Option<Kind>, Fault> {
        let (url, description) = (self.values.text(&of["url"])?, self.values.text(&of["description"])?);
        match as_text(&of["component"]) {
            _ if url.is_empty() => Ok(None),
            kind if kind == "Image" => Kind::image(url, description).map(Some),
            kind => Kind::link(if description.is_empty() { kind } else { description }, url).map(Some),
        }
    }

    fn button(&mut self, of: &Value, depth: usize) -> Result<Kind, Fault> {
        let (label, action) = (self.label(&of["child"], depth)?, &of["action"]);
        if action["functionCall"]["call"] == "openUrl" {
            return Kind::link(label, self.values.text(&action["functionCall"]["args"]["url"])?);
        }
        let Some(name) = action["event"]["name"].as_str() else {
            return Err(Fault::new(format!(
                "the `action` of {} is {{event: {{name}}}}, or calls openUrl",
                of["id"]
            )));
        };
        self.values.reads.clear();
        let given = action["event"]["context"].as_object().into_iter().flatten();
        let context = given.map(|(key, value)| Ok((key.clone(), self.values.value(value)?)));
        let context = context.collect::<Result<Map<_, _>, Fault>>()?.into();
        let (source, reads) = (as_text(&of["id"]), std::mem::take(&mut self.values.reads));
        let press = Press::Event { name: name.into(), source, context, reads };
        let label = if label.is_empty() { name.into() } else { label };
        Ok(Kind::Button { label, primary: of["variant"] == "primary", press })
    }

    fn field(&mut self, id: &str, of: &Value) -> Result<Field, Fault> {
        let input = match (of["component"].as_str().unwrap_or_default(), of["variant"].as_str()) {
            ("CheckBox", _) => Entry::Checkbox,
            ("Slider", _) => Entry::Slider,
            ("ChoicePicker", Some("multipleSelection")) => Entry::Choices,
            ("ChoicePicker", _) => Entry::Select,
            ("DateTimeInput", _) if of["enableTime"] != true => Entry::Date,
            ("DateTimeInput", _) if of["enableDate"] != true => Entry::Time,
            ("DateTimeInput", _) => Entry::Datetime,
            (_, Some("longText")) => Entry::Textarea,
            (_, Some("number")) => Entry::Number,
            (_, Some("obscured")) => Entry::Password,
            _ => Entry::Text,
        };
        let mut options = Vec::new();
        for option in of["options"].as_array().into_iter().flatten() {
            let (label, value) = (self.values.text(&option["label"])?, self.values.text(&option["value"])?);
            options.push(Choice { label, value });
        }
        let key = self.values.binding(&of["value"]).filter(|path| !path.is_empty());
        let (label, value) = (self.values.text(&of["label"])?, self.values.value(&of["value"])?);
        let bound = |name| number_of(&of[name]).filter(|_| input == Entry::Slider);
        Ok(Field {
            key: key.unwrap_or_else(|| id.into()),
            unlabelled: label.is_empty(),
            label: if label.is_empty() {
                spelled(of["accessibility"]["label"].as_str().unwrap_or(id))
            } else {
                label
            },
            value: value.get(0).filter(|_| input == Entry::Select).unwrap_or(&value).clone(),
            min: bound("min"),
            max: bound("max"),
            is_listed: input == Entry::Select,
            input,
            options,
            ..Field::default()
        })
    }

    fn unmet(&mut self, of: &Value) -> Result<Vec<String>, Fault> {
        let mut unmet = Vec::new();
        for check in of["checks"].as_array().into_iter().flatten() {
            if !is_true(&self.values.value(check.get("condition").unwrap_or(check))?) {
                unmet.push(self.values.text(&check["message"])?);
            }
        }
        if let Some(pattern) = of["validationRegexp"].as_str() {
            let (label, value) = (self.values.text(&of["label"])?, self.values.text(&of["value"])?);
            unmet.extend(
                (!self.values.matches(pattern, &value)?).then(|| format!("{label} must match {pattern}")),
            );
        }
        Ok(unmet)
    }
}

/// `skipNext` and `skip-next` as `skip next`.
fn spelled(name: &str) -> String {
    let mut words = String::new();
    for (before, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        match c {
            '-' | '_' => words.push(' '),
            _ if before.is_lowercase() && c.is_uppercase() => words.extend([' ', c.to_ascii_lowercase()]),
            _ => words.push(c),
        }
    }
    words
}

fn text(text: String, variant: &str) -> Kind {
    match variant.strip_prefix('h').and_then(|level| level.parse().ok()) {
        Some(level @ 1..=5) => Kind::Heading { text: text.trim_start_matches(['#', ' ']).into(), level },
        _ if text.contains(['*', '[', '`', '\n']) || text.starts_with("# ") || text.starts_with("##") => {
            Kind::Markdown { text }
        }
        _ => Kind::Text { text, tone: if variant == "caption" { Tone::Muted } else { Tone::Normal } },
    }
}
