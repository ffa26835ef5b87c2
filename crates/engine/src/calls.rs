//! Performs calls that the gate has started.
//!
//! Invariant: a call's intent is committed before it runs, and synced unless it only reads.

use std::{panic::AssertUnwindSafe, path::PathBuf, sync::Arc};

use futures_util::{FutureExt, StreamExt, stream};
use pawl_core::{
    event::{EffectClass, Event, Finished},
    guardrail::Stage,
    hook::{Moment, Occasion, Use, from_a_hook},
    id::SessionId,
    journal::{Durability, Journal, StoreError},
    machine::{Run, Step},
    message::ToolCall,
    tool::{MAX_INNER_CALLS, Output, Progress, ToolContext, ToolError},
};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::{Engine, Guard, drive::Drive, gate::Gate, output, watch::Update};

const MAX_PARALLEL: usize = 16;
const MAX_NESTING: usize = 4;
/// How many reports of progress may wait to be shown.
const MAX_UNSHOWN: usize = 256;

#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Perform,
    Recover,
}

enum Returned {
    /// With the events that go before it.
    Finished(Finished, Vec<Event>),
    /// The call goes on, once this inner call has a result.
    Calls { maker: Finished, name: String, arguments: Value },
    /// The call goes on, once a person has decided.
    WantsHost { call: String, host: String },
}

impl Engine {
    /// The context of a call that has not been assessed.
    pub(crate) fn context(
        &self,
        gate: &Gate<'_>,
        journal: Arc<dyn Journal>,
        session: SessionId,
        workspace: PathBuf,
    ) -> ToolContext {
        ToolContext {
            session,
            run: gate.session.run().map(|run| run.id().to_owned()).unwrap_or_default(),
            workspace,
            seq: 0,
            assessed: Default::default(),
            intent: Default::default(),
            cancel: Default::default(),
            inner: Vec::new(),
            progress: Progress::default(),
            tools: self.tools.clone(),
            blobs: journal,
            commands: self.commands.clone(),
            confinement: self.guard.confinement.clone(),
            policy: self.guard.policy.clone(),
            secrets: self.guard.secrets.clone(),
            services: self.services.clone(),
            planning: gate.is_planning(),
            hosts: gate.hosts(),
            scope: gate.session.run().map(Run::scope).unwrap_or_default(),
            taint: gate
                .session
                .taint()
                .source()
                .filter(|_| !gate.session.open_run().is_some_and(Run::is_direct)),
        }
    }
}

impl Drive<'_> {
    pub(crate) fn context(&self) -> ToolContext {
        let tape = &*self.tape;
        let workspace = tape.state().run().map(|run| run.start().workspace.clone()).unwrap_or_default();
        let cx = self.engine.context(&self.gate(), tape.journal().clone(), tape.id().clone(), workspace);
        ToolContext { cancel: self.cancel.clone(), ..cx }
    }

    /// The context of an open call. An inner call has the tools that its maker gives it.
    pub(crate) fn context_of(&self, id: &str) -> impl Future<Output = ToolContext> + use<> {
        let mut cx = self.context();
        let makers: Vec<_> =
            self.tape.state().run().iter().flat_map(|run| run.makers_of(id)).cloned().collect();
        async move {
            for maker in makers {
                cx.tools = match cx.tools.bind(&maker.name, &maker.arguments).await {
                    Ok(bound) => bound.call.tools().unwrap_or(cx.tools),
                    Err(_) => Arc::default(),
                };
            }
            cx
        }
    }

    /// Runs the steps side by side, and journals each result as it comes.
    pub(crate) async fn perform(&mut self, steps: Vec<(Mode, Step)>) -> Result<(), StoreError> {
        if steps.is_empty() {
            return Ok(());
        }
        let only_reads = steps.iter().all(|(_, step)| step.started.effect == EffectClass::Read);
        self.commit(if only_reads { Durability::Written } else { Durability::Synced }).await?;

        let (guard, (reports, mut reported)) = (&self.engine.guard, mpsc::channel(MAX_UNSHOWN));
        let mut calls = Vec::new();
        for (mode, step) in steps {
            let (id, reports, cx) = (step.call.id.clone(), reports.clone(), self.context_of(&step.call.id));
            // A report that nobody has room for is not worth holding the call up.
            let progress = Progress::new(move |text| drop(reports.try_send((id.clone(), text.to_owned()))));
            calls.push(async move { call(mode, step, ToolContext { progress, ..cx.await }, guard).await });
        }
        let mut results = stream::iter(calls).buffer_unordered(MAX_PARALLEL);
        loop {
            let returned = tokio::select! {
                biased;
                Some((call, text)) = reported.recv() => {
                    let (session, run, text) = (self.tape.id(), self.tape.run_id(), &guard.secrets.mask(&text));
                    // What a guardrail may still block is shown to nobody.
                    if !guard.watches(Stage::Results) {
                        (self.watcher)(Update::Progress { session, run, call: &call, text });
                    }
                    continue;
                }
                returned = results.next() => returned,
            };
            let Some(returned) = returned else { return Ok(()) };
            self.note_cancellation().await?;
            match returned? {
                Returned::Finished(finished, events) => self.record(finished, events).await?,
                // The call is still open, so it is made again, and finds itself cancelled.
                Returned::WantsHost { .. } if self.cancel.is_cancelled() => {}
                Returned::WantsHost { call, host } => self.ask_for_host(call, host).await?,
                Returned::Calls { maker, name, arguments } => {
                    self.make_inner_call(maker, name, arguments).await?
                }
            }
        }
    }

    async fn record(&mut self, mut finished: Finished, mut events: Vec<Event>) -> Result<(), StoreError> {
        if let Some(run) = self.tape.state().run() {
            // No model reads the result of a direct call.
            events.retain(|event| !(run.is_direct() && matches!(event, Event::Tainted { .. })));
            finished.output.extend(run.asking().remark(&finished.id));
            // The result of an inner call is a program's data, to which nothing may be added.
            if run.makers_of(&finished.id).is_empty() {
                let after = events.iter().filter_map(|event| match event {
                    Event::Hooked(hooked) => Some(&hooked.reaction),
                    _ => None,
                });
                let said = run.hooked(&finished.id).into_iter().chain(after);
                let words = said.flat_map(|reaction| reaction.blocked.iter().chain([&reaction.context]));
                for words in words.filter(|words| !words.is_empty()) {
                    finished.output += &format!("\n{}", from_a_hook(words).trim_end());
                }
            }
        }
        events.into_iter().for_each(|event| self.tape.stage(event));
        self.tape.stage(Event::ToolFinished(finished));
        self.commit(Durability::Written).await
    }

    /// `maker` is the result that the call has if it may not go on.
    async fn make_inner_call(
        &mut self,
        maker: Finished,
        name: String,
        mut arguments: Value,
    ) -> Result<(), StoreError> {
        let Some(run) = self.tape.state().run().filter(|run| run.cancelling().is_none() && !run.is_blocked())
        else {
            let output = "stopped part way, as the run is ending".into();
            return self.record(Finished { output, is_error: true, ..maker }, Vec::new()).await;
        };
        if run.makers_of(&maker.id).len() >= MAX_NESTING {
            let output = format!("stopped: calls may be made within one another only {MAX_NESTING} deep");
            return self.record(Finished { output, is_error: true, ..maker }, Vec::new()).await;
        }
        let ids = (self.tape.state().seq() + 1..).map(|number| format!("inner_{number}"));
        let id = ids.into_iter().find(|id| run.open_call(id).is_none()).unwrap_or_default();
        self.engine.guard.mask_arguments(&mut arguments);
        self.tape.stage(Event::CallMade { by: maker.id, call: ToolCall { id, name, arguments } });
        self.commit(Durability::Written).await
    }
}

