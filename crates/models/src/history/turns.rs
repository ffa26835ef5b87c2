//! Messages as turns, a stretch at a time.
//!
//! Invariant: a stretch that starts with a reply needs nothing of those before it but `Earlier`.

use std::{borrow::Cow, collections::HashSet, sync::LazyLock};

use pawl_core::{
    journal::Blobs,
    message::{Message, Reply, ToolResult},
    model::ModelError,
    written_calls,
};
use serde_json::{Map, Value};

use super::{Head, Part, append, files::Loader, is_blank, names};
use crate::{
    dialect::Target,
    extras::{Extra, Extras},
    rules::Rules,
};

static NO_ARGUMENTS: LazyLock<Value> = LazyLock::new(|| Map::new().into());

pub struct Stretch<'a> {
    pub turns: Vec<Turn<'a>>,
    /// How many PDFs came before.
    pub documents: usize,
    /// Only the last stretch has cache marks.
    pub is_last: bool,
}

pub enum Turn<'a> {
    /// At least one part.
    User(Vec<Part<'a>>),
    Assistant(Said<'a>),
    Results(Vec<Outcome<'a>>),
}

#[derive(Default)]
pub struct Said<'a> {
    pub text: Cow<'a, str>,
    pub calls: Vec<Call<'a>>,
    /// These two are there only if this model made them and kept something to go back.
    pub opaque: Option<&'a Value>,
    pub reasoning: &'a str,
}

pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// An object.
    pub arguments: &'a Value,
}

/// A result, with the id and name that its call goes by.
pub struct Outcome<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// Never blank.
    pub output: Cow<'a, str>,
    pub is_error: bool,
    /// Images and PDFs. None unless the rules allow files in results.
    pub files: Vec<Part<'a>>,
}

/// What the turns so far mean for later ones, and for the head.
#[derive(Default)]
pub struct Earlier {
    ids: HashSet<String>,
    pub tally: Tally,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    images: usize,
    documents: usize,
    /// Whether the round of calls that is going on began with reasoning that can go back.
    pub round_has_thoughts: Option<bool>,
}

impl Earlier {
    pub async fn extend<'a>(
        &mut self,
        messages: &'a [Message],
        target: &Target,
        head: &Head<'_>,
        left_out: &Extras,
        blobs: &dyn Blobs,
    ) -> Result<Stretch<'a>, ModelError> {
        let Target { rules, facts, .. } = target;
        let keeps = |extra| !left_out.contains(&extra);
        let images = rules.images.given(facts.images) && keeps(Extra::Images);
        let mut turns = Turns {
            rules,
            model: head.keeps_thoughts.then_some(&target.id),
            writes_calls: head.writes_calls,
            loader: Loader {
                blobs,
                image_types: if images { rules.image_types } else { &[] },
                pdfs: rules.pdfs.given(facts.pdfs) && keeps(Extra::Pdfs),
            },
            ids: &mut self.ids,
            made: Vec::with_capacity(messages.len()),
        };
        for message in messages {
            turns.add(message).await?;
        }
        let stretch = Stretch { turns: turns.made, documents: self.tally.documents, is_last: false };
        stretch.turns.iter().for_each(|turn| self.tally.count(turn));
        Ok(stretch)
    }

    /// Takes back the latest stretch, before which the tally was `tally`.
    pub fn retract(&mut self, stretch: &Stretch<'_>, tally: Tally) {
        for turn in &stretch.turns {
            if let Turn::Assistant(said) = turn {
                said.calls.iter().for_each(|call| _ = self.ids.remove(&*call.id));
            }
        }
        self.tally = tally;
    }
}

impl Tally {
    fn count(&mut self, turn: &Turn<'_>) {
        match turn {
            Turn::User(parts) => self.count_files(parts),
            Turn::Assistant(said) if said.calls.is_empty() => self.round_has_thoughts = None,
            Turn::Assistant(said) => _ = self.round_has_thoughts.get_or_insert(said.opaque.is_some()),
            Turn::Results(outcomes) => outcomes.iter().for_each(|outcome| self.count_files(&outcome.files)),
        }
    }

