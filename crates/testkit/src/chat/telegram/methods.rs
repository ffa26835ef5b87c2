//! The methods that are answered at once.

use serde_json::{Value, json};

use super::{GROUP, OLD_GROUP, PEOPLE, State, TOPIC, bot, bots_message, html::Text};
use crate::chat::{Shown, server::Params};

pub(super) struct Refusal {
    pub code: u16,
    pub description: String,
    pub parameters: Value,
}

impl Refusal {
    pub fn new(code: u16, description: &str) -> Self {
        Self { code, description: description.into(), parameters: Value::Null }
    }
}

pub(super) fn bad(why: &str) -> Refusal {
    Refusal::new(400, &format!("Bad Request: {why}"))
}

pub(super) fn require(holds: bool, why: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(bad(why)) }
}

/// In a form, whatever is no string is written as JSON.
pub(super) fn decoded(field: &Value) -> Value {
    field.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| field.clone())
}

pub(super) fn number(field: &Value) -> Option<i64> {
    decoded(field).as_i64()
}

impl State {
    /// `method` is in lower case.
    pub(super) fn call(&mut self, method: &str, params: Params) -> Result<Value, Refusal> {
        let fields = &params.fields;
        let text = |name: &str| fields[name].as_str().unwrap_or_default();
        match method {
            "getme" => {
                let mut bot = bot();
                (bot["can_join_groups"], bot["can_read_all_group_messages"]) =
                    (json!(true), json!(!self.is_private));
                return Ok(bot);
            }
            "getwebhookinfo" => {
                let (url, count) = (&self.webhook, self.updates.len());
                return Ok(
                    json!({ "url": url, "has_custom_certificate": false, "pending_update_count": count }),
                );
            }
            "getfile" => {
                let id = text("file_id");
                let size = self.file(id).ok_or_else(|| bad("invalid file_id"))?.len();
                require(size <= 20 << 20, "file is too big")?;
                let path = format!("files/{id}");
                return Ok(
                    json!({ "file_id": id, "file_unique_id": id, "file_size": size, "file_path": path }),
                );
            }
            "sendmessage" => return self.send_text(fields),
            "sendphoto" => return self.send_file("photo", params),
            "senddocument" => return self.send_file("document", params),
            "editmessagetext" => return self.edit(fields),
            "deletewebhook" => self.webhook.clear(),
            "sendchataction" => {
                self.place(fields)?;
                require(text("action") == "typing", "wrong parameter action in request")?;
                self.typings += 1;
            }
            "answercallbackquery" => {
                require(text("text").chars().count() <= 200, "MESSAGE_TOO_LONG")?;
                let too_old = "query is too old and response timeout expired or query ID is invalid";
                require(self.unanswered.remove(text("callback_query_id")), too_old)?;
                self.toasts.extend((!text("text").is_empty()).then(|| text("text").into()));
            }
            "setmycommands" => {
                let commands = decoded(&fields["commands"]);
                let commands = commands.as_array().ok_or_else(|| bad("can't parse commands JSON object"))?;
                self.commands = commands.iter().map(command).collect::<Result<_, _>>()?;
            }
            _ => return Err(Refusal::new(404, "Not Found")),
        }
        Ok(json!(true))
    }

    pub(super) fn file(&self, id: &str) -> Option<&Vec<u8>> {
        self.files.get(id.strip_prefix("file-")?.parse::<usize>().ok()?)
    }

    fn send_text(&mut self, fields: &Value) -> Result<Value, Refusal> {
        let (mut shown, text) = (self.place(fields)?, Text::of(fields)?);
        shown.buttons = buttons(fields)?;
        text.show(fields, &mut shown);
        self.post(shown, text)
    }

    fn send_file(&mut self, field: &str, mut params: Params) -> Result<Value, Refusal> {
        let mut shown = self.place(&params.fields)?;
        let missing = || bad(&format!("there is no {field} in the request"));
        let (name, bytes) = params.files.remove(field).ok_or_else(missing)?;
        require(!bytes.is_empty(), "file must be non-empty")?;
        if bytes.len() > 50 << 20 {
            return Err(Refusal::new(413, "Request Entity Too Large"));
        }
        if field == "photo" {
            check_photo(&bytes)?;
        }
        shown.file = Some((name.clone(), bytes.clone()));
        let mut message = self.post(shown, Text::default())?;
        message[field] = self.store(field, &name, bytes);
        Ok(message)
    }

    fn post(&mut self, mut shown: Shown, text: Text) -> Result<Value, Refusal> {
        if let Some(left) = self.rate.refuses_message() {
            return Err(too_fast(left.as_secs_f64()));
        }
        shown.id = self.id().to_string();
        let message = bots_message(&shown);
        self.shown.push((shown, text));
        Ok(message)
    }

