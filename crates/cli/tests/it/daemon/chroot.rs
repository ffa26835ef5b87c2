//! The static binary, with nothing else on its file system.

use std::process::{Command, Stdio};

use super::*;
use crate::harness::{Ran, binary};

#[test]
#[ignore = "needs the static binary, which scripts/check-install gives it"]
fn the_static_binary_runs_a_task_and_serves_the_ui_in_an_empty_chroot() {
    let model = FakeModel::serve([
        calls("c1", "write", json!({ "path": "hello.txt", "content": "hi" })),
        says("done"),
    ]);
    let root = tempfile::TempDir::new().unwrap();
    fs::copy(binary(), root.path().join("pawl")).unwrap();
    fs::create_dir(root.path().join("work")).unwrap();
    let inside = |arguments: &[&str]| {
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "--wd", "/work", "--root"])
            .arg(root.path())
            .arg("/pawl")
            .args(arguments);
        command.env_clear().envs([("PATH", "/usr/bin:/bin"), ("HOME", "/home")]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };

    let ran =
        Ran::from(inside(&["run", "--model", "openai-compatible/m", "--base-url", &model.url(), "greet"]));
    assert_eq!(ran.exits(0).stdout, "done\n");
    assert_eq!(fs::read_to_string(root.path().join("work/hello.txt")).unwrap(), "hi");

    let mut child = inside(&["serve", "--bind", "127.0.0.1:0"]);
    let (mut printed, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    printed.read_line(&mut line).unwrap();
    let admin = Client::new(line.trim().rsplit(':').next().unwrap().parse().unwrap(), "");
    let served = Served { pawl: TestPawl::bare(), child, printed, admin };
    assert!(served.get("/app.js").is(200).body.contains("Sign in to pawl"));
}
