//! The file of variables in pawl's home, which a service and a shell both have.

use std::path::Path;

use crate::{ConfigError, Sources, file};

pub const VARIABLES: &str = "env";

/// Adds its `NAME=VALUE` lines to the variables that are not set.
pub fn add_variables(sources: &mut Sources, home: &Path) -> Result<(), ConfigError> {
    let path = home.join(VARIABLES);
    let unreadable = |cause: String| ConfigError::Unreadable { path: path.clone(), cause };
    let text = file::read(&path).map_err(|error| unreadable(error.to_string()))?.unwrap_or_default();
    let lines = Vec::from_iter((1..).zip(text.lines().map(str::trim)));
    for (number, line) in
        lines.into_iter().rev().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let pair = line
            .strip_prefix("export ")
            .unwrap_or(line)
            .split_once('=')
            .map(|(name, value)| (name.trim(), value.trim()));
        let (name, value) = pair
            .filter(|(name, _)| is_name(name))
            .ok_or_else(|| unreadable(format!("line {number} must be NAME=VALUE")))?;
        let quoted =
            ['"', '\''].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0));
        let value = quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or_default().trim_end());
        if name != "PAWL_HOME" && sources.variable(name).is_none() {
            sources.env.insert(name.into(), value.into());
        }
    }
    Ok(())
}
