//! What the tools that change many files share: judging, showing, journaling and applying a plan.
//!
//! Invariants: every file of a plan is judged as `write` would judge it. The plan is journaled with all old and new
//! content before anything changes, so applying it again after a crash only finishes it, and a rewind undoes it.

use std::{io::Cursor, path::PathBuf};

use pawl_core::{
    event::{FileChange, FileState, Intent},
    journal::Content,
    policy::{Assessment, Scope, Tier},
    text::one_line,
    tool::{Output, ToolContext, ToolError},
};
use serde::{Deserialize, Serialize};

use crate::{
    diff,
    disk::{Kind, MAX_ENTRIES, Place, Target, blocking, new_file_mode, temporary},
    document::Document,
};

/// Of the old and the new content together.
const MAX_BYTES: u64 = 1 << 30;
const MAX_PREVIEW: usize = 256 * 1024;
pub const TIMEOUT_S: Option<u64> = Some(900);

/// What a call does with a path that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Reads,
    Writes,
    /// Removes or renames it; if it is a link, the link.
    Takes,
}

pub enum Step {
    Bytes(Vec<u8>, Mode),
    CopyOf(Place),
    /// A file, a link or a folder that is then empty.
    Remove,
    /// With the permissions that it gets if it is new.
    Folder(Option<u32>),
    /// The plan's rename brings this file or link here. Both places are journaled.
    MovedFrom(Place),
    /// It is only judged, as it goes along with a rename.
    Touch,
}

/// The permissions of a file that is written.
#[derive(Clone, Copy)]
pub enum Mode {
    /// A file that is there keeps its own. A new one gets these, or the usual ones.
    IfNew(Option<u32>),
    Exactly(u32),
}

impl Mode {
    fn given(self, old: Option<&FileState>) -> u32 {
        match (self, old) {
            (Self::Exactly(mode), _) => mode,
            (Self::IfNew(_), Some(old)) => old.mode,
            (Self::IfNew(Some(mode)), None) => new_file_mode() & (0o100_000 | mode) | mode & 0o111,
            (Self::IfNew(None), None) => new_file_mode(),
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<(Place, Step)>,
    pub rename: Option<(Place, Place)>,
    /// For the model, once it is done.
    pub report: String,
}

pub trait Rework: Clone + Send + Sync + 'static {
    fn named(&self) -> Result<Vec<(String, Use)>, ToolError>;

    /// Changes nothing. `places` are those of [`Self::named`].
    fn plan(&self, places: &[Place], cx: &ToolContext) -> Result<Plan, ToolError>;
}

#[derive(Serialize, Deserialize)]
struct Cleared {
    paths: Vec<PathBuf>,
    tier: Tier,
}

#[derive(Default, Serialize, Deserialize)]
struct Memo {
    report: String,
    make: Vec<(PathBuf, Option<u32>)>,
    remove: Vec<PathBuf>,
    rename: Option<(PathBuf, PathBuf)>,
}

/// Implements `Tool` for a type that is `Rework`.
macro_rules! rework_tool {
    ($tool:ty, $name:literal, $group:literal) => {
        const _: () = {
            use pawl_core::{
                event::{EffectClass, Intent},
                policy::Assessment,
                tool::{Output, Tool, ToolContext, ToolError},
            };
            use $crate::batch;

            impl Tool for $tool {
                const NAME: &'static str = $name;
                const GROUP: &'static str = $group;
                const EFFECT: EffectClass = EffectClass::Once;
                const TIMEOUT_S: Option<u64> = batch::TIMEOUT_S;

                async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
                    batch::assess(cx, self).await
                }

                async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
                    batch::preview(cx, self).await
                }

                async fn prepare(&self, cx: &ToolContext) -> Result<Intent, ToolError> {
                    batch::prepare(cx, self).await
                }

                async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
                    batch::apply(cx).await
                }

                async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
                    batch::apply(cx).await
                }
            }
        };
    };
}
pub(crate) use rework_tool;

pub async fn assess(cx: &ToolContext, call: &impl Rework) -> Result<Assessment, ToolError> {
    let (cx, call) = (cx.clone(), call.clone());
    blocking(move || {
        let mut all = Assessment {
            scope: Scope::Also("write"),
            ..Assessment::reading(Tier::T0, "reads in the workspace")
        };
        let mut places = Vec::new();
        for (path, usage) in call.named()? {
            let target =
                if usage == Use::Takes { Target::entry(&cx, &path) } else { Target::new(&cx, &path) }?;
            let mut one = if usage == Use::Reads { target.reading() } else { target.writing(&cx.policy)? };
            if usage == Use::Reads {
                target.place().check_unrestricted(&cx.policy)?;
                all.reads =
                    one.reads.take().filter(|_| one.tier > Tier::T0 || all.reads.is_none()).or(all.reads);
                // Rules about writing have no say in it.
                one.subjects.retain(|_| one.tier > Tier::T0);
            }
            join(&mut all, one);
            places.push(target.place().clone());
        }
        // What lies elsewhere is not looked into before a person agrees.
        if places.iter().all(Place::is_readable) {
            let plan = planned(&call, &places, &cx)?;
            plan.steps
                .iter()
                .try_for_each(|(place, _)| place.writing(&cx.policy).map(|one| join(&mut all, one)))?;
        }
        let paths = places.iter().map(|place| place.path().into()).collect();
        Ok(Assessment { memo: serde_json::to_value(Cleared { paths, tier: all.tier })?, ..all })
    })
    .await
}

