//! Runs one task through the pawl binary, and plays the user.
//!
//! Invariant: the user approves only requests to the trial's own site, so the web tools reach nothing else.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    site,
    tasks::{Effects, Task},
};

/// The exit statuses of a run that completed, failed, waits or reached a limit. Any other is pawl's fault, not the model's.
const ENDINGS: [i32; 4] = [0, 1, 3, 4];
const SESSION: &str = "trial";
const MAX_TURNS: &str = "6";
const RUN_FLAGS: [&str; 4] = ["--output", "stream-json", "--max-turns", MAX_TURNS];
const WEB_TOOLS: [&str; 2] = ["web_fetch", "http_request"];
/// All that any task needs beyond the usual tools. One list for all tasks lets a server cache the prompt.
const PINS: [&str; 7] =
    ["web_fetch", "http_request", "web_search", "job_list", "job_read", "job_kill", "ask_user"];
/// Failures that say nothing of the model.
const FATAL: [&str; 7] = ["settings", "auth", "network", "rate_limit", "overloaded", "store", "busy"];

/// What is evaluated.
pub struct Subject {
    pub pawl: PathBuf,
    pub model: String,
    pub base_url: Option<String>,
    /// Further sections of `config.toml`.
    pub settings: String,
    /// A folder of downloaded models to use.
    pub models: Option<PathBuf>,
    /// pawl's whole environment, but for `PAWL_HOME`.
    pub variables: Vec<(String, String)>,
}

/// How the model gets the tools that it is not always shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    Pinned,
    Found,
}

pub struct Trial {
    pub passed: bool,
    /// Includes cached tokens.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// As `--output stream-json` gives them, without the deltas.
    pub events: Vec<Value>,
}

impl Subject {
    /// Fails only if the task could not be put to the model.
    pub fn attempt(&self, task: &Task, mode: Mode) -> io::Result<Trial> {
        let site = site::serve();
        let scratch = Scratch::new(self, task, mode, &site.url())?;
        let mut prompt = task.prompt.replace("{site}", &site.url());
        if let Some(command) = task.job {
            scratch.call("shell", &json!({ "command": command, "background": true }))?;
            let job =
                scratch.running_jobs()?.pop().ok_or(io::Error::other("the task's job did not start"))?;
            prompt = prompt.replace("{job}", &job.to_string());
        }
        let events = scratch.converse(&prompt, task.answer, &site.url())?;
        let result = events.last().cloned().unwrap_or_default();
        if FATAL.iter().any(|kind| result["error"]["kind"] == *kind) {
            return Err(io::Error::other(text(&result["error"]["message"]).to_owned()));
        }
        let effects = Effects {
            workspace: &scratch.folder("work"),
            answer: text(&result["text"]),
            hits: &site.hits(),
            running_jobs: scratch.running_jobs()?.len(),
        };
        let tokens = |key: &str| result["usage"][key].as_u64().unwrap_or_default();
        Ok(Trial {
            passed: (task.check)(&effects),
            input_tokens: tokens("input_tokens"),
            output_tokens: tokens("output_tokens"),
            events,
        })
    }
}

/// A `PAWL_HOME` and a workspace. Dropping it ends the session's jobs.
struct Scratch<'a> {
    subject: &'a Subject,
    root: TempDir,
}

