//! Runs a workflow: which steps are under way, and what follows each.
//!
//! Invariant: a step that makes no call goes on only when its `step_started` comes back applied. So no call of
//! this module does more than one step's work, however long the workflow loops.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Action, Flow, MAX_ITEMS, Step,
    desk::{Desk, Order},
    quoting,
    report::{CUT, Fault, Report},
    template::{Fields, Results, Scope, as_text},
};
use crate::{delegation::Brief, event::Finished, model::ErrorKind};

/// How many items of a mapped step are under way at once, unless it says otherwise.
const CONCURRENCY: usize = 4;
const LONGEST_PAUSE_S: f64 = 3600.0;
/// The key of the outermost frame. The others have the id of the step that called them.
const ROOT: &str = "";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Graph {
    frames: BTreeMap<String, Frame>,
    /// By the id of their `step_started`.
    jobs: BTreeMap<String, Job>,
    /// Set once nothing is under way any more.
    ending: Option<Report>,
}

/// One run of one workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Frame {
    flow: Arc<Flow>,
    input: Arc<Value>,
    results: Arc<Results>,
    /// How often each step is under way.
    active: BTreeMap<String, u32>,
    /// For each join that waits, the steps that have led to it.
    arrived: BTreeMap<String, BTreeSet<String>>,
    entered: u64,
    /// The step that finished last.
    last: String,
    /// Once set, nothing further starts.
    fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Job {
    frame: String,
    step: String,
    item: Option<Item>,
    attempt: u32,
    state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    /// The job of the whole step.
    of: String,
    index: usize,
    value: Arc<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum State {
    Calling,
    /// Before the next attempt, after this fault.
    Pausing(Report),
    Known(Report),
    /// It calls a workflow with this input.
    Entering(Value),
    Inside,
    Mapping(Mapping),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Mapping {
    /// Those that have not started, the next one last.
    left: Vec<Value>,
    /// Of those that have.
    reports: Vec<Option<Report>>,
    running: usize,
    fault: Option<Fault>,
}

impl Graph {
    /// `results` are those of steps that were finished before.
    pub fn start(flow: Arc<Flow>, input: Value, results: Results, desk: &mut Desk) -> Self {
        let mut graph = Self { frames: BTreeMap::new(), jobs: BTreeMap::new(), ending: None };
        graph.open(ROOT, flow, input, results, desk);
        graph
    }

    pub fn ending(&self) -> Option<&Report> {
        self.ending.as_ref()
    }

    /// Why it fails, which is known while its other branches still finish.
    pub fn fault(&self) -> Option<&Fault> {
        self.frames.get(ROOT)?.fault.as_ref()
    }

    pub fn results(&self) -> Option<&Results> {
        self.frames.get(ROOT).map(|frame| &*frame.results)
    }

    /// Whether what the call is a part of has failed already.
    pub fn has_given_up(&self, call: &str) -> bool {
        self.jobs.get(call).is_some_and(|job| self.is_failing(job))
    }

    pub fn on_started(&mut self, id: &str, desk: &mut Desk) {
        let Some(job) = self.jobs.get_mut(id) else { return };
        match std::mem::replace(&mut job.state, State::Inside) {
            State::Known(report) => self.conclude(id, report, desk),
            State::Entering(input) => {
                if let Some(Action::Flow { flow, .. }) = step_of(&self.frames, job).map(|step| &step.action) {
                    self.open(id, flow.clone(), input, Results::default(), desk);
                }
            }
            state @ (State::Calling | State::Pausing(_) | State::Inside | State::Mapping(_)) => {
                job.state = state;
                self.fill(id, desk);
            }
        }
    }

    pub fn on_result(&mut self, finished: &Finished, desk: &mut Desk) {
        let Some(job) = self.jobs.get(&finished.id) else { return };
        if let State::Pausing(_) = job.state {
            let Some(mut job) = self.jobs.remove(&finished.id) else { return };
            desk.finish(&finished.id, &pause_label(&job), finished.is_error.then(|| finished.output.clone()));
            return match std::mem::replace(&mut job.state, State::Calling) {
                State::Pausing(report) if finished.is_error || self.is_failing(&job) => {
                    self.hand_on(job, report, desk)
                }
                _ => self.attempt(Job { attempt: job.attempt + 1, ..job }, desk),
            };
        }
        let asks = step_of(&self.frames, job).is_some_and(|step| matches!(step.action, Action::Ask(_)));
        let report = if asks { Report::of_question(finished) } else { Report::of_call(finished) };
        self.conclude(&finished.id, report, desk);
    }

    fn open(&mut self, key: &str, flow: Arc<Flow>, input: Value, results: Results, desk: &mut Desk) {
        let (active, arrived, entered, last, fault) = Default::default();
        let (input, results) = (Arc::new(input), Arc::new(results));
        self.frames.insert(
            key.into(),
            Frame { flow: flow.clone(), input, results, active, arrived, entered, last, fault },
        );
        flow.start.iter().for_each(|step| self.enter(key, step, desk));
        self.settle(key, desk);
    }

    fn enter(&mut self, key: &str, name: &str, desk: &mut Desk) {
        let Some(frame) = self.frames.get_mut(key).filter(|frame| frame.fault.is_none()) else { return };
        let flow = frame.flow.clone();
        let Some(step) = flow.steps.get(name) else { return };
        if frame.entered >= flow.max_steps {
            let message = format!(
                "workflow `{}` reached its limit of {} steps, before `{name}`. Mend its loop, or raise `max_steps`",
                flow.name, flow.max_steps
            );
            frame.fault = Some(Fault::lasting(ErrorKind::Limit, message));
            return;
        }
        frame.entered += 1;
        *frame.active.entry(name.into()).or_default() += 1;
        let job = Job { frame: key.into(), step: name.into(), item: None, attempt: 1, state: State::Calling };
        let Some(each) = &step.each else { return self.attempt(job, desk) };
        let state = match frame.scope(&job).list(each) {
            Ok(items) if items.len() > MAX_ITEMS => unfit(format!(
                "`each` gives {} items, and the limit is {MAX_ITEMS}; split the list",
                items.len()
            )),
            Ok(items) => {
                State::Mapping(Mapping { left: items.into_iter().rev().collect(), ..Mapping::default() })
            }
            Err(why) => unfit(why),
        };
        self.begin(Job { state, ..job }, None, desk);
    }

    fn attempt(&mut self, job: Job, desk: &mut Desk) {
        let Some((frame, step)) = self.frames.get(&job.frame).zip(step_of(&self.frames, &job)) else {
            return;
        };
        let (state, order) = prepare(step, &frame.scope(&job)).unwrap_or_else(|why| (unfit(why), None));
        self.begin(Job { state, ..job }, order, desk);
    }

    fn begin(&mut self, job: Job, order: Option<Order>, desk: &mut Desk) {
        let within = job.item.as_ref().map_or(job.frame.as_str(), |item| &item.of);
        let label = if matches!(job.state, State::Pausing(_)) { pause_label(&job) } else { label(&job) };
        let id = desk.start(&label, Some(within).filter(|key| *key != ROOT), job.attempt, order);
        self.jobs.insert(id, job);
    }

    /// Starts as many items of a mapped step as may run, and concludes it once none is left.
    fn fill(&mut self, id: &str, desk: &mut Desk) {
        loop {
            let is_failing = self.jobs.get(id).is_some_and(|job| self.is_failing(job));
            let Some(job) = self.jobs.get_mut(id) else { return };
            let room = step_of(&self.frames, job).and_then(|step| step.concurrency).unwrap_or(CONCURRENCY);
            let State::Mapping(mapping) = &mut job.state else { return };
            let may_start = mapping.running < room.max(1) && mapping.fault.is_none() && !is_failing;
            match mapping.left.pop_if(|_| may_start) {
                Some(value) => {
                    let item = Item { of: id.into(), index: mapping.reports.len(), value: Arc::new(value) };
                    mapping.reports.push(None);
                    mapping.running += 1;
                    let (frame, step) = (job.frame.clone(), job.step.clone());
                    self.attempt(
                        Job { frame, step, item: Some(item), attempt: 1, state: State::Calling },
                        desk,
                    );
                }
                None if mapping.running > 0 => return,
                None => {
                    let report = std::mem::take(mapping).report();
                    return self.conclude(id, report, desk);
                }
            }
        }
    }

    /// Ends one attempt.
    fn conclude(&mut self, id: &str, report: Report, desk: &mut Desk) {
        let Some(job) = self.jobs.remove(id) else { return };
        desk.finish(id, &label(&job), report.error());
        let is_mendable =
            report.fault.as_ref().is_some_and(|fault| fault.may_retry) && !self.is_failing(&job);
        let again = step_of(&self.frames, &job).filter(|step| is_mendable && job.attempt <= step.retries);
        match again.map(|step| step.retry_delay_s.filter(|seconds| *seconds > 0.0)) {
            Some(Some(first)) => {
                let seconds = (first * f64::from(job.attempt - 1).exp2()).min(LONGEST_PAUSE_S.max(first));
                self.begin(Job { state: State::Pausing(report), ..job }, Some(Order::pause(seconds)), desk);
            }
            Some(None) => self.attempt(Job { attempt: job.attempt + 1, ..job }, desk),
            None => self.hand_on(job, report, desk),
        }
    }

    /// Gives the last attempt's report to the mapped step or the workflow.
    fn hand_on(&mut self, job: Job, report: Report, desk: &mut Desk) {
        let Some(item) = &job.item else {
            let targets = self.frames.get_mut(&job.frame).map(|frame| frame.leave(&job, report));
            targets.into_iter().flatten().for_each(|target| self.enter(&job.frame, &target, desk));
            return self.settle(&job.frame, desk);
        };
        let keep_going = step_of(&self.frames, &job).is_some_and(|step| step.keep_going);
        if let Some(Job { state: State::Mapping(mapping), .. }) = self.jobs.get_mut(&item.of) {
            if let Some(fault) = report.fault.as_ref().filter(|_| !keep_going && mapping.fault.is_none()) {
                mapping.fault =
                    Some(Fault::lasting(fault.kind, format!("item {}: {}", item.index, fault.message)));
            }
            mapping.running -= 1;
            mapping.reports[item.index] = Some(report);
        }
        self.fill(&item.of, desk);
    }

    /// Starts the joins that are ready, and closes the frame once nothing of it is under way.
    fn settle(&mut self, key: &str, desk: &mut Desk) {
        while let Some(join) = self.frames.get_mut(key).and_then(Frame::take_ready_join) {
            self.enter(key, &join, desk);
        }
        let Some(frame) = self.frames.get_mut(key).filter(|frame| frame.active.is_empty()) else { return };
        let report = frame.close();
        if key == ROOT {
            self.ending = Some(report);
        } else {
            self.frames.remove(key);
            self.conclude(key, report, desk);
        }
    }

    /// Whether the job's mapped step or workflow, or one that called it, has failed.
    fn is_failing(&self, job: &Job) -> bool {
        let whole = job.item.as_ref().and_then(|item| self.jobs.get(&item.of));
        self.frames.get(&job.frame).is_some_and(|frame| frame.fault.is_some())
            || matches!(whole, Some(Job { state: State::Mapping(Mapping { fault: Some(_), .. }), .. }))
            || self.jobs.get(&job.frame).is_some_and(|caller| self.is_failing(caller))
    }
}

impl Frame {
    fn scope(&self, job: &Job) -> Scope {
        let item = job.item.as_ref().map(|item| (item.index, item.value.clone()));
        Scope {
            input: self.input.clone(),
            steps: self.results.clone(),
            item,
            attempt: job.attempt,
            takes_cuts: false,
        }
    }

    /// Notes the step's result, and gives the steps that follow at once.
    fn leave(&mut self, job: &Job, report: Report) -> Vec<String> {
        let (flow, name, fault) = (self.flow.clone(), &job.step, report.fault.clone());
        let count = self.results.0.get(name).and_then(|fields| fields.0.get("count")?.as_u64()).unwrap_or(0);
        let mut fields = report.into_fields();
        fields.insert("count".into(), (count + 1).into());
        Arc::make_mut(&mut self.results).0.insert(name.clone(), Arc::new(Fields(fields)));
        self.last.clone_from(name);
        self.active.entry(name.clone()).and_modify(|times| *times -= 1);
        self.active.retain(|_, times| *times > 0);
        let Some(step) = flow.steps.get(name).filter(|_| self.fault.is_none()) else { return Vec::new() };
        let targets = match way_on(step, fault, &self.scope(job)) {
            Ok(targets) => targets,
            Err(fault) => {
                let message = format!("step `{name}` failed: {}", fault.message);
                self.fault = Some(Fault { message, is_answer: false, ..fault });
                return Vec::new();
            }
        };
        let joins = |target: &&String| flow.steps.get(*target).is_some_and(|join| join.after.contains(name));
        for join in targets.iter().filter(joins) {
            self.arrived.entry(join.clone()).or_default().insert(name.clone());
        }
        targets.iter().filter(|target| !joins(target)).cloned().collect()
    }

    /// The steps that a join still waits for.
    fn missing<'a>(&'a self, join: &str) -> Vec<&'a String> {
        let awaited = self.flow.steps.get(join).into_iter().flat_map(|step| &step.after);
        awaited.filter(|step| self.arrived.get(join).is_none_or(|arrived| !arrived.contains(*step))).collect()
    }

    fn take_ready_join(&mut self) -> Option<String> {
        let is_partial = |join: &&String| self.flow.steps.get(*join).is_some_and(|step| step.partial);
        let is_hopeless = |join: &&String| {
            let may_come = self.flow.reach(self.active.keys().chain(self.arrived.keys()), Some(join));
            !self.missing(join).iter().any(|step| may_come.contains(step.as_str()))
        };
        let waiting = || self.arrived.keys().filter(|_| self.fault.is_none());
        let ready = waiting()
            .find(|join| self.missing(join).is_empty())
            .or_else(|| waiting().filter(is_partial).find(is_hopeless))
            // In a loop, joins may wait for one another.
            .or_else(|| waiting().find(is_partial).filter(|_| self.active.is_empty()))?
            .clone();
        self.arrived.remove(&ready);
        Some(ready)
    }

    fn close(&mut self) -> Report {
        if let (None, Some(join)) = (&self.fault, self.arrived.keys().next()) {
            let missing =
                Vec::from_iter(self.missing(join).iter().map(|step| format!("`{step}`"))).join(", ");
            let message = format!(
                "step `{join}` never ran, as {missing} did not lead to it. With `partial = true` it runs all the same"
            );
            self.fault = Some(Fault::lasting(ErrorKind::Tool, message));
        }
        let scope =
            Scope { input: self.input.clone(), steps: self.results.clone(), attempt: 1, ..Scope::default() };
        let last = |field| self.results.0.get(&self.last).and_then(|fields| fields.0.get(field)).cloned();
        let output = match self.flow.output.as_ref().filter(|_| self.fault.is_none()) {
            Some(shape) => scope.value(shape, false).unwrap_or_else(|why| {
                self.fault = Some(Fault::lasting(ErrorKind::Tool, format!("`output` failed: {why}")));
                Value::Null
            }),
            None => last("output").unwrap_or_default(),
        };
        Report { output, fault: self.fault.clone(), more: Map::new() }
            .cut_if(self.flow.output.is_none() && last(CUT).is_some())
    }
}

