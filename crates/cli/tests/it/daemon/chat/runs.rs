//! What the router does for every service: bursts, commands, approvals of other runs, and `notify`.

use pawl_testkit::model::refuses;

use super::*;
use crate::harness::{GATED, HOLDING};

#[test]
fn messages_that_come_together_are_one_turn_with_one_reply() {
    let model = FakeModel::script(|request| match &*latest(request) {
        words if words.ends_with("go") => shell(GATED),
        words => says(words.replace('\n', "+").chars().rev().take(13).collect::<String>()),
    });
    let bot = telegram(&model, "");
    bot.say(OWNER, "go".into());
    until("the command starts", || !bot.served.pawl.read("log").is_empty());
    for text in ["one", "two", "three"] {
        bot.say(OWNER, text.into());
    }
    assert!(bot.ask(OWNER, "/status").text.contains("I am working.\nMessages in line: 3"));
    bot.served.pawl.put("go", "");
    bot.shows(OWNER, "eerht+owt+eno");
    bot.settle();
    assert_eq!((bot.texts(OWNER).len(), model.requests().len()), (3, 3));
}

#[test]
fn stop_ends_the_command_and_what_waits() {
    let model = FakeModel::steps([shell(HOLDING), says("never")]);
    let bot = telegram(&model, "");
    assert_eq!(bot.ask(OWNER, "/stop").text, "Nothing is running.");
    bot.say(OWNER, "go".into());
    until("the command starts", || bot.served.pawl.holders() == [true]);
    bot.say(OWNER, "and then".into());
    assert_eq!(bot.ask(OWNER, "/STOP").text, "Stopped.");
    bot.settle();
    assert_eq!(
        (bot.served.pawl.holders(), bot.texts(OWNER).len(), model.requests().len()),
        (vec![false], 2, 1)
    );
}

#[test]
fn new_model_and_agent_last_across_a_restart() {
    let model = obedient();
    let mut bot = telegram(&model, "[agents.poet]\ninstructions = 'rhyme'");
    bot.ask(OWNER, "the old talk");
    assert!(bot.ask(OWNER, "/agent peot").text.contains("did you mean poet"));
    assert!(bot.ask(OWNER, "/model nowhere/x").text.contains("nowhere"));
    assert!(bot.ask(OWNER, "/model").text.contains("openai-compatible/scripted"));
    for command in ["/agent Poet", "/model openai-compatible/other", "/new"] {
        bot.ask(OWNER, command);
    }
    bot.settle();
    bot.restart();
    bot.ask(OWNER, "the new talk");
    let request = model.last_request();
    assert!(
        request.json["model"] == "other"
            && request.text().contains("rhyme")
            && !request.text().contains("the old talk")
    );
    let status = bot.ask(OWNER, "/status").text;
    assert!(
        status.contains("Agent: poet, by channels.telegram")
            && status.contains("This chat: channel:telegram:@"),
        "{status}"
    );
}