impl<'a> Scratch<'a> {
    fn new(subject: &'a Subject, task: &Task, mode: Mode, site: &str) -> io::Result<Self> {
        let scratch = Self { subject, root: TempDir::with_prefix("pawl")? };
        let (home, work) = (scratch.folder("home"), scratch.folder("work"));
        let pins = if mode == Mode::Pinned { &PINS[..] } else { &[] };
        let settings = format!(
            "{}\n[agents.default]\npin = {pins:?}\n[security]\nask = {WEB_TOOLS:?}\n\
             [web]\nallow_private = [\"127.0.0.1\"]\nsearch = \"searxng\"\nsearch_url = \"{site}\"\n",
            subject.settings
        );
        put(&home.join("config.toml"), &settings)?;
        if let Some(models) = &subject.models {
            std::os::unix::fs::symlink(models, home.join("models"))?;
        }
        fs::create_dir(&work)?;
        task.files.iter().try_for_each(|(name, content)| put(&work.join(name), content))?;
        Ok(scratch)
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Gives standard output, if the exit status is one of `expected`.
    fn pawl(&self, arguments: &[&str], expected: &[i32]) -> io::Result<String> {
        let Subject { pawl, variables, .. } = self.subject;
        let mut command = Command::new(pawl);
        command.args(arguments).current_dir(self.folder("work")).stdin(Stdio::null());
        command.env_clear().envs(variables.iter().cloned()).env("PAWL_HOME", self.folder("home"));
        let output = command.output().map_err(|error| {
            io::Error::other(format!("can't run {}: {error}; name the binary with --pawl", pawl.display()))
        })?;
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        match output.status.code() {
            Some(code) if expected.contains(&code) => Ok(stdout),
            Some(_) | None => {
                Err(io::Error::other(format!("pawl failed ({}): {stderr}{stdout}", output.status)))
            }
        }
    }

    fn call(&self, tool: &str, arguments: &Value) -> io::Result<String> {
        self.pawl(&["tools", "call", "--session", SESSION, tool, &arguments.to_string()], &[0])
    }

    fn running_jobs(&self) -> io::Result<Vec<u64>> {
        let id = |line: &str| line.strip_prefix("job ")?.split_once(": running:")?.0.parse().ok();
        Ok(self.call("job_list", &json!({}))?.lines().filter_map(id).collect())
    }

    /// Runs the task to its end, giving `answer` to each question.
    fn converse(&self, prompt: &str, answer: &str, site: &str) -> io::Result<Vec<Value>> {
        let Subject { model, base_url, .. } = self.subject;
        let mut flags = [&RUN_FLAGS[..], &["--model", model]].concat();
        flags.extend(base_url.iter().flat_map(|url| ["--base-url", url]));
        let (mut events, mut next) = (Vec::new(), vec!["run", "--session", SESSION, prompt]);
        loop {
            let printed = self.pawl(&[&next[..], &flags].concat(), &ENDINGS)?;
            let new = printed.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
            let waiting = new.last().map(|last| last["waiting"]["id"].clone()).unwrap_or_default();
            events.extend(new.into_iter().filter(|event| !text(&event["type"]).ends_with("_delta")));
            let asks = |event: &&Value| event["type"] == "approval_requested" && event["id"] == waiting;
            let Some(request) = events.iter().find(asks) else { return Ok(events) };
            next = vec!["resume", SESSION];
            if request["about"] == "question" {
                next.extend(["--answer", answer]);
            } else if url_of(&request["call"], &events)
                .is_some_and(|url| (url + "/").starts_with(&format!("{site}/")))
            {
                self.pawl(&["approve", text(&waiting)], &[0])?;
            } else {
                self.pawl(&["deny", text(&waiting)], &[0])?;
            }
        }
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        for id in self.running_jobs().unwrap_or_default() {
            if let Err(error) = self.call("job_kill", &json!({ "id": id })) {
                eprintln!("job {id} was left running: {error}");
            }
        }
    }
}

/// Where the call `id` goes, if it is to a web tool, directly or through `use_tool`.
fn url_of(id: &Value, events: &[Value]) -> Option<String> {
    let mut calls = events.iter().filter_map(|event| event["tool_calls"].as_array()).flatten();
    let mut call = calls.find(|call| call["id"] == *id)?.clone();
    loop {
        let arguments =
            serde_json::from_str(text(&call["arguments"])).unwrap_or_else(|_| call["arguments"].clone());
        match text(&call["name"]) {
            "use_tool" => call = arguments,
            name => return WEB_TOOLS.contains(&name).then(|| text(&arguments["url"]).to_owned()),
        }
    }
}

fn put(path: &Path, content: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
