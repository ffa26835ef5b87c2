//! One open session: a task that turns the editor's prompts into runs, and answers each when its run is over.
//!
//! Invariant: a prompt is answered after all of its updates.

use std::future::pending;

use agent_client_protocol::{
    Result,
    v1::{Responder, schema as acp},
};
use pawl_agent::{
    Error, ErrorKind,
    internal::{
        Conversation, Happening, Happenings, Mode, State,
        approval::{About, Answer, Approval, Verdict},
        text::one_line,
    },
};
use serde_json::json;
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{
    asking::{self, Asking},
    editor::{Editor, respond},
    endings::{fault, invalid, stop_reason},
    prompt, status,
    story::Story,
};

/// How far back open calls are looked for, where the editor has their cards already.
const RECENT_EVENTS: usize = 200;

type Turn = Responder<acp::PromptResponse>;

pub enum Command {
    Prompt(Vec<acp::ContentBlock>, Turn),
    SetMode(acp::SessionModeId, Responder<acp::SetSessionModeResponse>),
    Cancel,
    Close(Responder<acp::CloseSessionResponse>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    New,
    /// With the history.
    Load,
    /// The editor has the history.
    Resume,
}

pub struct Handle {
    commands: mpsc::UnboundedSender<Command>,
    task: JoinHandle<()>,
}

struct Session {
    conversation: Conversation,
    editor: Editor,
    story: Story,
    /// As the editor was last shown them.
    state: State,
    commands: Vec<acp::AvailableCommand>,
    turn: Option<Turn>,
    /// Why the latest run gave no answer.
    failure: Option<Error>,
    is_cancelling: bool,
    /// A prompt that came on the heels of a cancellation, and waits for its end.
    next: Option<(Vec<acp::ContentBlock>, Turn)>,
    closing: Option<Responder<acp::CloseSessionResponse>>,
    /// What needs no further asking, and the request for it while that is open.
    asked: Option<Matter>,
    asking: Option<Asking>,
}

#[derive(Clone, PartialEq, Eq)]
enum Matter {
    Approval(String),
    Download,
}

impl Handle {
    pub fn start(
        conversation: Conversation,
        mut happenings: Happenings,
        editor: Editor,
        opening: Opening,
        responder: Responder,
    ) -> Self {
        let (commands, received) = mpsc::unbounded_channel();
        let mut session = Session {
            state: conversation.state(),
            conversation,
            story: Story::new(editor.clone()),
            editor,
            commands: Vec::new(),
            turn: None,
            failure: None,
            is_cancelling: false,
            next: None,
            closing: None,
            asked: None,
            asking: None,
        };
        let task = tokio::spawn(async move {
            match session.recall(opening).await {
                Ok(()) => {
                    session.greet(opening, responder, &mut happenings).await;
                    session.serve(happenings, received).await;
                }
                Err(error) => respond(responder, Err(fault(error))),
            }
        });
        Self { commands, task }
    }

    pub fn send(&self, command: Command) {
        // A request whose responder is dropped gets an error.
        self.commands.send(command).ok();
    }

    pub fn has_ended(&self) -> bool {
        self.commands.is_closed()
    }

    /// Interrupts a run that is under way.
    pub async fn leave(self) {
        drop(self.commands);
        // A panic has been printed already.
        self.task.await.ok();
    }
}

impl Session {
    async fn recall(&mut self, opening: Opening) -> Result<(), Error> {
        let count = match opening {
            Opening::New => return Ok(()),
            Opening::Load => usize::MAX,
            Opening::Resume => RECENT_EVENTS,
        };
        let pawl = self.conversation.pawl();
        self.story.calls.workspace.clone_from(&self.state.workspace);
        self.editor.mute(opening == Opening::Resume);
        for record in pawl.recent_events(&self.state.session, count).await? {
            self.story.retell(&pawl, &record.event).await;
        }
        self.editor.mute(false);
        Ok(())
    }

