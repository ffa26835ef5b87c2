use std::{sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use expect_test::expect;
use jiff::{SignedDuration, Timestamp};
use pawl_core::channel::{
    Account, Act, Button, Call, Channel, Fault, MAX_FILE, Offered, Once, Outgoing, Place,
};
use pawl_testkit::chat::{Said, Server, Service, WhatsApp};
use serde_json::{Value, json};

use crate::{Notes, open, python, until};

const ONCE: Once = Once::new("k1", None);

struct Bot {
    fake: WhatsApp,
    channel: Arc<dyn Channel>,
    notes: Arc<Notes>,
    _webhook: Server,
}

impl Bot {
    /// Person 1 has written.
    async fn start() -> Self {
        let (fake, notes) = (WhatsApp::start(), Arc::new(Notes::default()));
        let channel = open("whatsapp", fake.account());
        let ends = (channel.clone(), notes.clone());
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let headers =
                headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
            let (headers, query) = (Vec::from_iter(headers), uri.query().unwrap_or_default());
            let call = Call { is_post: method == Method::POST, query, headers: &headers, body: &body };
            ends.0.answer(&*ends.1, call).await.or(Err(StatusCode::SERVICE_UNAVAILABLE))
        };
        let webhook = Server::start(|_| Router::new().fallback(answer));
        fake.set_webhook(&webhook.url);
        fake.say(1, "hello".into());
        notes.taken(1).await;
        Self { fake, channel, notes, _webhook: webhook }
    }

    async fn send(&self, markdown: &str, labels: &[&str], once: Once<'_>) -> Result<String, Fault> {
        let button = |(index, label): (_, &&str)| Button::new((*label).into(), format!("d{index}"));
        let buttons = Vec::from_iter(labels.iter().enumerate().map(button));
        let mut id = String::new();
        for part in self.channel.parts(markdown, !labels.is_empty()) {
            id = self
                .channel
                .send(&Place::with(&self.fake.person(1)), Outgoing::Text(&part, &buttons), once)
                .await?;
        }
        Ok(id)
    }

    async fn post(&self, secret: &str, body: &str) -> Result<String, Fault> {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
        let hex = String::from_iter(tag.as_ref().iter().map(|byte| format!("{byte:02x}")));
        let headers = [("x-hub-signature-256".into(), format!("sha256={hex}"))];
        self.channel
            .answer(&*self.notes, Call { is_post: true, query: "", headers: &headers, body: body.as_bytes() })
            .await
    }

    /// What follows the first message, once the webhook has taken all.
    async fn acts(&self) -> Vec<Act> {
        until("all is delivered", || self.fake.is_drained()).await;
        self.notes.taken(1).await.into_iter().skip(1).map(|inbound| inbound.act).collect()
    }

    async fn offer(&self, name: &str, bytes: &[u8]) -> Offered {
        self.fake.say(1, Said { file: Some((name.into(), bytes.into())), ..Said::default() });
        let Some(Act::Said { mut files, .. }) = self.acts().await.pop() else { panic!("nothing was said") };
        files.remove(0)
    }
}

fn said(text: &str) -> Act {
    Act::Said { text: text.into(), files: vec![], to_bot: true }
}

fn body(number: &str, messages: Value) -> String {
    let value = json!({ "metadata": { "phone_number_id": number }, "messages": messages });
    json!({ "entry": [{ "changes": [] }, { "changes": [{ "field": "messages", "value": value }] }] })
        .to_string()
}

