//! What keys do. The panel, a picker and the completion menu each get them first, in that order.

use crossterm::event::{
    KeyCode::{self, BackTab, Backspace, Char, Down, Enter, Esc, Tab, Up},
    KeyEvent, KeyModifiers,
};
use pawl_agent::{
    Error,
    internal::{
        Mode,
        approval::{Lasts, Verdict},
        text::did_you_mean,
    },
};
use rustix::process::{Signal, kill_current_process_group};

use crate::{
    app::{App, broken},
    commands,
    markdown::Markdown,
    menu::Item,
    outside,
    panel::Panel,
    picker::{Picked, Picker},
    question::Question,
};

impl App {
    pub async fn paste(&mut self, text: &str) -> Result<(), Error> {
        match (&self.panel, &mut self.picker) {
            (Some(_), _) => {}
            (None, Some(picker)) => picker.paste(text),
            (None, None) => {
                self.question.iter_mut().for_each(|question| question.note_key(self.draft.is_empty()));
                self.draft.paste(text);
                self.completion.close();
            }
        }
        Ok(())
    }

    pub async fn press(&mut self, key: KeyEvent) -> Result<(), Error> {
        let (pawl, was_leaving) = (self.conversation.pawl(), std::mem::take(&mut self.is_leaving));
        if self.panel.is_some() || self.picker.is_some() {
            self.question.iter_mut().for_each(|question| question.pause());
        }
        if let Some(panel) = &mut self.panel {
            if !panel.press(key, self.screen.height, &pawl).await {
                self.panel = None;
            }
            return Ok(());
        }
        if let Some(mut picker) = self.picker.take() {
            match picker.press(key) {
                Picked::NotYet => self.picker = Some(picker),
                Picked::Nothing => {}
                Picked::Value(text) if picker.gives_text => self.draft.set(&text),
                Picked::Value(line) => {
                    let Some((name, arguments)) = commands::parse(&line) else { return Ok(()) };
                    self.start_command(name, arguments).await?;
                }
            }
            return Ok(());
        }
        self.question.iter_mut().for_each(|question| question.note_key(self.draft.is_empty()));
        let done = match (key.code, key.modifiers) {
            (Char('c'), KeyModifiers::CONTROL) if was_leaving => self.obey(Ok(commands::Reply::Quit)).await,
            (Char(letter), KeyModifiers::CONTROL) => self.press_control(letter, key).await,
            (code, KeyModifiers::NONE) if self.complete(code) => Ok(()),
            _ => self.press_other(key).await,
        };
        self.completion.update(&self.draft.editor, &pawl, &self.state.workspace).await?;
        if self.history.is_browsing() && matches!(key.code, Up | Down) {
            self.completion.close();
        }
        done
    }

    /// Says whether the menu took the key. Enter on the start of a command completes it, and goes on to run it.
    /// It takes a file only if that was chosen with the arrows, as a word with `@` need not be one.
    fn complete(&mut self, code: KeyCode) -> bool {
        let Some(Item { value, .. }) = self.completion.menu.chosen().cloned() else { return false };
        match code {
            Up | Down => self.completion.menu.step(if code == Up { -1 } else { 1 }),
            Esc => self.completion.close(),
            Enter
                if self.draft.editor.word().1 == value
                    || commands::parse(self.draft.editor.text()).is_some() =>
            {
                return false;
            }
            Enter if value.starts_with('@') && !self.completion.menu.was_stepped => return false,
            Tab | Enter => {
                let was_begun = value.starts_with(self.draft.editor.word().1);
                self.draft.editor.replace_word(&format!("{value} "));
                return code == Tab
                    || !was_begun
                    || commands::parse(&value).is_none_or(|(name, _)| name == "attach");
            }
            _ => return false,
        }
        true
    }

