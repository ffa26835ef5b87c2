//! A team at work: who has which messages, and whose turn it is.
//!
//! Invariant: a message leaves its mailbox in the same fold step in which it enters the task of one turn, and a
//! turn is one errand. So it is delivered once, whatever crashes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Post,
    desk::{Desk, Order},
    report::{Fault, Report},
};
use crate::{
    delegation::{Brief, Role, Seat},
    event::{Event, Finished},
    model::ErrorKind,
    text::one_line,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Team {
    pub name: String,
    /// The supervisor is the first.
    pub members: Vec<Member>,
    /// How often one piece of work may be handed on.
    pub max_handoffs: u32,
    pub max_messages: u64,
}

/// An agent, and what it is for.
#[deny(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Member {
    /// As the settings have it.
    pub name: String,
    /// Its description.
    pub role: String,
}

impl Member {
    #[doc(hidden)]
    pub fn new(name: &str, role: &str) -> Self {
        Self { name: name.into(), role: role.into() }
    }

    #[doc(hidden)]
    pub fn line(&self) -> String {
        format!("- {} {}", self.name, one_line(&self.role, 300)).trim_end().to_owned() + "\n"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Meeting {
    /// Who answers the user: the supervisor, or whoever that has handed off to.
    lead: String,
    /// How many handoffs have led to the lead.
    lead_chain: u32,
    mail: BTreeMap<String, Vec<Letter>>,
    /// By the id of their errand, with the handoffs that led to each.
    turns: BTreeMap<String, (String, u32)>,
    sent: u64,
    has_begun: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Letter {
    text: String,
    chain: u32,
}

impl Meeting {
    /// Gives the lead the user's words, or a judge's.
    pub fn tell_lead(&mut self, team: &Team, text: &str, desk: &mut Desk) {
        if let Some(supervisor) = team.members.first().filter(|_| self.lead.is_empty()) {
            self.lead.clone_from(&supervisor.name);
        }
        self.mail.entry(self.lead.clone()).or_default().push(Letter { text: text.into(), chain: 0 });
        self.deliver(team, desk);
    }

    /// Gives the team's answer once it has one.
    pub fn on_result(
        &mut self,
        team: &Team,
        finished: &Finished,
        desk: &mut Desk,
    ) -> Option<Result<String, Fault>> {
        let (from, chain) = self.turns.remove(&finished.id)?;
        let Report { fault, .. } = Report::of_call(finished);
        desk.finish(&finished.id, &from, fault.as_ref().map(|fault| fault.message.clone()));
        let mut posts = Vec::<Post>::deserialize(&finished.value["posts"]).unwrap_or_default();
        let (leads, handed_off) = (from == self.lead, posts.iter().any(|post| post.handoff));
        let to_lead = |text| Post { from: from.clone(), to: self.lead.clone(), text, handoff: false };
        match fault {
            Some(fault) if leads => {
                return Some(Err(Fault { message: format!("`{from}` failed: {}", fault.message), ..fault }));
            }
            Some(fault) => {
                posts.push(to_lead(format!("I failed, and my work is not done: {}", fault.message)))
            }
            None if leads && posts.is_empty() => return Some(Ok(finished.output.clone())),
            None if leads || handed_off => {}
            None => posts.push(to_lead(finished.output.clone())),
        }
        for post in posts {
            let hears = |name: &&String| **name != from && (post.to == "*" || post.to == **name);
            for to in team.members.iter().map(|member| &member.name).filter(hears) {
                if self.sent >= team.max_messages {
                    return Some(Err(Fault::lasting(
                        ErrorKind::Limit,
                        format!(
                            "the team reached its limit of {} messages; raise `max_messages` under [teams.{}]",
                            team.max_messages, team.name
                        ),
                    )));
                }
                self.post(Post { from: from.clone(), to: to.clone(), ..post.clone() }, chain, desk);
            }
        }
        self.deliver(team, desk);
        // The lead wrote to nobody who exists.
        self.turns.is_empty().then(|| Ok(finished.output.clone()))
    }

    fn post(&mut self, post: Post, chain: u32, desk: &mut Desk) {
        let Post { from, to, text, handoff } = &post;
        let takes_lead = *handoff && *from == self.lead;
        let heading = match (handoff, takes_lead) {
            (false, _) => format!("Message from {from}"),
            (true, false) => format!("{from} hands this over to you"),
            (true, true) => format!("{from} hands this over to you, and your answer goes to the user"),
        };
        let chain = if *handoff { chain + 1 } else { 0 };
        if takes_lead {
            (self.lead, self.lead_chain) = (to.clone(), chain);
        }
        self.mail
            .entry(to.clone())
            .or_default()
            .push(Letter { text: format!("[{heading}:]\n{text}"), chain });
        self.sent += 1;
        desk.put(Event::MessageSent(post));
    }

    /// Starts a turn for each member who has mail and is free. The lead's comes when the others are done.
    fn deliver(&mut self, team: &Team, desk: &mut Desk) {
        let is_free =
            |name: &&String| **name != self.lead && !self.turns.values().any(|(busy, _)| busy == *name);
        let mut due = Vec::from_iter(self.mail.keys().filter(is_free).cloned());
        if due.is_empty() && self.turns.is_empty() {
            due.push(self.lead.clone());
        }
        for me in due {
            let Some(letters) = self.mail.remove(&me) else { continue };
            let chains =
                letters.iter().map(|letter| letter.chain).chain((me == self.lead).then_some(self.lead_chain));
            let chain = chains.max().unwrap_or(0);
            let task = Vec::from_iter(letters.into_iter().map(|letter| letter.text)).join("\n\n");
            let seat = Seat {
                me: me.clone(),
                members: team.members.clone(),
                handoffs_left: team.max_handoffs.saturating_sub(chain),
            };
            let brief = Brief {
                agent: Some(me.clone()),
                role: Some(Role::Member(seat)),
                attach: !std::mem::replace(&mut self.has_begun, true),
                ..Brief::new(task)
            };
            self.turns.insert(desk.start(&me, None, 1, Some(Order::agent(&brief, None))), (me, chain));
        }
    }
}
