//! One session as an interactive surface drives it: commands go in, and happenings come out.
//!
//! Every method returns at once; runs go on in a task of their own. Ending the process in the middle of one
//! only interrupts it, and queued messages are in the journal too.

mod line;
mod restore;
mod state;
mod work;

use std::{
    io::Read,
    sync::{Arc, Mutex, MutexGuard, atomic::Ordering},
};

use pawl_core::{
    approval::{Answer, Approval, Lasts},
    id::BlobId,
    inbox::Queued,
    message::Attachment,
    todo::Todo,
};
use pawl_engine::DecideError;
use tokio::sync::mpsc;

pub use self::state::{Download, Happening, Mode, Sandboxing, State, Waiting};
use self::{
    line::Line,
    work::{Job, Running},
};
use crate::{
    Builder, Error, ErrorKind, Host, Pawl, SessionId, Task, attachments::Attached, inbox::Submission, lock,
    random::random_session,
};

/// How far back a session that is opened is searched for its to-do list and its latest message.
const RECENT_EVENTS: usize = 200;

#[doc(hidden)]
pub type Happenings = mpsc::UnboundedReceiver<Happening>;

#[doc(hidden)]
#[derive(Clone)]
pub struct Conversation(Arc<Shared>);

struct Shared {
    builder: Builder,
    pawl: Mutex<Arc<Pawl>>,
    line: Arc<Line>,
    choices: Mutex<Choices>,
    running: tokio::sync::Mutex<Option<Running>>,
}

/// What a surface does not show.
#[derive(Default)]
struct Choices {
    model: Option<String>,
    /// Whether each was chosen since the last message.
    is_model_new: bool,
    is_mode_new: bool,
    /// The output of the user's own commands, which goes with their next message.
    shown: Vec<Attached>,
    /// If the session has a run that could go on: what that waits for.
    open: Option<Option<Approval>>,
}

#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub text: String,
    pub attachments: Vec<Attached>,
    /// If a run is under way, it takes the message at its next step. Otherwise the message waits for its end.
    pub steers: bool,
}

impl Builder {
    /// Opens a conversation in `session`, or in a new one. It replaces the builder's host.
    /// The first [`Happening::State`] is sent before this returns.
    #[doc(hidden)]
    pub async fn converse(self, session: Option<SessionId>) -> Result<(Conversation, Happenings), Error> {
        let (out, mut happenings) = mpsc::unbounded_channel();
        let line = Arc::new(Line::new(out));
        let builder = self.host(line.clone());
        let pawl = attended(&builder).await?;
        let state = State {
            session: random_session(),
            workspace: pawl.sources.directory.clone(),
            trusted: false,
            agent: "default".into(),
            model: None,
            mode: Mode::Default,
            run_mode: None,
            sandbox: Sandboxing::Off,
            context_tokens: 0,
            window_tokens: None,
            tally: Default::default(),
            busy: false,
            resumable: false,
            asking: None,
            download: None,
            queued: Vec::new(),
            todos: Vec::new(),
        };
        line.state.get_or_init(|| Mutex::new(state));
        let (choices, running) = Default::default();
        let conversation =
            Conversation(Arc::new(Shared { builder, pawl: Mutex::new(pawl), line, choices, running }));
        conversation.open(session).await?;
        // The states on the way here were half made.
        let early: Vec<_> = std::iter::from_fn(|| happenings.try_recv().ok()).collect();
        conversation.0.line.tell(Happening::State(Box::new(conversation.state())));
        let notices = early.into_iter().filter(|happening| !matches!(happening, Happening::State(_)));
        notices.for_each(|notice| conversation.0.line.tell(notice));
        Ok((conversation, happenings))
    }
}

#[doc(hidden)]
impl Conversation {
    /// For everything that is not about this session's runs. It is another after [`Self::reload`].
    pub fn pawl(&self) -> Arc<Pawl> {
        lock(&self.0.pawl).clone()
    }

    /// It may be ahead of the happenings that were not read yet.
    pub fn state(&self) -> State {
        lock(self.0.line.state.wait()).clone()
    }

