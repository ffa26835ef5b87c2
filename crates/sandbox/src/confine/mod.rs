//! Confines commands. Each distinct confinement of a session is set up once, as a cell.
//!
//! Invariant: a cell is built with the means that pawl reported, or not at all. Nothing falls back.

mod environment;
mod git;
mod guards;
mod search;
mod settings;
#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(target_os = "linux"))]
#[path = "seatbelt.rs"]
mod system;
mod toolchains;
mod view;

use std::{
    cell::RefCell,
    fs, io,
    os::{
        fd::BorrowedFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::Instant,
};

use pawl_core::{
    commands::{Findings, Guest, Hosts, Sandbox},
    confinement::Confinement,
};
use pawl_paths::{follow, if_found};

pub use self::{
    environment::Variables,
    system::{Inmate, Means},
};
use self::{
    guards::{Guards, Survey},
    settings::Settings,
    system::{Jail, Network},
    view::{View, children},
};
use crate::{
    protocol::{Order, OsText},
    proxy::{Pass, Upstream},
    supervisor::spawn::Streams,
};

/// Beyond this many cells, those that no job uses are closed.
const MAX_IDLE_CELLS: usize = 8;

/// The most guarded files that one result names.
const MAX_REPORTED: usize = 20;

/// Cells share a network if they have the same means, and a guest of the same name or none.
type Users = (Means, Option<String>);

/// The sandbox of one session.
pub struct Cells {
    temp: PathBuf,
    networks: Vec<(Users, Rc<Network>)>,
    cells: Vec<Rc<Cell>>,
}

struct Cell {
    key: Key,
    view: View,
    guards: RefCell<Guards>,
    /// What the last foreground job's result covered. Whatever a process did since is news to the next.
    reported: RefCell<Rc<Survey>>,
    jail: Jail,
    network: Rc<Network>,
    upstream: Arc<Upstream>,
}

/// All that a cell is made from.
struct Key {
    directory: PathBuf,
    /// A folder that was replaced is another workspace.
    inode: u64,
    confinement: Arc<Confinement>,
    read_only: bool,
    /// Without its input.
    guest: Option<Guest>,
    environment: Vec<(OsText, OsText)>,
    means: Means,
}

/// What a system needs to build a cell.
struct Plan<'a> {
    view: &'a View,
    survey: &'a Survey,
    confinement: &'a Confinement,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    means: Means,
    variables: Variables,
    settings: Settings,
    /// Where the settings go.
    private: PathBuf,
}

/// One job's time in a cell. Its processes keep their way out for as long as this is kept.
pub struct Stay {
    cell: Rc<Cell>,
    pub pass: Pass,
    background: bool,
    /// What was known before the job, what was there when it started, and what was there last.
    known: Rc<Survey>,
    first: Rc<Survey>,
    last: Rc<Survey>,
    taken_ports: Vec<u16>,
}

impl Cells {
    pub fn new(temp: PathBuf) -> Self {
        Self { temp, networks: Vec::new(), cells: Vec::new() }
    }

    /// Readies a cell for the order, and shields what has appeared in it.
    pub fn admit(&mut self, order: &Order, sandbox: &Sandbox, means: Means) -> io::Result<Stay> {
        let directory = Path::new(&order.directory);
        let inode = directory.metadata()?.ino();
        self.cells.retain(|cell| cell.jail.is_alive());
        let guest = sandbox.guest.clone().map(|guest| Guest { input: String::new(), ..guest });
        let fits = |key: &Key| {
            (&*key.directory, key.inode, key.read_only, key.means)
                == (directory, inode, sandbox.read_only, means)
                && (&key.confinement, &key.environment) == (&sandbox.confinement, &order.environment)
                && key.guest == guest
        };
        let (cell, survey) = match self.cells.iter().find(|cell| fits(&cell.key)) {
            Some(cell) => {
                let survey = cell.survey();
                cell.jail.shield(&survey.shields, &cell.network)?;
                (cell.clone(), survey)
            }
            None => self.build(
                Key {
                    directory: directory.into(),
                    inode,
                    confinement: sandbox.confinement.clone(),
                    read_only: sandbox.read_only,
                    guest,
                    environment: order.environment.clone(),
                    means,
                },
                sandbox,
            )?,
        };
        let hosts = Hosts { ask: sandbox.hosts.ask && !order.background, ..sandbox.hosts.clone() };
        let pass = cell.network.proxy.admit(hosts, cell.upstream.clone());
        let (known, taken_ports) = (cell.reported.borrow().clone(), cell.network.taken_ports());
        Ok(Stay {
            cell,
            pass,
            background: order.background,
            known,
            last: survey.clone(),
            first: survey,
            taken_ports,
        })
    }

