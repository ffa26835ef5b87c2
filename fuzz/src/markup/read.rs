//! Reads a message as its service would, with a link as `label (address)`. An error says what is ill-formed.

use pawl_channels::markup::Dialect;

type Shown = Result<String, &'static str>;

pub fn as_shown(marked: &str, dialect: Dialect) -> Shown {
    match dialect {
        Dialect::Telegram => without_entities(&telegram(marked)?),
        Dialect::Discord => discord(marked),
        Dialect::Slack => without_entities(&slack(marked)?),
        Dialect::WhatsApp => fenced(marked).map(|()| marked.into()),
    }
}

/// What is compared. Slack and WhatsApp publish no grammar for their marks, so those are left out.
pub fn ink(text: &str, dialect: Dialect) -> String {
    let marks = if matches!(dialect, Dialect::Slack | Dialect::WhatsApp) { "*_~`>" } else { "" };
    text.chars().filter(|c| !c.is_whitespace() && *c != '\u{200b}' && !marks.contains(*c)).collect()
}

fn link(label: &str, url: &str) -> String {
    if label == url { url.into() } else { format!("{label} ({url})") }
}

fn without_entities(text: &str) -> Shown {
    let is_whole = |rest: &str| ["amp;", "lt;", "gt;"].iter().any(|name| rest.starts_with(name));
    text.split('&').skip(1).all(is_whole).then_some(()).ok_or("a bare ampersand")?;
    Ok(text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
}

fn fenced(marked: &str) -> Result<(), &'static str> {
    marked.matches("```").count().is_multiple_of(2).then_some(()).ok_or("an open fence")
}

fn telegram(mut rest: &str) -> Shown {
    let (mut shown, mut open) = (String::new(), Vec::new());
    while let Some((text, after)) = rest.split_once('<') {
        let (tag, after) = after.split_once('>').ok_or("an open bracket")?;
        shown += text;
        rest = after;
        if let Some(url) = tag.strip_prefix("a href=\"").and_then(|url| url.strip_suffix('"')) {
            let (label, after) = rest.split_once("</a>").ok_or("an open link")?;
            (url.starts_with("http") && !url.contains('"')).then_some(()).ok_or("a bad address")?;
            shown += &link(label, url);
            rest = after;
        } else if let Some(name) = tag.strip_prefix('/') {
            (open.pop() == Some(name)).then_some(()).ok_or("crossed tags")?;
        } else {
            let name = tag.split(' ').next().unwrap_or_default();
            let is_known = ["b", "i", "s", "code", "pre", "blockquote"].contains(&name);
            (is_known && !open.contains(&name) && !open.contains(&"code"))
                .then_some(())
                .ok_or("a bad tag")?;
            open.push(name);
        }
    }
    open.is_empty().then(|| shown + rest).ok_or("an open tag")
}

fn slack(mut rest: &str) -> Shown {
    fenced(rest)?;
    let mut shown = String::new();
    while let Some((text, after)) = rest.split_once('<') {
        let (inside, after) = after.split_once('>').ok_or("an open bracket")?;
        let (url, label) = inside.split_once('|').unwrap_or((inside, inside));
        (url.starts_with("http") || url.starts_with("mailto:")).then_some(()).ok_or("a mention")?;
        shown.extend([text, &link(label, url)]);
        rest = after;
    }
    Ok(shown + rest)
}

fn discord(mut rest: &str) -> Shown {
    let (mut shown, mut open, mut label, mut starts_line) = (String::new(), Vec::new(), None, true);
    while !rest.is_empty() {
        if std::mem::take(&mut starts_line) {
            rest = rest.strip_prefix("> ").unwrap_or(rest);
            rest = ["# ", "## ", "### "].iter().find_map(|mark| rest.strip_prefix(mark)).unwrap_or(rest);
        } else if let Some(after) = rest.strip_prefix("```") {
            let (block, after) = after.split_once("```").ok_or("an open fence")?;
            shown += block.split_once('\n').ok_or("a fence on one line")?.1;
            rest = after;
        } else if let Some(ticks) = ["``", "`"].into_iter().find(|ticks| rest.starts_with(ticks)) {
            let (code, after) = rest[ticks.len()..].split_once(ticks).ok_or("open code")?;
            shown += code;
            rest = after;
        } else if let Some(mark) = ["**", "~~", "_"].into_iter().find(|mark| rest.starts_with(mark)) {
            if open.pop_if(|last| *last == mark).is_none() {
                open.push(mark);
            }
            rest = &rest[mark.len()..];
        } else if let Some(after) = rest.strip_prefix("](<") {
            let (url, after) = after.split_once(">)").ok_or("an open address")?;
            label.take().ok_or("an address without a label")?;
            shown += &format!(" ({url})");
            rest = after;
        } else if let Some(after) = rest.strip_prefix('<') {
            let (url, after) =
                after.split_once('>').filter(|_| after.starts_with("http")).ok_or("a mention")?;
            shown += url;
            rest = after;
        } else {
            let mut chars = rest.chars();
            match chars.next().unwrap_or_default() {
                '\\' => {
                    shown.push(chars.next().filter(char::is_ascii_punctuation).ok_or("a bare backslash")?)
                }
                '[' if label.is_none() => label = Some(()),
                '*' | '~' | '|' | '[' | ']' => return Err("a bare mark"),
                '\n' if !open.is_empty() => return Err("a style that outlasts its line"),
                c => {
                    shown.push(c);
                    starts_line = c == '\n';
                }
            }
            rest = chars.as_str();
        }
    }
    (open.is_empty() && label.is_none()).then_some(shown).ok_or("an open style")
}