    fn choices(&self) -> MutexGuard<'_, Choices> {
        lock(&self.0.choices)
    }

    /// Starts a run, which replaces an interrupted one; or, while busy, queues the message and gives its place.
    /// After an error the caller still has the message.
    pub async fn send(
        &self,
        Message { text, attachments, steers }: Message,
    ) -> Result<Option<Waiting>, Error> {
        crate::run::check_prompt(&text)?;
        let mut running = self.0.running.lock().await;
        let state = self.state();
        let manner = state.manner(self.choices().model.clone());
        let attachments = [self.choices().shown.clone(), attachments].concat();
        let mut waiting = None;
        if running.is_none() && state.queued.is_empty() {
            let task = Task { manner, attachments, ..Task::new(text).session(state.session) };
            self.start(&mut running, Job::Task(Box::new(task)));
        } else {
            let pawl = self.pawl();
            // With no run to steer, it would enter that of an earlier message, ahead of those in between.
            let steers = steers && running.is_some();
            let submission = Submission {
                attachments,
                steers,
                manner,
                ..Submission::new(Some(state.session.clone()), text)?
            };
            waiting = Some(pawl.enqueue(submission).await?.into());
            let queued = pawl.queued(&state.session).await?.into_iter().map(Waiting::from).collect();
            self.0.line.change(|state| state.queued = queued);
            if let Some(first) = self.state().queued.into_iter().next().filter(|_| running.is_none()) {
                self.start(&mut running, Job::Queued(first));
            }
        }
        let mut choices = self.choices();
        (choices.shown, choices.is_model_new, choices.is_mode_new) = Default::default();
        Ok(waiting)
    }

    /// Runs a command of the user's through the gate. The model gets its output with their next message.
    pub async fn shell(&self, command: &str) -> Result<(), Error> {
        self.start(&mut *self.idle("run a command").await?, Job::Shell(command.into()));
        Ok(())
    }

    /// Goes on with the session's unfinished run, and then with its queued messages.
    pub async fn resume(&self) -> Result<(), Error> {
        let mut running = self.idle("resume").await?;
        self.refresh().await?;
        let is_open = self.choices().open.is_some();
        let job =
            if is_open { Some(Job::Resume) } else { self.state().queued.into_iter().next().map(Job::Queued) };
        self.start(
            &mut running,
            job.ok_or_else(|| Error::usage("this session has nothing to go on with; send a message"))?,
        );
        Ok(())
    }

    /// Has the model sum up the older messages. A notice tells the result.
    pub async fn compact(&self) -> Result<(), Error> {
        self.start(&mut *self.idle("compact").await?, Job::Compact);
        Ok(())
    }

    /// Answers [`State::asking`], and goes on with the run.
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<(), Error> {
        let mut running = self.0.running.lock().await;
        let asked = self
            .state()
            .asking
            .filter(|asked| asked.id == id)
            .ok_or_else(|| DecideError::Closed(id.into()))?;
        if answer.lasts != Lasts::Once && asked.grants.is_empty() {
            return Err(DecideError::OnlyOnce(id.into()).into());
        }
        let verdict = answer.verdict;
        self.0.line.answer.put((asked.id, answer));
        if running.is_none() {
            self.start(&mut running, Job::Resume);
        }
        self.0.line.change(|state| state.on_answer(verdict));
        Ok(())
    }

    /// Answers [`State::download`].
    pub fn allow_download(&self, allowed: bool) {
        self.0.line.change(|state| {
            if state.download.take().is_some() {
                self.0.line.consent.put(allowed);
            }
        });
    }

    /// Cancels the session's unfinished run and ends its commands. Queued messages are [`Happening::Returned`].
    pub async fn cancel(&self) -> Result<(), Error> {
        let running = self.0.running.lock().await;
        running.iter().for_each(|running| running.cancel.cancel());
        let State { session, queued, .. } = self.state();
        for waiting in queued {
            self.withdraw(&waiting.id).await?;
        }
        if running.is_none() {
            let (pawl, seen) = (self.pawl(), self.pawl().session(&session).await);
            if let Some(open) = seen.ok().filter(|seen| !seen.status.is_final()) {
                pawl.stop(&open.run).await?;
                for record in pawl.journal().await?.read(&session, open.events, usize::MAX).await? {
                    self.0.line.relay(pawl_engine::Update::Recorded(&record));
                }
            }
            self.refresh().await?;
            self.rest();
        }
        Ok(())
    }

    /// Takes a queued message back, unless the run has it already. It is then [`Happening::Returned`].
    pub async fn withdraw(&self, id: &str) -> Result<bool, Error> {
        let (pawl, session) = (self.pawl(), self.state().session);
        let queued = pawl.queued(&session).await?.into_iter().find(|queued| queued.id == id);
        let waited = pawl.withdraw(&session, id).await?;
        self.0.line.change(|state| state.queued.retain(|waiting| waiting.id != id));
        if let Some(Queued { input, steers, .. }) = queued.filter(|_| waited) {
            let mut message = Message { text: input.text, attachments: Vec::new(), steers };
            for Attachment { name, blob, .. } in input.attachments {
                match content(&pawl, &blob).await {
                    Ok(bytes) => message.attachments.push(Attached::Content { name, bytes }),
                    Err(error) => {
                        self.0.line.notice(&format!("attach {name} again; its copy is lost: {error}"))
                    }
                }
            }
            self.0.line.tell(Happening::Returned(message));
        }
        Ok(waited)
    }

    /// For the runs that start from now on, like the next two. It fails if the model could not be used.
    pub async fn set_model(&self, id: &str) -> Result<(), Error> {
        let (pawl, agent, id) = (self.pawl(), self.state().agent, id.trim());
        // Opening a model of this process could download it.
        if !id.starts_with("local/") && pawl.remote.is_none() {
            pawl.model(&pawl.settings, &pawl.model_settings(pawl.settings.agent(&agent)?, Some(id))).await?;
        }
        self.choices().model = Some(id.into());
        self.choices().is_model_new = true;
        self.refresh_agent(agent).await
    }

    /// The agent's own model, if it names one, replaces the chosen one.
    pub async fn set_agent(&self, name: &str) -> Result<(), Error> {
        if self.pawl().remote.is_some() || self.pawl().settings.agent(name)?.model.is_some() {
            self.choices().model = None;
        }
        self.refresh_agent(name.into()).await
    }

    pub fn set_mode(&self, mode: Mode) {
        self.choices().is_mode_new = true;
        self.0.line.change(|state| state.mode = mode);
    }

    /// Turns to a new session, or to another with its agent, mode and model. Naming the present one reads it afresh,
    /// as after a rewind.
    pub async fn open(&self, session: Option<SessionId>) -> Result<(), Error> {
        let mut running = self.idle("change the session").await?;
        let (pawl, mut agent) = (self.pawl(), self.state().agent);
        if let Some(id) = &session
            && let Ok(known) = pawl.session(id).await
            && pawl.agents().iter().any(|agent| agent.name == known.agent)
        {
            agent = known.agent;
        }
        let session = session.unwrap_or_else(random_session);
        let recent = pawl.recent_events(&session, RECENT_EVENTS).await?;
        if session != self.state().session {
            self.restore(&session, &recent).await?;
        }
        self.refresh_agent(agent).await?;
        self.choices().shown.clear();
        let todos = recent.iter().rev().find_map(|record| Todo::list_in(&record.event));
        self.0.line.change(|state| (state.session, state.todos) = (session, todos.unwrap_or_default()));
        self.0.line.seen.store(recent.last().map_or(0, |last| last.seq), Ordering::Relaxed);
        self.refresh().await?;
        match self.elsewhere(false).await? {
            Some(job) => self.start(&mut running, job),
            None => self.rest(),
        }
        Ok(())
    }

    /// Reads the settings again, as after trusting the workspace. If they are broken, the old ones stay.
    pub async fn reload(&self) -> Result<(), Error> {
        let _idle = self.idle("read the settings again").await?;
        let pawl = attended(&self.0.builder).await?;
        let agent = Some(self.state().agent).filter(|name| pawl.settings.agent(name).is_ok());
        *lock(&self.0.pawl) = pawl;
        self.refresh_agent(agent.unwrap_or_else(|| "default".into())).await
    }

    /// Says that no more answers will come. A run that needs one is left waiting, and the conversation idle.
    pub fn hang_up(&self) {
        self.0.line.hung_up.cancel();
    }

    /// Leaves a run that is under way interrupted, with its commands running, and runs the hooks for leaving.
    pub async fn close(&self) {
        if let Some(running) = self.0.running.lock().await.take() {
            running.task.abort();
        }
        self.pawl().leave().await;
    }

    async fn idle(&self, to: &str) -> Result<tokio::sync::MutexGuard<'_, Option<Running>>, Error> {
        let running = self.0.running.lock().await;
        match *running {
            None => Ok(running),
            Some(_) => Err(Error::new(
                ErrorKind::Busy,
                format!("can't {to} during a run; wait for it, or cancel it"),
            )),
        }
    }
}

async fn attended(builder: &Builder) -> Result<Arc<Pawl>, Error> {
    let mut pawl = builder.clone().build().await?;
    pawl.is_attended = true;
    Ok(Arc::new(pawl))
}

async fn content(pawl: &Pawl, blob: &BlobId) -> Result<Vec<u8>, Error> {
    let (mut stored, mut bytes) = (pawl.journal().await?.open(blob).await?, Vec::new());
    stored.read_to_end(&mut bytes).map_err(|error| Error::new(ErrorKind::Server, error))?;
    Ok(bytes)
}