fn join(all: &mut Assessment, one: Assessment) {
    if one.tier > all.tier {
        (all.tier, all.reason) = (one.tier, one.reason);
    }
    all.read_only &= one.read_only;
    all.subjects.extend(one.subjects);
}

fn planned(call: &impl Rework, places: &[Place], cx: &ToolContext) -> Result<Plan, ToolError> {
    let plan = call.plan(places, cx).map_err(|error| ToolError::new(format!("nothing changed: {error}")))?;
    if plan.steps.len() > 2 * MAX_ENTRIES {
        return Err(ToolError::new(format!(
            "nothing changed: a call may touch {MAX_ENTRIES} files; do it in parts"
        )));
    }
    Ok(plan)
}

fn cleared(cx: &ToolContext) -> Result<(Vec<Place>, Tier), ToolError> {
    let Cleared { paths, tier } = Cleared::deserialize(&cx.assessed)?;
    Ok((paths.iter().map(|path| Place::cleared_at(cx, path)).collect::<Result<_, _>>()?, tier))
}

pub async fn preview(cx: &ToolContext, call: &impl Rework) -> Result<Option<String>, ToolError> {
    let (cx, call) = (cx.clone(), call.clone());
    blocking(move || {
        // An error would go to the model, and tell it of files that it has no leave to see yet.
        let plan = match planned(&call, &cleared(&cx)?.0, &cx) {
            Ok(plan) => plan,
            Err(error) => return Ok(Some(format!("This call will fail: {error}\n"))),
        };
        let name = |place: &Place| format!("{}", place.path().display()).escape_debug().to_string();
        let text =
            |bytes: &[u8]| Document::new(bytes).map(|document| cx.secrets.mask(&document.text).into_owned());
        let mut shown = String::from_iter(
            plan.rename.iter().map(|(from, to)| format!("move {}\n  to {}\n", name(from), name(to))),
        );
        for (place, step) in &plan.steps {
            if let Step::Bytes(_, Mode::Exactly(mode)) = step {
                shown += &format!("give {} the permissions {:o}\n", name(place), mode & 0o777);
            }
            shown += &match step {
                Step::Bytes(bytes, _) => {
                    match text(bytes).filter(|new| shown.len() + new.len() < MAX_PREVIEW) {
                        Some(new) => {
                            let old =
                                place.load().ok().flatten().map(|old| text(&old.bytes).unwrap_or_default());
                            diff::unified(&name(place), old.as_deref(), &new)
                        }
                        None => format!(
                            "write {} ({} bytes, hash {})\n",
                            name(place),
                            bytes.len(),
                            &blake3::hash(bytes).to_hex()[..16]
                        ),
                    }
                }
                Step::CopyOf(from) => format!("copy {} to {}\n", name(from), name(place)),
                Step::Remove => format!("delete {}\n", name(place)),
                Step::Folder(_) => format!("make the folder {}\n", name(place)),
                Step::MovedFrom(_) | Step::Touch => continue,
            };
        }
        Ok(Some(shown))
    })
    .await
}

pub async fn prepare(cx: &ToolContext, call: &impl Rework) -> Result<Intent, ToolError> {
    let (own, call) = (cx.clone(), call.clone());
    let Plan { steps, rename, report } = blocking(move || {
        let (places, tier) = cleared(&own)?;
        let plan = planned(&call, &places, &own)?;
        check(&plan, tier, &own).map(|()| plan)
    })
    .await?;
    let rename = rename.map(|(from, to)| (from.path().into(), to.path().into()));
    let (mut memo, mut files) = (Memo { report, rename, ..Memo::default() }, Vec::new());
    for (place, step) in steps {
        let path = place.path().to_owned();
        let new: Option<(Content, Mode)> = match step {
            Step::Bytes(bytes, mode) => Some((Box::new(Cursor::new(bytes)), mode)),
            Step::CopyOf(from) => from.content()?.map(|(content, mode)| (content, Mode::IfNew(Some(mode)))),
            Step::Remove if place.existing()?.kind != Kind::Folder => None,
            Step::Remove => {
                memo.remove.push(path);
                continue;
            }
            Step::Folder(mode) => {
                memo.make.push((path, mode));
                continue;
            }
            Step::MovedFrom(from) => {
                let state = store(cx, from.content()?).await?;
                files.push(FileChange { path: from.path().into(), before: state.clone(), after: None });
                files.push(FileChange { path, before: None, after: state });
                continue;
            }
            Step::Touch => continue,
        };
        let before = store(cx, place.content()?).await?;
        let new = new.map(|(content, mode)| (content, mode.given(before.as_ref())));
        files.push(FileChange { path, after: store(cx, new).await?, before });
    }
    Ok(Intent { files, memo: serde_json::to_value(memo)?, ..Intent::default() })
}

