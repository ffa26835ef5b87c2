//! A temporary workspace, and the steps that the engine takes for a call.

use std::{
    fs,
    io::Cursor,
    path::PathBuf,
    task::{Context, Poll, Waker},
};

use pawl_core::{
    policy::Assessment,
    tool::{Call, MAX_OUTPUT, Output, ToolContext, ToolError},
};
use serde_json::Value;
use tempfile::TempDir;

pub struct Bench {
    pub cx: ToolContext,
    _folder: TempDir,
}

impl Bench {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let workspace = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&workspace).unwrap();
        let cx = pawl_testkit::tools::context(&workspace, pawl_tools::builtin());
        Self { cx, _folder: folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.cx.workspace.join(name)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn put_pipe(&self, name: &str) {
        assert!(std::process::Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
    }

    /// Stores an output, and gives its reference.
    pub fn put_blob(&self, content: &str) -> String {
        let content = Box::new(Cursor::new(content.to_owned()));
        wait(self.cx.blobs.put(&self.cx.session, content)).unwrap().reference()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.cx.workspace).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn bind(&self, name: &str, arguments: &Value) -> Box<dyn Call> {
        // Built-in tools are there at once, and a caller may be within a runtime.
        let bound =
            std::pin::pin!(self.cx.tools.bind(name, arguments)).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(bound) = bound else { panic!("`{name}` is not built in") };
        bound.unwrap().call
    }

    pub fn assess(&self, name: &str, arguments: &Value) -> Result<Assessment, ToolError> {
        wait(self.bind(name, arguments).assess(&self.cx))
    }

    pub fn preview(&self, name: &str, arguments: Value) -> Result<String, ToolError> {
        let cx = ToolContext { assessed: self.assess(name, &arguments)?.memo, ..self.cx.clone() };
        wait(self.bind(name, &arguments).preview(&cx)).map(Option::unwrap)
    }

    /// The context that a call runs in once its intent is journaled.
    pub fn prepare(&self, call: &dyn Call) -> Result<ToolContext, ToolError> {
        wait(pawl_testkit::tools::admitted(call, &self.cx))
    }

    fn call(&self, name: &str, arguments: &Value) -> Output {
        let called = wait(self.cx.tools.bind(name, arguments)).and_then(|bound| {
            let cx = self.prepare(&*bound.call)?;
            wait(bound.call.run(&cx))
        });
        let output = called.unwrap_or_else(Output::from);
        assert!(output.text.len() <= MAX_OUTPUT, "{} bytes", output.text.len());
        output
    }

    #[track_caller]
    pub fn ok(&self, name: &str, arguments: Value) -> String {
        let output = self.call(name, &arguments);
        assert!(!output.is_error, "{}", output.text);
        output.text
    }

    #[track_caller]
    pub fn refused(&self, name: &str, arguments: Value) -> String {
        let output = self.call(name, &arguments);
        assert!(output.is_error, "{}", output.text);
        output.text
    }
}

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

#[derive(Clone, Copy, Debug)]
pub enum Saved {
    Utf8,
    Utf8Marked,
    Utf16Le,
    Utf16Be,
    Utf16Unmarked,
    Latin1,
}

impl Saved {
    pub const ALL: [Self; 6] =
        [Self::Utf8, Self::Utf8Marked, Self::Utf16Le, Self::Utf16Be, Self::Utf16Unmarked, Self::Latin1];

    pub fn encode(self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8Marked => marked.into(),
            Self::Utf16Le => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Self::Utf16Unmarked => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Latin1 => text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
        }
    }
}
