//! What follows from a session's events without being in them: its taint, a request, a diff.

use pawl_core::{
    event::{Event, FileChange, Intent, Prompt, Record, Started, TreeChanges},
    machine::Session,
    message::Message,
};
use pawl_engine::{read_state, read_until};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, ErrorKind, Pawl, SessionId};

/// In bytes, for one event. Further files are only named.
const MAX_DIFFS: usize = 1 << 20;
const MAX_DIFFED: usize = 100;

/// In the form that belongs to no provider.
#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct SentRequest {
    pub model: String,
    #[serde(flatten)]
    pub prompt: Prompt,
    pub messages: Vec<Message>,
    /// Whether all this has the digest that was journaled when it was sent.
    pub verified: bool,
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct FileDiff {
    /// Relative to the workspace, if it is there.
    pub path: String,
    /// Unified. Null for a file that is no text or too large.
    pub diff: Option<String>,
}

impl Pawl {
    /// As of now. It takes no lease.
    pub(crate) async fn state_of(&self, id: &SessionId) -> Result<Session, Error> {
        Ok(read_state(&*self.journal().await?, id).await?)
    }

    /// What the session has read that may be an attacker's words.
    #[doc(hidden)]
    pub async fn session_taint(&self, id: &SessionId) -> Result<Option<String>, Error> {
        Ok(self.state_of(id).await?.taint().any_source())
    }

    /// The request that the reply in event `seq` answers.
    #[doc(hidden)]
    pub async fn request_at(&self, id: &SessionId, seq: u64) -> Result<SentRequest, Error> {
        let Event::ModelReplied { model, request, .. } = self.event_at(id, seq).await?.event else {
            return Err(Error::usage(format!("event {seq} of session {id} is no `model_replied`")));
        };
        let state = Session::fold(&read_until(&*self.journal().await?, id, seq - 1).await?);
        let sent = state.transcript();
        let (prompt, messages) = (sent.prompt().clone(), sent.messages().to_vec());
        Ok(SentRequest { model, prompt, messages, verified: sent.digest() == request })
    }

    /// Of the files that event `seq` names as changed.
    #[doc(hidden)]
    pub async fn diffs_at(&self, id: &SessionId, seq: u64) -> Result<Vec<FileDiff>, Error> {
        let files: Vec<FileChange> = match self.event_at(id, seq).await?.event {
            Event::ToolStarted(Started { intent: Intent { files, .. }, .. })
            | Event::FilesChanged(TreeChanges { files, .. })
            | Event::Rewound { files, .. } => files,
            _ => Vec::new(),
        };
        let (workspace, mut diffs, mut bytes) = (self.session(id).await?.workspace, Vec::new(), 0);
        for file in &files {
            let path = file.path.strip_prefix(&workspace).unwrap_or(&file.path).display().to_string();
            let has_room = diffs.len() < MAX_DIFFED && bytes < MAX_DIFFS;
            let diff = if has_room { self.changed(file).await?.map(|text| text.diff(&path)) } else { None };
            bytes += diff.as_ref().map_or(0, String::len);
            diffs.push(FileDiff { path, diff });
        }
        Ok(diffs)
    }

    async fn event_at(&self, id: &SessionId, seq: u64) -> Result<Record, Error> {
        let found = self.events_after(id, seq.saturating_sub(1), 1).await?.pop();
        let none = || Error::new(ErrorKind::NotFound, format!("session {id} has no event {seq}"));
        found.filter(|record| record.seq == seq).ok_or_else(none)
    }
}
