use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use expect_test::expect;
use pawl_channels::SERVICES;
use pawl_core::channel::{
    Account, Act, Button, Channel, Fault, Inbound, MAX_FILE, Once, Outgoing, Part, Place,
};
use pawl_testkit::chat::{Said, Service, Shown, Telegram};
use serde_json::{Value, json};

use crate::{Notes, open, python, until};

const ONCE: Once = Once::new("key", None);

struct Setup {
    fake: Telegram,
    channel: Arc<dyn Channel>,
    notes: Arc<Notes>,
}

impl Setup {
    fn new() -> Self {
        let fake = Telegram::start();
        Self { channel: open("telegram", fake.account()), fake, notes: Arc::default() }
    }

    fn listen(&self) -> tokio::task::JoinHandle<Fault> {
        self.notes.listen(&self.channel)
    }

    /// All that the fake has for the bot.
    async fn heard(&self) -> Vec<Inbound> {
        let listening = self.listen();
        until("all is confirmed", || self.fake.is_drained()).await;
        listening.abort();
        self.notes.taken(0).await
    }

    fn direct(&self) -> Place {
        Place::with(&self.fake.person(1))
    }

    fn topic(&self) -> Place {
        Place { chat: self.fake.group().unwrap(), direct: false, thread: Some("7".into()) }
    }

    fn part(&self, markdown: &str) -> Part {
        self.channel.parts(markdown, false).remove(0)
    }

    async fn send(&self, to: &Place, markdown: &str) -> Result<String, Fault> {
        self.channel.send(to, Outgoing::Text(&self.part(markdown), &[]), ONCE).await
    }
}

fn acts(heard: &[Inbound]) -> String {
    let line = |inbound: &Inbound| match &inbound.act {
        Act::Said { text, files, to_bot } => {
            let file = |file: &pawl_core::channel::Offered| format!(" {}={}", file.name, file.handle);
            format!("{} {text:?} {to_bot}{}\n", inbound.place, String::from_iter(files.iter().map(file)))
        }
        Act::Pressed(data) => format!("{} pressed {data} on {}\n", inbound.place, inbound.message),
    };
    heard.iter().map(line).collect()
}

fn in_group(text: &str) -> Said {
    Said { in_group: true, ..text.into() }
}

fn png(width: u32, height: u32) -> Vec<u8> {
    [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes()].concat()
}

#[tokio::test]
async fn a_message_is_confirmed_only_once_it_is_stored() {
    let it = Setup::new();
    it.fake.say(1, "hello".into());
    *it.notes.is_broken.lock().unwrap() = true;
    assert_eq!(it.listen().await.unwrap(), Fault::Passing("the disk is full".into()));
    assert!(!it.fake.is_drained());

    *it.notes.is_broken.lock().unwrap() = false;
    let heard = it.heard().await;
    let expected = Inbound {
        key: "4242:1".into(),
        place: it.direct(),
        sender: it.fake.person(1),
        name: "Person 1".into(),
        message: "8".into(),
        time: heard[0].time,
        act: Act::Said { text: "hello".into(), files: vec![], to_bot: false },
    };
    assert_eq!(heard, [expected]);
    assert_eq!(it.fake.commands(), ["new", "stop", "status", "model", "agent", "session", "help"]);
    assert_eq!(*it.notes.cursor.lock().unwrap(), Value::Null);
}

#[tokio::test]
async fn lower_ids_are_heard_and_a_copy_has_the_same_key() {
    let it = Setup::new();
    it.listen();
    for id in [900_000, 5] {
        it.fake.restart_ids_at(id);
        it.fake.say(1, "hello".into());
        until("it is confirmed", || it.fake.is_drained()).await;
    }
    it.fake.redeliver();
    let keys = Vec::from_iter(it.notes.taken(3).await.into_iter().map(|inbound| inbound.key));
    assert_eq!(keys, ["4242:900000", "4242:5", "4242:5"]);
}

