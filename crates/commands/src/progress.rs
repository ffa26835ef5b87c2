//! Shows a run as it goes, in one of the three outputs.
//!
//! As text, a terminal sees replies as they stream. A pipe gets only the final answer, since text
//! that a retry takes back can't be unsent.

use std::io::{self, IsTerminal};

use pawl_agent::{
    Error, ErrorKind, RunResult, describe,
    internal::{
        Update,
        approval::{About, Approval},
        event::{Event, Record, Status, Waiting},
        hook::Moment,
        message::ToolCall,
        model::Delta,
        text::{exact, one_line},
    },
};

use crate::{args::RunFormat, events::Events, output, terminal, tree::Branches};

/// How much is shown of the command that a workflow failed at.
const FAILED_LINES: usize = 20;

pub struct Progress {
    format: RunFormat,
    streams: bool,
    /// White space at the end of the streamed text, held back until more follows.
    held: Option<String>,
    /// Whether the text of the latest reply is on the screen.
    shown: bool,
    /// The calls of the latest reply.
    calls: Vec<ToolCall>,
    /// The ids of the calls that were started as commands.
    commands: Vec<String>,
    events: Events,
    branches: Branches,
    /// Whether a workflow, a goal or a team steers the run.
    has_steps: bool,
    /// The output of its latest command, if that failed.
    failed_output: String,
    failure: Option<Error>,
}

impl Progress {
    pub fn new(format: RunFormat) -> Self {
        let (held, shown, calls, commands, events, branches, has_steps, failed_output, failure) =
            Default::default();
        let streams = io::stdout().is_terminal();
        Self {
            format,
            streams,
            held,
            shown,
            calls,
            commands,
            events,
            branches,
            has_steps,
            failed_output,
            failure,
        }
    }

    /// A failure to print is kept for the end, as it is no reason to stop the run.
    pub fn show(&mut self, update: Update<'_>) {
        match update {
            Update::Recorded(Record { event: Event::ToolStarted(started), .. }) => {
                self.commands.extend(
                    (started.intent.unlisted_files && !started.gate.delegates).then(|| started.id.clone()),
                );
            }
            Update::Recorded(Record { event: Event::ModelReplied { .. }, .. }) => self.commands.clear(),
            // A command's output comes whole, with its result.
            Update::Progress { call, .. } if self.commands.iter().any(|id| id == call) => return,
            Update::Recorded(_) | Update::Child(_) | Update::Streaming { .. } | Update::Progress { .. } => {}
        }
        let shown = match (self.format, update) {
            (RunFormat::Json, _) => Ok(()),
            (RunFormat::StreamJson, update) => self.events.print(update),
            (RunFormat::Text, Update::Streaming { delta: Delta::Text(text), .. }) if self.streams => {
                self.stream(text)
            }
            (RunFormat::Text, Update::Progress { text, .. }) => {
                self.branches.erase();
                text.lines().for_each(|line| terminal::aside(&format!("  {}", one_line(line, 160))));
                Ok(())
            }
            (RunFormat::Text, Update::Streaming { .. }) => Ok(()),
            (RunFormat::Text, Update::Recorded(record)) => {
                self.branches.erase();
                self.narrate(record).map(|()| self.branches.show(record))
            }
            (RunFormat::Text, Update::Child(record)) => {
                self.branches.show(record);
                Ok(())
            }
        };
        self.failure = self.failure.take().or(shown.err());
    }

    fn stream(&mut self, piece: &str) -> Result<(), Error> {
        let text = match self.held.take() {
            Some(held) => held + piece,
            None if piece.trim().is_empty() => return Ok(()),
            None => piece.trim_start_matches('\n').to_owned(),
        };
        let (now, later) = text.split_at(text.trim_end().len());
        self.held = Some(later.to_owned());
        output::text(now)
    }

