//! Performs calls that the gate has started.
//!
//! Invariant: a call's intent is committed before it runs, and synced unless it only reads.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use pawl_core::{
    event::{EffectClass, Event, Finished},
    guardrail::Stage,
    hook::{Moment, Occasion, Use, from_a_hook},
    journal::StoreError,
    machine::Step,
    message::ToolCall,
    tool::{Call, MAX_INNER_CALLS, Output, ToolContext, ToolError},
};
use serde_json::Value;

use crate::{Guard, children::Parent, drive::Drive, output, underway::Parked};

const MAX_NESTING: usize = 4;
/// How long a call that has timed out may take to clean up.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Perform,
    Recover,
}

pub(crate) enum Returned {
    /// With the events that go before it.
    Finished(Finished, Vec<Event>),
    /// The call goes on, once this inner call has a result.
    Calls { maker: Finished, name: String, arguments: Value },
    /// The call is performed again, once it has what it waits for.
    Parked(Parked, Vec<Event>),
}

impl Drive<'_> {
    pub(crate) fn record(&mut self, mut finished: Finished, mut events: Vec<Event>) {
        if let Some(run) = self.tape.state().run() {
            // No model reads the result of a direct call.
            events.retain(|event| !(run.is_direct() && matches!(event, Event::Tainted { .. })));
            finished.output.extend(run.asking().remark(&finished.id));
            // The result of an inner call or an errand is a program's data, to which nothing may be added.
            if !run.calls().is_loose(&finished.id) {
                let after = events.iter().filter_map(|event| match event {
                    Event::Hooked(hooked) => Some(&hooked.reaction),
                    _ => None,
                });
                let said = run.calls().hooked(&finished.id).into_iter().chain(after);
                let words = said.flat_map(|reaction| reaction.blocked.iter().chain([&reaction.context]));
                for words in words.filter(|words| !words.is_empty()) {
                    finished.output += &format!("\n{}", from_a_hook(words).trim_end());
                }
            }
        }
        events.into_iter().for_each(|event| self.tape.stage(event));
        self.tape.stage(Event::ToolFinished(finished));
    }

    /// `maker` is the result that the call has if it may not go on.
    pub(crate) fn make_inner_call(&mut self, maker: Finished, name: String, mut arguments: Value) {
        let Some(run) = self.tape.state().run().filter(|run| run.cancelling().is_none() && !run.is_blocked())
        else {
            let output = "stopped part way, as the run is ending".into();
            return self.record(Finished { output, is_error: true, ..maker }, Vec::new());
        };
        if run.calls().makers_of(&maker.id).len() >= MAX_NESTING {
            let output = format!("stopped: calls may be made within one another only {MAX_NESTING} deep");
            return self.record(Finished { output, is_error: true, ..maker }, Vec::new());
        }
        let ids = (self.tape.state().seq() + 1..).map(|number| format!("inner_{number}"));
        let id = ids.into_iter().find(|id| run.calls().get(id).is_none()).unwrap_or_default();
        self.engine.guard.mask_arguments(&mut arguments);
        self.tape.stage(Event::CallMade { by: maker.id, call: ToolCall { id, name, arguments } });
    }
}

/// One stretch of one call, which goes on by itself beside the run.
pub(crate) struct Performance {
    pub mode: Mode,
    pub step: Step,
    pub guard: Arc<Guard>,
    pub timeout_s: Option<u64>,
    /// Whether the run is being cancelled, so that nothing may wait.
    pub is_ending: bool,
    /// For a call that delegates.
    pub parent: Option<Parent>,
}

impl Performance {
    pub async fn run(self, cx: ToolContext) -> Result<Returned, StoreError> {
        let Self { mode, step: Step { call, seq, started, inner }, guard, timeout_s, is_ending, parent } =
            self;
        let cx = ToolContext { seq, assessed: started.gate.memo, intent: started.intent, inner, ..cx };
        let timed = ToolContext { cancel: cx.cancel.child_token(), ..cx.clone() };
        let (mut arguments, mut events) = (Value::Null, Vec::new());
        let work = async {
            let acted = act(
                mode,
                started.effect,
                &call,
                &timed,
                guard.watches_for(Moment::AfterTool).then_some(&mut arguments),
            );
            let mut output = AssertUnwindSafe(acted)
                .catch_unwind()
                .await
                .unwrap_or_else(|_| Err(unknown()))
                .unwrap_or_else(Output::from);
            let Some((brief, parent)) = output.delegates.take().zip(parent) else { return Ok(Ok(output)) };
            let result;
            (result, events) = parent.delegate(*brief, &timed).await?;
            Ok::<_, StoreError>(result)
        };
        let alarm = async {
            if let Some(seconds) = timeout_s {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                timed.cancel.cancel();
            }
            std::future::pending().await
        };
        let worked = tokio::select! {
            biased;
            worked = work => worked?,
            never = alarm => never,
        };
        let mut output = match worked {
            Ok(output) => output,
            Err(parked) => return Ok(Returned::Parked(parked, events)),
        };
        if let Some(seconds) =
            timeout_s.filter(|_| output.is_error && timed.cancel.is_cancelled() && !cx.cancel.is_cancelled())
        {
            output =
                ToolError::new(format!("timed out after {seconds} s and was cancelled. Raise `timeout_s`"))
                    .into();
        }
        match (output.wants_host.take().filter(|_| cx.hosts.ask), output.sleeps_until) {
            (Some(host), _) => return Ok(Returned::Parked(Parked::Host(host), events)),
            (None, Some(_)) if is_ending => output = ToolError::new("cancelled").into(),
            (None, Some(time)) => return Ok(Returned::Parked(Parked::Until(time), events)),
            (None, None) => {}
        }
        let finished = Finished { id: call.id, name: started.name, ..Finished::default() };
        conclude(finished, output, events, (&cx, &guard), &arguments).await
    }
}

