use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use expect_test::expect;
use jiff::{SignedDuration, Timestamp};
use pawl_core::channel::{
    Account, Act, Button, Called, Channel, Fault, Inbound, Offered, Once, Outgoing, Part, Place, Sink, Taken,
};
use pawl_testkit::chat::{Discord, Said, Service};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, task::JoinHandle};

use crate::{Notes, open, python, until};

const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;

struct Bot {
    fake: Arc<Discord>,
    channel: Arc<dyn Channel>,
    notes: Arc<Notes>,
}

impl Bot {
    fn new() -> Self {
        let fake = Arc::new(Discord::start());
        Self { channel: open("discord", fake.account()), fake, notes: Arc::default() }
    }

    async fn connect(&self) -> JoinHandle<Fault> {
        let (before, listening) = (self.connections(), self.notes.listen(&self.channel));
        until("it connects", || self.connections() > before).await;
        listening
    }

    fn connections(&self) -> usize {
        *self.notes.connections.lock().unwrap()
    }

    /// Leaves only the cursor.
    async fn kill(&mut self, listening: JoinHandle<Fault>) {
        listening.abort();
        until("it is gone", || !self.fake.is_connected()).await;
        self.channel = open("discord", self.fake.account());
    }

    fn to(&self, person: u8) -> Place {
        Place::with(&self.fake.person(person))
    }

    async fn send(&self, to: &Place, text: &str, buttons: &[Button]) -> Result<String, Fault> {
        let key = format!("{to} {text:.40}");
        let once = Once::new(&key, None);
        self.channel.send(to, Outgoing::Text(&part(text), buttons), once).await
    }

    async fn texts(&self, count: usize) -> Vec<String> {
        let text = |inbound: Inbound| match inbound.act {
            Act::Said { text, .. } | Act::Pressed(text) => text,
        };
        self.notes.taken(count).await.into_iter().map(text).collect()
    }

    fn starts(&self) -> (usize, usize) {
        (self.fake.frames(IDENTIFY).len(), self.fake.frames(RESUME).len())
    }
}

fn part(text: &str) -> Part {
    Part { marked: text.into(), plain: text.into() }
}

fn mention(text: &str) -> Said {
    Said { in_group: true, mentions: true, ..text.into() }
}

fn buttons(count: usize) -> Vec<Button> {
    (0..count).map(|n| Button::new(format!("Option {n}"), format!("pick:{n}"))).collect()
}

#[tokio::test]
async fn the_bot_is_named_and_a_wrong_token_or_a_missing_server_has_its_mend() {
    let bot = Bot::new();
    let identity = bot.channel.identify().await.unwrap();
    assert_eq!((&*identity.name, identity.warnings), ("@pawl_bot", vec![]));

    bot.fake.set_up(|setup| setup.is_in_no_server = true);
    expect!["the bot is in no server, so nobody can write to it; invite it at https://discord.com/oauth2/authorize?client_id=900000000000000002&scope=bot+applications.commands&permissions=309237763072"]
        .assert_eq(&bot.channel.identify().await.unwrap().warnings.concat());

    let wrong = open("discord", Account { token: "wrong".into(), ..bot.fake.account() });
    let fault = wrong.identify().await.unwrap_err();
    assert!(matches!(&fault, Fault::Auth(words) if words.contains("reset it")), "{fault}");
    assert_eq!(wrong.listen(&*bot.notes, Value::Null).await, fault);
    assert_eq!(bot.starts(), (0, 0));
}

