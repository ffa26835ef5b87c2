//! The loop: happenings and keys come in, and frames go out.
//!
//! Invariant: no timer runs unless something is under way.

use std::{io, time::Duration};

use crossterm::event::{Event as Input, EventStream, KeyEventKind};
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture};
use pawl_agent::{
    Error, ErrorKind,
    internal::{Attached, Conversation, Happening, Happenings, State, journal::SessionSummary},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep_until, timeout},
};

use crate::{
    commands::{self, Reply},
    complete::Completion,
    draft::Draft,
    history::History,
    panel::Panel,
    picker::Picker,
    question::Question,
    screen::{Frame, Screen},
    status,
    terminal::Raw,
    transcript::Transcript,
    view,
};

/// The least time between frames that no key caused, and the most while something is under way.
const FRAME: Duration = Duration::from_millis(25);
pub const TICK: Duration = Duration::from_millis(125);
/// How long keys wait for a command. A slower one goes on beside them.
const QUICK: Duration = Duration::from_millis(300);
/// How many events are shown of a session that is opened.
const REPLAYED: usize = 200;

pub struct App {
    pub conversation: Conversation,
    happenings: Happenings,
    pub state: State,
    pub screen: Screen,
    /// `None` while another program has the terminal.
    keyboard: Option<(EventStream, Raw)>,
    pub transcript: Transcript,
    pub draft: Draft,
    pub history: History,
    pub completion: Completion,
    pub question: Option<Question>,
    pub picker: Option<Picker>,
    pub panel: Option<Panel>,
    /// A slash command that is still at work.
    pub command: Option<(&'static str, LocalBoxFuture<'static, Result<Reply, Error>>)>,
    /// Another session of this folder, whose run could go on.
    pub unfinished: Option<SessionSummary>,
    pub busy_since: Instant,
    pub downloaded: Option<(u64, u64)>,
    /// The last key was a Ctrl-C that had nothing to end.
    pub is_leaving: bool,
    pub is_done: bool,
    /// The last event that was shown from the journal. A run that is followed may tell of it again.
    replayed: u64,
}

/// Shows `conversation` until the user leaves. A run that is under way is then left to be resumed.
pub async fn run(conversation: Conversation, happenings: Happenings) -> Result<(), Error> {
    let (screen, transcript, draft, history, completion) = Default::default();
    let (keyboard, question, picker, panel, command, unfinished, downloaded) = Default::default();
    let mut app = App {
        state: conversation.state(),
        conversation,
        happenings,
        screen,
        keyboard,
        transcript,
        draft,
        history,
        completion,
        question,
        picker,
        panel,
        command,
        unfinished,
        busy_since: Instant::now(),
        downloaded,
        is_leaving: false,
        is_done: false,
        replayed: 0,
    };
    let ended = app.converse().await;
    let left = app.leave().await;
    ended.and(left)
}

pub fn broken(error: io::Error) -> Error {
    Error::new(ErrorKind::Server, format!("the terminal failed: {error}"))
}

impl App {
    async fn converse(&mut self) -> Result<(), Error> {
        let [terminate, hang_up, interrupt] =
            [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt()].map(signal);
        // An interrupt is meant for the user's editor, as only that has the terminal send one.
        let (mut terminate, mut hang_up, _caught) =
            (terminate.map_err(broken)?, hang_up.map_err(broken)?, interrupt);
        self.take_terminal().map_err(broken)?;
        self.transcript.block(status::banner(&self.state, self.screen.width));
        self.draw().map_err(broken)?;
        if !self.replay().await? {
            self.unfinished = self.conversation.pawl().left_unfinished().await?;
        }
        let (mut due, mut drawn) = (Some(Instant::now()), Instant::now());
        while !self.is_done {
            if due.is_some_and(|due| due <= Instant::now()) {
                self.draw().map_err(broken)?;
                (drawn, due) = (Instant::now(), self.next_frame());
            }
            let Some((keys, _)) = &mut self.keyboard else { break };
            let command = async { Some(self.command.as_mut()?.1.as_mut().await) };
            let decides_at = self.question.as_ref().and_then(|question| question.decides_at);
            let mut soonest = Instant::now();
            let done = tokio::select! {
                // A key that waits to be read must keep a letter from deciding, however late this loop is.
                biased;
                _ = terminate.recv() => break,
                _ = hang_up.recv() => break,
                input = keys.next() => match input {
                    Some(Ok(input)) => self.take(input).await,
                    Some(Err(_)) | None => break,
                },
                Some(reply) = command => {
                    self.command = None;
                    self.obey(reply).await
                }
                Some(happening) = self.happenings.recv() => {
                    soonest = drawn + FRAME;
                    self.hear(happening).await;
                    Ok(())
                }
                () = sleep_until(decides_at.unwrap_or(drawn)), if decides_at.is_some() => self.answer_with_letter().await,
                () = sleep_until(due.unwrap_or(drawn)), if due.is_some() => Ok(()),
            };
            if let Err(error) = done {
                self.transcript.error(&error.to_string());
            }
            due = Some(due.map_or(soonest, |due| due.min(soonest)));
        }
        Ok(())
    }

