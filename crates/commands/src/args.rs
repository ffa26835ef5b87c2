//! The command line, as a type.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use pawl_agent::{Error, SessionId, internal::Flag};

/// An agent that works in your project, and never loses or repeats a step. With no command, it opens the terminal UI.
#[derive(Parser)]
#[command(name = "pawl", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub conversation: crate::converse::ConverseArgs,
}

// Only the arguments of the command that is given are built.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// What is done when no command is named.
    #[command(skip)]
    Converse(crate::converse::ConverseArgs),
    /// Choose a model, try it, and write the settings
    Init(crate::init::InitArgs),
    /// Bring over persona, memory, schedules, channels and servers from OpenClaw, Ryvos or Codex
    Import(crate::import::ImportArgs),
    /// Do one task in this folder
    #[command(after_help = EXIT_CODES)]
    Run(RunArgs),
    /// Run, check, draw and list workflows
    #[command(subcommand)]
    Flow(crate::flow::FlowCommand),
    /// Go on with an interrupted or waiting run
    Resume(ResumeArgs),
    /// Cancel a run and end its commands, from any process
    Stop(StopArgs),
    /// Follow a run that the daemon drives, and answer its questions
    Attach(AttachArgs),
    /// Run the daemon: the gateway, schedules and the heartbeat
    Serve(crate::serve::ServeArgs),
    /// Drive the runs of a cluster
    Worker(crate::worker::WorkerArgs),
    /// Make, list and revoke the gateway's keys, and pair devices
    #[command(subcommand)]
    Keys(crate::keys::KeysCommand),
    /// Add, list, remove and run schedules
    #[command(subcommand)]
    Cron(crate::cron::CronCommand),
    /// Connect Telegram, Discord, Slack or WhatsApp, and let people in
    #[command(subcommand)]
    Channels(crate::channels::ChannelsCommand),
    /// Have the system start the daemon, and keep it running
    #[command(subcommand)]
    Service(crate::service::ServiceCommand),
    /// Converse with a host program, in JSON lines on standard input and output
    Stdio(crate::stdio::StdioArgs),
    /// Serve an editor such as Zed, over the Agent Client Protocol
    #[command(after_help = crate::acp::IN_ZED)]
    Acp(crate::acp::AcpArgs),
    /// List what runs are waiting for
    Approvals(Format),
    /// Let a waiting run go on; `pawl resume` then continues it
    Approve(crate::approvals::ApproveArgs),
    /// Refuse what a run is waiting for
    Deny(crate::approvals::DenyArgs),
    /// Trust this folder: its settings, hooks and MCP servers, and the words in its files
    Trust(crate::policy::TrustArgs),
    /// Ask what the gate would do, and manage lasting answers
    #[command(subcommand)]
    Policy(crate::policy::PolicyCommand),
    /// List decisions, with who made them and by which rule
    Audit(crate::policy::AuditArgs),
    /// Sum up tokens and dollars
    Costs(crate::costs::CostsArgs),
    /// Show a session as it ran, without a model and without effects
    Replay(ReplayArgs),
    /// Check that no event or blob was altered, lost or reordered
    Verify(VerifyArgs),
    /// Copy the journal into a new folder, while runs go on
    Backup { folder: PathBuf },
    /// Move the journal between SQLite and PostgreSQL
    #[command(subcommand)]
    Store(crate::upkeep::StoreCommand),
    /// List, search, show, fork, rewind, compact, export, import and delete sessions
    #[command(subcommand)]
    Sessions(SessionsCommand),
    /// Add, search, forget, export and import what agents remember
    #[command(subcommand)]
    Memory(crate::memory::MemoryCommand),
    /// Add and search documents for agents to draw on
    #[command(subcommand)]
    Knowledge(crate::knowledge::KnowledgeCommand),
    /// List the tools, or call one
    #[command(subcommand)]
    Tools(ToolsCommand),
    /// Add, list, remove and log in to MCP servers, or be one
    #[command(subcommand)]
    Mcp(crate::mcp::McpCommand),
    /// Let tools use an account, by your consent in a browser
    Login { account: crate::login::Account },
    /// Revoke and forget the tokens of an account
    Logout { account: crate::login::Account },
    /// Make, find, install and manage skills and plugins
    #[command(subcommand)]
    Skills(crate::skills::SkillsCommand),
    /// List models, with their sizes, prices and abilities
    Models {
        /// Only those with this in their id
        #[arg(default_value = "", hide_default_value = true)]
        filter: String,
        #[command(flatten)]
        settings: SettingFlags,
        #[command(flatten)]
        format: Format,
    },
    /// List the agents
    Agents(Format),
    /// Show each setting and where it came from
    Config {
        #[command(flatten)]
        settings: SettingFlags,
        #[command(flatten)]
        format: Format,
    },
    /// Check the settings, model, sandbox, journal and extensions, and say how to mend each
    Doctor {
        #[command(flatten)]
        settings: SettingFlags,
        #[command(flatten)]
        format: Format,
    },
    /// Print a script that completes pawl's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Args)]