    async fn press_control(&mut self, letter: char, key: KeyEvent) -> Result<(), Error> {
        let pawl = self.conversation.pawl();
        match letter {
            'c' if !self.draft.is_empty() || !self.draft.attachments.is_empty() => {
                self.history.add(std::mem::take(&mut self.draft).text())
            }
            'c' if self.state.busy || self.question.is_some() => self.interrupt().await?,
            'c' => self.is_leaving = true,
            'd' if self.draft.is_empty() => self.is_done = true,
            'g' => self.edit_outside().await?,
            'l' => self.screen.clear().map_err(broken)?,
            'n' => self.go_down(),
            'o' => {
                self.panel = Panel::open(self.transcript.pages(), &pawl).await.map_err(broken)?;
                if self.panel.is_none() {
                    self.transcript.note("no tool has printed anything yet");
                }
            }
            'p' => self.go_up().await?,
            'r' => {
                let item =
                    |text: &String| Item::new(pawl_agent::internal::text::one_line(text, 300), "", text);
                let mut picker = Picker::new(
                    "Earlier messages",
                    self.history.entries(&pawl).await?.iter().map(item).collect(),
                );
                picker.gives_text = true;
                self.picker = Some(picker);
            }
            'v' => self.draft.attachments.push(outside::clipboard_image().await?),
            'z' => {
                self.give_up_terminal().map_err(broken)?;
                let stopped = kill_current_process_group(Signal::TSTP);
                self.take_terminal().and(stopped.map_err(Into::into)).map_err(broken)?;
            }
            _ => self.draft.editor.press(key),
        }
        Ok(())
    }

    async fn press_other(&mut self, key: KeyEvent) -> Result<(), Error> {
        let is_bare = self.draft.is_empty() && key.modifiers.difference(KeyModifiers::SHIFT).is_empty();
        match key.code {
            Char('y' | 'Y' | 'n' | 'N') if is_bare => {
                self.draft.editor.press(key);
                self.question.iter_mut().for_each(Question::note_letter);
            }
            Enter if key.modifiers.is_empty() && self.draft.editor.word().1.ends_with('\\') => {
                [Backspace, Enter].into_iter().for_each(|code| self.draft.editor.press(code.into()))
            }
            Enter if key.modifiers.is_empty() => self.submit(true).await?,
            Tab if self.state.busy && !self.draft.is_empty() => self.submit(false).await?,
            BackTab => {
                let now = self.conversation.state().mode;
                let next = Mode::ALL.into_iter().cycle().skip_while(|mode| *mode != now).nth(1);
                self.conversation.set_mode(next.unwrap_or_default());
                self.catch_up().await;
            }
            Esc if self.command.take_if(|(name, _)| commands::only_looks(name)).is_some() => {}
            Esc => self.interrupt().await?,
            Backspace if is_bare => drop(self.draft.attachments.pop()),
            Up => self.go_up().await?,
            Down => self.go_down(),
            _ => self.draft.editor.press(key),
        }
        Ok(())
    }

    async fn interrupt(&mut self) -> Result<(), Error> {
        self.unfinished = None;
        if self.state.busy || self.state.resumable { self.conversation.cancel().await } else { Ok(()) }
    }

    async fn go_up(&mut self) -> Result<(), Error> {
        if let Some(queued) = self.state.queued.last().filter(|_| self.draft.is_empty()) {
            self.conversation.withdraw(&queued.id).await?;
            self.catch_up().await;
        } else if !self.draft.editor.step(-1, self.screen.width)
            && let Some(text) = self.history.older(self.draft.text(), &self.conversation.pawl()).await?
        {
            self.draft.set(&text);
        }
        Ok(())
    }

    fn go_down(&mut self) {
        if !self.draft.editor.step(1, self.screen.width)
            && let Some(text) = self.history.newer()
        {
            self.draft.set(&text);
        }
    }