    /// An editor learns a new session's id from the response, so all else follows that.
    async fn greet(&mut self, opening: Opening, responder: Responder, happenings: &mut Happenings) {
        let modes = status::modes(self.state.mode);
        let response = match opening {
            Opening::New => json!(acp::NewSessionResponse::new(self.editor.session.clone()).modes(modes)),
            Opening::Load => json!(acp::LoadSessionResponse::new().modes(modes)),
            Opening::Resume => json!(acp::ResumeSessionResponse::new().modes(modes)),
        };
        respond(responder, Ok(response));
        // The states on the way here are out of date.
        while let Ok(happening) = happenings.try_recv() {
            if let Happening::Notice(text) = happening {
                self.editor.notice(&text);
            }
        }
        self.state = self.conversation.state();
        status::first(&self.state).for_each(|update| self.editor.update(update));
        self.offer_commands().await;
        match self.state.asking.as_ref().filter(|asked| is_question(asked)) {
            Some(question) => asking::in_words(&self.editor, question),
            None if self.state.resumable => self.editor.remark(&format!(
                "this session's run is unfinished. Send {} to go on with it; any other message replaces it",
                status::RESUME
            )),
            None => {}
        }
    }

    async fn serve(mut self, mut happenings: Happenings, mut commands: mpsc::UnboundedReceiver<Command>) {
        while self.closing.is_none() || self.is_cancelling {
            let cancellation = self.turn.as_ref().filter(|_| !self.is_cancelling).map(Turn::cancellation);
            tokio::select! {
                biased;
                Some(happening) = happenings.recv() => self.hear(happening).await,
                command = commands.recv() => match command {
                    Some(command) => self.obey(command).await,
                    None => break,
                },
                () = or_never(cancellation.as_ref().map(|request| request.cancelled())) => self.cancel().await,
                answer = or_never(self.asking.as_mut()) => self.settle(answer).await,
            }
        }
        commands.close();
        self.conversation.close().await;
        self.end_turns();
        self.closing.into_iter().for_each(|to| respond(to, Ok(acp::CloseSessionResponse::new())));
    }

    async fn obey(&mut self, command: Command) {
        match command {
            Command::Prompt(blocks, turn) if self.is_cancelling && self.next.is_none() => {
                self.next = Some((blocks, turn))
            }
            Command::Prompt(_, turn) if self.is_cancelling || self.turn.is_some() => {
                let why = "this session is still at its last prompt; wait for the response, or cancel it";
                respond(turn, Err(fault(Error::new(ErrorKind::Busy, why))));
            }
            Command::Prompt(blocks, turn) => self.begin(blocks, turn).await,
            Command::SetMode(id, responder) => respond(responder, self.set_mode(&id.0)),
            Command::Cancel => self.cancel().await,
            Command::Close(responder) => {
                self.closing = Some(responder);
                self.cancel().await;
            }
        }
    }

    async fn begin(&mut self, blocks: Vec<acp::ContentBlock>, turn: Turn) {
        match self.submit(blocks).await {
            Ok(()) => self.turn = Some(turn),
            Err(error) => respond(turn, Err(error)),
        }
    }

    async fn submit(&mut self, blocks: Vec<acp::ContentBlock>) -> Result<()> {
        let (message, conversation) = (prompt::message(blocks)?, &self.conversation);
        // Another process may have gone on with the run.
        if conversation.state().resumable {
            conversation.open(Some(self.state.session.clone())).await.map_err(fault)?;
        }
        let open = conversation.state().asking;
        if message.text.trim() == status::RESUME {
            return conversation.resume().await.map_err(fault);
        }
        // It stays in the state for a moment, although this prompt settles it.
        self.asked = open.as_ref().map(|open| Matter::Approval(open.id.clone()));
        match open.filter(is_question) {
            _ if message.text.trim() == status::COMPACT => conversation.compact().await,
            Some(_) if !message.attachments.is_empty() => Err(Error::usage(
                "this prompt answers the agent's question, so it can't have attachments; use words",
            )),
            Some(question) => {
                conversation.answer(&question.id, Answer::typed(&message.text, &question)).await
            }
            None => conversation.send(message).await.map(drop),
        }
        .map_err(fault)
    }

    fn set_mode(&self, id: &str) -> Result<acp::SetSessionModeResponse> {
        let mode = Mode::ALL.into_iter().find(|mode| mode.as_str() == id).ok_or_else(|| {
            let known = Mode::ALL.map(Mode::as_str).join(", ");
            invalid(format!("there is no mode `{}`; choose one of {known}", one_line(id, 40)))
        })?;
        if self.state.busy && mode != self.state.mode {
            self.editor.notice("the new mode holds from the next run on; cancel this one to have it now");
        }
        self.conversation.set_mode(mode);
        Ok(acp::SetSessionModeResponse::new())
    }

    /// Leaves alone a run that this editor has not taken up.
    async fn cancel(&mut self) {
        self.next.take().into_iter().for_each(|(_, turn)| stop(turn, acp::StopReason::Cancelled));
        if self.state.busy && !std::mem::replace(&mut self.is_cancelling, true) {
            self.asking = None;
            if self.conversation.state().busy
                && let Err(error) = self.conversation.cancel().await
            {
                self.editor.notice(&error.to_string());
            }
        }
    }

