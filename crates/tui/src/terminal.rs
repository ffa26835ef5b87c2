//! The terminal's modes.
//!
//! Invariant: they are put back however pawl ends, short of being killed.

use std::{
    io::{self, stdout},
    sync::{
        Once,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crossterm::{
    cursor::Show,
    event::{
        DisableBracketedPaste, EnableBracketedPaste, KeyboardEnhancementFlags, PopKeyboardEnhancementFlags,
        PushKeyboardEnhancementFlags,
    },
    execute,
    terminal::{self, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen},
};

static IS_RAW: AtomicBool = AtomicBool::new(false);
static IS_ALTERNATE: AtomicBool = AtomicBool::new(false);

/// While this lives, keys come one by one.
pub struct Raw(());

impl Raw {
    pub fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
                // After a panic in a run's task the screen would wait for ever. The run is in the journal.
                std::process::exit(101);
            }));
        });
        terminal::enable_raw_mode()?;
        IS_RAW.store(true, Relaxed);
        let raw = Self(());
        // This tells Shift-Enter from Enter. Terminals that don't know it ignore it.
        let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
        execute!(stdout(), EnableBracketedPaste, keys)?;
        Ok(raw)
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        restore();
    }
}

/// While this lives, the second screen is shown, which has no scrollback.
pub struct Alternate(());

impl Alternate {
    pub fn enter() -> io::Result<Self> {
        IS_ALTERNATE.store(true, Relaxed);
        execute!(stdout(), EnterAlternateScreen).map(|()| Self(()))
    }
}

impl Drop for Alternate {
    fn drop(&mut self) {
        leave_alternate();
    }
}

// A terminal that can't be written to any more needs no restoring.
fn leave_alternate() {
    if IS_ALTERNATE.swap(false, Relaxed) {
        execute!(stdout(), LeaveAlternateScreen).ok();
    }
}

fn restore() {
    leave_alternate();
    if IS_RAW.swap(false, Relaxed) {
        execute!(stdout(), PopKeyboardEnhancementFlags, DisableBracketedPaste, EnableLineWrap, Show).ok();
        terminal::disable_raw_mode().ok();
    }
}
