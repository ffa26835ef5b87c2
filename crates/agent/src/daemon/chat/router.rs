//! Takes what a person did in a chat: turns them away, or journals it together with all that it leads to.

use jiff::Timestamp;
use pawl_config::ChannelSettings;
use pawl_core::{
    channel::{Act, FORWARDED, Inbound, Offered, Place, Taken},
    chat::{Arrival, CODE_LASTS, Choice, Knock, News, target},
    event::{Caller, Record, Relayed},
    inbox::{Manner, Orders},
    journal::Durability,
    outbox::{Content, Delivery, Pending},
    text::one_line,
};
use pawl_engine::now;

use super::{commands::Command, heard};
use crate::{
    Error, ErrorKind, Pawl, SessionId,
    attachments::MAX_FILES,
    chat::{
        RECENT,
        contacts::handle,
        route::{Door, Routed, route},
        words,
    },
    daemon::Daemon,
    inbox::Submission,
    random::random_secret,
};

/// How many strangers of one channel can hold a code.
const MAX_KNOCKS: usize = 10;
/// How many of pawl's own answers may wait for a chat before only the owner gets more.
const MAX_WORDS: usize = 3;

/// Something that was let in, and is new.
pub(super) struct Turn<'a> {
    pub daemon: &'a Daemon,
    /// It acts as the sender.
    pub pawl: Pawl,
    pub channel: &'a ChannelSettings,
    pub inbound: &'a Inbound,
    pub routed: Routed,
    pub choice: Choice,
    /// When it reached this process.
    pub came: Timestamp,
    heard: Timestamp,
}

impl Daemon {
    /// An error says that it was not stored.
    pub(super) async fn receive(&self, channel: &str, inbound: Inbound) -> Result<Taken, Error> {
        let is_press = matches!(inbound.act, Act::Pressed(_));
        let is_for_bot = inbound.place.direct || !matches!(inbound.act, Act::Said { to_bot: false, .. });
        if !is_for_bot || !inbound.place.is_valid() {
            return Ok(Taken::default());
        }
        let (came, pawl) = (now(), self.pawl().await);
        let (channel, stream) = (pawl.channel(channel)?, heard(channel, &inbound.place));
        let _turn = self.turn(stream.to_string()).await?;
        self.0.stirred.notify_one();
        let door = route(
            channel,
            &pawl.settings.chat.routes,
            &*self.contacts().await?,
            &inbound.place,
            &inbound.sender,
        );
        let routed = match door {
            Door::In(routed) => *routed,
            Door::Knock if !is_press => {
                return self.knock(&pawl, channel, &inbound).await.map(|()| Taken::default());
            }
            Door::Knock | Door::Shut => {
                tracing::debug!(channel = channel.account.name, sender = inbound.sender, chat = %inbound.place, "turned away");
                return Ok(Taken::new(false, is_press.then(|| super::answers::NOT_YOURS.into())));
            }
        };
        let (mut latest, mut known) = (inbound.time.min(now()), None);
        for record in pawl.tail(&stream, RECENT).await? {
            if let Some(News::Received { key, heard, answers }) = News::of(&record) {
                latest = latest.max(*heard);
                known = known.or((*key == inbound.key).then(|| answers.clone()));
            }
        }
        let choice = choice_for(&pawl, &routed).await?;
        let caller = Caller { principal: routed.person.clone(), device: channel.account.name.clone() };
        let turn = Turn {
            daemon: self,
            pawl: pawl.acting_as(caller),
            channel,
            inbound: &inbound,
            routed,
            choice,
            came,
            heard: latest,
        };
        let words = match (&inbound.act, known) {
            // The process may have died before it decided.
            (Act::Said { text, .. }, Some(Some(approval))) => {
                turn.decide_typed(&approval, text).await.map(|()| None)
            }
            (_, Some(_)) => Ok(None),
            (Act::Pressed(data), None) => turn.press(data).await.map(Some),
            (Act::Said { text, files, .. }, None) => turn.hear(text.trim(), files).await.map(|()| None),
        };
        Ok(Taken::new(true, words?))
    }

