//! Tells an editor of a session's events, in the same way when they happen and when they are read back.

use std::collections::HashMap;

use agent_client_protocol::v1::schema as acp;
use pawl_agent::{
    Pawl, SessionId, describe,
    internal::{
        approval::{About, Verdict},
        event::{Event, Record, Status},
        message::Stop,
    },
};

use crate::{calls::Calls, editor::Editor};

pub struct Story {
    editor: Editor,
    pub calls: Calls,
    /// Of the latest reply.
    pub stop: Stop,
    /// What was streamed of the coming reply. A guardrail may hold all of it back until it is whole.
    said: String,
    thought: String,
    /// The call that each sub-agent works for.
    children: HashMap<SessionId, String>,
}

impl Story {
    pub fn new(editor: Editor) -> Self {
        let calls = Calls::new(editor.clone());
        Self {
            editor,
            calls,
            stop: Stop::End,
            said: String::new(),
            thought: String::new(),
            children: HashMap::new(),
        }
    }

    pub fn say(&mut self, text: &str) {
        self.said.push_str(text);
        self.editor.say(text);
    }

    pub fn think(&mut self, text: &str) {
        self.thought.push_str(text);
        self.editor.think(text);
    }

    /// Adds what the editor knows by itself while it happens.
    pub async fn retell(&mut self, pawl: &Pawl, event: &Event) {
        if let Some(lines) = describe::request(event) {
            let chunk = acp::ContentChunk::new(lines.join("\n").into());
            self.editor.update(acp::SessionUpdate::UserMessageChunk(chunk));
        }
        self.follow(pawl, event).await;
        if let Event::RunFinished(outcome) = event
            && outcome.status != Status::Completed
        {
            describe::notice(event).iter().for_each(|text| self.editor.remark(text));
        }
    }

    /// Adds what matters only while it happens.
    pub async fn tell(&mut self, pawl: &Pawl, event: &Event) {
        self.follow(pawl, event).await;
        let Some(text) = describe::notice(event) else { return };
        match event {
            // Text can't be taken back, so this has to part it from the next attempt's.
            Event::ModelRetrying { .. } | Event::ModelSwitched { .. } if self.begin_reply() => {
                self.editor.remark(&text)
            }
            Event::ModelRetrying { .. }
            | Event::ModelSwitched { .. }
            | Event::ModelThrottled { .. }
            | Event::Compacted(_)
            | Event::Guarded(_)
            | Event::Hooked(_) => self.editor.notice(&text),
            _ => {}
        }
    }

    /// What a sub-agent does shows as the output of the call that started it.
    pub fn tell_of_child(&mut self, Record { session, event, .. }: &Record) {
        if let Event::RunStarted(start) = event {
            let above = session.parent().and_then(|parent| self.children.get(&parent).cloned());
            self.children.extend(
                above.or(start.parent.clone().map(|parent| parent.call)).map(|call| (session.clone(), call)),
            );
        } else if let (Event::ModelReplied { reply, .. }, Some(call)) = (event, self.children.get(session)) {
            reply
                .tool_calls
                .iter()
                .for_each(|made| self.calls.printed(call, &format!("→ {}\n", describe::call(made))));
        }
    }

    async fn follow(&mut self, pawl: &Pawl, event: &Event) {
        match event {
            Event::RunStarted(start) => {
                self.calls.workspace.clone_from(&start.workspace);
                self.stop = Stop::End;
            }
            Event::ModelReplied { reply, .. } => {
                rest(&reply.reasoning, &self.thought).into_iter().for_each(|text| self.editor.think(text));
                rest(&reply.text, &self.said).into_iter().for_each(|text| self.editor.say(text));
                self.begin_reply();
                self.stop = reply.stop;
                reply.tool_calls.iter().for_each(|call| self.calls.made(call));
            }
            Event::CallMade { call, .. } | Event::CallRequested { call, .. } => self.calls.made(call),
            Event::ToolStarted(started) => self.calls.started(started),
            Event::ToolFinished(finished) => self.calls.finished(pawl, finished).await,
            Event::ApprovalRequested(approval) if approval.about == About::Plan => {
                let card = acp::ToolCall::new(approval.id.clone(), "Carry out this plan?");
                self.calls.show(card.kind(acp::ToolKind::SwitchMode));
            }
            // Only a plan's card has the id of its approval.
            Event::ApprovalDecided(decision) => match decision.answer.verdict {
                Verdict::Approved => self.calls.end(&decision.id, acp::ToolCallStatus::Completed),
                Verdict::Denied | Verdict::Expired | Verdict::Withdrawn => {
                    self.calls.end(&decision.id, acp::ToolCallStatus::Failed)
                }
            },
            Event::RunFinished(_) => {
                self.begin_reply();
                self.calls.fail_all();
            }
            _ => {}
        }
    }

    /// Says whether any text of the last one was shown.
    fn begin_reply(&mut self) -> bool {
        self.thought.clear();
        !std::mem::take(&mut self.said).is_empty()
    }
}

fn rest<'a>(whole: &'a str, shown: &str) -> Option<&'a str> {
    whole.strip_prefix(shown).filter(|rest| !rest.is_empty())
}
