//! The `pawl` binary. It holds no code, since this crate's optimisation level must be 3 for the link's sake, and at
//! that level the commands would take 7 MB more.

fn main() -> std::process::ExitCode {
    pawl_commands::main()
}
