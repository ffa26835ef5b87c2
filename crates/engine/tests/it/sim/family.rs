//! The simulation for runs with steps and children. These have the real tools for delegating and posting.
//!
//! Invariant: what a run does follows from its seed alone. So a run that was only killed must end with exactly the
//! effects of one that was left in peace.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fastrand::Rng;
use pawl_core::{
    BoxFuture, CancellationToken,
    approval::{Answer, Decision, Verdict},
    delegation::{Brief, POSTING, Role},
    event::{Caller, CancelReason, Event, Input, Limits, Outcome, Record, Resumer, RunStart, Status},
    flow::{Conduct, Member, Method, Team},
    id::SessionId,
    journal::{Durability, Journal},
    machine::Session,
    message::{Message, Reply, ToolCall, Usage},
    model::{Model, ModelError, Request, Sink},
    policy::Tier,
    toolbox::Toolbox,
};
use pawl_engine::{Crew, Engine, Outfit, Resumption, Tape, Task, Work, check_requests, read_until};
use pawl_flow::{Step, Workflow};
use serde_json::{Value, json};

use super::{Broken, Flaw, Process, Tally, World, model::is_valid, runtime, tools::Kind};

const LIMITS: Limits =
    Limits { turns: 50, tokens: u64::MAX, seconds: None, usd: None, approve: Tier::T2, sandbox: true };
const KINDS: [Kind; 4] = [Kind::Idempotent, Kind::Traceable, Kind::Command, Kind::Guarded];
/// One recovery in this many is itself crashed.
const RECRASH_ONE_IN: u32 = 100;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Workflow,
    Children,
    Team,
}

/// Crashes the run at one in `sample` of its boundaries.
pub fn simulate(shape: Shape, seeds: impl Iterator<Item = u64>, sample: u32, flaw: Option<Flaw>) -> Tally {
    let runtime = runtime();
    seeds.map(|seed| runtime.block_on(crash(shape, seed, sample, flaw))).fold(Tally::default(), Tally::and)
}

async fn crash(shape: Shape, seed: u64, sample: u32, flaw: Option<Flaw>) -> Tally {
    let (mut rng, first) = (Rng::with_seed(seed), Process::new(World::new(seed), flaw));
    first.copy_worlds();
    let (tape, outcome) = go_on(&first, shape, false).await;
    first.require(outcome.status == Status::Completed, Broken::WorkLeftOut, || format!("{outcome:?}"));
    let whole = BTreeSet::from_iter(first.state().outside.effects.keys().cloned());
    let mut moments = Vec::from_iter(first.copies().into_iter().map(|world| (world, 1)));
    audit(&first, &tape, &outcome, &whole).await;
    let mut tally = first.tally();
    while let Some((moment, crashes)) = moments.pop() {
        for world in Vec::from_iter(moment.crashes().filter(|_| rng.u32(..sample) == 0)) {
            let next = Process::new(world, flaw);
            next.count("crash points", 1);
            next.count("crashes during recovery", crashes > 1);
            if crashes < 3 && rng.u32(..RECRASH_ONE_IN) == 0 {
                next.copy_worlds();
            }
            let (tape, outcome) = go_on(&next, shape, rng.u8(..5) == 0).await;
            moments.extend(next.copies().into_iter().map(|world| (world, crashes + 1)));
            audit(&next, &tape, &outcome, &whole).await;
            tally = tally.and(next.tally());
        }
    }
    tally
}

/// Starts the run or takes it up, and says yes to all that it asks; or else stops it.
async fn go_on(process: &Arc<Process>, shape: Shape, stops: bool) -> (Tape, Outcome) {
    let (mut tape, engine, cancel) = (process.open().await, engine(process), CancellationToken::new());
    let caller = Caller { principal: "owner".into(), device: "test".into() };
    if tape.state().run().is_none() {
        let seed = process.state().outside.seed;
        let input =
            Input { text: "job:root".into(), attachments: Vec::new(), caller: caller.clone(), relayed: None };
        let work = Work::Converse {
            system: "s".into(),
            facts: Vec::new(),
            recalled: Vec::new(),
            input,
            taint: None,
        };
        let conduct = method(shape, seed).map(|method| Arc::new(Conduct { method, ..Conduct::default() }));
        let start = RunStart {
            principal: "owner".into(),
            allow: Vec::new(),
            afresh: false,
            agent: "a".into(),
            workspace: "/w".into(),
            limits: LIMITS,
            conduct,
            ..RunStart::default()
        };
        let task = Task { run: "r".into(), start, work, durability: Durability::Synced };
        engine.run(&mut tape, task, &cancel, &mut |_| {}).await.unwrap();
    } else if stops {
        engine.cancel_open_run(&mut tape, CancelReason::Stopped, &cancel, &mut |_| {}).await.unwrap();
    }
    while let Some(outcome) = tape.state().open_run().map(|run| run.outcome()) {
        if let Some(waiting) = outcome.waiting {
            process.boundary("while a run waits").await;
            process.count("approvals of children", waiting.prompt.starts_with("Sub-agent"));
            process.state().outside.approved.insert(waiting.prompt.lines().last().unwrap().into());
            let decision = Decision {
                id: waiting.id,
                answer: Answer::once(Verdict::Approved, ""),
                caller: caller.clone(),
            };
            engine.guard.decide(&mut tape, decision, &mut |_| {}).await.unwrap();
        }
        engine
            .resume(&mut tape, Resumption { by: Resumer::Person, limits: LIMITS }, &cancel, &mut |_| {})
            .await
            .unwrap();
    }
    let outcome = tape.state().run().unwrap().outcome();
    (tape, outcome)
}

