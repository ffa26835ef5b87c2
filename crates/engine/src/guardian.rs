//! Before each turn: stops a run at the day's or the month's budget, and tells the model what it should know.

use pawl_core::{
    event::{Event, Outcome, Status},
    journal::{Durability, StoreError},
    message::Message,
    model::ErrorKind,
};

use crate::drive::Drive;

/// The share of a budget at which the model and the user are warned.
const WARN_AT: f64 = 0.8;

impl Drive<'_> {
    /// Returns the outcome of a run that may take no further turn.
    pub(crate) async fn look_after_run(&mut self) -> Result<Option<Outcome>, StoreError> {
        if !self.engine.budgets.is_empty() {
            self.commit(Durability::Written).await?;
        }
        let mut standing = self.ledger.shares(self.engine, &**self.tape.journal()).await?;
        let state = self.tape.state();
        let Some(run) = state.open_run() else { return Ok(None) };
        if let Some((budget, _)) = standing.iter().find(|(_, share)| *share >= 1.0) {
            return Ok(Some(run.ended(Status::Stopped, ErrorKind::Limit, budget.reached())));
        }
        let own = run.start().limits.budgets().filter(|own| standing.iter().all(|(budget, _)| budget != own));
        standing.extend(Vec::from_iter(own.map(|budget| (budget, budget.share(run.used())))));
        let near =
            standing.iter().filter(|(budget, share)| *share >= WARN_AT && !run.was_hinted(&budget.key()));
        let mut hints: Vec<_> = near
            .map(|(budget, share)| {
                (
                    budget.key(),
                    format!(
                        "The run is at {:.0}% of {budget}. Finish what matters most",
                        (share * 100.0).floor()
                    ),
                )
            })
            .collect();
        // After a hint the last message is another, so a resumed run gives none twice.
        if let Some(Message::Results(_)) = state.transcript().messages().last() {
            hints.extend(run.rut().hint().map(|(about, text)| (about.into(), text.into())));
            hints.extend(self.recall_mends().await?);
        }
        hints.into_iter().for_each(|(about, text)| self.tape.stage(Event::Hinted { about, text }));
        Ok(None)
    }
}