    fn end_turns(&mut self) {
        let turns = self.turn.take().into_iter().chain(self.next.take().map(|(_, turn)| turn));
        turns.for_each(|turn| stop(turn, acp::StopReason::Cancelled));
    }

    async fn hear(&mut self, happening: Happening) {
        match happening {
            Happening::Text { text, .. } => self.story.say(&text),
            Happening::Reasoning { text, .. } => self.story.think(&text),
            Happening::Progress { call, text, .. } => self.story.calls.printed(&call, &text),
            Happening::Recorded(record) => self.story.tell(&self.conversation.pawl(), &record.event).await,
            Happening::Child(record) => self.story.tell_of_child(&record),
            Happening::Ended(result) => self.failure = result.answer().err(),
            Happening::Notice(text) => self.editor.notice(&text),
            Happening::Downloading { done, total } => self.story.calls.downloaded(done, total),
            // The editor still shows what its user wrote.
            Happening::Returned(_) => {}
            Happening::State(state) => {
                status::changes(&self.state, &state).for_each(|update| self.editor.update(update));
                let before = std::mem::replace(&mut self.state, *state);
                if before.busy && !self.state.busy {
                    self.finish().await;
                } else if self.state.busy && !self.is_cancelling {
                    self.ask();
                }
            }
        }
    }

    fn ask(&mut self) {
        let State { asking: approval, download, .. } = &self.state;
        let matter = download.as_ref().map(|_| Matter::Download);
        let matter = matter.or_else(|| Some(Matter::Approval(approval.as_ref()?.id.clone())));
        if std::mem::replace(&mut self.asked, matter.clone()) == matter {
            return;
        }
        let (editor, calls) = (&self.editor, &mut self.story.calls);
        self.asking = match (download, approval) {
            (Some(download), _) => Some(asking::download(editor, calls.download(download))),
            (None, Some(approval)) if !is_question(approval) => {
                Some(asking::permission(editor, calls, approval))
            }
            (None, Some(question)) if editor.has_forms => Some(asking::form(editor, calls, question)),
            (None, Some(question)) => {
                asking::in_words(editor, question);
                self.turn.take().into_iter().for_each(|turn| stop(turn, acp::StopReason::EndTurn));
                None
            }
            (None, None) => None,
        };
    }

    async fn settle(&mut self, answer: Answer) {
        self.asking = None;
        match &self.asked {
            Some(Matter::Approval(id)) => {
                if let Err(error) = self.conversation.answer(id, answer).await {
                    self.editor.notice(&error.to_string());
                }
            }
            Some(Matter::Download) => self.conversation.allow_download(answer.verdict == Verdict::Approved),
            None => {}
        }
    }

    async fn finish(&mut self) {
        (self.asked, self.asking) = (None, None);
        self.story.calls.end_download(acp::ToolCallStatus::Failed);
        self.offer_commands().await;
        let reason = match self.failure.take() {
            _ if std::mem::take(&mut self.is_cancelling) => Ok(acp::StopReason::Cancelled),
            None => Ok(acp::StopReason::EndTurn),
            Some(error) => {
                let words = error.to_string();
                let reason = stop_reason(error, self.story.stop);
                // A stop reason has no room for the cause and the mend.
                if reason.is_ok() || self.turn.is_none() {
                    self.editor.notice(&words);
                }
                reason
            }
        };
        if let Some(turn) = self.turn.take() {
            respond(turn, reason.map(acp::PromptResponse::new));
        }
        if let Some((blocks, turn)) = self.next.take_if(|_| self.closing.is_none()) {
            self.begin(blocks, turn).await;
        }
    }

    async fn offer_commands(&mut self) {
        match status::commands(&self.conversation.pawl()).await {
            Ok(commands) if commands == self.commands => {}
            Ok(commands) => {
                self.commands.clone_from(&commands);
                let update = acp::AvailableCommandsUpdate::new(commands);
                self.editor.update(acp::SessionUpdate::AvailableCommandsUpdate(update));
            }
            Err(error) => self.editor.notice(&error.to_string()),
        }
    }
}

fn is_question(approval: &Approval) -> bool {
    matches!(approval.about, About::Question { .. })
}

fn stop(turn: Turn, reason: acp::StopReason) {
    respond(turn, Ok(acp::PromptResponse::new(reason)));
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}
