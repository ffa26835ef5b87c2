//! Shows whoever watches a command what it prints, while it runs.

use std::{convert::Infallible, fs::File, io, os::unix::fs::FileExt, path::Path, time::Duration};

use pawl_core::tool::ToolContext;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// Of more new output than this, only the last lines are shown.
const MAX_PIECE: u64 = 16 * 1024;

/// Never ends; it is dropped with the command's end.
pub async fn follow(cx: &ToolContext) -> Infallible {
    let Some(path) = cx.commands.spool(&cx.session, cx.seq) else { return std::future::pending().await };
    let (mut shown, mut masker, mut unsent) = (0, cx.secrets.masker(), Vec::new());
    loop {
        tokio::time::sleep(BETWEEN_LOOKS).await;
        // There is no file until the command prints something, and its result tells of any other fault.
        let Ok(piece) = read_on(&path, &mut shown) else { continue };
        unsent.extend(masker.push(&piece));
        let cut = unsent.utf8_chunks().last().map_or(0, |last| last.invalid().len());
        let whole: Vec<_> = unsent.drain(..unsent.len() - cut).collect();
        if !whole.is_empty() {
            cx.progress.report(&String::from_utf8_lossy(&whole));
        }
    }
}

fn read_on(path: &Path, shown: &mut u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let end = file.metadata()?.len();
    let start = end.saturating_sub(MAX_PIECE).max(*shown).min(end);
    let mut piece = vec![0; (end - start) as usize];
    file.read_exact_at(&mut piece, start)?;
    if start > std::mem::replace(shown, end) {
        piece.drain(..piece.iter().position(|byte| *byte == b'\n').unwrap_or(piece.len()));
    }
    Ok(piece)
}
