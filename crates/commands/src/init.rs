//! `pawl init`: the questions. Flags answer them ahead, and without a terminal none is asked.

use std::io::{self, IsTerminal, Read};

use clap::{Args, ValueEnum};
use pawl_agent::{
    Error, ErrorKind, Pawl,
    internal::{
        setup::{Candidate, Choice, KeyStore, MAX_KEY_BYTES, Needs, Saved},
        text::nearest,
    },
};

use crate::{output, terminal::say, typing::Keyboard};

#[derive(Args)]
pub struct InitArgs {
    /// Such as anthropic/claude-sonnet-5; a provider alone means its usual model
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Replace the provider's address
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// Read the API key from standard input
    #[arg(long, requires = "model")]
    key_stdin: bool,
    /// Where to keep a key that you give [default: file]
    #[arg(long, value_name = "STORE")]
    key_store: Option<Store>,
    /// Ask nothing; without --model, take the first model that is ready
    #[arg(long, short)]
    yes: bool,
    /// Write the settings even if the model does not answer
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Store {
    File,
    Keyring,
}

struct Guide<'a> {
    pawl: &'a Pawl,
    /// `None` if nothing may be asked.
    keyboard: Option<Keyboard>,
}

pub async fn run(pawl: &Pawl, args: InitArgs) -> Result<(), Error> {
    let InitArgs { model, base_url, key_stdin, key_store, yes, force } = args;
    let guide = Guide { pawl, keyboard: Keyboard::open().filter(|_| !yes) };
    if let (Some(Store::Keyring), Some(fault)) = (key_store, pawl.keyring_fault()) {
        return Err(Error::usage(format!("{fault}; install it, or pass --key-store file")));
    }
    let mut choice = match model {
        Some(model) => guide.complete(&model, base_url, key_stdin.then(piped_key).transpose()?)?,
        None if guide.keyboard.is_some() => guide.choose().await?,
        None if yes => first_ready(pawl.candidates().await)?,
        None => {
            return Err(Error::usage(
                "there is no terminal to ask on; pass --model PROVIDER/NAME, or --yes for the first model found",
            ));
        }
    };
    let works = loop {
        say(&format!("Trying {} …", choice.model));
        let error = match pawl.try_choice(&choice).await {
            Ok(took) => {
                say(&format!("It answered in {} ms.", took.as_millis()));
                break true;
            }
            Err(error) => error,
        };
        if guide.keyboard.is_none() && !force {
            let hint = if error.kind() == ErrorKind::Settings { "" } else { "; --force writes it anyway" };
            return Err(Error::new(error.kind(), format!("{error}\nNothing was written{hint}.")));
        }
        say(&format!("It failed: {error}"));
        if force || !guide.mend(&mut choice).await? {
            break false;
        }
    };
    let Saved { file, key } = guide.save(&choice, key_store).await?;
    let key = key.map(|place| format!("The key is in {place}.\n")).unwrap_or_default();
    let next = if works { "pawl run \"explain this project\"" } else { "pawl doctor" };
    output::line(&format!("The model is {}, in {}.\n{key}Next: {next}", choice.model, file.display()))
}

