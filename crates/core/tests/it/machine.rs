use expect_test::{Expect, expect};
use pawl_core::{
    approval::*,
    compaction::*,
    event::*,
    machine::{Effect, Session},
    message::{Message, Reply, Stop, ToolCall, Usage},
    policy::Tier,
};
use proptest::prelude::*;
use serde_json::json;

const LIMITS: Limits =
    Limits { turns: 2, tokens: 100, seconds: None, usd: None, approve: Tier::T2, sandbox: true };

fn record(seq: usize, event: Event) -> Record {
    let (time, session) = (jiff::Timestamp::UNIX_EPOCH, "s".parse().unwrap());
    Record { seq: seq as u64 + 1, time, session, run: "r".into(), event }
}

/// Starts a run of at most two turns, applies `events`, and compares what the machine asks for next.
fn check(events: impl IntoIterator<Item = Event>, expected: Expect) {
    let records: Vec<_> = [start(), user()]
        .into_iter()
        .chain(events)
        .enumerate()
        .map(|(seq, event)| record(seq, event))
        .collect();
    let session = Session::fold(&records);
    let words = session.next().into_iter().map(|effect| match effect {
        Effect::CallModel => "call_model".to_owned(),
        Effect::Admit(calls) => {
            format!("admit {}", calls.into_iter().map(|call| call.id).collect::<String>())
        }
        Effect::Perform(step) => format!("perform {}", step.call.id),
        Effect::Recover(step) => format!("recover {}", step.call.id),
        Effect::Settle(done) => {
            format!("settle {}: {}", done.id, done.output.split([',', '.']).next().unwrap())
        }
        Effect::Record(event) => format!("record {}", json!(event)["type"]),
        Effect::ProposePlan => "propose_plan".to_owned(),
        Effect::CheckAnswer => "check_answer".to_owned(),
        Effect::Wait(outcome) => format!("wait {}", outcome.waiting.unwrap().id),
        Effect::CompareFiles => "compare_files".to_owned(),
        Effect::Finish(outcome) => format!("finish {} {:?}", outcome.status.as_str(), outcome.text),
    });
    expected.assert_eq(&words.collect::<Vec<_>>().join("; "));
}

fn start() -> Event {
    Event::RunStarted(RunStart { limits: LIMITS, ..RunStart::default() })
}

fn planning() -> Event {
    Event::RunStarted(RunStart { limits: LIMITS, plan: true, ..RunStart::default() })
}

fn asked(about: About) -> Event {
    let (prompt, rule, grants, expires) = Default::default();
    Event::ApprovalRequested(Approval { id: "q".into(), prompt, about, rule, grants, expires, child: None })
}

fn about(call: &str) -> About {
    About::Call { call: call.into(), binding: String::new() }
}

fn decided(id: &str, verdict: Verdict, text: &str) -> Event {
    Event::ApprovalDecided(Decision { id: id.into(), answer: Answer::once(verdict, text), caller: caller() })
}

fn gate() -> Clearance {
    Clearance::new(Tier::T2, "approve t2")
}

fn caller() -> Caller {
    Caller { principal: "p".into(), device: "d".into() }
}

fn user() -> Event {
    Event::InputReceived(Input { text: "go".into(), attachments: vec![], caller: caller(), relayed: None })
}

fn call(id: char) -> ToolCall {
    ToolCall { id: id.into(), name: "t".into(), arguments: json!({ "x": 0.1 }) }
}

/// Each letter of `ids` is a call.
fn replied(text: &str, ids: &str, stop: Stop, output_tokens: u64) -> Event {
    let (tool_calls, usage) = (ids.chars().map(call).collect(), Usage { output_tokens, ..Usage::default() });
    let reply = Reply { text: text.into(), tool_calls, stop, usage, ..Reply::default() };
    Event::ModelReplied { model: "m".into(), request: String::new(), reply, chunks: vec![] }
}

fn calls(ids: &str) -> Event {
    replied("", ids, Stop::ToolCalls, 1)
}

fn started(id: &str, effect: EffectClass) -> Event {
    Event::ToolStarted(Started {
        id: id.into(),
        name: "t".into(),
        effect,
        gate: gate(),
        intent: Intent::default(),
    })
}

fn finished(id: &str) -> Event {
    Event::ToolFinished(Finished {
        id: id.into(),
        name: "t".into(),
        output: id.into(),
        ..Finished::default()
    })
}

fn resumed() -> Event {
    Event::RunResumed { by: Resumer::Person, model: "m".into(), limits: LIMITS }
}

