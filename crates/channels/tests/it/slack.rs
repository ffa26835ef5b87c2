use std::{sync::Arc, time::Duration};

use expect_test::expect;
use jiff::Timestamp;
use pawl_core::channel::{
    Account, Act, Button, Channel, Fault, Inbound, MAX_FILE, Offered, Once, Outgoing, Place,
};
use pawl_testkit::chat::{Said, Service, Slack};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::{Notes, open, python, until};

const ONCE: Once = Once::new("k1", None);

struct Bot {
    fake: Slack,
    channel: Arc<dyn Channel>,
    notes: Arc<Notes>,
    listening: JoinHandle<Fault>,
}

impl Bot {
    async fn start() -> Self {
        let (fake, notes) = (Slack::start(), Arc::new(Notes::default()));
        let channel = open("slack", fake.account());
        let listening = notes.listen(&channel);
        until("it connects", || *notes.connections.lock().unwrap() == 1).await;
        Self { fake, channel, notes, listening }
    }

    async fn ended(&mut self) -> Fault {
        until("it stops listening", || self.listening.is_finished()).await;
        (&mut self.listening).await.unwrap()
    }

    /// What was taken since the last time, once all is acknowledged. Copies are left out if they are alike.
    async fn heard(&self) -> Vec<Inbound> {
        until("all is acknowledged", || self.fake.is_drained()).await;
        let mut heard = Vec::new();
        for inbound in self.notes.taken.lock().unwrap().drain(..) {
            if !heard.contains(&inbound) {
                heard.push(inbound);
            }
        }
        heard
    }

    async fn acts(&self) -> Vec<Act> {
        self.heard().await.into_iter().map(|inbound| inbound.act).collect()
    }

    async fn send(
        &self,
        to: &Place,
        markdown: &str,
        buttons: &[Button],
        once: Once<'_>,
    ) -> Result<String, Fault> {
        let mut id = String::new();
        for part in self.channel.parts(markdown, !buttons.is_empty()) {
            id = self.channel.send(to, Outgoing::Text(&part, buttons), once).await?;
        }
        Ok(id)
    }

    /// Of person 1's direct chat, unless `fields` say otherwise.
    fn event(&self, ts: usize, fields: Value) {
        let mut event = json!({ "type": "message", "channel": "D0DIRECT1", "user": "U0PERSON1" });
        event["ts"] = format!("1800000000.{ts:06}").into();
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.fake.deliver("events_api", json!({ "event": event }));
    }

    async fn offer(&self, name: &str, bytes: &[u8]) -> Offered {
        self.fake.say(1, Said { file: Some((name.into(), bytes.into())), ..Said::default() });
        let Some(Act::Said { mut files, .. }) = self.acts().await.pop() else { panic!("nothing was said") };
        files.remove(0)
    }
}

fn place(text: &str) -> Place {
    Place::parse(text).unwrap()
}

fn said(text: &str) -> Act {
    Act::Said { text: text.into(), files: vec![], to_bot: true }
}

fn mention(text: &str) -> Said {
    Said { in_group: true, mentions: true, ..text.into() }
}

#[tokio::test]
async fn both_tokens_and_the_scopes_are_checked_without_connecting() {
    let fake = Slack::start();
    assert_eq!(open("slack", fake.account()).identify().await.unwrap().warnings, [""; 0]);
    fake.revoke_scope("files:read");
    let identity = open("slack", fake.account()).identify().await.unwrap();
    assert_eq!((&*identity.name, fake.is_connected()), ("@pawl", false));
    assert_eq!(
        identity.warnings,
        ["without the scope `files:read`, files can't be read; add it and reinstall the app"]
    );

    let bad_bot = Account { token: "xoxb-wrong".into(), ..fake.account() };
    let bad_app = Account { app_token: "xapp-wrong".into(), ..fake.account() };
    for (account, key) in [(bad_bot, "`token`"), (bad_app, "`app_token`")] {
        let channel = open("slack", account);
        let fault = channel.identify().await.unwrap_err();
        assert!(matches!(&fault, Fault::Auth(why) if why.contains(key) && !why.contains("wrong")), "{fault}");
        assert_eq!(Arc::new(Notes::default()).listen(&channel).await.unwrap(), fault);
    }
}

