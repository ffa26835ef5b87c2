//! The owner of commands and of the workspace's baseline. It keeps the promises of [`Commands`], and no more.

use std::{path::Path, sync::Arc, time::Duration};

use pawl_core::{
    BoxFuture, CancellationToken,
    commands::{Commands, Job, JobState, Jobs, Report, Supervised},
    event::{EffectClass, TreeChanges},
    id::SessionId,
    journal::Blobs,
    trees::Trees,
};

use super::{Process, world::Claim};

pub struct Owner(pub Arc<Process>);

impl Owner {
    /// Forgets ended jobs, so that a result which the engine had not synced by now is lost.
    fn drop_ended(&self, job: &Job) {
        self.0.state().outside.claims.iter_mut().for_each(|((session, number), claim)| {
            if claim.state != JobState::Running && *session == job.session && *number < job.keep_from {
                claim.state = JobState::Unknown;
            }
        });
    }

    fn settle(&self, of: &SessionId, chosen: impl Fn(u64, &Claim) -> bool, state: JobState) {
        let outside = &mut self.0.state().outside;
        for ((session, number), claim) in &mut outside.claims {
            if claim.state == JobState::Running && session == of && chosen(*number, claim) {
                claim.state = state;
                outside.witnessed.insert(claim.tag.clone(), state);
            }
        }
    }

    fn start(&self, job: &Job) {
        self.drop_ended(job);
        self.0.take_effect(&job.command, (&job.session, job.number), EffectClass::Once);
        let claim = Claim { run: job.run.clone(), tag: job.command.clone(), state: JobState::Running };
        let outside = &mut self.0.state().outside;
        outside.witnessed.insert(claim.tag.clone(), claim.state);
        outside.claims.insert((job.session.clone(), job.number), claim);
    }

    async fn between_boundaries(&self, name: &str, effect: impl FnOnce()) {
        self.0.boundary(&format!("before {name}")).await;
        effect();
        self.0.boundary(&format!("after {name}")).await;
    }
}

impl Commands for Owner {
    fn protection(&self) -> pawl_core::commands::Protection {
        pawl_core::commands::Protection::Full
    }

    fn halt(&self) -> Supervised<'_, usize> {
        unreachable!()
    }

    fn epoch<'a>(&'a self, session: &'a SessionId) -> Supervised<'a, String> {
        let outside = &self.0.state().outside;
        let epoch = format!("{} {:?}", outside.reboots, outside.releases.get(session));
        Box::pin(async move { Ok(epoch) })
    }

    fn run<'a>(&'a self, job: &'a Job, cancel: &'a CancellationToken) -> Supervised<'a, Report> {
        Box::pin(async move {
            let process = &self.0;
            let report = |command, state| Report {
                number: job.number,
                command,
                state,
                output: None,
                gap: None,
                findings: None,
            };
            let key = (job.session.clone(), job.number);
            let claimed = process.state().outside.claims.contains_key(&key);
            if claimed {
                process.count("commands joined", 1);
            } else if self.epoch(&job.session).await? != job.epoch {
                process.count("commands lost", 1);
                return Ok(report(job.command.clone(), JobState::Unknown));
            } else if cancel.is_cancelled() {
                return Ok(report(job.command.clone(), JobState::NeverStarted));
            } else {
                self.start(job);
            }
            process.boundary("while a command runs").await;
            process.dawdle().await;
            process.count("commands ended", cancel.is_cancelled());
            let status = process.state().rng.i32(0..256);
            let end = if cancel.is_cancelled() { JobState::Ended } else { JobState::Exited(status) };
            self.settle(&job.session, |number, _| number == job.number, end);
            let Claim { tag, state, .. } = process.state().outside.claims[&key].clone();
            Ok(report(tag, state))
        })
    }

    fn background<'a>(&'a self, _: &'a SessionId) -> Supervised<'a, Vec<Report>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn watch<'a>(&'a self, _: &'a SessionId, _: u64, _: Duration) -> Supervised<'a, Option<Report>> {
        Box::pin(async { Ok(None) })
    }

    fn end<'a>(&'a self, session: &'a SessionId, which: Jobs<'a>) -> Supervised<'a, ()> {
        let chosen =
            move |number, claim: &Claim| which == Jobs::Number(number) || which == Jobs::OfRun(&claim.run);
        Box::pin(async move {
            self.between_boundaries("ending commands", || self.settle(session, chosen, JobState::Ended))
                .await;
            Ok(())
        })
    }

    fn release<'a>(&'a self, session: &'a SessionId) -> Supervised<'a, ()> {
        let release = move || {
            let outside = &mut self.0.state().outside;
            outside.claims.retain(|(of, _), claim| of != session || claim.state == JobState::Running);
            *outside.releases.entry(session.clone()).or_default() += 1;
        };
        Box::pin(async move {
            self.between_boundaries("releasing commands", release).await;
            Ok(())
        })
    }

    fn forget<'a>(&'a self, session: &'a SessionId) -> Supervised<'a, ()> {
        self.settle(session, |_, _| true, JobState::Ended);
        Commands::release(self, session)
    }
}

impl Trees for Owner {
    fn remember<'a>(&'a self, _: &'a SessionId, _: &'a Path) -> BoxFuture<'a, ()> {
        Box::pin(self.0.boundary("at the baseline"))
    }

    fn changes<'a>(&'a self, _: &'a SessionId, _: &'a Path, _: &'a dyn Blobs) -> BoxFuture<'a, TreeChanges> {
        Box::pin(async move {
            self.0.boundary("at the comparison").await;
            TreeChanges::default()
        })
    }

    fn release<'a>(&'a self, _: &'a SessionId) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}
