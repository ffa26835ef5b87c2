//! Messages out.
//!
//! Invariant: none notifies anyone by a mention, and none gets a preview of a link.

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use pawl_core::{
    channel::{Button, Fault, Once, Outgoing, Part, Place},
    text::hex,
};
use reqwest::{Method, multipart};
use serde_json::{Value, json};

use super::{
    Discord,
    api::{
        BAD_BODY, Body, EMPTY_MESSAGE, Failure, NO_ACCESS, NO_PERMISSION, UNKNOWN_CHANNEL, UNKNOWN_MESSAGE,
    },
    id, id_at, id_of, parse_id, text,
};
use crate::rest::items;

/// The flag hides the bot's own embeds too. Links in those get no preview anyway.
pub const NO_EMBEDS: u64 = 1 << 2;
/// Discord knows a nonce for "a few minutes", and this is all that is relied on.
const NONCE_LIFE_MS: i64 = 60_000;
/// By which this clock may be ahead of Discord's. More would take the message before for this one.
const SKEW_MS: i64 = 500;

impl Discord {
    pub(super) async fn deliver(
        &self,
        to: &Place,
        message: Outgoing<'_>,
        once: Once<'_>,
    ) -> Result<String, Fault> {
        let channel = self.channel_of(to).await?;
        let sent = match self.send_in(channel, message, once).await {
            // A role may be allowed to make threads and not to write in them.
            Err(failure) if matches!(failure.code, NO_ACCESS | NO_PERMISSION) && to.thread.is_some() => {
                let chat = parse_id(&to.chat)?;
                if to.direct || chat == channel || self.starter(chat, channel).await?.is_none() {
                    return Err(failure.fault);
                }
                let sent = self.send_in(chat, message, once).await?;
                self.remember(to, chat);
                sent
            }
            sent => sent?,
        };
        Ok(sent.to_string())
    }

    pub(super) async fn replace(&self, at: &Place, message: &str, part: &Part) -> Result<(), Fault> {
        let message = parse_id(message)?;
        let edit = |channel: u64| {
            marked_or_plain(part, move |text| async move {
                let mut json = payload(text, &[]);
                (json["embeds"], json["components"]) = (json!([]), json!([]));
                self.api
                    .call(Method::PATCH, &format!("channels/{channel}/messages/{message}"), Body::Json(json))
                    .await
            })
        };
        let Some(thread) = at.thread.as_ref().filter(|_| !at.direct) else {
            edit(self.channel_of(at).await?).await?;
            return Ok(());
        };
        // It is in the channel if the thread could not be used when it was sent.
        let (thread, chat) = (parse_id(thread)?, parse_id(&at.chat)?);
        let (first, second) = if self.known(at) == Some(chat) { (chat, thread) } else { (thread, chat) };
        match edit(first).await {
            Err(Failure { code: UNKNOWN_CHANNEL | UNKNOWN_MESSAGE, .. }) => edit(second).await?,
            edited => edited?,
        };
        Ok(())
    }

    async fn send_in(&self, channel: u64, message: Outgoing<'_>, once: Once<'_>) -> Result<u64, Failure> {
        if let Some(since) = once.in_doubt.map(Timestamp::as_millisecond)
            && Timestamp::now().as_millisecond() - since > NONCE_LIFE_MS
            && let Some(found) = self.find(channel, message, since).await?
        {
            return Ok(found);
        }
        let hash = digest(&SHA256, once.key.as_bytes());
        let nonce = hex(&hash.as_ref()[..12]);
        let with_nonce = |mut json: Value| {
            (json["nonce"], json["enforce_nonce"]) = (json!(nonce), json!(true));
            json
        };
        let path = format!("channels/{channel}/messages");
        let sent = match message {
            Outgoing::Text(part, buttons) => {
                marked_or_plain(part, |text| self.api.post(&path, with_nonce(payload(text, buttons)))).await?
            }
            Outgoing::File { name, bytes } => {
                let (name, mut json) = (name.replace(char::is_control, "_"), with_nonce(payload("", &[])));
                json["attachments"] = json!([{ "id": 0, "filename": name }]);
                let file = multipart::Part::bytes(bytes.to_vec()).file_name(name);
                let form = multipart::Form::new().text("payload_json", json.to_string());
                self.api.call(Method::POST, &path, Body::Form(form.part("files[0]", file))).await?
            }
        };
        Ok(id_of(&sent)?)
    }

    /// A message of the bot's since then that reads the same. The history has no nonces.
    async fn find(&self, channel: u64, message: Outgoing<'_>, since_ms: i64) -> Result<Option<u64>, Failure> {
        let (bot, after) = (self.bot().await?, id_at(since_ms - SKEW_MS));
        let history =
            match self.api.get(&format!("channels/{channel}/messages?after={after}&limit=100")).await {
                Err(failure) if failure.is_final() => return Ok(None),
                history => history?,
            };
        let is_same = |old: &&Value| match message {
            Outgoing::Text(part, []) => text(&old["content"]).trim() == part.marked.trim(),
            Outgoing::Text(_, [first, ..]) => {
                old["components"][0]["components"][0]["custom_id"] == *first.data
            }
            // Discord changes the name.
            Outgoing::File { bytes, .. } => old["attachments"][0]["size"] == bytes.len(),
        };
        let mut own = items(&history).iter().filter(|old| id(&old["author"]["id"]) == Some(bot));
        Ok(own.find(is_same).and_then(|old| id(&old["id"])))
    }
}

async fn marked_or_plain<'a, Sent: Future<Output = Result<Value, Failure>>>(
    part: &'a Part,
    send: impl Fn(&'a str) -> Sent,
) -> Result<Value, Failure> {
    match send(&part.marked).await {
        Err(Failure { code: BAD_BODY | EMPTY_MESSAGE, .. }) if part.plain != part.marked => {
            send(&part.plain).await
        }
        sent => sent,
    }
}

pub fn payload(text: &str, buttons: &[Button]) -> Value {
    let mut json = if buttons.is_empty() {
        json!({ "content": text, "flags": NO_EMBEDS })
    } else {
        let button = |button: &Button| json!({ "type": 2, "style": 2, "label": button.label, "custom_id": button.data });
        let row = |row: &[Button]| json!({ "type": 1, "components": Vec::from_iter(row.iter().map(button)) });
        json!({ "embeds": [{ "description": text }], "components": Vec::from_iter(buttons.chunks(5).map(row)) })
    };
    json["allowed_mentions"] = json!({ "parse": [] });
    json
}
