//! The user's own programs for editing text and for the clipboard.

use std::{io::Write, process::Stdio, time::Duration};

use pawl_agent::{
    Error,
    internal::{Attached, message::media_type, text::decode},
};
use tokio::{process::Command, time::timeout};

/// Each prints the clipboard's image.
const CLIPBOARDS: [&[&str]; 3] = [
    &["wl-paste", "--type", "image/png"],
    &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    &["pngpaste", "-"],
];

/// The terminal must be in its usual mode.
pub async fn edit(text: &str) -> Result<String, Error> {
    let named = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| "vi".into());
    let failed = |why: &dyn std::fmt::Display| {
        Error::usage(format!(
            "the editor `{editor}` failed ({why}), so nothing changed; EDITOR names another"
        ))
    };
    let mut file =
        tempfile::Builder::new().prefix("pawl-").suffix(".md").tempfile().map_err(|error| failed(&error))?;
    file.write_all(text.as_bytes()).map_err(|error| failed(&error))?;
    // The variable may hold options, as in `code --wait`.
    let status =
        Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status().await;
    match status.map_err(|error| failed(&error))? {
        status if status.success() => {
            let bytes = std::fs::read(file.path()).map_err(|error| failed(&error))?;
            Ok(decode(&bytes).replace("\r\n", "\n").trim_end().into())
        }
        status => Err(failed(&status)),
    }
}

pub async fn clipboard_image() -> Result<Attached, Error> {
    for words in CLIPBOARDS {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).kill_on_drop(true);
        if let Ok(Ok(output)) = timeout(Duration::from_secs(3), command.output()).await
            && media_type(&output.stdout).is_some()
        {
            return Ok(Attached::Content { name: "clipboard.png".into(), bytes: output.stdout });
        }
    }
    Err(Error::usage(
        "the clipboard has no image, or none of wl-paste, xclip and pngpaste is installed; /attach takes a file",
    ))
}