#[tokio::test]
async fn a_direct_message_is_answered_without_a_ping_or_a_preview() {
    let bot = Bot::new();
    bot.connect().await;
    bot.fake.say(1, "hello".into());
    let inbound = bot.notes.taken(1).await.remove(0);
    assert_eq!(
        (&inbound.place, &inbound.sender, &*inbound.name),
        (&bot.to(1), &bot.fake.person(1), "Person 1")
    );
    assert!(Timestamp::now().duration_since(inbound.time).abs() < SignedDuration::from_mins(1));

    bot.channel.show_typing(&inbound.place, &inbound.message).await.unwrap();
    let id = bot.send(&inbound.place, "@everyone https://example.com", &[]).await.unwrap();
    bot.channel.edit(&inbound.place, &id, &part("**@here** https://example.org")).await.unwrap();
    bot.send(&bot.to(2), "unasked", &[]).await.unwrap();
    bot.fake.say(1, "again".into());

    assert_eq!(bot.texts(2).await, ["hello", "again"]);
    let shown = Vec::from_iter(bot.fake.shown().into_iter().map(|m| (m.to, m.text, m.pinged || m.previewed)));
    assert_eq!(
        shown,
        [(Some(1), "@here https://example.org".into(), false), (Some(2), "unasked".into(), false)]
    );
    assert_eq!((bot.fake.typings(), bot.fake.refusals()), (Some(1), vec![]));
}

#[tokio::test]
async fn a_long_reply_arrives_whole_and_reads_as_it_was_meant() {
    let bot = Bot::new();
    let code = "let crab = \"🦀\";\n".repeat(300);
    let parts = bot.channel.parts(&format!("**Done**, `a_b` and 2 \\* 3 \\* 4\n\n```rust\n{code}```"), false);
    for (n, part) in parts.iter().enumerate() {
        let key = n.to_string();
        let once = Once::new(&key, None);
        bot.channel.send(&bot.to(1), Outgoing::Text(part, &[]), once).await.unwrap();
    }
    let shown = bot.fake.shown();
    assert!(
        shown[0].text.starts_with("Done, a_b and 2 * 3 * 4") && shown[0].bold == ["Done"],
        "{:?}",
        shown[0]
    );
    assert_eq!(
        Vec::from_iter(shown.into_iter().flat_map(|m| m.code)).join("\n"),
        format!("a_b\n{}", code.trim())
    );
    assert_eq!(bot.fake.refusals(), [""; 0]);
}

#[tokio::test]
async fn a_mention_is_answered_in_a_thread_that_is_made_once() {
    let mut bot = Bot::new();
    let listening = bot.connect().await;
    bot.fake.say(2, Said { in_group: true, .."chatter".into() });
    bot.fake.say(1, mention("plan the trip\nto Rome"));
    let asked = bot.notes.taken(1).await.remove(0);
    let place = Place { chat: bot.fake.group().unwrap(), direct: false, thread: Some(asked.message.clone()) };
    assert_eq!(asked.place, place);

    let (typed, sent) =
        tokio::join!(bot.channel.show_typing(&place, &asked.message), bot.send(&place, "one", &[]));
    assert_eq!((typed, sent.is_ok()), (Ok(()), true));
    bot.fake.reply(2, &bot.fake.shown()[0], "and Naples");
    bot.fake.say(1, Said { in_thread: true, ..mention("elsewhere") });
    assert_eq!(bot.texts(3).await, ["plan the trip\nto Rome", "and Naples", "elsewhere"]);
    let [_, reply, other] = &bot.notes.taken(3).await[..] else { panic!() };
    assert_eq!((&reply.place, &other.place.chat), (&place, &place.chat));

    bot.kill(listening).await;
    bot.send(&place, "two", &[]).await.unwrap();
    bot.send(&other.place, "three", &[]).await.unwrap();
    let threads = Vec::from_iter(bot.fake.shown().into_iter().map(|shown| shown.thread));
    assert_eq!(threads, [place.thread.clone(), place.thread, other.place.thread.clone()]);
    assert_eq!((bot.fake.threads(), bot.fake.refusals()), (vec!["plan the trip".into()], vec![]));
}

#[tokio::test]
async fn without_the_right_to_threads_the_channel_gets_only_what_was_asked_there() {
    for makes in [false, true] {
        let mut bot = Bot::new();
        bot.fake.set_up(|setup| {
            (setup.forbids_making_threads, setup.forbids_writing_in_threads) = (!makes, true)
        });
        let listening = bot.connect().await;
        bot.fake.say(1, mention("in the open"));
        bot.fake.say(1, Said { in_thread: true, ..mention("aside") });
        let taken = bot.notes.taken(2).await;

        let id = bot.send(&taken[0].place, "one", &[]).await.unwrap();
        assert!(matches!(bot.send(&taken[1].place, "secret", &[]).await, Err(Fault::Refused(_))));
        bot.kill(listening).await;
        bot.channel.edit(&taken[0].place, &id, &part("two")).await.unwrap();
        let shown = Vec::from_iter(bot.fake.shown().into_iter().map(|shown| (shown.thread, shown.text)));
        assert_eq!(shown, [(None, "two".into())]);
    }
}

