//! Making, listing and revoking the gateway's keys and pairing codes.

use jiff::{SignedDuration, Timestamp};
use pawl_core::{
    access::{Access, Change, Key, Role},
    event::Event,
    text::{did_you_mean, one_line},
};
use pawl_engine::now;

use crate::{
    Error, ErrorKind, Pawl, SessionId,
    random::{random_id, random_secret},
};

const CODE_LASTS: SignedDuration = SignedDuration::from_mins(10);
const MAX_KEYS: usize = 10_000;
const KEY_START: &str = "pawl_";

impl Pawl {
    /// Keys, devices and codes that still count, the oldest first.
    #[doc(hidden)]
    pub async fn keys(&self) -> Result<Vec<Key>, Error> {
        let mut access = Access::default();
        self.read_access(&mut access).await?;
        let mut keys =
            Vec::from_iter(access.keys().filter(|key| key.expires.is_none_or(|time| now() < time)).cloned());
        keys.sort_by_key(|key| key.created);
        Ok(keys)
    }

    /// The highest role that a key gives the principal.
    pub(crate) async fn role_of(&self, principal: &str) -> Result<Option<Role>, Error> {
        let mut access = Access::default();
        self.read_access(&mut access).await.map(|()| access.role_of(principal))
    }

    pub(crate) async fn read_access(&self, access: &mut Access) -> Result<(), Error> {
        let records = self.journal().await?.read(&SessionId::of_access(), access.seq, usize::MAX).await?;
        records.iter().for_each(|record| access.apply(record));
        Ok(())
    }

    /// Gives the secret too, which is kept nowhere.
    #[doc(hidden)]
    pub async fn create_key(&self, principal: &str, role: Role) -> Result<(Key, String), Error> {
        if self
            .keys()
            .await?
            .iter()
            .any(|key| key.principal == principal && key.device.is_none() && !key.is_code())
        {
            let why = format!(
                "there is a key named `{principal}` already; revoke it first, or choose another name"
            );
            return Err(Error::usage(why));
        }
        self.issue(blank(principal, role, None), None).await
    }

    /// A code that a device can trade for a key of this principal, once and soon.
    #[doc(hidden)]
    pub async fn create_code(&self, principal: &str, role: Role) -> Result<(Key, String), Error> {
        self.issue(blank(principal, role, now().checked_add(CODE_LASTS).ok()), None).await
    }

    pub(crate) async fn redeem(&self, code: &Key, device: &str) -> Result<(Key, String), Error> {
        let key = Key { device: Some(device.into()), ..blank(&code.principal, code.role, None) };
        self.issue(key, Some(code.id.clone())).await
    }

    async fn issue(&self, key: Key, redeems: Option<String>) -> Result<(Key, String), Error> {
        check_principal(&key.principal)?;
        if self.keys().await?.len() >= MAX_KEYS {
            return Err(Error::usage(format!("there are {MAX_KEYS} keys and codes already; revoke some")));
        }
        let secret = match key.is_code() {
            true => Vec::from_iter([random_secret(4)?, random_secret(4)?, random_secret(4)?])
                .join("-")
                .to_uppercase(),
            false => format!("{KEY_START}{}", random_secret(40)?),
        };
        self.change_access(Change::Issued { key: key.clone(), hash: Access::hash(&plain(&secret)), redeems })
            .await?;
        Ok((key, secret))
    }

    /// Revokes the key with this id, or else all of this principal, or else the devices of this name.
    #[doc(hidden)]
    pub async fn revoke_keys(&self, name: &str) -> Result<Vec<Key>, Error> {
        let all = self.keys().await?;
        let ways: [fn(&Key) -> Option<&String>; 3] =
            [|key| Some(&key.id), |key| Some(&key.principal), |key| key.device.as_ref()];
        let named = |way: fn(&Key) -> Option<&String>| {
            Vec::from_iter(all.iter().filter(|key| way(key).is_some_and(|own| own == name)).cloned())
        };
        let Some(found) = ways.into_iter().map(named).find(|found| !found.is_empty()) else {
            let hint = did_you_mean(name, all.iter().map(|key| key.principal.as_str()));
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("there is no key `{}`{hint} `pawl keys list` shows all", one_line(name, 60)),
            ));
        };
        self.change_access(Change::Revoked { ids: found.iter().map(|key| key.id.clone()).collect() }).await?;
        Ok(found)
    }

    pub(crate) async fn change_access(&self, change: Change) -> Result<(), Error> {
        self.record_shared(SessionId::of_access(), Event::AccessChanged { change, by: self.caller.clone() })
            .await
    }
}

pub(crate) fn check_principal(name: &str) -> Result<(), Error> {
    let fits = name.len() <= 48
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c));
    if !fits || name == "pawl" {
        let name = one_line(name, 60);
        return Err(Error::usage(format!(
            "{name:?} can't name a key or a person; use up to 48 letters, digits and `-_.@`, and not `pawl`"
        )));
    }
    Ok(())
}

fn blank(principal: &str, role: Role, expires: Option<Timestamp>) -> Key {
    Key { id: random_id(8), principal: principal.into(), role, device: None, created: now(), expires }
}

/// A secret as it is hashed. People type codes, in any letter case and with or without their dashes.
pub(crate) fn plain(secret: &str) -> String {
    secret.to_lowercase().replace(['-', ' '], "")
}
