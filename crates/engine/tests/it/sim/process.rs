//! One life of pawl in a world, and the user who gives it work.

use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use pawl_core::{
    CancellationToken,
    approval::{Answer, Decision, Verdict},
    event::{Caller, CancelReason, Event, Input, Limits, Outcome, Record, Resumer, RunStart, Topic},
    id::SessionId,
    journal::{Durability, Journal},
    message::ToolCall,
};
use pawl_engine::{Chain, Engine, Guard, Resumption, Route, Tape, Task, Update, Work};
use pawl_testkit::MemoryJournal;

use super::{
    Broken, Flaw, Tally, World,
    commands::Owner,
    journal::Disk,
    model::{self, Plan},
    tools,
    world::{Crash, Outside},
};

/// No run of the simulation comes near this many boundaries, unless it is stuck in a loop.
const MAX_BOUNDARIES: u64 = 100_000;

#[derive(Clone)]
pub struct Job {
    run: String,
    ask: Ask,
    turns: u64,
    /// After how many boundaries the user stops the run.
    stop_after: Option<u64>,
}

#[derive(Clone)]
enum Ask {
    Model(Plan),
    Tool(ToolCall),
}

impl Job {
    pub fn generate(number: u64, rng: &mut Rng) -> Self {
        let run = format!("r{number}");
        let ask = match rng.u8(..6) {
            0 => Ask::Tool(ToolCall { id: run.clone(), ..model::call(&run, rng) }),
            _ => Ask::Model(Plan::Work(number)),
        };
        let turns = if rng.u8(..6) == 0 { rng.u64(1..=2) } else { 50 };
        Self { run, ask, turns, stop_after: (rng.u8(..4) == 0).then(|| rng.u64(..40)) }
    }

    /// A run of 41 events a turn.
    pub fn reading(turns: u64) -> Self {
        Self { run: "reading".into(), ask: Ask::Model(Plan::Read(turns)), turns: u64::MAX, stop_after: None }
    }

    /// A run whose one request shows all that the model has been told.
    pub fn closing() -> Self {
        Self { run: "closing".into(), ..Self::reading(0) }
    }

    fn limits(&self) -> Limits {
        Limits { turns: self.turns, tokens: u64::MAX, ..Limits::default() }
    }

    fn task(&self) -> Task {
        let caller = Caller { principal: "owner".into(), device: "test".into() };
        let work = match &self.ask {
            Ask::Tool(call) => Work::Call { call: call.clone(), caller },
            Ask::Model(plan) => Work::Converse {
                recalled: Vec::new(),
                system: format!("{} turns", self.turns),
                facts: vec![(Topic::Date, self.run.clone())],
                input: Input { text: plan.words(), attachments: Vec::new(), caller, relayed: None },
                taint: None,
            },
        };
        let start = RunStart {
            principal: "owner".into(),
            allow: Vec::new(),
            afresh: false,
            agent: "a".into(),
            model: "m".into(),
            workspace: "/w".into(),
            limits: self.limits(),
            ..RunStart::default()
        };
        Task { run: self.run.clone(), start, work, durability: Durability::Synced }
    }
}

pub struct Process {
    pub journal: MemoryJournal,
    pub session: SessionId,
    pub flaw: Option<Flaw>,
    state: Mutex<State>,
}

pub struct State {
    pub outside: Outside,
    pub rng: Rng,
    pub reads_underway: u32,
    tally: Tally,
    copies: Option<Vec<World>>,
    boundaries: u64,
    /// The boundary at which the user stops a run, with its id and token.
    stop: Option<(u64, String, CancellationToken)>,
}

