//! `grep`: the lines that match a pattern, in order of path and line.

use std::{fs::File, io, sync::Arc};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, sinks};
use pawl_core::{
    CancellationToken,
    event::EffectClass,
    policy::{Assessment, Policy, Scope},
    secrets::Secrets,
    text::one_line,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    disk::{Folder, Opened, Place, blocking},
    results::Results,
    source::Source,
    text::Text,
};

const MAX_MATCHES: usize = 200;
/// The longest pattern, in bytes.
const MAX_PATTERN: usize = 8 * 1024;
/// The most memory for a compiled pattern, and for one line, in bytes.
const MAX_MEMORY: usize = 32 << 20;
/// How much of a long line is shown, and how much of that comes before the match, in bytes.
const SHOWN: usize = 400;
const LEAD: usize = 100;

/// Search the text in files. Gives path:line:text for each match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grep {
    /// A regular expression. Start with (?i) to ignore case.
    pattern: String,
    /// A file or folder. Default: the whole workspace.
    path: Option<String>,
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const GROUP: &'static str = "search";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment { scope: Scope::Also("read"), ..Source::assess(cx, self.path())? })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let source = Source::cleared(cx, self.path()).await?;
        let (cancel, secrets, policy) = (cx.cancel.clone(), cx.secrets.clone(), cx.policy.clone());
        let results = Results::for_caller(MAX_MATCHES, cx.is_errand);
        blocking(move || Search::new(&self.pattern, results, cancel, secrets, policy)?.run(source)).await
    }
}

impl Grep {
    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(".")
    }
}

struct Search {
    matcher: RegexMatcher,
    searcher: Searcher,
    results: Results,
    cancel: CancellationToken,
    secrets: Secrets,
    policy: Arc<Policy>,
}

impl Search {
    fn new(
        pattern: &str,
        results: Results,
        cancel: CancellationToken,
        secrets: Secrets,
        policy: Arc<Policy>,
    ) -> Result<Self, ToolError> {
        if pattern.len() > MAX_PATTERN {
            return Err(ToolError::new(format!(
                "`pattern` is over {MAX_PATTERN} bytes; search for a part of it"
            )));
        }
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).size_limit(MAX_MEMORY).dfa_size_limit(MAX_MEMORY);
        let matcher = builder.build(pattern).map_err(|error| {
            // A syntax error draws the pattern first, and names the cause on its last line.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            ToolError::new(format!(
                "`{}` is no valid pattern: {cause}. A pattern matches within one line. \
                 To find one of ()[]{{}}.*+?|^$\\ itself, put \\ before it",
                one_line(pattern, 200)
            ))
        })?;
        let searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .bom_sniffing(false)
            .heap_limit(Some(MAX_MEMORY))
            .build();
        Ok(Self { matcher, searcher, results, cancel, secrets, policy })
    }

    fn run(mut self, source: Source) -> Result<Output, ToolError> {
        let if_none = match source {
            Source::Blob { reference, content } => {
                self.text(&reference, Text::new(content, &self.cancel, &self.secrets));
                format!("no matches in `{reference}`")
            }
            Source::Disk(place) => match place.open()? {
                Opened::Folder(folder) => {
                    self.folder(folder)?;
                    format!("no matches in `{place}` (ignored and binary files are not searched)")
                }
                Opened::File(file) => {
                    let binary = || ToolError::new(format!("`{place}` is binary; search it with `shell`"));
                    self.text(&place.to_string(), self.decode(&place, file)?.ok_or_else(binary)?);
                    format!("no matches in `{place}`")
                }
            },
        };
        self.results.finish(&self.cancel, &if_none, "Narrow `pattern` or `path` to see the rest.")
    }

    fn folder(&mut self, folder: Folder) -> Result<(), ToolError> {
        for found in folder.files(None, &self.cancel)? {
            let opened = found.map_err(ToolError::from).and_then(|found| {
                let place = &found.place;
                if let Some(rule) =
                    found.target.iter().chain([place]).find_map(|name| name.denied_by(&self.policy))
                {
                    return Err(ToolError::new(format!("the rule `deny {rule}` covers `{place}`")));
                }
                Ok((self.decode(place, found.open()?)?, found.place))
            });
            match opened {
                Ok((Some(text), place)) => self.text(&place.to_string(), text),
                Ok((None, _binary)) => {}
                Err(fault) => self.results.skipped(fault),
            }
            if self.results.is_full() {
                break;
            }
        }
        Ok(())
    }

    /// `None` for a binary file.
    fn decode(&self, place: &Place, file: File) -> Result<Option<Text>, ToolError> {
        let mut text = Text::new(Box::new(file), &self.cancel, &self.secrets);
        let binary =
            text.is_binary().map_err(|error| ToolError::new(format!("can't read `{place}`: {error}")))?;
        Ok((!binary).then_some(text))
    }

    fn text(&mut self, name: &str, text: Text) {
        let Self { matcher, searcher, results, .. } = self;
        let sink = sinks::UTF8(|number, line| {
            let line = line.trim_end_matches(['\r', '\n']);
            let found = matcher.find(line.as_bytes()).map_err(io::Error::other)?;
            results
                .push(&format!("{name}:{number}:{}", around(line, found.map_or(0, |found| found.start()))));
            Ok(!results.is_full())
        });
        if let Err(error) = searcher.search_reader(&*matcher, text, sink) {
            results.skipped(format!("can't search all of `{name}`: {error}"));
        }
    }
}

/// A short line whole; of a long one, the part around byte `at` and the column where that starts.
fn around(line: &str, at: usize) -> String {
    if line.len() <= SHOWN {
        return line.into();
    }
    let start = line.floor_char_boundary(at.saturating_sub(LEAD));
    let end = line.floor_char_boundary(start + SHOWN);
    let before =
        if start > 0 { format!("[column {}]…", line[..start].chars().count() + 1) } else { String::new() };
    format!("{before}{}{}", &line[start..end], if end < line.len() { "…" } else { "" })
}
