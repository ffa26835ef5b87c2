//! Telegram's Bot API, by long polling.

mod api;
mod poll;
mod send;
mod update;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use pawl_core::{
    BoxFuture,
    channel::{
        Account, Called, Channel, Fault, Habits, Identity, Offered, Once, Outgoing, Part, Place, Sink,
    },
};
use serde_json::{Value, json};

use self::api::Api;
use crate::{
    Builder,
    markup::{self, Dialect, Limit},
};

struct Telegram {
    api: Api,
    has_groups: bool,
    has_menu: AtomicBool,
}

pub(crate) fn open(account: Account, builder: Builder) -> Result<Arc<dyn Channel>, String> {
    let api = Api::new(&account, builder)?;
    Ok(Arc::new(Telegram { api, has_groups: account.has_groups, has_menu: AtomicBool::new(false) }))
}

impl Channel for Telegram {
    fn habits(&self) -> Habits {
        let (pause, group_pause) = (Duration::from_secs(1), Duration::from_secs(3));
        Habits { pause, group_pause, can_edit: true, window: None }
    }

    fn identify(&self) -> Called<'_, Identity> {
        Box::pin(async {
            let (bot, webhook) = (self.api.bot().await?, self.api.call("getWebhookInfo", &json!({})).await?);
            let mut warnings = Vec::new();
            if webhook["url"].as_str().is_some_and(|url| !url.is_empty()) {
                warnings.push(api::WEBHOOK_IS_SET.into());
            }
            if self.has_groups && !bot.can_read_all_group_messages {
                let mend = "make it an admin there, or send /setprivacy to @BotFather and add it again";
                warnings.push(format!("privacy mode hides mentions in groups from the bot; {mend}"));
            }
            Ok(Identity { name: format!("@{}", bot.username), warnings })
        })
    }

    /// Telegram keeps the cursor.
    fn listen<'a>(&'a self, sink: &'a dyn Sink, _: Value) -> BoxFuture<'a, Fault> {
        Box::pin(async {
            let Err(fault) = self.poll(sink).await;
            fault
        })
    }

    fn parts(&self, markdown: &str, _: bool) -> Vec<Part> {
        markup::parts(markdown, Dialect::Telegram, Limit::Utf16(4096))
    }

    /// Telegram can't tell a repeat, and a bot can't read what it has sent.
    fn send<'a>(&'a self, to: &'a Place, message: Outgoing<'a>, _: Once<'a>) -> Called<'a, String> {
        Box::pin(send::message(&self.api, to, message))
    }

    fn edit<'a>(&'a self, at: &'a Place, message: &'a str, part: &'a Part) -> Called<'a, ()> {
        Box::pin(send::edit(&self.api, at, message, part))
    }

    fn show_typing<'a>(&'a self, at: &'a Place, _: &'a str) -> Called<'a, ()> {
        Box::pin(send::typing(&self.api, at))
    }

    fn download<'a>(&'a self, file: &'a Offered) -> Called<'a, Vec<u8>> {
        Box::pin(self.api.download(&file.handle))
    }
}
