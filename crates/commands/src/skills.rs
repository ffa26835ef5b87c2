//! `pawl skills`.

use clap::{
    Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use pawl_agent::{
    Error, ErrorKind, Pawl, SessionId,
    internal::text::exact,
    internal::{
        skills::{Kind, Offer, Status, describe_offer},
        text::one_line,
    },
};

use crate::{
    args::{Format, SettingFlags},
    lists, open, open_anyway, output, terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum SkillsCommand {
    /// Make a folder with a skill or plugin to start from
    New {
        /// Its name, or a path that ends in it
        name: String,
        #[arg(long, default_value = "instructions", value_parser = kinds())]
        kind: Kind,
    },
    /// List the skills and plugins that this folder has, and check the installed ones
    List(Format),
    /// Search the registry
    Search {
        words: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Show what a skill or plugin may do, and install it
    Install {
        /// A folder, a .tar.gz, a git URL[#REF[:FOLDER]], or NAME[@VERSION] of the registry
        source: String,
        /// Refuse it unless the archive, or else its files, have this hash
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
        /// Don't ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Install again from the same source, asking if that wants more
    Update {
        /// [default: all]
        name: Option<String>,
        /// Don't ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Remove what was installed, with its grants
    Remove {
        name: String,
        /// Don't ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Turn one on again
    Enable { name: String },
    /// Turn one off
    Disable { name: String },
    /// Turn one off as suspect
    Quarantine {
        name: String,
        #[arg(long, value_name = "TEXT", default_value = "by the user's order")]
        reason: String,
    },
    /// Have the model draft a skill from a finished session, for you to approve
    Draft {
        session: SessionId,
        /// [default: the model's choice]
        #[arg(long)]
        name: Option<String>,
        /// Install it without asking
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        settings: SettingFlags,
    },
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    let named = |name: String| Kind::ALL.into_iter().find(|kind| kind.as_str() == name).ok_or("no such kind");
    PossibleValuesParser::new(Kind::ALL.map(Kind::as_str)).try_map(named)
}

pub async fn dispatch(command: SkillsCommand) -> Result<(), Error> {
    match command {
        SkillsCommand::New { name, kind } => {
            let folder = open_anyway().await?.new_skill(&name, kind)?;
            output::line(&format!("made {0}; edit it, then run: pawl skills install {0}", folder.display()))
        }
        SkillsCommand::List(format) => {
            let heading = ["SKILL", "KIND", "STATUS", "VERSION", "DESCRIPTION"];
            lists::print(&open(vec![]).await?.skills().await?, format, heading, |skill| {
                let about = if skill.reason.is_empty() {
                    one_line(&skill.description, 70)
                } else {
                    skill.reason.clone()
                };
                [skill.name.clone(), skill.kind.into(), skill.status.into(), skill.version.clone(), about]
            })
        }
        SkillsCommand::Search { words, format } => {
            let found = open(vec![]).await?.search_skills(&words.join(" ")).await?;
            lists::print(&found, format, ["SKILL", "VERSION", "AUTHOR", "DESCRIPTION"], |entry| {
                let author = entry.author.clone().unwrap_or_default();
                [&entry.name, &entry.version, &author, &entry.description].map(|cell| one_line(cell, 70))
            })
        }
        SkillsCommand::Install { source, sha256, yes } => {
            let pawl = open(vec![]).await?;
            install(&pawl, pawl.offer_skill(&source, sha256.as_deref()).await?, yes).await
        }
        SkillsCommand::Update { name: Some(name), yes } => update(&open(vec![]).await?, &name, yes).await,
        SkillsCommand::Update { name: None, yes } => update_all(&open(vec![]).await?, yes).await,
        SkillsCommand::Remove { name, yes } => {
            let pawl = open_anyway().await?;
            if pawl
                .skills()
                .await?
                .iter()
                .any(|skill| skill.name.eq_ignore_ascii_case(&name) && skill.sha256.is_some())
            {
                terminal::confirm(&format!("Remove {name}?"), yes)?;
            }
            pawl.remove_skill(&name).await?;
            output::line(&format!("removed {name}"))
        }
        SkillsCommand::Enable { name } => set(&name, Status::Enabled, "").await,
        SkillsCommand::Disable { name } => set(&name, Status::Disabled, "").await,
        SkillsCommand::Quarantine { name, reason } => set(&name, Status::Quarantined, &reason).await,
        SkillsCommand::Draft { session, name, yes, settings } => {
            draft(&open(settings.flags()).await?, &session, name.as_deref(), yes).await
        }
    }
}

async fn set(name: &str, status: Status, reason: &str) -> Result<(), Error> {
    let changed = open_anyway().await?.set_skill_status(name, status, reason).await?;
    output::line(&format!("{name} is {}{}", status.as_str(), if changed { "" } else { " already" }))
}

async fn install(pawl: &Pawl, offer: Offer, yes: bool) -> Result<(), Error> {
    let name = format!("{} {}", offer.name, offer.package.version).trim_end().to_owned();
    if offer.is_current() {
        return output::line(&format!("{name} is up to date"));
    }
    terminal::write(&describe_offer(&offer));
    let is_update = offer.before.package.is_some();
    if offer.needs_consent() {
        terminal::confirm(&format!("{} {name}?", if is_update { "Update to" } else { "Install" }), yes)?;
    }
    pawl.install_skill(offer).await?;
    output::line(&format!("{} {name}", if is_update { "updated to" } else { "installed" }))
}

async fn update(pawl: &Pawl, name: &str, yes: bool) -> Result<(), Error> {
    install(pawl, pawl.offer_update(name).await?, yes).await
}

/// One that fails does not hold up the others.
async fn update_all(pawl: &Pawl, yes: bool) -> Result<(), Error> {
    let mut failed = Vec::new();
    for skill in pawl.skills().await?.into_iter().filter(|skill| skill.sha256.is_some()) {
        if let Err(error) = update(pawl, &skill.name, yes).await {
            terminal::say(&format!("pawl: {}: {error}", skill.name));
            failed.push(skill.name);
        }
    }
    if failed.is_empty() {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Refusal, format!("not updated: {}", failed.join(", "))))
    }
}

async fn draft(pawl: &Pawl, session: &SessionId, name: Option<&str>, yes: bool) -> Result<(), Error> {
    let draft = pawl.draft_skill(session, name).await?;
    output::line(&exact(&draft.text))?;
    if let Some(source) = &draft.taint {
        terminal::say(&format!(
            "pawl: this session read {source}, which may have steered the draft; read it closely"
        ));
    }
    let later = format!(
        "pawl: the draft is not active. Edit it if you like, then run: pawl skills install {}",
        draft.folder.display()
    );
    if !yes && crate::question::keyboard().is_none() {
        terminal::say(&later);
        return Ok(());
    }
    install(pawl, draft.offer, yes).await.inspect_err(|_| terminal::say(&later))
}
