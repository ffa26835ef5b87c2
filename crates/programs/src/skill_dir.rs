//! Makes `$SKILL_DIR` one word wherever it stands in a command.
//!
//! Other runtimes paste the path in as text, so manifests use it bare and in both kinds of quotes. Here it is a
//! variable, and only the quoting around it is changed: the path never becomes shell source.

const NAME: &str = "$SKILL_DIR";
const BRACED: &str = "${SKILL_DIR}";

pub fn quote_skill_dir(command: &str) -> String {
    let (mut quoted, mut rest) = (String::new(), command);
    // What closes each quote and substitution that is open.
    let mut open = Vec::new();
    while let Some(c) = rest.chars().next() {
        let inside = open.last().copied();
        let goes_on = |after: &&str| after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        if let Some(after) =
            rest.strip_prefix(NAME).filter(|after| !goes_on(after)).or(rest.strip_prefix(BRACED))
        {
            let (before, behind) = match inside {
                Some('"') => ("", ""),
                Some('\'') => ("'\"", "\"'"),
                _ => ("\"", "\""),
            };
            quoted.extend([before, BRACED, behind]);
            rest = after;
            continue;
        }
        let mut length = c.len_utf8();
        match (inside, c) {
            (Some(closer), _) if closer == c => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (_, '$') if rest.starts_with("$(") => {
                length = 2;
                open.push(')');
            }
            (_, '`') => open.push(c),
            (Some('"'), _) => {}
            (_, '"' | '\'') => open.push(c),
            (_, '(') => open.push(')'),
            (_, '#') if quoted.is_empty() || quoted.ends_with(char::is_whitespace) => {
                length = rest.find('\n').unwrap_or(rest.len());
            }
            _ => {}
        }
        quoted += &rest[..length];
        rest = &rest[length..];
    }
    quoted
}
