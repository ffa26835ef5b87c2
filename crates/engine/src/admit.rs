//! Acts on what the gate decides: starts a call, answers it with a refusal, or asks a person.

use pawl_core::{
    approval::About,
    event::{EffectClass, Event, Finished, Started},
    hook::Occasion,
    id::SessionId,
    journal::StoreError,
    message::ToolCall,
    tool::ToolContext,
};

use crate::{
    drive::Drive,
    gate::{Gate, Judgement, Refusal},
    standing,
};

impl Drive<'_> {
    pub(crate) fn gate(&self) -> Gate<'_> {
        let (guard, session) = (&self.engine.guard, self.tape.state());
        Gate { guard, session, workspace: &self.workspace, halted: self.switch.halted }
    }

    /// Cancels the run if the kill switch is on.
    pub(crate) async fn check_switch(&mut self) -> Result<(), StoreError> {
        standing::refresh(&**self.tape.journal(), &SessionId::of_switch(), &mut self.switch).await?;
        if self.switch.halted {
            self.cancel.cancel();
        }
        Ok(())
    }

    /// Starts the reads at the front of `calls` together, or one call that changes something.
    /// A refused call is answered on the spot.
    pub(crate) async fn admit(&mut self, calls: Vec<ToolCall>) -> Result<(), StoreError> {
        let mut reading = false;
        for call in calls {
            let cx = self.context_of(&call.id).await;
            // A hook must see the workspace as the call will find it, and may take long.
            if reading && self.engine.guard.hooks.is_some() && !only_reads(&call, &cx).await {
                break;
            }
            let Some((call, judgement)) = self.judge(call, &cx, !reading).await? else { break };
            let (bound, gate) = match judgement {
                Judgement::Run(bound, gate) => (bound, gate),
                Judgement::Ask(..) if reading => break,
                Judgement::Ask(ruling, question) => {
                    return self.ask(question, ruling.rule, ruling.grants).await;
                }
                Judgement::Refuse(refusal) => {
                    self.refuse(call, refusal);
                    continue;
                }
            };
            let effect = bound.call.effect();
            if reading && effect != EffectClass::Read {
                break;
            }
            let intent = match bound.call.prepare(&ToolContext { assessed: gate.memo.clone(), ..cx }).await {
                Ok(intent) => intent,
                Err(error) => {
                    self.refuse(call, Refusal { taints: gate.taints, ..Refusal::wrong(error) });
                    continue;
                }
            };
            if let Some(run) =
                self.tape.state().run().filter(|run| intent.unlisted_files && !run.is_scanning())
            {
                self.engine.trees.remember(self.tape.id(), &run.start().workspace).await;
            }
            self.tape.stage(Event::ToolStarted(Started {
                id: call.id,
                name: bound.name,
                effect,
                gate,
                intent,
            }));
            if effect != EffectClass::Read {
                break;
            }
            reading = true;
        }
        Ok(())
    }

    /// Gives the hooks their say, and then the call as they left it with what the gate makes of that.
    /// `None` if the run is ending.
    #[expect(clippy::redundant_closure, reason = "a variant's constructor is not generic over its lifetime")]
    async fn judge(
        &mut self,
        mut call: ToolCall,
        cx: &ToolContext,
        would_ask: bool,
    ) -> Result<Option<(ToolCall, Judgement)>, StoreError> {
        if self.tape.state().run().is_some_and(|run| run.hooked(&call.id).is_none()) {
            self.fire_on(&call, cx, |call| Occasion::BeforeTool(call)).await?;
        }
        let mut may_tell = would_ask;
        loop {
            let run = self.tape.state().run().filter(|run| !run.is_blocked() && !self.cancel.is_cancelled());
            let Some(current) = run.and_then(|run| run.open_call(&call.id)) else { return Ok(None) };
            call = current.clone();
            let judgement = self.gate().judge(&call, cx).await;
            let asks = matches!(&judgement, Judgement::Ask(_, question) if matches!(question.about, About::Call { .. }));
            if !(asks
                && std::mem::take(&mut may_tell)
                && self.fire_on(&call, cx, |call| Occasion::Asking(call)).await?)
            {
                return Ok(Some((call, judgement)));
            }
        }
    }

    fn refuse(&mut self, ToolCall { id, name, .. }: ToolCall, Refusal { rule, why, taints, .. }: Refusal) {
        taints.into_iter().for_each(|source| self.tape.stage(Event::Tainted { source }));
        let output = self.engine.guard.secrets.mask(&why).into_owned();
        self.tape.stage(Event::ToolFinished(Finished {
            id,
            name,
            output,
            is_error: true,
            refused_by: rule,
            ..Finished::default()
        }));
    }
}

async fn only_reads(call: &ToolCall, cx: &ToolContext) -> bool {
    cx.bind(call).await.is_ok_and(|bound| bound.call.effect() == EffectClass::Read)
}