#[tokio::test]
async fn a_direct_message_comes_as_typed_from_its_person() {
    let bot = Bot::start().await;
    let text = "is a < b && c > d, or &lt;? See https://example.com/?a=1&b=2";
    bot.fake.say(1, text.into());
    bot.fake.redeliver();
    bot.event(1, json!({ "text": "<http://a.org|a.org> <mailto:a@b.c|a@b.c> <https://a.org|docs> <#C1|ops> <@U2> <!here> <é" }));
    bot.event(2, json!({ "text": "aside", "thread_ts": "1800000000.000001" }));
    let heard = bot.heard().await;
    let linked = "a.org a@b.c docs (https://a.org) #ops @U2 @here <é";
    assert_eq!(Vec::from_iter(heard.iter().map(|one| one.act.clone())), [text, linked, "aside"].map(said));
    assert_eq!(
        (&heard[0].place, &*heard[0].sender, &*heard[0].name),
        (&place("@U0PERSON1"), "U0PERSON1", "Person 1")
    );
    assert_eq!(heard[2].place, place("@U0PERSON1/1800000000.000001"));
}

#[tokio::test]
async fn both_copies_of_a_mention_are_alike_and_belong_in_its_thread() {
    let bot = Bot::start().await;
    bot.fake.say(1, mention("first"));
    bot.fake.say(2, Said { in_thread: true, ..mention("/stop") });
    bot.fake.say(3, Said { in_group: true, .."chatter".into() });
    assert!(bot.notes.taken(5).await.len() >= 5);
    let [first, second, chatter] = &bot.heard().await[..] else { panic!("the copies differ") };
    assert_eq!((&first.act, &first.place), (&said("first"), &place(&format!("C0GROUP01/{}", first.message))));
    assert_eq!((&second.act, &second.place), (&said("/stop"), &place("C0GROUP01/1700000000.000100")));
    assert_eq!(chatter.act, Act::Said { text: "chatter".into(), files: vec![], to_bot: false });

    bot.send(&first.place, "hi", &[], ONCE).await.unwrap();
    assert_eq!(bot.fake.shown()[0].thread.as_ref(), Some(&first.message));
}

#[tokio::test]
async fn what_no_person_said_is_acknowledged_and_not_passed_on() {
    let bot = Bot::start().await;
    bot.event(1, json!({ "text": "beep", "bot_id": "B2" }));
    bot.event(2, json!({ "subtype": "channel_join" }));
    bot.event(3, json!({ "user": { "id": 7 } }));
    for kind in ["events_api", "interactive", "slash_commands", "new_kind"] {
        bot.fake.deliver(kind, json!([7]));
    }
    let (to, part) = (place("@U0PERSON1"), bot.channel.parts("edited", false).remove(0));
    let id = bot.send(&to, "own", &[], ONCE).await.unwrap();
    bot.channel.edit(&to, &id, &part).await.unwrap();
    assert_eq!(bot.heard().await, []);
    assert_eq!(*bot.notes.cursor.lock().unwrap(), Value::Null);
}

#[tokio::test]
async fn slash_commands_become_the_routers() {
    let bot = Bot::start().await;
    bot.fake.say(1, "/model a&b".into());
    bot.fake.say(1, Said { in_group: true, .."/".into() });
    let other = json!({ "command": "/new", "text": "", "user_id": "U0PERSON1", "channel_id": "D7", "trigger_id": "t" });
    bot.fake.deliver("slash_commands", other);
    let heard = Vec::from_iter(bot.heard().await.into_iter().map(|one| (one.place, one.act)));
    let wanted = [("@U0PERSON1", "/model a&b"), ("C0GROUP01", "/help"), ("@U0PERSON1", "/new")];
    assert_eq!(heard, wanted.map(|(at, text)| (place(at), said(text))));
    bot.send(&heard[2].0, "to the bot's own chat with them", &[], ONCE).await.unwrap();
    assert_eq!(bot.fake.shown()[0].to, Some(1));
}

#[tokio::test]
async fn what_could_not_be_stored_is_not_acknowledged_and_comes_again() {
    let mut bot = Bot::start().await;
    *bot.notes.is_broken.lock().unwrap() = true;
    bot.fake.say(1, "keep me".into());
    assert_eq!(bot.ended().await, Fault::Passing("the disk is full".into()));
    assert!(!bot.fake.is_drained());
    *bot.notes.is_broken.lock().unwrap() = false;
    bot.notes.listen(&bot.channel);
    assert_eq!(bot.acts().await, [said("keep me")]);
}

#[tokio::test]
async fn what_slack_gave_up_is_read_from_the_history_in_order() {
    let mut bot = Bot::start().await;
    bot.fake.say(1, "before".into());
    bot.fake.say(2, Said { in_thread: true, ..mention("before") });
    bot.heard().await;
    bot.fake.drop_connections();
    assert!(matches!(bot.ended().await, Fault::Passing(_)));
    bot.fake.say(2, mention("one"));
    (0..20).for_each(|_| bot.fake.say(3, Said { in_group: true, .."chatter".into() }));
    bot.fake.say(1, "two".into());
    bot.fake.say(2, Said { in_thread: true, ..mention("three") });
    bot.fake.give_up();
    bot.fake.say(4, "four".into());
    bot.notes.taken.lock().unwrap().clear();

    bot.notes.listen(&open("slack", bot.fake.account()));
    assert_eq!(bot.acts().await, ["one", "two", "three", "four"].map(said));
}

