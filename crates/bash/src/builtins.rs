//! Commands that change the shell, and those whose output can be told.

use pawl_core::policy::Doubt;

use crate::{
    Limit,
    expand::DECLARING,
    paths::resolve,
    syntax::assigned,
    value::{Arg, UNKNOWN, derived, letters, unescape_all, values},
    walk::Walk,
};

/// These take variables' names, and run a substitution in an index even if it is quoted.
const INDEXING: &[&str] = &["[[", "[", "test", "let", "read", "unset", "declare", "typeset", "local"];

impl Walk {
    pub fn variable(&self, name: &str) -> String {
        if let Some(value) = self.shell.variables.get(name) {
            return value.to_string();
        }
        match (name, &self.shell.arguments, name.parse::<usize>()) {
            ("HOME", ..) => self.places.home.clone(),
            ("PWD", ..) => self.shell.cwd.to_string(),
            ("IFS", ..) => " \t\n".into(),
            ("@" | "*", Some(args), _) => values(args).join(" "),
            (_, Some(args), Ok(number @ 1..)) => args.get(number - 1).map_or("", |arg| &arg.value).into(),
            _ => UNKNOWN.into(),
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        if !name.is_empty() {
            self.shell.variables.insert(name.into(), value.into());
        }
    }

    pub fn assign(&mut self, assignment: &str) -> Result<(), Limit> {
        let (Some(name), Some((target, value))) = (assigned(assignment), assignment.split_once('=')) else {
            return Ok(());
        };
        let before = if target.ends_with('+') { self.variable(name) } else { String::new() };
        let copied = before.len();
        // A long value is no path or command, and copying it for every `+=` would be slow.
        self.set(
            name,
            &if before.len() > 4096 { derived([&before, value].into_iter()) } else { before + value },
        );
        self.spend(copied)
    }

    /// What the command prints, if that can be told.
    pub fn builtin(
        &mut self,
        words: &[&str],
        args: &[Arg],
        input: &str,
    ) -> Result<(Option<String>, Option<Doubt>), Limit> {
        let name = words[0];
        let operands: Vec<_> =
            words[1..].iter().copied().filter(|word| *word == "-" || !word.starts_with('-')).collect();
        let runs = |word: &&str| {
            word.split_once('[').is_some_and(|(_, index)| index.contains("$(") || index.contains('`'))
        };
        let indexes = INDEXING.contains(&name) || words.starts_with(&["printf", "-v"]);
        let doubt = (indexes && words.iter().any(runs)).then_some(Doubt::Opaque);
        let output = match (name, &operands[..]) {
            ("echo", _) => {
                let is_option = |word: &&&str| {
                    !letters(word).is_empty() && letters(word).trim_matches(['n', 'e', 'E']).is_empty()
                };
                let (options, text) = words[1..].split_at(words[1..].iter().take_while(is_option).count());
                let (options, text) = (options.concat(), text.join(" "));
                let text = if options.contains('e') { unescape_all(&text) } else { text };
                Some(text + if options.contains('n') { "" } else { "\n" })
            }
            ("printf", _) => match &words[1..] {
                ["-v", name, format, rest @ ..] => {
                    let text = self.printf(format, rest)?;
                    self.set(name, &text);
                    Some(String::new())
                }
                ["--", format, rest @ ..] | [format, rest @ ..] => Some(self.printf(format, rest)?),
                [] => None,
            },
            ("tee", _) | ("cat", [] | ["-"]) => Some(input.into()),
            ("cat", [_]) => args.iter().find_map(|arg| arg.content.clone()),
            ("pwd", _) => Some(format!("{}\n", self.shell.cwd)),
            ("ls", []) => Some("*\n".into()),
            ("realpath" | "readlink", [path]) => Some(resolve(&self.shell.cwd, path)),
            ("dirname", [path]) => Some(match path.trim_end_matches('/').rsplit_once('/') {
                Some((folder, _)) => format!("{folder}/"),
                None => if crate::value::is_known(path) { "." } else { UNKNOWN }.into(),
            }),
            ("which" | "command", [program]) => Some(program.to_string()),
            _ => self.change(words, &operands, args, input)?.then(String::new),
        };
        Ok((output, doubt))
    }

    /// Applies the command if it is one that changes the shell.
    fn change(
        &mut self,
        words: &[&str],
        operands: &[&str],
        args: &[Arg],
        input: &str,
    ) -> Result<bool, Limit> {
        match words[0] {
            "cd" | "pushd" | "popd" => {
                let target = match (words[0], operands.first()) {
                    ("popd", _) => {
                        self.shell.pushed.pop().map_or(UNKNOWN.into(), |folder| folder.to_string())
                    }
                    (_, None) => self.variable("HOME"),
                    (_, Some(&"-")) => self.variable("OLDPWD"),
                    (_, Some(folder)) => folder.to_string(),
                };
                self.spend(target.len())?;
                let target = Some(resolve(&self.shell.cwd, &target)).filter(|path| path.len() <= 4096);
                let before =
                    std::mem::replace(&mut self.shell.cwd, target.as_deref().unwrap_or(UNKNOWN).into());
                self.set("OLDPWD", &before);
                self.shell.pushed.extend((words[0] == "pushd").then_some(before));
            }
            "unset" => operands.iter().for_each(|name| self.set(name, "")),
            "read" => {
                let line = input.lines().next().filter(|_| operands.len() == 1);
                let value = line.map_or_else(|| derived([input].into_iter()), String::from);
                operands.iter().for_each(|name| self.set(name, &value));
            }
            "set" if words.get(1) == Some(&"--") => self.shell.arguments = Some(args[1..].into()),
            "shift" => self.shell.arguments = None,
            "set" | "true" | ":" => {}
            name if DECLARING.contains(&name) => {
                operands.iter().try_for_each(|operand| self.assign(operand))?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Every conversion is taken as `%s`.
    fn printf(&mut self, format: &str, mut rest: &[&str]) -> Result<String, Limit> {
        let (format, mut text) = (unescape_all(format), String::new());
        loop {
            self.spend(format.len())?;
            let (mut chars, before) = (format.chars(), rest.len());
            while let Some(c) = chars.next() {
                if c != '%' || chars.find(|c| c.is_alphabetic() || *c == '%') == Some('%') {
                    text.push(c);
                } else {
                    text += rest.split_off_first().unwrap_or(&"");
                }
            }
            if rest.is_empty() || rest.len() == before {
                return Ok(text);
            }
        }
    }
}