#[tokio::test]
async fn a_press_is_answered_to_the_presser_and_an_edit_takes_the_buttons_away() {
    let bot = Bot::new();
    bot.connect().await;
    let id = bot.send(&bot.to(1), "Which?", &buttons(10)).await.unwrap();
    let shown = bot.fake.shown().remove(0);
    assert_eq!((&*shown.text, shown.buttons.len()), ("Which?", 10));

    bot.fake.press(1, &shown, "Option 7");
    until("it is answered", || bot.fake.toasts() == ["pressed"]).await;
    bot.fake.redeliver();
    let taken = bot.notes.taken(2).await;
    assert_eq!((&taken[0].act, &taken[0].message), (&Act::Pressed("pick:7".into()), &id));
    assert_eq!((&taken[0].place, &taken[0]), (&bot.to(1), &taken[1]));

    bot.channel.edit(&bot.to(1), &id, &part("Seven: https://example.com")).await.unwrap();
    let shown = bot.fake.shown().remove(0);
    assert_eq!((&*shown.text, shown.buttons, shown.previewed), ("Seven: https://example.com", vec![], false));
    assert_eq!(bot.fake.refusals(), [""; 0]);
}

/// Takes nothing until it is let, and counts the writes of the cursor.
struct Slow {
    notes: Arc<Notes>,
    gate: Semaphore,
    writes: AtomicUsize,
}

impl Sink for Slow {
    fn take(&self, inbound: Inbound) -> Called<'_, Taken> {
        Box::pin(async {
            self.gate.acquire().await.unwrap().forget();
            self.notes.take(inbound).await
        })
    }

    fn bounce<'a>(&'a self, key: &'a str, why: Fault) -> Called<'a, ()> {
        self.notes.bounce(key, why)
    }

    fn keep(&self, cursor: Value) -> Called<'_, ()> {
        self.writes.fetch_add(1, Ordering::SeqCst);
        self.notes.keep(cursor)
    }

    fn connected(&self) {
        self.notes.connected();
    }
}

async fn connect_slowly(bot: &Bot) -> Arc<Slow> {
    let slow = Arc::new(Slow { notes: bot.notes.clone(), gate: Semaphore::new(0), writes: 0.into() });
    let (sink, channel) = (slow.clone(), bot.channel.clone());
    tokio::spawn(async move { channel.listen(&*sink, Value::Null).await });
    until("it connects", || bot.connections() == 1).await;
    slow
}

#[tokio::test]
async fn a_slow_router_holds_up_neither_heartbeats_nor_the_answer_to_a_press() {
    let bot = Bot::new();
    bot.fake.set_up(|setup| setup.heartbeat_ms = Some(1000));
    let slow = connect_slowly(&bot).await;
    bot.send(&bot.to(1), "Which?", &buttons(1)).await.unwrap();
    bot.fake.say(1, "first".into());
    bot.fake.press(1, &bot.fake.shown()[0], "Option 0");

    let beats = bot.fake.frames(1).len();
    until("over three seconds have passed", || bot.fake.frames(1).len() > beats + 4).await;
    slow.gate.add_permits(2);
    until("the words follow", || bot.fake.toasts() == ["pressed"]).await;
    assert_eq!((bot.texts(2).await, bot.fake.refusals()), (vec!["first".into(), "pick:0".into()], vec![]));
}