    fn edit(&mut self, fields: &Value) -> Result<Value, Refusal> {
        let (to, text, buttons) = (self.place(fields)?.to, Text::of(fields)?, buttons(fields)?);
        self.check_rate()?;
        let id = number(&fields["message_id"]).unwrap_or_default().to_string();
        let found = self.shown.iter_mut().find(|(shown, _)| shown.id == id && shown.to == to);
        let (shown, old) = found.ok_or_else(|| bad("message to edit not found"))?;
        require(shown.file.is_none(), "there is no text in the message to edit")?;
        require(*old != text || shown.buttons != buttons, "message is not modified")?;
        text.show(fields, shown);
        (*old, shown.buttons, shown.edits) = (text, buttons, shown.edits + 1);
        Ok(bots_message(shown))
    }

    fn check_rate(&self) -> Result<(), Refusal> {
        self.rate.left().map_or(Ok(()), |left| Err(too_fast(left.as_secs_f64())))
    }

    /// An empty message in the place that the request names.
    fn place(&self, fields: &Value) -> Result<Shown, Refusal> {
        require(!fields["chat_id"].is_null(), "chat_id is empty")?;
        let to = match number(&fields["chat_id"]) {
            Some(GROUP) => None,
            Some(OLD_GROUP) => {
                let parameters = json!({ "migrate_to_chat_id": GROUP });
                return Err(Refusal { parameters, ..bad("group chat was upgraded to a supergroup chat") });
            }
            Some(id) if (PEOPLE + 1..=PEOPLE + 9).contains(&id) => Some((id - PEOPLE) as u8),
            _ => return Err(bad("chat not found")),
        };
        if to.is_some_and(|person| self.blocked_by.contains(&person)) {
            return Err(Refusal::new(403, "Forbidden: bot was blocked by the user"));
        }
        let thread = number(&fields["message_thread_id"]);
        require(thread.is_none() || thread == Some(TOPIC) && to.is_none(), "message thread not found")?;
        Ok(Shown { to, thread: thread.map(|id| id.to_string()), ..Shown::default() })
    }
}

fn too_fast(seconds: f64) -> Refusal {
    let seconds = seconds.ceil() as u64;
    let parameters = json!({ "retry_after": seconds });
    Refusal { parameters, ..Refusal::new(429, &format!("Too Many Requests: retry after {seconds}")) }
}

fn buttons(fields: &Value) -> Result<Vec<(String, String)>, Refusal> {
    let markup = decoded(&fields["reply_markup"]);
    if markup.is_null() {
        return Ok(Vec::new());
    }
    let rows: Vec<Vec<Value>> = serde_json::from_value(markup["inline_keyboard"].clone())
        .map_err(|_| bad("can't parse reply keyboard markup JSON object"))?;
    let button = |button: &Value| {
        let [label, data] = ["text", "callback_data"].map(|name| button[name].as_str().unwrap_or_default());
        require(!label.is_empty() && !data.is_empty(), "text buttons are unallowed in the inline keyboard")?;
        require(data.len() <= 64, "BUTTON_DATA_INVALID")?;
        Ok((label.into(), data.into()))
    };
    rows.iter().flatten().map(button).collect()
}

fn command(command: &Value) -> Result<String, Refusal> {
    let [name, words] = ["command", "description"].map(|field| command[field].as_str().unwrap_or_default());
    let is_in_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    require((1..=32).contains(&name.len()) && name.chars().all(is_in_name), "BOT_COMMAND_INVALID")?;
    require((1..=256).contains(&words.chars().count()), "BOT_COMMAND_DESCRIPTION_INVALID")?;
    Ok(name.into())
}

/// Only a PNG with a whole header is measured.
fn check_photo(bytes: &[u8]) -> Result<(), Refusal> {
    let starts: [&[u8]; 4] = [b"\x89PNG", b"\xff\xd8\xff", b"RIFF", b"GIF8"];
    require(starts.iter().any(|start| bytes.starts_with(start)), "IMAGE_PROCESS_FAILED")?;
    require(bytes.len() <= 10 << 20, "file is too big for a photo")?;
    if bytes.len() < 24 || &bytes[12..16] != b"IHDR" {
        return Ok(());
    }
    let [width, height] =
        [16, 20].map(|at| u64::from(u32::from_be_bytes(bytes[at..at + 4].try_into().unwrap())));
    require(
        width + height <= 10_000 && width.max(height) <= 20 * width.min(height),
        "PHOTO_INVALID_DIMENSIONS",
    )
}