/// `arguments` gets those of the call as its tool takes them.
async fn act(
    mode: Mode,
    effect: EffectClass,
    call: &ToolCall,
    cx: &ToolContext,
    arguments: Option<&mut Value>,
) -> Result<Output, ToolError> {
    let bound = cx.tools.bind(&call.name, &call.arguments).await.map(|bound| {
        arguments.into_iter().for_each(|arguments| *arguments = bound.arguments(&cx.tools));
        bound.call
    });
    let call = bound.map_err(|error| if matches!(mode, Mode::Recover) { unknown() } else { error })?;
    let Some(seconds) = call.timeout_s() else { return perform(mode, effect, call, cx).await };
    let timed = ToolContext { cancel: cx.cancel.child_token(), ..cx.clone() };
    let alarm = async {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        timed.cancel.cancel();
        tokio::time::sleep(GRACE).await;
    };
    let done = tokio::select! {
        biased;
        done = perform(mode, effect, call, &timed) => Some(done),
        () = alarm => None,
    };
    let is_late = timed.cancel.is_cancelled() && !cx.cancel.is_cancelled();
    done.filter(|done| done.is_ok() || !is_late).unwrap_or_else(|| {
        let doubt =
            if effect == EffectClass::Read { "" } else { "; outcome unknown, so check before you repeat it" };
        Err(ToolError::new(format!("timed out after {seconds} s{doubt}")))
    })
}

async fn perform(
    mode: Mode,
    effect: EffectClass,
    call: Box<dyn Call>,
    cx: &ToolContext,
) -> Result<Output, ToolError> {
    match (mode, effect) {
        // A read has nothing to clean up, so it need not notice a cancellation by itself.
        (Mode::Perform, EffectClass::Read) => {
            let done = cx.cancel.run_until_cancelled(call.run(cx)).await;
            done.unwrap_or_else(|| Err(ToolError::new("cancelled")))
        }
        (Mode::Perform, EffectClass::Idempotent | EffectClass::Once) => call.run(cx).await,
        (Mode::Recover, _) => call.recover(cx).await,
    }
}

/// Makes a result of the output, as hooks and guardrails leave it.
async fn conclude(
    mut finished: Finished,
    mut output: Output,
    mut events: Vec<Event>,
    (cx, guard): (&ToolContext, &Guard),
    arguments: &Value,
) -> Result<Returned, StoreError> {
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
    events.extend(output.taints.take().map(|source| Event::Tainted { source }));
    finished.value = output.value.take();
    guard.mask_arguments(&mut finished.value);
    let mut is_changed = false;
    (finished.output, finished.blob) = output::fit(output, cx).await?;
    let call = Use { id: &finished.id, tool: &finished.name, arguments };
    let occasion = Occasion::AfterTool { call, output: &finished.output, is_error: finished.is_error };
    if let Some(mut hooked) = guard.fire(cx, occasion).await {
        if let Some(text) = hooked.reaction.output.take() {
            is_changed = true;
            (finished.output, finished.blob) = output::fit(Output::text(text), cx).await?;
        }
        events.push(Event::Hooked(hooked));
    }
    let screened = guard.screen(Stage::Results, &mut finished.output).await;
    if let Some(blocked) = screened.blocked() {
        finished.output = format!("the call ran, but its result was {blocked}");
        (finished.is_error, finished.blob, finished.attachments, finished.value) =
            (true, None, Vec::new(), Value::Null);
    }
    // It would hold the words that were changed.
    if let Some(fields) = finished.value.as_object_mut().filter(|_| is_changed || !screened.0.is_empty()) {
        fields.remove("answer");
    }
    events.extend(screened.0.into_iter().map(Event::Guarded));
    Ok(Returned::Finished(finished, events))
}

fn unknown() -> ToolError {
    ToolError::new(pawl_core::tool::OUTCOME_UNKNOWN)
}
