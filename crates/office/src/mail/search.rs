//! `mail_search`.

use std::cmp::Reverse;

use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    connection::Server,
    filter::{Filter, Terms},
    imap::{Command, Imap, uid_set},
    message_id::MessageId,
    render,
    response::Response,
};
use crate::call::{self, given};

/// Search the user's email, or check the inbox for new and unread mail. Finds messages by sender, subject, words or
/// date, and lists the latest first, with ids for mail_read.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MailSearch {
    /// A name or a role, like Sent or Archive; INBOX unless given.
    folder: Option<String>,
    #[serde(flatten)]
    filter: Filter,
    /// From the end of an earlier listing, to go on with it.
    page: Option<u32>,
}

impl Tool for MailSearch {
    const NAME: &'static str = "mail_search";
    const GROUP: &'static str = "mail";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Server::imap(cx)?;
        self.command(cx).map(|_| call::reading(super::SOURCE))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        call::read(cx, self.list(cx)).await
    }
}

impl MailSearch {
    fn command(&self, cx: &ToolContext) -> Result<Command, ToolError> {
        let Terms { words, days } = self.filter.terms(cx)?;
        // Some servers know no other charset than ASCII, and refuse its name too.
        let charset = if words.iter().all(|(_, word)| word.is_ascii()) { "" } else { " CHARSET UTF-8" };
        let mut command = Command::new(&format!("UID SEARCH{charset} UNDELETED"));
        for (key, word) in words {
            command = command.words(&key.to_ascii_uppercase()).value(word);
        }
        for (key, day) in days {
            command = command.words(&format!("{} {}", key.to_ascii_uppercase(), day.strftime("%d-%b-%Y")));
        }
        let unread = self.filter.unread.map(|unread| if unread { "UNSEEN" } else { "SEEN" });
        let flagged = self.filter.flagged.map(|flagged| if flagged { "FLAGGED" } else { "UNFLAGGED" });
        Ok(unread.into_iter().chain(flagged).fold(command, Command::words))
    }

    async fn list(&self, cx: &ToolContext) -> Result<Output, ToolError> {
        let mut imap = Imap::open(cx).await?;
        let folder = imap.folder(given(&self.folder).unwrap_or("INBOX")).await?;
        let validity = imap.examine(&folder).await?;
        let mut uids = imap.search(self.command(cx)?).await?;
        // A page is the UID where the last one ended, so that new mail does not shift it.
        uids.retain(|uid| self.page.is_none_or(|page| page == 0 || *uid < page));
        uids.sort_by_key(|uid| Reverse(*uid));
        let (shown, rest) = uids.split_at(uids.len().min(self.filter.limit()));
        let Some(last) = shown.last() else {
            return Ok(Output::text(format!("no message in {folder} matches")));
        };
        let set = uid_set(shown);
        let fetch = format!("UID FETCH {set} (UID FLAGS BODY.PEEK[HEADER.FIELDS (DATE FROM TO SUBJECT)])");
        let entry = |response: Response| {
            let id = MessageId { folder: folder.clone(), validity, uid: response.number("UID")? };
            let has = |flag| response.lists("FLAGS", flag);
            let marks =
                [(!has("\\Seen"), "unread"), (has("\\Flagged"), "flagged"), (has("\\Answered"), "answered")];
            let marks = Vec::from_iter(marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)));
            Some((Reverse(id.uid), render::summary(&id.to_string(), &response.into_body()?, &marks)))
        };
        let mut entries = Vec::from_iter(imap.run(Command::new(&fetch)).await?.into_iter().filter_map(entry));
        entries.sort();
        let more = (!rest.is_empty()).then(|| format!("[{} more; call again with page: {last}]", rest.len()));
        Ok(Output::text(Vec::from_iter(entries.into_iter().map(|(_, entry)| entry).chain(more)).join("\n")))
    }
}