impl Process {
    pub fn new(World { journal, outside }: World, flaw: Option<Flaw>) -> Arc<Self> {
        let rng = Rng::with_seed(outside.seed << 32 | journal.written() as u64);
        let (reads_underway, tally, copies, boundaries, stop) = Default::default();
        let state = Mutex::new(State { outside, rng, reads_underway, tally, copies, boundaries, stop });
        Arc::new(Self { journal, session: "s".parse().unwrap(), flaw, state })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn world(&self) -> World {
        World {
            journal: self.journal.surviving(self.journal.written()),
            outside: self.state().outside.clone(),
        }
    }

    pub fn tally(&self) -> Tally {
        self.state().tally.clone()
    }

    pub fn count(&self, what: &'static str, count: impl TryInto<u64>) {
        self.state().tally.add(what, count.try_into().unwrap_or(u64::MAX));
    }

    /// Notes a breach instead of panicking, since the engine would take a tool's panic for its result.
    pub fn require(&self, holds: bool, promise: Broken, detail: impl FnOnce() -> String) {
        if !holds {
            let detail = detail();
            let State { outside, tally, .. } = &mut *self.state();
            let how = format!("seed {}: {}: {detail}", outside.seed, outside.story.join(", "));
            tally.broken.entry(promise).or_insert(how);
        }
    }

    /// From now on, keeps a copy of the world at each boundary.
    pub fn copy_worlds(&self) {
        self.state().copies = Some(Vec::new());
    }

    pub fn copies(&self) -> Vec<World> {
        self.state().copies.take().unwrap_or_default()
    }

    /// A moment at which the process may crash, or the user stop it.
    pub async fn boundary(&self, name: &str) {
        let copying = self.state().copies.is_some();
        let mut copy = copying.then(|| self.world());
        let stop = {
            let mut state = self.state();
            state.boundaries += 1;
            let now = state.boundaries;
            assert!(now < MAX_BOUNDARIES, "seed {}: the run never ends", state.outside.seed);
            if let Some(world) = &mut copy {
                world.outside.story.push(format!("{name} (boundary {now})"));
            }
            state.copies.iter_mut().for_each(|copies| copies.extend(copy.take()));
            state.stop.take_if(|(at, ..)| *at <= now)
        };
        match stop {
            Some((at, run, _)) if at.is_multiple_of(2) => {
                self.count("stops by request", 1);
                self.journal.request_stop(&self.session, &run).await.unwrap();
            }
            Some((.., token)) => {
                self.count("stops by token", 1);
                token.cancel();
            }
            None => {}
        }
    }

    /// Lets other work go first, a few times.
    pub async fn dawdle(&self) {
        let times = self.state().rng.u8(..3);
        for _ in 0..times {
            tokio::task::yield_now().await;
        }
    }

    pub async fn open(self: &Arc<Self>) -> Tape {
        Tape::open(Arc::new(Disk::new(self.clone())), self.session.clone()).await.unwrap()
    }

    /// Opens the session and runs `job`.
    pub async fn perform(self: &Arc<Self>, job: &Job) -> Tape {
        let mut tape = self.open().await;
        self.run(&mut tape, job).await;
        tape
    }

    /// Does one of the things that a user does after a crash, and then has the model look at the session.
    pub async fn go_on(self: &Arc<Self>, rng: &mut Rng) -> Tape {
        let (job, crash) = {
            let outside = &self.state().outside;
            (outside.job.clone().unwrap(), outside.last_crash.unwrap())
        };
        match crash {
            Crash::Kill => self.count("kills", 1),
            Crash::PowerCut { lost } => {
                self.count("power cuts", 1);
                self.count("power cuts that lost writes", lost > 0);
            }
        }
        let (mut tape, engine, cancel) = (self.open().await, self.engine(), CancellationToken::new());
        let mut watch = |update: Update<'_>| self.watch(update);
        let way = rng.choice(["went on by resume", "went on by new input", "went on by stop"]).unwrap();
        self.state().outside.story.push(way.into());
        self.count(way, tape.state().open_run().is_some());
        if way == "went on by stop" {
            engine.cancel_open_run(&mut tape, CancelReason::Stopped, &cancel, &mut watch).await.unwrap();
        } else if way == "went on by resume" {
            let limits = tape.state().run().map_or(job.limits(), |run| run.start().limits);
            let how = Resumption { by: Resumer::Person, limits };
            let resumed = engine.resume(&mut tape, how, &cancel, &mut watch).await.unwrap();
            if let Some(outcome) = resumed {
                self.count("waits that survived a crash", outcome.waiting.is_some());
                self.answer_all(&mut tape, outcome, &cancel).await;
            } else if tape.state().run().is_none_or(|run| run.id() != job.run) {
                self.run(&mut tape, &job).await;
            }
        }
        let closing = Job { run: format!("closing{}", tape.state().seq()), ..Job::closing() };
        self.run(&mut tape, &closing).await;
        tape
    }

    async fn run(self: &Arc<Self>, tape: &mut Tape, job: &Job) {
        let cancel = CancellationToken::new();
        self.count("direct calls", matches!(job.ask, Ask::Tool(_)));
        {
            let mut state = self.state();
            state.outside.job = Some(job.clone());
            state.stop =
                job.stop_after.map(|after| (state.boundaries + after, job.run.clone(), cancel.clone()));
        }
        let outcome = self.engine().run(tape, job.task(), &cancel, &mut |update| self.watch(update)).await;
        let finished = Event::RunFinished(self.answer_all(tape, outcome.unwrap(), &cancel).await);
        let kept = self.journal.has_synced(|record| record.run == job.run && record.event == finished);
        self.require(kept, Broken::AcknowledgedButLost, || format!("{finished:?} is not synced"));
        self.state().stop = None;
        self.boundary("after a run").await;
    }

    /// Answers and resumes for as long as the run waits.
    async fn answer_all(
        self: &Arc<Self>,
        tape: &mut Tape,
        mut outcome: Outcome,
        cancel: &CancellationToken,
    ) -> Outcome {
        let (engine, mut watch) = (self.engine(), |update: Update<'_>| self.watch(update));
        while let Some(waiting) = outcome.waiting {
            self.boundary("while a run waits").await;
            let verdict = if self.state().rng.u8(..3) == 0 { Verdict::Denied } else { Verdict::Approved };
            self.count(verdict.as_str(), 1);
            if verdict == Verdict::Approved {
                self.state().outside.approved.insert(waiting.prompt.lines().last().unwrap().into());
            }
            let caller = Caller { principal: "owner".into(), device: "test".into() };
            let decision = Decision { id: waiting.id, answer: Answer::once(verdict, ""), caller };
            engine.guard.decide(tape, decision, &mut watch).await.unwrap();
            let how = Resumption { by: Resumer::Answer, limits: tape.state().run().unwrap().start().limits };
            outcome = engine.resume(tape, how, cancel, &mut watch).await.unwrap().unwrap();
        }
        outcome
    }

    fn watch(&self, update: Update<'_>) {
        let Update::Recorded(record @ Record { event, .. }) = update else { return };
        if let Event::RunFinished(outcome) = event {
            self.count(outcome.status.as_str(), 1);
        }
        self.count("model retries", matches!(event, Event::ModelRetrying { .. }));
        if matches!(
            event,
            Event::InputReceived(_)
                | Event::CallRequested { .. }
                | Event::ApprovalRequested(_)
                | Event::ApprovalDecided(_)
                | Event::RunCancelling { .. }
                | Event::RunFinished(_)
        ) {
            self.state().outside.acknowledged.push(Arc::new(record.clone()));
        }
    }

    pub fn engine(self: &Arc<Self>) -> Engine {
        Engine {
            memorisers: Vec::new(),
            crew: None,
            errand_tools: Vec::new(),
            models: Chain {
                routes: vec![Route {
                    model: Arc::new(model::Generator(self.clone())),
                    facts: Default::default(),
                    health: Default::default(),
                }],
                retries: 2,
                ..Chain::default()
            },
            tools: Arc::new(tools::toolbox(self)),
            commands: Arc::new(Owner(self.clone())),
            trees: Arc::new(Owner(self.clone())),
            guard: Guard::default(),
            budgets: Vec::new(),
            services: Default::default(),
        }
    }
}
