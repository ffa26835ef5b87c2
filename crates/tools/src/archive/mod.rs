//! `archive_list`, `archive_extract` and `archive_create`.

mod pack;
mod unpack;

use std::{collections::BTreeMap, path::PathBuf};

use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    text::one_line,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use self::unpack::Member;
use crate::{
    batch::{Mode, Plan, Rework, Step, Use, rework_tool},
    disk::{Kind, Place, Target, blocking},
    files::{arrange::vacant, count, left_out, names, size},
    results::Results,
};

/// Of all the files in an archive, unpacked.
const MAX_BYTES: u64 = 256 << 20;

/// List what is inside a zip or tar archive, without unpacking it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArchiveList {
    path: String,
}

/// Unzip, unpack or extract a zip, tar or tar.gz archive into a folder.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArchiveExtract {
    path: String,
    /// The folder; it is made if need be.
    to: String,
    /// Replace files that are there.
    overwrite: Option<bool>,
}

/// Pack or compress files and folders into a new zip, tar or tar.gz archive.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArchiveCreate {
    /// The archive. Its ending says which kind it is.
    path: String,
    /// Files and folders. Each goes in under its own name.
    files: Vec<String>,
    overwrite: Option<bool>,
}

rework_tool!(ArchiveExtract, "archive_extract", "documents");
rework_tool!(ArchiveCreate, "archive_create", "documents");

impl Tool for ArchiveList {
    const NAME: &'static str = "archive_list";
    const GROUP: &'static str = "documents";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Target::new(cx, &self.path)?.looking())
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (place, cancel) = (Place::cleared(cx)?, cx.cancel.clone());
        blocking(move || {
            let mut results = Results::new(1000);
            for Member { name, kind, size: bytes, .. } in unpack::members(&place, false)? {
                let note = match kind {
                    Kind::File => format!("  {}", size(bytes)),
                    Kind::Folder => String::new(),
                    Kind::Link | Kind::Other => "  (a link or a device)".into(),
                };
                results.push(&format!("{}{note}", one_line(&name, 300)));
            }
            results.finish(&cancel, "the archive is empty", "Extract it to see all.")
        })
        .await
    }
}

impl Rework for ArchiveExtract {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        Ok(vec![(self.path.clone(), Use::Reads), (self.to.clone(), Use::Writes)])
    }

    fn plan(&self, places: &[Place], _: &ToolContext) -> Result<Plan, ToolError> {
        let (archive, folder) = (&places[0], &places[1]);
        let (mut steps, mut others) = (BTreeMap::from([(PathBuf::new(), Step::Folder(None))]), Vec::new());
        for member in unpack::members(archive, true)? {
            let path = member.path()?;
            let step = match member.kind {
                // macOS adds these to keep its own attributes.
                _ if path.starts_with("__MACOSX") => continue,
                Kind::File => Step::Bytes(member.content, Mode::IfNew(member.mode)),
                Kind::Folder => Step::Folder(member.mode),
                Kind::Link | Kind::Other => {
                    others.push(member.name);
                    continue;
                }
            };
            let above = path.ancestors().skip(1).map(|above| (above.to_owned(), Step::Folder(None)));
            for (path, step) in Vec::from_iter(above).into_iter().chain([(path, step)]) {
                if matches!((&step, steps.get(&path)), (Step::Folder(None), Some(Step::Folder(_)))) {
                    continue;
                }
                let is_folder = matches!(step, Step::Folder(_));
                if steps
                    .insert(path.clone(), step)
                    .is_some_and(|old| matches!(old, Step::Folder(_)) != is_folder)
                {
                    return Err(ToolError::new(format!(
                        "the archive has {path:?} both as a file and as a folder"
                    )));
                }
            }
        }
        let steps = Vec::from_iter(steps.into_iter().map(|(path, step)| (folder.under(&path), step)));
        let kind = |step: &Step| if matches!(step, Step::Folder(_)) { Kind::Folder } else { Kind::File };
        steps.iter().try_for_each(|(place, step)| vacant(place, kind(step), self.overwrite == Some(true)))?;
        let files = count(steps.iter().filter(|(_, step)| kind(step) == Kind::File).count(), "file");
        let report =
            format!("extracted {files} into {folder}{}", left_out("they are links or devices", &others));
        Ok(Plan { steps, rename: None, report })
    }
}

impl Rework for ArchiveCreate {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError> {
        let files = self.files.iter().map(|path| (path.clone(), Use::Reads));
        Ok([(self.path.clone(), Use::Writes)].into_iter().chain(files).collect())
    }

    fn plan(&self, places: &[Place], cx: &ToolContext) -> Result<Plan, ToolError> {
        let (archive, mut members, mut others) = (&places[0], BTreeMap::new(), Vec::new());
        vacant(archive, Kind::File, self.overwrite == Some(true))?;
        for top in &places[1..] {
            let base = if top.to_string() == "." { Some(top.path()) } else { top.path().parent() };
            for entry in top.tree()?.into_iter().filter(|entry| entry.place.path() != archive.path()) {
                entry.place.check_unrestricted(&cx.policy)?;
                let name = base.and_then(|base| entry.place.path().strip_prefix(base).ok());
                match name.unwrap_or("".as_ref()).to_string_lossy().into_owned() {
                    _ if matches!(entry.kind, Kind::Link | Kind::Other) => others.push(entry),
                    name if name.is_empty() => {}
                    name if members.contains_key(&name) => {
                        return Err(ToolError::new(format!(
                            "two of `files` are named {name:?}; name the folder that holds both"
                        )));
                    }
                    name => drop(members.insert(name, entry)),
                }
            }
        }
        let files = Vec::from_iter(members.values().filter(|entry| entry.kind == Kind::File));
        if members.is_empty() {
            return Err(ToolError::new("`files` names nothing to pack"));
        } else if files.iter().map(|entry| entry.size).sum::<u64>() > MAX_BYTES {
            return Err(ToolError::new(format!(
                "the files are over {} MB together; use `shell`",
                MAX_BYTES >> 20
            )));
        }
        let bytes = pack::pack(&self.path.to_lowercase(), &members)?;
        let note = left_out("they are links or devices", &names(&others));
        let report = format!(
            "packed {} into {archive} ({}){note}",
            count(files.len(), "file"),
            size(bytes.len() as u64)
        );
        Ok(Plan {
            steps: vec![(archive.clone(), Step::Bytes(bytes, Mode::IfNew(None)))],
            rename: None,
            report,
        })
    }
}