#[tokio::test]
async fn a_history_that_cannot_be_read_stops_nothing() {
    let mut bot = Bot::start().await;
    bot.fake.say(1, "before".into());
    bot.heard().await;
    bot.fake.revoke_scope("im:history");
    bot.fake.drop_connections();
    bot.ended().await;
    bot.fake.say(1, "after".into());
    bot.notes.listen(&bot.channel);
    assert_eq!(bot.acts().await.pop(), Some(said("after")));
    assert_eq!(bot.fake.refusals(), ["conversations.history: missing_scope"]);
}

#[tokio::test]
async fn a_warning_opens_a_second_socket_while_the_first_is_still_read() {
    let mut bot = Bot::start().await;
    bot.fake.disconnect("warning");
    bot.fake.say(1, "/sent once".into());
    until("two are open", || bot.fake.sockets() == 2).await;
    bot.fake.say(1, "/on the new one".into());
    let acts = bot.acts().await;
    assert!(acts.contains(&said("/sent once")) && acts.contains(&said("/on the new one")), "{acts:?}");
    until("the old one is closed", || bot.fake.sockets() == 1).await;

    bot.fake.disconnect("link_disabled");
    assert!(matches!(bot.ended().await, Fault::Auth(why) if why.starts_with("Socket Mode is off")));
}

#[tokio::test]
async fn a_dead_link_is_found_and_a_quiet_one_is_kept() {
    let (quiet, mut dead) = (Bot::start().await, Bot::start().await);
    dead.fake.stall();
    assert_eq!(dead.ended().await, Fault::Passing("Slack answers no ping".into()));
    quiet.fake.say(1, "/still here".into());
    assert_eq!(quiet.acts().await, [said("/still here")]);
}

#[tokio::test]
async fn neither_a_message_nor_its_edit_pings_or_unfurls() {
    let (bot, to) = (Bot::start().await, place("C0GROUP01"));
    let markdown = "**Hi** <!channel> @here `<@U1>` & [docs](https://example.com)";
    let id = bot.send(&to, markdown, &[], ONCE).await.unwrap();
    bot.send(&to, markdown, &[Button::new("Yes".into(), "y".into())], ONCE).await.unwrap();
    bot.channel.edit(&to, &id, &bot.channel.parts(markdown, false)[0]).await.unwrap();
    let shown = bot.fake.shown();
    let looks = Vec::from_iter(
        shown.iter().map(|one| (&*one.text, &*one.bold[0], one.edits, one.pinged || one.previewed)),
    );
    assert_eq!(looks, [1, 0].map(|edits| ("Hi <!channel> @here <@U1> & docs", "Hi", edits, false)));

    for part in bot.channel.parts(&"ü & <ö> ".repeat(1000), false) {
        bot.channel.edit(&to, &id, &part).await.unwrap();
    }
    assert_eq!(bot.fake.refusals(), [""; 0]);
}

#[tokio::test]
async fn a_press_is_answered_aside_and_an_edit_takes_the_buttons_away() {
    let bot = Bot::start().await;
    let buttons = Vec::from_iter((0..10).map(|n| Button::new(format!("Choice {n}"), format!("d{n}"))));
    for (count, to) in ["@U0PERSON2", "C0GROUP01/1700000000.000100"].map(place).into_iter().enumerate() {
        let id = bot.send(&to, &"Well? ".repeat(600), &buttons, ONCE).await.unwrap();
        bot.fake.press(2, &bot.fake.shown().pop().unwrap(), "Choice 9");
        let press = bot.heard().await.remove(0);
        assert_eq!((press.act, &press.place, &press.message), (Act::Pressed("d9".into()), &to, &id));
        until("it is answered", || bot.fake.toasts() == vec!["pressed"; count + 1]).await;

        bot.channel.edit(&to, &id, &bot.channel.parts("Chosen", false)[0]).await.unwrap();
        let shown = bot.fake.shown().pop().unwrap();
        assert_eq!((&*shown.text, shown.buttons), ("Chosen", vec![]));
    }
    assert_eq!(bot.fake.refusals(), [""; 0]);
}

#[tokio::test]
async fn a_refused_section_goes_as_plain_text() {
    let bot = Bot::start().await;
    let part = pawl_core::channel::Part { marked: "x".repeat(3001), plain: "a < b".into() };
    let buttons = [Button::new("Yes".into(), "y".into())];
    bot.channel.send(&place("@U0PERSON1"), Outgoing::Text(&part, &buttons), ONCE).await.unwrap();
    assert_eq!((&*bot.fake.shown()[0].text, bot.fake.shown()[0].buttons.len()), ("a < b", 1));
}

