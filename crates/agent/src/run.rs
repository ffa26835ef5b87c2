//! From a task to a run: the session's lease, the agent, its model and its prompt.

use std::sync::Arc;

use pawl_core::{
    event::{Caller, Input, Relayed, RunStart},
    flow::Method,
    inbox::{Manner, Queued},
    journal::{Durability, Journal},
    machine::Transcript,
    memory::Scope,
    message::ToolCall,
};
use pawl_engine::{Tape, UNTRUSTED, Work};
use serde_json::Value;

use crate::{
    Error, Pawl, Prepared, RunResult, Task, attachments,
    inbox::Submission,
    prepared::Plan,
    random::{random_id, random_session},
    skills::Expansion,
    task::What,
};

impl Pawl {
    /// Runs a task until it ends, or waits for a person.
    pub async fn run(&self, task: impl Into<Task>) -> Result<RunResult, Error> {
        Box::pin(self.prepare(task.into())).await?.finish().await
    }

    /// Does everything that can fail before a run starts. A model may be downloaded here.
    pub async fn prepare(&self, task: Task) -> Result<Prepared, Error> {
        self.check_switch().await?;
        task.schema.iter().try_for_each(check_schema)?;
        let session = task.session.clone().unwrap_or_else(random_session);
        if let Some(remote) = &self.remote {
            let after = remote.last(&session).await?.map_or(0, |last| last.seq);
            let run = remote.send(&Submission::of_task(task, session.clone())?).await?;
            return Ok(self.follow(session, run, after));
        }
        let tape = self.tape(&session).await?;
        self.prepare_in(tape, task, None).await
    }

