//! `pawl channels`.

use std::io::{self, BufRead, IsTerminal};

use clap::{Args, Subcommand, builder::PossibleValuesParser};
use pawl_agent::{
    Error, Pawl,
    internal::{Checked, Contact, GUIDES, SERVICES, access::OWNER, is_secret, text::decode},
};
use serde_json::{Map, json};

use crate::{args::Format, lists, open, open_anyway, output, terminal, typing::Keyboard};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ChannelsCommand {
    /// Ask for a bot's tokens, check them and write the settings. Without a terminal, each is a line of standard input
    Add(AddArgs),
    /// List the channels, and whether each is connected
    List(Format),
    /// Check a channel's tokens with its service
    Test {
        /// [default: all]
        name: Option<String>,
        /// Also write to the owner
        #[arg(long)]
        send: bool,
    },
    /// Let in whoever the bot gave this code
    Pair {
        code: String,
        /// `owner`, `guest`, or a name that one person's chats share [default: owner for a channel's first, else guest]
        #[arg(long = "as", value_name = "WHO")]
        principal: Option<String>,
    },
    /// Say who someone is without a code
    Link {
        #[arg(value_name = "CHANNEL:ID")]
        person: String,
        /// `owner`, `guest`, or a name that one person's chats share
        #[arg(value_name = "WHO")]
        principal: String,
    },
    /// Shut someone out again
    Unpair {
        /// CHANNEL:ID, or a name with all of its chats
        person: String,
    },
    /// List who may write
    People(Format),
}

#[derive(Args)]
pub struct AddArgs {
    #[arg(value_parser = PossibleValuesParser::new(SERVICES.map(|(service, _)| service)), ignore_case = true)]
    service: String,
    /// For a second account at one service [default: the service]
    #[arg(long)]
    name: Option<String>,
    /// Your own id there, in place of pairing
    #[arg(long, value_name = "ID")]
    allow: Vec<String>,
    /// In place of the service's own address
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
}

pub async fn dispatch(command: ChannelsCommand) -> Result<(), Error> {
    // Adding may be what mends the settings.
    let pawl =
        if matches!(command, ChannelsCommand::Add(_)) { open_anyway().await? } else { open(vec![]).await? };
    match command {
        ChannelsCommand::Add(args) => add(&pawl, args).await,
        ChannelsCommand::List(format) => {
            let is_served = pawl.has_daemon().await?;
            lists::print(
                &pawl.channels().await?,
                format,
                ["NAME", "SERVICE", "DIRECT", "PEOPLE", "STATE"],
                |channel| {
                    let state = match &channel.fault {
                        _ if channel.connected => "connected",
                        Some(fault) => fault,
                        None if is_served => "connecting",
                        None => "`pawl serve` is not running",
                    };
                    let waiting = if channel.pairing > 0 {
                        format!(", {} asking", channel.pairing)
                    } else {
                        String::new()
                    };
                    [
                        channel.name.clone(),
                        channel.service.clone(),
                        channel.dm.clone(),
                        format!("{}{waiting}", channel.people),
                        state.into(),
                    ]
                },
            )
        }
        ChannelsCommand::Test { name, send } => test(&pawl, name, send).await,
        ChannelsCommand::Pair { code, principal } => {
            let (contact, name) = pawl.pair_chat(&code, principal.as_deref()).await?;
            introduce(&contact, &format!("{name:?} ({}:{})", contact.who.channel, contact.who.id))
        }
        ChannelsCommand::Link { person, principal } => {
            introduce(&pawl.link_chat(&person, &principal).await?, &person)
        }
        ChannelsCommand::Unpair { person } => {
            let gone = pawl.unpair_chat(&person).await?;
            gone.iter().try_for_each(|Contact { who, .. }| {
                output::line(&format!("unpaired {}:{}", who.channel, who.id))
            })
        }
        ChannelsCommand::People(format) => {
            lists::print(&pawl.people().await?, format, ["CHANNEL", "ID", "PRINCIPAL"], |contact| {
                [contact.who.channel.clone(), contact.who.id.clone(), contact.principal.clone()]
            })
        }
    }
}

