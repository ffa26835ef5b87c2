//! People's names and direct chats, which events and places leave out.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use pawl_core::channel::{Fault, Place};
use serde_json::json;
use tokio::time::timeout;

use super::Slack;
use crate::lock;

const KEPT: usize = 512;
/// An envelope is to be acknowledged within three seconds.
pub(super) const BRIEFLY: Duration = Duration::from_millis(2500);

#[derive(Default)]
pub(super) struct Directory(Mutex<HashMap<String, String>>);

impl Directory {
    fn get(&self, person: &str) -> Option<String> {
        lock(&self.0).get(person).cloned()
    }

    pub fn set(&self, person: &str, value: &str) -> String {
        let mut all = lock(&self.0);
        if all.len() >= KEPT {
            all.clear();
        }
        all.insert(person.into(), value.into());
        value.into()
    }
}

impl Slack {
    /// The id by which the API knows a place's chat.
    pub(super) async fn chat(&self, place: &Place) -> Result<String, Fault> {
        if !place.direct {
            return Ok(place.chat.clone());
        }
        if let Some(chat) = self.chats.get(&place.chat) {
            return Ok(chat);
        }
        let opened = self.call("conversations.open", json!({ "users": place.chat })).await?;
        let chat = opened["channel"]["id"].as_str();
        let chat = chat.ok_or_else(|| Fault::Refused(format!("Slack opens no chat with {}", place.chat)))?;
        Ok(self.chats.set(&place.chat, chat))
    }

    /// The id, if Slack does not tell the name at once.
    pub(super) async fn name(&self, person: &str) -> String {
        if let Some(name) = self.names.get(person) {
            return name;
        }
        match timeout(BRIEFLY, self.call("users.info", json!({ "user": person }))).await {
            Ok(Ok(about)) => {
                let user = &about["user"];
                let names = [&user["profile"]["display_name"], &user["profile"]["real_name"], &user["name"]];
                let name = names.into_iter().filter_map(|name| name.as_str()).find(|name| !name.is_empty());
                self.names.set(person, name.unwrap_or(person))
            }
            Ok(Err(Fault::Refused(_))) => self.names.set(person, person),
            Ok(Err(_)) | Err(_) => person.into(),
        }
    }
}