pub struct RunArgs {
    /// The task. Piped input is appended to it
    pub prompt: Vec<String>,
    /// Have a list of steps made first, for the agent to follow
    #[arg(long, group = "way")]
    pub plan_first: bool,
    /// Have a model plan a graph of steps, run that, and plan again if it fails
    #[arg(long, group = "way")]
    pub direct: bool,
    /// Give the task to a team from the settings
    #[arg(long, value_name = "NAME", group = "way")]
    pub team: Option<String>,
    #[command(flatten)]
    pub flags: RunFlags,
    #[command(flatten)]
    pub remote: RemoteFlag,
}

#[derive(Args)]
pub struct RemoteFlag {
    /// Have the daemon at this address do the work, with the key in PAWL_KEY
    #[arg(long, value_name = "URL")]
    pub remote: Option<String>,
}

#[derive(Args)]
pub struct AttachArgs {
    /// A session or a run
    pub id: String,
    #[command(flatten)]
    pub remote: RemoteFlag,
    /// The answer, one JSON object at the end, or one JSON event a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub output: RunFormat,
}

pub const EXIT_CODES: &str = "Exit codes: 0 completed, 1 failed, 2 wrong usage or settings, 3 waiting for a person, \
                              4 stopped by a limit or goal not met, 130 interrupted";

#[derive(Args)]
pub struct RunFlags {
    /// Create this session or continue it
    #[arg(long, value_name = "ID")]
    pub session: Option<SessionId>,
    /// Continue the latest session of this folder
    #[arg(long = "continue", short = 'c', conflicts_with = "session")]
    pub latest: bool,
    /// An agent from the settings [default: the session's, else `default`]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Send a text file, an image or a PDF along; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Answer with JSON that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
    /// Have the result judged by the criteria in this file
    #[arg(long, value_name = "FILE")]
    pub goal: Option<PathBuf>,
    /// Change nothing until you have accepted a plan
    #[arg(long)]
    pub plan: bool,
    #[command(flatten)]
    pub settings: SettingFlags,
    /// The answer, one JSON object at the end, or one JSON event a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub output: RunFormat,
}

#[derive(Args)]
pub struct ResumeArgs {
    /// [default: this folder's latest unfinished session]
    pub session: Option<SessionId>,
    /// Answer what the run waits for: a question, or yes, no, or a reason to refuse
    #[arg(long, value_name = "TEXT", conflicts_with = "all")]
    pub answer: Option<String>,
    /// Resume every run that was interrupted or whose timer is up, except those that keep dying at one step
    #[arg(long, conflicts_with = "session")]
    pub all: bool,
    #[command(flatten)]
    pub settings: SettingFlags,
    /// The answer, one JSON object at the end, or one JSON event a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub output: RunFormat,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct StopArgs {
    /// A session or a run
    pub id: Option<String>,
    /// The kill switch: halt every run and command, and refuse new ones
    #[arg(long)]
    pub all: bool,
    /// Turn the kill switch off
    #[arg(long)]
    pub release: bool,
}

#[derive(Args)]
pub struct ReplayArgs {
    pub session: SessionId,
    /// Derive each request again, and report the first that differs
    #[arg(long)]
    pub check: bool,
    /// Play at the recorded pace
    #[arg(long, conflicts_with = "check")]
    pub pace: bool,
    /// As for `pawl run`
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub output: RunFormat,
}

