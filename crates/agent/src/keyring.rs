//! The system's keyring, through `secret-tool` or, on macOS, `security`.
//!
//! Invariant: a key travels only through pipes, never in a command line or a variable.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use pawl_core::{
    id::BlobId,
    text::{hex, one_line},
};
use tokio::{io::AsyncWriteExt, process::Command, sync::Mutex};

const MACOS: bool = cfg!(target_os = "macos");
const PROGRAM: &str = if MACOS { "security" } else { "secret-tool" };
/// What the program needs to find the user's keyring.
const VARIABLES: [&str; 6] =
    ["HOME", "PATH", "USER", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY"];
/// Enough to type the password of a locked one.
const PATIENCE: Duration = Duration::from_secs(60);
/// `security -i` cuts a longer line short.
const MAX_LINE: usize = 4000;

pub(crate) struct Keyring {
    home: PathBuf,
    environment: BTreeMap<String, String>,
    /// By provider. A failure is kept too, so that no run sends a key that it failed to get for masking.
    read: Mutex<BTreeMap<String, Result<String, String>>>,
}

impl Keyring {
    pub fn new(home: &Path, environment: &BTreeMap<String, String>) -> Self {
        let variable = |name: &str| Some((name.to_owned(), environment.get(name)?.clone()));
        let environment = VARIABLES.into_iter().filter_map(variable).collect();
        Self { home: home.into(), environment, read: Mutex::default() }
    }

    /// Never a relative path, which would be a file of the workspace.
    pub fn program(&self) -> Result<PathBuf, String> {
        let folders = self.environment.get("PATH").into_iter().flat_map(std::env::split_paths);
        let found =
            folders.map(|folder| folder.join(PROGRAM)).find(|path| path.is_absolute() && path.is_file());
        let package = if MACOS { "" } else { " (of the package libsecret-tools or libsecret)" };
        found.ok_or_else(|| format!("the keyring needs `{PROGRAM}`{package}, which is not on the PATH"))
    }

    pub async fn key(&self, provider: &str) -> Result<String, String> {
        let mut read = self.read.lock().await;
        if !read.contains_key(provider) {
            read.insert(provider.into(), self.look_up(provider).await);
        }
        read[provider].clone()
    }

    /// The keyring may have been unlocked since.
    pub async fn forget_failures(&self) {
        self.read.lock().await.retain(|_, key| key.is_ok());
    }

    pub async fn store(&self, provider: &str, key: &str) -> Result<(), String> {
        let stored = if MACOS {
            let hex = hex(key);
            let line = format!("add-generic-password -U -s pawl -a {} -X {hex}\n", self.account(provider));
            if line.len() > MAX_LINE {
                return Err("the key is too long for `security`".into());
            }
            self.run(&["-i"], &line).await.map_err(|why| why.replace(&hex, "[key]"))
        } else {
            self.run_on(provider, &["store", &format!("--label=pawl: key for {provider}")], key).await
        };
        stored.map_err(|why| why.replace(key, "[key]"))?;
        // `security -i` may exit with 0 after a command that failed.
        if self.look_up(provider).await? != key {
            return Err("the keyring gave back another key than it was given".into());
        }
        self.read.lock().await.remove(provider);
        Ok(())
    }

    pub async fn remove(&self, provider: &str) -> Result<(), String> {
        self.run_on(provider, &[if MACOS { "delete-generic-password" } else { "clear" }], "").await.map(drop)
    }

    async fn look_up(&self, provider: &str) -> Result<String, String> {
        let command: &[&str] = if MACOS { &["find-generic-password", "-w"] } else { &["lookup"] };
        let key = self.run_on(provider, command, "").await?;
        if key.is_empty() { Err("the keyring holds an empty one".into()) } else { Ok(key) }
    }

    /// Each `PAWL_HOME` has keys of its own.
    fn account(&self, provider: &str) -> String {
        format!("{provider}@{:.8}", BlobId::of(self.home.as_os_str().as_encoded_bytes()).to_string())
    }

    async fn run_on(&self, provider: &str, command: &[&str], input: &str) -> Result<String, String> {
        let [service, account] = if MACOS { ["-s", "-a"] } else { ["service", "account"] };
        self.run(&[command, &[service, "pawl", account, &self.account(provider)]].concat(), input).await
    }

    async fn run(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut command = Command::new(self.program()?);
        command.args(arguments).env_clear().envs(&self.environment).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let ran = tokio::time::timeout(PATIENCE, async {
            let mut child = command.spawn()?;
            if let Some(mut stdin) = child.stdin.take() {
                // One that fails before it reads says why on standard error.
                stdin.write_all(input.as_bytes()).await.ok();
            }
            child.wait_with_output().await
        });
        let output = ran
            .await
            .map_err(|_| format!("`{PROGRAM}` did not answer in {PATIENCE:?}; unlock the keyring"))?
            .map_err(|error| format!("can't run `{PROGRAM}`: {error}"))?;
        let complaint = one_line(&String::from_utf8_lossy(&output.stderr), usize::MAX);
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
            false if complaint.is_empty() => Err("the keyring is locked, or does not hold it".into()),
            false => Err(format!("the keyring failed ({complaint})")),
        }
    }
}
