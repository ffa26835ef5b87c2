use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use pawl_testkit::model::FakeModel;
use serde_json::Value;
use tempfile::TempDir;

pub struct TestPawl {
    _root: TempDir,
    pub home: PathBuf,
    pub work: PathBuf,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// This build's, unless `PAWL_TEST_BINARY` names another.
pub fn binary() -> PathBuf {
    std::env::var_os("PAWL_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_pawl").into()).into()
}

impl TestPawl {
    /// With no settings at all.
    pub fn bare() -> Self {
        let root = TempDir::new().unwrap();
        let real = root.path().canonicalize().unwrap();
        let (home, work) = (real.join("home/.pawl"), real.join("work"));
        fs::create_dir_all(&home).unwrap();
        fs::create_dir(&work).unwrap();
        Self { _root: root, home, work, variables: Vec::new() }
    }

    pub fn new(model: &FakeModel) -> Self {
        Self::with_settings(model, "")
    }

    /// `more` goes on in the `[model]` section.
    pub fn with_settings(model: &FakeModel, more: &str) -> Self {
        let pawl = Self::bare();
        pawl.settings(&format!(
            "[model]\nid = \"openai-compatible/scripted\"\nbase_url = \"{}\"\n{more}",
            model.url()
        ));
        pawl
    }

    pub fn user_home(&self) -> &Path {
        self.home.parent().unwrap()
    }

    pub fn settings(&self, text: &str) {
        fs::write(self.home.join("config.toml"), text).unwrap();
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// With the models that the tests share, and able to download one.
    #[cfg(feature = "local")]
    pub fn with_models(mut self) -> Self {
        // What a download needs from this machine's environment.
        const NETWORK: [&str; 6] =
            ["HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY"];

        for (name, value) in NETWORK.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))) {
            self = self.with_variable(name, &value);
        }
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("models");
        std::fs::create_dir_all(&cache).unwrap();
        std::os::unix::fs::symlink(cache, self.home.join("models")).unwrap();
        self
    }

    pub fn with_file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.put(name, content);
        self
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Empty for a file that does not exist.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap_or_default()
    }

    /// Whether any file under pawl's home holds this text.
    pub fn stores(&self, text: &str) -> bool {
        fn holds(path: &Path, text: &str) -> bool {
            match fs::read_dir(path) {
                Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), text)),
                Err(_) => {
                    path.is_file()
                        && String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text)
                }
            }
        }
        holds(&self.home, text)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).current_dir(&self.work).env_clear();
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", self.user_home());
        command.envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.start(arguments).into()
    }

    pub fn pipe(&self, input: &[u8], arguments: &[&str]) -> Ran {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.into()
    }

    /// Runs pawl, which must end up waiting. Returns the approval's id and prompt.
    #[track_caller]
    pub fn waits(&self, arguments: &[&str]) -> (String, String) {
        let result = self.run(&[arguments, &["--output", "json"]].concat()).exits(3).json();
        ["id", "prompt"].map(|key| result["waiting"][key].as_str().unwrap().to_owned()).into()
    }

    pub fn events(&self, session: &str) -> Vec<Value> {
        serde_json::from_str(&self.run(&["sessions", "show", session, "--output", "json"]).exits(0).stdout)
            .unwrap()
    }
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    /// Checks that standard error holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{words:?} is not in {self:?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The values of one key in a list of objects, joined by spaces.
pub fn column<'a>(objects: impl IntoIterator<Item = &'a Value>, key: &str) -> String {
    objects.into_iter().map(|object| object[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// Waits for something that another process does. The deadline only ends a test that would hang.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A command that notes its start in `log`, and then waits until the file `go` exists.
pub const GATED: &str =
    "echo $$ >> log; echo early; until [ -e go ]; do sleep 0.01; done; echo late; touch ended; exit 7";

/// A command that locks a file, names it in `log`, and waits. Its process id would mean nothing outside the sandbox.
pub const HOLDING: &str =
    "echo up; f=$(mktemp hold.XXXX); exec 9> $f; flock 9; echo $f >> log; exec sleep 600";

impl TestPawl {
    /// Whether each such command is still alive.
    pub fn holders(&self) -> Vec<bool> {
        self.read("log")
            .lines()
            .map(|name| fs::File::open(self.work.join(name)).unwrap().try_lock().is_err())
            .collect()
    }

    /// Starts a run, and returns once its command has written to `log`.
    pub fn start_until_logged(&self, session: &str) -> Child {
        let before = self.read("log");
        let child = self.start(&["run", "--session", session, "--output", "json", "the task"]);
        until("the command starts", || self.read("log").lines().count() > before.lines().count());
        child
    }

    pub fn sql(&self, statements: &str) {
        rusqlite::Connection::open(self.home.join("pawl.db")).unwrap().execute_batch(statements).unwrap();
    }
}

pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
