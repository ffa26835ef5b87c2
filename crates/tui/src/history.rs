//! What the user sent before. The journal has it, so it needs no file.

use pawl_agent::{Error, Pawl, internal::event::Event};

/// How many of this folder's sessions are read, and how many events of each.
const SESSIONS: usize = 30;
const EVENTS: usize = 300;

#[derive(Default)]
pub struct History {
    /// The latest first, each once.
    entries: Vec<String>,
    is_loaded: bool,
    /// The entry that is shown, and the draft that it replaced.
    place: Option<(usize, String)>,
}

impl History {
    pub fn add(&mut self, text: String) {
        self.place = None;
        if !text.trim().is_empty() {
            self.entries.retain(|entry| *entry != text);
            self.entries.insert(0, text);
        }
    }

    pub async fn entries(&mut self, pawl: &Pawl) -> Result<&[String], Error> {
        if !std::mem::replace(&mut self.is_loaded, true) {
            for session in pawl.conversations(SESSIONS).await? {
                for record in pawl.recent_events(&session.id, EVENTS).await?.into_iter().rev() {
                    if let Event::InputReceived(input) = record.event
                        && !self.entries.contains(&input.text)
                    {
                        self.entries.push(input.text);
                    }
                }
            }
        }
        Ok(&self.entries)
    }

    pub fn is_browsing(&self) -> bool {
        self.place.is_some()
    }

    pub async fn older(&mut self, draft: String, pawl: &Pawl) -> Result<Option<String>, Error> {
        let at = self.place.as_ref().map_or(0, |(at, _)| at + 1);
        let Some(entry) = self.entries(pawl).await?.get(at).cloned() else { return Ok(None) };
        self.place.get_or_insert((at, draft)).0 = at;
        Ok(Some(entry))
    }

    pub fn newer(&mut self) -> Option<String> {
        match self.place.take()? {
            (0, draft) => Some(draft),
            (at, draft) => {
                self.place = Some((at - 1, draft));
                self.entries.get(at - 1).cloned()
            }
        }
    }
}
