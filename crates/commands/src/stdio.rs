//! `pawl stdio`: a conversation for a host program, as JSON lines both ways.
//!
//! Invariant: standard output holds only events, and no line of input ends the stream.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use pawl_agent::{
    Error, ErrorKind, SessionId,
    internal::{
        Attached, Conversation, Happening, Message, Mode, Update,
        approval::{Answer, Lasts, Verdict},
        event::Event,
        model::Delta,
    },
};
use serde::Deserialize;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    converse::ConverseArgs,
    events::{Events, live},
    exit_code,
    lines::{self, TooLong},
    terminal,
};

#[derive(Args)]
pub struct StdioArgs {
    #[command(flatten)]
    conversation: ConverseArgs,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Request {
    Message(Said),
    Steer(Said),
    Approve {
        id: String,
        lasts: Option<Lasts>,
        #[serde(default)]
        text: String,
    },
    Deny {
        id: String,
        #[serde(default, alias = "reason")]
        text: String,
    },
    Answer {
        /// The default is what is asked now.
        id: Option<String>,
        text: String,
    },
    Cancel {},
    Resume {},
    Withdraw {
        id: String,
    },
    SetModel {
        model: String,
    },
    SetAgent {
        agent: String,
    },
    SetMode {
        mode: Mode,
    },
    State {},
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Said {
    text: String,
    #[serde(default)]
    attach: Vec<PathBuf>,
}

/// Prints what happens, and remembers how the last run ended.
struct Printer {
    session: SessionId,
    events: Events,
    /// The latest approval that the host was told of.
    asked: Option<String>,
    code: ExitCode,
}

pub async fn serve(args: StdioArgs) -> Result<ExitCode, Error> {
    let (conversation, mut happenings) = args.conversation.open("stdio").await.inspect_err(|error| {
        // The same words go to standard error, where a failure to print them here does no harm.
        crate::output::json(&json!({ "type": "error", "kind": error.kind(), "message": error.to_string() }))
            .ok();
    })?;
    let session = conversation.state().session;
    let mut printer = Printer { session, events: Events::default(), asked: None, code: ExitCode::SUCCESS };
    let mut interrupts =
        signal(SignalKind::interrupt()).map_err(|error| Error::new(ErrorKind::Server, error))?;
    let mut lines = lines::read(request);
    let (mut listening, mut interrupted) = (true, false);
    while listening || conversation.state().busy || !happenings.is_empty() {
        tokio::select! {
            biased;
            Some(happening) = happenings.recv() => printer.print(&conversation, happening)?,
            _ = interrupts.recv() => {
                if std::mem::replace(&mut interrupted, true) {
                    break;
                }
                listening = false;
                if conversation.state().busy {
                    conversation.cancel().await?;
                }
            }
            line = lines.recv(), if listening => match line {
                Some(line) => {
                    if let Err(error) = async { obey(&conversation, line?).await }.await {
                        live("error", &printer.session, json!({ "kind": error.kind(), "message": error.to_string() }))?;
                    }
                }
                None => {
                    listening = false;
                    conversation.hang_up();
                }
            },
        }
    }
    conversation.close().await;
    Ok(if interrupted { exit_code(ErrorKind::Cancelled) } else { printer.code })
}

async fn obey(conversation: &Conversation, request: Request) -> Result<(), Error> {
    let session = conversation.state().session;
    let steers = matches!(request, Request::Steer(_));
    match request {
        Request::Message(Said { text, attach }) | Request::Steer(Said { text, attach }) => {
            let attachments = attach.into_iter().map(Attached::File).collect();
            let queued = conversation.send(Message { text, attachments, steers }).await?;
            return queued.map_or(Ok(()), |queued| {
                live("input_queued", &session, json!({ "id": queued.id, "steers": queued.steers }))
            });
        }
        Request::Approve { id, lasts, text } => {
            let answer = Answer { verdict: Verdict::Approved, lasts: lasts.unwrap_or(Lasts::Once), text };
            return conversation.answer(&id, answer).await;
        }
        Request::Deny { id, text } => {
            return conversation.answer(&id, Answer::once(Verdict::Denied, text)).await;
        }
        Request::Answer { id, text } => {
            let asked = conversation
                .state()
                .asking
                .ok_or_else(|| Error::usage("nothing is being asked; send a `message`"))?;
            return conversation.answer(id.as_ref().unwrap_or(&asked.id), Answer::typed(&text, &asked)).await;
        }
        Request::Cancel {} => return conversation.cancel().await,
        Request::Resume {} => return conversation.resume().await,
        Request::Withdraw { id } => {
            let gone = || Error::usage(format!("no message {id} is queued; the run may have it already"));
            return conversation.withdraw(&id).await?.then_some(()).ok_or_else(gone);
        }
        Request::SetModel { model } => conversation.set_model(&model).await?,
        Request::SetAgent { agent } => conversation.set_agent(&agent).await?,
        Request::SetMode { mode } => conversation.set_mode(mode),
        Request::State {} => {}
    }
    live("state", &session, json!(conversation.state()))
}

impl Printer {
    fn print(&mut self, conversation: &Conversation, happening: Happening) -> Result<(), Error> {
        let session = &self.session;
        match happening {
            Happening::Recorded(record) => {
                if let Event::ApprovalRequested(approval) = &record.event {
                    self.asked = Some(approval.id.clone());
                }
                self.events.print(Update::Recorded(&record))
            }
            Happening::Child(record) => self.events.print(Update::Child(&record)),
            Happening::Text { run, text } => {
                self.events.print(Update::Streaming { session, run: &run, delta: Delta::Text(&text) })
            }
            Happening::Reasoning { run, text } => {
                self.events.print(Update::Streaming { session, run: &run, delta: Delta::Reasoning(&text) })
            }
            Happening::Progress { run, call, text } => {
                self.events.print(Update::Progress { session, run: &run, call: &call, text: &text })
            }
            Happening::Ended(result) => {
                self.code =
                    result.answer().map_or_else(|error| exit_code(error.kind()), |_| ExitCode::SUCCESS);
                self.events.end(&result)
            }
            Happening::State(state) => {
                if let Some(download) = &state.download {
                    terminal::say(&format!(
                        "pawl: downloading {} ({} bytes), once",
                        download.model, download.bytes
                    ));
                    conversation.allow_download(true);
                }
                // An earlier process may have asked it.
                match state.asking.filter(|asked| self.asked.as_ref() != Some(&asked.id)) {
                    Some(asked) => {
                        self.asked = Some(asked.id.clone());
                        live("approval_requested", session, json!(asked))
                    }
                    None => Ok(()),
                }
            }
            Happening::Returned(message) => live("input_returned", session, json!({ "text": message.text })),
            Happening::Notice(text) => live("notice", session, json!({ "text": text })),
            Happening::Downloading { .. } => Ok(()),
        }
    }
}

fn request(number: u64, line: Result<&[u8], TooLong>) -> Result<Request, Error> {
    let request = match line {
        Ok(json) => serde_json::from_slice(json).map_err(|error| {
            let error = pawl_agent::internal::text::one_line(&error.to_string(), 400);
            format!(r#"{error}. Send one object a line in UTF-8, such as {{"type": "message", "text": "…"}}"#)
        }),
        Err(long) => Err(format!("{long}; save the text as a file, and name that in `attach`")),
    };
    request.map_err(|why| Error::usage(format!("line {number} was passed over: {why}")))
}
