//! The memory tools and `knowledge_search`. Each works within the scope of its run.

use jiff::civil::Date;
use pawl_core::{
    event::{EffectClass, Intent},
    memory::{Note, Recollection},
    policy::{Assessment, Tier},
    tool::{Output, Tool, ToolContext, ToolError, erase},
    toolbox::Entry,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Draft, Search, Sources,
    memory::{Author, today, unknown},
    recall::{of_excerpt, of_note},
};

const GROUP: &str = "memory";
const FOUND: usize = 8;
/// How much of a memory a search shows, in bytes.
const SHOWN: usize = 1500;

pub fn tools() -> Vec<Entry> {
    [
        erase::<MemoryWrite>(),
        erase::<MemorySearch>(),
        erase::<MemoryGet>(),
        erase::<MemoryDelete>(),
        erase::<KnowledgeSearch>(),
    ]
    .map(|tool| Entry { tool, pinned: false })
    .into()
}

/// Remember a fact or preference for later conversations, or add to today's notes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MemoryWrite {
    /// One fact, in words that make sense alone.
    text: String,
    /// The id of a memory that this corrects.
    replaces: Option<String>,
    /// Add it to today's notes.
    #[serde(default)]
    daily: bool,
    /// It holds in every project, not just this one.
    #[serde(default)]
    global: bool,
}

/// Search what you remember from earlier conversations.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MemorySearch {
    query: String,
}

/// Read one memory in full, or the notes of a day.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MemoryGet {
    /// A memory's id, or `today`, `yesterday` or YYYY-MM-DD.
    id: String,
}

/// Forget a memory that is wrong or no longer wanted.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MemoryDelete {
    id: String,
}

/// Search the knowledge base: the indexed documents, manuals and handbooks that the user has added. Gives passages with their file and line or page.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KnowledgeSearch {
    query: String,
}

impl Tool for MemoryWrite {
    const NAME: &'static str = "memory_write";
    const GROUP: &'static str = GROUP;
    // The memory's id follows from the call's place in the journal, and no id is written twice.
    const EFFECT: EffectClass = EffectClass::Idempotent;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::new(Tier::T1, "writes a memory"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let Self { text, replaces, daily, global } = self;
        let occasion = format!("{} {} {}", cx.session, cx.run, cx.seq);
        let author = Author { scope: &cx.scope, source: source(cx), taint: cx.taint.clone(), occasion };
        let replaces = replaces.filter(|id| !id.trim().is_empty());
        let Sources { memory, secrets, .. } = sources(cx)?;
        let old = match &replaces {
            Some(id) => memory.get(&cx.scope, id.trim()).await?,
            None => None,
        };
        let id = match (&replaces, &old) {
            // An attempt that a crash has hidden may have replaced it.
            (Some(id), None) => memory.get(&cx.scope, &author.id()).await?.ok_or_else(|| unknown(id))?.id,
            _ => memory.write(author.note(&Draft { text, daily, replaces, global }, old, secrets)?).await?,
        };
        Ok(Output::text(format!("remembered as {id}")))
    }
}

impl Tool for MemorySearch {
    const NAME: &'static str = "memory_search";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::reading(Tier::T0, "searches the agent's memories"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let found = sources(cx)?.memories(search(cx, &self.query)).await?;
        let shortened = found.into_iter().map(of_note).map(|mut item| {
            if item.text.len() > SHOWN {
                item.text.truncate(item.text.floor_char_boundary(SHOWN));
                item.text += "… [memory_get has the rest]";
            }
            item
        });
        Ok(listed(shortened, "No memory matches."))
    }
}

impl Tool for MemoryGet {
    const NAME: &'static str = "memory_get";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::reading(Tier::T0, "reads a memory"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let day = match self.id.trim() {
            "today" => Some(today()),
            "yesterday" => today().yesterday().ok(),
            other => Date::strptime("%Y-%m-%d", other).ok(),
        };
        let notes = match day {
            Some(_) => sources(cx)?
                .memory
                .list(&cx.scope)
                .await?
                .into_iter()
                .filter(|note| note.day == day)
                .collect(),
            None => vec![held(cx, &self.id).await?],
        };
        Ok(listed(notes.into_iter().map(of_note), "That day has no notes."))
    }
}

impl Tool for MemoryDelete {
    const NAME: &'static str = "memory_delete";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Idempotent;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::new(Tier::T1, "forgets a memory"))
    }

    async fn prepare(&self, cx: &ToolContext) -> Result<Intent, ToolError> {
        held(cx, &self.id).await?;
        Ok(Intent::default())
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let memory = &sources(cx)?.memory;
        // It was there before the call started, so if it is gone, it went in an attempt that a crash has hidden.
        if let Some(note) = memory.get(&cx.scope, self.id.trim()).await? {
            memory.forget(&note, &source(cx)).await?;
        }
        Ok(Output::text("forgotten"))
    }
}

impl Tool for KnowledgeSearch {
    const NAME: &'static str = "knowledge_search";
    const GROUP: &'static str = "knowledge";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::reading(Tier::T0, "searches the user's documents"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (found, faults) = sources(cx)?.passages(search(cx, &self.query)).await;
        if let Some(fault) = faults.first().filter(|_| found.is_empty()) {
            return Err(fault.clone());
        }
        let mut output =
            listed(found.into_iter().map(|found| of_excerpt(found, &cx.scope)), "No document matches.");
        output.text.extend(faults.iter().map(|fault| format!("\n\n[One source was not searched: {fault}]")));
        Ok(output)
    }
}

fn sources(cx: &ToolContext) -> Result<&Sources, ToolError> {
    cx.services.get().ok_or_else(|| ToolError::new("this program keeps no memory"))
}

fn search<'a>(cx: &'a ToolContext, text: &'a str) -> Search<'a> {
    Search::new(&cx.scope, text, FOUND)
}

async fn held(cx: &ToolContext, id: &str) -> Result<Note, ToolError> {
    Ok(sources(cx)?.memory.get(&cx.scope, id.trim()).await?.ok_or_else(|| unknown(id))?)
}

fn source(cx: &ToolContext) -> String {
    format!("session {}", cx.session)
}

fn listed(items: impl Iterator<Item = Recollection>, none: &str) -> Output {
    let (mut parts, mut taints) = (Vec::new(), None);
    for Recollection { label, text, taint } in items {
        parts.push(format!("[{label}]\n{text}"));
        taints = taints.or(taint);
    }
    Output { taints, ..Output::text(if parts.is_empty() { none.into() } else { parts.join("\n\n") }) }
}