impl Mapping {
    fn report(self) -> Report {
        let reports = Vec::from_iter(self.reports.into_iter().flatten());
        let failed = reports.iter().filter(|report| report.fault.is_some()).count();
        let output = reports
            .iter()
            .map(|report| if report.fault.is_some() { Value::Null } else { report.output.clone() })
            .collect();
        let is_cut = reports.iter().any(|report| report.more.contains_key(CUT));
        let results = reports.into_iter().map(|report| Value::Object(report.into_fields())).collect();
        let unstarted =
            (!self.left.is_empty()).then(|| Fault::lasting(ErrorKind::Tool, "not all items were started"));
        let more = Map::from_iter([("results".into(), results), ("failed".into(), failed.into())]);
        Report { output, fault: self.fault.or(unstarted), more }.cut_if(is_cut)
    }
}

fn step_of<'a>(frames: &'a BTreeMap<String, Frame>, job: &Job) -> Option<&'a Step> {
    frames.get(&job.frame)?.flow.steps.get(&job.step)
}

fn label(job: &Job) -> String {
    job.item.as_ref().map_or_else(|| job.step.clone(), |item| format!("{}[{}]", job.step, item.index))
}

fn pause_label(job: &Job) -> String {
    format!("pause before {}", label(job))
}

fn unfit(why: String) -> State {
    State::Known(Fault::lasting(ErrorKind::Tool, why).into())
}

