//! Goes through a script in order, keeping the folder and the variables, and notes each command.
//!
//! Every step takes the text on its standard input and gives the text that it prints, as far as those
//! are known. Every copy of a text is paid for from one budget, which bounds time and memory.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    rc::Rc,
};

use pawl_core::policy::{Doubt, Text};

use crate::{
    Command, Limit, MAX_BYTES, MAX_COMMANDS, MAX_DEPTH, Start, danger,
    expand::{is_literal, show, show_command},
    paths::{Places, resolve},
    syntax::{Kind, Redirect, Script, Statement, Word, is_assignment, parse},
    value::{Arg, EACH, UNKNOWN, is_known, readable},
};

const BUDGET: usize = 16 * MAX_BYTES;
/// What a step costs besides its text.
const STEP: usize = 256;
/// How often loops and functions are gone through again with known values.
const MAX_REPLAYS: usize = 512;

/// What a subshell's changes don't outlast.
#[derive(Clone, Default)]
pub struct Shell {
    pub cwd: Rc<str>,
    pub pushed: Vec<Rc<str>>,
    pub variables: BTreeMap<Rc<str>, Rc<str>>,
    /// `$1` and so on, where they are known.
    pub arguments: Option<Rc<[Arg]>>,
}

pub struct Walk {
    pub places: Places,
    pub shell: Shell,
    pub found: Vec<Command>,
    /// Kept only if it is there.
    pub starts: Option<Vec<Start>>,
    /// The file that the present statement reads.
    input_file: Option<String>,
    /// Where in `found` each text is, and the aliases that it has there.
    index: BTreeMap<String, (usize, BTreeSet<String>)>,
    functions: BTreeMap<String, Rc<Statement>>,
    depth: usize,
    spent: usize,
    replays: usize,
}