#[tokio::test]
async fn a_good_token_connects_with_a_warning_and_a_bad_one_is_not_quoted() {
    let (fake, notes) = (WhatsApp::start(), Arc::new(Notes::default()));
    let channel = open("whatsapp", fake.account());
    let identity = channel.identify().await.unwrap();
    assert_eq!(identity.name, "+1 202-555-0199");
    assert!(identity.warnings[0].starts_with("Meta's terms"));
    let listening = notes.listen(&channel);
    until("it connects", || *notes.connections.lock().unwrap() == 1).await;
    assert!(!listening.is_finished());

    let channel = open("whatsapp", Account { token: "EAAGwrong".into(), ..fake.account() });
    let Fault::Auth(why) = notes.listen(&channel).await.unwrap() else { panic!("not the token") };
    assert!(why.contains("code 190") && !why.contains("EAAGwrong"), "{why}");
    let channel = open("whatsapp", Account { phone_number_id: "42".into(), ..fake.account() });
    assert!(matches!(channel.identify().await, Err(Fault::Auth(why)) if why.ends_with("`phone_number_id`")));
}

#[tokio::test]
async fn only_calls_from_meta_about_this_number_count() {
    let bot = Bot::start().await;
    let Account { app_secret, verify_token, phone_number_id, .. } = bot.fake.account();
    let message = |text| json!([{ "id": text, "from": "1", "type": "text", "text": { "body": text } }]);
    let ours = body(&phone_number_id, message("ours"));
    let unsigned = Call { is_post: true, query: "", headers: &[], body: ours.as_bytes() };
    let get = |query| bot.channel.answer(&*bot.notes, Call { is_post: false, query, ..unsigned });

    assert!(matches!(
        get("hub.mode=subscribe&hub.challenge=7&hub.verify_token=no").await,
        Err(Fault::Auth(_))
    ));
    assert!(matches!(get("hub.mode=subscribe&hub.challenge=7").await, Err(Fault::Auth(_))));
    assert!(matches!(bot.channel.answer(&*bot.notes, unsigned).await, Err(Fault::Auth(_))));
    assert!(matches!(bot.post(&verify_token, &ours).await, Err(Fault::Auth(_))));
    assert!(matches!(bot.post(&verify_token, "{").await, Err(Fault::Auth(_))));
    assert!(matches!(bot.post(&app_secret, "{").await, Err(Fault::Refused(_))));
    let odd = json!([null, 7, { "id": "x", "type": "text" }, { "id": "y", "from": "1", "type": "image", "image": [] }]);
    for body in ["[]".into(), body("7", message("theirs")), body(&phone_number_id, odd), ours.clone()] {
        assert_eq!(bot.post(&app_secret, &body).await, Ok(String::new()));
    }
    assert_eq!(bot.acts().await, [said("ours")]);
}

#[tokio::test]
async fn a_message_keeps_its_key_and_time_and_is_not_acknowledged_unless_stored() {
    let bot = Bot::start().await;
    bot.fake.redeliver();
    bot.fake.say_long_ago(2, "late");
    let taken = bot.notes.taken(3).await;
    assert_eq!(taken[0], taken[1]);
    assert_eq!((&*taken[0].sender, &*taken[0].name), ("+12025550101", "Person 1"));
    assert_eq!((&taken[0].place, &taken[0].act), (&Place::with("+12025550101"), &said("hello")));
    assert!(taken[0].time.duration_since(taken[2].time) > SignedDuration::from_hours(24));

    *bot.notes.is_broken.lock().unwrap() = true;
    let account = bot.fake.account();
    let body = body(&account.phone_number_id, json!([{ "id": "m", "from": "1", "type": "sticker" }]));
    assert_eq!(bot.post(&account.app_secret, &body).await, Err(Fault::Passing("the disk is full".into())));
}

#[tokio::test]
async fn a_person_without_a_number_is_heard_and_answered_by_their_id() {
    let bot = Bot::start().await;
    bot.fake.hide_number(1);
    bot.fake.say(1, "again".into());
    let inbound = bot.notes.taken(2).await.remove(1);
    assert_eq!(inbound.place, Place::parse("@US.13491208655302741911").unwrap());
    bot.send("hi", &[], ONCE).await.unwrap();
    assert_eq!(bot.fake.shown()[0].to, Some(1));
}

