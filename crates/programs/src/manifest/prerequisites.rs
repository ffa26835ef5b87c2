//! What a skill needs of the machine.

use std::{collections::BTreeMap, env, os::unix::fs::PermissionsExt, path::PathBuf};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prerequisites {
    pub binaries: Vec<String>,
    pub env: Vec<String>,
    /// Any one of these will do; none means all.
    pub os: Vec<String>,
}

impl Prerequisites {
    /// A sentence for each that does not hold, given pawl's environment.
    pub fn unmet(&self, variables: &BTreeMap<String, String>) -> Vec<String> {
        let runs = |path: PathBuf| {
            path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        let path = variables.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        let is_absent = |name: &&String| !env::split_paths(path).any(|folder| runs(folder.join(name)));
        let is_unset = |name: &&String| variables.get(*name).is_none_or(String::is_empty);
        let is_this = |os: &String| os.to_lowercase().replace("darwin", "macos") == env::consts::OS;
        let elsewhere = !self.os.is_empty() && !self.os.iter().any(is_this);
        let programs = self.binaries.iter().filter(is_absent);
        (elsewhere.then(|| format!("it runs only on {}", self.os.join(" or "))).into_iter())
            .chain(programs.map(|name| format!("it needs the program `{name}`; install that")))
            .chain(
                self.env
                    .iter()
                    .filter(is_unset)
                    .map(|name| format!("it needs the variable {name}; set that")),
            )
            .collect()
    }
}
