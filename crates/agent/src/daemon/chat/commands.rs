//! What a message that starts with a slash asks for. Any other such message may name a skill, and goes to the agent.

use pawl_core::{
    access::OWNER,
    chat::{Choice, News},
    event::Status,
    text::one_line,
};
use pawl_engine::now;

use super::router::{Turn, chosen};
use crate::{
    Error, ErrorKind, SessionId,
    chat::{ask::code, route::session_named},
    random::random_id,
};

const HELP: &str = "Write to me as you would to a person.\n\n/new starts afresh\n/stop ends what I am doing\n/status says how things stand";
const OWNERS_HELP: &str = "\n/model and /agent show or change those\n/session lists sessions, or goes on with one from the terminal";
const LISTED: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Command<'a> {
    Help,
    New,
    Stop,
    Status,
    Model(&'a str),
    Agent(&'a str),
    Session(&'a str),
    /// With the id of what is answered, and the words.
    Answer(&'a str, &'a str),
}

impl<'a> Command<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let split = |text: &'a str| {
            text.split_once(char::is_whitespace).map_or((text, ""), |(first, rest)| (first, rest.trim()))
        };
        let (name, rest) = split(text.strip_prefix('/')?);
        Some(match &*name.to_lowercase() {
            "help" | "start" => Self::Help,
            "new" | "reset" => Self::New,
            "stop" => Self::Stop,
            "status" => Self::Status,
            "model" => Self::Model(rest),
            "agent" => Self::Agent(rest),
            "session" => Self::Session(rest),
            "answer" => Self::Answer(split(rest).0, split(rest).1),
            _ => return None,
        })
    }
}