    /// When the screen changes though nothing happens.
    fn next_frame(&self) -> Option<Instant> {
        match &self.question {
            // One frame more does no harm, and the last may have been drawn just before the time.
            Some(question) => {
                Some(question.ready_at).filter(|at| *at + FRAME > Instant::now()).map(|at| at + FRAME)
            }
            None => (self.state.busy || self.command.is_some()).then(|| Instant::now() + TICK),
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        match &mut self.panel {
            Some(panel) => panel.draw(self.question.is_some()),
            None => {
                // A size may change before its signal is read.
                self.measure();
                let frame = view::frame(self);
                self.screen.draw(&self.transcript.take(), frame)
            }
        }
    }

    fn measure(&mut self) {
        self.screen.measure();
        self.transcript.width = self.screen.width;
    }

    pub fn take_terminal(&mut self) -> io::Result<()> {
        let raw = Raw::enter()?;
        self.keyboard = Some((EventStream::new(), raw));
        self.measure();
        Ok(())
    }

    /// Leaves the cursor below the finished rows.
    pub fn give_up_terminal(&mut self) -> io::Result<()> {
        self.panel = None;
        let drawn = self.screen.draw(&self.transcript.take(), Frame::default());
        self.keyboard = None;
        drawn
    }

    async fn leave(&mut self) -> Result<(), Error> {
        let State { session, busy, resumable, .. } = self.conversation.state();
        self.conversation.close().await;
        self.catch_up().await;
        self.transcript.reset();
        if self.conversation.pawl().session(&session).await.is_ok() {
            let what = if busy || resumable { "the run is unfinished; to go on" } else { "to come back" };
            self.transcript.note(&format!("{what}: pawl --session {session}"));
        }
        self.give_up_terminal().map_err(broken)
    }

    async fn take(&mut self, input: Input) -> Result<(), Error> {
        match input {
            Input::Key(key) if key.kind != KeyEventKind::Release => self.press(key).await,
            Input::Paste(text) => self.paste(&text).await,
            _ => Ok(()),
        }
    }

    /// Takes in what has happened already.
    pub async fn catch_up(&mut self) {
        while let Ok(happening) = self.happenings.try_recv() {
            self.hear(happening).await;
        }
    }

    async fn hear(&mut self, happening: Happening) {
        match happening {
            Happening::State(state) => self.adopt(*state),
            Happening::Recorded(record) if record.seq <= self.replayed => {}
            Happening::Recorded(record) => {
                self.transcript.show(&record, &self.conversation.pawl(), &self.state.workspace).await
            }
            Happening::Child(record) => self.transcript.show_branch(&record),
            Happening::Text { text, .. } => self.transcript.hear_text(&text),
            Happening::Reasoning { text, .. } => self.transcript.hear_reasoning(&text),
            Happening::Progress { call, text, .. } => self.transcript.hear_progress(&call, &text),
            Happening::Ended(result) => {
                self.completion.forget();
                // A run that began has an event for its end.
                if result.run.is_none() {
                    self.transcript.show_end(&result.outcome);
                }
            }
            Happening::Returned(message) => {
                self.question.iter_mut().for_each(|question| question.decides_at = None);
                self.draft.take_back(message, &self.state.workspace);
            }
            Happening::Notice(text) => self.transcript.note(&text),
            Happening::Downloading { done, total } => {
                self.downloaded = Some((done, total)).filter(|_| done < total)
            }
        }
    }

    fn adopt(&mut self, state: State) {
        if state.busy && !self.state.busy {
            (self.busy_since, self.unfinished, self.downloaded) = (Instant::now(), None, None);
        }
        if state.asking.as_ref() != self.question.as_ref().map(|question| &question.approval) {
            self.question = state.asking.clone().map(|approval| {
                let rows = self.transcript.show_approval(&approval);
                Question::new(approval, rows)
            });
        }
        self.state = state;
    }

    /// Shows the end of the conversation's session, and says whether it has any.
    async fn replay(&mut self) -> Result<bool, Error> {
        let (pawl, state) = (self.conversation.pawl(), self.conversation.state());
        let records = pawl.recent_events(&state.session, REPLAYED).await?;
        self.transcript.reset();
        self.replayed = records.last().map_or(0, |last| last.seq);
        if records.len() == REPLAYED {
            self.transcript.note(&format!("for all that came before: pawl sessions show {}", state.session));
        }
        for record in &records {
            self.transcript.show(record, &pawl, &state.workspace).await;
        }
        Ok(!records.is_empty())
    }

    pub async fn start_command(&mut self, name: &'static str, arguments: &str) -> Result<(), Error> {
        let mut work = commands::run(self.conversation.clone(), name, arguments.into()).boxed_local();
        match timeout(QUICK, &mut work).await {
            Ok(reply) => self.obey(reply).await,
            Err(_) => {
                self.command = Some((name, work));
                Ok(())
            }
        }
    }

    pub async fn obey(&mut self, reply: Result<Reply, Error>) -> Result<(), Error> {
        match reply? {
            Reply::Nothing => {}
            Reply::Note(text) => self.transcript.note(&text),
            Reply::List(lines) => self.transcript.block(view::list(&lines, self.screen.width)),
            Reply::Pick(lines, picker) => {
                if !lines.is_empty() {
                    self.transcript.block(view::list(&lines, self.screen.width));
                }
                self.picker = Some(picker);
            }
            Reply::Opened { note, draft } => {
                self.transcript.block(view::divider(&note, self.screen.width));
                (self.unfinished, self.question) = (None, None);
                self.replay().await?;
                self.completion.forget();
                draft.iter().for_each(|text| self.draft.insert(text));
            }
            Reply::Draft(text) => self.draft.insert(&text),
            Reply::Attach(path) => self.draft.attachments.push(Attached::File(path)),
            Reply::Quit => self.is_done = true,
        }
        self.catch_up().await;
        self.adopt(self.conversation.state());
        Ok(())
    }
}