fn method(shape: Shape, seed: u64) -> Option<Method> {
    let mut rng = Rng::with_seed(seed);
    let mut effect = |tag: &str| Step::tool(rng.choice(KINDS).unwrap().name(), json!({ "tag": tag }));
    let members = ["lead", "a", "b", "c"].map(|name| Member::new(name, "")).to_vec();
    match shape {
        Shape::Children => None,
        Shape::Team => {
            Some(Method::Team(Team { name: "t".into(), members, max_handoffs: 2, max_messages: 100 }))
        }
        Shape::Workflow => {
            let called = Workflow::new("called").step("one", effect("one/{{ input }}"));
            let flow = Workflow::new("w")
                .step(
                    "loop",
                    effect("loop/{{ steps.loop.count | default(0) }}")
                        .route("steps.loop.count < 2", ["loop"])
                        .next("left")
                        .next("right")
                        .next("ask"),
                )
                .step(
                    "left",
                    Step::tool(Kind::Command.name(), json!({ "tag": "left/{{ item }}" }))
                        .each(json!([1, 2, 3]), 2)
                        .next("join"),
                )
                .step("right", Step::prompt("job:root.right").next("sub"))
                .step("sub", Step::flow(called, "x").next("join"))
                .step("ask", Step::ask("Go on?").next("join"))
                .step("join", effect("join").after("left").after("sub").after("ask"));
            Some(Method::Flow(flow.check(None).unwrap()))
        }
    }
}

fn engine(process: &Arc<Process>) -> Engine {
    let mut engine = process.engine();
    engine.models.routes[0].model = Arc::new(Worker(process.clone()));
    let tools =
        pawl_flow::tools::installed(&[]).into_iter().fold((*engine.tools).clone(), Toolbox::with_entry);
    Engine {
        tools: Arc::new(tools),
        crew: Some(Arc::new(Alike)),
        errand_tools: pawl_flow::tools::of_errands(),
        ..engine
    }
}

/// Gives each child what its parent has.
struct Alike;

impl Crew for Alike {
    fn outfit<'a>(
        &'a self,
        brief: &'a Brief,
        _: &'a RunStart,
        parent: &'a Engine,
    ) -> BoxFuture<'a, Result<Outfit, String>> {
        let (mut tools, mut services) = ((*parent.tools).clone().without(&POSTING), parent.services.clone());
        if let Some(Role::Member(seat)) = &brief.role {
            tools = pawl_flow::tools::of_members().into_iter().fold(tools, Toolbox::with_entry);
            services = services.with(seat.clone());
        }
        let outfit = Outfit {
            models: parent.models.clone(),
            tools,
            services,
            system: "s".into(),
            facts: Vec::new(),
            taint: None,
        };
        Box::pin(async { Ok(outfit) })
    }
}

/// Makes calls for each `job:` and `msg:` word of its latest input, and then answers.
struct Worker(Arc<Process>);

impl Model for Worker {
    fn id(&self) -> &str {
        "m"
    }

    fn reply<'a>(&'a self, request: Request<'a>, _: Sink<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            let (process, messages) = (&self.0, request.messages);
            process.boundary("during a request").await;
            process.dawdle().await;
            process.require(is_valid(messages), Broken::InvalidRequest, || format!("{messages:?}"));
            let me = request.session.as_str().rsplit('~').next().unwrap();
            let seed = process.state().outside.seed;
            let tool_calls = match messages.last() {
                Some(Message::User { text, .. }) => {
                    words(text).flat_map(|word| calls(seed, me, word)).collect()
                }
                _ => Vec::new(),
            };
            Ok(Reply {
                text: "done".into(),
                tool_calls,
                usage: Usage { output_tokens: 1, ..Usage::default() },
                ..Reply::default()
            })
        })
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter(|word| word.starts_with("job:") || word.starts_with("msg:"))
}

