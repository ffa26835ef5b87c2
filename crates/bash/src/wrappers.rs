//! Programs that run the command in their arguments.

use crate::{
    Limit, MAX_BYTES,
    syntax::assigned,
    value::{Arg, UNKNOWN, is_known, join, letters, values},
};

/// The name, the options that take a value (letters, then long ones), and how many operands come first.
const WRAPPERS: &[(&str, &str, &[&str], usize)] = &[
    ("builtin", "", &[], 0),
    ("busybox", "", &[], 0),
    ("caffeinate", "tw", &[], 0),
    ("chroot", "", &["--userspec", "--groups"], 1),
    ("chrt", "", &[], 1),
    ("command", "", &[], 0),
    ("doas", "uC", &[], 0),
    ("env", "uCSa", &["--unset", "--chdir", "--split-string", "--argv0"], 0),
    ("exec", "a", &[], 0),
    ("fakeroot", "is", &[], 0),
    ("flock", "wE", &["--timeout", "--wait", "--conflict-exit-code"], 1),
    ("ionice", "cn", &["--class", "--classdata"], 0),
    ("nice", "n", &["--adjustment"], 0),
    ("nohup", "", &[], 0),
    ("setsid", "", &[], 0),
    ("stdbuf", "ioe", &["--input", "--output", "--error"], 0),
    ("strace", "eEopsuP", &[], 0),
    ("sudo", "ugCDhpRrTtU", &["--user", "--group", "--chdir", "--host", "--prompt", "--role", "--type"], 0),
    ("taskset", "", &[], 1),
    ("time", "fo", &["--format", "--output"], 0),
    ("timeout", "ks", &["--kill-after", "--signal"], 1),
    ("toybox", "", &[], 0),
    ("unbuffer", "", &[], 0),
    ("unshare", "SGRw", &[], 0),
    ("watch", "n", &["--interval"], 0),
    ("xargs", "adEILnPs", &["--arg-file", "--delimiter", "--max-args", "--max-procs", "--max-chars"], 0),
    ("xvfb-run", "efnpsw", &[], 0),
];

pub struct Wrapped {
    pub args: Vec<Arg>,
    /// The folder that the wrapper changes to.
    pub folder: Option<String>,
    pub assignments: Vec<String>,
    /// Whether the wrapper's own arguments are known, and so where the command starts.
    pub certain: bool,
}

/// `None` if `args` is no wrapper with a command, and an error if the command is over [`MAX_BYTES`].
pub fn unwrap(args: &[Arg], input: &str) -> Option<Result<Wrapped, Limit>> {
    let &(name, valued, long, operands) = WRAPPERS.iter().find(|(name, ..)| *name == args[0].program())?;
    let (mut at, mut options) = (1, Vec::new());
    while let Some(word) = args.get(at).map(|arg| arg.value.as_str()).filter(|word| word.starts_with('-')) {
        at += 1;
        if word == "--" {
            break;
        }
        let (option, attached) = match letters(word).char_indices().find(|(_, c)| valued.contains(*c)) {
            Some((at, _)) => (&word[at + 1..at + 2], Some(&word[at + 2..]).filter(|rest| !rest.is_empty())),
            None => word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value))),
        };
        let full = long.iter().copied().find(|full| option.len() > 2 && full.starts_with(option));
        let takes_next = attached.is_none() && (full.is_some() || !option.starts_with('-'));
        let value = if takes_next { Some(args.get(at)?.value.as_str()) } else { attached };
        at += usize::from(takes_next);
        options.push((full.unwrap_or(option), value));
    }
    let option =
        |names: &[&str]| options.iter().find(|(name, _)| names.contains(name)).map(|(_, value)| *value);
    if name == "command" && options.iter().any(|(option, _)| option.contains(['v', 'V'])) {
        return None;
    }
    let rest = args.get(at + operands..)?;
    let (assignments, rest) =
        rest.split_at(rest.iter().take_while(|arg| assigned(&arg.value).is_some()).count());
    let text = |args: &[Arg]| args.iter().map(|arg| arg.value.clone()).collect::<Vec<_>>();
    let script = |text: String| {
        ["sh".into(), "-c".into(), text].map(|value| Arg { value, literal: true, ..Arg::default() }).to_vec()
    };
    let inner = match (name, option(&["S", "--split-string"]).flatten()) {
        ("env", Some(split)) => script(format!("env {split} {}", join(&values(rest)))),
        _ if rest.is_empty() => return None,
        ("watch", _) => script(text(rest).join(" ")),
        ("flock", _) if matches!(&rest[0].value[..], "-c" | "--command") => {
            script(rest.get(1)?.value.clone())
        }
        ("xargs", _) => {
            let mark = option(&["I", "-i", "--replace"]).map(|mark| mark.unwrap_or("{}"));
            let from_file = option(&["a", "--arg-file"]).is_some();
            match xargs(rest, mark, if from_file { UNKNOWN } else { input }) {
                Ok(args) => args,
                Err(limit) => return Some(Err(limit)),
            }
        }
        _ => rest.to_vec(),
    };
    let folder = match name {
        "env" => option(&["C", "--chdir"]),
        "sudo" => option(&["D", "--chdir"]),
        _ => None,
    };
    Some(Ok(Wrapped {
        args: inner,
        folder: folder.flatten().map(String::from),
        assignments: text(assignments),
        certain: args[..at + operands].iter().all(|arg| is_known(&arg.value)),
    }))
}

fn xargs(command: &[Arg], mark: Option<&str>, input: &str) -> Result<Vec<Arg>, Limit> {
    let items = input.split([' ', '\t', '\n', '\0']).filter(|item| !item.is_empty());
    // What `ls` prints stands as `*`.
    let item = |value: String| Arg { glob: value.contains('*'), ..Arg::computed(value) };
    let Some(mark) = mark.filter(|mark| !mark.is_empty()) else {
        return Ok(command.iter().cloned().chain(items.map(|text| item(text.into()))).collect());
    };
    let (mut args, mut size) = (Vec::new(), 0);
    let each = input.len() + 64 * items.clone().count();
    for arg in command {
        let marks = arg.value.matches(mark).count();
        size += marks * each;
        if size > MAX_BYTES {
            return Err(Limit::Work);
        }
        match marks {
            0 => args.push(arg.clone()),
            _ if arg.value == mark => args.extend(items.clone().map(|text| item(text.into()))),
            _ => args.push(item(arg.value.replace(mark, input.replace('\n', " ").trim()))),
        }
    }
    Ok(args)
}
