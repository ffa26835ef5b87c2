//! `pawl approvals`, `approve` and `deny`.

use clap::Args;
use pawl_agent::{
    Error, Pawl,
    internal::text::exact,
    internal::{
        OpenApproval,
        approval::{Answer, Lasts, Verdict},
    },
};

use crate::{
    args::{Format, ListFormat},
    open, open_anyway, output, terminal,
};

#[derive(Args)]
pub struct ApproveArgs {
    id: String,
    /// Allow the same for the rest of the session
    #[arg(long, conflicts_with = "always")]
    session: bool,
    /// Allow the same in this project from now on
    #[arg(long)]
    always: bool,
    /// The answer to a question
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    answer: String,
}

#[derive(Args)]
pub struct DenyArgs {
    id: String,
    /// What the model is told
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
}

pub async fn list(pawl: &Pawl, format: Format) -> Result<(), Error> {
    let open = pawl.approvals().await?;
    match format.output {
        ListFormat::Json => output::json(&open),
        ListFormat::Text if open.is_empty() => {
            terminal::say("no run is waiting");
            Ok(())
        }
        ListFormat::Text => output::line(&open.iter().map(entry).collect::<Vec<_>>().join("\n")),
    }
}

fn entry(OpenApproval { approval, session, workspace, .. }: &OpenApproval) -> String {
    let mut text =
        format!("{}  session {session}, in {}\n", approval.id, exact(&workspace.display().to_string()));
    text.extend(approval.prompt.split_terminator('\n').map(|line| format!("  │ {}\n", exact(line))));
    if !approval.grants.is_empty() {
        let rules: Vec<_> =
            approval.grants.iter().map(|rule| exact(&rule.to_string()).replace('\n', "\\n")).collect();
        text += &format!("  --session or --always would allow: {}\n", rules.join(", "));
    }
    text
}

pub async fn approve(ApproveArgs { id, session, always, answer }: ApproveArgs) -> Result<(), Error> {
    let lasts = match (always, session) {
        (true, _) => Lasts::Always,
        (false, true) => Lasts::Session,
        (false, false) => Lasts::Once,
    };
    decide(&id, Answer { verdict: Verdict::Approved, lasts, text: answer }).await
}

pub async fn deny(DenyArgs { id, reason }: DenyArgs) -> Result<(), Error> {
    decide(&id, Answer::once(Verdict::Denied, reason)).await
}

async fn decide(id: &str, answer: Answer) -> Result<(), Error> {
    // Words have to pass the guardrails, which are in the settings.
    let pawl = if answer.text.is_empty() { open_anyway().await? } else { open(vec![]).await? };
    let verdict = answer.verdict.as_str();
    let session = pawl.decide(id, answer).await?;
    match pawl.has_daemon().await? {
        true => output::line(&format!(
            "{verdict} {id}; the daemon goes on, and `pawl attach {session}` follows it"
        )),
        false => output::line(&format!("{verdict} {id}; go on with `pawl resume {session}`")),
    }
}
