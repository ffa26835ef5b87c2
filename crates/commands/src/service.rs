//! `pawl service`: a unit for systemd, or an agent for launchd, that runs `pawl serve` in this folder.
//!
//! Both tell the system to end only the daemon itself, so that the commands of its runs outlive a restart.

use std::{env, fs, io::ErrorKind, path::PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use pawl_agent::Error;

use crate::{open_anyway, output, terminal};

const LABEL: &str = "dev.pawl.serve";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ServiceCommand {
    /// Write the unit, and say how to start it
    Install {
        /// Where to listen [default: as the settings say]
        #[arg(long, value_name = "HOST:PORT")]
        bind: Option<String>,
        /// Print the unit instead
        #[arg(long)]
        print: bool,
        #[command(flatten)]
        system: SystemFlag,
    },
    /// Remove the unit
    Uninstall(SystemFlag),
}

#[derive(Args)]
pub struct SystemFlag {
    #[arg(long, default_value = if cfg!(target_os = "macos") { "launchd" } else { "systemd" })]
    system: System,
}

#[derive(Clone, Copy, ValueEnum)]
enum System {
    Systemd,
    Launchd,
}

struct Service {
    command: Vec<String>,
    folder: String,
    home: String,
    path: String,
}

pub async fn dispatch(command: ServiceCommand) -> Result<(), Error> {
    let (bind, print, system) = match command {
        ServiceCommand::Install { bind, print, system } => (bind, print, system.system),
        ServiceCommand::Uninstall(flag) => return uninstall(flag.system),
    };
    let service = Service::new(open_anyway().await?.home().into(), bind)?;
    let text = match system {
        System::Systemd => service.unit(),
        System::Launchd => service.property_list(),
    };
    if print {
        return output::text(&text);
    }
    let file = system.file()?;
    let written = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, text));
    written.map_err(|error| Error::usage(format!("can't write {}: {error}", file.display())))?;
    output::line(&format!("wrote {}", file.display()))?;
    terminal::say(&match system {
        System::Systemd => String::from(
            "Start it with `systemctl --user daemon-reload && systemctl --user enable --now pawl`.\n\
             `loginctl enable-linger` keeps it running while you are logged out.",
        ),
        System::Launchd => format!("Start it with `launchctl bootstrap gui/$(id -u) '{}'`.", file.display()),
    });
    terminal::say(&format!(
        "It has none of this shell's variables but PATH. Put NAME=VALUE lines in {}/env.",
        service.home
    ));
    Ok(())
}

fn uninstall(system: System) -> Result<(), Error> {
    let file = system.file()?;
    match fs::remove_file(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return output::line("no service is installed"),
        removed => {
            removed.map_err(|error| Error::usage(format!("can't remove {}: {error}", file.display())))?
        }
    }
    terminal::say(&match system {
        System::Systemd => "If it still runs, stop it with `systemctl --user disable --now pawl`.".into(),
        System::Launchd => {
            format!("If it still runs, stop it with `launchctl bootout gui/$(id -u)/{LABEL}`.")
        }
    });
    output::line(&format!("removed {}", file.display()))
}

impl System {
    fn file(self) -> Result<PathBuf, Error> {
        let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = folder("HOME")
            .ok_or_else(|| Error::usage("HOME is not set, so there is no place for the unit; use --print"))?;
        Ok(match self {
            Self::Systemd => folder("XDG_CONFIG_HOME")
                .unwrap_or_else(|| home.join(".config"))
                .join("systemd/user/pawl.service"),
            Self::Launchd => home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        })
    }
}

impl Service {
    fn new(home: PathBuf, bind: Option<String>) -> Result<Self, Error> {
        let text = |path: std::io::Result<PathBuf>| {
            let path = path.map_err(Error::usage)?;
            let fits = |text: &&str| !text.contains(char::is_control) && !text.ends_with([' ', '\\']);
            let unfit =
                || Error::usage(format!("{path:?} can't stand in a unit; use a path of plain characters"));
            path.to_str().filter(fits).map(String::from).ok_or_else(unfit)
        };
        let mut command = vec![text(env::current_exe())?, "serve".into()];
        if let Some(address) = bind {
            command.extend(["--bind".into(), text(Ok(address.into()))?]);
        }
        let path =
            text(Ok(env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into()).into()))?;
        Ok(Self { command, folder: text(env::current_dir())?, home: text(Ok(home))?, path })
    }

    fn unit(&self) -> String {
        let plain = |text: &str| text.replace('%', "%%");
        let quoted = |text: &str| format!("\"{}\"", plain(text).replace('\\', "\\\\").replace('"', "\\\""));
        // Variables are expanded in a command's arguments, but not in its program.
        let word = |(at, word): (usize, &String)| {
            if at == 0 { quoted(word) } else { quoted(word).replace('$', "$$") }
        };
        let command = Vec::from_iter(self.command.iter().enumerate().map(word)).join(" ");
        let variables = [("PAWL_HOME", &self.home), ("PATH", &self.path)]
            .map(|(name, value)| quoted(&format!("{name}={value}")))
            .join(" ");
        let folder = plain(&self.folder);
        format!(
            "[Unit]\nDescription=pawl daemon\nStartLimitIntervalSec=0\n\n\
             [Service]\nExecStart={command}\nExecReload=kill -HUP $MAINPID\nWorkingDirectory={folder}\nEnvironment={variables}\n\
             Restart=always\nRestartSec=2\n\
             # The commands of runs belong to supervisors, which must outlive a restart.\nKillMode=process\nOOMPolicy=continue\n\n\
             [Install]\nWantedBy=default.target\n"
        )
    }

    fn property_list(&self) -> String {
        let string = |text: &str| {
            format!(
                "<string>{}</string>",
                text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
            )
        };
        let log = string(&format!("{}/serve.log", self.home));
        let entries = [
            ("Label", string(LABEL)),
            (
                "ProgramArguments",
                format!(
                    "<array>{}</array>",
                    self.command.iter().map(|word| string(word)).collect::<String>()
                ),
            ),
            ("WorkingDirectory", string(&self.folder)),
            (
                "EnvironmentVariables",
                format!(
                    "<dict><key>PAWL_HOME</key>{}<key>PATH</key>{}</dict>",
                    string(&self.home),
                    string(&self.path)
                ),
            ),
            ("RunAtLoad", "<true/>".into()),
            ("KeepAlive", "<true/>".into()),
            ("AbandonProcessGroup", "<true/>".into()),
            ("StandardOutPath", log.clone()),
            ("StandardErrorPath", log),
        ];
        let entries: String =
            entries.iter().map(|(key, value)| format!("  <key>{key}</key>{value}\n")).collect();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n{entries}</dict>\n</plist>\n"
        )
    }
}
