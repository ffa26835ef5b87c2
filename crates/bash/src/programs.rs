//! One command: its subject, and the scripts and commands that it runs in turn.

use pawl_core::policy::{Doubt, Text};

use crate::{
    Command, Limit, MAX_DEPTH, danger, git,
    paths::resolve,
    value::{Arg, DOWNLOADED, UNKNOWN, derived, is_known, join, letters, readable, values},
    walk::{Walk, worse},
    wrappers::unwrap,
};

const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh"];
const INTERPRETERS: &[&str] = &["python", "pypy", "perl", "ruby", "node", "nodejs", "php", "lua", "pwsh"];
const DOWNLOADERS: &[&str] = &["curl", "wget", "fetch", "http", "https", "xh", "aria2c", "nc", "ncat"];
const STANDARD_INPUT: &[&str] = &["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"];

/// What a command prints, and what is wrong with it.
pub type Outcome = (String, Option<Doubt>);

impl Walk {
    /// Notes the command `args`, which is not empty. `bare` says that it has no assignment and no expansion.
    pub fn run(
        &mut self,
        text: String,
        mut args: Vec<Arg>,
        input: &str,
        bare: bool,
    ) -> Result<String, Limit> {
        let mut plain = bare
            && input.is_empty()
            && *self.shell.cwd == self.places.workspace
            && args.iter().all(|arg| arg.literal)
            && !args[0].value.contains('/');
        let (mut aliases, mut doubt, mut outer) = (Vec::new(), None, None);
        for wrappers in 0.. {
            // Any argument may be resolved as a path.
            let each = 64 + self.shell.cwd.len();
            self.spend(args.iter().map(|arg| each + 4 * arg.value.len()).sum::<usize>() + input.len())?;
            aliases.extend(forms(&args));
            if !args[0].literal || !is_known(&args[0].value) {
                doubt = Some(Doubt::Opaque);
            }
            let Some(inner) = unwrap(&args, input).transpose()? else { break };
            if wrappers == MAX_DEPTH {
                return Err(Limit::Depth);
            }
            if !matches!(args[0].program(), "command" | "builtin") && outer.is_none() {
                outer = Some(self.subshell(|walk| Ok(walk.shell.clone()))?);
            }
            if let Some(folder) = inner.folder {
                self.shell.cwd = resolve(&self.shell.cwd, &folder).into();
            }
            inner.assignments.iter().try_for_each(|assignment| self.assign(assignment))?;
            if !inner.certain || inner.args.is_empty() {
                doubt = Some(Doubt::Opaque);
            }
            plain = false;
            if inner.args.is_empty() {
                break;
            }
            args = inner.args;
        }
        self.note_start(&args);
        let mut words = values(&args);
        words[0] = args[0].program();
        let danger = danger::of(&words, &args[1..], input, &self.shell.cwd, &self.places).map(Doubt::Danger);
        let (output, more) = self.deeper(|walk| walk.program(&words, &args, input))?;
        if let Some(outer) = outer {
            self.shell = outer;
        }
        aliases.dedup();
        aliases.retain(|alias| *alias != text);
        let subject = Text { text, aliases, doubt: worse(danger, worse(more, doubt)), ..Text::default() };
        self.note(Command { subject, words: words.into_iter().map(readable).collect(), plain });
        self.spend(output.len())?;
        Ok(output)
    }