#[tokio::test]
async fn other_kinds_are_told_in_brackets_or_passed_over() {
    let bot = Bot::start().await;
    bot.fake.say_other(1, "location", json!({ "latitude": 52.5, "longitude": 13.4, "name": "Home" }));
    bot.fake.say_other(1, "reaction", json!({ "emoji": "👍" }));
    bot.fake.say_other(
        1,
        "contacts",
        json!([{ "name": { "formatted_name": "Ann" }, "phones": [{ "phone": "+1 2" }] }]),
    );
    bot.fake.say_other(1, "unsupported", json!({}));
    let told = [
        "[location: 52.5, 13.4, Home]",
        "[contact: Ann, +1 2]",
        "[a kind of message that can't be read here]",
    ];
    assert_eq!(bot.acts().await, told.map(said));
}

#[tokio::test]
async fn text_is_formatted_split_and_not_previewed() {
    let bot = Bot::start().await;
    bot.send("**Done**: `a < b` at https://example.com/x", &[], ONCE).await.unwrap();
    bot.send(&"😀 word ".repeat(1000), &[], ONCE).await.unwrap();
    let message = bot.notes.taken(1).await.remove(0);
    bot.channel.show_typing(&message.place, &message.message).await.unwrap();

    let shown = bot.fake.shown();
    assert_eq!(shown[0].text, "Done: a < b at https://example.com/x");
    assert_eq!((&*shown[0].bold[0], &*shown[0].code[0], shown[0].previewed), ("Done", "a < b", false));
    assert_eq!(shown.iter().map(|shown| shown.text.matches("word").count()).sum::<usize>(), 1000);
    assert_eq!((bot.fake.typings(), bot.fake.refusals()), (Some(1), vec![]));
}

#[tokio::test]
async fn any_set_of_buttons_fits_and_can_be_pressed() {
    let bot = Bot::start().await;
    let ten = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "twenty characters ok"];
    for (count, labels) in [&ten[7..], &ten[..4], &ten, &["same", "same"]].into_iter().enumerate() {
        let id = bot.send(&"Well? ".repeat(300), labels, ONCE).await.unwrap();
        let shown = bot.fake.shown().pop().unwrap();
        assert_eq!(Vec::from_iter(shown.buttons.iter().map(|(label, _)| label)), labels);
        bot.fake.press(1, &shown, labels[0]);
        let press = bot.notes.taken(count + 2).await.pop().unwrap();
        assert_eq!((press.act, press.message), (Act::Pressed("d0".into()), id));
    }
    let refused = bot.send("Well?", &["twenty-one characters"], ONCE).await;
    assert!(matches!(refused, Err(Fault::Refused(why)) if why.contains("title")));
}

#[tokio::test]
async fn a_late_failure_bounces_once_by_its_code() {
    let bot = Bot::start().await;
    for (key, code) in [("fast", 131056), ("gone", 131026)] {
        bot.fake.fail_next(code);
        bot.send("hi", &[], Once::new(key, ONCE.in_doubt)).await.unwrap();
    }
    bot.fake.age_window(1);
    bot.send("hi", &[], ONCE).await.unwrap();
    until("the statuses are in", || bot.fake.is_drained()).await;

    let bounced = [
        ("fast".to_owned(), Fault::Wait(Duration::from_secs(6))),
        ("gone".into(), Fault::Refused("WhatsApp says: Message undeliverable (code 131026)".into())),
        ("k1".into(), Fault::WindowClosed),
    ];
    assert_eq!(*bot.notes.bounced.lock().unwrap(), bounced);
    assert_eq!((bot.fake.shown(), bot.fake.failed()), (vec![], vec![131056, 131026, 131047]));
}

#[tokio::test]
async fn too_many_messages_ask_for_a_wait() {
    let bot = Bot::start().await;
    bot.fake.limit_rate(60);
    assert_eq!(bot.send("hi", &[], ONCE).await, Err(Fault::Wait(Duration::from_secs(1))));
}