impl Guide<'_> {
    async fn choose(&self) -> Result<Choice, Error> {
        let found = self.pawl.candidates().await;
        say("Which model should pawl use?\n");
        let width = found.iter().map(|candidate| candidate.id.chars().count()).max().unwrap_or(0);
        for (number, Candidate { id, note, .. }) in (1..).zip(&found) {
            say(&format!("  {number}  {id:width$}  {note}"));
        }
        say(&format!("\nOr name a provider:\n{}\n", wrapped(&self.pawl.provider_names())));
        let default = found.iter().position(|candidate| candidate.is_ready).map(|at| (at + 1).to_string());
        loop {
            let answer = self.ask("Number, provider or PROVIDER/NAME", default.as_deref())?;
            let listed = answer.parse().ok().map(|number: usize| found.get(number.wrapping_sub(1)));
            let choice = match listed {
                Some(Some(found)) if found.is_ready => return Ok(plain(&found.id)),
                Some(Some(found)) => self.complete(&found.id, None, None),
                Some(None) => Err(Error::usage(format!("there is no number {answer} in the list"))),
                None => self.complete(&answer, None, None),
            };
            match choice {
                Err(error) if error.kind() == ErrorKind::Settings => say(&error.to_string()),
                choice => return choice,
            }
        }
    }

    /// Asks for what is still open about a model or a provider.
    fn complete(&self, named: &str, base_url: Option<String>, key: Option<String>) -> Result<Choice, Error> {
        let (provider, name) = named.trim().split_once('/').unwrap_or((named.trim(), ""));
        let (needs, provider) = (self.needs(provider)?, provider.to_lowercase());
        let usual = needs.default_model.as_ref().and_then(|id| Some(id.split_once('/')?.1));
        let name = match (name, &self.keyboard, usual) {
            ("", Some(_), _) => self.ask(&format!("Name of the model at {provider}"), usual)?,
            ("", None, Some(usual)) => usual.into(),
            ("", None, None) => {
                return Err(Error::usage(format!("name the model too: --model {provider}/NAME")));
            }
            (name, ..) => name.into(),
        };
        let mut choice = Choice { model: format!("{provider}/{name}"), base_url, key };
        if self.keyboard.is_none() {
            return Ok(choice);
        }
        choice.base_url = match (choice.base_url, needs.address) {
            (None, Some(true)) => Some(self.ask("Its address, such as https://HOST/v1", None)?),
            (None, Some(false)) => {
                Some(self.line("Its address (Enter leaves it as it is):")?).filter(|url| !url.is_empty())
            }
            (given, _) => given,
        };
        if choice.key.is_none() {
            choice.key = self.key(&needs)?;
        }
        Ok(choice)
    }

    fn needs(&self, provider: &str) -> Result<Needs, Error> {
        self.pawl.needs(provider).ok_or_else(|| {
            let names = self.pawl.provider_names();
            // What was typed is not repeated: it may be a key.
            Error::usage(match nearest(provider, names.iter().map(String::as_str)) {
                Some(near) => format!("there is no such provider; did you mean `{near}`?"),
                None => {
                    format!("there is no such provider; write PROVIDER/NAME with one of\n{}", wrapped(&names))
                }
            })
        })
    }

    fn key(&self, needs: &Needs) -> Result<Option<String>, Error> {
        let (Some(keyboard), Some(required)) = (&self.keyboard, needs.key) else { return Ok(None) };
        let otherwise = match &needs.present_key {
            Some(place) => format!("; Enter uses the one in {place}"),
            None if required => String::new(),
            None => "; Enter for none".into(),
        };
        loop {
            match keyboard.secret(&format!("API key (not shown{otherwise}):")).ok_or_else(left)? {
                key if !key.is_empty() => return Ok(Some(key)),
                _ if required => say("This provider needs one. Ctrl-C quits."),
                _ => return Ok(None),
            }
        }
    }

    /// After a failed trial. Says whether to try again; if not, the choice is to be written as it is.
    async fn mend(&self, choice: &mut Choice) -> Result<bool, Error> {
        let needs = self.pawl.needs(&choice.model).filter(|needs| needs.key.is_some());
        let key = if needs.is_some() { "another [k]ey, " } else { "" };
        loop {
            let answer =
                self.line(&format!("[t]ry again, {key}another [m]odel, [w]rite it anyway, or [Q]uit?"))?;
            match (answer.to_lowercase().as_str(), &needs) {
                ("t" | "try", _) => {}
                ("k" | "key", Some(needs)) => choice.key = self.key(needs)?,
                ("m" | "model", _) => *choice = self.choose().await?,
                ("w" | "write", _) => return Ok(false),
                ("" | "q" | "quit", _) => return Err(Error::new(ErrorKind::Refusal, "nothing was written")),
                _ => continue,
            }
            return Ok(true);
        }
    }

    async fn save(&self, choice: &Choice, store: Option<Store>) -> Result<Saved, Error> {
        let may_choose =
            self.keyboard.is_some() && choice.key.is_some() && self.pawl.keyring_fault().is_none();
        let in_keyring = match store {
            Some(store) => matches!(store, Store::Keyring),
            None => {
                may_choose
                    && self.agrees("Keep the key in the system keyring, rather than in a private file?")?
            }
        };
        if in_keyring {
            match self.pawl.save_choice(choice, KeyStore::Keyring).await {
                Err(error) if error.kind() == ErrorKind::Auth => {
                    if !may_choose || !self.agrees(&format!("{error}\nKeep it in a private file instead?"))? {
                        let mend = "Nothing was written; --key-store file keeps it in a file.";
                        return Err(Error::new(error.kind(), format!("{error}\n{mend}")));
                    }
                }
                saved => return saved,
            }
        }
        self.pawl.save_choice(choice, KeyStore::File).await
    }

    fn agrees(&self, question: &str) -> Result<bool, Error> {
        Ok(matches!(self.line(&format!("{question} [y/N]"))?.to_lowercase().as_str(), "y" | "yes"))
    }

    /// Asks until there is an answer.
    fn ask(&self, question: &str, default: Option<&str>) -> Result<String, Error> {
        let shown = default.map(|default| format!(" [{default}]")).unwrap_or_default();
        loop {
            match (self.line(&format!("{question}{shown}:"))?, default) {
                (answer, _) if !answer.is_empty() => return Ok(answer),
                (_, Some(default)) => return Ok(default.into()),
                (_, None) => {}
            }
        }
    }

    fn line(&self, question: &str) -> Result<String, Error> {
        self.keyboard.as_ref().and_then(|keyboard| keyboard.line(question)).ok_or_else(|| {
            say("");
            left()
        })
    }
}

fn left() -> Error {
    Error::new(ErrorKind::Cancelled, "interrupted; nothing was written")
}

fn plain(model: &str) -> Choice {
    Choice { model: model.into(), base_url: None, key: None }
}

fn first_ready(found: Vec<Candidate>) -> Result<Choice, Error> {
    let Some(Candidate { id, note, .. }) = found.iter().find(|candidate| candidate.is_ready) else {
        return Err(Error::usage(
            "found no model that is ready; set a key such as ANTHROPIC_API_KEY, start a local server, or pass \
             --model PROVIDER/NAME",
        ));
    };
    say(&format!("Found {id}: {note}."));
    Ok(plain(id))
}

fn piped_key() -> Result<String, Error> {
    if io::stdin().is_terminal() {
        return Err(Error::usage("--key-stdin reads a pipe or a file; leave it out to type the key unseen"));
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_KEY_BYTES).read_to_end(&mut bytes);
    read.map_err(|error| Error::usage(format!("can't read the key from standard input: {error}")))?;
    Ok(pawl_agent::internal::text::decode(&bytes).trim().into())
}

/// Indented lines of at most 80 columns.
fn wrapped(names: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut().filter(|line| line.len() + name.len() + 2 < 80) {
            Some(line) => *line += &format!(", {name}"),
            None => lines.push(format!("  {name}")),
        }
    }
    lines.join(",\n")
}
