//! `glob`: the files whose paths match a pattern, in order.

use globset::{GlobBuilder, GlobSet};
use pawl_core::{
    CancellationToken,
    event::EffectClass,
    policy::Assessment,
    text::one_line,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    disk::{Opened, Place, Target, blocking},
    results::Results,
};

const MAX_FILES: usize = 500;
/// The longest pattern, in bytes.
const MAX_PATTERN: usize = 1024;
/// The key in the memo of the pattern for the paths below the folder that was judged.
const BELOW: &str = "below";

/// Find files by name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Glob {
    /// Such as *.py (in any folder) or src/**/*.{js,ts}
    pattern: String,
}

impl Tool for Glob {
    const NAME: &'static str = "glob";
    const GROUP: &'static str = "search";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        if self.pattern.len() > MAX_PATTERN {
            return Err(ToolError::new(format!("`pattern` is over {MAX_PATTERN} bytes; use a shorter one")));
        }
        let (folder, rest) = self.descend(cx)?;
        let mut assessment = Target::new(cx, folder)?.looking();
        assessment.memo[BELOW] = match rest {
            "" => "**".into(),
            name if !self.pattern.contains('/') => format!("**/{name}").into(),
            folders if folders.ends_with('/') => format!("{folders}**").into(),
            rest => rest.into(),
        };
        Ok(assessment)
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (start, cancel) = (Place::cleared(cx)?, cx.cancel.clone());
        let pattern = cx.assessed[BELOW].as_str().unwrap_or_default().to_owned();
        let results = Results::for_caller(MAX_FILES, cx.is_errand);
        blocking(move || self.search(&start, &pattern, results, &cancel)).await
    }
}

impl Glob {
    /// Splits off the folders that the pattern starts with. Only that part of the tree is judged and
    /// walked, and a folder named like a pattern, such as `[id]`, stands for itself.
    fn descend(&self, cx: &ToolContext) -> Result<(&str, &str), ToolError> {
        let pattern = self.pattern.as_str();
        // Outside the workspace, how a call is judged must not tell which folders exist.
        let may_leave = pattern.starts_with(['/', '~']) || pattern.split('/').any(|name| name == "..");
        let mut end = 0;
        for name in pattern.split_inclusive('/').take_while(|name| !name.contains('*')) {
            let is_plain_folder = name.ends_with('/') && !name.contains(['?', '[', '{', '\\']);
            if !(may_leave && is_plain_folder || Target::new(cx, &pattern[..end + name.len()])?.is_folder()) {
                break;
            }
            end += name.len();
        }
        Ok(pattern.split_at(end))
    }

    fn search(
        &self,
        start: &Place,
        pattern: &str,
        mut results: Results,
        cancel: &CancellationToken,
    ) -> Result<Output, ToolError> {
        let shown = one_line(&self.pattern, 200);
        let matcher = compile(pattern).map_err(|error| {
            ToolError::new(format!(
                "`{shown}` is no valid pattern: {}. An example: src/**/*.rs",
                error.kind()
            ))
        })?;
        let depth = (!pattern.contains("**")).then(|| pattern.split('/').count());
        let files = match start.open_if_there()? {
            Some(Opened::Folder(folder)) => Some(folder.files(depth, cancel)?),
            Some(Opened::File(_)) | None => None,
        };
        for found in files.into_iter().flatten() {
            match found.map(|found| found.place) {
                Ok(file)
                    if file.path().strip_prefix(start.path()).is_ok_and(|path| matcher.is_match(path)) =>
                {
                    results.push(&file.to_string());
                }
                Ok(_) => {}
                Err(fault) => results.skipped(fault),
            }
            if results.is_full() {
                break;
            }
        }
        let if_none = format!("no files match `{shown}` (ignored files are left out)");
        results.finish(cancel, &if_none, "Narrow `pattern` to see the rest.")
    }
}

/// A pattern without capitals matches either case.
fn compile(pattern: &str) -> Result<GlobSet, globset::Error> {
    let any_case = !pattern.contains(char::is_uppercase);
    GlobSet::new([GlobBuilder::new(pattern).literal_separator(true).case_insensitive(any_case).build()?])
}
