//! Builds the context in which a call is judged and performed.

use std::{path::PathBuf, sync::Arc};

use pawl_core::{
    id::SessionId,
    journal::Journal,
    machine::Run,
    tool::{Progress, ToolContext},
};

use crate::{Engine, drive::Drive, gate::Gate};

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
            earliest_seq: 0,
            is_errand: false,
            assessed: Default::default(),
            intent: Default::default(),
            cancel: Default::default(),
            canvases: gate.session.canvases().clone(),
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
        if let Some(calls) = self.tape.state().run().map(Run::calls).filter(|calls| calls.are_errands()) {
            let tools =
                || Arc::new((*cx.tools).clone().with_unlisted(self.engine.errand_tools.iter().cloned()));
            (cx.tools, cx.is_errand) = (self.errand_tools.get_or_init(tools).clone(), calls.is_errand(id));
        }
        let makers: Vec<_> =
            self.tape.state().run().iter().flat_map(|run| run.calls().makers_of(id)).cloned().collect();
        async move {
            for maker in makers {
                (cx.is_errand, cx.tools) = match cx.tools.bind(&maker.name, &maker.arguments).await {
                    Ok(bound) => (bound.call.takes_data(), bound.call.tools().unwrap_or(cx.tools)),
                    Err(_) => (false, Arc::default()),
                };
            }
            cx
        }
    }
}
