//! Text as people save and type it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Turns a whole file into text: by its byte order mark, else as UTF-8, else as Latin-1 (Windows-1252).
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (encoding, mark) = sniff(bytes, true);
    encoding.decode_without_bom_handling(&bytes[mark..]).0
}

/// The encoding of a file that starts with `head`, and the length of its byte order mark.
///
/// `whole` says that the file ends there, so that a cut character is a fault rather than chance.
pub fn sniff(head: &[u8], whole: bool) -> (&'static Encoding, usize) {
    if let Some(marked) = Encoding::for_bom(head) {
        return marked;
    }
    // UTF-16 without a mark: mostly ASCII, so most of the high bytes are zero and hardly any low ones.
    let sample = &head[..head.len().min(4096)];
    let zeros = |from: usize| sample.iter().skip(from).step_by(2).filter(|byte| **byte == 0).count();
    let (even, odd, pairs) = (zeros(0), zeros(1), sample.len() / 2);
    let encoding = match std::str::from_utf8(head) {
        _ if odd * 2 > pairs && even * 20 <= odd => UTF_16LE,
        _ if even * 2 > pairs && odd * 20 <= even && pairs > 0 => UTF_16BE,
        Ok(_) => UTF_8,
        Err(fault) if !whole && fault.error_len().is_none() => UTF_8,
        Err(_) if is_mostly_utf8(head) => UTF_8,
        Err(_) => WINDOWS_1252,
    };
    (encoding, 0)
}

/// Latin-1 hardly ever forms a UTF-8 character by chance, so a stray byte among such characters is damage.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut characters, mut faults) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        characters += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        faults += usize::from(!chunk.invalid().is_empty());
    }
    characters > faults
}

/// `text` on one line of at most `limit` characters, with runs of white space folded.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The candidate that `name` most likely stands for, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(200).flat_map(char::to_lowercase).collect();
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained =
            name.len().min(candidate.len()) >= 3 && (name.contains(&candidate) || candidate.contains(&name));
        strsim::normalized_damerau_levenshtein(&name, &candidate).max(if contained { 0.6 } else { 0.0 })
    };
    let scored = candidates.into_iter().map(|candidate| (score(candidate), candidate));
    let best = scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0));
    best.map(|(_, candidate)| candidate)
}

/// Ends a sentence about an unknown name: with the nearest candidate as a question, or with a full stop.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map_or_else(|| ".".into(), |near| format!("; did you mean `{near}`?"))
}

/// `text` with control characters shown as symbols, so that it can't give orders to a terminal.
pub fn visible(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(hidden) {
        return text.into();
    }
    let show = |c: char| match c {
        c if !hidden(c) => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.replace("\r\n", "\n").chars().map(show).collect()
}

/// Likewise, for what a person approves: nothing is left out, and what takes no room is spelled out.
pub fn exact(text: &str) -> String {
    let show = |c: char| match c {
        '\n' | '\t' | ' '..='~' => c.to_string(),
        '\0'..='\x1f' => visible(&c.to_string()).into_owned(),
        // After a letter, so that an accent counts as printable.
        _ if format!("a{c}").escape_debug().count() == 2 => c.to_string(),
        _ => c.escape_unicode().to_string(),
    };
    text.chars().map(show).collect()
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    let digits = bytes.as_ref().iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// One word of a shell's command line, whatever it holds.
pub fn single_quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Says that `what` can't be had in this build.
pub fn needs_feature(what: &str, feature: &str) -> String {
    format!("{what} needs the `{feature}` feature of pawl-agent, and this program was built without it")
}
