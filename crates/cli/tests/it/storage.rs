//! A home that is full, read-only, damaged or too new: a clear error, no effect, and nothing destroyed.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use pawl_testkit::model::{FakeModel, Scripted, calls, says};
use rustix::process::geteuid;
use serde_json::json;

use crate::harness::{Ran, TestPawl};

const RUN: &[&str] = &["run", "--session", "s1", "go"];
const COMMANDS: [&[&str]; 5] = [
    RUN,
    &["resume", "s1"],
    &["tools", "call", "--session", "s1", "shell", r#"{"command": "echo direct >> log"}"#],
    &["sessions", "show", "s1"],
    &["verify"],
];

/// Adds `word` to the file `log`, prints it and `filler` bytes more, and exits with 7.
fn logs(word: &str, filler: usize) -> Scripted {
    let command = format!("echo {word} | tee -a log; yes | tr '\\n' ' ' | head -c {filler}; exit 7");
    calls(word, "shell", json!({ "command": command }))
}

/// A home with one finished run. The model answers the next request with a command.
fn used_home() -> (FakeModel, TestPawl) {
    let model = FakeModel::serve([says("kept"), logs("ran", 0), says("done")]);
    let pawl = TestPawl::new(&model);
    pawl.run(RUN).exits(0);
    (model, pawl)
}

fn database(pawl: &TestPawl) -> PathBuf {
    pawl.home.join("pawl.db")
}

#[track_caller]
fn refused(ran: Ran, file: &Path, mend: &str) {
    assert!(!ran.exits(1).says(file.to_str().unwrap()).says(mend).stderr.contains("panicked"));
}

#[track_caller]
fn nothing_happened(model: &FakeModel, pawl: &TestPawl, before: &[u8]) {
    assert_eq!((model.requests().len(), pawl.read("log")), (1, String::new()));
    assert!(fs::read(database(pawl)).unwrap() == before, "the database has changed");
}

#[track_caller]
fn goes_on(model: &FakeModel, pawl: &TestPawl) {
    assert_eq!(pawl.run(RUN).exits(0).stdout, "done\n");
    assert!(model.last_request().text().contains("kept"));
    pawl.run(&["verify"]).exits(0);
}

/// The same arguments, folder and variables, for another program.
fn instead(mut other: Command, command: &Command) -> Ran {
    other.args(command.get_args()).current_dir(command.get_current_dir().unwrap()).env_clear();
    other.envs(command.get_envs().map(|(name, value)| (name, value.unwrap())));
    other.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap().into()
}

/// Runs pawl so that no file can grow beyond `kib`. The write fails, as it does on a full disk.
fn with_room(pawl: &TestPawl, kib: u32, arguments: &[&str]) -> Ran {
    limited(pawl, &format!("trap '' XFSZ; ulimit -f {}", kib * 2), arguments)
}

fn limited(pawl: &TestPawl, limits: &str, arguments: &[&str]) -> Ran {
    let command = pawl.command(arguments);
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{limits}; exec \"$0\" \"$@\"")]).arg(command.get_program());
    instead(shell, &command)
}

#[test]
fn a_disk_that_is_full_from_the_start_refuses_the_run() {
    let (model, pawl) = used_home();
    let before = fs::read(database(&pawl)).unwrap();

    refused(with_room(&pawl, 0, RUN), &database(&pawl), "full");

    nothing_happened(&model, &pawl, &before);
    goes_on(&model, &pawl);
}

#[test]
fn a_file_size_limit_does_not_kill_pawl() {
    let (_model, pawl) = used_home();
    refused(limited(&pawl, "ulimit -f 0", RUN), &database(&pawl), "full");
}

#[test]
fn a_journal_that_could_not_be_created_is_created_once_there_is_room() {
    for kib in [0, 1, 4, 32] {
        let model = FakeModel::serve([says("done")]);
        let pawl = TestPawl::new(&model);
        refused(with_room(&pawl, kib, RUN), &database(&pawl), "full");
        assert_eq!(pawl.run(RUN).exits(0).stdout, "done\n");
    }
}

#[test]
fn wherever_the_disk_fills_the_run_goes_on_with_its_commands_real_results() {
    // Long enough that the disk can fill before the first command, too.
    let task = "go ".repeat(8000);
    let run = &["run", "--session", "s1", &task];
    let mut cut_short = std::collections::BTreeSet::new();
    for kib in (40..).step_by(8) {
        let steps = [says("kept"), logs("one", 9000), logs("two", 9000), says("done")];
        let model = FakeModel::script(move |request| {
            let step = if request.text().contains("kept") { 1 + request.tool_results().len() } else { 0 };
            steps[step].clone()
        });
        let pawl = TestPawl::new(&model);
        pawl.run(RUN).exits(0);

        let ran = with_room(&pawl, kib, run);
        if ran.code == 0 {
            break;
        }
        refused(ran, &database(&pawl), "full");
        let events = pawl.events("s1");
        let count = |kind: &str| events.iter().filter(|event| event["type"] == kind).count();
        let performed = pawl.read("log").lines().count();
        assert!(performed <= count("tool_started"), "a command ran without its intent at {kib} KiB");
        cut_short.insert((performed, count("tool_finished")));

        let accepted = count("input_received") == 2;
        assert_eq!(pawl.run(if accepted { &["resume", "s1"] } else { run }).exits(0).stdout, "done\n");

        assert_eq!(pawl.read("log"), "one\ntwo\n");
        for word in ["one", "two"] {
            let output = format!("{word}\n{}exit status 7", "y ".repeat(4500) + "\n");
            assert!(model.last_request().tool_result(word) == output, "{word} at {kib} KiB");
        }
        pawl.run(&["verify"]).exits(0);
    }
    // Commands performed, and results stored.
    assert_eq!(Vec::from_iter(cut_short), [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2)]);
}

