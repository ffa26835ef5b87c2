//! Fires the user's hooks and journals what they said. The machine and the gate act on that record.
//!
//! Invariant: what leads to a hook is committed before it runs. A crash before its answer is committed runs it again.

use pawl_core::{
    event::{Event, Outcome, Status},
    hook::{Hooked, Moment, Occasion, Reaction, Setting, Use},
    journal::{Durability, StoreError},
    machine::Run,
    message::ToolCall,
    tool::ToolContext,
};

use crate::{Guard, drive::Drive};

impl Guard {
    /// `None` if no hook matched, or the run was cancelled meanwhile.
    pub(crate) async fn fire(&self, cx: &ToolContext, occasion: Occasion<'_>) -> Option<Hooked> {
        let hooks = self.hooks.as_ref().filter(|hooks| hooks.watch(occasion.moment()))?;
        let setting = Setting {
            session: &cx.session,
            run: &cx.run,
            agent: cx.scope.agent.as_deref().unwrap_or_default(),
            workspace: &cx.workspace,
            planning: cx.planning,
        };
        let mut reaction = cx.cancel.run_until_cancelled(hooks.fire(setting, occasion)).await??;
        let Reaction { blocked, ask, halt, output, context, notices, arguments, allow: _ } = &mut reaction;
        let texts = [blocked, ask, halt, output].into_iter().flatten().chain([context]).chain(notices);
        texts.for_each(|text| self.secrets.mask_in_place(text));
        arguments.iter_mut().for_each(|arguments| self.mask_arguments(arguments));
        let (call, tool) = occasion.call().map(|call| (call.id.into(), call.tool.into())).unzip();
        Some(Hooked { on: occasion.moment(), call, tool, reaction })
    }

    pub(crate) fn watches_for(&self, moment: Moment) -> bool {
        self.hooks.as_ref().is_some_and(|hooks| hooks.watch(moment))
    }
}

impl Drive<'_> {
    /// Says whether the hooks objected.
    pub(crate) async fn fire(&mut self, occasion: Occasion<'_>) -> Result<bool, StoreError> {
        // A child's run is a part of its parent's, so it has no start, message or end of its own.
        let is_child = self.tape.state().run().is_some_and(|run| run.start().parent.is_some());
        let moment = occasion.moment();
        if !self.engine.guard.watches_for(moment)
            || is_child && ![Moment::BeforeTool, Moment::Compact].contains(&moment)
        {
            return Ok(false);
        }
        self.commit(Durability::Written).await?;
        let Some(hooked) = self.engine.guard.fire(&self.context(), occasion).await else { return Ok(false) };
        let objected = hooked.reaction.blocked.is_some() || hooked.reaction.halt.is_some();
        self.tape.stage(Event::Hooked(hooked));
        Ok(objected)
    }

    /// Fires hooks about a call that has not started, unless its arguments are wrong. Says whether any ran.
    pub(crate) async fn fire_on(
        &mut self,
        call: &ToolCall,
        cx: &ToolContext,
        is_asking: bool,
    ) -> Result<bool, StoreError> {
        if !self.engine.guard.watches_for(Moment::BeforeTool) {
            return Ok(false);
        }
        let Ok(bound) = cx.bind(call).await else { return Ok(false) };
        let before = self.tape.state().seq();
        let call = Use { id: &call.id, tool: &bound.name, arguments: &bound.arguments(&cx.tools) };
        self.fire(if is_asking { Occasion::Asking(call) } else { Occasion::BeforeTool(call) }).await?;
        Ok(self.tape.state().seq() > before)
    }

    /// Says whether a hook sends the run back to work.
    pub(crate) async fn fire_on_answer(&mut self, outcome: &Outcome) -> Result<bool, StoreError> {
        let sent_back = |drive: &Self| drive.tape.state().run().map_or(0, Run::times_sent_back);
        if outcome.status != Status::Completed || self.tape.state().run().is_some_and(Run::is_direct) {
            return Ok(false);
        }
        let before = sent_back(self);
        self.fire(Occasion::Finish { text: &outcome.text, again: before > 0 }).await?;
        Ok(sent_back(self) > before)
    }
}