    /// The session in which the owner's next message in this chat would run, if it is their direct chat.
    pub(in crate::daemon) async fn owners_session(
        &self,
        channel: &str,
        place: &Place,
    ) -> Result<Option<SessionId>, Error> {
        let pawl = self.current();
        match self.door(channel, place, &place.chat).await? {
            Some(Door::In(routed)) if !routed.venue.is_shared => {
                Ok(choice_for(&pawl, &routed).await?.session.or(Some(routed.conversation)))
            }
            Some(_) | None => Ok(None),
        }
    }

    /// A stranger is told a code once, and nothing that they wrote is kept.
    async fn knock(&self, pawl: &Pawl, channel: &ChannelSettings, inbound: &Inbound) -> Result<(), Error> {
        let (contacts, who, name) =
            (self.contacts().await?, handle(channel, &inbound.sender), &channel.account.name);
        let waiting = Vec::from_iter(contacts.knocks(now()).filter(|knock| knock.who.channel == *name));
        if waiting.iter().any(|knock| knock.who == who) {
            return Ok(());
        } else if waiting.len() + 1 == MAX_KNOCKS {
            tracing::warn!(
                channel = name,
                "{MAX_KNOCKS} people hold a code, and no more get one for now; `pawl channels link` needs none"
            );
        } else if waiting.len() >= MAX_KNOCKS {
            return Ok(());
        }
        tracing::info!(channel = name, sender = who.id, "someone asks to be paired");
        let code = random_secret(8)?.to_uppercase();
        let text = format!(
            "I don't know you yet. My owner can let you in within an hour, with:\n\n`pawl channels pair {code}`"
        );
        let knock = Knock {
            who,
            name: one_line(&inbound.name, 60),
            code,
            expires: now().checked_add(CODE_LASTS).unwrap_or(Timestamp::MAX),
        };
        let records = [
            News::Knocked(knock).to(SessionId::of_contacts(), now()),
            News::Received { key: inbound.key.clone(), heard: inbound.time.min(now()), answers: None }
                .to(heard(name, &inbound.place), now()),
            pawl.to_outbox(words(target(name, &inbound.place), text)).await?,
        ];
        Ok(pawl.journal().await?.append(&records, Durability::Synced).await?)
    }
}

/// The stream of what commands have chosen for a conversation.
pub(super) fn chosen(conversation: &SessionId) -> SessionId {
    SessionId::of_chat("chosen", conversation.as_str())
}

async fn choice_for(pawl: &Pawl, routed: &Routed) -> Result<Choice, Error> {
    Ok(match pawl.last_news(&chosen(&routed.conversation)).await? {
        Some(News::Chosen { choice }) => choice,
        Some(_) | None => Choice::default(),
    })
}