#[tokio::test]
async fn an_update_that_never_goes_away_is_not_spun_on() {
    let (it, began) = (Setup::new(), Instant::now());
    it.fake.ignore_offsets();
    it.fake.say(1, "hello".into());
    it.listen();
    until("it polls a third time", || it.fake.polls() >= 3).await;
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn what_calls_the_bot_in_a_group_is_told_from_what_does_not() {
    let it = Setup::new();
    let texts =
        ["hi", "😀 @PAWL_bot look", "@pawl_bot, /new", "@pawl_bot2 hi", "/model@pawl_bot big", "/stop"];
    for text in texts.into_iter().chain(["/roll", "/stop@other_bot @pawl_bot", "/usr/bin", "/start abc"]) {
        it.fake.say(1, in_group(text));
    }
    it.fake.say(1, Said { in_thread: true, ..in_group("in the bot's topic") });
    let reply = |to: i64| json!({ "text": "yes", "message_thread_id": 3, "reply_to_message": { "from": { "id": to } } });
    it.fake.say_fields(1, true, reply(4242));
    it.fake.say_fields(1, true, reply(5));
    it.fake.say_fields(1, true, json!({ "text": "/new", "forward_origin": { "type": "hidden_user" } }));
    expect![[r#"
        -1001000000001 "hi" false
        -1001000000001 "😀 look" true
        -1001000000001 "/new" true
        -1001000000001 "@pawl_bot2 hi" false
        -1001000000001 "/model big" true
        -1001000000001 "/stop" true
        -1001000000001 "/roll" false
        -1001000000001 "/stop@other_bot" false
        -1001000000001 "/usr/bin" false
        -1001000000001 "/help" true
        -1001000000001/7 "in the bot's topic" false
        -1001000000001 "yes" true
        -1001000000001 "yes" false
        -1001000000001 "[forwarded] /new" false
    "#]]
    .assert_eq(&acts(&it.heard().await));
}

#[tokio::test]
async fn other_kinds_of_message_are_told_in_words_or_passed_over() {
    let it = Setup::new();
    let size = |id, width, bytes| json!({ "file_id": id, "width": width, "file_size": bytes });
    for fields in [
        json!({ "sticker": { "emoji": "👍", "file_id": "s" } }),
        json!({ "location": { "latitude": 52.5, "longitude": 13.4 } }),
        json!({ "contact": { "first_name": "Ann", "phone_number": "+15550100" } }),
        json!({ "photo": [size("s", 90, 900), size("m", 1280, 3_000_000), size("l", 2560, 4_000_000)] }),
        json!({ "audio": { "file_id": "a", "file_name": "song.m4a" }, "caption": "hear" }),
        json!({ "text": "😀", "date": i64::MAX, "entities": [{ "type": "mention", "offset": 1, "length": u64::MAX }] }),
        json!({ "text": "from a bot", "from": { "id": 5, "is_bot": true } }),
        json!({ "text": "anonymous", "sender_chat": { "id": -5 } }),
        json!({ "migrate_to_chat_id": -1005 }),
        json!({ "text": "nowhere", "chat": 1 }),
        json!({ "text": 1, "photo": [], "voice": "x" }),
    ] {
        it.fake.say_fields(1, false, fields);
    }
    expect![[r#"
        @7000000001 "[sticker 👍]" false
        @7000000001 "[location 52.5 13.4]" false
        @7000000001 "[contact Ann +15550100]" false
        @7000000001 "" false photo.jpg=m
        @7000000001 "hear" false song.m4a=a
        @7000000001 "😀" false
    "#]]
    .assert_eq(&acts(&it.heard().await));
}

#[tokio::test]
async fn files_are_fetched_unless_they_are_too_large() {
    let it = Setup::new();
    for (name, size) in [("a.png", 1), ("b.ogg", 2), ("c.txt", 3), ("d.bin", MAX_FILE + 1)] {
        it.fake.say(1, Said { file: Some((name.into(), vec![7; size])), mentions: true, ..in_group("see") });
    }
    let mut got = Vec::new();
    for inbound in it.heard().await {
        let Act::Said { text, files, to_bot: true } = inbound.act else { panic!("{inbound:?}") };
        got.push(format!(
            "{text} {} {} {:?}",
            files[0].name,
            files[0].is_voice,
            it.channel.download(&files[0]).await
        ));
    }
    expect![[r#"
        see photo.jpg false Ok([7])
        see voice.ogg true Ok([7, 7])
        see c.txt false Ok([7, 7, 7])
        see d.bin false Err(Refused("Telegram says: Bad Request: file is too big"))"#]]
    .assert_eq(&got.join("\n"));
}

#[tokio::test]
async fn a_button_is_pressed_answered_and_taken_away() {
    let it = Setup::new();
    let (part, buttons) = (it.part("Run?"), [Button::new("Yes".into(), "y".repeat(64))]);
    let id = it.channel.send(&it.topic(), Outgoing::Text(&part, &buttons), ONCE).await.unwrap();
    it.fake.press(2, &it.fake.shown()[0], "Yes");
    let press = it.heard().await.remove(0);
    assert_eq!(
        (press.place, press.sender, &press.message, press.act),
        (it.topic(), it.fake.person(2), &id, Act::Pressed("y".repeat(64)))
    );
    assert_eq!(it.fake.toasts(), ["pressed"]);

    for _ in 0..2 {
        it.channel.edit(&it.topic(), &id, &part).await.unwrap();
    }
    let expected = Shown { id, thread: Some("7".into()), text: "Run?".into(), edits: 1, ..Shown::default() };
    assert_eq!(it.fake.shown(), [expected]);
}

#[tokio::test]
async fn a_long_reply_arrives_whole_and_neither_pings_nor_previews() {
    let it = Setup::new();
    let lines = Vec::from_iter((0..400).map(|n| format!("{n} 🦀 a<b & @someone https://a.example/{n}")));
    let markdown = format!("{}\n```\n{}\n```", lines[..200].join("\n"), lines[200..].join("\n"));
    for part in it.channel.parts(&markdown, false) {
        it.channel.send(&it.direct(), Outgoing::Text(&part, &[]), ONCE).await.unwrap();
    }
    it.channel.show_typing(&it.topic(), "1").await.unwrap();
    let shown = it.fake.shown();
    let read = shown.iter().flat_map(|shown| shown.text.lines()).filter(|line| !line.is_empty());
    assert_eq!(Vec::from_iter(read), lines);
    assert!(shown.iter().all(|shown| !shown.pinged && !shown.previewed));
    assert_eq!((it.fake.typings(), it.fake.refusals()), (Some(1), vec![]));
}

#[tokio::test]
async fn markup_that_is_refused_goes_as_plain_text() {
    let it = Setup::new();
    let part = |plain: &str| Part { marked: "<b>open".into(), plain: plain.into() };
    let id = it.channel.send(&it.direct(), Outgoing::Text(&part("@someone"), &[]), ONCE).await.unwrap();
    let text = "😀 <b> @other https://a.example";
    it.channel.edit(&it.direct(), &id, &part(text)).await.unwrap();
    let code = vec!["@other".into()];
    assert_eq!(
        it.fake.shown(),
        [Shown { id, to: Some(1), text: text.into(), code, edits: 1, ..Shown::default() }]
    );
}

#[tokio::test]
async fn an_image_goes_as_a_photo_if_it_can_and_all_else_as_a_document() {
    let it = Setup::new();
    let files = [("a.png", png(9, 9)), ("long.png", png(10, 900)), ("ü.txt", b"text".into())];
    for (name, bytes) in &files {
        it.channel.send(&it.topic(), Outgoing::File { name, bytes }, ONCE).await.unwrap();
    }
    let shown = it.fake.shown().into_iter().map(|shown| (shown.thread.unwrap(), shown.file.unwrap()));
    assert_eq!(Vec::from_iter(shown), files.map(|(name, bytes)| ("7".to_owned(), (name.to_owned(), bytes))));
    assert_eq!(it.fake.refusals(), ["sendPhoto: Bad Request: PHOTO_INVALID_DIMENSIONS"]);
}

#[tokio::test]
async fn a_group_is_followed_to_its_new_id() {
    let it = Setup::new();
    let id = it.send(&Place::parse(&it.fake.old_group()).unwrap(), "**hi**").await.unwrap();
    assert_eq!(
        it.fake.shown(),
        [Shown { id, text: "hi".into(), bold: vec!["hi".into()], ..Shown::default() }]
    );
}

#[tokio::test]
async fn refusals_say_whether_to_try_again() {
    let it = Setup::new();
    it.fake.block(2);
    let lost_topic = Place { thread: Some("8".into()), ..it.topic() };
    let mut faults = String::new();
    it.fake.limit_rate(30);
    for place in [it.direct(), Place::with(&it.fake.person(2)), Place::with("1"), lost_topic] {
        faults += &format!("{:?}\n", it.send(&place, "hi").await.unwrap_err());
    }
    expect![[r#"
        Wait(30s)
        Refused("Telegram says: Forbidden: bot was blocked by the user; a person must start or unblock the bot, and a group must let it write")
        Refused("Telegram says: Bad Request: chat not found")
        Refused("Telegram says: Bad Request: message thread not found")
    "#]].assert_eq(&faults);
    assert!(matches!(it.send(&it.direct(), "hi").await, Err(Fault::Wait(_))));
    assert_eq!((it.fake.shown().len(), it.fake.refusals().len()), (0, 3));
}

#[tokio::test]
async fn a_cut_connection_is_a_passing_fault_that_holds_no_token() {
    let it = Setup::new();
    let (listening, to) = (it.listen(), it.direct());
    it.fake.swallow_answer();
    let cut = async {
        until("both wait", || it.fake.is_connected() && it.fake.shown().len() == 1).await;
        it.fake.drop_connections();
    };
    let (sent, ()) = tokio::join!(it.send(&to, "hi"), cut);
    for fault in [sent.unwrap_err(), listening.await.unwrap()] {
        assert!(matches!(&fault, Fault::Passing(why) if !why.contains("secret")), "{fault:?}");
    }
    assert_eq!(*it.notes.connections.lock().unwrap(), 1);
}

#[tokio::test]
async fn a_second_poller_a_webhook_and_a_bad_token_are_each_named() {
    let it = Setup::new();
    let first = it.listen();
    until("it polls", || it.fake.is_connected()).await;
    it.listen();
    let second_poller = first.await.unwrap();
    it.fake.give_webhook();
    let webhook = it.listen().await.unwrap();
    let stale = open("telegram", Account { token: "4242:stale".into(), ..it.fake.account() });
    let bad_token = it.notes.listen(&stale).await.unwrap();
    let (_, open) = SERVICES.iter().find(|(name, _)| *name == "telegram").unwrap();
    let account = Account { token: "4242:a/b".into(), ..it.fake.account() };
    let no_token = open(account, Arc::new(|| Err("unused".into()))).err();
    expect![[r#"
        Passing("another program is fetching this bot's messages, perhaps a second pawl; stop it, or give each its own bot")
        Auth("the bot has a webhook, so Telegram sends its messages elsewhere; if nothing needs that, remove it with the Bot API's deleteWebhook, or else make another bot")
        Auth("Telegram refuses the token; get the current one from @BotFather")
        Some("`token` is not like `123456:ABC-def`; copy all of it from @BotFather")"#]].assert_eq(&format!("{second_poller:?}\n{webhook:?}\n{bad_token:?}\n{no_token:?}"));
}

#[tokio::test]
async fn identify_warns_only_of_what_is_in_the_way() {
    let it = Setup::new();
    let with_groups = open("telegram", Account { has_groups: true, ..it.fake.account() });
    assert_eq!(with_groups.identify().await.unwrap().warnings, [""; 0]);
    it.fake.turn_privacy_on();
    assert_eq!(it.channel.identify().await.unwrap().warnings, [""; 0]);
    it.fake.give_webhook();
    expect![[r#"
        Identity {
            name: "@pawl_bot",
            warnings: [
                "the bot has a webhook, so Telegram sends its messages elsewhere; if nothing needs that, remove it with the Bot API's deleteWebhook, or else make another bot",
                "privacy mode hides mentions in groups from the bot; make it an admin there, or send /setprivacy to @BotFather and add it again",
            ],
        }
    "#]].assert_debug_eq(&with_groups.identify().await.unwrap());
    assert_eq!(it.fake.polls(), 0);
}

const CLIENT: &str = r#"
import asyncio, sys
from telegram import Bot, InlineKeyboardButton as Button, InlineKeyboardMarkup as Keys, error

async def refused(call):
    try:
        await call
    except error.TelegramError as why:
        print(type(why).__name__, why.message)

async def main(url, token, old_group):
    await refused(Bot("1:wrong", base_url=url + "/bot").get_me())
    async with Bot(token, base_url=url + "/bot", base_file_url=url + "/file/bot") as bot:
        print(bot.username, repr((await bot.get_webhook_info()).url), await bot.set_my_commands([("new", "Anew")]))
        said, photo, voice, press = await bot.get_updates()
        message, chat = said.message, photo.message.chat_id
        print(message.from_user.full_name, message.chat.type, message.message_thread_id, *message.parse_entities().values())
        for file in photo.message.photo[-1], voice.message.voice:
            print(bytes(await (await file.get_file()).download_as_bytearray()))
        print(press.callback_query.data, press.callback_query.message.text, await press.callback_query.answer("done"))
        print(await bot.get_updates(offset=press.update_id + 1))
        sent = await message.reply_html("<b>a</b> &lt; @someone https://a.example", reply_markup=Keys([[Button("A", callback_data="a")]]))
        print(sent.text, sent.is_topic_message, (await sent.edit_text("b")).text)
        print((await bot.send_document(chat, b"text", filename="a.txt")).document.file_name, await bot.send_chat_action(chat, "typing"))
        print(len((await bot.send_message(chat, "😀" * 4096)).text))
        for call in [
            sent.edit_text("b"),
            press.callback_query.answer(),
            bot.send_message(chat, "a" * 4097),
            bot.send_message(chat, " "),
            bot.send_message(chat, "<h1>a</h1>", parse_mode="HTML"),
            bot.send_message(chat, "<b><i>a</b></i>", parse_mode="HTML"),
            bot.send_message(chat, "a", reply_markup=Keys([[Button("A", callback_data="é" * 33)]])),
            bot.send_photo(chat, b"text"),
            bot.send_message(old_group, "a"),
        ]:
            await refused(call)

asyncio.run(main(*sys.argv[1:]))
"#;

#[tokio::test]
async fn python_telegram_bot_understands_the_fake() {
    let it = Setup::new();
    let buttons = [Button::new("Yes".into(), "yes".into())];
    it.channel.send(&it.direct(), Outgoing::Text(&it.part("Run?"), &buttons), ONCE).await.unwrap();
    it.fake.say(1, Said { in_thread: true, mentions: true, ..in_group("😀 /status") });
    for name in ["a.png", "b.ogg"] {
        it.fake.say(1, Said { file: Some((name.into(), name.into())), ..Said::default() });
    }
    it.fake.press(1, &it.fake.shown()[0], "Yes");
    let Account { api_url, token, .. } = it.fake.account();
    let Some(printed) = python(CLIENT, &[&api_url.unwrap(), &token, &it.fake.old_group()]) else { return };
    expect![[r#"
        InvalidToken Unauthorized
        pawl_bot '' True
        Person 1 supergroup 7 @pawl_bot /status
        b'a.png'
        b'b.ogg'
        yes Run? True
        ()
        a < @someone https://a.example True b
        a.txt True
        4096
        BadRequest Message is not modified
        BadRequest Query is too old and response timeout expired or query id is invalid
        BadRequest Message is too long
        BadRequest Message text is empty
        BadRequest Can't parse entities: unsupported start tag "h1"
        BadRequest Can't parse entities: unmatched end tag, expected "</i>", found "</b>"
        BadRequest Button_data_invalid
        BadRequest Image_process_failed
        ChatMigrated Group migrated to supergroup. New chat id: -1001000000001
    "#]]
    .assert_eq(&printed);
    let reply = it.fake.shown().remove(1);
    assert_eq!(
        (reply.pinged, reply.previewed, reply.buttons, it.fake.is_drained()),
        (true, true, vec![], true)
    );
}
