//! `folder_create`, `file_copy`, `file_move` and `file_delete`.

use pawl_core::tool::{ToolContext, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{count, left_out, names};
use crate::{
    batch::{Plan, Rework, Step, Use, rework_tool},
    disk::{Entry, Kind, Place},
};

/// Make a new, empty folder (directory), with any that are missing above it.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FolderCreate {
    path: String,
}

/// Copy a file or a whole folder, as for a duplicate or a backup.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileCopy {
    path: String,
    /// The copy's own path. One that ends in / is the folder to put it into.
    to: String,
    /// Replace files that are there.
    overwrite: Option<bool>,
}

/// Move or rename a file or a folder.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileMove {
    path: String,
    /// The new path, where nothing may be yet. One that ends in / is the folder to put it into.
    to: String,
}

/// Delete (remove) a file, a link or a folder. A rewind brings it back.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileDelete {
    path: String,
    /// Needed for a folder that is not empty.
    recursive: Option<bool>,
}

rework_tool!(FolderCreate, "folder_create", "files");
rework_tool!(FileCopy, "file_copy", "files");
rework_tool!(FileMove, "file_move", "files");
rework_tool!(FileDelete, "file_delete", "files");

impl Rework for FolderCreate {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        Ok(vec![(self.path.clone(), Use::Writes)])
    }

    fn plan(&self, places: &[Place], _: &ToolContext) -> Result<Plan, ToolError> {
        let folder = &places[0];
        let report = match folder.entry()? {
            None => format!("made {folder}/"),
            Some(entry) if entry.kind == Kind::Folder => format!("{folder}/ was there already"),
            Some(_) => return Err(ToolError::new(format!("`{folder}` is a file; choose another name"))),
        };
        Ok(Plan { steps: vec![(folder.clone(), Step::Folder(None))], rename: None, report })
    }
}

impl Rework for FileCopy {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        Ok(vec![(self.path.clone(), Use::Reads), (destination(&self.path, &self.to), Use::Writes)])
    }

    fn plan(&self, places: &[Place], cx: &ToolContext) -> Result<Plan, ToolError> {
        let (from, to) = apart(places)?;
        let (tree, others): (Vec<_>, Vec<_>) =
            from.tree()?.into_iter().partition(|entry| matches!(entry.kind, Kind::File | Kind::Folder));
        let mut steps = Vec::new();
        for entry in &tree {
            let copy = to.in_place_of(from, &entry.place);
            vacant(&copy, entry.kind, self.overwrite == Some(true))?;
            entry.place.check_unrestricted(&cx.policy)?;
            steps.push((
                copy,
                if entry.kind == Kind::Folder {
                    Step::Folder(Some(entry.mode))
                } else {
                    Step::CopyOf(entry.place.clone())
                },
            ));
        }
        let files = count(tree.iter().filter(|entry| entry.kind == Kind::File).count(), "file");
        let note = left_out("they are links or devices", &names(&others));
        Ok(Plan { steps, rename: None, report: format!("copied {from} to {to} ({files}){note}") })
    }
}

impl Rework for FileMove {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        Ok(vec![(self.path.clone(), Use::Takes), (destination(&self.path, &self.to), Use::Takes)])
    }

    fn plan(&self, places: &[Place], cx: &ToolContext) -> Result<Plan, ToolError> {
        let (from, to) = apart(places)?;
        let mut steps = Vec::new();
        for entry in dispensable(from)?.tree()? {
            entry.place.check_unrestricted(&cx.policy)?;
            let arrival =
                if can_come_back(&entry) { Step::MovedFrom(entry.place.clone()) } else { Step::Touch };
            steps.extend([(to.in_place_of(from, &entry.place), arrival), (entry.place, Step::Touch)]);
        }
        if to.entry()?.is_some() {
            return Err(ToolError::new(format!(
                "`{to}` is there already. Delete it first, or end `to` in / to move into it"
            )));
        }
        Ok(Plan { steps, rename: Some((from.clone(), to.clone())), report: format!("moved {from} to {to}") })
    }
}

impl Rework for FileDelete {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        Ok(vec![(self.path.clone(), Use::Takes)])
    }

    fn plan(&self, places: &[Place], _: &ToolContext) -> Result<Plan, ToolError> {
        let (top, tree) = (&places[0], dispensable(&places[0])?.tree()?);
        if tree.len() > 1 && self.recursive != Some(true) {
            let held = count(tree.len() - 1, "item");
            return Err(ToolError::new(format!("`{top}` holds {held}; set `recursive` to delete them too")));
        } else if let Some(other) = tree.iter().find(|entry| entry.kind == Kind::Other) {
            return Err(ToolError::new(format!(
                "`{}` is a pipe, a socket or a device; use `shell`",
                other.place
            )));
        }
        let files = count(tree.iter().filter(|entry| entry.kind != Kind::Folder).count(), "file");
        let steps = tree.into_iter().map(|entry| (entry.place, Step::Remove)).collect();
        Ok(Plan { steps, rename: None, report: format!("deleted {top} ({files})") })
    }
}

/// Whether a rewind could put it back. If not, it must not take it from its new place either.
fn can_come_back(entry: &Entry) -> bool {
    let path = entry.place.path();
    matches!(entry.kind, Kind::File | Kind::Link)
        && path.to_str().is_some()
        && !path.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

fn destination(from: &str, to: &str) -> String {
    let name = from.trim_end_matches('/').rsplit('/').next().filter(|_| to.ends_with('/'));
    format!("{to}{}", name.unwrap_or_default())
}

fn apart(places: &[Place]) -> Result<(&Place, &Place), ToolError> {
    match (&places[0], &places[1]) {
        (from, to) if to.path().starts_with(from.path()) => {
            Err(ToolError::new(format!("`{to}` is `{from}`, or in it")))
        }
        both => Ok(both),
    }
}

fn dispensable(place: &Place) -> Result<&Place, ToolError> {
    let vital =
        || ToolError::new(format!("`{place}` is or holds the workspace or credentials; name what is in it"));
    Some(place).filter(|place| !place.is_vital()).ok_or_else(vital)
}

/// Whether something of this kind may be put there.
pub fn vacant(place: &Place, kind: Kind, overwrite: bool) -> Result<(), ToolError> {
    match place.entry()?.map(|there| there.kind) {
        None => Ok(()),
        Some(there) if there == kind && (overwrite || kind == Kind::Folder) => Ok(()),
        Some(Kind::File) if kind == Kind::File => Err(ToolError::new(format!(
            "`{place}` is there already; set `overwrite`, or choose another place"
        ))),
        Some(Kind::Folder) => {
            Err(ToolError::new(format!("`{place}` is a folder; to put something into it, end the path in /")))
        }
        Some(_) => Err(ToolError::new(format!("`{place}` is in the way; choose another place"))),
    }
}