/// The files may be others by now than those that were judged.
fn check(plan: &Plan, tier: Tier, cx: &ToolContext) -> Result<(), ToolError> {
    let mut bytes = 0;
    for (place, step) in &plan.steps {
        let call = place.writing(&cx.policy)?;
        if let Some(rule) = call.subjects.iter().find_map(|subject| cx.policy.denies("write", subject)) {
            return Err(ToolError::new(format!("nothing changed: the rule `deny {rule}` covers `{place}`")));
        } else if call.tier > tier {
            return Err(ToolError::new(format!(
                "nothing changed: `{place}` has appeared meanwhile; call again"
            )));
        }
        let size = |place: &Place| Ok::<_, ToolError>(place.entry()?.map_or(0, |entry| entry.size));
        bytes += match step {
            Step::Bytes(new, _) => new.len() as u64 + place.load()?.map_or(0, |old| old.bytes.len() as u64),
            Step::CopyOf(from) => size(from)? + place.load()?.map_or(0, |old| old.bytes.len() as u64),
            Step::Remove => size(place)?,
            Step::MovedFrom(from) => size(from)?,
            Step::Folder(_) | Step::Touch => 0,
        };
    }
    if bytes > MAX_BYTES {
        let why = format!(
            "nothing changed: pawl keeps what a call changes, and this is over {} GB; use `shell`",
            MAX_BYTES >> 30
        );
        return Err(ToolError::new(why));
    }
    Ok(())
}

async fn store(cx: &ToolContext, content: Option<(Content, u32)>) -> Result<Option<FileState>, ToolError> {
    let Some((content, mode)) = content else { return Ok(None) };
    Ok(Some(FileState { blob: cx.blobs.put(&cx.session, content).await?, mode }))
}

/// Does what is left of `cx.intent`. It starts only if no file has changed since it was planned.
pub async fn apply(cx: &ToolContext) -> Result<Output, ToolError> {
    let (own, Memo { report, make, remove, rename }) = (cx.clone(), Memo::deserialize(&cx.intent.memo)?);
    if let Some((from, to)) = rename {
        // One step does all that the intent lists.
        return blocking(move || {
            let (from, to) = (Place::cleared_at(&own, &from)?, Place::cleared_at(&own, &to)?);
            if from.entry()?.is_some() || to.entry()?.is_none() {
                from.rename(&to)?;
            }
            Ok(Output::text(report))
        })
        .await;
    }
    let temporary = temporary(cx);
    let due = blocking(move || {
        let mut due = Vec::new();
        for change in &own.intent.files {
            let place = Place::cleared_at(&own, &change.path)?;
            if !place.holds(change.after.as_ref())? {
                if !place.holds(change.before.as_ref())? {
                    return Err(place.changed().into());
                }
                due.push((place, change.clone()));
            }
        }
        // They come first, so that the files of a private folder are never open to others.
        for (path, mode) in make {
            Place::cleared_at(&own, &path)?.create_folder(mode)?;
        }
        Ok(due)
    })
    .await?;
    let (all, mut done) = (cx.intent.files.len(), cx.intent.files.len() - due.len());
    for (place, FileChange { before, after, .. }) in due {
        let partly = |why: &dyn std::fmt::Display| {
            ToolError::new(format!(
                "{done} of {all} files were changed, and then: {}",
                one_line(&why.to_string(), 600)
            ))
        };
        if cx.cancel.is_cancelled() {
            return Err(partly(&"the call was cancelled"));
        }
        let content = match &after {
            Some(after) => Some((cx.blobs.open(&after.blob).await?, after.mode)),
            None => None,
        };
        let temporary = temporary.clone();
        let changed = blocking(move || {
            let Some((content, mode)) = content else { return Ok(place.remove()?) };
            place.discard(&temporary)?;
            place.replace(before.as_ref().map(|old| &old.blob), content, &temporary)?;
            before.map_or_else(|| Ok(place.set_mode(mode)?), |_| Ok(()))
        });
        changed.await.map_err(|error| partly(&error))?;
        done += 1;
    }
    let cx = cx.clone();
    blocking(move || {
        let at = |path| Place::cleared_at(&cx, path);
        for FileChange { path, before, after } in &cx.intent.files {
            if let (Some(before), Some(after)) = (before, after)
                && before.mode != after.mode
            {
                at(path)?.set_mode(after.mode)?;
            }
        }
        remove.iter().rev().try_for_each(|path| Ok::<_, ToolError>(at(path)?.remove()?))?;
        Ok(Output::text(report))
    })
    .await
}
