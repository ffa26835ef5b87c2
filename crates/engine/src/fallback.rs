//! Gets a reply from the first model of the chain that gives one, trying each again while its failure may pass.
//!
//! Invariant: each wait, retry and switch is an event. The last model is asked whatever its breaker says.

use std::time::Duration;

use pawl_core::{
    event::{Event, Failure, Outcome, Status},
    journal::{Durability, StoreError},
    model::{ErrorKind, ModelError},
};

use crate::{Route, chain::Breaker, drive::Drive};

/// How often one turn is compacted further while the provider finds it too long.
const MAX_OVERFLOWS: u32 = 12;
const FIRST_WAIT: Duration = Duration::from_millis(500);
pub(crate) const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A provider that asks for a longer wait than this is not waited for.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

impl Drive<'_> {
    /// Stages a model's reply, or returns the outcome of a run that can't get one. Does neither when cancelled.
    pub(crate) async fn take_turn(&mut self) -> Result<Option<Outcome>, StoreError> {
        if let Some(stopped) = Box::pin(self.look_after_run()).await? {
            return Ok(Some(stopped));
        }
        let (chain, mut failures) = (&self.engine.models, Vec::<Failure>::new());
        for (place, route) in chain.routes.iter().enumerate() {
            let (id, is_last) = (route.model.id(), place + 1 == chain.routes.len());
            let (retries, patience) = match route.health.breaker(id) {
                _ if is_last => (chain.retries, LONGEST_RETRY_AFTER),
                Breaker::Closed => (chain.retries, LONGEST_BACKOFF),
                Breaker::Probing => (0, LONGEST_BACKOFF),
                Breaker::Open => continue,
            };
            if place != self.route {
                let from = chain.routes[std::mem::replace(&mut self.route, place)].model.id().into();
                self.tape.stage(Event::ModelSwitched {
                    from,
                    to: id.into(),
                    error: failures.last().cloned(),
                });
            }
            let Some(error) = self.try_route(route, retries, patience).await? else { return Ok(None) };
            // These say nothing of the provider.
            if !matches!(error.kind, ErrorKind::ContextOverflow | ErrorKind::Store) {
                route.health.failed(id, &error);
            }
            failures.push(Failure { kind: error.kind, message: error.message });
        }
        let kind = failures.last().map_or(ErrorKind::Settings, |last| last.kind);
        let messages: Vec<_> = failures.into_iter().map(|failure| failure.message).collect();
        let message =
            if messages.is_empty() { "this run has no model".into() } else { messages.join("\nThen ") };
        Ok(self.tape.state().run().map(|run| run.ended(Status::Failed, kind, message)))
    }

    /// Returns the error that it gave up on, if it did.
    async fn try_route(
        &mut self,
        route: &Route,
        retries: u32,
        patience: Duration,
    ) -> Result<Option<ModelError>, StoreError> {
        let cancel = self.cancel.clone();
        let (mut attempt, mut overflows) = (0, 0);
        Box::pin(self.make_room(route)).await?;
        loop {
            let throttle = route.health.reserve();
            if !throttle.is_zero() {
                let model = route.model.id().into();
                self.pause(Event::ModelThrottled { model, wait_ms: throttle.as_millis() as u64 }, throttle)
                    .await?;
            }
            self.commit(Durability::Written).await?;
            let mut error = match cancel.run_until_cancelled(self.ask_model(route)).await {
                None => return Ok(None),
                Some(Ok((reply, chunks))) => {
                    route.health.succeeded(route.model.id());
                    Box::pin(self.stage_reply(route, reply, chunks)).await;
                    return Ok(None);
                }
                Some(Err(error)) => error,
            };
            self.engine.guard.secrets.mask_in_place(&mut error.message);
            if error.kind == ErrorKind::ContextOverflow
                && overflows < MAX_OVERFLOWS
                && Box::pin(self.shrink(route)).await?
            {
                overflows += 1;
                continue;
            }
            if cancel.is_cancelled() {
                return Ok(None);
            }
            attempt += 1;
            let wait = match wait_before_retry(&error, attempt, retries, patience) {
                Ok(wait) => wait,
                Err(message) => return Ok(Some(ModelError { message, ..error })),
            };
            let error = Failure { kind: error.kind, message: error.message };
            self.pause(Event::ModelRetrying { attempt, wait_ms: wait.as_millis() as u64, error }, wait)
                .await?;
        }
    }

    async fn pause(&mut self, why: Event, wait: Duration) -> Result<(), StoreError> {
        self.tape.stage(why);
        self.commit(Durability::Written).await?;
        self.cancel.run_until_cancelled(tokio::time::sleep(wait)).await;
        Ok(())
    }
}

/// How long to wait after the `attempt`th failure, or what to tell the user on giving up.
pub(crate) fn wait_before_retry(
    error: &ModelError,
    attempt: u32,
    retries: u32,
    patience: Duration,
) -> Result<Duration, String> {
    match error.retry_after {
        _ if !error.retryable || retries == 0 => Err(error.to_string()),
        _ if attempt > retries => Err(format!("{error} (tried {attempt} times)")),
        Some(asked) if asked > patience => {
            Err(format!("{error} (the provider asks to wait {} seconds)", asked.as_secs()))
        }
        // Jitter only ever adds to what the provider asked for.
        Some(asked) => Ok(asked + FIRST_WAIT.mul_f64(fastrand::f64() / 2.0)),
        None => {
            let full = FIRST_WAIT.saturating_mul(2u32.saturating_pow(attempt - 1)).min(LONGEST_BACKOFF);
            Ok(full.mul_f64(0.5 + fastrand::f64() / 2.0))
        }
    }
}
