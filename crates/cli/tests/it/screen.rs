//! pawl on a terminal of its own.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rustix::{
    pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt},
    termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize},
};

use crate::harness::{TestPawl, until};

pub struct Screen {
    pub child: Child,
    keyboard: File,
    pub shown: Arc<Mutex<Shown>>,
}

pub struct Shown {
    pub unread: Vec<u8>,
    pub terminal: vt100::Parser,
    /// When something was last printed, and when the first frame was whole.
    pub at: Instant,
    pub first_frame: Option<Instant>,
}

impl TestPawl {
    pub fn on_terminal(&self, arguments: &[&str]) -> Screen {
        Screen::of(&self.command(arguments), 80, 24)
    }
}

impl Screen {
    pub fn of(program: &Command, width: u16, height: u16) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        set_size(&keyboard, width, height);
        let side = || ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let mut command = Command::new("setsid");
        command.args(["--ctty", "--wait"]).arg(program.get_program()).args(program.get_args());
        command.env_clear().envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(program.get_current_dir().unwrap_or(".".as_ref()));
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();

        let terminal = vt100::Parser::new(height.try_into().unwrap(), width.try_into().unwrap(), 1000);
        let shown = Arc::new(Mutex::new(Shown {
            unread: Vec::new(),
            terminal,
            at: Instant::now(),
            first_frame: None,
        }));
        let (mut output, shared) = (keyboard.try_clone().unwrap(), shown.clone());
        std::thread::spawn(move || {
            let (mut piece, mut frame) = ([0; 4096], Vec::new());
            while let Ok(got @ 1..) = output.read(&mut piece) {
                let mut shown = shared.lock().unwrap();
                shown.at = Instant::now();
                shown.unread.extend_from_slice(&piece[..got]);
                frame.extend_from_slice(&piece[..got]);
                // Like a real terminal, it shows a synchronised update only whole.
                let last = |mark: &[u8]| frame.windows(mark.len()).rposition(|window| window == mark);
                if last(b"\x1b[?2026h") <= last(b"\x1b[?2026l") {
                    shown.first_frame = shown.first_frame.or(last(b"\x1b[?2026l").map(|_| shown.at));
                    shown.terminal.process(&std::mem::take(&mut frame));
                }
            }
        });
        Self { child, keyboard, shown }
    }

    /// Waits for `words`, and returns all that was printed since the last call.
    #[track_caller]
    pub fn shows(&mut self, words: &str) -> String {
        until(words, || String::from_utf8_lossy(&self.shown.lock().unwrap().unread).contains(words));
        String::from_utf8_lossy(&std::mem::take(&mut self.shown.lock().unwrap().unread)).into_owned()
    }

    /// The scrollback and the screen, as a person sees them.
    pub fn text(&self) -> String {
        let mut screen = self.shown.lock().unwrap().terminal.screen().clone();
        let (width, mut rows) = (screen.size().1.get(), Vec::new());
        screen.set_scrollback(usize::MAX);
        for back in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, width).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, width));
        rows.iter()
            .map(|row| row.trim_end().replace('\u{a0}', " ") + "\n")
            .collect::<String>()
            .trim_end()
            .into()
    }

    /// Waits until [`Self::text`] is as `holds` wants it, and returns it.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let text = self.text();
            if holds(&text) {
                return text;
            }
            assert!(Instant::now() < deadline, "never seen: {what}\n{text}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    #[track_caller]
    pub fn sees(&self, words: &str) -> String {
        self.until(words, |text| text.contains(words))
    }

    pub fn types(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&mut self, width: u16, height: u16) {
        self.shown
            .lock()
            .unwrap()
            .terminal
            .screen_mut()
            .set_size(height.try_into().unwrap(), width.try_into().unwrap());
        set_size(&self.keyboard, width, height);
    }

    pub fn is_raw(&self) -> bool {
        !tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ICANON)
    }

    pub fn exit_code(&mut self) -> i32 {
        until("pawl exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // It may have ended by itself.
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn set_size(terminal: &File, width: u16, height: u16) {
    tcsetwinsize(terminal, Winsize { ws_row: height, ws_col: width, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}
