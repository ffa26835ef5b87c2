//! `mail_move`.

use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    tool::{OUTCOME_UNKNOWN, Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    connection::Server,
    imap::{Command, Imap, uid_set},
    message_id::MessageId,
    render,
};
use crate::call::{self, given, line, refuse};

const MAX_MESSAGES: usize = 100;

/// Move emails to another folder: archive them, delete them to the trash, or file them as spam. Also marks mail as
/// read or unread, and flags or stars it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MailMove {
    /// From mail_search, all in one folder.
    ids: Vec<String>,
    /// A folder's name, or a role: Archive, Trash or Junk. Leave it out to only set marks.
    to: Option<String>,
    read: Option<bool>,
    flagged: Option<bool>,
}

impl Tool for MailMove {
    const NAME: &'static str = "mail_move";
    const GROUP: &'static str = "mail";
    const EFFECT: EffectClass = EffectClass::Once;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Server::imap(cx)?;
        self.ids()?;
        let subject = match given(&self.to) {
            // One folder has several spellings, and a rule must see the same for each.
            Some(to) => Imap::open(cx).await?.folder(line("to", to, cx)?).await?,
            None if self.read.or(self.flagged).is_some() => "marks".into(),
            None => refuse!("there is nothing to do; give `to`, `read` or `flagged`"),
        };
        Ok(Assessment {
            memo: subject.as_str().into(),
            ..call::changing("changes the user's mailbox", [subject])
        })
    }

    async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
        let mut imap = Imap::open(cx).await?;
        let mut lines = vec![format!("These are {}:", self.deeds(cx))];
        for id in self.ids()? {
            lines.push(render::summary(&id.to_string(), &imap.section(&id, "HEADER").await?, &[]));
        }
        Ok(Some(lines.join("\n")))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        call::change(cx, async {
            let (mut imap, present) = self.open(cx).await?;
            if let Some(id) = self.ids()?.iter().find(|id| !present.contains(&id.uid)) {
                refuse!("nothing was changed: {}", id.gone());
            }
            self.apply(&mut imap, &present, cx).await
        })
        .await
    }

    async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
        call::change(cx, async {
            let (mut imap, present) = self.open(cx).await?;
            if present.is_empty() {
                return Ok(self.done(cx));
            }
            // Without MOVE, what is still here may have been copied already.
            if self.target(cx).is_some() && !imap.capabilities().await?.contains(&"MOVE".into()) {
                refuse!("{OUTCOME_UNKNOWN}");
            }
            self.apply(&mut imap, &present, cx).await
        })
        .await
    }
}

impl MailMove {
    /// At least one, and all of one folder.
    fn ids(&self) -> Result<Vec<MessageId>, ToolError> {
        let ids: Vec<_> = self.ids.iter().map(|id| MessageId::parse(id)).collect::<Result<_, _>>()?;
        let folders = ids.chunk_by(|a, b| a.folder == b.folder && a.validity == b.validity).count();
        if folders != 1 || ids.len() > MAX_MESSAGES {
            refuse!(
                "`ids` must name 1 to {MAX_MESSAGES} messages of one folder; make one call for each folder"
            );
        }
        Ok(ids)
    }

    fn target<'a>(&self, cx: &'a ToolContext) -> Option<&'a str> {
        given(&self.to).and(cx.assessed.as_str())
    }

    fn deeds(&self, cx: &ToolContext) -> String {
        let read = self.read.map(|read| if read { "marked as read" } else { "marked as unread" }.into());
        let flagged = self.flagged.map(|flagged| if flagged { "flagged" } else { "unflagged" }.into());
        let moved = self.target(cx).map(|folder| format!("moved to {folder}"));
        [read, flagged, moved].into_iter().flatten().collect::<Vec<String>>().join(" and ")
    }

    fn done(&self, cx: &ToolContext) -> String {
        let note = if self.target(cx).is_some() { "; they have new ids there" } else { "" };
        format!("{} message(s) {}{note}", self.ids.len(), self.deeds(cx))
    }

    /// Selects the folder, and gives the UIDs of the messages that are still in it.
    async fn open(&self, cx: &ToolContext) -> Result<(Imap, Vec<u32>), ToolError> {
        let (ids, mut imap) = (self.ids()?, Imap::open(cx).await?);
        if let Some(first) = ids.first()
            && imap.select(&first.folder).await? != first.validity
        {
            return Err(first.gone());
        }
        let uids = Vec::from_iter(ids.iter().map(|id| id.uid));
        let present = imap.search(Command::new(&format!("UID SEARCH UID {}", uid_set(&uids)))).await?;
        Ok((imap, present))
    }

    async fn apply(&self, imap: &mut Imap, uids: &[u32], cx: &ToolContext) -> Result<String, ToolError> {
        let set = uid_set(uids);
        let store = |sign, flag| Command::new(&format!("UID STORE {set} {sign}FLAGS.SILENT (\\{flag})"));
        let marks = [(self.read, "Seen"), (self.flagged, "Flagged")].into_iter();
        let mut commands =
            Vec::from_iter(marks.filter_map(|(on, flag)| Some(store(if on? { '+' } else { '-' }, flag))));
        if let Some(folder) = self.target(cx) {
            let capabilities = imap.capabilities().await?;
            if capabilities.contains(&"MOVE".into()) {
                commands.push(Command::new(&format!("UID MOVE {set}")).folder(folder));
            } else if capabilities.contains(&"UIDPLUS".into()) {
                let copy = Command::new(&format!("UID COPY {set}")).folder(folder);
                commands.extend([copy, store('+', "Deleted"), Command::new(&format!("UID EXPUNGE {set}"))]);
            } else {
                // A plain EXPUNGE would also destroy whatever else is marked as deleted.
                refuse!("nothing was changed: the server has neither MOVE nor UIDPLUS; use a mail program");
            }
        }
        for command in commands {
            imap.run(command).await?;
        }
        Ok(self.done(cx))
    }
}