#[tokio::test]
async fn chatter_heartbeats_and_nonsense_are_passed_over_without_a_write() {
    let bot = Bot::new();
    let slow = connect_slowly(&bot).await;
    let writes = slow.writes.load(Ordering::SeqCst);
    bot.fake.say(2, Said { in_group: true, .."chatter".into() });
    let message =
        json!({ "id": "5", "channel_id": "6", "type": 0, "content": "hi", "author": { "id": "7" } });
    for (field, value) in
        [("type", json!(6)), ("author", json!({ "id": "7", "bot": true })), ("webhook_id", json!("8"))]
    {
        let mut message = message.clone();
        message[field] = value;
        bot.fake.dispatch("MESSAGE_CREATE", message);
    }
    for odd in
        [json!(null), json!("text"), json!([1]), json!({ "op": "0", "id": [], "type": 3, "member": 4 })]
    {
        bot.fake.dispatch("MESSAGE_CREATE", odd.clone());
        bot.fake.dispatch("INTERACTION_CREATE", odd.clone());
        bot.fake.send_frame(odd);
    }
    bot.fake.send_frame(json!({ "op": 1 }));
    until("it beats when asked", || bot.fake.frames(1).iter().any(|beat| beat["d"] == 13)).await;

    bot.fake.send_frame(json!({ "op": 7 }));
    until("it resumes", || bot.connections() == 2).await;
    assert_eq!(bot.fake.frames(RESUME)[0]["d"]["seq"], 13);
    assert_eq!((slow.writes.load(Ordering::SeqCst), bot.notes.taken(0).await), (writes, vec![]));
}

#[tokio::test]
async fn slash_commands_are_registered_and_passed_on_as_text() {
    let bot = Bot::new();
    bot.connect().await;
    until("they are registered", || !bot.fake.commands().is_empty()).await;
    assert_eq!(bot.fake.commands(), ["new", "stop", "status", "model", "agent", "session", "help"]);

    bot.fake.command(1, "/model local/small".into());
    bot.fake.command(2, Said { in_group: true, .."/status".into() });
    bot.fake.command(2, Said { in_thread: true, .."/stop".into() });
    assert_eq!(bot.texts(3).await, ["/model local/small", "/status", "/stop"]);
    let places = Vec::from_iter(bot.notes.taken(3).await.iter().map(|inbound| inbound.place.to_string()));
    assert_eq!(
        places,
        ["@800000000000000001", "700000000000000002", "700000000000000002/700000000000000003"]
    );
    until("each is answered", || bot.fake.toasts().len() == 3).await;
    assert_eq!(bot.fake.refusals(), [""; 0]);
}

#[tokio::test]
async fn a_session_is_resumed_after_a_cut_a_kill_and_a_full_disk() {
    let mut bot = Bot::new();
    let listening = bot.connect().await;
    bot.fake.drop_connections();
    bot.fake.say(1, "after the cut".into());
    assert!(matches!(listening.await.unwrap(), Fault::Passing(_)));

    let listening = bot.connect().await;
    bot.kill(listening).await;
    bot.fake.say(2, "after the kill".into());
    assert!(!bot.fake.is_drained());

    let listening = bot.connect().await;
    *bot.notes.is_broken.lock().unwrap() = true;
    bot.fake.say(3, "at a full disk".into());
    assert_eq!(listening.await.unwrap(), Fault::Passing("the disk is full".into()));
    *bot.notes.is_broken.lock().unwrap() = false;

    bot.connect().await;
    assert_eq!(bot.texts(3).await, ["after the cut", "after the kill", "at a full disk"]);
    assert_eq!((bot.starts(), bot.fake.refusals()), ((1, 3), vec![]));
}

#[tokio::test]
async fn a_link_that_answers_no_heartbeat_is_left_and_resumed() {
    let bot = Bot::new();
    bot.fake.set_up(|setup| (setup.heartbeat_ms, setup.ignores_heartbeats) = (Some(1000), true));
    let fault = bot.connect().await.await.unwrap();
    assert_eq!(fault, Fault::Passing("Discord no longer answers heartbeats".into()));
    bot.connect().await;
    assert_eq!(bot.starts(), (1, 1));
}

