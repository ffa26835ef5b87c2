//! Chooses what a run starts with.

use pawl_core::{
    machine::Transcript,
    memory::{Note, Recollection, Scope},
    tokens,
    tool::ToolError,
};

use crate::{Excerpt, Search, Sources};

const CANDIDATES: usize = 12;
/// How much of a task is searched for, in bytes.
const QUERY: usize = 2000;
/// The tokens of the punctuation around an item.
const FRAME: u64 = 4;
/// A shorter start of an item says too little, in bytes.
const LEAST: usize = 200;

impl Sources {
    /// False where a recall surely finds nothing.
    pub async fn can_recall(
        &self,
        reader: &Scope,
        memory_tokens: u64,
        knowledge_tokens: u64,
    ) -> Result<bool, ToolError> {
        Ok(knowledge_tokens > 0 || memory_tokens > 0 && self.memory.may_hold(reader).await?)
    }

    /// The memories and passages that bear on `task`, each kind within its budget, less those in `transcript`. With why
    /// any source gave nothing.
    pub async fn recall(
        &self,
        reader: &Scope,
        task: &str,
        transcript: &Transcript,
        memory_tokens: u64,
        knowledge_tokens: u64,
    ) -> (Vec<Recollection>, Vec<ToolError>) {
        let search = Search {
            reader,
            text: &task[..task.floor_char_boundary(QUERY)],
            limit: CANDIDATES,
            is_recall: true,
        };
        let notes = if memory_tokens > 0 { self.memories(search).await } else { Ok(Vec::new()) };
        let (passages, mut faults) =
            if knowledge_tokens > 0 { self.passages(search).await } else { Default::default() };
        let notes = notes.map_err(|fault| faults.push(fault)).unwrap_or_default();
        let mut chosen = within(notes.into_iter().map(of_note).collect(), memory_tokens, transcript);
        let passages = passages.into_iter().map(|found| of_excerpt(found, reader));
        chosen.extend(within(passages.collect(), knowledge_tokens, transcript));
        (chosen, faults)
    }
}

pub fn of_note(Note { id, text, written, taint, day, .. }: Note) -> Recollection {
    let date = day.unwrap_or_else(|| jiff::tz::TimeZone::system().to_datetime(written).date());
    // Naming the first source again would make the name grow with each session that passes it on.
    let taint = taint.map(|_| format!("the memory {id}"));
    Recollection { label: format!("memory {id}, {date}"), text, taint }
}

pub fn of_excerpt(excerpt: Excerpt, reader: &Scope) -> Recollection {
    Recollection { label: excerpt.place(reader.project.as_deref()), text: excerpt.text, taint: excerpt.taint }
}

/// An item that alone exceeds the budget is cut to half of it.
fn within(mut items: Vec<Recollection>, budget: u64, transcript: &Transcript) -> Vec<Recollection> {
    let weight = |item: &Recollection| tokens::of_text(&item.label) + tokens::of_text(&item.text) + FRAME;
    let mut left = budget;
    items.retain_mut(|item| {
        if weight(item) > budget {
            item.label += ", only the start";
            while weight(item) > budget / 2 && item.text.len() > LEAST {
                item.text.truncate(item.text.floor_char_boundary(item.text.len() * 3 / 4));
            }
        }
        let fits = weight(item) <= left && !transcript.holds(&item.text);
        left -= if fits { weight(item) } else { 0 };
        fits
    });
    items
}
