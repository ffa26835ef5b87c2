//! The people whom the channels know: those of the settings, and those who were paired.

use pawl_config::{Admission, ChannelSettings};
use pawl_core::{
    access::OWNER,
    channel::Place,
    chat::{Contacts, Handle, News, target},
    journal::Durability,
    text::{did_you_mean, one_line},
};
use pawl_engine::now;
use schemars::JsonSchema;
use serde::Serialize;

use super::words;
use crate::{
    Error, ErrorKind, Pawl, SessionId,
    access::{check_principal, plain},
};

#[doc(hidden)]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Contact {
    #[serde(flatten)]
    pub who: Handle,
    /// `owner`, or a guest's.
    pub principal: String,
}

/// As whom a person is let in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pairing {
    /// With all of the agent's tools and the owner's memories, and the right to approve.
    Owner,
    /// With the channel's `guest_tools`, and sessions and memories of their own. Their words taint.
    Guest,
}

/// A person's id as the service sends it. People write telephone numbers in many ways.
pub(crate) fn handle(channel: &ChannelSettings, id: &str) -> Handle {
    let digits = id.replace([' ', '-', '(', ')', '.', '+', '\u{a0}'], "");
    let is_number = channel.service == "whatsapp" && digits.bytes().all(|byte| byte.is_ascii_digit());
    let id = if is_number {
        format!("+{}", digits.strip_prefix("00").unwrap_or(&digits))
    } else {
        id.trim().into()
    };
    Handle { channel: channel.account.name.clone(), service: channel.service.into(), id }
}

/// The principal of someone who is linked to nobody, or of a group. No key can have it.
pub(crate) fn own_principal(channel: &str, id: &str) -> String {
    format!("{channel}:{id}")
}

/// Those of the settings first. The first entry of a person counts.
pub(crate) fn known<'a>(
    channel: &'a ChannelSettings,
    contacts: &'a Contacts,
) -> impl Iterator<Item = Contact> + 'a {
    let name = &channel.account.name;
    let owners = channel.allow.iter().map(|id| Contact { who: handle(channel, id), principal: OWNER.into() });
    let linked =
        contacts.linked.iter().filter(move |(who, _)| who.channel == *name && who.service == channel.service);
    let guests = channel.guests.iter().map(|id| handle(channel, id));
    owners
        .chain(linked.map(|(who, principal)| Contact { who: who.clone(), principal: principal.clone() }))
        .chain(guests.map(|who| Contact { principal: own_principal(name, &who.id), who }))
}

impl Pawl {
    pub(crate) async fn contacts(&self) -> Result<Contacts, Error> {
        let mut contacts = Contacts::default();
        self.read_contacts(&mut contacts).await.map(|()| contacts)
    }

    pub(crate) async fn read_contacts(&self, contacts: &mut Contacts) -> Result<(), Error> {
        let records = self.events_after(&SessionId::of_contacts(), contacts.seq, usize::MAX).await?;
        records.iter().for_each(|record| contacts.apply(record));
        Ok(())
    }

    pub(crate) fn channel(&self, name: &str) -> Result<&ChannelSettings, Error> {
        let channels = &self.settings.chat.channels;
        channels.get(&name.trim().to_lowercase()).ok_or_else(|| {
            let hint = did_you_mean(name, channels.keys().map(String::as_str));
            let name = one_line(name, 60);
            Error::new(
                ErrorKind::NotFound,
                format!("there is no channel `{name}`{hint} `pawl channels add` sets one up"),
            )
        })
    }

    /// The owner's direct chat on this channel, or on any: where they last wrote from, if that fits.
    pub(crate) fn owners_chat(
        &self,
        contacts: &Contacts,
        only: Option<&str>,
    ) -> Result<(String, Place), Error> {
        let channels = match only {
            Some(name) => vec![self.channel(name)?],
            None => self.settings.chat.channels.values().collect(),
        };
        let open = channels.into_iter().filter(|channel| channel.dm != Admission::Disabled);
        let own =
            open.flat_map(|channel| known(channel, contacts)).filter(|contact| contact.principal == OWNER);
        let who = own.map(|contact| contact.who).min_by_key(|who| Some(who) != contacts.home.as_ref());
        who.map(|who| (who.channel, Place::with(&who.id))).ok_or_else(|| {
            let channel = only.map_or("any channel".into(), |name| format!("the channel `{name}`"));
            let why = format!("the owner has no direct chat on {channel}; write to the bot, and run `pawl channels pair CODE`");
            Error::new(ErrorKind::NotFound, why)
        })
    }

