//! `pawl mcp`.

use clap::{Args, Subcommand, ValueEnum};
use pawl_agent::{
    Error, Pawl,
    internal::text::exact,
    internal::{
        mcp::{Login, McpScope, NewServer, OfferKind, State},
        text::one_line,
    },
};

use crate::{
    args::{Format, ListFormat},
    lists,
    login::show_address,
    open, open_anyway, output, terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum McpCommand {
    /// Add a server: NAME URL, or NAME -- COMMAND ARGS
    Add(AddArgs),
    /// Connect to the servers and show how they stand, or what one of them offers
    List {
        name: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Take a server out of the settings, and forget its tokens
    Remove {
        name: String,
        /// The file to take it from [default: the first that has it]
        #[arg(short, long)]
        scope: Option<Scope>,
    },
    /// Log in to a remote server with OAuth
    Login {
        name: String,
        /// Log in as the client itself, with `client_id` and `client_secret`, and no browser
        #[arg(long)]
        client_credentials: bool,
    },
    /// Forget a remote server's tokens
    Logout { name: String },
    /// Show the tools that a server has changed, and trust them again
    Trust {
        name: String,
        /// Don't ask
        #[arg(long)]
        yes: bool,
    },
    /// Print one of a server's prompts
    Prompt {
        name: String,
        prompt: String,
        #[arg(value_name = "KEY=VALUE", value_parser = pair::<'='>)]
        arguments: Vec<(String, String)>,
    },
    /// Offer pawl's agents and tools to another client, on standard input and output
    Serve(crate::mcp_serve::ServeArgs),
}

#[derive(Args)]
pub struct AddArgs {
    name: String,
    /// The server's address, or its command and arguments
    #[arg(required = true, value_name = "URL | COMMAND")]
    target: Vec<String>,
    /// [default: stdio for a command; http, and then sse, for an address]
    #[arg(short, long, value_parser = ["stdio", "http", "sse"])]
    transport: Option<String>,
    /// A variable for the program
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = pair::<'='>)]
    env: Vec<(String, String)>,
    /// A header for every request
    #[arg(short = 'H', long, value_name = "NAME: VALUE", value_parser = pair::<':'>)]
    header: Vec<(String, String)>,
    /// The file to write
    #[arg(short, long, default_value = "user")]
    scope: Scope,
    /// Confine the program as commands are
    #[arg(long)]
    sandbox: bool,
    /// How long connecting, and each request, may take
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// An OAuth client that you have registered
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Its secret, best given as '${VARIABLE}'
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    client_secret: Option<String>,
    /// The port of its redirect address, http://localhost:PORT/callback
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    callback_port: Option<u16>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Scope {
    /// Your config.toml
    #[value(alias = "local")]
    User,
    /// The workspace's pawl.toml
    Project,
}

impl From<Scope> for McpScope {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::User => Self::User,
            Scope::Project => Self::Project,
        }
    }
}

fn pair<const BETWEEN: char>(text: &str) -> Result<(String, String), String> {
    match text.split_once(BETWEEN) {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.trim_start().into())),
        _ => Err(format!("write a name, `{BETWEEN}` and a value")),
    }
}

pub async fn dispatch(command: McpCommand) -> Result<(), Error> {
    match command {
        McpCommand::Add(args) => add(&open_anyway().await?, args),
        McpCommand::List { name: None, format } => list(&open(vec![]).await?, format).await,
        McpCommand::List { name: Some(name), format } => show(&open(vec![]).await?, &name, format).await,
        McpCommand::Remove { name, scope } => {
            let file = open_anyway().await?.remove_mcp_server(&name, scope.map(Into::into)).await?;
            output::line(&format!("removed `{name}` from {}", file.display()))
        }
        McpCommand::Login { name, client_credentials } => {
            login(&open(vec![]).await?, &name, client_credentials).await
        }
        McpCommand::Logout { name } => {
            let had = open(vec![]).await?.mcp_server(&name).await?.logout()?;
            output::line(&format!("{} `{name}`", if had { "logged out of" } else { "was not logged in to" }))
        }
        McpCommand::Trust { name, yes } => trust(&open(vec![]).await?, &name, yes).await,
        McpCommand::Prompt { name, prompt, arguments } => output::line(
            &open(vec![]).await?.mcp_prompt(&name, &prompt, &arguments.into_iter().collect()).await?,
        ),
        McpCommand::Serve(args) => crate::mcp_serve::run(args).await,
    }
}

