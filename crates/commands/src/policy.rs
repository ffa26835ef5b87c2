//! `pawl policy`, `pawl trust` and `pawl audit`.

use clap::{Args, Subcommand};
use pawl_agent::{
    Error, Pawl, SessionId,
    internal::text::exact,
    internal::{
        Explanation,
        policy::{Action, Rule},
        text::one_line,
    },
};

use crate::{
    args::{Format, ListFormat, SettingFlags},
    lists, open, open_anyway, output, terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum PolicyCommand {
    /// Say whether a call would run, ask or be refused, and by which rule. Nothing runs
    Explain {
        tool: String,
        /// A JSON object, such as '{"command": "git push"}'
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
        /// As the next call of this session, with its answers and its taint
        #[arg(long, value_name = "ID")]
        session: Option<SessionId>,
        /// As this agent
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        #[command(flatten)]
        settings: SettingFlags,
        #[command(flatten)]
        format: Format,
    },
    /// List what was allowed "always" in this folder
    List(Format),
    /// Take back such an answer
    Forget {
        /// As `pawl policy list` shows it
        #[arg(required_unless_present = "all")]
        rule: Option<String>,
        /// Take back all of this folder's
        #[arg(long, conflicts_with = "rule")]
        all: bool,
    },
}

#[derive(Args)]
pub struct TrustArgs {
    /// Don't ask
    #[arg(long, short)]
    yes: bool,
    /// Stop trusting this folder
    #[arg(long)]
    revoke: bool,
}

#[derive(Args)]
pub struct AuditArgs {
    /// [default: all]
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,
    /// The latest this many
    #[arg(long, value_name = "N", default_value = "200")]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

pub async fn dispatch(command: PolicyCommand) -> Result<(), Error> {
    match command {
        PolicyCommand::Explain { tool, arguments, session, agent, settings, format } => {
            let pawl = open(settings.flags()).await?;
            let explained = pawl.explain(&tool, &arguments, session.as_ref(), agent.as_deref()).await?;
            match format.output {
                ListFormat::Json => output::json(&explained),
                ListFormat::Text => output::line(&exact(&explanation(explained))),
            }
        }
        PolicyCommand::List(format) => {
            lists::print(&open_anyway().await?.granted().await?, format, ["ALWAYS ALLOWED"], |rule| {
                [rule.to_string()]
            })
        }
        PolicyCommand::Forget { rule, .. } => {
            let count = open_anyway().await?.revoke(rule.as_deref()).await?;
            output::line(&format!("answers taken back: {count}"))
        }
    }
}

fn explanation(Explanation { action, tier, rule, message, grants, .. }: Explanation) -> String {
    let verb = match action {
        Action::Run => "runs",
        Action::Ask => "asks",
        Action::Deny => "is denied",
    };
    let tier = tier.map(|tier| format!(" ({tier})")).unwrap_or_default();
    let grants: Vec<_> = grants.iter().map(Rule::to_string).collect();
    let lasting = if grants.is_empty() {
        String::new()
    } else {
        format!("A lasting answer would allow: {}", grants.join(", "))
    };
    format!("{verb}{tier}, by rule: {rule}\n{message}\n{lasting}")
}

pub async fn trust(pawl: &Pawl, TrustArgs { yes, revoke }: TrustArgs) -> Result<(), Error> {
    if revoke {
        return output::line(&format!("{} is not trusted", pawl.distrust().await?.display()));
    }
    let offer = pawl.trust_offer()?;
    let folder = offer.workspace.display().to_string();
    for setting in &offer.settings {
        let source = setting.source.strip_prefix(&format!("{folder}/")).unwrap_or(&setting.source);
        terminal::say(&exact(&format!("{} = {} ({source})", setting.key, setting.value)));
    }
    // Typing the command is the consent. A terminal is asked only about settings that it has not seen.
    if !offer.settings.is_empty() && crate::question::keyboard().is_some() {
        terminal::confirm(&format!("Trust {folder} with these settings?"), yes)?;
    }
    pawl.trust(offer).await?;
    output::line(&format!("trusted {folder}, until its settings or the scripts that they name change"))
}

pub async fn audit(pawl: &Pawl, AuditArgs { session, limit, format }: AuditArgs) -> Result<(), Error> {
    let zone = jiff::tz::TimeZone::system();
    let heading = ["TIME", "SESSION", "PRINCIPAL", "DEVICE", "DECISION", "RULE", "WHAT"];
    lists::print(&pawl.audit(session.as_ref(), limit).await?, format, heading, |entry| {
        let tool = entry.tool.as_deref().filter(|_| entry.subject.starts_with('{')).unwrap_or_default();
        [
            zone.to_datetime(entry.time).strftime("%Y-%m-%d %H:%M:%S").to_string(),
            entry.session.as_ref().map_or_else(|| "-".into(), ToString::to_string),
            entry.caller.principal.clone(),
            entry.caller.device.clone(),
            entry.decision.into(),
            one_line(&entry.rule, 40),
            one_line(&format!("{tool} {}", entry.subject), 80),
        ]
    })
}
