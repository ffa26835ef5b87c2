//! Keeps requests within the model's window, rarely and in large steps, so that caches keep hitting.
//!
//! Invariant: a compaction only changes what the next requests hold. Every event stays.

use pawl_core::{
    compaction::{Compaction, Summary},
    event::{Cause, Compacted, Event},
    hook::{Beginning, Occasion},
    journal::{Durability, StoreError},
    machine::Transcript,
    message::Message,
    tokens,
};

use crate::{Route, drive::Drive, summary};

/// The share of the window that a request may fill. The rest is for the reply, and for errors of estimate.
const FULL: f64 = 0.8;

// Shares of the room that is left for messages:
/// The latest messages that stay whole.
const TAIL: f64 = 0.15;
/// Shortening is enough if it leaves no more than this.
const ENOUGH: f64 = 0.4;
/// The user's earlier words, and the words of the latest task.
const SAID: f64 = 0.2;
const TASK: f64 = 0.6;
/// Beyond this, single messages are cut.
const TOO_MUCH: f64 = 0.85;

impl Drive<'_> {
    /// Compacts if the next request would be too large for `route`.
    pub(crate) async fn make_room(&mut self, route: &Route) -> Result<(), StoreError> {
        let Some(window) = self.window(route).await else { return Ok(()) };
        let transcript = self.tape.state().transcript();
        if transcript.tokens() as f64 > window as f64 * FULL
            && transcript.message_weight() > room(transcript, window) / 2
        {
            self.compact(route, room(transcript, window), Cause::Full).await?;
        }
        Ok(())
    }

    /// Compacts after a provider has refused the request as too long. Says whether it got any shorter.
    pub(crate) async fn shrink(&mut self, route: &Route) -> Result<bool, StoreError> {
        let transcript = self.tape.state().transcript();
        let refused = transcript.tokens();
        // The size of attachments is a guess, which says nothing about the window.
        if !transcript.has_attachments() {
            self.windows.insert(route.model.id().into(), Some(refused));
        }
        self.compact(route, room(transcript, refused), Cause::Overflow).await
    }

    /// Compacts as if the window were full now.
    pub(crate) async fn compact_now(&mut self, route: &Route) -> Result<bool, StoreError> {
        /// With less, the notes and the user's words would be cut for no good.
        const LEAST: u64 = 4000;
        let window = self.window(route).await;
        let transcript = self.tape.state().transcript();
        let most = window.map_or(u64::MAX, |window| room(transcript, window));
        self.compact(route, transcript.message_weight().max(LEAST).min(most), Cause::Asked).await
    }

    async fn window(&mut self, route: &Route) -> Option<u64> {
        let id = route.model.id();
        if !self.windows.contains_key(id) {
            // No window is this small, and asking a server for it takes time.
            const SURELY_FITS: u64 = 3000;
            if route.facts.context_tokens.is_none() && self.tape.state().transcript().tokens() < SURELY_FITS {
                return None;
            }
            let known = match route.facts.context_tokens {
                None => route.model.context_tokens().await,
                known => known,
            };
            self.windows.insert(id.into(), known);
        }
        self.windows.get(id).copied().flatten()
    }

    /// `room` is in the units of [`tokens`]. Says whether anything changed.
    async fn compact(&mut self, route: &Route, room: u64, cause: Cause) -> Result<bool, StoreError> {
        if self.fire(Occasion::Compact { asked: cause == Cause::Asked }).await? {
            self.summary_failed = Some("a hook blocked the compaction".into());
            return Ok(false);
        }
        self.commit(Durability::Written).await?;
        let transcript = self.tape.state().transcript().clone();
        let (messages, share) = (transcript.messages(), |share: f64| (room as f64 * share) as u64);
        let left_by = |plan: &Compaction| transcript.compacted(plan).message_weight();
        let mut done = Compacted { cause, before: transcript.tokens(), ..Compacted::default() };
        let upto = start_of_tail(messages, share(TAIL));
        done.plan.shorten = upto;

        let is_worth_it = messages[..upto].iter().map(tokens::of_message).sum::<u64>() > share(TAIL);
        if is_worth_it && (cause == Cause::Asked || left_by(&done.plan) > share(ENOUGH)) {
            let text = match self.summarise(route, &transcript, upto, room).await {
                None => return Ok(false),
                Some(Err(_)) if cause == Cause::Asked => return Ok(false),
                Some(Ok(reply)) => {
                    (done.usage, done.cost_usd) = (Some(reply.usage), reply.cost_usd);
                    reply.text
                }
                Some(Err(error)) => {
                    done.error = Some(error);
                    summary::without_a_model(&transcript, upto, room)
                }
            };
            let said = keep_words(transcript.said_before(upto), share(SAID), share(TASK));
            done.plan.summary = Some(Summary { upto, said, text });
        }

        // Results are cut before anyone's words are.
        let limits = |least: usize| {
            std::iter::successors(Some(room as usize * 4), |limit| Some(limit * 2 / 3))
                .take_while(move |limit| *limit >= least)
        };
        let with_results = limits(500).map(|limit| (Some(limit), None));
        for (results, all) in with_results.chain(limits(100).map(|limit| (Some(limit.min(500)), Some(limit))))
        {
            if left_by(&done.plan) <= share(TOO_MUCH) {
                break;
            }
            (done.plan.cut_results, done.plan.cut_all) = (results, all);
        }
        let after = transcript.compacted(&done.plan);
        let gained = after.message_weight() < transcript.message_weight();
        if gained || done.usage.is_some() {
            self.tape.stage(Event::Compacted(Compacted { after: after.tokens(), ..done }));
            self.fire(Occasion::Start(Beginning::Compacted)).await?;
        }
        Ok(gained)
    }
}

/// What messages may weigh in this window.
fn room(transcript: &Transcript, window: u64) -> u64 {
    let whole = window as f64 * FULL / transcript.scale();
    (whole - transcript.prompt_weight() as f64).max(whole / 10.0) as u64
}

/// The place from which the messages weigh at most `budget`, but hold at least the last one, with its calls.
fn start_of_tail(messages: &[Message], budget: u64) -> usize {
    let (mut weight, mut start) = (0, None);
    for (place, message) in messages.iter().enumerate().rev() {
        weight += tokens::of_message(message);
        if weight > budget && start.is_some() {
            break;
        }
        if !matches!(message, Message::Results(_)) {
            start = Some(place);
        }
    }
    start.unwrap_or(0)
}

/// The user's latest words, their first, and then as many of the newest as fit.
fn keep_words(mut said: Vec<String>, mut budget: u64, for_task: u64) -> Vec<String> {
    let Some(mut task) = said.pop() else { return said };
    let fit = |words: &mut String, most| summary::narrow(words, most, (2, 3), "history_search finds it");
    fit(&mut task, for_task);
    said.iter_mut().take(1).for_each(|first| fit(first, budget * 3 / 4));
    let mut kept = vec![false; said.len()];
    for place in (0..said.len()).take(1).chain((1..said.len()).rev()) {
        if let Some(rest) = budget.checked_sub(tokens::of_text(&said[place]) + 8) {
            (budget, kept[place]) = (rest, true);
        }
    }
    said.into_iter().zip(kept).filter_map(|(words, kept)| kept.then_some(words)).chain([task]).collect()
}
