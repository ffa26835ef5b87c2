//! One reply: one run of the program, in an empty private folder.

use std::{
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use pawl_core::{
    BoxFuture,
    message::{Message, Reply, Usage},
    model::{Model, ModelError, Request, Sink},
};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{
    Options,
    child::Child,
    draft::{Draft, Progress},
    failure::Failure,
    program::{Job, Program},
    prompt::{self, Prompt},
    resume::{Kept, Ticket},
};

/// How long a program that has replied gets to save its session and exit.
const GRACE: Duration = Duration::from_secs(10);

pub struct Subscription {
    pub program: &'static Program,
    pub executable: PathBuf,
    /// The model, unless the program chooses.
    pub name: Option<String>,
    pub options: Options,
    pub catalog: OnceCell<Value>,
}

impl Model for Subscription {
    fn id(&self) -> &str {
        &self.options.id
    }

    fn reply<'a>(&'a self, request: Request<'a>, sink: Sink<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            self.converse(request, sink).await.map_err(|failure| failure.into_error(self.id(), self.program))
        })
    }
}

impl Subscription {
    async fn converse(&self, request: Request<'_>, sink: Sink<'_>) -> Result<Reply, Failure> {
        let ticket = Ticket::of(&self.folder("tickets")?, self.id(), request);
        let mut resumed = ticket.as_ref().map(Ticket::take).transpose()?.flatten();
        let mut draft = loop {
            let mut draft = Draft::new(sink);
            let session = resumed.as_ref().map(|(kept, _)| kept.session.as_str());
            let messages = resumed.as_ref().map_or(request.messages, |(_, new)| new);
            match self.run(&request, session, messages, &mut draft).await {
                Err(failure) if session.is_some() && failure.is_unexplained() && draft.is_untouched() => {}
                Err(failure) => return Err(failure),
                Ok(()) => break draft,
            }
            resumed = None;
        };
        // Made-up results stay in the program's session, though pawl drops them.
        let session = draft.session.take().filter(|_| !draft.text.contains("<tool_result"));
        let kept = session.map(|session| Kept { session, usage: draft.usage });
        let mut reply = draft.into_reply(request.tools);
        if let Some((before, _)) = resumed.filter(|_| self.program.counts_whole_session) {
            reply.usage = since(before.usage, reply.usage);
        }
        if let Some((ticket, kept)) = ticket.zip(kept) {
            ticket.leave(&kept, &mut reply);
        }
        Ok(reply)
    }

    async fn run(
        &self,
        request: &Request<'_>,
        session: Option<&str>,
        messages: &[Message],
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let scratch = tempfile::tempdir_in(self.folder("scratch")?)?;
        let prompt = Prompt::of(messages, request.blobs, self.program.takes_pdfs).await;
        let job = Job {
            model: self,
            system: prompt::system(request),
            prompt: prompt.map_err(Failure::Attachment)?,
            session,
            scratch: scratch.path(),
            catalog: self.catalog.get_or_try_init(|| self.read_catalog(scratch.path())).await?,
        };
        let (mut command, mut input) = (self.command()?, tempfile::tempfile_in(&scratch)?);
        input.write_all((self.program.prepare)(&job, &mut command)?.as_bytes())?;
        input.rewind()?;
        command.stdin(input);
        let mut child = Child::start(command, scratch.path())?;
        while !matches!(draft.progress, Progress::Finished | Progress::CutOff) {
            let Some(line) = child.line(self.options.idle_timeout).await? else {
                return Err(child.failure());
            };
            if let Ok(event) = serde_json::from_slice(&line) {
                (self.program.read)(&event, draft)?;
            }
            // A session other than the one asked for lacks the earlier messages.
            if session.is_some_and(|asked| draft.session.as_ref().is_some_and(|own| own != asked)) {
                return Err(Failure::Reported { status: None, words: "it resumed another session".into() });
            }
        }
        let exit = async {
            while child.line(GRACE).await?.is_some() {}
            Ok::<_, Failure>(())
        };
        if draft.progress == Progress::CutOff
            || !matches!(tokio::time::timeout(GRACE, exit).await, Ok(Ok(())))
        {
            draft.session = None;
        }
        if let Some(usage) = self.program.saved_usage.and_then(|read| read(scratch.path())) {
            draft.usage = usage;
        }
        Ok(())
    }

    async fn read_catalog(&self, scratch: &Path) -> Result<Value, Failure> {
        let Some(arguments) = self.program.catalog else { return Ok(Value::Null) };
        let mut command = self.command()?;
        command.args(arguments).stdin(Stdio::null());
        let (mut child, mut output) = (Child::start(command, scratch)?, Vec::new());
        while let Some(line) = child.line(self.options.idle_timeout).await? {
            output.extend(line);
        }
        serde_json::from_slice(&output).map_err(|_| child.failure())
    }

    /// The folder is always the same one, since a program may file its sessions by it.
    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(&self.executable);
        command.env_clear().envs(&self.options.environment).current_dir(self.folder("empty")?);
        Ok(command)
    }

    pub fn folder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.options.folder.join(name);
        pawl_paths::make_folder(&path)?;
        Ok(path)
    }
}

fn since(before: Usage, now: Usage) -> Usage {
    Usage {
        input_tokens: now.input_tokens.saturating_sub(before.input_tokens),
        cached_tokens: now.cached_tokens.saturating_sub(before.cached_tokens),
        cache_write_tokens: now.cache_write_tokens.saturating_sub(before.cache_write_tokens),
        output_tokens: now.output_tokens.saturating_sub(before.output_tokens),
    }
}