    fn count_files(&mut self, parts: &[Part<'_>]) {
        for part in parts {
            match part {
                Part::Text(_) => {}
                Part::Image(_) => self.images += 1,
                Part::Pdf(_) => self.documents += 1,
            }
        }
    }

    pub(super) fn extras(self) -> [(Extra, bool); 2] {
        [(Extra::Images, self.images > 0), (Extra::Pdfs, self.documents > 0)]
    }
}

struct Turns<'a, 'b> {
    rules: &'b Rules,
    /// The model whose reasoning goes back.
    model: Option<&'b str>,
    writes_calls: bool,
    loader: Loader<'b>,
    ids: &'b mut HashSet<String>,
    made: Vec<Turn<'a>>,
}

impl<'a> Turns<'a, '_> {
    async fn add(&mut self, message: &'a Message) -> Result<(), ModelError> {
        match message {
            Message::User { text, attachments } => {
                let mut parts = self.loader.parts(attachments).await?;
                if !is_blank(text) || parts.is_empty() {
                    parts.push(Part::Text(or_else(text, "(empty message)").into()));
                }
                self.add_user(parts);
            }
            Message::Assistant(reply) => self.add_reply(reply),
            Message::Results(results) if self.writes_calls => {
                let mut parts = Vec::new();
                for result in results {
                    parts.push(Part::Text(written_calls::write_result(result).into()));
                    parts.extend(self.loader.parts(&result.attachments).await?);
                }
                self.add_user(parts);
            }
            Message::Results(results) => self.add_results(results).await?,
        }
        Ok(())
    }

    fn add_user(&mut self, parts: Vec<Part<'a>>) {
        match self.made.last_mut() {
            Some(Turn::User(earlier)) if self.rules.merges_users => return earlier.extend(parts),
            Some(Turn::Results(_)) if self.rules.bridges_results => {
                self.made
                    .push(Turn::Assistant(Said { text: "I have the results.".into(), ..Said::default() }));
            }
            Some(Turn::User(_) | Turn::Assistant(_) | Turn::Results(_)) | None => {}
        }
        self.made.push(Turn::User(parts));
    }

    fn add_reply(&mut self, reply: &'a Reply) {
        let mut said = Said { text: reply.text.as_str().into(), ..Said::default() };
        for call in &reply.tool_calls {
            if self.writes_calls {
                append(&mut said.text, &written_calls::write_call(&call.name, &call.arguments));
                continue;
            }
            said.calls.push(Call {
                id: names::claim_id(&call.id, self.rules, self.ids),
                name: names::sent_name(&call.name, self.rules),
                arguments: if call.arguments.is_object() { &call.arguments } else { &NO_ARGUMENTS },
            });
        }
        let own = reply.opaque.as_ref().filter(|opaque| Some(&*opaque.model) == self.model);
        if let Some(opaque) = own.filter(|_| said.calls.len() == reply.tool_calls.len()) {
            (said.opaque, said.reasoning) = (Some(&opaque.data), &reply.reasoning);
        }
        self.made.push(Turn::Assistant(said));
    }

    async fn add_results(&mut self, results: &'a [ToolResult]) -> Result<(), ModelError> {
        let calls = if let Some(Turn::Assistant(said)) = self.made.last() { &said.calls[..] } else { &[] };
        let (mut outcomes, mut following) = (Vec::new(), Vec::new());
        for (call, result) in calls.iter().zip(results) {
            let (mut output, mut files) = (or_else(&result.output, "(no output)").into(), Vec::new());
            for part in self.loader.parts(&result.attachments).await? {
                match part {
                    Part::Text(text) => append(&mut output, &text),
                    Part::Image(_) | Part::Pdf(_) => files.push(part),
                }
            }
            if !files.is_empty() && !self.rules.files_in_results {
                following.push(Part::Text(format!("Files that the tool `{}` returned:", call.name).into()));
                following.append(&mut files);
            }
            let (id, name) = (call.id.clone(), call.name.clone());
            outcomes.push(Outcome { id, name, output, is_error: result.is_error, files });
        }
        self.made.push(Turn::Results(outcomes));
        if !following.is_empty() {
            self.add_user(following);
        }
        Ok(())
    }
}

fn or_else<'a>(text: &'a str, instead: &'a str) -> &'a str {
    if is_blank(text) { instead } else { text }
}