#[tokio::test]
async fn after_a_lost_session_the_known_chats_are_searched_until_that_has_worked() {
    let mut bot = Bot::new();
    let listening = bot.connect().await;
    bot.fake.say(1, "before".into());
    bot.fake.say(1, mention("here too"));
    let place = bot.notes.taken(2).await.remove(1).place;
    bot.send(&place, "in the thread", &[]).await.unwrap();
    bot.kill(listening).await;
    bot.fake.forget_session();

    bot.fake.say(1, "one".into());
    bot.fake.say(1, "two".into());
    bot.fake.reply(1, &bot.fake.shown()[0], "three");
    (0..150).for_each(|_| bot.fake.say(2, Said { in_group: true, .."chatter".into() }));
    bot.fake.say(2, mention("four"));
    bot.fake.say(3, "from a chat that is not known".into());
    *bot.notes.is_broken.lock().unwrap() = true;
    assert_eq!(bot.notes.listen(&bot.channel).await.unwrap(), Fault::Passing("the disk is full".into()));
    *bot.notes.is_broken.lock().unwrap() = false;

    bot.connect().await;
    assert_eq!(bot.texts(6).await[2..], ["one", "two", "three", "four"]);
    let taken = bot.notes.taken(6).await;
    assert_eq!((&taken[2].place, &taken[4].place), (&bot.to(1), &place));
    assert_eq!((bot.starts(), bot.fake.refusals()), ((2, 2), vec![]));
}

#[tokio::test]
async fn the_cursor_of_another_bot_is_not_used() {
    let mut bot = Bot::new();
    let listening = bot.connect().await;
    bot.kill(listening).await;
    bot.notes.cursor.lock().unwrap()["bot"] = json!("1");
    bot.connect().await;
    assert_eq!(bot.starts(), (2, 0));
}

#[tokio::test]
async fn a_crash_loop_runs_out_of_identifies_long_before_discord_resets_the_token() {
    let mut bot = Bot::new();
    bot.fake.set_up(|setup| setup.identifies_used = 950);
    assert_eq!(bot.notes.listen(&bot.channel).await.unwrap(), Fault::Wait(Duration::from_secs(600)));
    bot.fake.set_up(|setup| setup.identifies_used = 0);
    for _ in 0..20 {
        let listening = bot.connect().await;
        bot.kill(listening).await;
        bot.fake.forget_session();
    }
    let fault = bot.notes.listen(&bot.channel).await.unwrap();
    assert!(fault.to_string().starts_with("too many sessions"), "{fault}");
    assert_eq!(bot.starts().0, 20);
}

#[tokio::test]
async fn a_close_code_says_whether_to_start_anew_to_resume_or_to_give_up() {
    let bot = Bot::new();
    let listening = bot.connect().await;
    bot.fake.close(4009);
    until("it starts anew", || bot.connections() == 2).await;
    bot.fake.close(4000);
    assert!(matches!(listening.await.unwrap(), Fault::Passing(_)));
    for code in [4004, 4010, 4011, 4012, 4013, 4014] {
        let listening = bot.connect().await;
        bot.fake.close(code);
        assert!(matches!(listening.await.unwrap(), Fault::Auth(_)), "{code}");
    }
    assert_eq!(bot.starts(), (2, 6));
}

#[tokio::test]
async fn a_send_in_doubt_is_known_by_its_nonce_and_later_by_its_text() {
    let bot = Bot::new();
    let (to, text, other, since) = (bot.to(1), part("only once"), part("another"), Timestamp::now());
    let send =
        |part, key, in_doubt| bot.channel.send(&to, Outgoing::Text(part, &[]), Once::new(key, in_doubt));
    let key = "k".repeat(64);
    bot.fake.swallow_answer();
    let (lost, ()) = tokio::join!(send(&text, &key, None), async {
        until("it arrives", || bot.fake.shown().len() == 1).await;
        bot.fake.drop_connections();
    });
    assert!(matches!(lost, Err(Fault::Passing(_))), "{lost:?}");

    let (id, long_ago) = (bot.fake.shown().remove(0).id, Some(since - SignedDuration::from_mins(10)));
    assert_eq!(send(&text, &key, Some(since)).await.unwrap(), id);
    bot.fake.forget_nonces();
    assert_eq!(send(&text, &key, long_ago).await.unwrap(), id);
    assert_ne!(send(&other, "other", long_ago).await.unwrap(), id);
    assert_eq!(bot.fake.shown().len(), 2);
}