    fn narrate(&mut self, record: &Record) -> Result<(), Error> {
        let streamed = self.held.take().is_some();
        if streamed {
            output::text("\n")?;
        }
        match &record.event {
            Event::ModelReplied { reply, .. } => {
                self.shown = streamed;
                self.calls.clone_from(&reply.tool_calls);
                if !streamed && !reply.tool_calls.is_empty() && !reply.text.trim().is_empty() {
                    terminal::say(reply.text.trim());
                }
            }
            Event::ToolStarted(started) => self.announce(&started.id),
            Event::ToolFinished(finished) if finished.is_error && !self.calls.is_empty() => {
                self.announce(&finished.id);
                // A command's verdict follows its output. Every other failure starts with its cause.
                let mut lines = finished.output.lines();
                let cause =
                    if self.commands.contains(&finished.id) { lines.next_back() } else { lines.next() };
                terminal::aside(&format!("  ✗ {}", one_line(cause.unwrap_or_default(), 160)));
            }
            Event::ToolFinished(finished) if self.commands.contains(&finished.id) => {
                self.commands.retain(|id| *id != finished.id);
                if finished.is_error {
                    self.failed_output.clone_from(&finished.output);
                }
            }
            Event::StepStarted(_) => (self.has_steps, self.failed_output) = (true, String::new()),
            Event::StepFinished(_) => self.has_steps = true,
            Event::ApprovalRequested(asked @ Approval { about: About::Timer { .. }, .. }) => {
                terminal::aside(&format!("waiting until {:.0}", asked.expires));
            }
            Event::Planned(_) => describe::notice(&record.event).iter().for_each(|plan| terminal::say(plan)),
            Event::Judged(_)
            | Event::MessageSent(_)
            | Event::ModelRetrying { .. }
            | Event::ModelSwitched { .. }
            | Event::ModelThrottled { .. }
            | Event::AnswerChecked { .. }
            | Event::Compacted(_)
            | Event::Hinted { .. }
            | Event::Recalled { .. }
            | Event::MemoriesDrawn(_)
            | Event::RunResumed { .. }
            | Event::Guarded(_)
            | Event::Notified(_)
            | Event::CallMade { .. }
            | Event::Forked { .. }
            | Event::Rewound { .. } => {
                describe::notice(&record.event).iter().for_each(|line| terminal::aside(line));
            }
            Event::Hooked(hooked) => {
                // A blocked call or message has an error of its own.
                let told = matches!(hooked.on, Moment::BeforeTool | Moment::Message)
                    && hooked.reaction.blocked.is_some();
                describe::notice(&record.event)
                    .iter()
                    .filter(|_| !told)
                    .for_each(|line| terminal::aside(line));
            }
            Event::RunStarted(_) => (self.shown, self.calls) = (false, Vec::new()),
            Event::PromptSet(_)
            | Event::Noted { .. }
            | Event::ChildReported(_)
            | Event::CanvasChanged(_)
            | Event::JudgingStarted { .. }
            | Event::InputReceived(_)
            | Event::CallRequested { .. }
            | Event::ToolFinished(_)
            | Event::FilesChanged(_)
            | Event::ApprovalRequested(_)
            | Event::ApprovalDecided(_)
            | Event::Tainted { .. }
            | Event::TaintCleared(_)
            | Event::StandingChanged { .. }
            | Event::AccessChanged { .. }
            | Event::ScheduleChanged { .. }
            | Event::Fired(_)
            | Event::DeliveryQueued { .. }
            | Event::DeliveryTried { .. }
            | Event::SettingsChanged(_)
            | Event::Chat(_)
            | Event::Spent(_)
            | Event::SkillChanged(_)
            | Event::PluginChanged(_)
            | Event::McpToolsTrusted { .. }
            | Event::Mended(_)
            | Event::InputQueued { .. }
            | Event::InputDequeued { .. }
            | Event::Remembered(_)
            | Event::Learned(_)
            | Event::Forgotten { .. }
            | Event::RunCancelling { .. }
            | Event::RunFinished(_) => {}
        }
        Ok(())
    }

    /// Prints a call of the latest reply, once.
    fn announce(&mut self, id: &str) {
        if let Some(call) = self.calls.iter_mut().find(|call| call.id == id) {
            terminal::aside(&format!("→ {}", describe::call(call)));
            call.id.clear();
        }
    }

    pub fn finish(mut self, result: &RunResult) -> Result<(), Error> {
        let outcome = &result.outcome;
        self.branches.erase();
        match self.format {
            RunFormat::Json => output::json(result)?,
            RunFormat::StreamJson => self.events.end(result)?,
            RunFormat::Text if self.held.take().is_some() => output::text("\n")?,
            RunFormat::Text
                if let Some(value) = &outcome.value
                    && !self.shown =>
            {
                output::json(value)?
            }
            RunFormat::Text
                if outcome.error.as_ref().is_some_and(|error| error.kind == ErrorKind::Schema) => {}
            // Text that came with calls was no answer, and has been shown as progress.
            RunFormat::Text if self.shown || !self.calls.is_empty() => {}
            RunFormat::Text
                if outcome.text.is_empty() && (outcome.status != Status::Completed || self.has_steps) => {}
            RunFormat::Text if outcome.text.trim().is_empty() => {
                terminal::say("pawl: the model ended its turn without a word");
                output::line("")?;
            }
            RunFormat::Text => output::line(&outcome.text)?,
        }
        if self.format == RunFormat::Text {
            describe::criteria(&outcome.criteria).iter().for_each(|line| terminal::say(line));
            let shown = if outcome.status == Status::Failed { FAILED_LINES } else { 0 };
            let last = Vec::from_iter(self.failed_output.lines().rev().take(shown));
            last.iter().rev().for_each(|line| terminal::say(&format!("  │ {line}")));
        }
        if let Some(failure) = &outcome.error {
            let word = if outcome.status == Status::Failed { "error" } else { outcome.status.as_str() };
            terminal::say(&format!("{word}: {}", failure.message));
        }
        if let (RunFormat::Text, Some(Waiting { id, prompt, until }), Some(session)) =
            (self.format, &outcome.waiting, &result.session)
        {
            // A plan has just been printed as the answer.
            let prompt =
                prompt.strip_suffix(outcome.text.trim()).filter(|_| self.calls.is_empty()).unwrap_or(prompt);
            let hint = match until {
                Some(_) => format!(
                    "Go on then with `pawl resume {session}`, or now with `pawl resume {session} --answer yes`"
                ),
                None => format!(
                    "Answer with `pawl approve {id}` or `pawl deny {id}` and then `pawl resume {session}`, \
                     or with `pawl resume {session} --answer TEXT`"
                ),
            };
            terminal::say(&format!("waiting: {}\n{hint}", exact(prompt.trim_end())));
        }
        if let (RunFormat::Text, Some(session), Some(_)) = (self.format, &result.session, &result.run)
            && terminal::is_watched()
        {
            terminal::aside(&format!("session {session}{}", describe::usage(outcome)));
        }
        self.failure.map_or(Ok(()), Err)
    }
}