impl Turn<'_> {
    pub async fn obey(&self, command: Command<'_>) -> Result<(), Error> {
        let mut choice = self.choice.clone();
        let answer = match self.perform(command, &mut choice).await {
            Err(error) if error.kind() != ErrorKind::Store => {
                choice.clone_from(&self.choice);
                Some(error.to_string())
            }
            done => done?,
        };
        let mut records = vec![self.received(None)];
        records.extend(
            (choice != self.choice)
                .then(|| News::Chosen { choice }.to(chosen(&self.routed.conversation), now())),
        );
        if let Some(answer) = answer {
            records.extend(self.reply(answer).await?);
        }
        self.append(&records).await
    }

    async fn perform(&self, command: Command<'_>, choice: &mut Choice) -> Result<Option<String>, Error> {
        let (is_owners, venue) = (self.routed.is_owners(), &self.routed.venue);
        let may = match command {
            Command::Help | Command::Status | Command::Answer(..) => true,
            Command::New | Command::Stop => is_owners || venue.place.direct,
            Command::Model(_) | Command::Agent(_) => is_owners,
            Command::Session(_) => !venue.is_shared,
        };
        Ok(Some(match command {
            _ if !may && is_owners => "That works only in a direct chat.".into(),
            _ if !may => "Only the owner can do that.".into(),
            Command::Help => format!("{HELP}{}", if is_owners { OWNERS_HELP } else { "" }),
            Command::New => {
                // Nothing could stop it afterwards. A terminal's run has its person there.
                let open = self.row().await?.filter(|row| !row.status.is_final()).map(|row| row.run);
                if open.is_none()
                    || self
                        .pawl
                        .queued_as(&open.unwrap_or_default())
                        .await?
                        .is_some_and(|run| run.orders.chat.is_some())
                {
                    self.stop().await?;
                }
                let name =
                    format!("{}:{}-{}", self.routed.conversation, now().strftime("%Y%m%d"), random_id(4));
                choice.session = Some(session_named(&name));
                "A new conversation begins.".into()
            }
            Command::Stop => return self.stop().await,
            Command::Status => self.status().await?,
            Command::Model("") => format!(
                "The model is {}. `/model PROVIDER/NAME` chooses another, and `/model default` the usual one.",
                code(&self.model(choice).await?)
            ),
            Command::Model(id) => {
                choice.model = (!id.eq_ignore_ascii_case("default")).then(|| id.into());
                let agent = self.pawl.settings.agent(&self.agent().await?)?;
                // Opening a model of this process takes long.
                if choice.model.is_some() && !id.starts_with("local/") {
                    self.pawl.chain(&self.pawl.settings, &self.pawl.model_settings(agent, Some(id))).await?;
                }
                format!("The model is now {}.", code(&self.model(choice).await?))
            }
            Command::Agent("") => {
                let all = Vec::from_iter(self.pawl.settings.agents.keys().map(|name| code(name))).join(", ");
                format!("The agent is {}. `/agent NAME` chooses one of {all}.", code(&self.agent().await?))
            }
            Command::Agent(name) => {
                let own = self.pawl.settings.agents.keys().find(|known| known.eq_ignore_ascii_case(name));
                let name = own.map_or(name, String::as_str);
                self.pawl.settings.agent(name)?;
                (choice.agent, choice.model) = (Some(name.into()), None);
                format!("The agent is now {}.", code(name))
            }
            Command::Session("") => self.sessions().await?,
            Command::Session(id) => {
                let id: SessionId = id.trim_matches('`').parse().map_err(Error::usage)?;
                let row = self.pawl.session(&id).await?;
                if row.principal != OWNER || id.is_automatic() || id.parent().is_some() {
                    return Err(Error::usage(
                        "That is not one of your own conversations. /session lists them.",
                    ));
                }
                let agent = Some(row.agent).filter(|agent| !agent.is_empty());
                *choice = Choice { session: Some(id), agent, model: None };
                let workspace = self
                    .pawl
                    .workspace_of(self.pawl.settings.agent(choice.agent.as_deref().unwrap_or("default"))?)?;
                format!("We go on with {}, in {}.", code(&row.title), code(&workspace.to_string_lossy()))
            }
            Command::Answer(id, words) => self.answer_named(id, words).await?,
        }))
    }

    /// A run that had begun says itself that it has stopped.
    async fn stop(&self) -> Result<Option<String>, Error> {
        let (session, mut has_withdrawn) = (self.session(), false);
        for queued in
            self.pawl.queued(session).await?.into_iter().filter(|queued| queued.orders.chat.is_some())
        {
            has_withdrawn |= self.daemon.withdraw(session, &queued.id).await?;
        }
        let Some(row) = self.row().await?.filter(|row| !row.status.is_final()) else {
            return Ok(Some(if has_withdrawn { "Stopped." } else { "Nothing is running." }.into()));
        };
        let arrival = self.pawl.queued_as(&row.run).await?.and_then(|queued| queued.orders.chat);
        self.pawl.stop(&row.run).await?;
        Ok(arrival
            .is_none_or(|arrival| arrival.venue.target() != self.routed.venue.target())
            .then(|| "Stopped.".into()))
    }

    async fn status(&self) -> Result<String, Error> {
        let (row, waiting) = (self.row().await?, self.pawl.queued(self.session()).await?.len());
        let mut lines = vec![match (self.awaited().await?, row.as_ref().map(|row| row.status)) {
            _ if self.pawl.is_halted().await? => "The kill switch is on, so nothing runs.".into(),
            (Some(_), _) if !self.routed.is_owners() => "I am waiting for an answer.".into(),
            (Some(asked), _) => format!(
                "I am waiting: {}. `/answer {} TEXT` answers, and /stop ends that.",
                code(asked.prompt.lines().next().unwrap_or_default()),
                asked.id
            ),
            (None, Some(Status::Running)) => "I am working.".into(),
            (None, _) => "I am idle.".to_owned(),
        }];
        lines.extend((waiting > 0).then(|| format!("Messages in line: {waiting}")));
        if self.routed.is_owners() {
            let venue = &self.routed.venue;
            lines.push(format!("Agent: {}, by {}", code(&self.agent().await?), code(&venue.rule)));
            lines.push(format!("Model: {}", code(&self.model(&self.choice).await?)));
            lines.push(format!("Session: {}", code(self.session().as_str())));
            lines.push(format!("This chat: {}", code(&venue.target())));
        }
        Ok(lines.join("\n"))
    }

    async fn sessions(&self) -> Result<String, Error> {
        let filter = pawl_core::journal::SessionFilter {
            principal: Some(OWNER.into()),
            conversations: true,
            limit: Some(20 * LISTED),
            ..Default::default()
        };
        let rows = self.pawl.find_sessions(filter).await?.into_iter().filter(|row| !row.id.is_automatic());
        let lines = rows
            .take(LISTED)
            .map(|row| format!("\n- {} {}", code(row.id.as_str()), code(&one_line(&row.title, 50))));
        let id = self.session();
        Ok(format!(
            "In a terminal, `pawl --session {id}` goes on with this one. Here, `/session ID` goes on with another.\n{}",
            lines.collect::<String>()
        ))
    }

    /// That of the next message.
    async fn agent(&self) -> Result<String, Error> {
        let latest = self.row().await?.map(|row| row.agent).filter(|agent| !agent.is_empty());
        Ok(self.manner().agent.or(latest).unwrap_or_else(|| "default".into()))
    }

    async fn model(&self, choice: &Choice) -> Result<String, Error> {
        let agent = self.pawl.settings.agent(&self.agent().await?)?;
        Ok(self
            .pawl
            .model_settings(agent, choice.model.as_deref())
            .id
            .unwrap_or_else(|| "pawl's choice".into()))
    }
}