impl Walk {
    pub fn new(places: Places) -> Self {
        let shell = Shell { cwd: places.workspace.as_str().into(), ..Shell::default() };
        let (found, starts, input_file, index, functions) = Default::default();
        Self { places, shell, found, starts, input_file, index, functions, depth: 0, spent: 0, replays: 0 }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Limit> {
        self.spent = self.spent.saturating_add(bytes).saturating_add(STEP);
        if self.spent > BUDGET || self.found.len() > MAX_COMMANDS { Err(Limit::Work) } else { Ok(()) }
    }

    pub fn deeper<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T, Limit>) -> Result<T, Limit> {
        if self.depth >= MAX_DEPTH {
            return Err(Limit::Depth);
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    pub fn subshell<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T, Limit>) -> Result<T, Limit> {
        self.spend(16 * (self.shell.variables.len() + self.shell.pushed.len()))?;
        let outer = self.shell.clone();
        let result = step(self);
        self.shell = outer;
        result
    }

    /// Adds a command. One that was seen before keeps the worse of what was found about it.
    pub fn note(&mut self, mut command: Command) {
        command.subject.text = readable(&command.subject.text);
        match self.index.entry(command.subject.text.clone()) {
            Entry::Vacant(entry) => {
                entry.insert((self.found.len(), command.subject.aliases.iter().cloned().collect()));
                self.found.push(command);
            }
            Entry::Occupied(entry) => {
                let (at, aliases) = entry.into_mut();
                let known = &mut self.found[*at];
                known.plain &= command.plain;
                let new = command.subject.aliases.into_iter().filter(|alias| aliases.insert(alias.clone()));
                known.subject.aliases.extend(new);
                known.subject.doubt = worse(known.subject.doubt.take(), command.subject.doubt);
            }
        }
    }

    pub fn note_start(&mut self, args: &[Arg]) {
        let Some(starts) = &mut self.starts else { return };
        let known = |text: &str| is_known(text).then(|| text.to_owned());
        let words = args.iter().map(|arg| arg.value.as_str()).chain(self.input_file.as_deref());
        starts.push(Start { folder: known(&self.shell.cwd), words: words.map(known).collect() });
    }

    /// Adds something that is no program.
    pub fn note_text(&mut self, text: String, doubt: Option<Doubt>) {
        self.note(Command { subject: Text { text, doubt, ..Text::default() }, ..Command::default() });
    }

    pub fn source(&mut self, text: &str, input: &str) -> Result<String, Limit> {
        self.spend(4 * text.len())?;
        let (script, broken) = parse(text, self.depth)?;
        let output = self.script(&script, input)?;
        if broken {
            self.note_text(text.trim().into(), Some(Doubt::Opaque));
        }
        Ok(output)
    }

    pub fn script(&mut self, script: &Script, input: &str) -> Result<String, Limit> {
        let mut output = String::new();
        for pipeline in script {
            output += &match pipeline.as_slice() {
                [only] => self.statement(only, input)?,
                stages => stages.iter().try_fold(input.to_owned(), |piped, stage| {
                    self.subshell(|walk| walk.statement(stage, &piped))
                })?,
            };
        }
        Ok(output)
    }

    fn statement(&mut self, statement: &Statement, input: &str) -> Result<String, Limit> {
        self.spend(input.len())?;
        self.deeper(|walk| {
            let (mut given, mut written) = (None, Vec::new());
            for redirect in &statement.redirects {
                given = walk.redirect(redirect, input, &mut written)?.or(given);
            }
            let output = walk.kind(&statement.kind, given.as_deref().unwrap_or(input))?;
            walk.input_file = None;
            for word in written {
                walk.word(word, &output)?;
            }
            Ok(output)
        })
    }

    /// Gives the input that the redirection sets. Each `>(…)` is left in `processes`, as it reads the output.
    fn redirect<'a>(
        &mut self,
        redirect: &'a Redirect,
        input: &str,
        processes: &mut Vec<&'a Word>,
    ) -> Result<Option<String>, Limit> {
        let (operator, word) = match redirect {
            Redirect::Here(body) => return body.get().map(|word| self.text(word, input)).transpose(),
            Redirect::Read(word) => ("<", word),
            Redirect::Write(operator, word) => (*operator, word),
            Redirect::Duplicate(word) => (">", word),
        };
        let shown = show(word);
        if operator != "<" && shown.starts_with(">(") && word.len() == 1 {
            processes.push(word);
            return Ok(None);
        }
        let target = self.word(word, input)?.pop().unwrap_or_default();
        self.spend(self.shell.cwd.len())?;
        let path = resolve(&self.shell.cwd, &target.value);
        let text = format!("{operator} {shown}");
        if operator == "<" {
            if path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/") {
                self.note_text(text, None);
            }
            self.input_file = Some(target.value);
            return Ok(Some(target.content.unwrap_or(UNKNOWN.into())));
        }
        let descriptor = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '-');
        let is_no_file = matches!(redirect, Redirect::Duplicate(_)) && descriptor(&target.value)
            || matches!(target.value.as_str(), "/dev/null" | "/dev/stdout" | "/dev/stderr")
            || target.value.strip_prefix("/dev/fd/").is_some_and(descriptor);
        if !(is_no_file && target.literal) {
            let doubt = danger::overwrites(&path).map(Doubt::Danger);
            let aliases = vec![format!("> {shown}"), readable(&format!("> {path}"))];
            let subject = Text { text, aliases, doubt, ..Text::default() };
            self.note(Command { subject, ..Command::default() });
        }
        Ok(None)
    }

    fn kind(&mut self, kind: &Kind, input: &str) -> Result<String, Limit> {
        match kind {
            Kind::Simple(words) => self.simple(words, input),
            Kind::Group(words, script) => {
                self.words(words, input)?;
                self.script(script, input)
            }
            Kind::Subshell(script) => self.subshell(|walk| walk.script(script, input)),
            Kind::For(name, words, script) => {
                // Variables that programs read have capitals, or name a proxy.
                if name.contains(char::is_uppercase) || name.ends_with("_proxy") {
                    self.note_text(format!("for {name} in {}", show_command(words)), None);
                }
                for value in self.words(words, input)? {
                    if self.may_replay() {
                        self.set(
                            name,
                            &if value.glob { value.value.replace('*', EACH) } else { value.value },
                        );
                        self.subshell(|walk| walk.script(script, input))?;
                    }
                }
                self.set(name, UNKNOWN);
                self.script(script, input)
            }
            Kind::Function(name, body) => {
                self.functions.remove(name);
                self.subshell(|walk| {
                    walk.shell.arguments = None;
                    // The folder is the one at the time of a call, where the body is gone through again.
                    walk.shell.cwd = UNKNOWN.into();
                    walk.statement(body, UNKNOWN)
                })?;
                self.functions.insert(name.clone(), body.clone());
                Ok(String::new())
            }
        }
    }

    fn may_replay(&mut self) -> bool {
        self.replays += 1;
        self.replays <= MAX_REPLAYS && self.spent < BUDGET / 2
    }

    fn simple(&mut self, words: &[Word], input: &str) -> Result<String, Limit> {
        let (assignments, rest) = words.split_at(words.iter().take_while(|word| is_assignment(word)).count());
        let args = self.words(rest, input)?;
        let assign = |walk: &mut Self| {
            assignments.iter().try_for_each(|word| walk.text(word, input).and_then(|text| walk.assign(&text)))
        };
        let text = show_command(words);
        self.spend(text.len())?;
        let Some(program) = args.first() else {
            assign(self)?;
            // Nothing but the command reads a workflow's value, and its words are judged where they stand in that.
            let is_value =
                words.len() == 1 && text.starts_with("PAWL_VALUE_") && !text.contains(['$', '`', '[']);
            if !words.is_empty() && !is_value {
                self.note_text(text, (!rest.is_empty()).then_some(Doubt::Opaque));
            }
            return Ok(String::new());
        };
        let outer = (!assignments.is_empty()).then(|| self.shell.variables.clone());
        self.spend(outer.as_ref().map_or(0, |variables| 16 * variables.len()))?;
        assign(self)?;
        let bare = assignments.is_empty() && rest.iter().all(is_literal);
        let mut output = self.run(text, args.clone(), input, bare)?;
        // A function is out of the table while it runs, so one that calls itself ends.
        if let Some(body) = self.functions.remove(&program.value) {
            if self.may_replay() {
                let callers = self.shell.arguments.replace(args[1..].into());
                output = self.statement(&body, input)?;
                self.shell.arguments = callers;
            }
            self.functions.insert(program.value.clone(), body);
        }
        if let Some(variables) = outer {
            self.shell.variables = variables;
        }
        Ok(output)
    }
}

pub fn worse(one: Option<Doubt>, other: Option<Doubt>) -> Option<Doubt> {
    if matches!(one, Some(Doubt::Danger(_))) { one } else { other.or(one) }
}