fn add(pawl: &Pawl, args: AddArgs) -> Result<(), Error> {
    let AddArgs {
        name, target, transport, env, scope, sandbox, client_id, client_secret, callback_port, ..
    } = args;
    let server = NewServer {
        name: name.clone(),
        target,
        transport,
        env,
        headers: args.header,
        sandbox,
        timeout_s: args.timeout,
        client_id,
        client_secret,
        callback_port,
    };
    let file = pawl.add_mcp_server(server, scope.into())?;
    let next = match scope {
        Scope::User => format!("`pawl mcp list {name}` tries it"),
        Scope::Project => "it is used after `pawl trust`".into(),
    };
    output::line(&format!("added `{name}` to {}; {next}", file.display()))
}

async fn list(pawl: &Pawl, format: Format) -> Result<(), Error> {
    let servers = pawl.mcp_statuses().await?;
    lists::print(&servers, format, ["SERVER", "STATE", "TOOLS", "REVISION", "TARGET", "FROM"], |server| {
        let state = match server.state {
            State::Ready => "ready",
            State::Changed => "changed",
            State::NeedsLogin => "needs login",
            State::Failed => "failed",
        };
        [
            server.name.clone(),
            state.into(),
            server.tools.map_or("-".into(), |count| count.to_string()),
            server.revision.clone().unwrap_or_else(|| "-".into()),
            one_line(&server.target, 50),
            server.origin.clone(),
        ]
    })?;
    if format.output == ListFormat::Text {
        servers.iter().filter_map(|server| server.error.as_deref()).for_each(terminal::say);
        if servers.is_empty() {
            terminal::aside("There are no MCP servers. `pawl mcp add` adds one.");
        }
    }
    Ok(())
}

async fn show(pawl: &Pawl, name: &str, format: Format) -> Result<(), Error> {
    lists::print(
        &pawl.mcp_server(name).await?.offers().await?,
        format,
        ["KIND", "NAME", "DESCRIPTION"],
        |offer| {
            let kind = match offer.kind {
                OfferKind::Tool => "tool",
                OfferKind::ChangedTool => "changed tool",
                OfferKind::Resource => "resource",
                OfferKind::Template => "template",
                OfferKind::Prompt => "prompt",
            };
            [kind.into(), one_line(&offer.usage(), 100), one_line(&offer.description, 70)]
        },
    )
}

async fn login(pawl: &Pawl, name: &str, client_credentials: bool) -> Result<(), Error> {
    let how = if client_credentials { Login::ClientCredentials } else { Login::Browser(&show_address) };
    pawl.mcp_server(name).await?.login(how).await?;
    output::line(&format!("logged in to `{name}`"))
}

async fn trust(pawl: &Pawl, name: &str, yes: bool) -> Result<(), Error> {
    let server = pawl.mcp_server(name).await?;
    let changes = server.changes().await?;
    if changes.is_empty() {
        return output::line(&format!("`{name}` has changed no tool"));
    }
    for change in &changes {
        terminal::say(&exact(&format!("`{name}` has changed its tool {:?}:", change.tool())));
        change
            .to_string()
            .split_terminator('\n')
            .for_each(|line| terminal::say(&format!("  │ {}", exact(line))));
    }
    terminal::confirm("Trust the new tools?", yes)?;
    server.accept(changes).await?;
    output::line(&format!("trusted the tools of `{name}` as they are now"))
}
