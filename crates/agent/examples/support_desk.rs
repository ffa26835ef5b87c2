//! A refund waits for a person, across a restart, and is paid once.
//!
//! `support_desk "Order 7 came broken"` takes a ticket, and `support_desk approve` or `deny` decides what waits.

use std::{fs::File, io::Write, path::PathBuf};

use pawl_agent::{Error, Output, Pawl, Task, Tool, ToolContext, ToolError};

struct Ledger(PathBuf);

/// Pay a customer back.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
    cents: u32,
}

// By default a tool is t3, so it asks, and `once`, so no crash repeats it.
impl Tool for Refund {
    const NAME: &str = "refund";

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let mut ledger = File::options().append(true).create(true).open(&cx.service::<Ledger>()?.0)?;
        writeln!(ledger, "{} order {} cents {}", cx.call_key(), self.order, self.cents)?;
        ledger.sync_data()?;
        Ok(Output::text("paid"))
    }

    /// After a crash in `run`, the ledger says whether it got that far.
    async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let ledger = std::fs::read_to_string(&cx.service::<Ledger>()?.0).unwrap_or_default();
        let is_paid = ledger.lines().any(|line| line.split(' ').next() == Some(&cx.call_key()));
        if is_paid { Ok(Output::text("paid")) } else { self.run(cx).await }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let pawl = Pawl::builder()
        .home("desk")
        .settings("[agents.default]\ntools = ['refund']")
        .instructions("You answer the customers of a shop. Refund what came broken.")
        .tool::<Refund>()
        .service(Ledger("ledger.txt".into()))
        .build()
        .await?;
    let words = std::env::args().nth(1).ok_or_else(|| Error::usage("give a ticket, `approve` or `deny`"))?;
    let mut results = Vec::new();
    for session in pawl.interrupted_sessions().await? {
        results.push(pawl.resume(&session).await?.finish().await?);
    }
    if ["approve", "deny"].contains(&words.as_str()) {
        for open in pawl.approvals().await? {
            match words.as_str() {
                "approve" => pawl.approve(open.id()).await?,
                _ => pawl.deny(open.id(), "the manager said no").await?,
            }
            results.push(pawl.resume(&open.session).await?.finish().await?);
        }
    } else {
        results.push(pawl.run(Task::new(words).guest("customer")).await?);
    }
    for result in results {
        match result.waiting() {
            Some(waiting) => println!("waits: {}", waiting.prompt),
            None => println!("{}", result.answer()?),
        }
    }
    Ok(())
}
