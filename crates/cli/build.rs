//! Lays a release binary out for a quick start, as far as the linker in use can.
//!
//! The kernel maps a program 64 KB at a time, so a run that touches it all over maps most of it. `hot-code.txt`, which
//! `scripts/hot-code.py` writes, names the sections that a run touches, and they go side by side.

use std::{collections::BTreeSet, env, fs, io, process::Command};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    println!("cargo::rerun-if-env-changed=PAWL_PIE");
    println!("cargo::rerun-if-env-changed=PAWL_STATIC");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("PROFILE") != "release" {
        return Ok(());
    }
    let (out, list) = (variable("OUT_DIR"), fs::read_to_string("hot-code.txt")?);
    let [code, constants, pointers] = [".text.", ".rodata.", ".data.rel.ro."]
        .map(|kind| String::from_iter(list.split_inclusive('\n').filter(|name| name.starts_with(kind))));
    let scripts = [
        format!("SECTIONS {{ .text.hot : {{ *({code}) *({}) }} }} INSERT BEFORE .text;", stems(&code)),
        format!("SECTIONS {{ .rodata.hot : {{ *({constants}) }} }} INSERT BEFORE .rodata;"),
        // Under another name, it would stay writable.
        format!("OVERWRITE_SECTIONS {{ .data.rel.ro : {{ *({pointers}) *(.data.rel.ro .data.rel.ro.*) }} }}"),
    ];
    let mut options = Vec::new();
    for (number, script) in scripts.iter().enumerate() {
        fs::write(format!("{out}/{number}.ld"), script)?;
        options.push(vec![format!("-Wl,-T,{out}/{number}.ld")]);
    }
    options.push(if variable("PAWL_PIE").is_empty() {
        // At a random address, each start would first rewrite 2 MB of pointers. This one is no multiple of 2 MB, so
        // that the kernel maps no huge pages of it.
        vec!["-no-pie".into(), "-Wl,--image-base=0x210000".into()]
    } else {
        // Relocations take a fiftieth of the room, where glibc is 2.36 or later.
        vec!["-Wl,-z,pack-relative-relocs".into()]
    });
    if variable("PAWL_STATIC").is_empty() {
        // The unwinder, which is otherwise one more library to load. A static link has it already.
        options.push(vec!["-Wl,--whole-archive,-lgcc_eh,--no-whole-archive".into()]);
    }
    fs::write(format!("{out}/probe.rs"), "fn main() {}")?;
    for argument in options.iter().filter(|arguments| works(arguments, &out)).flatten() {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A name ends in a hash, which changes with the version, the features and the compiler. So this gathers the
/// functions by the rest of their names, and with them all other instances of the generic ones.
fn stems(code: &str) -> String {
    let stems = code.lines().filter_map(|name| Some(format!("{}17h*\n", name.rsplit_once("17h")?.0)));
    String::from_iter(BTreeSet::from_iter(stems))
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
