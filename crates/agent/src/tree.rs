//! The steps and children of a run as a tree, with what each branch has cost. It is a fold over their events.
//!
//! Invariant: its size follows what is under way, not what has been, as older finished branches are only counted.

use std::collections::BTreeMap;

use pawl_core::{
    budget::Tally,
    event::{Event, Record, Status},
    id::SessionId,
    text::one_line,
};

use crate::describe;

/// How many finished branches of one node are shown, and how many failed ones besides.
const KEPT: usize = 6;
const ROOT: u64 = 0;

#[doc(hidden)]
#[derive(Default)]
pub struct Tree {
    /// Younger ones have higher keys.
    nodes: BTreeMap<u64, Node>,
    /// By the session and the id of a step or a call, and with no id for a child's whole session.
    places: BTreeMap<(SessionId, String), u64>,
    issued: u64,
}

#[derive(Default)]
struct Node {
    label: String,
    parent: u64,
    is_step: bool,
    /// `None` while it is under way, and then its error.
    ended: Option<Option<String>>,
    /// What its agent last did.
    doing: String,
    /// With that of its branches.
    tally: Tally,
    /// How many of its branches are no longer shown, and how many of those failed.
    folded: (usize, usize),
}

#[doc(hidden)]
impl Tree {
    pub fn is_at_work(&self) -> bool {
        self.nodes.iter().any(|(key, node)| *key != ROOT && node.ended.is_none())
    }

    /// Takes an event of the run or of a child. Gives a line for a branch that has begun.
    pub fn apply(&mut self, Record { session, event, .. }: &Record) -> Option<String> {
        if let Event::StepStarted(step) = event {
            let parent = step.within.as_ref().and_then(|within| self.find(session, within)).unwrap_or(ROOT);
            let attempt =
                if step.attempt > 1 { format!(" (attempt {})", step.attempt) } else { String::new() };
            let key = self.add(parent, format!("{}{attempt}", one_line(&step.step, 80)), (session, &step.id));
            self.nodes.entry(key).or_default().is_step = true;
            return Some(self.heading(key));
        } else if let Event::StepFinished(step) = event {
            let key = self
                .find(session, &step.id)
                .unwrap_or_else(|| self.add(ROOT, one_line(&step.step, 80), (session, &step.id)));
            self.end(key, step.error.clone());
        } else if let Event::CallMade { by, call } = event
            && let Some(key) = self.find(session, by)
        {
            self.places.insert((session.clone(), call.id.clone()), key);
        } else if let (Event::RunFinished(outcome), None) = (event, session.parent()) {
            let open = self.nodes.iter_mut().filter(|(key, node)| **key != ROOT && node.ended.is_none());
            open.for_each(|(_, node)| {
                node.ended = Some(Some(format!("cut off, as the run is {}", outcome.status.as_str())))
            });
            return None;
        }
        self.of_child(session, event)
    }

    fn of_child(&mut self, session: &SessionId, event: &Event) -> Option<String> {
        let parent = session.parent()?;
        if let Event::RunStarted(start) = event {
            let step = start.parent.as_ref().and_then(|descent| self.find(&parent, &descent.call));
            let above = self.find(&parent, "").unwrap_or(ROOT);
            let key = step.unwrap_or_else(|| self.add(above, start.agent.clone(), (session, "")));
            self.places.insert((session.clone(), String::new()), key);
            return None;
        }
        let key = self.session_node(session);
        let node = self.nodes.get_mut(&key)?;
        if let (Event::InputReceived(input), false) = (event, node.is_step) {
            node.label = one_line(&format!("{}: {}", node.label, input.text), 80);
            return Some(self.heading(key));
        } else if let Event::ModelReplied { reply, .. } = event {
            node.doing = reply.tool_calls.first().map(describe::call).unwrap_or_default();
            self.charge(key, Tally::of(reply.usage, reply.cost_usd));
        } else if let Event::ApprovalRequested(_) = event {
            node.doing = "waits for an answer".into();
        } else if let (Event::RunFinished(outcome), false) = (event, node.is_step) {
            let error = outcome.error.as_ref().filter(|_| outcome.status != Status::Completed);
            self.end(key, error.map(|error| error.message.clone()));
        }
        None
    }