/// Fills the action's templates in.
fn prepare(step: &Step, scope: &Scope) -> Result<(State, Option<Order>), String> {
    let order = match &step.action {
        Action::Value(shape) => return Ok((State::Known(Report::of(scope.value(shape, false)?)), None)),
        Action::Flow { input, .. } => return Ok((State::Entering(scope.value(input, false)?), None)),
        Action::Prompt { text, agent, schema, worktree } => {
            let brief = Brief {
                agent: agent.clone(),
                schema: schema.clone(),
                worktree: *worktree,
                attach: true,
                ..Brief::new(scope.text(text)?)
            };
            Order::agent(&brief, step.timeout_s)
        }
        Action::Run(source) => Order::command(&quoting::command(source, scope)?, step.timeout_s),
        Action::Tool { name, arguments } => Order::tool(name, scope.value(arguments, true)?, step.timeout_s),
        Action::Ask(question) => Order::question(&scope.text(question)?, step.timeout_s),
        Action::Wait(seconds) => {
            let text = as_text(&scope.value(seconds, true)?);
            let seconds = text.trim().parse().ok().filter(|seconds: &f64| seconds.is_finite());
            Order::pause(seconds.ok_or_else(|| format!("`wait_s` is {text:?}, which is no number"))?)
        }
    };
    Ok((State::Calling, Some(order)))
}

/// Where a step leads, or the fault that nothing handles.
fn way_on<'a>(step: &'a Step, fault: Option<Fault>, scope: &Scope) -> Result<&'a [String], Fault> {
    for route in step.routes.iter().filter(|_| fault.as_ref().is_none_or(|fault| fault.is_answer)) {
        let broken =
            |when, why| Fault::lasting(ErrorKind::Tool, format!("the route `{when}` is broken: {why}"));
        if route.when.as_ref().map_or(Ok(true), |when| scope.holds(when).map_err(|why| broken(when, why)))? {
            return Ok(&route.to);
        }
    }
    fault.map_or(Ok(&step.next), |fault| step.on_failure.as_deref().ok_or(fault))
}
