//! The cards that an editor shows for tool calls.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use agent_client_protocol::v1::schema::{self as acp, ToolCallStatus as Status, ToolKind as Kind};
use pawl_agent::{
    Pawl,
    internal::{
        Download,
        event::{FileChange, Finished, Started},
        message::ToolCall,
        text::visible,
    },
};

use crate::editor::{Editor, fenced};

/// How much of a running call's output is shown. Each update repeats all of it.
const LIVE_BYTES: usize = 16 * 1024;

/// The calls that have not ended.
pub struct Calls {
    editor: Editor,
    pub workspace: PathBuf,
    open: BTreeMap<String, Open>,
    /// The id of the latest download's card, and the percentage that it shows.
    download: (String, u64),
}

struct Open {
    card: acp::ToolCall,
    files: Vec<FileChange>,
    output: String,
}

impl Calls {
    pub fn new(editor: Editor) -> Self {
        Self { editor, workspace: PathBuf::new(), open: BTreeMap::new(), download: Default::default() }
    }

    pub fn card(&self, id: &str) -> Option<&acp::ToolCall> {
        self.open.get(id).map(|open| &open.card)
    }

    pub fn made(&mut self, call: &ToolCall) {
        self.show(card(call, &self.workspace));
    }

    pub fn show(&mut self, card: acp::ToolCall) {
        self.editor.update(acp::SessionUpdate::ToolCall(card.clone()));
        self.open
            .insert(card.tool_call_id.to_string(), Open { card, files: Vec::new(), output: String::new() });
    }

    pub fn started(&mut self, Started { id, intent, .. }: &Started) {
        let Some(open) = self.open.get_mut(id) else { return };
        open.files.clone_from(&intent.files);
        self.change(id, acp::ToolCallUpdateFields::new().status(Status::InProgress));
    }

    pub fn printed(&mut self, id: &str, text: &str) {
        let Some(Open { output, .. }) = self.open.get_mut(id) else { return };
        output.push_str(text);
        output.drain(..output.ceil_char_boundary(output.len().saturating_sub(LIVE_BYTES)));
        let content = vec![fenced(&visible(output))];
        self.change(id, acp::ToolCallUpdateFields::new().content(content));
    }

    pub async fn finished(&mut self, pawl: &Pawl, Finished { id, output, is_error, .. }: &Finished) {
        let Some(Open { files, .. }) = self.open.remove(id) else { return };
        let mut content = Vec::new();
        for file in files.iter().filter(|_| !is_error) {
            match pawl.changed(file).await {
                Ok(changed) => content.extend(changed.map(|changed| {
                    acp::Diff::new(changed.path, changed.after.unwrap_or_default())
                        .old_text(changed.before)
                        .into()
                })),
                Err(error) => self.editor.notice(&error.to_string()),
            }
        }
        content.push(fenced(&visible(output)));
        let status = if *is_error { Status::Failed } else { Status::Completed };
        self.change(id, acp::ToolCallUpdateFields::new().status(status).content(content));
    }

    pub fn download(&mut self, Download { model, bytes }: &Download) -> acp::ToolCall {
        // No event records a download, so nothing else tells it from one in an earlier process.
        let id = format!("download-{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_micros());
        let title = format!("Download the model {model} ({} MB)", bytes.div_ceil(1_000_000));
        let card = acp::ToolCall::new(id.clone(), title).kind(Kind::Fetch);
        self.download = (id, 0);
        self.show(card.clone());
        card
    }

    pub fn downloaded(&mut self, done: u64, total: u64) {
        let (id, percent) = (self.download.0.clone(), done.saturating_mul(100) / total.max(1));
        if self.open.contains_key(&id) && std::mem::replace(&mut self.download.1, percent) != percent {
            let content = vec![format!("{percent}%").into()];
            self.change(&id, acp::ToolCallUpdateFields::new().status(Status::InProgress).content(content));
        }
        if done >= total {
            self.end_download(Status::Completed);
        }
    }

    pub fn end_download(&mut self, status: Status) {
        self.end(&self.download.0.clone(), status);
    }

    /// For a card that no result will end.
    pub fn end(&mut self, id: &str, status: Status) {
        if self.open.remove(id).is_some() {
            self.change(id, acp::ToolCallUpdateFields::new().status(status));
        }
    }

    pub fn fail_all(&mut self) {
        for id in std::mem::take(&mut self.open).into_keys() {
            self.change(&id, acp::ToolCallUpdateFields::new().status(Status::Failed));
        }
    }

    fn change(&self, id: &str, fields: acp::ToolCallUpdateFields) {
        self.editor
            .update(acp::SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id.to_owned(), fields)));
    }
}

fn card(call: &ToolCall, workspace: &Path) -> acp::ToolCall {
    if let ("use_tool", Some(name)) = (call.name.as_str(), call.arguments["name"].as_str()) {
        let given = &call.arguments["arguments"];
        let text = given.as_str().map_or_else(|| given.to_string(), String::from);
        let text = if given.is_null() { "" } else { &text };
        return card(&ToolCall::parse(call.id.clone(), name.into(), text), workspace);
    }
    let kind = kind(&call.name);
    let path =
        call.arguments["path"].as_str().filter(|_| matches!(kind, Kind::Read | Kind::Edit | Kind::Search));
    let line = call.arguments["offset"].as_u64().and_then(|line| u32::try_from(line).ok());
    let locations = path.map(|path| acp::ToolCallLocation::new(workspace.join(path)).line(line));
    acp::ToolCall::new(call.id.clone(), pawl_agent::describe::call(call))
        .name(call.name.clone())
        .kind(kind)
        .locations(locations.into_iter().collect())
        .raw_input(call.arguments.clone())
}

fn kind(tool: &str) -> Kind {
    match tool {
        "read" | "history_read" | "job_list" | "job_read" | "memory_get" | "skill" => Kind::Read,
        "write" | "edit" => Kind::Edit,
        "memory_delete" => Kind::Delete,
        "grep" | "glob" | "find_tools" | "history_search" | "knowledge_search" | "memory_search" => {
            Kind::Search
        }
        "shell" | "job_kill" => Kind::Execute,
        "todo" => Kind::Think,
        "web_fetch" | "web_search" | "http_request" => Kind::Fetch,
        _ => Kind::Other,
    }
}
