//! Tasks of the form `/name arguments`.
//!
//! Invariant: a command's programs and files are calls of the session like any other, so they pass the gate. Their
//! results are attached, and so never pass for the user's own words.

use std::{io::Cursor, path::Path, sync::Arc};

use pawl_core::{
    CancellationToken,
    event::{RunStart, Status},
    journal::{Durability, Journal, StoreError},
    message::{Attachment, ToolCall},
    policy::Action,
};
use pawl_engine::{Engine, Tape, Task, Work};
use pawl_skills::{Invocation, Want};
use serde::Serialize;

use crate::{Error, Pawl, SessionId, random::random_id};

#[doc(hidden)]
#[derive(Debug, Serialize)]
pub struct SlashCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    pub argument_hint: String,
}

/// A task as the model is to get it.
pub(crate) struct Expansion {
    pub text: String,
    pub wants: Vec<Want>,
    /// Whether it holds the words of a workspace that is not trusted.
    pub is_strangers: bool,
}

impl Pawl {
    /// What may follow a slash at the start of a task, by name.
    #[doc(hidden)]
    pub async fn slash_commands(&self) -> Result<Vec<SlashCommand>, Error> {
        let catalog =
            self.gather(&self.settings, &self.workspace_of(self.settings.agent("default")?)?).await?;
        let commands = catalog.for_user().into_values().map(|skill| SlashCommand {
            name: skill.name.clone(),
            description: skill.description.clone(),
            argument_hint: skill.argument_hint.clone(),
        });
        Ok(commands.collect())
    }

    pub(crate) fn is_slash_command(&self, text: &str, workspace: &Path) -> bool {
        !matches!(self.skills.catalog(workspace).invoked(invocation(text).0), Ok(None))
    }

    /// A task that names no command, such as one that starts with a path, stays as it is.
    pub(crate) async fn expand(
        &self,
        text: String,
        workspace: &Path,
        session: &SessionId,
    ) -> Result<Expansion, Error> {
        let catalog = self.skills.catalog(workspace);
        let (name, arguments) = invocation(&text);
        let Some(skill) = catalog.invoked(name)? else {
            return Ok(Expansion { text, wants: Vec::new(), is_strangers: false });
        };
        catalog.check(skill, self.keeper().await?).await?;
        let mut expanded = skill.expand(&Invocation { arguments, workspace, session: session.as_str() });
        let is_strangers = catalog.is_strangers(skill);
        if is_strangers && expanded.wants.extract_if(.., |want| matches!(want, Want::Command(_))).count() > 0
        {
            self.host.notice(&format!(
                "the commands in /{name} were not run; `pawl trust` lets this workspace's run"
            ));
        }
        if catalog.skills.get(&skill.name).is_some_and(|own| std::ptr::eq(own, skill)) {
            expanded.text = format!("{}\n\n{}", skill.heading(), expanded.text);
        }
        Ok(Expansion { text: expanded.text, wants: expanded.wants, is_strangers })
    }
}

/// The name after the slash, which is empty if there is none, and what follows it.
fn invocation(text: &str) -> (&str, &str) {
    let typed = text.trim_start_matches(['\r', '\n']).strip_prefix('/').unwrap_or_default();
    typed.split_once(char::is_whitespace).unwrap_or((typed, ""))
}

/// Makes each call in a run of its own, and attaches what came of it to `task`. One that needs a person is left to
/// the model, whose run can wait for the answer.
pub(crate) async fn fetch_wants(
    engine: &Engine,
    tape: &mut Tape,
    journal: &Arc<dyn Journal>,
    task: &mut Task,
    wants: Vec<Want>,
    cancel: &CancellationToken,
) -> Result<(), StoreError> {
    let Work::Converse { input, taint, .. } = &mut task.work else { return Ok(()) };
    for want in wants.iter().take_while(|_| !cancel.is_cancelled()) {
        let (name, arguments) = want.call();
        let call = ToolCall { id: random_id(10), name: name.into(), arguments };
        // A direct call taints nothing, as no model reads its result. One reads this.
        let judged = engine.explain(journal.clone(), &task.start.workspace, &[], &call).await?;
        let start = RunStart { model: String::new(), schema: None, ..task.start.clone() };
        let own = Task {
            run: random_id(16),
            start,
            work: Work::Call { call, caller: input.caller.clone() },
            durability: Durability::Synced,
        };
        let outcome = engine.run(tape, own, cancel, &mut |_| {}).await?;
        let was_granted = judged.action == Action::Ask && outcome.status != Status::Waiting;
        *taint = taint.take().or(judged.taints).or_else(|| was_granted.then(|| want.label()));
        let text = match outcome.error {
            _ if outcome.status == Status::Waiting => {
                format!(
                    "This needs the user's approval, so it has no result yet. Call `{name}` for it first."
                )
            }
            Some(failure) if outcome.text.is_empty() => failure.message,
            Some(_) | None => outcome.text,
        };
        let blob = journal.put(tape.id(), Box::new(Cursor::new(text))).await?;
        input.attachments.push(Attachment { name: want.label(), media_type: "text/plain".into(), blob });
    }
    Ok(())
}
