//! `skill.toml`. Unknown keys are ignored, as the format keeps growing.

mod fields;
mod prerequisites;

use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use pawl_core::{policy::Tier, text::decode};
use serde_json::{Value, json};
use toml_edit::{Document, Item};

use self::fields::{Fault, Fields};
pub use self::prerequisites::Prerequisites;
use crate::Capabilities;

/// The name of the file in a skill's folder.
pub const MANIFEST: &str = "skill.toml";

const MAX_BYTES: u64 = 1 << 20;
const TIMEOUT_S: u64 = 60;
const MAX_TIMEOUT_S: u64 = 24 * 3600;
const MEMORY_MB: u64 = 256;
const MAX_MEMORY_MB: u64 = 4096;
const FUEL: u64 = 10_000_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// Safe as the name of a folder and of a tool.
    pub name: String,
    pub description: String,
    pub version: Option<String>,
    /// At least one.
    pub tools: Vec<ToolManifest>,
    pub prerequisites: Prerequisites,
    pub capabilities: Capabilities,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolManifest {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub program: Program,
    pub timeout: Duration,
    /// The least that its calls count as.
    pub tier: Tier,
    /// For scripts and modules, in bytes.
    pub memory: u64,
    /// For modules: about how many instructions may run.
    pub fuel: u64,
}

/// Paths are relative to the skill's folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    Command(String),
    Lua(PathBuf),
    Rhai(PathBuf),
    Wasm(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("can't read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{}:{line}: {fault}", path.display())]
    Invalid { path: PathBuf, line: usize, fault: String },
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Self, ManifestError> {
        let path = folder.join(MANIFEST);
        let bytes = load(&path, MAX_BYTES)
            .map_err(|source| ManifestError::Unreadable { path: path.clone(), source })?;
        // A shell would take the carriage returns in a command of several lines for part of its words.
        let text = decode(&bytes).replace("\r\n", "\n");
        Self::parse(&text, folder).map_err(|Fault(span, fault)| {
            let before = text.bytes().take(span.map_or(0, |span| span.start));
            ManifestError::Invalid { path, line: before.filter(|byte| *byte == b'\n').count() + 1, fault }
        })
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, Fault> {
        let document = Document::parse(text)
            .map_err(|error| Fault(error.span(), format!("this is not valid TOML: {}", error.message())))?;
        let top = Fields::root(document.as_table());
        let (name, description) = identity(&top)?;
        let version = |item: &Item| match item.as_str() {
            Some(text) => Some(text.trim().to_owned()),
            None => text.get(item.span().filter(|_| item.is_integer() || item.is_float())?).map(String::from),
        };
        let version = top.get("version", "text such as \"1.0.0\"", version)?;

        let listed = top.tables("tools")?;
        let mut tools: Vec<ToolManifest> = Vec::new();
        for own in if listed.is_empty() { std::slice::from_ref(&top) } else { &listed } {
            let tool = tool(own, &top, folder)?;
            if tools.iter().any(|other| other.name.eq_ignore_ascii_case(&tool.name)) {
                return Err(own.fault("name", format!("two tools are named `{}`; rename one", tool.name)));
            }
            tools.push(tool);
        }

        let prerequisites = top.table("prerequisites")?.as_ref().map(prerequisites).transpose()?;
        let prerequisites = prerequisites.unwrap_or_default();
        let mut capabilities =
            top.table("capabilities")?.as_ref().map(capabilities).transpose()?.unwrap_or_default();
        // A skill that requires a variable means to see it.
        for name in &prerequisites.env {
            if !capabilities.credentials.contains(name) && !capabilities.env.contains(name) {
                capabilities.env.push(name.clone());
            }
        }
        Ok(Self { name, description, version, tools, prerequisites, capabilities })
    }
}

/// A file of a skill, of at most `limit` bytes.
pub(crate) fn load(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = path.metadata()?;
    if !file.is_file() || file.len() > limit {
        return Err(io::Error::other(format!("it must be a regular file of at most {} MB", limit >> 20)));
    }
    let mut bytes = Vec::with_capacity(file.len() as usize);
    File::open(path)?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
}

fn identity(fields: &Fields<'_>) -> Result<(String, String), Fault> {
    let name = fields.required("name", "weather")?;
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if !is_plain || name.len() > 64 || name.starts_with('-') || name.to_lowercase().starts_with("mcp__") {
        let mend = "use up to 64 letters, digits, `_` and `-`, and don't start with `-` or `mcp__`";
        return Err(fields.fault("name", format!("{name:?} can't be a name; {mend}")));
    }
    Ok((name.into(), fields.required("description", "Tells the weather.")?.into()))
}

