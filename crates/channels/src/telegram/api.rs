//! Calls to the Bot API, and what its refusals mean.
//!
//! Invariant: the token, which is part of every URL, is in no fault.

use std::time::Duration;

use pawl_core::channel::{Account, Fault};
use reqwest::{
    RequestBuilder,
    multipart::{Form, Part},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rest::{self, Answer, Builder, Rest};

pub(super) const WEBHOOK_IS_SET: &str = "the bot has a webhook, so Telegram sends its messages elsewhere; \
    if nothing needs that, remove it with the Bot API's deleteWebhook, or else make another bot";
const TWO_POLLERS: &str = "another program is fetching this bot's messages, perhaps a second pawl; \
    stop it, or give each its own bot";

const CALL_TIME: Duration = Duration::from_secs(30);
const FILE_TIME: Duration = Duration::from_secs(180);

pub(super) struct Api {
    rest: Rest,
    url: String,
    token: String,
}

#[derive(Deserialize)]
pub(super) struct Bot {
    pub id: i64,
    pub username: String,
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

pub(super) struct Upload<'a> {
    pub field: &'static str,
    pub name: &'a str,
    pub bytes: &'a [u8],
}

impl Api {
    pub fn new(account: &Account, builder: Builder) -> Result<Self, String> {
        let is_in_secret = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let is_token = |(id, secret): (&str, &str)| {
            id.parse::<u64>().is_ok() && !secret.is_empty() && secret.chars().all(is_in_secret)
        };
        if !account.token.split_once(':').is_some_and(is_token) {
            return Err("`token` is not like `123456:ABC-def`; copy all of it from @BotFather".into());
        }
        let url = account.api_url.as_deref().unwrap_or("https://api.telegram.org").into();
        Ok(Self { rest: Rest::new("Telegram", builder), url, token: account.token.clone() })
    }

    pub async fn bot(&self) -> Result<Bot, Fault> {
        let bot = serde_json::from_value(self.call("getMe", &json!({})).await?);
        bot.map_err(|_| Fault::Passing("Telegram did not say who the bot is; check `api_url`".into()))
    }

    pub async fn call(&self, method: &str, fields: &Value) -> Result<Value, Fault> {
        self.call_with(method, fields, None).await
    }

    /// Follows a group that has become a supergroup.
    pub async fn call_with(
        &self,
        method: &str,
        fields: &Value,
        file: Option<&Upload<'_>>,
    ) -> Result<Value, Fault> {
        let mut answer = self.rest.send(self.request(method, fields, file)?).await?;
        let mut body = answer.json();
        if let Some(chat) = body["parameters"]["migrate_to_chat_id"].as_i64() {
            let mut fields = fields.clone();
            fields["chat_id"] = chat.into();
            answer = self.rest.send(self.request(method, &fields, file)?).await?;
            body = answer.json();
        }
        match body["ok"] == true {
            true => Ok(body["result"].take()),
            false => Err(self.fault(&answer)),
        }
    }

    pub async fn download(&self, id: &str) -> Result<Vec<u8>, Fault> {
        let file = self.call("getFile", &json!({ "file_id": id })).await?;
        let gone = || Fault::Refused("Telegram no longer has the file; send it again".into());
        let path = file["file_path"].as_str().ok_or_else(gone)?;
        let request = self.rest.client()?.get(format!("{}/file/bot{}/{path}", self.url, self.token));
        let answer = self.rest.send(request.timeout(FILE_TIME)).await?;
        match answer.status.as_u16() {
            200 => Ok(answer.body),
            404 => Err(gone()),
            _ => Err(self.fault(&answer)),
        }
    }

    fn request(&self, method: &str, fields: &Value, file: Option<&Upload>) -> Result<RequestBuilder, Fault> {
        let request = self.rest.client()?.post(format!("{}/bot{}/{method}", self.url, self.token));
        let Some(Upload { field, name, bytes }) = file else {
            let held = Duration::from_secs(fields["timeout"].as_u64().unwrap_or(0));
            let request = request.header("content-type", "application/json").body(fields.to_string());
            return Ok(request.timeout(CALL_TIME + held));
        };
        let form = fields.as_object().into_iter().flatten().fold(Form::new(), |form, (name, value)| {
            form.text(name.clone(), value.as_str().map_or_else(|| value.to_string(), String::from))
        });
        let file = Part::bytes(bytes.to_vec()).file_name(name.replace(char::is_control, " "));
        Ok(request.multipart(form.part(*field, file)).timeout(FILE_TIME))
    }

    fn fault(&self, answer: &Answer) -> Fault {
        let (body, status) = (answer.json(), answer.status);
        let secret = self.token.split_once(':').map_or(&*self.token, |(_, secret)| secret);
        let words = body["description"].as_str().map(|words| words.replace(secret, "…"));
        let words = words.map(|words| String::from_iter(words.chars().filter(|c| !c.is_control()).take(300)));
        match (status.as_u16(), words) {
            (401, _) => Fault::Auth("Telegram refuses the token; get the current one from @BotFather".into()),
            (404, _) => Fault::Auth("Telegram knows no such bot; check `token` and `api_url`".into()),
            (409, Some(words)) if words.contains("webhook") || words.contains("Webhook") => {
                Fault::Auth(WEBHOOK_IS_SET.into())
            }
            (409, _) => Fault::Passing(TWO_POLLERS.into()),
            (413, _) => Fault::Refused("it is too large for Telegram".into()),
            (429, _) => {
                let header = || answer.seconds("retry-after");
                Fault::Wait(rest::wait(body["parameters"]["retry_after"].as_f64().or_else(header)))
            }
            (403, Some(words)) => Fault::Refused(format!(
                "Telegram says: {words}; a person must start or unblock the bot, and a group must let it write"
            )),
            (400..500, Some(words)) => Fault::Refused(format!("Telegram says: {words}")),
            // Without Telegram's own words it may be a proxy that has failed.
            _ => Fault::Passing(format!("Telegram answered {status} and no result")),
        }
    }
}
