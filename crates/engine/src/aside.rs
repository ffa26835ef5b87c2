//! A side request about a session that is at rest. It is paid for like any other, and changes no message.

use pawl_core::{
    CancellationToken,
    guardrail::Stage,
    journal::{Durability, StoreError},
    message::Message,
    model::{ErrorKind, ModelError, Request},
};

use crate::{Engine, Tape, summary::log};

impl Engine {
    /// Shows the preferred model the session's log, within half of its window, and gives the screened answer.
    pub async fn ask_about(
        &self,
        tape: &mut Tape,
        purpose: &str,
        system: &str,
    ) -> Result<Result<String, ModelError>, StoreError> {
        const UNKNOWN_WINDOW: u64 = 32_000;
        let (Some(route), Some(run)) = (self.models.routes.first(), tape.state().run()) else {
            return Ok(Err(ModelError::new(ErrorKind::Settings, "the session has had no run")));
        };
        let (workspace, transcript) = (run.start().workspace.clone(), tape.state().transcript());
        let room = route.facts.context_tokens.unwrap_or(UNKNOWN_WINDOW) / 2;
        let text = format!("<log>\n{}</log>", log(transcript, transcript.messages().len(), room));
        let (messages, session, blobs) =
            (&[Message::User { text, attachments: Vec::new() }], tape.id(), &**tape.journal());
        let request = Request::new(purpose, session, system, messages, blobs);
        let mut reply = match self.models.ask(route, request, &mut |_| {}).await {
            Ok(reply) => reply,
            Err(error) => {
                return Ok(Err(ModelError::new(error.kind, self.guard.secrets.mask(&error.message))));
            }
        };
        let mut unwatched = |_: crate::Update<'_>| {};
        let mut drive = self.drive(&workspace, tape, &CancellationToken::new(), &mut unwatched).await?;
        drive.billed_ms = drive.tape.state().run().map_or(0, |run| run.used().ms);
        drive.stage_spent(route, reply.usage, reply.cost_usd);
        drive.commit(Durability::Synced).await?;
        self.guard.secrets.mask_in_place(&mut reply.text);
        let blocked = self.guard.screen(Stage::Output, &mut reply.text).await.blocked();
        Ok(blocked.map_or(Ok(reply.text), |why| Err(ModelError::new(ErrorKind::Guardrail, why))))
    }
}