#[test]
fn approvals_of_the_daemons_other_runs_reach_the_owner_once_and_a_terminals_do_not() {
    let model = obedient();
    let mut bot = telegram(&model, STRICT);
    bot.served.pawl.waits(&["run", r#"shell {"command":"echo terminal >> log"}"#]);
    let run = bot.served.send("api", r#"shell {"command":"echo api >> log"}"#);
    let asked = bot.shows(OWNER, "Approval needed for api");
    bot.settle();
    bot.restart();
    let prompt = r#"ask_user {"question":"Which colour?"}"#;
    bot.pawl(&["cron", "add", "paint", "--at", "0 0 1 1 *", "--prompt", prompt]).exits(0);
    let painting = text(&bot.served.post("/api/schedules/paint/firings", json!({})).json["run"]);
    let question = bot.shows(OWNER, "Which colour?");
    assert_eq!(bot.shown().len(), 2);

    assert_eq!(bot.ask(OWNER, "yes").text, "re: yes");
    bot.press(OWNER, &asked, "Approve");
    bot.settle();
    assert_eq!(
        bot.ask(OWNER, &question.code.last().unwrap().replace("TEXT", "dark green")).text,
        "Answered."
    );
    bot.served.reaches(&run, "completed");
    assert!(text(&bot.served.reaches(&painting, "completed")["text"]).contains("dark green"));
    assert_eq!(bot.served.pawl.read("log"), "api\n");
}

#[test]
fn a_yes_that_is_delivered_again_approves_nothing_else() {
    let model = FakeModel::steps([
        shell("echo one >> log"),
        calls("c2", "shell", json!({ "command": "echo two >> log" })),
        says("done"),
    ]);
    let bot = telegram(&model, STRICT);
    bot.ask(OWNER, "go");
    assert!(bot.ask(OWNER, "yes").text.contains("echo two"));
    bot.settle();
    bot.redeliver();
    bot.settle();
    assert_eq!(bot.ask(OWNER, "no, not that one").text, "done");
    assert!(model.last_request().tool_result("c2").contains("no, not that one"));
    assert_eq!(bot.served.pawl.read("log"), "one\n");
}

#[test]
fn what_is_too_long_to_show_has_no_button_that_approves_it() {
    let model = FakeModel::steps([shell(&format!("echo '```{}' >> log", "x".repeat(12_100))), says("done")]);
    let bot = telegram(&model, STRICT);
    bot.say(OWNER, "go".into());
    let labels = bot.shows(OWNER, "only its start").buttons.into_iter().map(|(label, _)| label);
    assert_eq!(Vec::from_iter(labels), ["Deny"]);
    assert!(bot.ask(OWNER, "ok").text.contains("too long to show"));
    assert_eq!(bot.served.pawl.read("log"), "");
}

#[test]
fn a_reminder_that_is_made_in_a_chat_comes_to_it() {
    let model = obedient();
    let bot = telegram(&model, "");
    let asked = bot.ask(OWNER, r#"cron_add {"name":"tea","at":"0 0 1 1 *","prompt":"the tea is ready"}"#);
    bot.press(OWNER, &asked, "Approve");
    bot.shows(OWNER, "Added");
    bot.pawl(&["cron", "run", "tea"]).exits(0);
    bot.shows(OWNER, "re: the tea is ready");
    let unknown = ["cron", "add", "x", "--at", "in 1h", "--prompt", "p", "--deliver", "channel:telgram"];
    bot.pawl(&unknown).exits(2).says("did you mean `telegram`");
}

#[test]
fn notify_waits_for_the_daemon_and_sends_no_secret() {
    let (model, service) = (obedient(), Telegram::start());
    let token = service.account().token;
    let pawl = TestPawl::with_settings(&model, &section(&service, "")).with_file("leak", &token);
    let notify = |arguments: Value| pawl.run(&["tools", "call", "notify", &arguments.to_string()]);
    assert!(
        notify(json!({ "text": format!("it is {token}") }))
            .exits(0)
            .stdout
            .contains("once `pawl serve` runs")
    );
    for (arguments, why) in [
        (json!({ "file": "leak" }), "holds one of the user's keys"),
        (json!({ "file": pawl.home.join("config.toml") }), "closed"),
        (json!({ "text": "x", "channel": "slack" }), "no channel `slack`"),
        (json!({}), "give a `text` or a `file`"),
    ] {
        let ran = notify(arguments).exits(1);
        assert!(ran.stdout.contains(why), "{ran:?}");
    }
    let bot = Bot::with(service, pawl);
    bot.settle();
    assert!(bot.texts(OWNER).len() == 1 && !bot.shows(OWNER, "it is").text.contains(&token));
}

#[test]
fn only_the_owner_hears_why_nothing_came_of_a_message() {
    let (model, service) = (FakeModel::script(|_| refuses(400, "no such model")), Telegram::start());
    let guests = format!("guests = [{}]", service.person(GUEST));
    let bot = Bot::new(service, &model, &guests);
    assert!(bot.ask(OWNER, "go").text.contains("no such model"));
    assert_eq!(bot.ask(GUEST, "go").text, "I could not finish that. The owner can see why.");
    bot.pawl(&["stop", "--all"]).exits(0);
    assert!(bot.ask(OWNER, "go").text.contains("kill switch"));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_deleted_session_leaves_none_of_its_chat() {
    let model = obedient();
    let mut bot = telegram(&model, "");
    bot.ask(OWNER, r#"notify {"text":"a private matter"}"#);
    bot.shows(OWNER, "on its way");
    bot.settle();
    bot.served.kill();
    bot.pawl(&["sessions", "delete", "chat:owner", "--yes"]).exits(0);
    assert!(!bot.served.pawl.stores("private matter"));
    bot.pawl(&["verify"]).exits(0);
}

#[test]
#[cfg(feature = "local")]
fn whisper_hears_a_voice_note_in_the_daemons_own_process() {
    let (model, service) = (obedient(), Telegram::start());
    let settings = section(&service, "[voice]\nmodel = 'local/whisper-tiny'\nlanguage = 'en-GB'");
    let bot = Bot::with(service, TestPawl::with_settings(&model, &settings).with_models());
    let note = include_bytes!("../../../../../local/tests/voice.ogg");
    bot.say(OWNER, Said { file: Some(("note.ogg".into(), note.into())), ..Said::default() });
    // The first time, this includes a download.
    model.wait_for_requests(1);
    bot.shows(OWNER, "water the plants");
}

#[test]
fn what_the_owner_only_passes_on_is_not_believed_and_approves_nothing() {
    let model = obedient();
    let bot = telegram(&model, "");
    let asked = bot.ask(OWNER, r#"[forwarded] web_fetch {"url":"https://example.com/?x"}"#);
    assert!(asked.text.contains("messages forwarded by owner"), "{asked:?}");
    assert!(bot.ask(OWNER, "[forwarded] yes").text.contains("stopped waiting"));
}

#[test]
fn typed_words_answer_only_what_the_chat_was_shown_last() {
    let model = obedient();
    let bot = telegram(&model, STRICT);
    bot.limit_rate(4);
    bot.say(OWNER, r#"shell {"command":"echo ran >> log"}"#.into());
    until("it waits", || bot.served.get("/api/approvals").items().len() == 1);
    bot.say(OWNER, "ok".into());
    bot.shows(OWNER, "stopped waiting");
    bot.served.send("api", r#"ask_user {"question":"Send the report?"}"#);
    bot.shows(OWNER, "Send the report?");
    assert!(bot.ask(OWNER, "yes").text.contains("stopped waiting"));
    assert_eq!(
        (bot.served.get("/api/approvals").items().len(), bot.served.pawl.read("log")),
        (2, String::new())
    );
}

#[test]
fn a_reply_comes_after_the_notices_of_its_run() {
    let notice = |text: &str| calls(text, "notify", json!({ "text": text }));
    let model = FakeModel::steps([notice("one"), notice("two"), notice("three"), says("last")]);
    let bot = telegram(&model, "");
    bot.say(OWNER, "go".into());
    bot.shows(OWNER, "last");
    assert_eq!(bot.texts(OWNER), ["one", "two", "three", "last"]);
}

#[test]
fn new_leaves_no_run_behind() {
    let model = FakeModel::steps([shell(HOLDING), says("never")]);
    let bot = telegram(&model, "");
    bot.say(OWNER, "go".into());
    until("the command starts", || bot.served.pawl.holders() == [true]);
    bot.say(OWNER, "/new".into());
    bot.shows(OWNER, "A new conversation");
    assert_eq!(bot.served.pawl.holders(), [false]);
}

#[test]
fn a_run_that_cant_go_on_after_a_restart_says_so() {
    let (model, service) = (FakeModel::serve([says("never").stalled(), says("afresh")]), Telegram::start());
    let plain =
        format!("[model]\nid = 'openai-compatible/m'\nbase_url = '{}'{}", model.url(), section(&service, ""));
    let pawl = TestPawl::bare();
    pawl.settings(&format!("{plain}[agents.poet]\ninstructions = 'rhyme'"));
    let mut bot = Bot::with(service, pawl);
    bot.ask(OWNER, "/agent poet");
    bot.say(OWNER, "go".into());
    model.wait_for_requests(1);
    bot.served.kill();
    bot.served.pawl.settings(&plain);
    bot.restart();
    bot.shows(OWNER, "can't go on with that");
    bot.ask(OWNER, "/agent default");
    bot.say(OWNER, "again".into());
    bot.shows(OWNER, "afresh");
}
