//! Lays a release binary out for a quick start, as far as the linker in use can.
//!
//! The kernel maps code 64 KB at a time, so a run that calls functions all over the binary maps most of it.
//! `hot-code.txt`, which `scripts/hot-code.py` writes, names those that a run calls, and they go side by side.

use std::{collections::BTreeSet, env, fs, io, path::Path, process::Command};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("PROFILE") != "release" {
        return Ok(());
    }
    let (out, list) = (variable("OUT_DIR"), Path::new(&variable("CARGO_MANIFEST_DIR")).join("hot-code.txt"));
    fs::write(format!("{out}/hot.ld"), script(&fs::read_to_string(&list)?))?;
    fs::write(format!("{out}/probe.rs"), "fn main() {}")?;
    let options = [
        vec![
            format!("-Wl,--symbol-ordering-file={}", list.display()),
            "-Wl,--no-warn-symbol-ordering".into(),
        ],
        vec![format!("-Wl,-T,{out}/hot.ld")],
        // Relocations take a fiftieth of the room, where glibc is 2.36 or later.
        vec!["-Wl,-z,pack-relative-relocs".into()],
    ];
    for argument in options.iter().filter(|arguments| works(arguments, &out)).flatten() {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A name ends in a hash, which changes with the version, the features and the source of a build. So this gathers the
/// functions by the rest of their names, and with them all other instances of the generic ones.
fn script(list: &str) -> String {
    let stems = list.lines().filter_map(|name| Some(name.rsplit_once("17h")?.0));
    let patterns = BTreeSet::from_iter(stems.map(|stem| format!(".text.{stem}17h*\n")));
    format!("SECTIONS {{ .text.hot : {{ *(\n{}) }} }} INSERT BEFORE .text;\n", String::from_iter(patterns))
}

/// Whether a program that is linked with these arguments, and otherwise as pawl is, runs here.
fn works(arguments: &[String], out: &str) -> bool {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.current_dir(out).args(["probe.rs", "--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |mut command: Command| command.output().is_ok_and(|output| output.status.success());
    succeeds(rustc) && succeeds(Command::new(format!("{out}/probe")))
}