    /// A child that was started before this tree was gets a node by its id.
    fn session_node(&mut self, session: &SessionId) -> u64 {
        match (self.find(session, ""), session.parent()) {
            (Some(key), _) => key,
            (None, Some(parent)) => {
                let above = self.session_node(&parent);
                self.add(above, format!("sub-agent {session}"), (session, ""))
            }
            (None, None) => ROOT,
        }
    }

    fn find(&self, session: &SessionId, id: &str) -> Option<u64> {
        self.places.get(&(session.clone(), id.into())).copied()
    }

    fn add(&mut self, parent: u64, label: String, (session, id): (&SessionId, &str)) -> u64 {
        self.issued += 1;
        self.nodes.insert(self.issued, Node { label, parent, ..Node::default() });
        self.places.insert((session.clone(), id.into()), self.issued);
        self.issued
    }

    /// The node and those above it.
    fn path(&self, key: u64) -> Vec<u64> {
        std::iter::successors(Some(key), |key| self.nodes.get(key).map(|node| node.parent))
            .take_while(|key| *key != ROOT)
            .collect()
    }

    fn charge(&mut self, key: u64, tally: Tally) {
        for key in self.path(key) {
            self.nodes.entry(key).and_modify(|node| node.tally = node.tally + tally);
        }
    }

    fn branches(&self, of: u64) -> impl DoubleEndedIterator<Item = (u64, &Node)> {
        self.nodes
            .iter()
            .filter(move |(key, node)| node.parent == of && **key != ROOT)
            .map(|(key, node)| (*key, node))
    }

    fn end(&mut self, key: u64, error: Option<String>) {
        let Some(node) = self.nodes.get_mut(&key) else { return };
        let (parent, failed) = (node.parent, error.is_some());
        node.ended = Some(error);
        let alike = self
            .branches(parent)
            .filter(|(_, node)| node.ended.as_ref().is_some_and(|error| error.is_some() == failed));
        let Some((oldest, _)) = alike.rev().nth(KEPT) else { return };
        let gone = Vec::from_iter(self.nodes.keys().copied().filter(|key| self.path(*key).contains(&oldest)));
        self.nodes.retain(|key, _| !gone.contains(key));
        self.places.retain(|_, key| !gone.contains(key));
        let folded = &mut self.nodes.entry(parent).or_default().folded;
        *folded = (folded.0 + 1, folded.1 + usize::from(failed));
    }

    fn heading(&self, key: u64) -> String {
        let labels =
            self.path(key).into_iter().rev().filter_map(|key| Some(self.nodes.get(&key)?.label.as_str()));
        format!("▸ {}", Vec::from_iter(labels).join(" › "))
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.draw(ROOT, None, &mut lines);
        lines
    }

    fn draw(&self, of: u64, margin: Option<&str>, lines: &mut Vec<String>) {
        let stem = |is_last| {
            margin.map(|margin| format!("{margin}{}", if is_last { "└ " } else { "├ " })).unwrap_or_default()
        };
        match self.nodes.get(&of).map(|node| node.folded) {
            Some((count @ 1.., 0)) => lines.push(format!("{}… {count} more", stem(false))),
            Some((count @ 1.., failed)) => {
                lines.push(format!("{}… {count} more, {failed} of them failed", stem(false)))
            }
            Some(_) | None => {}
        }
        let last = self.branches(of).next_back().map(|(key, _)| key);
        for (key, node) in self.branches(of) {
            let is_last = Some(key) == last;
            let (mark, note) = match &node.ended {
                None => ('▸', &node.doing),
                Some(None) => ('✓', &String::new()),
                Some(Some(error)) => ('✗', error),
            };
            let tokens = Some(node.tally.usage.total())
                .filter(|tokens| *tokens > 0)
                .map(|tokens| format!("{tokens} tokens"));
            let note = Some(one_line(note, 160)).filter(|note| !note.is_empty());
            let parts = [node.label.clone()]
                .into_iter()
                .chain(tokens)
                .chain(node.tally.cost_usd().map(describe::dollars))
                .chain(note);
            lines.push(format!("{}{mark} {}", stem(is_last), Vec::from_iter(parts).join(" · ")));
            let below = margin
                .map(|margin| format!("{margin}{}", if is_last { "  " } else { "│ " }))
                .unwrap_or_default();
            self.draw(key, Some(&below), lines);
        }
    }
}