    /// `queued` is the task as the inbox has it, with its id, its stored files and its caller.
    pub(crate) async fn prepare_in(
        &self,
        tape: Tape,
        task: Task,
        queued: Option<Queued>,
    ) -> Result<Prepared, Error> {
        let Manner { agent: name, model, plan, approve } = task.manner.clone();
        let chosen = (model.is_some() || approve.is_some()).then(|| Box::new(task.manner));
        let (run, stored, caller, relayed) = match (queued, task.guest) {
            (Some(Queued { id, input, .. }), _) => (id, input.attachments, input.caller, input.relayed),
            (None, None) => (random_id(16), Vec::new(), self.caller.clone(), None),
            (None, Some(guest)) if guest.eq_ignore_ascii_case(pawl_core::access::OWNER) => {
                return Err(Error::usage(
                    "a guest can't be named `owner`; put a prefix before your users' names",
                ));
            }
            (None, Some(guest)) => {
                crate::access::check_principal(&guest)?;
                let relayed = Relayed { from: guest.clone(), taint: Some(format!("a message from {guest}")) };
                (random_id(16), Vec::new(), Caller { principal: guest, ..self.caller.clone() }, Some(relayed))
            }
        };
        let (principal, allow, afresh) = (caller.principal.clone(), task.allow, task.afresh);
        let latest = tape.state().run().map(|run| run.start().agent.clone());
        let name = name.or(latest).unwrap_or_else(|| "default".into());
        let agent = self.settings.agent(&name)?;
        let workspace = self.workspace_of(agent)?;
        let tools = self.toolbox(&self.settings, &name, &workspace).await?;
        let settings = self.model_settings(agent, model.as_deref());
        let mut limits = self.settings.limits;
        limits.approve = approve.map_or(limits.approve, |tier| tier.min(limits.approve));

        let mut engine = self.engine(&self.settings, &workspace, tools).await?;
        Arc::make_mut(&mut engine.guard.policy).approve = limits.approve;
        self.fit_to_chat(&mut engine, task.chat.as_deref()).await;

        let mut schema = task.schema;
        let conduct = self.conduct(task.way, task.goal, &mut schema, plan, &engine.tools)?;
        let converses = conduct.as_ref().is_none_or(|conduct| conduct.method.converses());
        let flow = conduct
            .as_ref()
            .and_then(|conduct| if let Method::Flow(flow) = &conduct.method { Some(flow) } else { None });
        let mut wants = Vec::new();
        let work = match task.what {
            What::Prompt(text) if let Some(flow) = flow => {
                check_size(&text)?;
                let files = attachments::load(task.attachments, &engine.guard).await?;
                let goal = conduct.as_ref().and_then(|conduct| conduct.goal.as_ref());
                engine.models = self.chain_for(flow, goal, &settings).await?;
                let attachments =
                    [stored, attachments::store(files, &*self.journal().await?, tape.id()).await?].concat();
                let taint = (!engine.guard.trusted && !attachments.is_empty()).then(|| UNTRUSTED.into());
                let (system, facts, recalled) = Default::default();
                Work::Converse {
                    system,
                    facts,
                    recalled,
                    input: Input { text, attachments, caller, relayed },
                    taint,
                }
            }
            What::Prompt(text) => {
                check_prompt(&text)?;
                // A slash command makes calls in the name of whoever typed it.
                let expansion = match relayed {
                    Some(_) => Expansion { text, wants: Vec::new(), is_strangers: false },
                    None => self.expand(text, &workspace, tape.id()).await?,
                };
                let text = expansion.text;
                wants = expansion.wants;
                let files = attachments::load(task.attachments, &engine.guard).await?;
                engine.models = self.chain(&self.settings, &settings).await?;
                let attachments =
                    [stored, attachments::store(files, &*self.journal().await?, tape.id()).await?].concat();
                let (system, from_project) = self
                    .system_prompt(
                        &self.settings,
                        &name,
                        &workspace,
                        (&engine.tools, &engine.models),
                        task.chat.as_deref(),
                    )
                    .await?;
                let tainted = !engine.guard.trusted
                    && (from_project || expansion.is_strangers || !attachments.is_empty());
                let facts = crate::prompt::facts(&workspace, engine.models.id(), task.chat.as_deref());
                let scope = Scope { principal: principal.clone(), ..self.scope(Some(name.clone()), false)? };
                let blank = Transcript::default();
                let known = if afresh { &blank } else { tape.state().transcript() };
                let recalled = self.recall(&engine, agent, &scope, &text, known).await;
                let input = Input { text, attachments, caller, relayed };
                Work::Converse { system, facts, recalled, input, taint: tainted.then(|| UNTRUSTED.into()) }
            }
            What::Call { tool, arguments } => {
                let text = if let Value::String(text) = arguments { text } else { arguments.to_string() };
                Work::Call { call: ToolCall::parse(random_id(10), tool, &text), caller }
            }
        };
        let model = engine.models.id().into();
        // Words about a plan that is still open don't accept it.
        let plan = plan
            || tape.state().open_run().is_some_and(|run| run.is_planning())
                && matches!(work, Work::Converse { .. });
        let (plan, conduct) = (plan && converses, conduct.map(Arc::new));
        let start = RunStart {
            principal,
            agent: name,
            model,
            workspace,
            limits,
            plan,
            schema,
            chosen,
            conduct,
            parent: None,
            allow,
            afresh,
            chat: task.chat,
            gathered: task.gathered,
        };
        let task = pawl_engine::Task { run, start, work, durability: Durability::Synced };
        Ok(self.prepared(tape, Plan::Start(engine, Box::new(task), wants)))
    }
}

pub(crate) fn check_schema(schema: &Value) -> Result<(), Error> {
    pawl_engine::can_check().map_err(Error::usage)?;
    pawl_engine::check_schema(schema).map_err(|fault| {
        Error::usage(format!(
            "the schema is no valid JSON Schema: {fault}. It can't refer to other documents"
        ))
    })
}

pub(crate) fn check_prompt(text: &str) -> Result<(), Error> {
    if text.trim().is_empty() {
        return Err(Error::usage(
            "the task is empty; say what to do, as in: pawl run \"explain this project\"",
        ));
    }
    check_size(text)
}

pub(crate) fn check_size(text: &str) -> Result<(), Error> {
    if text.len() > Task::MAX_PROMPT {
        let limit = Task::MAX_PROMPT >> 20;
        return Err(Error::usage(format!(
            "the task is over {limit} MiB; save it as a file and ask pawl to read that"
        )));
    }
    Ok(())
}
