//! `pawl keys`.

use clap::{Subcommand, ValueEnum};
use jiff::tz::TimeZone;
use pawl_agent::{
    Error, Pawl,
    internal::access::{Key, OWNER, Role},
};

use crate::{args::Format, lists, output, terminal};

/// The file in the home that says where the daemon listens.
pub const ADDRESS: &str = "address";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum KeysCommand {
    /// Make a key and print it; only its hash is kept
    Create {
        /// Its principal, who has sessions and memories of their own. Yours at this terminal is `owner`
        name: String,
        #[arg(long)]
        role: RoleArg,
    },
    /// Print a code with which one device can get a key, within ten minutes
    Pair {
        /// The principal that the device will be
        #[arg(default_value = OWNER)]
        name: String,
        /// [default: that of the principal's key; for `owner`, admin]
        #[arg(long)]
        role: Option<RoleArg>,
    },
    /// List keys, paired devices and codes
    List(Format),
    /// Revoke a key or a device, and end its open streams
    Revoke {
        /// An id, a principal with all its devices, or a device
        name: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum RoleArg {
    /// Reads every session
    Viewer,
    /// Chats and approves in its own sessions
    Operator,
    /// Does everything
    Admin,
}

impl From<RoleArg> for Role {
    fn from(role: RoleArg) -> Self {
        match role {
            RoleArg::Viewer => Self::Viewer,
            RoleArg::Operator => Self::Operator,
            RoleArg::Admin => Self::Admin,
        }
    }
}

pub fn link(origin: &str, code: &str) -> String {
    format!("{origin}/sign-in?code={code}")
}

pub async fn dispatch(pawl: &Pawl, command: KeysCommand) -> Result<(), Error> {
    match command {
        KeysCommand::Create { name, role } => {
            output::line(&pawl.create_key(&name, role.into()).await?.1)?;
            terminal::aside("It is shown only now. Send it as `Authorization: Bearer KEY`.");
            Ok(())
        }
        KeysCommand::Pair { name, role } => {
            let known = pawl.keys().await?.into_iter().find(|key| key.principal == name).map(|key| key.role);
            let role = role.map(Role::from).or((name == OWNER).then_some(Role::Admin)).or(known);
            let role = role
                .ok_or_else(|| Error::usage("that principal has no key yet, so name its role with --role"))?;
            let (_, code) = pawl.create_code(&name, role).await?;
            output::line(&code)?;
            let origin = if pawl.has_daemon().await? {
                std::fs::read_to_string(pawl.home().join(ADDRESS)).ok()
            } else {
                None
            };
            let page = origin.map_or("the daemon's /sign-in".into(), |origin| link(&origin, &code));
            terminal::aside(&format!("Within ten minutes, open {page}, or send the code to /api/pair."));
            Ok(())
        }
        KeysCommand::List(format) => {
            lists::print(&pawl.keys().await?, format, ["ID", "PRINCIPAL", "ROLE", "KIND", "MADE"], |key| {
                let made = TimeZone::system().to_datetime(key.created).strftime("%Y-%m-%d %H:%M").to_string();
                [key.id.clone(), key.principal.clone(), key.role.as_str().into(), kind(key), made]
            })
        }
        KeysCommand::Revoke { name } => {
            let revoked = pawl.revoke_keys(&name).await?;
            revoked.iter().try_for_each(|key| {
                output::line(&format!("revoked {}: {} of {}", key.id, kind(key), key.principal))
            })
        }
    }
}

fn kind(key: &Key) -> String {
    match &key.device {
        Some(device) => format!("device {device}"),
        None if key.is_code() => "pairing code".into(),
        None => "key".into(),
    }
}
