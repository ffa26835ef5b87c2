//! Fetches updates.
//!
//! Invariant: an offset, which makes Telegram forget all before it, is sent only when the sink has taken all of that.

use std::{convert::Infallible, sync::atomic::Ordering, time::Duration};

use pawl_core::channel::{Fault, Sink};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use super::{Telegram, api::Bot, update};
use crate::COMMANDS;

/// How long Telegram holds a poll, in seconds.
const HOLD_S: u64 = 30;
/// The least time between two polls that bring nothing new.
const IDLE: Duration = Duration::from_secs(1);
/// How long messages wait for a call that they can do without.
const PATIENCE: Duration = Duration::from_secs(5);

impl Telegram {
    pub(super) async fn poll(&self, sink: &dyn Sink) -> Result<Infallible, Fault> {
        let bot = self.api.bot().await?;
        if !self.has_menu.load(Ordering::Relaxed) {
            let commands = COMMANDS.map(|(name, words, _)| json!({ "command": name, "description": words }));
            let is_set = self.attempt("setMyCommands", json!({ "commands": commands })).await;
            self.has_menu.store(is_set, Ordering::Relaxed);
        }
        // The first poll returns at once, which shows that polling works.
        let (mut offset, mut hold) = (None, 0);
        loop {
            let began = Instant::now();
            let mut fields = json!({ "timeout": hold, "allowed_updates": ["message", "callback_query"] });
            if let Some(offset) = offset {
                fields["offset"] = json!(offset);
            }
            let Value::Array(updates) = self.api.call("getUpdates", &fields).await? else {
                return Err(Fault::Passing(
                    "Telegram answered with no list of updates; check `api_url`".into(),
                ));
            };
            if hold == 0 {
                sink.connected();
            }
            for update in &updates {
                self.hand_over(update, &bot, sink).await?;
            }
            // After a quiet week the ids start anew, perhaps lower. So the offset follows the last update rather than
            // the highest, and is dropped once it has done its work.
            let next = updates.iter().rev().find_map(|update| update["update_id"].as_i64()?.checked_add(1));
            if hold > 0 && (next.is_none() || next == offset) {
                sleep_until(began + IDLE).await;
            }
            (offset, hold) = (next, HOLD_S);
        }
    }

    async fn hand_over(&self, update: &Value, bot: &Bot, sink: &dyn Sink) -> Result<(), Fault> {
        if let Some(new) = update["message"]["migrate_to_chat_id"].as_i64() {
            let old = update["message"]["chat"]["id"].as_i64().unwrap_or_default();
            tracing::warn!(
                "the Telegram group {old} is now {new}; change its id wherever the settings have it"
            );
        }
        let words = match update::inbound(update, bot) {
            Some(inbound) => sink.take(inbound).await?.words,
            None => None,
        };
        // Until it is answered, the button shows that it is busy.
        if let Some(press) = update["callback_query"]["id"].as_str() {
            let words = String::from_iter(words.unwrap_or_default().chars().take(200));
            self.attempt("answerCallbackQuery", json!({ "callback_query_id": press, "text": words })).await;
        }
        Ok(())
    }

    /// Whether it worked.
    async fn attempt(&self, method: &str, fields: Value) -> bool {
        let answer = timeout(PATIENCE, self.api.call(method, &fields)).await;
        let answer = answer.unwrap_or_else(|_| Err(Fault::Passing("no answer came in time".into())));
        answer.inspect_err(|fault| tracing::debug!("Telegram's {method} failed: {fault}")).is_ok()
    }
}
