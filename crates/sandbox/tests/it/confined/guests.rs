//! Programs that the model did not write: skills, hooks and servers.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

use pawl_core::commands::{Guest, Job, JobState};
use pawl_sandbox::{Confined, confined};

use super::{ALL, FULL, PATH, SECRET, Site, network::Server};
use crate::bench::seen;

super::on_kernels![
    a_guest_sees_only_what_is_named: ALL,
    a_guest_shares_no_cache_or_temp_folder_with_commands: ALL,
    installed_folders_are_read_but_not_written: ALL,
    a_confined_program_keeps_its_streams_and_its_exit_code: &[FULL],
    a_confined_program_reaches_only_its_hosts: &[FULL],
    a_confined_program_ends_with_its_keeper: &[FULL],
    a_confined_program_ends_with_its_parent: &[FULL],
];

impl Site {
    /// How it ended, its output and its errors.
    async fn guest(&self, command: &str) -> (JobState, String, String) {
        let mut job: Job = self.job(command).await;
        job.sandbox.as_mut().unwrap().guest = Some(Guest {
            name: "guest".into(),
            sees_directory: false,
            variables: [("GIVEN".into(), "value".into())].into(),
            input: "input ".into(),
        });
        let report = self.report(&job).await;
        let errors = report.findings.clone().unwrap().errors;
        let (state, output) = seen(report);
        (state, output, errors)
    }

    fn program(&self, script: &str) -> std::process::Command {
        let program = Confined {
            program: "bash".into(),
            args: vec!["-c".into(), script.into(), "it's $a word".into()],
            directory: self.workspace.clone(),
            confinement: self.confinement.clone(),
            variables: [("PATH".into(), PATH.into()), ("GIVEN".into(), "value".into())].into(),
            hosts: self.hosts.clone(),
        };
        let mut command = confined(program).unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

async fn a_guest_sees_only_what_is_named(mut site: Site) {
    site.put("data/table", "rows ");
    site.put("diary", SECRET);
    site.link("planted", "~/.ssh");
    site.confinement.read = vec![site.path("data")];
    site.confinement.write = vec![site.path("out/new"), site.path("planted/made")];

    let ran = site.guest("cat - data/table > out/new/copy; echo $GIVEN; echo oops >&2").await;

    assert_eq!(ran, (JobState::Exited(0), "value\n".into(), "oops\n".into()));
    assert_eq!(site.text("out/new/copy"), "input rows ");
    for command in ["cat diary", "touch new", "touch data/new", "cat planted/id"] {
        assert_eq!(site.guest(command).await.0, JobState::Exited(1), "{command}");
    }
    assert!(!site.path("~/.ssh/made").exists());
}

async fn a_guest_shares_no_cache_or_temp_folder_with_commands(site: Site) {
    let marks = "$TMPDIR/mark $XDG_CONFIG_HOME/mark";
    site.ok(&format!("mkdir -p $XDG_CONFIG_HOME; touch {marks}")).await;
    let (state, output, _) = site.guest(&format!("ls {marks}")).await;
    assert_eq!((state, output.as_str()), (JobState::Exited(2), ""));
}

async fn installed_folders_are_read_but_not_written(mut site: Site) {
    site.put("~/.pawl/skills/tea/guide", "steep");
    site.put("~/.pawl/skills/other/guide", SECRET);
    site.link("~/.pawl/skills/link", "~/.pawl");
    site.confinement.read =
        ["tea", "link", "tea/../.."].map(|name| site.path("~/.pawl/skills").join(name)).into();
    for workspace in [site.workspace.clone(), site.path("~/")] {
        site.workspace = workspace;
        assert_eq!(site.ok("cat ~/.pawl/skills/tea/guide").await, "steep");
        site.refused(&[
            "echo x >> ~/.pawl/skills/tea/guide",
            "touch ~/.pawl/skills/tea/new",
            "cat ~/.pawl/skills/other/guide",
            "cat ~/.pawl/config.toml",
        ])
        .await;
    }
}

fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

async fn a_confined_program_keeps_its_streams_and_its_exit_code(site: Site) {
    let key = site.path("~/.ssh/id");
    let script = format!("read line; echo $0 $line $GIVEN; cat > rest; cat {}; exit 7", key.display());
    let mut child = site.program(&script).spawn().unwrap();

    child.stdin.as_mut().unwrap().write_all(b"asked\nmore").unwrap();
    assert_eq!(first_line(&mut child), "it's $a word asked value");
    let output = child.wait_with_output().unwrap();

    assert_eq!((output.status.code(), site.text("rest").as_str()), (Some(7), "more"));
    assert!(String::from_utf8(output.stderr).unwrap().contains("No such file"));
}

async fn a_confined_program_reaches_only_its_hosts(mut site: Site) {
    let [allowed, other] = [Server::start(), Server::start()];
    site.hosts.allowed = vec![allowed.address.to_string()];
    let script = format!("curl -sf --noproxy '' http://{}/ http://{}/", allowed.address, other.address);

    assert_eq!(site.program(&script).output().unwrap().stdout, b"hello");
    assert!(other.requests().is_empty());
}

const HOLDING: &str = "exec 9> held; flock 9; setsid sleep 600 & echo up; exec sleep 600";

async fn a_confined_program_ends_with_its_keeper(site: Site) {
    let mut child = site.program(HOLDING).spawn().unwrap();
    assert_eq!(first_line(&mut child), "up");
    child.kill().unwrap();
    child.wait().unwrap();
    File::open(site.path("held")).unwrap().lock().unwrap();
}

/// The parent is this test in a process of its own, which leaves once the program is up.
async fn a_confined_program_ends_with_its_parent(mut site: Site) {
    const WORKSPACE: &str = "WORKSPACE_OF_THE_PROGRAM";
    if let Some(workspace) = std::env::var_os(WORKSPACE) {
        site.workspace = workspace.into();
        site.confinement.pawl_home = site.workspace.with_file_name(".pawl");
        return assert_eq!(first_line(&mut site.program(HOLDING).spawn().unwrap()), "up");
    }
    let mut parent = std::process::Command::new("/proc/self/exe");
    parent.args(["--exact", "confined::a_confined_program_ends_with_its_parent::full"]);
    assert!(parent.env(WORKSPACE, &site.workspace).output().unwrap().status.success());
    File::open(site.path("held")).unwrap().lock().unwrap();
}