fn set_modes(path: &Path, folder: u32, file: u32) {
    fs::set_permissions(path, Permissions::from_mode(if path.is_dir() { folder } else { file })).unwrap();
    for entry in fs::read_dir(path).into_iter().flatten() {
        set_modes(&entry.unwrap().path(), folder, file);
    }
}

/// Runs pawl as someone whom permissions bind, which root is not.
fn unprivileged(pawl: &TestPawl, arguments: &[&str]) -> Ran {
    const NOBODY: u32 = 65534;
    if !geteuid().is_root() {
        return pawl.run(arguments);
    }
    // The build folder may be closed to other users.
    let (command, root) = (pawl.command(arguments), pawl.work.parent().unwrap());
    let copy = root.join("pawl");
    if !copy.exists() {
        // In a process of its own: a file that this one held open for writing could not be run yet.
        assert!(Command::new("cp").arg(command.get_program()).arg(&copy).status().unwrap().success());
    }
    for path in [root, &copy, pawl.home.parent().unwrap()] {
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    set_modes(&pawl.work, 0o777, 0o666);
    let mut other = Command::new(copy);
    other.uid(NOBODY).gid(NOBODY);
    instead(other, &command)
}

#[test]
fn a_read_only_home_or_database_refuses_whatever_would_write() {
    for (folder, first_write) in [(0o555, "leases"), (0o777, "pawl.db")] {
        let (model, pawl) = used_home();
        let before = fs::read(database(&pawl)).unwrap();
        set_modes(&pawl.home, folder, 0o444);

        for arguments in [RUN, COMMANDS[2]] {
            refused(unprivileged(&pawl, arguments), &pawl.home.join(first_write), "writable");
        }

        set_modes(&pawl.home, 0o700, 0o600);
        nothing_happened(&model, &pawl, &before);
        goes_on(&model, &pawl);
    }
}

#[test]
fn a_read_only_home_without_a_journal_is_refused() {
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model);
    set_modes(&pawl.home, 0o555, 0o444);

    refused(unprivileged(&pawl, RUN), &database(&pawl), "writable");

    set_modes(&pawl.home, 0o700, 0o600);
    assert!(model.requests().is_empty());
}

/// Every command refuses the database as `spoil` leaves it, and the run goes on once it is restored.
#[track_caller]
fn check_spoiled(mend: &str, spoil: impl FnOnce(&TestPawl, Vec<u8>)) {
    let (model, pawl) = used_home();
    let sound = fs::read(database(&pawl)).unwrap();
    spoil(&pawl, sound.clone());
    let spoiled = fs::read(database(&pawl)).unwrap();

    for arguments in COMMANDS {
        refused(pawl.run(arguments), &database(&pawl), mend);
    }

    nothing_happened(&model, &pawl, &spoiled);
    fs::write(database(&pawl), sound).unwrap();
    goes_on(&model, &pawl);
}

#[test]
fn a_database_of_garbage_is_left_as_it_is() {
    for length in [2, 50, 50_000] {
        check_spoiled("backup", |pawl, _| fs::write(database(pawl), vec![b'x'; length]).unwrap());
    }
}

#[test]
fn a_truncated_database_is_left_as_it_is() {
    for length in [16, 100, 4096, 20_000] {
        check_spoiled("backup", |pawl, sound| fs::write(database(pawl), &sound[..length]).unwrap());
    }
}

#[test]
fn a_damaged_page_of_events_is_left_as_it_is() {
    check_spoiled("backup", |pawl, mut bytes| {
        let holds_reply = |page: &&mut [u8]| String::from_utf8_lossy(page).contains("model_replied");
        bytes.chunks_mut(4096).filter(holds_reply).for_each(|page| page.fill(0xaa));
        fs::write(database(pawl), bytes).unwrap();
    });
}

#[test]
fn a_garbled_event_is_named_with_its_file() {
    let (model, pawl) = used_home();
    pawl.sql("UPDATE events SET json = substr(json, 2) WHERE seq = 2");
    let before = fs::read(database(&pawl)).unwrap();

    refused(pawl.run(RUN).says("event 2 of session s1"), &database(&pawl), "backup");

    nothing_happened(&model, &pawl, &before);
}

#[test]
fn another_programs_database_is_left_as_it_is() {
    check_spoiled("Move it away", |pawl, _| {
        fs::remove_file(database(pawl)).unwrap();
        pawl.sql("CREATE TABLE events (name); INSERT INTO events VALUES ('picnic')");
    });
}

#[test]
fn a_database_of_a_newer_format_is_left_as_it_is() {
    check_spoiled("Upgrade pawl", |pawl, _| pawl.sql("PRAGMA user_version = 1000"));
}
