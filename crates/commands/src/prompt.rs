//! The text of a task: the words on the command line, then whatever is piped in.

use std::{
    io::{self, IsTerminal, Read},
    os::{fd::AsFd, unix::fs::FileTypeExt},
    sync::mpsc,
    time::Duration,
};

use pawl_agent::{Error, Task, internal::text};

use crate::terminal;

/// How long piped input may take before pawl says what it is waiting for.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn read(words: &[String]) -> Result<String, Error> {
    let typed = if words == ["-"] { String::new() } else { words.join(" ") };
    let piped = piped().map_err(|error| Error::usage(format!("can't read the piped input: {error}")))?;
    if piped.len() > Task::MAX_PROMPT {
        let limit = Task::MAX_PROMPT >> 20;
        return Err(Error::usage(format!(
            "the piped input is over {limit} MiB; save it and ask pawl to read the file"
        )));
    }
    let piped = text::decode(&piped);
    let parts = [typed.as_str(), piped.trim_end()];
    Ok(parts.into_iter().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n\n"))
}

fn piped() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(bytes);
    }
    let kind = std::fs::File::from(stdin.as_fd().try_clone_to_owned()?).metadata()?.file_type();
    let (_reading, read) = mpsc::channel::<()>();
    if kind.is_fifo() || kind.is_socket() {
        std::thread::spawn(move || {
            if read.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                terminal::say("pawl: waiting for piped input to end; if there is none, add `< /dev/null`");
            }
        });
    }
    stdin.take(Task::MAX_PROMPT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The JSON in a `--schema` file.
pub fn schema(path: &std::path::Path) -> Result<serde_json::Value, Error> {
    const MAX_KIB: u64 = 256;
    let unfit = |why: String| Error::usage(format!("can't use the schema {}: {why}", path.display()));
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take((MAX_KIB << 10) + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unfit(error.to_string()))? as u64 > MAX_KIB << 10 {
        return Err(unfit(format!("it is over {MAX_KIB} KiB")));
    }
    serde_json::from_str(&text::decode(&bytes)).map_err(|error| unfit(format!("it is not JSON ({error})")))
}