fn introduce(Contact { who, principal }: &Contact, name: &str) -> Result<(), Error> {
    if principal == OWNER {
        output::line(&format!("{name} is now the owner, with your tools, memory and approvals."))?;
    } else {
        output::line(&format!("{name} is now a guest, with a memory of their own as {principal}."))?;
    }
    let other = if principal == OWNER { "guest" } else { OWNER };
    terminal::aside(&format!(
        "If that is wrong: `pawl channels link {0}:{1} {other}`, or `pawl channels unpair {0}:{1}`.",
        who.channel, who.id
    ));
    Ok(())
}

async fn add(pawl: &Pawl, AddArgs { service, name, allow, api_url }: AddArgs) -> Result<(), Error> {
    let service = service.to_lowercase();
    let (name, keyboard) =
        (name.unwrap_or_else(|| service.clone()), Keyboard::open().filter(|_| io::stdin().is_terminal()));
    GUIDES.iter().filter(|(known, _)| *known == service).for_each(|(_, guide)| terminal::say(guide));
    let mut fields = Map::new();
    for key in SERVICES.iter().filter(|(known, _)| *known == service).flat_map(|(_, keys)| *keys) {
        let (is_secret, label) = (is_secret(key), key.replace('_', " "));
        let typed = match &keyboard {
            Some(keyboard) if is_secret => keyboard.secret(&format!("Paste the {label} (it is not shown):")),
            Some(keyboard) => keyboard.line(&format!("The {label}:")),
            None => piped_line(),
        };
        let missing = || Error::usage(format!("the {label} is missing, so nothing changed"));
        let typed = typed.filter(|typed| !typed.is_empty()).ok_or_else(missing)?;
        fields.insert((*key).into(), typed.into());
    }
    fields.extend(api_url.map(|url| ("api_url".into(), json!(url))));
    fields.extend((!allow.is_empty()).then(|| ("allow".into(), json!(allow))));
    let checked = pawl.add_channel(&name, &service, fields).await?;
    show(&checked)?;
    let mut steps = Vec::from_iter((!pawl.has_daemon().await?).then(|| "Start `pawl serve`.".to_owned()));
    steps.extend((service == "whatsapp").then(|| {
        format!(
            "Give Meta the webhook https://YOUR-HOST/api/hooks/channels/{}, with the verify token.",
            checked.name
        )
    }));
    steps.push(format!("Write to {}.", checked.bot));
    steps.extend(allow.is_empty().then(|| "It answers with a code; run `pawl channels pair CODE`.".into()));
    terminal::say(&steps.join(" "));
    Ok(())
}

fn piped_line() -> Option<String> {
    let mut line = Vec::new();
    io::Read::take(io::stdin().lock(), 8192).read_until(b'\n', &mut line).ok()?;
    Some(decode(&line).trim().into())
}

/// Goes on after a failure, and ends with the last.
async fn test(pawl: &Pawl, name: Option<String>, send: bool) -> Result<(), Error> {
    let all = pawl.channels().await?.into_iter().map(|channel| channel.name);
    let names = name.map_or_else(|| all.collect(), |name| vec![name]);
    let mut done = if names.is_empty() {
        Err(Error::usage("there is no channel; `pawl channels add` sets one up"))
    } else {
        Ok(())
    };
    for name in names {
        match pawl.test_channel(&name, send).await {
            Ok(checked) => show(&checked)?,
            Err(error) => std::mem::replace(&mut done, Err(error))
                .err()
                .iter()
                .for_each(|earlier| terminal::say(&earlier.to_string())),
        }
    }
    done
}

fn show(Checked { name, bot, warnings }: &Checked) -> Result<(), Error> {
    output::line(&format!("{name} works, as {bot}"))?;
    warnings.iter().for_each(|warning| terminal::say(&format!("warning: {warning}")));
    Ok(())
}
