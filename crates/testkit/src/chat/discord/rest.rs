//! The REST API and the host of files.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{FromRequest, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{
    Shared, checks,
    reading::show,
    world::{
        APP, BOT, CHANNEL, GUILD, TOKEN, World, direct_chat, list, merge, person, person_in, text, user,
    },
};
use crate::chat::{Shown, server::Params};

const MAX_FILE: usize = 10 << 20;
const EPHEMERAL: u64 = 1 << 6;

struct Refusal {
    status: u16,
    code: u64,
    message: String,
    /// It is the only way to learn something, and so no mistake of the bot's.
    is_answer: bool,
}

type Answer = Result<Response, Refusal>;

fn refusal(status: u16, code: u64, message: &str) -> Refusal {
    Refusal { status, code, message: message.into(), is_answer: false }
}

fn invalid(field: &str) -> Refusal {
    refusal(400, 50035, &format!("Invalid Form Body: {field}"))
}

fn respond(status: u16, json: &Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("content-type", "application/json")], json.to_string())
        .into_response()
}

fn ok(json: &Value) -> Answer {
    Ok(respond(200, json))
}

fn id(text: &str) -> Result<u64, Refusal> {
    text.parse().map_err(|_| invalid("an id is no snowflake"))
}

pub async fn answer(State(world): State<Shared>, request: Request) -> Response {
    let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
    let params = read(request).await;
    let (response, cut) = {
        let mut world = world.lock().unwrap();
        let answer = params.ok_or_else(|| refusal(400, 50109, "The request body contains invalid JSON."));
        let response =
            answer.and_then(|params| world.admit(&method, &path, &params)).unwrap_or_else(|refusal| {
                let is_lookup = method == "GET" && matches!(refusal.code, 10003 | 10008);
                if !refusal.is_answer && !is_lookup {
                    world.refusals.push(format!("{method} {path}: {} {}", refusal.code, refusal.message));
                }
                respond(refusal.status, &json!({ "code": refusal.code, "message": refusal.message }))
            });
        let is_message = method == "POST" && path.ends_with("/messages") && response.status() == 200;
        let cut = (is_message && std::mem::take(&mut world.swallows)).then(|| {
            let (held, cut) = oneshot::channel();
            world.swallowed.push(held);
            cut
        });
        (response, cut)
    };
    if let Some(cut) = cut {
        drop(cut.await);
        // This ends the task of the connection, and prints nothing.
        std::panic::resume_unwind(Box::new(()));
    }
    response
}

/// With the JSON of a multipart body as the fields.
async fn read(request: Request) -> Option<Params> {
    // Its body is a list.
    if request.method() == "PUT" {
        let (head, body) = request.into_parts();
        let body = Bytes::from_request(Request::new(body), &()).await.ok()?;
        return Some(Params {
            headers: head.headers,
            fields: serde_json::from_slice(&body).ok()?,
            files: [].into(),
        });
    }
    let mut params = Params::from_request(request, &()).await.ok()?;
    if let Some(json) = params.fields["payload_json"].as_str() {
        params.fields = serde_json::from_str(json).ok()?;
    }
    Some(params)
}

impl World {
    fn admit(&mut self, method: &str, path: &str, params: &Params) -> Answer {
        let header =
            |name: &str| params.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        match Vec::from_iter(path.split('/').skip(1))[..] {
            ["attachments", _] if !header("authorization").is_empty() => {
                Err(refusal(400, 0, "a token at the file host"))
            }
            ["attachments", file] => {
                let file = self.files.get(&id(file)?).filter(|_| params.fields["hm"] == "signed");
                Ok(file
                    .ok_or_else(|| refusal(404, 0, "This content is no longer available."))?
                    .clone()
                    .into_response())
            }
            ["api", "v10", "interactions", interaction, token, "callback"] if method == "POST" => {
                self.call_back(id(interaction)?, token, &params.fields)
            }
            ["api", "v10", "webhooks", app, token] if method == "POST" && id(app)? == APP => {
                let interaction =
                    token.strip_prefix("ticket-").and_then(|id| self.interactions.get(&id.parse().ok()?));
                interaction
                    .filter(|known| known.is_answered)
                    .ok_or_else(|| refusal(404, 10015, "Unknown Webhook"))?;
                self.toast(&params.fields)?;
                ok(&json!({ "id": self.new_id().to_string() }))
            }
            // Not before, as discord.py answers interactions without one.
            _ if !header("user-agent").starts_with("DiscordBot (") => {
                Err(refusal(403, 40333, "no bot's User-Agent"))
            }
            _ if header("authorization") != format!("Bot {TOKEN}") => {
                Err(refusal(401, 0, "401: Unauthorized"))
            }
            ["api", "v10", "channels", channel, ref route @ ..] => {
                self.in_channel(method, id(channel)?, route, params)
            }
            ["api", "v10", ref route @ ..] => self.route(method, route, &params.fields),
            _ => Err(refusal(404, 0, "404: Not Found")),
        }
    }

