//! Putting a message for a chat into the outbox, and journaling how chats stand.

use pawl_core::{
    chat::News,
    event::{Event, Record},
    journal::Durability,
    outbox::{Content, Delivery, Outbox, Pending},
};
use pawl_engine::now;

use crate::{Error, Pawl, SessionId, random::random_id};

/// How far back a stream is searched for what may come twice.
pub(crate) const RECENT: u64 = 256;

/// Words of pawl's own.
pub(crate) fn words(to: String, text: impl Into<String>) -> Delivery {
    let content = Some(Content::Words { text: text.into() });
    Delivery { id: random_id(16), from: "pawl".into(), to, content, ..Delivery::default() }
}

/// The stream of the deliveries that were queued for a session by [`Pawl::post_once`].
fn told(session: &SessionId) -> SessionId {
    SessionId::of_chat("told", session.as_str())
}

impl Pawl {
    pub(crate) async fn to_outbox(&self, delivery: Delivery) -> Result<Record, Error> {
        let floor = self.look_in_outbox(Outbox::floor).await?;
        let event = Event::DeliveryQueued { delivery: Box::new(delivery), floor };
        Ok(Record::shared(SessionId::of_outbox(), now(), event))
    }

    /// What waits for one place, and the outbox's floor.
    pub(crate) async fn pending_for(&self, to: &str) -> Result<(Vec<Pending>, u64), Error> {
        let here = |outbox: &Outbox| {
            Vec::from_iter(outbox.pending().iter().filter(|pending| pending.delivery.to == to).cloned())
        };
        self.look_in_outbox(|outbox| (here(outbox), outbox.floor())).await
    }

    /// Queues these together, unless the first was queued for this session before.
    pub(crate) async fn post_once(
        &self,
        session: &SessionId,
        deliveries: Vec<Delivery>,
    ) -> Result<(), Error> {
        let Some(id) = deliveries.first().map(|first| first.id.clone()) else { return Ok(()) };
        let is_it =
            |record: &Record| matches!(News::of(record), Some(News::Posted { id: known }) if *known == id);
        if self.tail(&told(session), RECENT).await?.iter().any(is_it) {
            return Ok(());
        }
        let mut records = vec![News::Posted { id }.to(told(session), now())];
        for delivery in deliveries {
            records.push(self.to_outbox(delivery).await?);
        }
        Ok(self.journal().await?.append(&records, Durability::Synced).await?)
    }

    pub(crate) async fn last_news(&self, stream: &SessionId) -> Result<Option<News>, Error> {
        Ok(self.journal().await?.last(stream).await?.as_ref().and_then(News::of).cloned())
    }

    pub(crate) async fn record_news(&self, stream: SessionId, news: News) -> Result<(), Error> {
        self.record_shared(stream, Event::Chat(Box::new(news))).await
    }
}