    fn program(&mut self, words: &[&str], args: &[Arg], input: &str) -> Result<Outcome, Limit> {
        let (name, rest) = (words[0], &args[1..]);
        let given = rest.iter().filter_map(|arg| arg.content.as_deref()).chain(words.iter().copied());
        let unknown = derived(given.chain([input]));
        Ok(match name {
            _ if args[0].value.starts_with(DOWNLOADED) => (unknown, Some(runs_download())),
            _ if DOWNLOADERS.contains(&name) => (DOWNLOADED.into(), None),
            _ if SHELLS.contains(&name) => self.subshell(|walk| walk.shell_program(rest, input))?,
            "su" | "runuser" | "script" => {
                let sets = |word: &&str| letters(word).ends_with('c') || *word == "--command";
                match words.iter().skip_while(|word| !sets(word)).nth(1) {
                    Some(script) => self.subshell(|walk| walk.evaluate(script, input))?,
                    None if input.is_empty() => (unknown, None),
                    None => self.subshell(|walk| walk.evaluate(input, ""))?,
                }
            }
            "source" | "." => self.script_file(rest.first(), input)?,
            "eval" => {
                self.evaluate(&words[1 + usize::from(words.get(1) == Some(&"--"))..].join(" "), input)?
            }
            "trap" => match words[1..].iter().find(|word| **word != "--") {
                Some(action) if words.len() > 2 && !action.starts_with('-') => {
                    (String::new(), self.subshell(|walk| walk.evaluate(action, ""))?.1)
                }
                _ => (unknown, None),
            },
            "alias" => {
                for (_, script) in words.iter().filter_map(|word| word.split_once('=')) {
                    self.subshell(|walk| walk.evaluate(script, ""))?;
                }
                (unknown, Some(Doubt::Opaque))
            }
            "find" => self.find(rest)?,
            "git" => match (git::inline_alias(words), git::split(words).1) {
                (Some(script), _) => {
                    (self.subshell(|walk| walk.evaluate(&script, input))?.0, Some(Doubt::Opaque))
                }
                (None, ["rev-parse", "--show-toplevel"])
                    if self.shell.cwd.starts_with(&self.places.workspace) =>
                {
                    (self.places.workspace.clone(), None)
                }
                (None, [subcommand, ..]) if !is_known(subcommand) => (unknown, Some(Doubt::Opaque)),
                (None, _) => (unknown, None),
            },
            _ if INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) => {
                (unknown, interpreted(rest, input).starts_with(DOWNLOADED).then(runs_download))
            }
            _ => {
                let (output, doubt) = self.builtin(words, rest, input)?;
                (output.unwrap_or(unknown), doubt)
            }
        })
    }

    fn evaluate(&mut self, script: &str, input: &str) -> Result<Outcome, Limit> {
        let doubt = if script.contains(DOWNLOADED) {
            Some(runs_download())
        } else {
            (!is_known(script)).then_some(Doubt::Opaque)
        };
        if matches!(script.trim(), UNKNOWN | DOWNLOADED) {
            return Ok((script.into(), doubt));
        }
        Ok((self.source(script, input)?, doubt))
    }

    fn shell_program(&mut self, args: &[Arg], input: &str) -> Result<Outcome, Limit> {
        let (mut at, mut flags) = (0, String::new());
        while let Some(word) = args.get(at).map(|arg| &arg.value).filter(|word| word.starts_with(['-', '+']))
        {
            flags += letters(word);
            let valued = !word.starts_with("--") && word.contains(['o', 'O']);
            at += 1 + usize::from(valued || matches!(&word[..], "--rcfile" | "--init-file"));
        }
        let operands = args.get(at..).unwrap_or_default();
        match operands.first() {
            _ if flags.contains('n') && !flags.contains('i') => Ok((UNKNOWN.into(), None)),
            Some(script) if flags.contains('c') => {
                self.shell.arguments = Some(operands.get(2..).unwrap_or_default().into());
                self.set("0", operands.get(1).map_or(UNKNOWN, |name| &name.value));
                self.evaluate(&script.value, input)
            }
            file if flags.contains('s') || file.is_none() => {
                self.shell.arguments = Some(operands.into());
                self.script_file(None, input)
            }
            file => self.script_file(file, input),
        }
    }

    /// A script in a file is a program like any other, and is not looked into.
    fn script_file(&mut self, file: Option<&Arg>, input: &str) -> Result<Outcome, Limit> {
        match file.filter(|file| !STANDARD_INPUT.contains(&file.value.as_str())) {
            None => self.evaluate(input, ""),
            Some(Arg { content: Some(script), .. }) => self.evaluate(script, input),
            Some(file) => {
                Ok((derived([input].into_iter()), (!is_known(&file.value)).then_some(Doubt::Opaque)))
            }
        }
    }
}

fn runs_download() -> Doubt {
    Doubt::Danger("runs a downloaded script".into())
}

/// The program that an interpreter is given other than in a file.
fn interpreted<'a>(args: &'a [Arg], input: &'a str) -> &'a str {
    for (at, arg) in args.iter().enumerate() {
        let word = arg.value.as_str();
        if STANDARD_INPUT.contains(&word) {
            break;
        }
        if !word.starts_with('-') {
            return arg.content.as_deref().unwrap_or_default();
        }
        if letters(word).contains(['c', 'e', 'm', 'p', 'r']) || word.starts_with("--eval") {
            return args.get(at + 1).map_or("", |code| &code.value);
        }
    }
    input
}

/// The ways in which a `deny` rule may be written for this command.
fn forms(args: &[Arg]) -> Vec<String> {
    let mut words = values(args);
    let mut forms = vec![join(&words)];
    words[0] = args[0].program();
    forms.extend([join(&words), words.join(" ")]);
    if words[0] == "git" {
        forms.push(format!("git {}", join(git::split(&words).1)));
    }
    forms.iter().map(|form| readable(form)).collect()
}
