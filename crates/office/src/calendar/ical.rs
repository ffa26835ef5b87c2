//! iCalendar (RFC 5545) as a tree that keeps what pawl does not understand.
//!
//! Invariant: a property is written as one content line, whatever its value holds, and is read as it would be written.

use pawl_core::tool::ToolError;

use crate::call::refuse;

const MAX_DEPTH: usize = 16;
const LINE_BYTES: usize = 75;

#[derive(Clone, Default)]
pub struct Component {
    pub name: String,
    pub properties: Vec<Property>,
    pub children: Vec<Component>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Property {
    pub name: String,
    /// Each as it is written, like `TZID=Europe/Berlin`.
    pub parameters: Vec<String>,
    /// As it is written.
    pub value: String,
}

impl Property {
    pub fn new(name: &str, value: impl ToString) -> Self {
        Self { name: name.into(), parameters: Vec::new(), value: value.to_string() }
    }

    pub fn of_text(name: &str, text: &str) -> Self {
        let escaped = text.replace('\\', "\\\\").replace(';', "\\;").replace(',', "\\,");
        Self::new(name, escaped.replace("\r\n", "\\n").replace(['\r', '\n'], "\\n"))
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        let value = value.replace('"', "");
        let quote = if value.contains([':', ';', ',']) { "\"" } else { "" };
        self.parameters.push(format!("{name}={quote}{value}{quote}"));
        self
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.parameters.iter().filter_map(|parameter| parameter.split_once('='));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
    }

    pub fn text(&self) -> String {
        let (mut text, mut chars) = (String::new(), self.value.chars());
        while let Some(c) = chars.next() {
            text.extend(match c {
                '\\' => chars.next().map(|c| if c.eq_ignore_ascii_case(&'n') { '\n' } else { c }),
                c => Some(c),
            });
        }
        text
    }

    /// Of an attendee or organizer. A server writes to a `mailto:` value, whatever `EMAIL` says.
    pub fn email(&self) -> String {
        let mailto = |text: &str| text.trim().to_ascii_lowercase().strip_prefix("mailto:").map(String::from);
        let other = self.parameter("EMAIL").unwrap_or(&self.value);
        mailto(&self.value).or_else(|| mailto(other)).unwrap_or_else(|| other.to_ascii_lowercase())
    }

    fn parse(line: &str) -> Option<Self> {
        // Otherwise a line that means nothing here, such as `\0ATTENDEE:…`, would mean something once it is saved.
        let line = line.replace(|c| !is_written(c), "");
        let line = line.trim_start();
        let (mut pieces, mut start, mut is_quoted) = (Vec::new(), 0, false);
        for (at, c) in line.char_indices() {
            is_quoted ^= c == '"';
            if is_quoted || !matches!(c, ';' | ':') {
                continue;
            }
            pieces.push(line[start..at].to_owned());
            start = at + 1;
            if c == ':' {
                let name = pieces.remove(0).to_ascii_uppercase();
                return Some(Self { name, parameters: pieces, value: line[start..].into() });
            }
        }
        None
    }

    fn write(&self, out: &mut String) {
        let parameters: String = self.parameters.iter().flat_map(|parameter| [";", parameter]).collect();
        let line = format!("{}{parameters}:{}", self.name, self.value);
        let mut width = 0;
        for c in line.chars().filter(|c| is_written(*c)) {
            if width + c.len_utf8() > LINE_BYTES {
                out.push_str("\r\n ");
                width = 1;
            }
            out.push(c);
            width += c.len_utf8();
        }
        out.push_str("\r\n");
    }
}

fn is_written(c: char) -> bool {
    !c.is_control() || c == '\t'
}

impl Component {
    pub fn new(name: &str, properties: impl IntoIterator<Item = Property>) -> Self {
        Self { name: name.into(), properties: properties.into_iter().collect(), children: Vec::new() }
    }

    pub fn parse(text: &str) -> Result<Self, ToolError> {
        let unfolded =
            text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\n ", "").replace("\n\t", "");
        let mut open = Vec::<Self>::new();
        for property in unfolded.lines().filter_map(Property::parse) {
            match property.name.as_str() {
                "BEGIN" if open.len() == MAX_DEPTH => break,
                "BEGIN" => open.push(Self::new(&property.value.trim().to_ascii_uppercase(), [])),
                "END" => match (open.pop(), open.last_mut()) {
                    (Some(child), Some(parent)) => parent.children.push(child),
                    (Some(root), None) => return Ok(root),
                    (None, _) => break,
                },
                _ => open.last_mut().into_iter().for_each(|last| last.properties.push(property.clone())),
            }
        }
        refuse!("the event is no valid iCalendar; open it in a calendar program")
    }

    pub fn write(&self, out: &mut String) {
        Property::new("BEGIN", &self.name).write(out);
        self.properties.iter().for_each(|property| property.write(out));
        // Some readers must meet a zone before its use.
        let others = self.children.iter().filter(|child| child.name != "VTIMEZONE");
        self.parts("VTIMEZONE").chain(others).for_each(|child| child.write(out));
        Property::new("END", &self.name).write(out);
    }

    pub fn get(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    /// Empty if there is none.
    pub fn text(&self, name: &str) -> String {
        self.get(name).map(Property::text).unwrap_or_default()
    }

    pub fn set(&mut self, property: Property) {
        self.remove(&[&property.name]);
        self.properties.push(property);
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.properties.retain(|property| !names.contains(&property.name.as_str()));
    }

    pub fn parts(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }
}