fn cancelling() -> Event {
    Event::RunCancelling { reason: CancelReason::Stopped }
}

#[test]
fn an_answer_finishes_the_run() {
    check([], expect!["call_model"]);
    check([replied("four", "", Stop::End, 1)], expect![[r#"finish completed "four""#]]);
}

#[test]
fn calls_are_admitted_and_performed_before_the_next_turn() {
    let reads = || [calls("abc"), started("a", EffectClass::Read), started("b", EffectClass::Read)];
    check([calls("abc")], expect!["admit abc"]);
    check(reads(), expect!["perform a; perform b"]);
    check(reads().into_iter().chain([finished("b"), finished("a")]), expect!["admit c"]);
    check([calls("a"), finished("a")], expect!["call_model"]);
}

#[test]
fn calls_of_a_cut_off_reply_are_not_run() {
    let cut = || replied("", "a", Stop::MaxTokens, 1);
    check([cut()], expect!["settle a: not run: your reply reached the output token limit"]);
    check([cut(), finished("a")], expect!["call_model"]);
    check([replied("ha", "", Stop::MaxTokens, 1)], expect![[r#"finish stopped "ha""#]]);
}

#[test]
fn limits_stop_the_run_once_its_calls_are_answered() {
    check([calls("a"), finished("a"), calls("b")], expect!["admit b"]);
    check([calls("a"), finished("a"), calls("b"), finished("b")], expect![[r#"finish stopped """#]]);
    check([replied("", "a", Stop::ToolCalls, 100), finished("a")], expect![[r#"finish stopped """#]]);
}

#[test]
fn a_restart_asks_after_a_started_command_and_repeats_only_what_is_harmless() {
    check([calls("a"), started("a", EffectClass::Once), resumed()], expect!["recover a"]);
    check([calls("a"), started("a", EffectClass::Idempotent), resumed()], expect!["perform a"]);
    check([calls("a"), started("a", EffectClass::Read), resumed()], expect!["perform a"]);
}

#[test]
fn cancelling_settles_every_call() {
    let cancelled = || [calls("ab"), started("a", EffectClass::Once), resumed(), cancelling()].into_iter();
    check(cancelled(), expect!["recover a"]);
    check(
        cancelled().chain([finished("a")]),
        expect!["settle b: not run: the run ended before this call started"],
    );
    check(cancelled().chain([finished("a"), finished("b")]), expect![[r#"finish cancelled """#]]);
}

#[test]
fn a_direct_call_needs_no_model() {
    let requested = || Event::CallRequested { call: call('a'), caller: caller() };
    check([requested()], expect!["admit a"]);
    check([requested(), finished("a")], expect![[r#"finish completed "a""#]]);
}

#[test]
fn a_step_that_keeps_crashing_is_tried_again_only_for_a_person() {
    let crashing = || [calls("a"), started("a", EffectClass::Once)].into_iter().chain(vec![resumed(); 4]);
    check(crashing(), expect!["recover a"]);
    check(
        crashing().chain([cancelling()]),
        expect!["settle a: outcome unknown: pawl was interrupted and can't tell how far this call got"],
    );
}

#[test]
fn the_workspace_is_compared_once_after_a_run_with_commands() {
    let intent = Intent { unlisted_files: true, ..Intent::default() };
    let command = Event::ToolStarted(Started {
        id: "a".into(),
        name: "t".into(),
        effect: EffectClass::Once,
        gate: gate(),
        intent,
    });
    let ran = || [calls("a"), command.clone(), finished("a"), replied("ok", "", Stop::End, 1)].into_iter();
    check(ran(), expect!["compare_files"]);
    check(ran().chain([Event::FilesChanged(TreeChanges::default())]), expect![[r#"finish completed "ok""#]]);
}

#[test]
fn a_branch_never_repeats_an_open_call_and_a_rewind_can_be_undone() {
    let rewound = |to| Event::Rewound { to, status: Status::Running, files: vec![], caller: caller() };
    let open = || [calls("ab"), started("a", EffectClass::Once)].into_iter();
    check(open().chain([forked()]), expect!["call_model"]);
    check(open().chain([finished("a"), rewound(4)]), expect!["call_model"]);
    check([rewound(1)], expect![[r#"finish cancelled """#]]);
    check([rewound(0)], expect![""]);
    check([replied("ok", "", Stop::End, 1), rewound(0), rewound(3)], expect![[r#"finish completed "ok""#]]);
}

#[test]
fn nothing_goes_on_until_the_open_approval_is_decided_and_only_yes_lets_the_call_in() {
    let waiting = || [calls("ab"), asked(about("a"))].into_iter();
    let after = |id, verdict| waiting().chain([decided(id, verdict, "")]);
    check(waiting().chain([resumed()]), expect!["wait q"]);
    check(after("other", Verdict::Approved), expect!["wait q"]);
    check(after("q", Verdict::Approved), expect!["admit ab"]);
    check(after("q", Verdict::Expired), expect!["settle a: not run: nobody approved this call in time"]);
    check(
        after("q", Verdict::Denied).chain([decided("q", Verdict::Approved, "")]),
        expect!["settle a: not run: the user denied this call"],
    );
}

#[test]
fn a_command_that_waits_for_a_host_is_joined_after_any_answer() {
    let host = About::Host { call: "a".into(), host: "example.com".into() };
    let events =
        [calls("a"), started("a", EffectClass::Once), asked(host), decided("q", Verdict::Denied, "")];
    check(events, expect!["recover a"]);
}

#[test]
fn a_plan_is_carried_out_revised_or_left() {
    let planned = || [planning(), user(), replied("plan", "", Stop::End, 1)].into_iter();
    let after = |verdict, text| planned().chain([asked(About::Plan), decided("q", verdict, text)]);
    check(planned(), expect!["propose_plan"]);
    check(after(Verdict::Approved, ""), expect!["call_model"]);
    check(after(Verdict::Denied, "less").chain([replied("plan", "", Stop::End, 1)]), expect!["propose_plan"]);
    check(after(Verdict::Denied, ""), expect![[r#"finish completed "plan""#]]);
}

fn forked() -> Event {
    Event::Forked { from: "other".parse().unwrap() }
}

fn any_event() -> impl Strategy<Value = Event> {
    let id = || prop::sample::select(vec!["a", "b", "c"]);
    let stop = prop::sample::select(vec![Stop::End, Stop::ToolCalls, Stop::MaxTokens, Stop::Refusal]);
    let ended = Event::RunFinished(Outcome::new(Status::Failed, String::new(), Usage::default(), None));
    let requested = Event::CallRequested { call: call('a'), caller: caller() };
    let noted = Event::Noted { topic: Topic::Date, text: "today".into() };
    prop_oneof![
        prop::sample::select(vec![
            start(),
            user(),
            resumed(),
            cancelling(),
            forked(),
            ended,
            requested,
            noted
        ]),
        (" ?x?", "a?b?c?", stop).prop_map(|(text, ids, stop)| replied(&text, &ids, stop, 1)),
        id().prop_map(|id| started(id, EffectClass::Once)),
        id().prop_map(finished),
        Just(Event::Hinted { about: "loop".into(), text: "stop".into() }),
        (0..9usize, proptest::option::of(0..9usize), proptest::option::of(0..9usize)).prop_map(
            |(shorten, upto, cut)| {
                let summary = upto.map(|upto| Summary { upto, ..Summary::default() });
                let plan = Compaction { shorten, summary, cut_results: cut, cut_all: cut };
                Event::Compacted(Compacted { plan, ..Compacted::default() })
            }
        ),
        id().prop_map(|id| asked(about(id))),
        prop::sample::select(vec![
            planning(),
            asked(About::Plan),
            decided("q", Verdict::Approved, ""),
            decided("q", Verdict::Denied, "no")
        ]),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn whatever_the_events_requests_are_valid_and_only_grow(events in prop::collection::vec(any_event(), 0..60)) {
        let mut session = Session::default();
        for (seq, event) in events.into_iter().enumerate() {
            let before = session.transcript().messages().to_vec();
            let record = record(seq, event);
            prop_assert_eq!(&serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(), &record);
            session.apply(&record);
            let messages = session.transcript().messages();
            prop_assert!(messages.starts_with(&before) || matches!(record.event, Event::Compacted(_)));
            prop_assert_eq!(session.next().is_empty(), session.open_run().is_none());

            let mut open = Vec::new();
            for message in messages {
                let (answered, made) = match message {
                    Message::User { .. } => (vec![], vec![]),
                    Message::Assistant(reply) => (vec![], reply.tool_calls.iter().map(|call| &call.id).collect()),
                    Message::Results(results) => (results.iter().map(|result| &result.id).collect(), vec![]),
                };
                prop_assert_eq!(answered, open);
                open = made;
            }
            prop_assert!(open.is_empty() || session.next() != [Effect::CallModel]);
        }
    }
}
