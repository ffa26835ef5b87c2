//! What the bot puts in a chat.

use pawl_core::{
    channel::{Button, Fault, Outgoing, Part, Place},
    message::media_type,
};
use serde_json::{Value, json};

use super::api::{Api, Upload};

const LARGEST_PHOTO: usize = 10_000_000;

pub(super) async fn message(api: &Api, to: &Place, message: Outgoing<'_>) -> Result<String, Fault> {
    let mut fields = address(to);
    let sent = match message {
        Outgoing::Text(part, buttons) => {
            if !buttons.is_empty() {
                fields["reply_markup"] = keyboard(buttons);
            }
            text(api, "sendMessage", fields, part).await?
        }
        Outgoing::File { name, bytes } => file(api, &fields, name, bytes).await?,
    };
    let id = sent["message_id"].as_i64().map(|id| id.to_string());
    id.ok_or_else(|| Fault::Passing("Telegram did not say that it has the message".into()))
}

/// An edit that names no buttons leaves none.
pub(super) async fn edit(api: &Api, at: &Place, message: &str, part: &Part) -> Result<(), Fault> {
    let fields = json!({ "chat_id": id(&at.chat), "message_id": id(message) });
    match text(api, "editMessageText", fields, part).await {
        Err(fault) if !says(&fault, "message is not modified") => Err(fault),
        _ => Ok(()),
    }
}

pub(super) async fn typing(api: &Api, at: &Place) -> Result<(), Fault> {
    let mut fields = address(at);
    fields["action"] = "typing".into();
    api.call("sendChatAction", &fields).await.map(drop)
}

async fn text(api: &Api, method: &str, mut fields: Value, part: &Part) -> Result<Value, Fault> {
    fields["link_preview_options"] = json!({ "is_disabled": true });
    let mut marked = fields.clone();
    (marked["text"], marked["parse_mode"]) = (json!(part.marked), json!("HTML"));
    match api.call(method, &marked).await {
        Err(fault) if says(&fault, "entities") => {
            (fields["text"], fields["entities"]) = (json!(part.plain), names_as_code(&part.plain));
            api.call(method, &fields).await
        }
        answer => answer,
    }
}

/// Telegram refuses some images as photos, such as very long ones.
async fn file(api: &Api, fields: &Value, name: &str, bytes: &[u8]) -> Result<Value, Fault> {
    let is_image = matches!(media_type(bytes), Some("image/png" | "image/jpeg" | "image/webp"));
    if is_image && bytes.len() <= LARGEST_PHOTO {
        match api.call_with("sendPhoto", fields, Some(&Upload { field: "photo", name, bytes })).await {
            Err(Fault::Refused(why)) => tracing::debug!("an image goes as a document: {why}"),
            answer => return answer,
        }
    }
    api.call_with("sendDocument", fields, Some(&Upload { field: "document", name, bytes })).await
}

fn address(place: &Place) -> Value {
    let mut fields = json!({ "chat_id": id(&place.chat) });
    if let Some(thread) = &place.thread {
        fields["message_thread_id"] = id(thread);
    }
    fields
}

fn id(text: &str) -> Value {
    text.parse::<i64>().map_or_else(|_| text.into(), Value::from)
}

/// A phone cuts off the labels of a row that is too full.
fn keyboard(buttons: &[Button]) -> Value {
    let abreast = if buttons.iter().all(|button| button.label.chars().count() <= 12) { 3 } else { 2 };
    let button = |Button { label, data, .. }: &Button| json!({ "text": label, "callback_data": data });
    let rows = buttons.chunks(abreast).map(|row| Value::from_iter(row.iter().map(button)));
    json!({ "inline_keyboard": Value::from_iter(rows) })
}

/// Entities that keep each `@name` in plain text from notifying anyone.
fn names_as_code(text: &str) -> Value {
    let units = Vec::from_iter(text.encode_utf16());
    let is_in_name = |unit: &u16| u8::try_from(*unit).is_ok_and(|c| c.is_ascii_alphanumeric() || c == b'_');
    let starts = (0..units.len()).filter(|at| units[*at] == u16::from(b'@'));
    let names = starts.filter(|at| !units[..*at].last().is_some_and(is_in_name)).filter_map(|at| {
        let length = units[at + 1..].iter().take_while(|unit| is_in_name(unit)).count();
        (length > 0).then(|| json!({ "type": "code", "offset": at, "length": length + 1 }))
    });
    names.collect()
}

/// Telegram tells its refusals apart only by their words.
fn says(fault: &Fault, words: &str) -> bool {
    matches!(fault, Fault::Refused(why) if why.to_lowercase().contains(words))
}
