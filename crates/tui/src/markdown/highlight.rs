//! Code in the terminal's own colours. The grammars are loaded with the first block that names a language.

use std::sync::LazyLock;

use ratatui::style::Style;
use syntect::{
    easy::ScopeRegionIterator,
    parsing::{ParseState, Scope, ScopeStack, SyntaxSet},
};

use crate::text::{ACCENT, BAD, FAINT, GOOD, NOTABLE, PLAIN, Piece, STRONG, piece};

/// Grammars can take very long over a longer line, which ends the colours of its block.
const MAX_LINE: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", FAINT),
        ("string", GOOD),
        ("constant", ACCENT),
        ("keyword.operator", PLAIN),
        ("keyword", NOTABLE),
        ("storage", NOTABLE),
        ("entity.name", STRONG),
        ("support", ACCENT),
        ("markup.inserted", GOOD),
        ("markup.deleted", BAD),
        ("markup.heading", STRONG),
    ];
    styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

pub struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    /// `about` is what follows the fence, such as `rust,ignore`.
    pub fn new(about: &str) -> Self {
        let language = match about.trim().split([' ', ',', ':']).next().unwrap_or_default() {
            "" | "text" => return Self(None),
            "shell" | "console" => "bash",
            other => other,
        };
        Self(
            SYNTAXES
                .find_syntax_by_token(language)
                .map(|syntax| (ParseState::new(syntax), ScopeStack::new())),
        )
    }

    pub fn line(&mut self, line: &str) -> Vec<Piece> {
        self.coloured(line).unwrap_or_else(|| {
            self.0 = None;
            vec![piece(line, PLAIN)]
        })
    }

    fn coloured(&mut self, line: &str) -> Option<Vec<Piece>> {
        let (parser, scopes) = self.0.as_mut().filter(|_| line.len() <= MAX_LINE)?;
        let line = format!("{line}\n");
        let (changes, mut pieces) = (parser.parse_line(&line, &SYNTAXES).ok()?, Vec::new());
        for (text, change) in ScopeRegionIterator::new(&changes, &line) {
            scopes.apply(change).ok()?;
            let style = |scope: &Scope| STYLES.iter().find(|(kind, _)| kind.is_prefix_of(*scope));
            let style = scopes.as_slice().iter().rev().find_map(style).map_or(PLAIN, |(_, style)| *style);
            pieces.extend(
                Some(text.trim_end_matches('\n'))
                    .filter(|text| !text.is_empty())
                    .map(|text| piece(text, style)),
            );
        }
        Some(pieces)
    }
}
