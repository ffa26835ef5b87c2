//! `${VAR}` and `${VAR:-default}` in string values; `$${` is a literal `${`.
//!
//! Invariant: one pass. What a variable holds is never expanded again.

use crate::file::MAX_BYTES;

pub(crate) enum ExpandError {
    Unset(String),
    Malformed,
    TooLong,
}

/// Whether `text` needs the environment.
pub(crate) fn has_variable(text: &str) -> bool {
    text.match_indices("${").any(|(at, _)| !text[..at].ends_with('$'))
}

/// A variable that is not set stays as it is written, if `unset` lets it.
pub(crate) fn expand<'a>(
    mut text: &'a str,
    lookup: impl Fn(&str) -> Option<&'a str>,
    mut unset: impl FnMut(&str) -> Result<(), ExpandError>,
) -> Result<String, ExpandError> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let (inside, rest) = after.split_once('}').ok_or(ExpandError::Malformed)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, to)| (name, Some(to)));
        let valid = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !valid || inside.contains("${") {
            return Err(ExpandError::Malformed);
        }
        let value = lookup(name).filter(|value| !value.is_empty() || default.is_none()).or(default);
        match value {
            Some(value) => expanded.push_str(value),
            None => unset(name).map(|()| expanded += &format!("${{{name}}}"))?,
        }
        if expanded.len() as u64 > MAX_BYTES {
            return Err(ExpandError::TooLong);
        }
        text = rest;
    }
    Ok(expanded + text)
}