/// What a tool's `own` table leaves out is taken from the `top` of the file.
fn tool(own: &Fields<'_>, top: &Fields<'_>, folder: &Path) -> Result<ToolManifest, Fault> {
    let with =
        |keys: &[&str]| [own, top].into_iter().find(|f| keys.iter().any(|key| f.has(key))).unwrap_or(own);
    let number = |key, most| with(&[key]).number(key, most);
    let tier = |item: &Item| serde_json::from_value(item.as_str()?.trim().to_lowercase().into()).ok();
    let (name, description) = identity(own)?;
    Ok(ToolManifest {
        name,
        description,
        schema: schema(with(&["input_schema", "input_schema_json"]))?,
        program: program(with(&["command", "script"]), folder)?,
        timeout: Duration::from_secs(number("timeout_secs", MAX_TIMEOUT_S)?.unwrap_or(TIMEOUT_S)),
        tier: with(&["tier"]).get("tier", "one of \"t0\" to \"t4\"", tier)?.unwrap_or_default(),
        memory: number("memory_mb", MAX_MEMORY_MB)?.unwrap_or(MEMORY_MB) << 20,
        fuel: number("fuel", i64::MAX as u64)?.unwrap_or(FUEL),
    })
}

fn program(fields: &Fields<'_>, folder: &Path) -> Result<Program, Fault> {
    let script = match (fields.text("command")?, fields.text("script")?) {
        (Some(command), None) => return Ok(Program::Command(command.into())),
        (None, Some(script)) => script,
        (Some(_), Some(_)) => {
            return Err(fields.fault("script", "`command` and `script` are both set; keep one"));
        }
        (None, None) => {
            return Err(fields.fault("command", "nothing says what to run; add `command` or `script`"));
        }
    };
    let wrong = |fault: &str| Err(fields.fault("script", format!("the script {script:?} {fault}")));
    let path = PathBuf::from(script);
    if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return wrong("lies outside the skill; give a path within its folder");
    }
    let kind = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("lua") => Program::Lua,
        Some("rhai") => Program::Rhai,
        Some("wasm" | "wat") => Program::Wasm,
        _ => return wrong("must end in .lua, .rhai, .wasm or .wat; run any other with `command`"),
    };
    if !folder.join(&path).is_file() {
        return wrong("is not in the skill's folder; add it, or mend its name");
    }
    Ok(kind(path))
}

fn schema(fields: &Fields<'_>) -> Result<Value, Fault> {
    let key = if fields.has("input_schema") { "input_schema" } else { "input_schema_json" };
    let read = |item: &Item| match item.as_str() {
        Some(text) => Some(serde_json::from_str(text)),
        None => fields::json(&item.clone().into_value().ok()?).map(Ok),
    };
    let given = fields.get(key, "a JSON Schema, as a table or as JSON in a string", read)?.transpose();
    let given =
        given.map_err(|error| fields.fault(key, format!("`{key}` is not valid JSON: {error} of it")))?;
    match given.unwrap_or(json!({})) {
        Value::Object(mut schema) if schema.get("type").is_none_or(|kind| kind == "object") => {
            schema.entry("type").or_insert(json!("object"));
            schema.entry("properties").or_insert(json!({}));
            Ok(schema.into())
        }
        _ => Err(fields.fault(key, format!("`{key}` must describe an object; set its `type` to \"object\""))),
    }
}

fn prerequisites(fields: &Fields<'_>) -> Result<Prerequisites, Fault> {
    Ok(Prerequisites {
        binaries: fields.list("required_binaries", printable)?,
        env: fields.list("required_env", variable)?,
        os: fields.list("required_os", printable)?,
    })
}

fn capabilities(fields: &Fields<'_>) -> Result<Capabilities, Fault> {
    Ok(Capabilities {
        read: fields.list("read", path)?,
        write: fields.list("write", path)?,
        hosts: fields.list("hosts", host)?,
        credentials: fields.list("credentials", variable)?,
        env: fields.list("env", variable)?,
    })
}

/// A person is shown these before they agree.
fn printable(text: &str) -> Result<(), &str> {
    let is_plain = !text.is_empty() && !text.contains(char::is_control);
    is_plain.then_some(()).ok_or("is empty or holds a control character; remove it")
}

fn path(text: &str) -> Result<(), &str> {
    if Path::new(text).components().any(|part| part == Component::ParentDir) {
        return Err("holds `..`; write the path in full");
    }
    if text.contains(['*', '$']) {
        return Err("holds a pattern or a variable; name a file or folder, which covers all that is in it");
    }
    printable(text)
}

fn host(text: &str) -> Result<(), &str> {
    let is_host =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_*:[]".contains(c));
    is_host.then_some(()).ok_or("is no host; write it without a scheme or path, like \"api.example.com\"")
}

fn variable(text: &str) -> Result<(), &str> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some(()).ok_or("is no name of a variable; write it like \"WEATHER_TOKEN\"")
}