#[derive(Args)]
pub struct VerifyArgs {
    /// [default: all]
    pub session: Option<SessionId>,
    /// First derive the session list afresh from the events
    #[arg(long)]
    pub rebuild: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct SettingFlags {
    /// Such as anthropic/claude-sonnet-5, ollama/qwen3 or local/OWNER/REPO
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Replace the provider's address
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Stop after this many replies of the model
    #[arg(long, value_name = "N")]
    max_turns: Option<String>,
    /// The highest tier that runs without asking, t0 to t4 [default: t2]
    #[arg(long, value_name = "TIER")]
    approve: Option<String>,
    /// Without it, each command is t3 [default: on]
    #[arg(long, value_name = "on|off")]
    sandbox: Option<String>,
}

impl SettingFlags {
    /// A remote daemon has its own settings.
    pub fn flags_for(self, remote: Option<&String>) -> Result<Vec<Flag>, Error> {
        match (self.flags(), remote) {
            (flags, Some(_)) if !flags.is_empty() => Err(Error::usage(format!(
                "{} can't go with --remote, as the daemon's settings count",
                flags[0].name
            ))),
            (flags, _) => Ok(flags),
        }
    }

    pub fn flags(self) -> Vec<Flag> {
        [
            ("--model", "model.id", self.model),
            ("--base-url", "model.base_url", self.base_url),
            ("--max-turns", "limits.turns", self.max_turns),
            ("--approve", "security.approve", self.approve),
            ("--sandbox", "sandbox.enabled", self.sandbox),
        ]
        .into_iter()
        .filter_map(|(name, key, value)| Some(Flag { name, key, value: value? }))
        .collect()
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum SessionsCommand {
    /// List sessions, the most recently used first
    List {
        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        format: Format,
    },
    /// Find what you and the agents said, in all sessions
    Search(crate::memory::Search),
    /// Show a session's conversation, with the number of each event
    Show {
        id: SessionId,
        #[command(flatten)]
        format: Format,
    },
    /// Start a new session from a copy of another's events
    Fork {
        id: SessionId,
        /// The last event to keep [default: all]
        #[arg(long, value_name = "SEQ")]
        at: Option<u64>,
        /// The id of the new session
        #[arg(long = "as", value_name = "NEW")]
        new: SessionId,
    },
    /// Take a session and its files back to an earlier event
    Rewind(crate::rewind::RewindArgs),
    /// Have the model sum up a session's older messages now
    Compact {
        id: SessionId,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// Vouch for all that a session has read, so that it may send data out without asking
    Untaint { id: SessionId },
    /// Print a whole session
    Export {
        id: SessionId,
        /// One event a line, which `import` reads, or a document for people
        #[arg(long, alias = "format", value_name = "FORMAT", default_value = "jsonl")]
        output: ExportFormat,
    },
    /// Store an exported session
    Import {
        /// `-` for standard input
        file: PathBuf,
        /// The id of the new session [default: the exported one's]
        #[arg(long = "as", value_name = "NEW")]
        new: Option<SessionId>,
    },
    /// Remove a session and all of its text
    Delete {
        id: SessionId,
        /// Don't ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ToolsCommand {
    /// List an agent's tools
    List {
        #[arg(long, value_name = "NAME", default_value = "default")]
        agent: String,
        /// List every tool, also those that the agent may not call or that are not set up
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Call a tool and print what a model would get
    Call(CallArgs),
}

#[derive(Args)]
pub struct CallArgs {
    pub name: String,
    /// A JSON object, such as '{"path": "README.md"}'
    #[arg(default_value = "{}", value_name = "JSON")]
    pub arguments: String,
    /// Record the call in this session [default: a new one]
    #[arg(long, value_name = "ID")]
    pub session: Option<SessionId>,
    /// Call as this agent
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub settings: SettingFlags,
    /// The result, one JSON object at the end, or one JSON event a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub output: RunFormat,
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Text for people, or JSON
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub output: ListFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ListFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RunFormat {
    Text,
    Json,
    StreamJson,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ExportFormat {
    #[value(alias = "stream-json")]
    Jsonl,
    #[value(alias = "md")]
    Markdown,
}
