//! What an update says that a person did.

use jiff::Timestamp;
use pawl_core::channel::{Act, FORWARDED, Inbound, Offered, Place};
use serde_json::Value;

use super::api::Bot;
use crate::COMMANDS;

/// Models take no larger image, once it is encoded.
const LARGEST_PHOTO: u64 = 3_500_000;

/// The fields that hold a file, each with a name for one that has none. An animation is also a document.
const FILES: [(&str, &str); 5] = [
    ("voice", "voice.ogg"),
    ("audio", "audio.mp3"),
    ("video", "video.mp4"),
    ("video_note", "video.mp4"),
    ("document", "file"),
];

/// The fields that are told in words, each with those of its own that say most. A venue is also a location.
const TOLD: [(&str, &[&str]); 6] = [
    ("sticker", &["/emoji"]),
    ("venue", &["/title", "/address", "/location/latitude", "/location/longitude"]),
    ("location", &["/latitude", "/longitude"]),
    ("contact", &["/first_name", "/last_name", "/phone_number"]),
    ("poll", &["/question"]),
    ("dice", &["/emoji", "/value"]),
];

/// `None` for all that no person said or pressed.
pub(super) fn inbound(update: &Value, bot: &Bot) -> Option<Inbound> {
    let (message, from, time, act) = match update.get("callback_query") {
        Some(press) => (
            &press["message"],
            &press["from"],
            Timestamp::now(),
            Act::Pressed(press["data"].as_str()?.into()),
        ),
        None => {
            // Whoever writes in the name of a chat, as an anonymous admin does, has an id that all such share.
            let message = update.get("message").filter(|message| message["sender_chat"].is_null())?;
            let time = message["date"].as_i64().and_then(|date| Timestamp::from_second(date).ok());
            (message, &message["from"], time.unwrap_or_else(Timestamp::now), said(message, bot)?)
        }
    };
    if from["is_bot"] == true {
        return None;
    }
    let id = |value: &Value| value.as_i64().map(|id| id.to_string());
    let name = Vec::from_iter(["first_name", "last_name"].iter().filter_map(|field| from[field].as_str()));
    Some(Inbound {
        key: format!("{}:{}", bot.id, id(&update["update_id"])?),
        place: Place {
            chat: id(&message["chat"]["id"])?,
            direct: message["chat"]["type"] == "private",
            // A chain of replies has a thread's id too, but nothing can be sent to that.
            thread: id(&message["message_thread_id"]).filter(|_| message["is_topic_message"] == true),
        },
        sender: id(&from["id"])?,
        name: name.join(" "),
        message: id(&message["message_id"])?,
        time,
        act,
    })
}

fn said(message: &Value, bot: &Bot) -> Option<Act> {
    let files = Vec::from_iter(file(message));
    let (typed, entities) = match message["text"].as_str() {
        Some(text) => (text, &message["entities"]),
        None => (message["caption"].as_str().unwrap_or_default(), &message["caption_entities"]),
    };
    let (text, entities) = match told(message) {
        Some(words) => (words, &Value::Null),
        None if typed.is_empty() && files.is_empty() => return None,
        None => (typed.into(), entities),
    };
    // Its words are another's, so they are no command and call nobody.
    if !message["forward_origin"].is_null() {
        return Some(Act::Said {
            text: format!("{FORWARDED} {text}").trim_end().into(),
            files,
            to_bot: false,
        });
    }
    // Each message in a topic counts as a reply to its opening, which may be the bot's.
    let replied = &message["reply_to_message"];
    let is_reply = replied["from"]["id"] == bot.id && replied["forum_topic_created"].is_null();
    let unnamed = without_name(&text, entities, bot);
    let is_called = is_reply || unnamed.is_some();
    let (text, to_bot) = command(unnamed.unwrap_or(text), bot, is_called);
    Some(Act::Said { text, files, to_bot })
}

/// The text less its first mention of the bot, if it has one. Entities count UTF-16 units.
fn without_name(text: &str, entities: &Value, bot: &Bot) -> Option<String> {
    let (units, name) = (Vec::from_iter(text.encode_utf16()), format!("@{}", bot.username));
    entities.as_array()?.iter().find_map(|entity| {
        let number = |field| usize::try_from(entity[field].as_u64()?).ok();
        let (before, rest) = units.split_at_checked(number("offset")?)?;
        let (mention, after) = rest.split_at_checked(number("length")?)?;
        let is_bot = match entity["type"].as_str()? {
            "mention" => String::from_utf16_lossy(mention).eq_ignore_ascii_case(&name),
            "text_mention" => entity["user"]["id"] == bot.id,
            _ => false,
        };
        is_bot.then(|| {
            let (before, after) = (String::from_utf16_lossy(before), String::from_utf16_lossy(after));
            let after = if before.is_empty() { after.trim_start_matches([',', ':']) } else { &after };
            format!("{before}{}", after.strip_prefix(' ').unwrap_or(after)).trim().into()
        })
    })
}

/// The text less the bot's name after a command, and whether it is for the bot.
fn command(text: String, bot: &Bot, is_called: bool) -> (String, bool) {
    let (first, words) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    let is_in_command = |c: char| c.is_ascii_alphanumeric() || "_@".contains(c);
    let Some(first) = first.strip_prefix('/').filter(|first| first.chars().all(is_in_command)) else {
        return (text, is_called);
    };
    let (name, is_named) = match first.split_once('@') {
        Some((name, whose)) if whose.eq_ignore_ascii_case(&bot.username) => (name, true),
        Some(_) => return (text, false),
        None => (first, false),
    };
    // Telegram's apps send this when a person opens the chat.
    let (name, words) = if name == "start" { ("help", "") } else { (name, words) };
    (format!("/{name}{words}"), is_called || is_named || COMMANDS.iter().any(|(known, ..)| *known == name))
}

fn file(message: &Value) -> Option<Offered> {
    let (file, name) = match message["photo"].as_array() {
        Some(sizes) => {
            let small = sizes.iter().filter(|size| size["file_size"].as_u64().unwrap_or(0) < LARGEST_PHOTO);
            (small.max_by_key(|size| size["width"].as_u64()).or(sizes.first())?, "photo.jpg")
        }
        None => FILES.iter().find_map(|(field, name)| Some((message.get(field)?, *name)))?,
    };
    Some(Offered {
        name: file["file_name"].as_str().unwrap_or(name).into(),
        handle: file["file_id"].as_str()?.into(),
        is_voice: message["voice"].is_object(),
    })
}

fn told(message: &Value) -> Option<String> {
    let (kind, fields) = TOLD.iter().find(|(kind, _)| message[kind].is_object())?;
    let values = fields.iter().filter_map(|field| message[kind].pointer(field));
    let words = values.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from));
    Some(format!("[{kind}{}]", String::from_iter(words.map(|word| format!(" {word}")))))
}
