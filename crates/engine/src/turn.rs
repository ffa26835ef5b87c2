//! One request to a model, and what is made of its reply.

use pawl_core::{
    event::{Event, Spent},
    guardrail::Stage,
    id::SessionId,
    machine::{Run, Transcript},
    message::{Reply, Stop, Usage},
    model::{Delta, ModelError, Request},
};

use crate::{
    Route,
    drive::Drive,
    streaming::{Chunks, Relay},
    tape::now,
    watch::Update,
};

impl Drive<'_> {
    pub(crate) async fn ask_model(&mut self, route: &Route) -> Result<(Reply, Chunks), ModelError> {
        let (tape, watcher) = (&*self.tape, &mut *self.watcher);
        let transcript = tape.state().transcript();
        let descent = tape.state().run().and_then(|run| run.start().parent.as_ref());
        let request = Request {
            purpose: descent.and_then(|descent| descent.purpose.as_deref()).unwrap_or("turn"),
            session: tape.id(),
            system: &transcript.prompt().system,
            tools: &transcript.prompt().tools,
            messages: transcript.messages(),
            answer: tape.state().run().and_then(Run::answer_shape),
            blobs: &**tape.journal(),
            scratch: Some(tape.scratch()),
        };
        // What a guardrail may still block is shown to nobody.
        let held = self.engine.guard.watches(Stage::Output);
        let mut relay = Relay::new(&self.engine.guard.secrets, |delta| {
            watcher(Update::Streaming { session: tape.id(), run: tape.run_id(), delta });
        });
        let mut sink = |delta: Delta<'_>| {
            if !held {
                relay.push(delta);
            }
        };
        let reply = self.engine.models.ask(route, request, &mut sink).await?;
        Ok((reply, relay.finish()))
    }

    pub(crate) async fn stage_reply(&mut self, route: &Route, mut reply: Reply, chunks: Chunks) {
        let guard = &self.engine.guard;
        reply.tool_calls.iter_mut().for_each(|call| guard.mask_arguments(&mut call.arguments));
        guard.secrets.mask_in_place(&mut reply.reasoning);
        let screened = guard.screen(Stage::Output, &mut reply.text).await;
        if !screened.0.is_empty() {
            // These may hold the same words.
            (reply.reasoning, reply.opaque) = Default::default();
        }
        if screened.blocked().is_some() {
            reply.tool_calls.clear();
        }
        self.tape.reserve(reply.text.len() + reply.reasoning.len()).await;
        let state = self.tape.state();
        make_ids_unique(&mut reply, state.transcript(), state.seq() + 1);
        if reply.stop == Stop::End && !reply.tool_calls.is_empty() {
            reply.stop = Stop::ToolCalls;
        }
        let (model, request) = (route.model.id().to_owned(), state.transcript().digest().to_owned());
        let (usage, cost_usd) = (reply.usage, reply.cost_usd);
        self.tape.stage(Event::ModelReplied { model, request, reply, chunks });
        self.stage_spent(route, usage, cost_usd);
        screened.0.into_iter().for_each(|guarded| self.tape.stage(Event::Guarded(guarded)));
    }

    pub(crate) fn stage_spent(&mut self, route: &Route, usage: Usage, cost_usd: Option<f64>) {
        let Some(run) = self.tape.state().run() else { return };
        let ms = run.used().ms.saturating_sub(std::mem::replace(&mut self.billed_ms, run.used().ms));
        let spent = Spent {
            by: self.tape.id().root(),
            agent: run.start().agent.clone(),
            model: route.model.id().into(),
            usage,
            cost_usd,
            ms,
        };
        self.pot.iter().for_each(|pot| pot.add(usage.total(), cost_usd));
        self.tape.stage_shared(SessionId::of_spending(now()), Event::Spent(spent));
    }
}

/// Some servers give no call ids, or the same ones in every reply; others refuse such a history.
fn make_ids_unique(reply: &mut Reply, transcript: &Transcript, seq: u64) {
    let mut used = std::collections::HashSet::new();
    for (index, call) in reply.tool_calls.iter_mut().enumerate() {
        let mut fresh = format!("call_{seq}_{index}");
        if !transcript.remembers_calls() {
            call.id.clear();
        }
        while call.id.is_empty() || transcript.has_call(&call.id) || !used.insert(call.id.clone()) {
            call.id.clone_from(&fresh);
            fresh.push('x');
        }
    }
}
