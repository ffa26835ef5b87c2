//! The process that a script runs in, so that none can crash pawl, hang it or use up its memory.
//!
//! Invariant: by the time a script runs, the process has no variables, can open no file or socket, and leaves when
//! pawl does.

use std::{
    env,
    io::{self, BufRead, Read, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    process,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{
    lua,
    order::{Ending, Language, Message, Order},
    replay::Replay,
    rhai, wasm,
};

pub const NAME: &str = "pawl-script";

const STACK: u64 = 64 << 20;
/// For the program's own data and the interpreter.
const OVERHEAD: u64 = 64 << 20;
/// How many times its size the order and the source may take up once they are parsed and compiled.
const GROWTH: u64 = 8;

static OPTED_IN: AtomicBool = AtomicBool::new(false);

pub fn is_opted_in() -> bool {
    OPTED_IN.load(Ordering::Relaxed)
}

/// Call this at the top of `main`. It returns unless this process was started to run a script.
pub fn run_script_if_asked() {
    if env::args_os().next().is_none_or(|name| name != NAME) {
        return OPTED_IN.store(true, Ordering::Relaxed);
    }
    match serve() {
        Ok(()) => process::exit(1),
        Err(error) => end(Ending::Failed(format!("its process can't be set up ({error})"))),
    }
}

/// Returns once pawl has gone.
fn serve() -> io::Result<()> {
    let (mut input, mut line, mut source) = (io::stdin().lock(), Vec::new(), Vec::new());
    let length = input.read_until(b'\n', &mut line)? as u64;
    let order: Order = serde_json::from_slice(&std::mem::take(&mut line))?;
    input.by_ref().take(order.source).read_to_end(&mut source)?;
    let data = order.memory + STACK + OVERHEAD + GROWTH * (length + order.source);
    // The soft limit on time sends a signal of its own, and the hard one a second later kills.
    let limits = [
        (Resource::Data, data, data),
        (Resource::Cpu, order.seconds + 1, order.seconds + 2),
        (Resource::Core, 0, 0),
        (Resource::Nofile, 0, 0),
    ];
    for (resource, soft, hard) in limits {
        let most = getrlimit(resource).maximum.unwrap_or(u64::MAX);
        setrlimit(resource, Rlimit { current: Some(soft.min(most)), maximum: Some(hard.min(most)) })?;
    }
    thread::Builder::new().stack_size(STACK as usize).spawn(move || {
        let replay = Arc::new(Replay::new(order));
        let run = match replay.order.language {
            Language::Lua => lua::run,
            Language::Rhai => rhai::run,
            Language::Wasm => wasm::run,
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&source, &replay)));
        replay.finish(outcome.unwrap_or_else(|_| Err("its interpreter broke down".into())))
    })?;
    io::copy(&mut input, &mut io::sink()).map(drop)
}

pub fn say(message: &Message) {
    let mut output = io::BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer(&mut output, message).map_err(io::Error::from);
    if written.and_then(|()| output.write_all(b"\n")).and_then(|()| output.flush()).is_err() {
        process::exit(1);
    }
}

/// No script can catch this.
pub fn end(ending: Ending) -> ! {
    say(&Message::End(ending));
    process::exit(0)
}
