//! `apply_patch`: changes several files, all or none, and saves each the way it was saved.

use std::io::Read;

use encoding_rs::UTF_8;
use pawl_core::tool::{ToolContext, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::hunks::{self, FilePatch};
use crate::{
    batch::{Mode, Plan, Rework, Step, Use, rework_tool},
    disk::{Kind, MAX_FILE, Place, new_file_mode},
    document::{Document, to_lf},
    secret::check_masks,
};

const BOM: char = '\u{feff}';

/// Apply a patch (a unified diff) that changes, adds, renames or deletes several files at once, all or none.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyPatch {
    /// As `git diff` writes it. Codex's *** Begin Patch form works too.
    #[serde(alias = "input")]
    patch: String,
}

rework_tool!(ApplyPatch, "apply_patch", "files");

impl ApplyPatch {
    fn files(&self) -> Result<Vec<FilePatch>, ToolError> {
        hunks::parse(&self.patch).map_err(|why| ToolError::new(format!("the patch can't be read: {why}")))
    }
}

impl Rework for ApplyPatch {
    /// A file that goes is taken as it is, so that deleting a link does not delete its target.
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        let both = |FilePatch { from, to, .. }| {
            let usage = if from == to { Use::Writes } else { Use::Takes };
            from.map(|path| (path, usage)).into_iter().chain(to.map(|path| (path, Use::Writes)))
        };
        Ok(self.files()?.into_iter().flat_map(both).collect())
    }

    fn plan(&self, places: &[Place], cx: &ToolContext) -> Result<Plan, ToolError> {
        let (mut places, mut plan) = (places.iter(), Plan::default());
        for file in self.files()? {
            let [from, to] = [&file.from, &file.to].map(|path| path.as_ref().and_then(|_| places.next()));
            let is_same = from.map(Place::path) == to.map(Place::path);
            if let Some((twice, _)) = plan
                .steps
                .iter()
                .find(|(seen, _)| from.iter().chain(&to).any(|place| place.path() == seen.path()))
            {
                return Err(ToolError::new(format!("the patch names `{twice}` twice; join its hunks")));
            } else if let Some(to) = to {
                if !is_same && to.entry()?.is_some() {
                    return Err(ToolError::new(format!(
                        "`{to}` is there already; change it with hunks, or delete it first"
                    )));
                }
                from.filter(|_| !is_same).iter().try_for_each(|from| from.check_unrestricted(&cx.policy))?;
                let old = from.map(Place::existing).transpose()?;
                if let Some(link) = old.as_ref().filter(|old| old.kind == Kind::Link) {
                    return Err(ToolError::new(format!(
                        "`{}` is a link; move it with `file_move`",
                        link.place
                    )));
                }
                let mode = mode(old.map(|old| old.mode), file.executable);
                plan.steps.push((to.clone(), Step::Bytes(patched(&file, from, to, cx)?, mode)));
            }
            if let Some(gone) = from.filter(|_| !is_same) {
                let (content, _) = gone.content()?.ok_or_else(|| gone.missing())?;
                if let Some(lines) = file.deleted().filter(|_| to.is_none())
                    && !has_lines(content, &lines, cx)?
                {
                    return Err(ToolError::new(format!(
                        "`{gone}` does not hold just the lines that the patch deletes. Read it again, or use `file_delete`"
                    )));
                }
                plan.steps.push((gone.clone(), Step::Remove));
            }
            plan.report += &match (from, to) {
                (Some(from), Some(_)) if is_same => format!("changed {from}\n"),
                (Some(from), Some(to)) => format!("moved {from} to {to}\n"),
                (None, Some(to)) => format!("created {to}\n"),
                (Some(from), None) => format!("deleted {from}\n"),
                (None, None) => return Err(ToolError::new("a file of the patch has no name")),
            };
        }
        Ok(plan)
    }
}

fn mode(old: Option<u32>, executable: Option<bool>) -> Mode {
    let Some(executable) = executable else { return Mode::IfNew(old) };
    let plain = old.unwrap_or_else(new_file_mode) & 0o100_666;
    // As in git, whoever may read it may run it.
    Mode::Exactly(if executable { plain | (plain & 0o444) >> 2 } else { plain })
}

fn has_lines(content: impl Read, lines: &[&str], cx: &ToolContext) -> Result<bool, ToolError> {
    let mut bytes = Vec::new();
    content.take(MAX_FILE as u64).read_to_end(&mut bytes)?;
    let plain = |line: &str| cx.secrets.mask(line.trim_start_matches(BOM)).trim_end().to_owned();
    let wanted = lines.iter().map(|line| line.trim_start_matches(BOM).trim_end());
    Ok(Document::new(&bytes).is_some_and(|document| document.text.lines().map(plain).eq(wanted)))
}

fn patched(
    file: &FilePatch,
    from: Option<&Place>,
    to: &Place,
    cx: &ToolContext,
) -> Result<Vec<u8>, ToolError> {
    let failed = |why: &dyn std::fmt::Display| ToolError::new(format!("in `{}`, {why}", from.unwrap_or(to)));
    let saved = from.map(|from| from.load()?.ok_or_else(|| from.missing())).transpose()?;
    let bytes = saved.map(|saved| saved.bytes).unwrap_or_default();
    if file.hunks.is_empty() {
        return Ok(bytes);
    }
    let document = Document::new(&bytes).filter(|document| !document.damaged);
    let document = document.ok_or_else(|| failed(&"there are bytes that are no text"))?;
    file.lines("+")
        .try_for_each(|line| check_masks(&cx.secrets, line, &document.text))
        .map_err(|why| failed(&why))?;
    // To git, a byte order mark is part of the first line. A model never sees it.
    let shows_mark = document.has_mark() && file.lines(" -").any(|line| line.starts_with(BOM));
    let old = String::from_iter(shows_mark.then_some(BOM)) + &*to_lf(&document.text);
    // Whether a hunk fits never depends on a secret's characters.
    let new = file.apply(&old, |line| cx.secrets.mask(line).into_owned()).map_err(|why| failed(&why))?;
    let drops_mark = shows_mark && !new.starts_with(BOM) && document.encoding == UTF_8;
    let new = new.strip_prefix(BOM).filter(|_| document.has_mark()).unwrap_or(&new);
    let new = document.with_ends_of(&document.text, new).unwrap_or_else(|| new.into());
    if drops_mark {
        return Ok(new.into_bytes());
    }
    document
        .encode(&new)
        .map_err(|lacking| failed(&format!("{} has no {lacking:?}", document.encoding.name())))
}