    /// Edits the plan that waits for an answer, or else the message.
    async fn edit_outside(&mut self) -> Result<(), Error> {
        let plan = self
            .question
            .as_ref()
            .and_then(|asked| asked.plan())
            .filter(|_| self.draft.is_empty())
            .map(String::from);
        self.give_up_terminal().map_err(broken)?;
        let edited = outside::edit(&plan.clone().unwrap_or_else(|| self.draft.text())).await;
        self.take_terminal().map_err(broken)?;
        match (edited?, plan, &mut self.question) {
            (text, Some(plan), Some(asked)) if text != plan && !text.is_empty() => {
                self.transcript.note("the plan as you have edited it:");
                self.transcript.block(Markdown::whole(&text, self.screen.width));
                asked.edited = Some(text);
            }
            (_, Some(_), _) => {}
            (text, None, _) => self.draft.set(&text),
        }
        Ok(())
    }

    /// No key has followed a `y` or `n`.
    pub async fn answer_with_letter(&mut self) -> Result<(), Error> {
        self.question.iter_mut().for_each(|question| question.decides_at = None);
        let letter = self.draft.text();
        self.draft.set("");
        self.answer(&letter).await
    }

    async fn answer(&mut self, words: &str) -> Result<(), Error> {
        let Some(asked) = &self.question else { return Ok(()) };
        let answer = asked.answer(words);
        let told = match (answer.verdict, answer.lasts) {
            (Verdict::Approved, Lasts::Session) => Some("allowed for this session".into()),
            (Verdict::Approved, Lasts::Always) => {
                Some("allowed here from now on; `pawl policy` takes it back".into())
            }
            _ if asked.plan().is_some() => Some(format!("the plan is {}: {words}", answer.verdict.as_str())),
            _ => None,
        };
        self.conversation.answer(&asked.approval.id, answer).await?;
        told.iter().for_each(|told: &String| self.transcript.note(told));
        self.catch_up().await;
        Ok(())
    }

    /// What can't be sent stays in the editor.
    async fn submit(&mut self, steers: bool) -> Result<(), Error> {
        let text = self.draft.text();
        let is_answer = steers && self.question.as_ref().is_some_and(|asked| asked.is_answered);
        if self.command.is_some() {
            return Ok(());
        } else if self.state.download.is_some() {
            self.conversation.allow_download(["", "y", "yes"].contains(&text.trim().to_lowercase().as_str()));
        } else if text.trim().is_empty() {
            return self.go_on().await;
        } else if let Some((name, arguments)) = commands::parse(&text) {
            self.history.add(text.clone());
            self.draft.set("");
            return self.start_command(name, arguments).await;
        } else if is_answer {
            self.answer(&text).await?;
        } else if let Some(command) = text.strip_prefix('!') {
            self.conversation.shell(command.trim()).await?;
        } else {
            self.check_command(&text).await?;
            self.conversation.send(self.draft.message(&self.state.workspace, steers)).await?;
            self.draft.attachments.clear();
        }
        self.draft.set("");
        self.history.add(text);
        self.catch_up().await;
        Ok(())
    }

    /// A mistyped command is not worth a request. A path is no command.
    async fn check_command(&self, text: &str) -> Result<(), Error> {
        let word = text.split(char::is_whitespace).next().unwrap_or_default();
        if !word.starts_with('/') || word[1..].contains(['/', '.']) {
            return Ok(());
        }
        let all = commands::all(&self.conversation.pawl()).await?;
        if all.iter().any(|command| command.label.eq_ignore_ascii_case(word)) {
            return Ok(());
        }
        let hint = did_you_mean(word, all.iter().map(|command| command.label.as_str()));
        Err(Error::usage(format!(
            "there is no command {word}{hint} To send it as it is, put a space in front"
        )))
    }

    /// Enter on an empty line takes up the run that is offered.
    async fn go_on(&mut self) -> Result<(), Error> {
        if self.question.is_some() {
            return Ok(());
        }
        if let Some(session) = self.unfinished.take() {
            let opened = commands::open(&self.conversation, session.id).await;
            self.obey(opened).await?;
        }
        if self.state.resumable && self.question.is_none() {
            self.conversation.resume().await
        } else {
            Ok(())
        }
    }
}
