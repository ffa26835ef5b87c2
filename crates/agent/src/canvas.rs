//! Showing a session's canvases, taking what people do on them as input, and sharing one.

use jiff::SignedDuration;
use pawl_canvas::{View, act, load, with_images};
use pawl_core::{
    access::{Access, Change, Share},
    approval::{About, Answer, Verdict},
    canvas::Canvas,
    event::Relayed,
    inbox::Manner,
    machine::Session,
    text::one_line,
};
use pawl_engine::now;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Error, ErrorKind, Pawl, SessionId,
    inbox::Submission,
    random::{random_id, random_secret},
};

const MAX_SHARE_MINUTES: u32 = 24 * 60;
const MAX_SHARES: usize = 1000;

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct CanvasInfo {
    pub name: String,
    /// The latest version.
    pub latest: usize,
    pub open: bool,
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Canvas")]
pub struct Shown {
    #[serde(flatten)]
    pub info: CanvasInfo,
    /// The one that is shown.
    pub version: usize,
    #[serde(flatten)]
    pub view: View,
}

#[doc(hidden)]
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CanvasPress {
    /// The id of a button or a form.
    pub component: String,
    /// By the `key` of each field.
    #[serde(default)]
    pub values: Map<String, Value>,
    /// The one that the person saw; by default the latest.
    pub version: Option<usize>,
}

impl CanvasInfo {
    fn of(name: &str, canvas: &Canvas) -> Self {
        Self { name: name.into(), latest: canvas.version(), open: canvas.is_open() }
    }
}

impl Pawl {
    #[doc(hidden)]
    pub async fn canvases(&self, session: &SessionId) -> Result<Vec<CanvasInfo>, Error> {
        let state = self.state_of(session).await?;
        Ok(state.canvases().iter().map(|(name, canvas)| CanvasInfo::of(name, canvas)).collect())
    }

    #[doc(hidden)]
    pub async fn canvas(
        &self,
        session: &SessionId,
        name: &str,
        version: Option<usize>,
    ) -> Result<Shown, Error> {
        self.show(session, name, find(&self.state_of(session).await?, name)?, version).await
    }

    /// The latest version, and the last event of its session.
    #[doc(hidden)]
    pub async fn shared_canvas(&self, share: &Share) -> Result<(Shown, u64), Error> {
        let state = self.state_of(&share.session).await?;
        Ok((self.show(&share.session, &share.canvas, shared(&state, share)?, None).await?, state.seq()))
    }

    async fn show(
        &self,
        session: &SessionId,
        name: &str,
        canvas: &Canvas,
        version: Option<usize>,
    ) -> Result<Shown, Error> {
        let version = version.unwrap_or(canvas.version());
        let document = self.canvas_document(canvas, version).await?;
        let view = with_images(&*self.journal().await?, session, &document).await.map_err(Error::usage)?;
        Ok(Shown { info: CanvasInfo::of(name, canvas), version, view })
    }

    async fn canvas_document(&self, canvas: &Canvas, version: usize) -> Result<Value, Error> {
        let none = || {
            let why = format!("the canvas has no version {version}; they go from 1 to {}", canvas.version());
            Error::new(ErrorKind::NotFound, why)
        };
        let loaded = load(&*self.journal().await?, canvas.document(version).ok_or_else(none)?).await;
        loaded.map_err(|fault| Error::new(ErrorKind::Store, fault))
    }

    /// The input that a press stands for. It is relayed, as the model wrote some of its words.
    #[doc(hidden)]
    pub async fn canvas_input(
        &self,
        (session, name): (&SessionId, &str),
        press: &CanvasPress,
        share: Option<&Share>,
    ) -> Result<Submission, Error> {
        let (state, time) = (self.state_of(session).await?, now());
        let canvas = share.map_or_else(|| find(&state, name), |share| shared(&state, share))?;
        if !canvas.is_open() {
            return Err(Error::new(ErrorKind::Refusal, format!("the canvas `{name}` is closed")));
        }
        let on = |document| act(&document, &press.component, &press.values, time);
        let action = on(self.canvas_document(canvas, canvas.version()).await?);
        let seen = press.version.filter(|seen| *seen != canvas.version());
        if let Some(seen) = seen
            && on(self.canvas_document(canvas, seen).await?) != action
        {
            return Err(Error::new(ErrorKind::Refusal, "the canvas has changed meanwhile; look at it again"));
        }
        let who = if share.is_some() { "A visitor with a share link" } else { "The user" };
        let text = format!("{who} answered on the canvas `{name}`: {}", action.map_err(Error::usage)?);
        let chosen = state.run().and_then(|run| run.start().chosen.as_deref().cloned()).unwrap_or_default();
        let taint = share.map(|_| format!("a visitor of the shared canvas {name}"));
        Ok(Submission {
            steers: true,
            manner: Manner { plan: false, ..chosen },
            relayed: Some(Relayed { from: format!("canvas {name}"), taint }),
            ..Submission::new(Some(session.clone()), text)?
        })
    }

    /// A model that has shown a form may well ask the user to fill it in. That question is answered now.
    #[doc(hidden)]
    pub async fn answer_by_canvas(&self, session: &SessionId) -> Result<(), Error> {
        let Some(asked) = self.awaited_by(&self.session(session).await?).await? else { return Ok(()) };
        let is_models = self.state_of(session).await?.run().is_some_and(|run| run.start().conduct.is_none());
        if !is_models || asked.child.is_some() || !matches!(asked.about, About::Question { .. }) {
            return Ok(());
        }
        let answer = Answer::once(Verdict::Approved, "I have answered on the canvas; see my next message.");
        match self.decide(&asked.id, answer).await {
            // Somebody else was quicker.
            Err(error) if error.kind() == ErrorKind::Refusal => Ok(()),
            decided => decided.map(drop),
        }
    }

    /// Gives the token too, which is kept nowhere.
    #[doc(hidden)]
    pub async fn share_canvas(
        &self,
        (session, name): (&SessionId, &str),
        minutes: Option<u32>,
        interactive: bool,
    ) -> Result<(Share, String), Error> {
        let minutes = minutes.unwrap_or(MAX_SHARE_MINUTES);
        if !(1..=MAX_SHARE_MINUTES).contains(&minutes) {
            return Err(Error::usage(format!("a share lasts from 1 to {MAX_SHARE_MINUTES} minutes")));
        } else if self.shares().await?.iter().filter(|old| old.principal == self.caller.principal).count()
            >= MAX_SHARES
        {
            return Err(Error::usage(format!("you have {MAX_SHARES} shares already; revoke some")));
        }
        let closed = || Error::new(ErrorKind::Refusal, format!("the canvas `{name}` is closed"));
        let share = Share {
            id: random_id(8),
            principal: self.caller.principal.clone(),
            session: session.clone(),
            canvas: name.into(),
            opened: find(&self.state_of(session).await?, name)?.opened.ok_or_else(closed)?,
            interactive,
            expires: now().checked_add(SignedDuration::from_mins(minutes.into())).map_err(Error::usage)?,
        };
        let token = random_secret(40)?;
        self.change_access(Change::Shared { share: share.clone(), hash: Access::hash(&token) }).await?;
        Ok((share, token))
    }

    /// The soonest to expire first.
    #[doc(hidden)]
    pub async fn shares(&self) -> Result<Vec<Share>, Error> {
        let mut access = Access::default();
        self.read_access(&mut access).await?;
        let mut shares = Vec::from_iter(access.shares(now()).cloned());
        shares.sort_by_key(|share| share.expires);
        Ok(shares)
    }

    #[doc(hidden)]
    pub async fn revoke_share(&self, share: Share) -> Result<(), Error> {
        self.change_access(Change::Revoked { ids: vec![share.id] }).await
    }
}

fn find<'a>(state: &'a Session, name: &str) -> Result<&'a Canvas, Error> {
    let none =
        || Error::new(ErrorKind::NotFound, format!("the session has no canvas `{}`", one_line(name, 80)));
    state.canvases().get(name).ok_or_else(none)
}

fn shared<'a>(state: &'a Session, share: &Share) -> Result<&'a Canvas, Error> {
    let found = state.canvases().get(&share.canvas).filter(|canvas| canvas.opened == Some(share.opened));
    found.ok_or_else(|| Error::new(ErrorKind::NotFound, "this canvas has been closed"))
}