#[tokio::test]
async fn a_rate_limit_is_kept_to_in_its_channel_once_it_is_known() {
    let waits = |sent| matches!(sent, Err(Fault::Wait(wait)) if (200..=300).contains(&wait.as_secs()));
    let bot = Bot::new();
    bot.fake.limit_rate(300);
    assert_eq!(bot.send(&bot.to(1), "one", &[]).await, Err(Fault::Wait(Duration::from_secs(300))));
    bot.fake.limit_rate(7);
    assert!(waits(bot.send(&bot.to(1), "one", &[]).await));
    assert_eq!(bot.send(&bot.to(2), "one", &[]).await, Err(Fault::Wait(Duration::from_secs(7))));

    let bot = Bot::new();
    bot.fake.set_up(|setup| setup.empties_bucket = Some(Duration::from_secs(300)));
    bot.send(&bot.to(1), "the last", &[]).await.unwrap();
    bot.fake.limit_rate(7);
    assert!(waits(bot.send(&bot.to(1), "too many", &[]).await));
}

#[tokio::test]
async fn files_come_only_from_discord_and_go_out_within_its_limit() {
    let bot = Bot::new();
    bot.connect().await;
    bot.fake.say(1, Said { file: Some(("note.ogg".into(), b"OggS".into())), .."".into() });
    let Act::Said { files, .. } = bot.notes.taken(1).await.remove(0).act else { panic!() };
    assert_eq!((&*files[0].name, files[0].is_voice), ("note.ogg", true));
    assert_eq!(bot.channel.download(&files[0]).await.unwrap(), b"OggS");
    assert_eq!(
        Bot::new().channel.download(&files[0]).await,
        Err(Fault::Refused("the file is not at Discord".into()))
    );
    let expired = Offered { handle: files[0].handle.replace("signed", "old"), ..files[0].clone() };
    assert!(matches!(bot.channel.download(&expired).await, Err(Fault::Refused(_))));

    let (to, large) = (bot.to(1), vec![0; 11 << 20]);
    let send = |name, bytes| bot.channel.send(&to, Outgoing::File { name, bytes }, Once::new(name, None));
    send("größe 1.png", b"\x89PNG").await.unwrap();
    assert_eq!(bot.fake.shown()[0].file, Some(("größe 1.png".into(), b"\x89PNG".into())));
    assert!(matches!(send("large", &large).await, Err(Fault::Refused(words)) if words.contains("10 MiB")));
}