    fn route(&mut self, method: &str, route: &[&str], body: &Value) -> Answer {
        match (method, route) {
            ("GET", ["users", "@me"]) => ok(&user(BOT)),
            ("GET", ["users", "@me", "guilds"]) if self.setup.is_in_no_server => ok(&json!([])),
            ("GET", ["users", "@me", "guilds"]) => ok(&json!([{ "id": GUILD.to_string(), "name": "Home" }])),
            ("GET", ["applications", "@me"] | ["oauth2", "applications", "@me"]) => ok(&json!({
                "id": APP.to_string(), "name": "pawl", "description": "", "icon": null, "bot_public": false,
                "bot_require_code_grant": false, "owner": user(person(1)), "verify_key": "00", "flags": 0,
                "interactions_endpoint_url": null,
            })),
            ("GET", ["gateway", "bot"]) => ok(&json!({
                "url": self.url.replacen("http", "ws", 1), "shards": 1,
                "session_start_limit": {
                    "total": 1000, "remaining": self.identifies_left(), "reset_after": 600_000, "max_concurrency": 1,
                },
            })),
            ("POST", ["users", "@me", "channels"]) => {
                let wanted = body["recipient_id"].to_string();
                let number = (1..=9).find(|number| person(*number).to_string() == wanted.trim_matches('"'));
                let number = number.ok_or_else(|| refusal(400, 50033, "Invalid Recipient(s)"))?;
                ok(&json!(self.channel(direct_chat(number))))
            }
            ("PUT", ["applications", app, "commands"]) if id(app)? == APP => {
                checks::commands(body).map_err(invalid)?;
                self.commands = list(body).into();
                ok(body)
            }
            _ => Err(refusal(404, 0, "404: Not Found")),
        }
    }

