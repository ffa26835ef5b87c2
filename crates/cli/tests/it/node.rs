//! The Node packages of the protocols' makers.
//!
//! `scripts/install-mcp` provides them. Without it their tests say so and pass, unless `PAWL_TEST_SERVERS` is set.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use crate::harness::TestPawl;

const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/mcp");

/// Node and this script of `package`, if they are installed.
pub fn installed(package: &str, script: &str) -> Option<[String; 2]> {
    let script = format!("{FOLDER}/node_modules/{package}/{script}");
    if !Path::new(&script).exists() {
        let note = format!("skipped the test of the real {package}: run scripts/install-mcp");
        assert!(std::env::var_os("PAWL_TEST_SERVERS").is_none(), "{note}");
        // Unlike `eprintln!`, this is shown when the test passes.
        std::io::stderr().write_all(format!("{note}\n").as_bytes()).unwrap();
        return None;
    }
    Some([format!("{FOLDER}/node/bin/node"), script])
}

pub fn command([node, script]: &[String; 2], pawl: &TestPawl) -> Command {
    let mut command = Command::new(node);
    command.arg(script).current_dir(&pawl.work).env_clear().env("HOME", pawl.user_home());
    command.env("PATH", "/usr/local/bin:/usr/bin:/bin").stdin(Stdio::null());
    command
}
