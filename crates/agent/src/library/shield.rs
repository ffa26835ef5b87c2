//! Stands between pawl and each part that a program gives it.
//!
//! Invariant: such a part's panic is the failure of one call, and no memory reaches a reader that it is not for.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use pawl_core::{
    BoxFuture,
    channel::{self, Called, Channel, Fault, Habits, Inbound, Offered, Once, Outgoing, Part, Place, Taken},
    flow::Assignment,
    memory::{Note, Scope},
    message::Reply,
    model::{ErrorKind, Model, ModelError, Request, Sink},
    retrieval::{Embedded, Embedder, Purpose},
    tool::ToolError,
};
use pawl_flow::{Plan, Planner};
use pawl_memory::{Answered, Excerpt, Knowledge, Memory, Search};
use serde_json::Value;

/// For a memory or a source of knowledge, which every run may wait for at its start.
const PATIENCE: Duration = Duration::from_secs(30);
/// For a request of a channel, which may carry a file. Later messages to its chat wait for it.
const CHAT_PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Shielded<T>(pub T);

/// `None` if it panics, whether in making the future or in running it.
pub(super) async fn caught<F: Future>(call: impl FnOnce() -> F) -> Option<F::Output> {
    AssertUnwindSafe(async { call().await }).catch_unwind().await.ok()
}

/// The error says how `part` failed to answer.
async fn within<F: Future>(
    patience: Duration,
    part: &str,
    call: impl FnOnce() -> F,
) -> Result<F::Output, String> {
    match tokio::time::timeout(patience, caught(call)).await {
        Ok(done) => done.ok_or_else(|| panicked(part)),
        Err(_) => Err(format!("the program's {part} did not answer in {} s", patience.as_secs())),
    }
}

/// The panic's own words may hold anything, and the program's hook has had them.
fn panicked(part: &str) -> String {
    format!("the program's {part} has panicked")
}

fn answered<'a, T: 'a>(part: &'a str, call: impl FnOnce() -> Answered<'a, T> + Send + 'a) -> Answered<'a, T> {
    Box::pin(async { within(PATIENCE, part, call).await.map_err(ToolError::new)? })
}

fn called<'a, T: 'a>(call: impl FnOnce() -> Called<'a, T> + Send + 'a) -> Called<'a, T> {
    Box::pin(async { within(CHAT_PATIENCE, "channel", call).await.map_err(Fault::Passing)? })
}

fn lasting(part: &str) -> ModelError {
    ModelError { retryable: false, ..ModelError::new(ErrorKind::Server, panicked(part)) }
}

impl<T: Model> Model for Shielded<T> {
    fn id(&self) -> &str {
        self.0.id()
    }

    fn reply<'a>(&'a self, request: Request<'a>, sink: Sink<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(
            async move { caught(move || self.0.reply(request, sink)).await.ok_or_else(|| lasting("model"))? },
        )
    }

    fn context_tokens(&self) -> BoxFuture<'_, Option<u64>> {
        Box::pin(async { caught(|| self.0.context_tokens()).await.flatten() })
    }
}

impl<T: Embedder> Embedder for Shielded<T> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn embed<'a>(&'a self, texts: &'a [String], purpose: Purpose) -> Embedded<'a> {
        Box::pin(
            async move { caught(|| self.0.embed(texts, purpose)).await.ok_or_else(|| lasting("embedder"))? },
        )
    }
}

impl<T: Planner> Planner for Shielded<T> {
    fn plan<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Plan, ToolError>> {
        Box::pin(async {
            caught(|| self.0.plan(assignment)).await.ok_or_else(|| ToolError::new(panicked("planner")))?
        })
    }
}

impl<T: Knowledge> Knowledge for Shielded<T> {
    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Excerpt>> {
        answered("source of knowledge", move || self.0.search(search))
    }
}

impl<T: Memory> Memory for Shielded<T> {
    fn write(&self, note: Note) -> Answered<'_, String> {
        answered("memory", || self.0.write(note))
    }

    fn list<'a>(&'a self, reader: &'a Scope) -> Answered<'a, Vec<Note>> {
        Box::pin(async { Ok(seen_by(reader, answered("memory", || self.0.list(reader)).await?).collect()) })
    }

    fn get<'a>(&'a self, reader: &'a Scope, id: &'a str) -> Answered<'a, Option<Note>> {
        Box::pin(async { Ok(seen_by(reader, answered("memory", || self.0.get(reader, id)).await?).next()) })
    }

    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Note>> {
        Box::pin(async move {
            let found = answered("memory", move || self.0.search(search)).await?;
            Ok(seen_by(search.reader, found).take(search.limit).collect())
        })
    }

    fn forget<'a>(&'a self, note: &'a Note, by: &'a str) -> Answered<'a, ()> {
        answered("memory", || self.0.forget(note, by))
    }

    fn may_hold<'a>(&'a self, reader: &'a Scope) -> Answered<'a, bool> {
        answered("memory", || self.0.may_hold(reader))
    }
}

fn seen_by(reader: &Scope, notes: impl IntoIterator<Item = Note>) -> impl Iterator<Item = Note> {
    notes.into_iter().filter(|note| note.scope.meets(reader))
}

/// Where a method that returns at once panics, the trait's default stands in.
impl<T: Channel> Channel for Shielded<T> {
    fn habits(&self) -> Habits {
        std::panic::catch_unwind(AssertUnwindSafe(|| self.0.habits())).unwrap_or_default()
    }

    fn parts(&self, markdown: &str, with_buttons: bool) -> Vec<Part> {
        std::panic::catch_unwind(AssertUnwindSafe(|| self.0.parts(markdown, with_buttons)))
            .unwrap_or_else(|_| Part::whole(markdown))
    }

    // The router gives it a task of its own.
    fn listen<'a>(&'a self, sink: &'a dyn channel::Sink, cursor: Value) -> BoxFuture<'a, Fault> {
        Box::pin(async move { self.0.listen(&Strict(sink), cursor).await })
    }

    fn send<'a>(&'a self, to: &'a Place, message: Outgoing<'a>, once: Once<'a>) -> Called<'a, String> {
        called(move || self.0.send(to, message, once))
    }

    fn edit<'a>(&'a self, at: &'a Place, message: &'a str, part: &'a Part) -> Called<'a, ()> {
        called(|| self.0.edit(at, message, part))
    }

    fn show_typing<'a>(&'a self, at: &'a Place, message: &'a str) -> Called<'a, ()> {
        called(|| self.0.show_typing(at, message))
    }

    fn download<'a>(&'a self, file: &'a Offered) -> Called<'a, Vec<u8>> {
        called(|| self.0.download(file))
    }
}

/// The router passes over a place that it can't write, which a program would take for a message that was kept.
struct Strict<'a>(&'a dyn channel::Sink);

impl channel::Sink for Strict<'_> {
    fn take(&self, inbound: Inbound) -> Called<'_, Taken> {
        if inbound.place.is_valid() {
            return self.0.take(inbound);
        }
        let place = pawl_core::text::one_line(&inbound.place.to_string(), 80);
        let why = format!(
            "{place:?} can't name a chat; use ids of ASCII letters, digits and `-_.+` that end in a letter or digit"
        );
        Box::pin(async { Err(Fault::Refused(why)) })
    }

    fn bounce<'a>(&'a self, key: &'a str, why: Fault) -> Called<'a, ()> {
        self.0.bounce(key, why)
    }

    fn keep(&self, cursor: Value) -> Called<'_, ()> {
        self.0.keep(cursor)
    }

    fn connected(&self) {
        self.0.connected();
    }
}