    fn in_channel(&mut self, method: &str, channel: u64, route: &[&str], params: &Params) -> Answer {
        let (body, found) = (&params.fields, self.channel(channel));
        let found = found.ok_or_else(|| refusal(404, 10003, "Unknown Channel"))?;
        let place_of = |world: &Self, message: &str| {
            let id = id(message)?;
            let at = world.messages.iter().position(|message| (message.id, message.channel) == (id, channel));
            at.ok_or_else(|| refusal(404, 10008, "Unknown Message"))
        };
        match (method, route) {
            ("GET", []) => ok(&found),
            ("GET", ["messages"]) => self.history(channel, body),
            ("GET", ["messages", message]) => ok(&self.view(&self.messages[place_of(self, message)?])),
            ("POST", ["messages"]) => self.create(channel, params),
            ("PATCH", ["messages", message]) => self.edit(place_of(self, message)?, body),
            ("POST", ["messages", message, "threads"]) => {
                let thread = self.messages[place_of(self, message)?].id;
                match () {
                    () if channel != CHANNEL => {
                        Err(refusal(400, 50024, "Cannot execute action on this channel type"))
                    }
                    () if self.setup.forbids_making_threads => {
                        Err(refusal(403, 50013, "Missing Permissions"))
                    }
                    () if !(1..=100).contains(&checks::length(&body["name"])) => Err(invalid("name")),
                    () if self.is_thread(thread) => Err(Refusal {
                        is_answer: true,
                        ..refusal(400, 160004, "A thread has already been created")
                    }),
                    () => {
                        self.threads.insert(thread, text(&body["name"]).into());
                        Ok(respond(201, &json!(self.channel(thread))))
                    }
                }
            }
            ("POST", ["typing"]) => {
                self.typings += 1;
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(refusal(404, 0, "404: Not Found")),
        }
    }

    /// The first ones after `after`, or else the last ones, and either way the newest first.
    fn history(&self, channel: u64, query: &Value) -> Answer {
        let limit = query["limit"].as_str().map_or(Some(50), |limit| limit.parse().ok());
        let limit = limit.filter(|limit| (1..=100).contains(limit)).ok_or_else(|| invalid("limit"))?;
        let mut page = Vec::from_iter(self.messages.iter().filter(|message| message.channel == channel));
        if let Some(after) = query["after"].as_str().map(id).transpose()? {
            page.retain(|message| message.id > after);
            page.truncate(limit);
        }
        ok(&page.iter().rev().take(limit).map(|message| self.view(message)).collect())
    }

    fn create(&mut self, channel: u64, params: &Params) -> Answer {
        if let Some(wait) = self.rate.refuses_message() {
            return Ok(too_fast(wait));
        }
        let (body, file) = (&params.fields, params.files.get("files[0]"));
        checks::message(body).map_err(invalid)?;
        match file {
            _ if self.setup.forbids_writing_in_threads && self.is_thread(channel) => {
                return Err(refusal(403, 50001, "Missing Access"));
            }
            Some((_, bytes)) if bytes.len() > MAX_FILE => {
                return Err(refusal(413, 40005, "Request entity too large"));
            }
            None if !list(&body["attachments"]).is_empty() => {
                return Err(invalid("an attachment has no file"));
            }
            None if checks::is_empty(body) => {
                return Err(refusal(400, 50006, "Cannot send an empty message"));
            }
            _ => {}
        }
        let nonce = body["nonce"].to_string();
        if let Some(&first) =
            self.nonces.get(&nonce).filter(|_| body["enforce_nonce"] == true && nonce != "null")
        {
            return ok(&self.message(first).unwrap().json);
        }
        let mut fields = written(body);
        if let Some((name, bytes)) = file {
            fields["attachments"] = self.attach(name, bytes);
        }
        let thread = self.is_thread(channel).then(|| channel.to_string());
        let message = self.add(BOT, channel, fields);
        let (id, json) = (message.id, message.json.clone());
        let shown = Shown {
            id: id.to_string(),
            to: person_in(channel),
            thread,
            file: file.cloned(),
            ..Shown::default()
        };
        show(message.shown.insert(shown), &json, body);
        self.nonces.insert(nonce, id);
        self.announce();
        let empty_for = self.setup.empties_bucket.take();
        self.rate.refuse_for(empty_for);
        Ok((bucket(empty_for), respond(200, &json)).into_response())
    }

    fn edit(&mut self, at: usize, body: &Value) -> Answer {
        let message = &mut self.messages[at];
        let shown =
            message.shown.as_mut().ok_or_else(|| refusal(403, 50005, "Cannot edit another's message"))?;
        checks::message(body).map_err(invalid)?;
        let mut json = message.json.clone();
        merge(&mut json, written(body));
        if checks::is_empty(&json) {
            return Err(refusal(400, 50006, "Cannot send an empty message"));
        }
        shown.edits += 1;
        show(shown, &json, body);
        message.json = json;
        ok(&message.json)
    }

    fn call_back(&mut self, id: u64, token: &str, body: &Value) -> Answer {
        let unknown = refusal(404, 10062, "Unknown interaction");
        let Some(interaction) = self.interactions.get(&id).filter(|_| token == format!("ticket-{id}")) else {
            return Err(unknown);
        };
        let is_answer = interaction.is_excused;
        match body["type"].as_u64() {
            _ if interaction.is_answered => {
                return Err(Refusal {
                    is_answer,
                    ..refusal(400, 40060, "Interaction has already been acknowledged.")
                });
            }
            _ if interaction.made.elapsed().as_secs() >= 3 => return Err(Refusal { is_answer, ..unknown }),
            Some(4) => self.toast(&body["data"])?,
            Some(5) => {}
            Some(6) if interaction.is_press => {}
            _ => return Err(invalid("type")),
        }
        self.interactions.get_mut(&id).unwrap().is_answered = true;
        ok(&json!({ "interaction": { "id": id.to_string(), "type": 3 } }))
    }

    fn toast(&mut self, body: &Value) -> Result<(), Refusal> {
        checks::message(body).map_err(invalid)?;
        if checks::is_empty(body) || body["flags"].as_u64().unwrap_or(0) & EPHEMERAL == 0 {
            return Err(invalid("the answer to an interaction is empty, or for all to see"));
        }
        let mut shown = Shown::default();
        show(&mut shown, body, body);
        self.toasts.push(shown.text);
        Ok(())
    }
}

/// The fields of a message that a request sets.
fn written(body: &Value) -> Value {
    let mut fields = json!({});
    for name in ["content", "embeds", "components", "flags"].into_iter().filter(|name| !body[name].is_null())
    {
        fields[name] = body[name].as_str().map_or_else(|| body[name].clone(), |text| text.trim().into());
    }
    fields
}

fn bucket(empty_for: Option<Duration>) -> [(&'static str, String); 4] {
    let reset = empty_for.map_or(1.0, |wait| wait.as_secs_f64());
    [
        ("x-ratelimit-bucket", "messages".into()),
        ("x-ratelimit-limit", "5".into()),
        ("x-ratelimit-remaining", if empty_for.is_some() { "0" } else { "4" }.into()),
        ("x-ratelimit-reset-after", reset.to_string()),
    ]
}

fn too_fast(wait: Duration) -> Response {
    let json = json!({ "message": "You are being rate limited.", "retry_after": wait.as_secs_f64(), "global": false });
    let headers = [("retry-after", wait.as_secs_f64().ceil().to_string()), ("via", "1.1 proxy".into())];
    (bucket(Some(wait)), headers, respond(429, &json)).into_response()
}