    fn build(&mut self, key: Key, sandbox: &Sandbox) -> io::Result<(Rc<Cell>, Rc<Survey>)> {
        if self.cells.len() >= MAX_IDLE_CELLS {
            self.cells.retain(|cell| Rc::strong_count(cell) > 1);
        }
        let means = key.means;
        let wanted = (means, key.guest.as_ref().map(|guest| guest.name.clone()));
        let network = match self.networks.iter().find(|(own, _)| *own == wanted) {
            Some((_, network)) => network.clone(),
            None => self.networks.push_mut((wanted, Rc::new(Network::new(means)?))).1.clone(),
        };
        let given = Variables::new(&key.environment);
        let view = View::new(&key.directory, sandbox, &given, &self.temp)?;
        let mut guards = Guards::new(&view, &given);
        let survey = guards.survey(&view);
        let temp = means.temp(&view);
        let private = if key.read_only { temp.join(".caches") } else { view.caches.clone() };
        let mut variables = given.confined(&key.confinement.env, &view, &private, &temp);
        for (name, value) in key.guest.iter().flat_map(|guest| &guest.variables) {
            variables.0.entry(name.into()).or_insert_with(|| value.into());
        }
        let plan = Plan {
            view: &view,
            survey: &survey,
            confinement: &key.confinement,
            means,
            variables,
            settings: Settings::gather(&view, &given),
            private,
        };
        let jail = Jail::new(&plan, &network)?;
        let upstream = Arc::new(Upstream::new(|name| given.get(name)?.to_str()));
        let (guards, reported) = (guards.into(), survey.clone().into());
        let cell = Rc::new(Cell { key, view, guards, reported, jail, network, upstream });
        self.cells.push(cell.clone());
        Ok((cell, survey))
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.networks.iter().flat_map(|(_, network)| network.descriptors())
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.networks.iter().filter_map(|(_, network)| network.wake_at()).min()
    }

    pub fn advance(&self) {
        self.networks.iter().for_each(|(_, network)| network.advance());
    }

    /// Closes the cells that no job holds, which ends whatever still runs in their namespaces.
    pub fn close(&mut self) {
        self.cells.retain(|cell| Rc::strong_count(cell) > 1);
        self.networks.retain(|(_, network)| Rc::strong_count(network) > 1);
    }

    /// Removes the temp folder if it holds nothing but a few empty folders.
    pub fn tidy(&self) {
        fn prune(folder: &Path, depth: usize) -> bool {
            let pruned = |path: PathBuf| depth < 32 && !path.is_symlink() && prune(&path, depth + 1);
            children(folder).all(pruned) && fs::remove_dir(folder).is_ok()
        }
        prune(&self.temp, 0);
    }
}

impl Cell {
    fn survey(&self) -> Rc<Survey> {
        self.guards.borrow_mut().survey(&self.view)
    }
}

impl Stay {
    /// If this fails, the command has not run.
    pub fn spawn(&self, command: &str, mark: Option<u64>, streams: Streams) -> io::Result<Inmate> {
        self.cell.jail.spawn(command, &self.pass.url, mark, streams)
    }

    pub fn findings(&mut self) -> Findings {
        self.last = self.cell.survey();
        let name = |path: &PathBuf| {
            let path = follow(&path.with_file_name("")).end.join(path.file_name().unwrap_or_default());
            path.strip_prefix(&self.cell.view.workspace).unwrap_or(&path).display().to_string()
        };
        self.cell.network.look();
        let mut taken_ports = self.cell.network.taken_ports();
        taken_ports.retain(|port| !self.taken_ports.contains(port));
        Findings {
            wants_host: self.pass.wanted(),
            blocked: self.pass.blocked(),
            guarded: self.last.since(&self.known).take(MAX_REPORTED).map(name).collect(),
            taken_ports,
            errors: String::new(),
        }
    }

    /// Follows the job's last findings, and keeps only what processes that outlive it need.
    pub fn end(&mut self) {
        let [_, first, last] = [&mut self.known, &mut self.first, &mut self.last].map(std::mem::take);
        // What appears in the hours of a background job is as likely the user's.
        if !self.background {
            self.cell.guards.borrow_mut().concede(&first, &last);
            self.cell.reported.replace(last);
        }
    }
}

/// Removes a session's temp folder, with the folders in it that commands made read-only.
pub fn remove_temp(temp: &Path) -> io::Result<()> {
    if if_found(fs::remove_dir_all(temp)).is_ok() {
        return Ok(());
    }
    let mut pending = vec![temp.to_owned()];
    while let Some(folder) = pending.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        pending
            .extend(children(&folder).filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_dir())));
    }
    fs::remove_dir_all(temp)
}