#[tokio::test]
async fn what_discord_refuses_is_final_and_refused_markup_goes_as_plain_text() {
    let bot = Bot::new();
    let (to, twice) = (bot.to(1), [buttons(1), buttons(1)].concat());
    let faults = [
        bot.send(&to, &"x".repeat(2001), &[]).await,
        bot.send(&to, "Which?", &twice).await,
        bot.send(&Place::parse("123").unwrap(), "hi", &[]).await,
        bot.send(&Place::parse("general").unwrap(), "hi", &[]).await,
    ];
    expect![[r#"
        Refused("Discord refuses: Invalid Form Body: content is over 2000 characters (50035)")
        Refused("Discord refuses: Invalid Form Body: a custom_id is there twice (50035)")
        Refused("Discord refuses: Unknown Channel (10003)")
        Refused("`general` is no id at Discord, where ids are numbers")
    "#]]
    .assert_eq(&faults.map(|fault| format!("{:?}\n", fault.unwrap_err())).concat());

    let part = Part { marked: " ".into(), plain: "plain".into() };
    bot.channel.send(&to, Outgoing::Text(&part, &[]), Once::new("k", None)).await.unwrap();
    assert_eq!(bot.fake.shown()[0].text, "plain");
}

const CLIENT: &str = r#"
import asyncio, io, sys, discord, yarl
api, token = sys.argv[1:]
discord.http.Route.BASE = api
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(api).with_scheme("ws").with_path("/")
client = discord.Client(intents=discord.Intents(messages=True), guild_ready_timeout=0)

async def heard():
    return await client.wait_for("message", check=lambda message: message.author != client.user)

async def refused(call):
    try:
        await call
    except discord.HTTPException as error:
        print("refused", error.status, error.code)

async def talk():
    said = await heard()
    print(client.user.name, said.author.name, said.content, await said.attachments[0].read())
    chat = await said.author.create_dm()
    await chat.typing()
    await refused(chat.send("x" * 2001))
    await refused(chat.send("x", nonce="n" * 26))
    first = await chat.send("**hi** @everyone https://example.com", nonce="n")
    print("same", first.id == (await chat.send("hi", nonce="n")).id)
    await chat.send(file=discord.File(io.BytesIO(b"out"), "out.txt"))
    print([old.content[:6] async for old in chat.history(limit=9, after=said)])

    view = discord.ui.View().add_item(discord.ui.Button(label="Yes", custom_id="yes"))
    pressed = asyncio.ensure_future(client.wait_for("interaction"))
    asked = await chat.send(embed=discord.Embed(description="Sure?"), view=view)
    press = await pressed
    print(press.user.name, press.data["custom_id"], press.message.id == asked.id)
    mention = asyncio.ensure_future(heard())
    await press.response.send_message("noted", ephemeral=True)
    await asked.edit(content="Sure.", embed=None, view=None)

    mention = await mention
    thread = await client.http.start_thread_with_message(mention.channel.id, mention.id, name="t", auto_archive_duration=60)
    await refused(client.http.start_thread_with_message(mention.channel.id, mention.id, name="t", auto_archive_duration=60))
    thread = await client.fetch_channel(int(thread["id"]))
    print(type(thread).__name__, thread.id == mention.id, thread.parent_id == mention.channel.id)
    missed = asyncio.ensure_future(heard())
    resumed = asyncio.ensure_future(client.wait_for("resumed"))
    await thread.send("cut now")
    print("resumed", (await missed).content)
    await resumed

async def main():
    async with client:
        await client.login(token)
        connection = asyncio.ensure_future(client.connect())
        await asyncio.wait_for(talk(), 60)
        # A reader that is still at work would close with 4000 first.
        connection.cancel()
        await asyncio.wait([connection])

asyncio.run(main())
"#;

#[tokio::test]
async fn discord_py_takes_the_fake_for_discord() {
    let fake = Arc::new(Discord::start());
    let (account, people) = (fake.account(), fake.clone());
    let people = tokio::spawn(async move {
        until("it connects", || people.is_connected()).await;
        people.limit_rate(1);
        people.say(1, Said { file: Some(("in.txt".into(), b"in".into())), .."hello".into() });
        until("it asks", || people.shown().len() == 3).await;
        people.press(1, &people.shown()[2], "Yes");
        until("it edits", || people.shown()[2].edits == 1).await;
        people.say(2, mention("help"));
        until("it writes in the thread", || people.shown().len() == 4).await;
        people.drop_connections();
        people.say(1, "meanwhile".into());
    });
    let run = move || python(CLIENT, &[&account.api_url.unwrap(), &account.token]);
    let Some(printed) = tokio::task::spawn_blocking(run).await.unwrap() else { return };
    people.await.unwrap();

    expect![[r#"
        pawl_bot person1 hello b'in'
        refused 400 50035
        refused 400 50035
        same True
        ['**hi**', '']
        person1 yes True
        refused 400 160004
        Thread True True
        resumed meanwhile
    "#]]
    .assert_eq(&printed);
    let shown = fake.shown();
    assert!(shown[0].pinged && shown[0].previewed && shown[0].bold == ["hi"], "{:?}", shown[0]);
    assert_eq!(shown[1].file, Some(("out.txt".into(), b"out".into())));
    assert_eq!((&*shown[2].text, shown[2].buttons.len(), fake.toasts()), ("Sure.", 0, vec!["noted".into()]));
    assert_eq!((fake.frames(IDENTIFY).len(), fake.frames(RESUME).len()), (1, 1));
    until("its close with 1000 ends the session", || !fake.has_session()).await;
}
