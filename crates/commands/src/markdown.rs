//! A session as a Markdown document. Its texts stand in code fences or quotes, so none can pose as the document's own.

use pawl_agent::internal::event::{Event, Record};

use pawl_agent::describe;

pub fn document(records: &[Record]) -> String {
    let title = records.first().map(|first| format!("# Session {}", code(first.session.as_str())));
    title.into_iter().chain(records.iter().filter_map(section)).collect::<Vec<_>>().join("\n\n")
}

fn section(Record { seq, time, event, .. }: &Record) -> Option<String> {
    Some(if let Some(lines) = describe::request(event) {
        format!("## User (event {seq}, {time:.0})\n\n{}", quote(&lines.join("\n")))
    } else if let Event::ModelReplied { reply, .. } = event {
        let text = Some(reply.text.trim()).filter(|text| !text.is_empty()).map(quote);
        let calls = reply.tool_calls.iter().map(|call| {
            format!("Calls {}:\n\n{}", code(&call.name), fenced("json", &format!("{:#}", call.arguments)))
        });
        let heading = format!("## Assistant (event {seq})");
        [heading].into_iter().chain(text).chain(calls).collect::<Vec<_>>().join("\n\n")
    } else if let Event::ToolFinished(finished) = event {
        let verb = if finished.is_error { "failed" } else { "gave" };
        format!("{} {verb}:\n\n{}", code(&finished.name), fenced("", &finished.output))
    } else {
        code(&describe::notice(event)?)
    })
}

/// Keeps the text's own Markdown, but not its HTML or its images, which would load from anywhere.
fn quote(text: &str) -> String {
    let mut in_fence = false;
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| {
        let fence = line.starts_with("```") && !line.trim_start_matches('`').contains('`');
        // Only the plain kind of fence is followed. Any other is escaped with the text around it.
        let plain = fence && !line.starts_with("````") && (!in_fence || line.trim_end() == "```");
        in_fence ^= plain;
        match (plain, in_fence) {
            (false, true) if !line.trim_start().starts_with("```") => format!("> {line}"),
            (true, _) => format!("> {line}"),
            (false, _) => {
                let safe = line.replace('<', "&lt;").replace("![", "!&#91;");
                format!("> {}", safe.replace("```", "\\`\\`\\`").replace("~~~", "\\~\\~\\~"))
            }
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn fenced(language: &str, text: &str) -> String {
    let fence = ticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn code(text: &str) -> String {
    let (ticks, pad) = (ticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace(['\r', '\n'], " "))
}

/// A run of backticks that is longer than any in `text`.
fn ticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
