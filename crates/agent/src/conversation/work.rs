//! What a conversation does in the background: one job, and then whatever was queued meanwhile.
//!
//! Invariant: the inbox is found empty and the conversation marked idle under the lock that queueing takes, so no
//! message is left behind.

use std::sync::atomic::Ordering;

use pawl_core::{CancellationToken, commands::Protection, event::Status, text::one_line};
use serde_json::json;
use tokio::task::AbortHandle;

use super::{Conversation, Happening, Message, Mode, Sandboxing, State, Waiting, state::manner_of};
use crate::{
    Error, Host, Pawl, Prepared, RunResult, Task, attachments::Attached, catalog::facts, task::What,
};

/// How many outputs of the user's own commands go with their next message.
const MAX_SHOWN: usize = 5;

pub(super) enum Job {
    Task(Box<Task>),
    Shell(String),
    Resume,
    Compact,
    Queued(Waiting),
    /// The run with this id, which another process drives.
    Follow(String),
}

pub(super) struct Running {
    pub cancel: CancellationToken,
    pub task: AbortHandle,
}

impl Conversation {
    /// `running` is the content of the lock, which the caller holds.
    pub(super) fn start(&self, running: &mut Option<Running>, job: Job) {
        let cancel = CancellationToken::new();
        self.0.line.change(|state| (state.busy, state.resumable) = (true, false));
        let task = tokio::spawn(self.clone().work(job, cancel.clone())).abort_handle();
        *running = Some(Running { cancel, task });
    }

    async fn work(self, job: Job, cancel: CancellationToken) {
        let (line, returns) = (&self.0.line, job.message());
        let queued = if let Job::Queued(waiting) = &job { Some(waiting.id.clone()) } else { None };
        let session = self.state().session;
        let (mut goes_on, follows) = (true, matches!(job, Job::Follow(_)));
        match self.perform(job, &cancel).await {
            Ok(None) => {}
            Ok(Some(result)) => {
                goes_on = result.outcome.status != Status::Waiting;
                line.tell(Happening::Ended(Box::new(result)));
            }
            Err(error) => {
                goes_on = !follows;
                if let Some(id) = queued {
                    goes_on = self.withdraw(&id).await.is_ok();
                } else if let Some(message) = returns {
                    line.tell(Happening::Returned(message));
                }
                line.tell(Happening::Ended(Box::new(RunResult::of_error(Some(session), &error))));
            }
        }
        let mut running = self.0.running.lock().await;
        *running = None;
        line.answer.take();
        if let Err(error) = self.refresh().await {
            line.notice(&error.to_string());
            goes_on = false;
        }
        let elsewhere = self.elsewhere(follows).await.ok().flatten();
        match elsewhere
            .or_else(|| self.state().queued.into_iter().next().map(Job::Queued))
            .filter(|_| goes_on)
        {
            Some(next) => self.start(&mut running, next),
            None => self.rest(),
        }
    }

    /// The job of following the daemon, if it works in this session, or has while this conversation followed it.
    pub(super) async fn elsewhere(&self, was_following: bool) -> Result<Option<Job>, Error> {
        let (pawl, State { session, queued, .. }) = (self.pawl(), self.state());
        if !pawl.has_daemon().await? {
            return Ok(None);
        }
        let (is_remote, seen) = (pawl.remote.is_some(), self.0.line.seen.load(Ordering::Relaxed));
        let unseen = pawl.events_after(&session, seen, 1).await?.pop().filter(|_| was_following || is_remote);
        let driven =
            pawl.session(&session).await.ok().filter(|row| row.status == Status::Running && !row.interrupted);
        let next = queued.into_iter().next().filter(|_| is_remote).map(|waiting| waiting.id);
        let run = unseen.map(|record| record.run).filter(|run| !run.is_empty());
        Ok(run.or(driven.map(|row| row.run)).or(next).map(Job::Follow))
    }

