//! The tokens and dollars of a run and all its children, as they are spent.
//!
//! It is only a cache: a process that takes the run up fills it again from the events.

use std::sync::{Mutex, PoisonError};

use pawl_core::{
    budget::{Budget, Measure, Used},
    machine::Run,
};

pub(crate) struct Pot {
    budgets: Vec<Budget>,
    used: Mutex<Used>,
}

impl Pot {
    pub fn of(run: &Run) -> Self {
        let is_shared = |budget: &Budget| matches!(budget.measure, Measure::Tokens | Measure::Usd);
        Self { budgets: run.start().limits.budgets().filter(is_shared).collect(), used: run.used().into() }
    }

    pub fn add(&self, tokens: u64, usd: Option<f64>) {
        *self.used.lock().unwrap_or_else(PoisonError::into_inner) +=
            Used { tokens, usd: usd.unwrap_or(0.0), ..Used::default() };
    }

    pub fn shares(&self) -> impl Iterator<Item = (Budget, f64)> {
        let used = *self.used.lock().unwrap_or_else(PoisonError::into_inner);
        self.budgets.iter().map(move |budget| (*budget, budget.share(used)))
    }
}
