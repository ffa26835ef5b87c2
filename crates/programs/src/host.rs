//! The host functions of scripts, as the tools of their inner calls.
//!
//! Invariants: the skill's capabilities are checked before the gate's rules. A script holds only a handle for a
//! credential; the value takes its place as a request leaves, and is masked in what comes back.

use std::sync::Arc;

use pawl_core::{
    BoxFuture,
    event::{EffectClass, Intent},
    message::ToolSpec,
    policy::{Assessment, Subject, Tier},
    text::one_line,
    tool::{AnyTool, Call, OUTCOME_UNKNOWN, Output, ToolContext, ToolError},
    toolbox::{Entry, Toolbox},
};
use pawl_fetch::Exchange;
use pawl_tools::WholeFile;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::capabilities::Skill;

/// The most bytes of a file that a script is given.
const MAX_FILE: u64 = 4 << 20;

/// A handle is this, 16 hexadecimal digits, `-` and the credential's name. No URL or JSON needs to escape it.
pub const HANDLE: &str = "credential-";

/// The result of each is JSON.
#[derive(Serialize, Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
pub enum Request {
    ReadFile { path: String },
    Env { name: String },
    HttpGet(Http),
    HttpPost(Http),
}

#[derive(Serialize, Deserialize)]
pub struct Http {
    pub url: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub headers: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// The handles in it that `env` gave. Text that only looks like one is left as it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
}

pub fn toolbox(skill: &Arc<Skill>) -> Toolbox {
    let entry = |name| Entry { tool: Arc::new(Function { name, skill: skill.clone() }), pinned: true };
    ["read_file", "env", "http_get", "http_post"].map(entry).into_iter().collect()
}

struct Function {
    name: &'static str,
    skill: Arc<Skill>,
}

impl AnyTool for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn group(&self) -> &str {
        "host"
    }

    fn spec(&self, _: &Toolbox) -> ToolSpec {
        let description = "A host function of a skill's script.".into();
        ToolSpec { name: self.name.into(), description, parameters: json!({ "type": "object" }) }
    }

    fn bind(&self, arguments: &Value) -> Result<Box<dyn Call>, String> {
        let request = serde_json::from_value(json!({ "name": self.name, "arguments": arguments }));
        Ok(Box::new(HostCall {
            skill: self.skill.clone(),
            request: request.map_err(|error| error.to_string())?,
        }))
    }
}

struct HostCall {
    skill: Arc<Skill>,
    request: Request,
}

impl Call for HostCall {
    fn effect(&self) -> EffectClass {
        match self.request {
            Request::ReadFile { .. } | Request::Env { .. } | Request::HttpGet(_) => EffectClass::Read,
            Request::HttpPost(_) => EffectClass::Once,
        }
    }

    fn forward(&self) -> Option<(String, Value)> {
        None
    }

    fn assess<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        Box::pin(async move {
            let skill = &self.skill;
            let lacks = |what: String, key| ToolError::new(skill.lacks(&one_line(&what, 300), key));
            let call = match &self.request {
                Request::ReadFile { path } => WholeFile::assess(&self.confined(cx), path)?
                    .ok_or_else(|| lacks(format!("read `{path}`"), "read"))?,
                Request::Env { name }
                    if skill.may.credentials.contains(name) || skill.may.env.contains(name) =>
                {
                    let call = Assessment::reading(Tier::T0, "reads a variable");
                    Assessment { subjects: vec![Subject::text(name)], ..call }
                }
                Request::Env { name } => {
                    return Err(lacks(format!("see the variable {name}"), "credentials` or `env"));
                }
                Request::HttpGet(http) | Request::HttpPost(http) => self.exchange(http).assess(cx).await?,
            };
            Ok(Assessment { reason: format!("{} for the skill {}", call.reason, skill.name), ..call })
        })
    }

    fn preview<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        Box::pin(async move {
            match &self.request {
                Request::ReadFile { .. } | Request::Env { .. } => Ok(None),
                Request::HttpGet(http) | Request::HttpPost(http) => self.exchange(http).preview(cx).await,
            }
        })
    }

    fn prepare<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async { Ok(Intent::default()) })
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            // Once escaped as JSON, a secret might not be recognised.
            let own = self.skill.secrets(cx);
            let mask = |text: &str| cx.secrets.mask(&own.mask(text)).into_owned();
            let masked = |error: ToolError| ToolError::new(mask(&error.to_string()));
            let answer = match &self.request {
                Request::ReadFile { .. } => {
                    mask(&WholeFile::read(&self.confined(cx), MAX_FILE).await?).into()
                }
                Request::Env { name } if self.skill.is_credential(name, cx) => {
                    format!("{HANDLE}{:016x}-{name}", fastrand::u64(..)).into()
                }
                Request::Env { name } => json!(self.skill.variables.get(name)),
                Request::HttpGet(http) | Request::HttpPost(http) => {
                    let answer = self.exchange(http).send(cx, &self.values(http)).await.map_err(masked)?;
                    let headers = answer.headers.iter().map(|(name, value)| (name, mask(value)));
                    json!({ "status": answer.status, "headers": Value::from_iter(headers), "body": mask(&answer.body) })
                }
            };
            Ok(Output::text(Value::to_string(&answer)))
        })
    }

    fn recover(self: Box<Self>, _: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async { Err(ToolError::new(OUTCOME_UNKNOWN)) })
    }
}

impl HostCall {
    fn confined(&self, cx: &ToolContext) -> ToolContext {
        ToolContext { confinement: self.skill.confinement(cx), ..cx.clone() }
    }

    fn exchange(&self, http: &Http) -> Exchange {
        let method = if matches!(self.request, Request::HttpPost(_)) { "POST" } else { "GET" };
        let skill = self.skill.clone();
        let bars = move |host: &str, port| {
            (!skill.reaches(host, port)).then(|| skill.lacks(&format!("connect to {host}"), "hosts"))
        };
        Exchange::new(method, &http.url, http.headers.clone(), http.body.clone(), bars)
    }

    /// Each handle with the value that it stands for.
    fn values(&self, http: &Http) -> Vec<(String, String)> {
        let value = |handle: &String| {
            let (_, name) = handle.strip_prefix(HANDLE)?.split_once('-')?;
            Some((handle.clone(), self.skill.variables.get(name)?.trim().to_owned()))
        };
        http.credentials.iter().filter_map(value).collect()
    }
}