async fn call(mode: Mode, step: Step, cx: ToolContext, guard: &Guard) -> Result<Returned, StoreError> {
    let Step { call, seq, started, inner } = step;
    let cx = ToolContext { seq, assessed: started.gate.memo, intent: started.intent, inner, ..cx };
    let mut arguments = Value::Null;
    let work = async {
        let bound = cx.tools.bind(&call.name, &call.arguments).await.map(|bound| {
            if guard.watches_for(Moment::AfterTool) {
                arguments = bound.arguments(&cx.tools);
            }
            bound.call
        });
        match (mode, started.effect) {
            // A read has nothing to clean up, so it need not notice a cancellation by itself.
            (Mode::Perform, EffectClass::Read) => {
                let done = cx.cancel.run_until_cancelled(bound?.run(&cx)).await;
                done.unwrap_or_else(|| Err(ToolError::new("cancelled")))
            }
            (Mode::Perform, EffectClass::Idempotent | EffectClass::Once) => bound?.run(&cx).await,
            (Mode::Recover, _) => bound.map_err(|_| unknown())?.recover(&cx).await,
        }
    };
    let done = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(unknown()));
    let mut output = done.unwrap_or_else(Output::from);
    if let Some(host) = output.wants_host.take().filter(|_| cx.hosts.ask) {
        return Ok(Returned::WantsHost { call: call.id, host });
    }
    let mut finished = Finished { id: call.id, name: started.name, ..Finished::default() };
    match output.calls.take() {
        Some((name, arguments)) if cx.inner.len() < MAX_INNER_CALLS => {
            return Ok(Returned::Calls { maker: finished, name, arguments });
        }
        Some(_) => {
            output = ToolError::new(format!(
                "stopped after {MAX_INNER_CALLS} inner calls, which is the most that one call may make"
            ))
            .into()
        }
        None => {}
    }
    (finished.is_error, finished.attachments) = (output.is_error, std::mem::take(&mut output.attachments));
    let mut events = Vec::from_iter(output.taints.take().map(|source| Event::Tainted { source }));
    (finished.output, finished.blob) = output::fit(output, &cx).await?;
    let call = Use { id: &finished.id, tool: &finished.name, arguments: &arguments };
    let occasion = Occasion::AfterTool { call, output: &finished.output, is_error: finished.is_error };
    if let Some(mut hooked) = guard.fire(&cx, occasion).await {
        if let Some(text) = hooked.reaction.output.take() {
            (finished.output, finished.blob) = output::fit(Output::text(text), &cx).await?;
        }
        events.push(Event::Hooked(hooked));
    }
    let screened = guard.screen(Stage::Results, &mut finished.output).await;
    if let Some(blocked) = screened.blocked() {
        finished.output = format!("the call ran, but its result was {blocked}");
        (finished.is_error, finished.blob, finished.attachments) = (true, None, Vec::new());
    }
    events.extend(screened.0.into_iter().map(Event::Guarded));
    Ok(Returned::Finished(finished, events))
}

fn unknown() -> ToolError {
    ToolError::new(pawl_core::tool::OUTCOME_UNKNOWN)
}
