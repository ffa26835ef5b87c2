//! The editor as one session sees it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use agent_client_protocol::{
    Client, JsonRpcResponse, Result,
    v1::{ConnectionTo, Responder, schema as acp},
};
use pawl_agent::internal::text::one_line;

#[derive(Clone)]
pub struct Editor {
    pub connection: ConnectionTo<Client>,
    pub session: acp::SessionId,
    pub has_forms: bool,
    has_notices: bool,
    is_muted: Arc<AtomicBool>,
}

impl Editor {
    pub fn new(
        connection: ConnectionTo<Client>,
        session: acp::SessionId,
        can: &acp::ClientCapabilities,
    ) -> Self {
        let has_forms = can.elicitation.as_ref().is_some_and(|elicitation| elicitation.supports_form());
        let has_notices = can.session.as_ref().is_some_and(|session| session.notices.is_some());
        Self { connection, session, has_forms, has_notices, is_muted: Arc::default() }
    }

    /// Holds for its clones too.
    pub fn mute(&self, is_muted: bool) {
        self.is_muted.store(is_muted, Relaxed);
    }

    pub fn update(&self, update: acp::SessionUpdate) {
        if self.is_muted.load(Relaxed) {
            return;
        }
        // This fails only once the editor has gone, which ends every session.
        self.connection.send_notification(acp::SessionNotification::new(self.session.clone(), update)).ok();
    }

    pub fn say(&self, text: &str) {
        self.update(acp::SessionUpdate::AgentMessageChunk(acp::ContentChunk::new(text.into())));
    }

    pub fn think(&self, text: &str) {
        self.update(acp::SessionUpdate::AgentThoughtChunk(acp::ContentChunk::new(text.into())));
    }

    /// Words of pawl's own.
    pub fn notice(&self, text: &str) {
        if self.has_notices {
            self.update(acp::SessionUpdate::Notice(acp::Notice::new(acp::NoticeSeverity::Info, text)));
        } else {
            self.remark(text);
        }
    }

    /// Likewise, where they must be seen: an editor is free to drop a notice.
    pub fn remark(&self, text: &str) {
        self.say(&format!("\n\n> pawl: {}\n\n", one_line(text, 2000)));
    }
}

pub fn respond<T: JsonRpcResponse>(responder: Responder<T>, result: Result<T>) {
    // As for an update.
    responder.respond_with_result(result).ok();
}

/// A Markdown block that `text` can't end, so that nothing in it is rendered or hidden.
pub fn fenced(text: &str) -> acp::ToolCallContent {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n')).into()
}
