//! Gets a tree from a git repository, with the user's own `git` and its logins.

use std::{collections::BTreeMap, path::Path, process::Stdio, time::Duration};

use pawl_core::text::one_line;
use tokio::process::Command;

use crate::{Error, tree::Tree};

const PATIENCE: Duration = Duration::from_secs(300);

/// `source` is `URL`, `URL#REF` or `URL#REF:FOLDER`. `scratch` is an empty folder.
pub(crate) async fn fetch(
    source: &str,
    scratch: &Path,
    env: &BTreeMap<String, String>,
) -> Result<Tree, Error> {
    let (url, place) = source.split_once('#').unwrap_or((source, ""));
    let (revision, inside) = place.split_once(':').unwrap_or((place, ""));
    let revision = if revision.is_empty() { "HEAD" } else { revision };
    for arguments in [
        &["init", "--quiet", "--template="][..],
        &["fetch", "--quiet", "--depth=1", "--no-recurse-submodules", "--", url, revision],
        &["checkout", "--quiet", "--detach", "FETCH_HEAD"],
    ] {
        git(arguments, scratch, env).await?;
    }
    match scratch.join(inside).canonicalize() {
        Ok(folder) if folder.starts_with(scratch.canonicalize()?) && folder.is_dir() => Tree::read(&folder),
        _ => {
            Err(Error::new(format!("the repository has no folder {inside:?}; check what follows the colon")))
        }
    }
}

async fn git(arguments: &[&str], folder: &Path, env: &BTreeMap<String, String>) -> Result<(), Error> {
    // Inside a git hook, these would turn the commands on another repository.
    let elsewhere = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];
    let mut command = Command::new("git");
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.autocrlf=false"]).args(arguments);
    command.env_clear().envs(env.iter().filter(|(name, _)| !elsewhere.contains(&name.as_str())));
    command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
    command.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    match tokio::time::timeout(PATIENCE, command.output()).await {
        Ok(Ok(output)) if output.status.success() => Ok(()),
        Ok(Ok(output)) => {
            let said = one_line(&String::from_utf8_lossy(&output.stderr), 300);
            Err(Error::new(format!("git failed, so check the address: {said}")))
        }
        Ok(Err(error)) => Err(Error::new(format!("can't run git: {error}; install it, or use a folder"))),
        Err(_) => Err(Error::new("git took over five minutes; clone it yourself and install the folder")),
    }
}