fn calls(seed: u64, me: &str, word: &str) -> Vec<ToolCall> {
    let mut rng =
        Rng::with_seed(word.bytes().fold(seed, |seed, byte| seed.wrapping_mul(31) + u64::from(byte) % 97));
    let call = |name: &str, arguments: Value| ToolCall { id: String::new(), name: name.into(), arguments };
    let post = |tool: &str, to: &str, text: &str| call(tool, json!({ "to": to, "text": text }));
    let spawn = |number: u8| call("spawn_agent", json!({ "task": format!("{word}.{number}") }));
    let tag = if word.starts_with("msg:") { format!("{word}@{me}") } else { word.into() };
    let effect = call(rng.choice(KINDS).unwrap().name(), json!({ "tag": tag }));
    match (me, word) {
        ("lead", "job:root") => {
            vec![post("send_message", "*", "msg:all"), post("send_message", "a", "msg:work")]
        }
        ("a", "msg:work") => {
            vec![effect, post("send_message", "c", "msg:aside"), post("handoff", "b", "msg:first")]
        }
        ("b", "msg:first") => vec![post("handoff", "c", "msg:second")],
        // The chain is at its bound.
        ("c", "msg:second") => vec![post("handoff", "a", "msg:third"), effect],
        (_, "job:root") => vec![spawn(1), spawn(2), effect],
        (_, "job:root.1") => vec![spawn(1), effect],
        _ => vec![effect],
    }
}

async fn audit(process: &Process, tape: &Tape, outcome: &Outcome, whole: &BTreeSet<String>) {
    let (mut sessions, mut family) = (vec![tape.id().clone()], BTreeMap::<SessionId, Vec<Record>>::new());
    while let Some(session) = sessions.pop() {
        let records = read_until(&process.journal, &session, u64::MAX).await.unwrap();
        let numbered = records
            .iter()
            .filter(|record| matches!(&record.event, Event::ToolStarted(call) if call.gate.delegates));
        let names =
            numbered.map(|record| record.seq.to_string()).chain(["lead", "a", "b", "c"].map(String::from));
        for child in names.map(|name| session.child(&name)) {
            sessions.extend(process.journal.read(&child, 0, 1).await.unwrap().first().map(|_| child));
        }
        let state = Session::fold(&records);
        process.require(state.open_run().is_none(), Broken::NeverEnded, || session.to_string());
        process.require(session != *tape.id() || state == *tape.state(), Broken::StateDiffers, String::new);
        process.require(check_requests(&records).is_ok(), Broken::ReplayDiffers, || session.to_string());
        family.insert(session, records);
    }
    let events = || family.values().flatten().map(|record| &record.event);
    let replies = events().filter(|event| matches!(event, Event::ModelReplied { .. })).count() as u64;
    process.require(replies == outcome.usage.output_tokens, Broken::UsageDiffers, || {
        format!("{replies}, {outcome:?}")
    });

    let mut heard = BTreeSet::new();
    for (session, records) in &family {
        let inputs = records.iter().filter_map(|record| {
            if let Event::InputReceived(input) = &record.event { Some(&input.text) } else { None }
        });
        // A task is given to one child, and a message once to each.
        for word in inputs.flat_map(|text| words(text)).filter(|word| *word != "job:root") {
            let by = word.starts_with("msg:").then(|| session.clone());
            process.require(heard.insert((word.to_owned(), by)), Broken::DeliveredTwice, || {
                format!("{word} in {session}")
            });
        }
    }
    let mut finished = BTreeSet::new();
    for event in events() {
        if let Event::StepFinished(step) = event {
            process.require(finished.insert(&step.id), Broken::FinishedStepRanAgain, || step.step.clone());
        } else if let Event::MessageSent(post) = event {
            process.count("handoffs", post.handoff);
            let arrived =
                words(&post.text).all(|word| heard.contains(&(word.into(), Some(tape.id().child(&post.to)))));
            process.require(arrived || outcome.status != Status::Completed, Broken::NotDelivered, || {
                format!("{post:?}")
            });
        }
    }
    process.count("children", family.len() - 1);
    process.count(outcome.status.as_str(), 1);
    let outside = process.state().outside.clone();
    let done = BTreeSet::from_iter(outside.effects.keys().cloned());
    let may_differ = outside.had_power_cut || outcome.status == Status::Cancelled;
    let is_whole = done == *whole && outcome.status == Status::Completed;
    process.require(is_whole || may_differ && done.is_subset(whole), Broken::WorkLeftOut, || {
        format!("{done:?}, {outcome:?}")
    });
    for (tag, state) in &outside.witnessed {
        let real = super::tools::printed(tag, *state);
        let kept =
            events().any(|event| matches!(event, Event::ToolFinished(finished) if finished.output == real));
        process.require(kept, Broken::OutputLost, || real);
    }
}