impl Turn<'_> {
    pub fn session(&self) -> &SessionId {
        self.choice.session.as_ref().unwrap_or(&self.routed.conversation)
    }

    pub fn manner(&self) -> Manner {
        // The settings may have lost an agent since it was chosen.
        let own = self.choice.agent.clone().filter(|agent| self.pawl.settings.agents.contains_key(agent));
        let (agent, model) = (own.or_else(|| self.routed.agent.clone()), self.choice.model.clone());
        Manner { agent, model, plan: false, approve: self.channel.approve }
    }

    pub fn received(&self, answers: Option<String>) -> Record {
        let news = News::Received { key: self.inbound.key.clone(), heard: self.heard, answers };
        news.to(heard(&self.channel.account.name, &self.inbound.place), now())
    }

    pub async fn append(&self, records: &[Record]) -> Result<(), Error> {
        Ok(self.pawl.journal().await?.append(records, Durability::Synced).await?)
    }

    /// `None` for someone who asks faster than the chat can be answered.
    pub async fn reply(&self, text: impl Into<String>) -> Result<Option<Record>, Error> {
        let (to, mut text) = (self.routed.venue.target(), text.into());
        let is_words = |pending: &&Pending| matches!(pending.delivery.content, Some(Content::Words { .. }));
        if !self.routed.is_owners()
            && self.pawl.pending_for(&to).await?.0.iter().filter(is_words).count() >= MAX_WORDS
        {
            return Ok(None);
        }
        self.pawl.secrets(&self.pawl.settings).await.mask_in_place(&mut text);
        self.pawl.to_outbox(words(to, text)).await.map(Some)
    }

    async fn hear(&self, text: &str, files: &[Offered]) -> Result<(), Error> {
        self.follow_owner().await?;
        if text.is_empty() && files.is_empty() {
            return self.obey(Command::Help).await;
        } else if let Some(command) = Command::parse(text).filter(|_| files.is_empty()) {
            return self.obey(command).await;
        }
        let mut with = vec![self.received(None)];
        match self.awaited().await? {
            Some(approval)
                if files.is_empty() && !text.starts_with(FORWARDED) && self.answers(&approval).await? =>
            {
                self.append(&[self.received(Some(approval.id.clone()))]).await?;
                return self.decide_typed(&approval.id, text).await;
            }
            Some(_) => with.extend(
                self.reply(
                    "I will get to this once the last task has stopped waiting. /status says for what.",
                )
                .await?,
            ),
            None => {}
        }
        match self.submit(text, files, with).await {
            Err(error) if error.kind() != ErrorKind::Store => {
                let why = if self.routed.is_owners() || error.kind() == ErrorKind::Guardrail {
                    error.to_string()
                } else {
                    "I can't take messages now".into()
                };
                let reply = self.reply(format!("Your message was not taken: {why}")).await?;
                self.append(&Vec::from_iter([self.received(None)].into_iter().chain(reply))).await
            }
            done => done,
        }
    }

    async fn submit(&self, text: &str, files: &[Offered], with: Vec<Record>) -> Result<(), Error> {
        let (Routed { venue, principal, .. }, Inbound { key, sender, name, message, .. }) =
            (&self.routed, self.inbound);
        let (is_owners, is_forwarded) = (self.routed.is_owners(), text.starts_with(FORWARDED));
        let text = match (venue.place.direct, is_owners) {
            (true, _) => text.into(),
            (false, true) => format!("The owner: {text}"),
            (false, false) => format!("Guest {:?}: {text}", one_line(name, 40)),
        };
        let arrival = Arrival {
            venue: venue.clone(),
            sender: sender.clone(),
            is_owners,
            message: message.clone(),
            received: now(),
            files: files.iter().take(MAX_FILES).cloned().collect(),
        };
        let from = format!("{} on {}", self.routed.person, venue.channel);
        let how = if is_forwarded { "forwarded by" } else { "from" };
        let content = Some(Content::Reply { is_shared: venue.is_shared });
        let submission = Submission {
            manner: self.manner(),
            orders: Orders { chat: Some(Box::new(arrival)), ..Orders::default() },
            relayed: (!is_owners || is_forwarded)
                .then(|| Relayed { taint: Some(format!("messages {how} {from}")), from }),
            deliveries: vec![Delivery {
                from: "chat".into(),
                to: venue.target(),
                content,
                ..Delivery::default()
            }],
            with,
            ..Submission::new(Some(self.session().clone()), text)?
        };
        let pawl =
            self.pawl.acting_as(Caller { principal: principal.clone(), device: venue.channel.clone() });
        self.daemon
            .submit(&pawl, submission.keyed(&format!("chat {}", venue.channel), key), true)
            .await
            .map(drop)
    }

    /// Approvals and notices go to where the owner last wrote from.
    async fn follow_owner(&self) -> Result<(), Error> {
        let who = handle(self.channel, &self.inbound.sender);
        if self.routed.venue.is_shared || self.daemon.contacts().await?.home.as_ref() == Some(&who) {
            return Ok(());
        }
        self.pawl.record_news(SessionId::of_contacts(), News::Moved { who }).await
    }
}