    /// Lets in the stranger whom a chat channel has given this code, and gives them as `CHANNEL:ID`.
    pub async fn pair(&self, code: &str, role: Pairing) -> Result<String, Error> {
        let principal = match role {
            Pairing::Owner => OWNER,
            Pairing::Guest => GUEST,
        };
        let Handle { channel, id, .. } = self.pair_chat(code, Some(principal)).await?.0.who;
        Ok(format!("{channel}:{id}"))
    }

    /// Shuts out someone whom [`Self::pair`] has let in.
    pub async fn unpair(&self, who: &str) -> Result<(), Error> {
        self.unpair_chat(who).await.map(drop)
    }

    /// Lets in whoever was given this code, as `principal` or a guest. By default the first on a channel is the owner.
    #[doc(hidden)]
    pub async fn pair_chat(&self, code: &str, principal: Option<&str>) -> Result<(Contact, String), Error> {
        let contacts = self.contacts().await?;
        let knock =
            contacts.knocks(now()).find(|knock| plain(&knock.code) == plain(code)).ok_or_else(|| {
                let why =
                    "no one waits with that code. A code lasts an hour; write to the bot again for a new one";
                Error::new(ErrorKind::NotFound, why)
            })?;
        let channel = self.channel(&knock.who.channel)?;
        let has_owner = known(channel, &contacts).any(|contact| contact.principal == OWNER);
        let principal = principal.unwrap_or(if has_owner { GUEST } else { OWNER });
        let greeting = words(
            target(&knock.who.channel, &Place::with(&knock.who.id)),
            "You are paired. What can I do for you?",
        );
        let greeting = self.to_outbox(greeting).await?;
        Ok((self.link(knock.who.clone(), principal, Some(greeting)).await?, knock.name.clone()))
    }

    /// Likewise without a code. `who` is `CHANNEL:ID`.
    #[doc(hidden)]
    pub async fn link_chat(&self, who: &str, principal: &str) -> Result<Contact, Error> {
        let (channel, who) = self.named(who)?;
        if channel.allow.iter().any(|id| handle(channel, id) == who) {
            return Err(Error::usage(format!(
                "{}: `allow` names {} as the owner; take it out there",
                channel.place, who.id
            )));
        }
        self.link(who, principal, None).await
    }

    async fn link(
        &self,
        who: Handle,
        principal: &str,
        with: Option<pawl_core::event::Record>,
    ) -> Result<Contact, Error> {
        let principal = match principal.trim() {
            name if name.eq_ignore_ascii_case(GUEST) => own_principal(&who.channel, &who.id),
            name if name.eq_ignore_ascii_case(OWNER) => OWNER.into(),
            name => check_principal(name).map(|()| name.into())?,
        };
        let news = News::Linked { who: who.clone(), principal: principal.clone(), by: self.caller.clone() };
        let records = Vec::from_iter([news.to(SessionId::of_contacts(), now())].into_iter().chain(with));
        self.journal().await?.append(&records, Durability::Synced).await?;
        Ok(Contact { who, principal })
    }

    /// `who` is `CHANNEL:ID`, or a principal with all of their chats.
    #[doc(hidden)]
    pub async fn unpair_chat(&self, who: &str) -> Result<Vec<Contact>, Error> {
        let (one, mut gone) = (self.named(who).ok().map(|(_, who)| who), Vec::new());
        for (handle, principal) in self.contacts().await?.linked {
            if Some(&handle) == one.as_ref() || principal == who.trim() {
                let news = News::Unlinked { who: handle.clone(), by: self.caller.clone() };
                self.record_news(SessionId::of_contacts(), news).await?;
                gone.push(Contact { who: handle, principal });
            }
        }
        if gone.is_empty() {
            let who = one_line(who, 80);
            let why = format!(
                "`{who}` is not paired. `pawl channels people` shows who is; those of the settings are removed there"
            );
            return Err(Error::new(ErrorKind::NotFound, why));
        }
        Ok(gone)
    }

    #[doc(hidden)]
    pub async fn people(&self) -> Result<Vec<Contact>, Error> {
        let (contacts, mut all) = (self.contacts().await?, Vec::<Contact>::new());
        for contact in self.settings.chat.channels.values().flat_map(|channel| known(channel, &contacts)) {
            if all.iter().all(|other| other.who != contact.who) {
                all.push(contact);
            }
        }
        Ok(all)
    }

    fn named(&self, who: &str) -> Result<(&ChannelSettings, Handle), Error> {
        let unfit = || Error::usage("name the person as CHANNEL:ID, such as telegram:12345");
        let (name, id) = who.split_once(':').ok_or_else(unfit)?;
        let channel = self.channel(name)?;
        let who = handle(channel, id.trim().trim_start_matches('@'));
        Place::parse(&who.id).filter(|place| place.thread.is_none()).map(|_| (channel, who)).ok_or_else(unfit)
    }
}

/// Stands for a principal of the person's own.
const GUEST: &str = "guest";
