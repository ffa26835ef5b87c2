//! `replace_in_files`: one regular expression across a tree.

use globset::GlobBuilder;
use pawl_core::tool::{ToolContext, ToolError};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{count, left_out};
use crate::{
    batch::{Mode, Plan, Rework, Step, Use, rework_tool},
    disk::{MAX_FILE, Opened, Place},
    document::Document,
    secret::{check_masks, stretches_between},
};

/// Of the new content of all files.
const MAX_BYTES: usize = 256 << 20;
const MAX_NAMED: usize = 200;

/// Search and replace text in many files by a regular expression, as to rename something everywhere in a project.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplaceInFiles {
    pattern: String,
    /// ${1} is the first group, and $$ a dollar sign.
    replacement: String,
    /// A file or folder. Default: the whole workspace, without ignored files.
    path: Option<String>,
    /// Only files like this, such as *.py
    glob: Option<String>,
    /// Only count the matches.
    dry_run: Option<bool>,
}

rework_tool!(ReplaceInFiles, "replace_in_files", "search");

impl Rework for ReplaceInFiles {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        let usage = if self.dry_run == Some(true) { Use::Reads } else { Use::Writes };
        Ok(vec![(self.path.clone().unwrap_or_else(|| ".".into()), usage)])
    }

    fn plan(&self, places: &[Place], cx: &ToolContext) -> Result<Plan, ToolError> {
        let (pattern, mut plan, mut skipped) = (self.pattern()?, Plan::default(), Vec::new());
        let (mut lines, mut total, mut bytes) = (Vec::new(), 0, 0);
        for place in self.files(&places[0], cx, &mut skipped)? {
            let (new, matches) = match self.replaced(&pattern, &place, cx) {
                Ok(Some(found)) => found,
                Ok(None) => continue,
                Err(why) => {
                    skipped.push(why.to_string());
                    continue;
                }
            };
            (total, bytes) = (total + matches, bytes + new.len());
            if bytes > MAX_BYTES {
                return Err(ToolError::new(format!(
                    "the files are over {} MB together; narrow `path`",
                    MAX_BYTES >> 20
                )));
            }
            lines.push(format!("{place}: {matches}"));
            plan.steps
                .extend((self.dry_run != Some(true)).then_some((place, Step::Bytes(new, Mode::IfNew(None)))));
        }
        let note = left_out("they can't be changed", &skipped);
        if total == 0 {
            return Err(ToolError::new(format!("`pattern` matches nowhere; try it with `grep`{note}")));
        }
        let verb = if self.dry_run == Some(true) { "would replace" } else { "replaced" };
        let head = format!("{verb} {total} in {}", count(lines.len(), "file"));
        lines.truncate(MAX_NAMED);
        Ok(Plan { report: format!("{head}\n{}{note}", lines.join("\n")), ..plan })
    }
}

impl ReplaceInFiles {
    fn pattern(&self) -> Result<Regex, ToolError> {
        let built = RegexBuilder::new(&self.pattern).multi_line(true).crlf(true).build();
        let pattern = built.map_err(|error| ToolError::new(format!("`pattern` is not valid: {error}")))?;
        // An unknown group would silently stand for nothing, and `$1x` is the group `1x`.
        for reference in Regex::new(r"\$\$|\$\{(\w+)\}|\$(\w+)")?.captures_iter(&self.replacement) {
            let Some(name) = reference.get(1).or(reference.get(2)).map(|name| name.as_str()) else {
                continue;
            };
            let is_known = name.parse().map_or_else(
                |_| pattern.capture_names().any(|own| own == Some(name)),
                |number: usize| number < pattern.captures_len(),
            );
            if !is_known {
                return Err(ToolError::new(format!(
                    "`pattern` has no group `{name}`; write ${{1}} for the first, and $$ for a dollar sign"
                )));
            }
        }
        Ok(pattern)
    }

    /// Folders that can't be listed are added to `skipped`.
    fn files(
        &self,
        top: &Place,
        cx: &ToolContext,
        skipped: &mut Vec<String>,
    ) -> Result<Vec<Place>, ToolError> {
        let Opened::Folder(folder) = top.open()? else { return Ok(vec![top.clone()]) };
        let glob = self.glob.as_deref().unwrap_or("*");
        let glob = GlobBuilder::new(&format!("**/{}", glob.trim_start_matches("./")))
            .literal_separator(true)
            .build()?
            .compile_matcher();
        let found = folder
            .files(None, &cx.cancel)?
            .filter_map(|file| file.map_err(|why| skipped.push(why.to_string())).ok())
            .filter(|file| file.target.is_none())
            .map(|file| file.place);
        Ok(found
            .filter(|place| glob.is_match(place.path()) && place.restricted_by(&cx.policy).is_none())
            .collect())
    }

    /// The new content and the number of matches. No match reaches into a secret.
    fn replaced(
        &self,
        pattern: &Regex,
        place: &Place,
        cx: &ToolContext,
    ) -> Result<Option<(Vec<u8>, usize)>, ToolError> {
        let failed = |why: &str| ToolError::new(format!("`{place}` {why}"));
        let Some(saved) = place.load()? else { return Ok(None) };
        let Some(document) = Document::new(&saved.bytes) else { return Ok(None) };
        let text = &*document.text;
        let stretches =
            stretches_between(&cx.secrets, text).ok_or_else(|| failed("holds a secret that is too long"))?;
        let (mut new, mut next, mut matches) = (String::new(), 0, 0);
        // No line follows the last line end, so only a pattern that asks for the text's end matches there.
        let past_lines = (text.ends_with('\n') && !self.pattern.contains(r"\z")).then_some(text.len());
        for stretch in stretches {
            for groups in pattern.captures_iter(&text[stretch.clone()]) {
                let found = groups.get(0).expect("a match has itself");
                if past_lines == Some(stretch.start + found.start()) {
                    continue;
                }
                new += &text[next..stretch.start + found.start()];
                groups.expand(&self.replacement, &mut new);
                (next, matches) = (stretch.start + found.end(), matches + 1);
                if new.len() > MAX_FILE {
                    return Err(failed("would be too large"));
                }
            }
        }
        if matches == 0 {
            return Ok(None);
        } else if document.damaged {
            return Err(failed("has bytes that are no text"));
        }
        check_masks(&cx.secrets, &self.replacement, text)?;
        new += &text[next..];
        let new = document.with_ends_of(text, &new).unwrap_or(new);
        let bytes = document.encode(&new).map_err(|lacking| failed(&format!("can't hold {lacking:?}")))?;
        Ok(Some((bytes, matches)))
    }
}