    async fn perform(&self, job: Job, cancel: &CancellationToken) -> Result<Option<RunResult>, Error> {
        let (pawl, state) = (self.pawl(), self.state());
        let command = if let Job::Shell(command) = &job { Some(command.clone()) } else { None };
        let prepare = async {
            Ok::<Option<Prepared>, Error>(match job {
                Job::Task(task) => Some(pawl.prepare(*task).await?),
                Job::Shell(command) => {
                    let task = Task::call("shell", json!({ "command": command }));
                    Some(pawl.prepare(task.session(state.session).agent(state.agent)).await?)
                }
                Job::Resume => Some(pawl.resume(&state.session).await?).filter(|run| !run.is_finished()),
                Job::Follow(run) => Some(pawl.follow(state.session, run, 0)),
                Job::Queued(waiting) if pawl.remote.is_some() => {
                    Some(pawl.follow(state.session, waiting.id, 0))
                }
                Job::Queued(waiting) => pawl.prepare_queued(&state.session, &waiting.id).await?,
                Job::Compact => {
                    self.0.line.notice(&match pawl.compact(&state.session).await? {
                        (before, after) if before == after => "the session is too short to compact".into(),
                        (before, after) => format!("compacted from about {before} to {after} tokens"),
                    });
                    None
                }
            })
        };
        let cancelled = || Error::new(crate::ErrorKind::Cancelled, "cancelled before it began");
        let Some(prepared) = cancel.run_until_cancelled(prepare).await.ok_or_else(cancelled)?? else {
            return Ok(None);
        };
        let session = prepared.session().clone();
        let prepared = prepared.since(self.0.line.seen.load(Ordering::Relaxed));
        let result = prepared.run(cancel, |update| self.0.line.relay(update)).await;
        let result = result.unwrap_or_else(|error| RunResult::of_error(Some(session), &error));
        if let Some(command) = command.filter(|_| result.run.is_some()) {
            let bytes = format!("$ {command}\n{}", result.outcome.text).replace('\0', "").into_bytes();
            let shown = &mut self.choices().shown;
            shown.push(Attached::Content { name: "a command that the user ran".into(), bytes });
            shown.drain(..shown.len().saturating_sub(MAX_SHOWN));
        }
        Ok(Some(result))
    }

    /// Marks the conversation idle, with what its session has left open.
    pub(super) fn rest(&self) {
        let open = self.choices().open.clone();
        self.0.line.change(|state| {
            state.resumable = open.is_some() || !state.queued.is_empty();
            (state.busy, state.download, state.asking) = (false, None, open.flatten());
        });
    }

    /// Reads the session afresh.
    pub(super) async fn refresh(&self) -> Result<(), Error> {
        let (pawl, id) = (self.pawl(), self.state().session);
        let (session, queued) = (pawl.state_of(&id).await?, pawl.queued(&id).await?);
        self.choices().open = session.resumable_run().map(|run| run.asking().open().cloned());
        let manner = session.resumable_run().and_then(|run| manner_of(run.start(), run.is_planning()));
        self.0.line.change(|state| {
            state.run_mode = manner.as_ref().map(Mode::of);
            (state.context_tokens, state.tally) = (session.transcript().tokens(), session.tally());
            state.queued = queued.into_iter().map(Waiting::from).collect();
        });
        Ok(())
    }

    /// Shows what the settings make of the agent `name` and the chosen model.
    pub(super) async fn refresh_agent(&self, name: String) -> Result<(), Error> {
        let pawl = self.pawl();
        if let Some(remote) = &pawl.remote {
            let unknown = || Error::usage(format!("the daemon has no agent `{}`", one_line(&name, 80)));
            let own =
                remote.agents.iter().find(|agent| agent.name == name).ok_or_else(unknown)?.model.clone();
            let model = self.choices().model.clone().or(own);
            self.0.line.change(|state| {
                (state.agent, state.model, state.sandbox, state.trusted) = (name, model, remote.sandbox, true)
            });
            return Ok(());
        }
        let agent = pawl.settings.agent(&name)?;
        let (workspace, model) =
            (pawl.workspace_of(agent)?, pawl.model_settings(agent, self.choices().model.as_deref()));
        let trusted = pawl.trusts(&pawl.settings, &workspace).await?;
        let sandbox = pawl.sandboxing();
        let window =
            model.id.as_ref().and_then(|id| facts(&pawl.settings, model.context_tokens, id).context_tokens);
        self.0.line.change(|state| {
            (state.agent, state.workspace, state.trusted, state.sandbox) =
                (name, workspace, trusted, sandbox);
            (state.model, state.window_tokens) = (model.id.clone(), window);
        });
        if model.id.is_none() {
            // Looking for a local server takes a moment, for which nothing need wait.
            let line = self.0.line.clone();
            tokio::spawn(async move {
                let Some(id) = pawl_models::detect(&|name| pawl.variable(name)).await else { return };
                let window = facts(&pawl.settings, None, &id).context_tokens;
                line.change(|state| {
                    if state.model.is_none() {
                        (state.model, state.window_tokens) = (Some(id), window);
                    }
                });
            });
        }
        Ok(())
    }
}

impl Pawl {
    #[doc(hidden)]
    pub fn sandboxing(&self) -> Sandboxing {
        match self.settings.limits.sandbox.then(|| self.commands.protection()) {
            Some(Protection::Full) => Sandboxing::On,
            Some(Protection::Partial(_)) => Sandboxing::Partial,
            Some(Protection::None(_)) | None => Sandboxing::Off,
        }
    }
}

impl Job {
    /// What a person sent for it, unless the inbox has that.
    fn message(&self) -> Option<Message> {
        match self {
            Self::Task(task) => match &task.what {
                What::Prompt(text) => {
                    Some(Message { text: text.clone(), attachments: task.attachments.clone(), steers: false })
                }
                What::Call { .. } => None,
            },
            Self::Queued(_) | Self::Shell(_) | Self::Resume | Self::Compact | Self::Follow(_) => None,
        }
    }
}
