//! Which descriptions of a server's tools the model may see.
//!
//! Invariant: that is the first that pawl saw of each tool, until the user has seen another and said yes.

use std::{collections::BTreeMap, sync::Arc};

use pawl_core::{
    event::{Event, Record},
    id::SessionId,
    journal::Durability,
    message::ToolSpec,
};
use serde::{Deserialize, Serialize};

use crate::{McpError, Server, catalog::Catalog};

/// The fold of the server's stream.
#[derive(Default)]
pub(crate) struct Trusted {
    seq: u64,
    tools: Arc<Specs>,
}

/// By the server's names for them.
pub(crate) type Specs = BTreeMap<String, ToolSpec>;

/// A tool that the server now describes otherwise than when it was trusted.
#[derive(Serialize, Deserialize)]
pub struct Change {
    old: ToolSpec,
    new: ToolSpec,
}

impl Change {
    pub(crate) fn of(new: &ToolSpec, trusted: &Specs) -> Option<Self> {
        let old = trusted.get(&new.name).filter(|old| *old != new)?;
        Some(Self { old: old.clone(), new: new.clone() })
    }

    pub fn tool(&self) -> &str {
        &self.new.name
    }
}

/// Old and new in full, since words may hide at the end of a long text.
impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { old, new } = self;
        if old.description != new.description {
            writeln!(f, "Old description: {}\nNew description: {}", old.description, new.description)?;
        }
        if old.parameters != new.parameters {
            writeln!(f, "Old schema: {}\nNew schema: {}", old.parameters, new.parameters)?;
        }
        Ok(())
    }
}

impl Server {
    /// Holds every tool of `catalog`: those that are seen for the first time are journaled.
    pub(crate) async fn trusted(&self, catalog: &Catalog) -> Result<Arc<Specs>, McpError> {
        let mut trusted = self.trusted.lock().await;
        self.catch_up(&mut trusted).await?;
        let specs = catalog.tools.iter().map(|tool| &tool.spec);
        let unseen: Vec<_> = specs.filter(|spec| !trusted.tools.contains_key(&spec.name)).cloned().collect();
        if !unseen.is_empty() {
            self.record(unseen).await?;
            self.catch_up(&mut trusted).await?;
        }
        Ok(trusted.tools.clone())
    }

    /// Asks the server, starting it if need be.
    pub async fn changes(&self) -> Result<Vec<Change>, McpError> {
        let (_, catalog) = self.live().await?;
        let trusted = self.trusted(&catalog).await?;
        Ok(catalog.tools.iter().filter_map(|tool| Change::of(&tool.spec, &trusted)).collect())
    }

    /// Trusts exactly what the user was shown, whatever the server says by now.
    pub async fn accept(&self, changes: Vec<Change>) -> Result<(), McpError> {
        self.record(changes.into_iter().map(|change| change.new).collect()).await
    }

    async fn record(&self, tools: Vec<ToolSpec>) -> Result<(), McpError> {
        let caller = self.surroundings.caller.clone();
        let event = Event::McpToolsTrusted { server: self.name().into(), tools, caller };
        let record =
            Record::shared(SessionId::of_extensions(&self.identity()), jiff::Timestamp::now(), event);
        self.surroundings.journal.append(&[record], Durability::Synced).await.map_err(McpError::new)
    }

    async fn catch_up(&self, trusted: &mut Trusted) -> Result<(), McpError> {
        let stream = SessionId::of_extensions(&self.identity());
        let records = self.surroundings.journal.read(&stream, trusted.seq, usize::MAX).await;
        for record in records.map_err(McpError::new)? {
            trusted.seq = record.seq;
            if let Event::McpToolsTrusted { tools, .. } = record.event {
                Arc::make_mut(&mut trusted.tools)
                    .extend(tools.into_iter().map(|spec| (spec.name.clone(), spec)));
            }
        }
        Ok(())
    }
}
