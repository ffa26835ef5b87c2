//! Decides an approval or a question by a press, or by typed words.
//!
//! Invariant: only the owner approves. Anyone else answers only the questions of a run that they began, which
//! their words have tainted already.

use std::time::Duration;

use pawl_core::{
    approval::{About, Answer, Approval, Verdict},
    chat::News,
    journal::SessionSummary,
};
use tokio::time::timeout;

use super::{commands::Command, router::Turn, shown};
use crate::{Error, ErrorKind, chat::ask};

pub(super) const NOT_YOURS: &str = "Only the owner can answer this.";
const SENDING: Duration = Duration::from_millis(1500);
const CLOSED: &str = "This was answered already, or has expired.";

impl Turn<'_> {
    /// Of the conversation's session, if that exists.
    pub async fn row(&self) -> Result<Option<SessionSummary>, Error> {
        self.pawl.find_session(self.session()).await
    }

    /// What that waits for.
    pub async fn awaited(&self) -> Result<Option<Approval>, Error> {
        let Some(row) = self.row().await? else { return Ok(None) };
        self.pawl.awaited_by(&row).await
    }

    /// Whether this message is the answer to it: the sender may give one, and it was the last that this chat was shown.
    pub async fn answers(&self, approval: &Approval) -> Result<bool, Error> {
        let to = self.routed.venue.target();
        // A quick answer may come before the service has said that the question is there.
        drop(timeout(SENDING, self.daemon.turn(to.clone())).await);
        let Some(last) = self.pawl.journal().await?.last(&shown(&to)).await? else { return Ok(false) };
        let is_it = matches!(News::of(&last), Some(News::Posted { id }) if *id == approval.id);
        let is_after = self.inbound.time.as_second() >= last.time.as_second() && self.came >= last.time;
        // In a group, talk goes on around an approval.
        let is_meant = self.routed.venue.place.direct || ask::is_question(approval);
        Ok(is_it && is_after && is_meant && self.open(&approval.id).await?.is_ok())
    }

    /// The approval with this id if the sender may answer it, and else the words for them.
    async fn open(&self, id: &str) -> Result<Result<(SessionSummary, Approval), &'static str>, Error> {
        let Some(row) = self.pawl.asker(id).await? else { return Ok(Err(CLOSED)) };
        let approval = self.pawl.awaited_by(&row).await?;
        let Some(approval) =
            approval.filter(|asked| asked.id == id && !matches!(asked.about, About::Timer { .. }))
        else {
            return Ok(Err(CLOSED));
        };
        let arrival = self.pawl.queued_as(&row.run).await?.and_then(|queued| queued.orders.chat);
        let is_asker = arrival.is_some_and(|arrival| {
            !arrival.is_owners && (self.routed.venue.place.direct || arrival.sender == self.inbound.sender)
        });
        let is_own = ask::is_question(&approval) && row.principal == self.routed.principal && is_asker;
        Ok(if self.routed.is_owners() || is_own { Ok((row, approval)) } else { Err(NOT_YOURS) })
    }

    /// Says how it was decided, or why it was not.
    async fn decide(
        &self,
        row: &SessionSummary,
        approval: &Approval,
        words: &str,
    ) -> Result<Result<String, String>, Error> {
        let is_question = matches!(approval.about, About::Question { .. });
        let verdict = match (Answer::typed(words, approval).verdict, is_question) {
            (Verdict::Approved, true) => "Answered.".into(),
            (Verdict::Approved, false) if !ask::is_shown_whole(approval) => {
                return Ok(Err(format!(
                    "That was too long to show here. After `pawl approvals`, run `pawl approve {}`.",
                    approval.id
                )));
            }
            (Verdict::Approved, false) => "Approved.".into(),
            (_, true) => "Skipped.".into(),
            (_, false) => "Denied.".into(),
        };
        match self.pawl.answer_for_now((&row.id, &approval.id), words).await {
            Ok(()) => Ok(Ok(verdict)),
            Err(error) if error.kind() == ErrorKind::Store => Err(error),
            Err(error) if [ErrorKind::Guardrail, ErrorKind::Busy].contains(&error.kind()) => {
                Ok(Err(error.to_string()))
            }
            Err(_) => Ok(Err(CLOSED.into())),
        }
    }

    /// The message was journaled as the answer to this approval, so it can never answer a later one.
    pub async fn decide_typed(&self, id: &str, words: &str) -> Result<(), Error> {
        if Command::parse(words).is_none()
            && let Ok((row, approval)) = self.open(id).await?
            && let Err(why) = self.decide(&row, &approval, words).await?
        {
            self.append(self.reply(why).await?.as_slice()).await?;
        }
        Ok(())
    }

    pub async fn answer_named(&self, id: &str, words: &str) -> Result<String, Error> {
        match self.open(id).await? {
            _ if words.is_empty() => {
                Ok("Write `/answer ID TEXT`, with the id that the question gives.".into())
            }
            Ok((row, approval)) => Ok(self.decide(&row, &approval, words).await?.unwrap_or_else(|why| why)),
            Err(why) => Ok(why.into()),
        }
    }

    /// Gives the words for whoever pressed.
    pub async fn press(&self, data: &str) -> Result<String, Error> {
        let said = match self.open(ask::approval_of(data)).await? {
            Ok((row, approval)) => {
                match ask::choices(&approval).into_iter().find(|(button, _)| button.data == data) {
                    Some((_, words)) => {
                        let decided = self.decide(&row, &approval, &words).await?;
                        let chosen = if ask::is_question(&approval) && !words.is_empty() {
                            ask::code(&words)
                        } else {
                            String::new()
                        };
                        decided
                            .iter()
                            .for_each(|verdict| self.settle(&row, &approval, &format!("{verdict} {chosen}")));
                        decided.unwrap_or_else(|why| why)
                    }
                    None => CLOSED.into(),
                }
            }
            Err(why) => why.into(),
        };
        self.append(&[self.received(None)]).await.map(|()| said)
    }

    /// Puts the verdict in the place of the buttons. If that fails, they only say that it is too late.
    fn settle(&self, row: &SessionSummary, approval: &Approval, verdict: &str) {
        let link = self.daemon.link(&self.routed.venue.channel);
        let Some((adapter, link)) = link.and_then(|link| Some((link.adapter.clone().ok()?, link))) else {
            return;
        };
        let from = if row.id == *self.session() { "" } else { row.id.as_str() };
        let whole = adapter.parts(&format!("{}\n\n{verdict}", ask::markdown(approval, from)), false);
        let part = if whole.len() == 1 { whole } else { adapter.parts(verdict, false) }.pop();
        let (place, message) = (self.inbound.place.clone(), self.inbound.message.clone());
        if let Some(part) = part.filter(|_| adapter.habits().can_edit) {
            tokio::spawn(
                async move { link.paced(&place, |adapter| adapter.edit(&place, &message, &part)).await },
            );
        }
    }
}