#[tokio::test]
async fn a_status_settles_a_send_in_doubt_and_without_one_it_goes_again() {
    let bot = Bot::start().await;
    let since = Timestamp::now();
    bot.fake.swallow_answer();
    let cut = async {
        until("it is shown", || bot.fake.shown().len() == 1).await;
        bot.fake.drop_connections();
    };
    assert!(matches!(tokio::join!(bot.send("hi", &[], ONCE), cut).0, Err(Fault::Passing(_))));

    let id = bot.send("hi", &[], Once::new(ONCE.key, Some(since))).await.unwrap();
    let unheard = Once::new("k2", Some(since - SignedDuration::from_hours(2)));
    let other = bot.send("other", &[], unheard).await.unwrap();
    assert_eq!(Vec::from_iter(bot.fake.shown().into_iter().map(|shown| shown.id)), [id, other]);
}

#[tokio::test]
async fn files_go_both_ways() {
    let bot = Bot::start().await;
    for (name, known_as) in [("cat.png", "image.png"), ("note.ogg", "voice.ogg"), ("a b.pdf", "a b.pdf")] {
        let file = bot.offer(name, name.as_bytes()).await;
        assert_eq!((&*file.name, file.is_voice), (known_as, name == "note.ogg"));
        assert_eq!(bot.channel.download(&file).await.unwrap(), name.as_bytes());
    }
    for (name, size) in [("cat.PNG", 9), ("huge.png", 6 << 20), ("main.rs", 9)] {
        let (to, bytes) = (Place::with(&bot.fake.person(1)), vec![7; size]);
        bot.channel.send(&to, Outgoing::File { name, bytes: &bytes }, ONCE).await.unwrap();
        assert!(bot.fake.shown().pop().unwrap().file == Some((name.into(), bytes)), "{name}");
    }
}

#[tokio::test]
async fn a_file_that_is_too_large_or_elsewhere_is_not_fetched() {
    let (bot, elsewhere) = (Bot::start().await, WhatsApp::start());
    let large = bot.offer("large.pdf", &vec![0; MAX_FILE + 1]).await;
    assert_eq!(bot.channel.download(&large).await, Err(Fault::Refused("it is over 20 MiB".into())));
    bot.fake.move_files(&elsewhere.account().api_url.unwrap());
    let moved = bot.offer("small.pdf", b"small").await;
    assert!(matches!(bot.channel.download(&moved).await, Err(Fault::Refused(_))));
    assert_eq!(elsewhere.refusals(), [""; 0]);
}

#[tokio::test]
async fn pywa_works_with_the_fake() {
    let (fake, (tell, mut told)) = (WhatsApp::start(), tokio::sync::mpsc::unbounded_channel());
    // Here the script tells where its webhook is.
    let desk = Server::start(|_| Router::new().fallback(async move |url: String| tell.send(url).unwrap()));
    let (Account { api_url, token, phone_number_id, app_secret, verify_token, .. }, desk_url) =
        (fake.account(), desk.url.clone());
    let client = tokio::task::spawn_blocking(move || {
        let arguments = [&*desk_url, &api_url.unwrap(), &token, &phone_number_id, &app_secret, &verify_token];
        python(include_str!("whatsapp.py"), &arguments)
    });
    fake.say(1, "héllo/😀".into());
    fake.say(1, Said { file: Some(("note.ogg".into(), b"sound".into())), ..Said::default() });
    until("it listens", || !told.is_empty() || client.is_finished()).await;
    told.try_recv().iter().for_each(|url| fake.set_webhook(url));
    until("it asks", || fake.shown().len() == 3 || client.is_finished()).await;
    fake.shown().iter().skip(2).for_each(|question| fake.press(1, question, "Yes"));

    let Some(printed) = client.await.unwrap() else { return };
    expect![[r#"
        Person 1 12025550101 héllo/😀
        audio/ogg; codecs=opus b'sound'
        Yes y True
        k1 ReEngagementMessage
        100 Param text['body'] must be 1 to 4096 characters long.
    "#]]
    .assert_eq(&printed);
    let shown = fake.shown();
    assert_eq!((&*shown[0].bold[0], &shown[1].file), ("Hi", &Some(("a.txt".into(), b"text".into()))));
}
