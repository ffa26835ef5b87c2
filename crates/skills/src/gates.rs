//! What a skill says it needs of the machine, under `metadata.openclaw`.

use std::{collections::BTreeMap, os::unix::fs::PermissionsExt, path::Path};

use serde_json::Value;

/// Why the skill can't be used here, if it can't.
pub(crate) fn unmet(metadata: &Value, env: &BTreeMap<String, String>) -> Option<String> {
    let gates = metadata.get("openclaw").or(metadata.get("clawdbot"))?;
    let here = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let systems = words(&gates["os"]);
    if !systems.is_empty() && !systems.iter().any(|system| [here, std::env::consts::OS].contains(system)) {
        return Some(format!("it is for {}", systems.join(" or ")));
    }
    if gates["always"].as_str().is_some_and(|always| always.eq_ignore_ascii_case("true")) {
        return None;
    }
    let is_program =
        |path: &Path| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let has = |program: &&str| {
        let folders = std::env::split_paths(env.get("PATH").map_or("", String::as_str));
        folders.into_iter().any(|folder| is_program(&folder.join(program)))
    };
    let [all, any, variables] = ["bins", "anyBins", "env"].map(|key| words(&gates["requires"][key]));
    if let Some(program) = all.iter().find(|program| !has(program)) {
        return Some(format!("it needs the program `{program}`"));
    }
    if !any.is_empty() && !any.iter().any(has) {
        return Some(format!("it needs one of the programs {}", any.join(", ")));
    }
    let unset = variables.iter().find(|name| env.get(**name).is_none_or(String::is_empty));
    unset.map(|name| format!("it needs the variable {name}"))
}

fn words(value: &Value) -> Vec<&str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).filter(|word| !word.is_empty()).collect()
}