#[tokio::test]
async fn refusals_say_whether_to_try_again() {
    let bot = Bot::start().await;
    assert!(matches!(bot.send(&place("C0OTHER"), "hi", &[], ONCE).await, Err(Fault::Refused(_))));
    bot.fake.limit_rate(7);
    assert_eq!(
        bot.send(&place("C0GROUP01"), "hi", &[], ONCE).await,
        Err(Fault::Wait(Duration::from_secs(7)))
    );
}

#[tokio::test]
async fn a_send_in_doubt_is_repeated_only_if_the_history_lacks_it() {
    let bot = Bot::start().await;
    let part = bot.channel.parts("hi", false).remove(0);
    let (text, file) = (Outgoing::Text(&part, &[]), Outgoing::File { name: "a.txt", bytes: b"text" });
    let cases = [("@U0PERSON1", text), ("C0GROUP01/1700000000.000100", text), ("@U0PERSON1", file)];
    let in_doubt = Some(Timestamp::now());
    for (count, (to, message)) in cases.into_iter().enumerate() {
        let to = place(to);
        bot.fake.swallow_answer();
        let cut = async {
            until("it is shown", || bot.fake.shown().len() > count).await;
            bot.fake.drop_connections();
        };
        assert!(matches!(tokio::join!(bot.channel.send(&to, message, ONCE), cut).0, Err(Fault::Passing(_))));
        bot.channel.send(&to, message, Once::new(ONCE.key, in_doubt)).await.unwrap();
        assert_eq!(bot.fake.shown().len(), count + 1);
    }
    let id = bot.channel.send(&place("@U0PERSON1"), text, Once::new("k2", in_doubt)).await.unwrap();
    assert_eq!(bot.fake.shown()[3].id, id);
}

#[tokio::test]
async fn files_go_both_ways() {
    let bot = Bot::start().await;
    for name in ["cat.png", "note.ogg"] {
        let file = bot.offer(name, name.as_bytes()).await;
        assert_eq!((&*file.name, file.is_voice), (name, name == "note.ogg"));
        assert_eq!(bot.channel.download(&file).await.unwrap(), name.as_bytes());
    }
    let to = place("C0GROUP01/1700000000.000100");
    bot.channel.send(&to, Outgoing::File { name: "a b.png", bytes: b"\x89PNG" }, ONCE).await.unwrap();
    let shown = bot.fake.shown().remove(0);
    assert_eq!((shown.file, shown.thread), (Some(("a b.png".into(), b"\x89PNG".into())), to.thread));
}

#[tokio::test]
async fn a_file_that_is_too_large_locked_or_elsewhere_is_refused() {
    let (bot, elsewhere) = (Bot::start().await, Slack::start());
    let (large, small) =
        (bot.offer("large.pdf", &vec![0; MAX_FILE + 1]).await, bot.offer("a.html", b"<p>").await);
    assert_eq!(bot.channel.download(&large).await, Err(Fault::Refused("it is over 20 MiB".into())));
    bot.fake.lock_files();
    assert!(
        matches!(bot.channel.download(&small).await, Err(Fault::Refused(why)) if why.contains("login page"))
    );
    bot.fake.move_files(&elsewhere.account().api_url.unwrap());
    assert!(matches!(bot.channel.download(&small).await, Err(Fault::Refused(_))));
    assert_eq!(elsewhere.refusals(), [""; 0]);
}

#[tokio::test]
async fn slack_sdk_works_with_the_fake() {
    let fake = Slack::start();
    let Account { api_url, token, app_token, .. } = fake.account();
    let client = tokio::task::spawn_blocking(move || {
        python(include_str!("slack.py"), &[&api_url.unwrap(), &token, &app_token])
    });
    until("it connects", || fake.is_connected() || client.is_finished()).await;
    fake.say(1, mention("a < b"));
    until("it asks", || fake.shown().len() == 2 || client.is_finished()).await;
    fake.shown().iter().skip(1).for_each(|question| fake.press(1, question, "Yes"));

    let Some(printed) = client.await.unwrap() else { return };
    expect![[r#"
        U0PAWLBOT ['app_mention', 'message'] <@U0PAWLBOT> a &lt; b
        block_actions y True
        3 {'event_type': 'asked', 'event_payload': {'key': 'k1'}}
        msg_too_long
        invalid_blocks
        not_allowed_token_type
    "#]]
    .assert_eq(&printed);
    let shown = fake.shown();
    assert_eq!(shown[0].file, Some(("a.txt".into(), b"text".into())));
    assert_eq!((&*shown[1].bold[0], shown[1].buttons.len()), ("Done", 0));
}
