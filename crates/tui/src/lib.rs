//! pawl's terminal UI: one conversation, with its past in the terminal's own scrollback.

mod app;
mod card;
mod commands;
mod complete;
mod draft;
mod editor;
mod history;
mod keys;
mod markdown;
mod menu;
mod outside;
mod panel;
mod picker;
mod question;
mod screen;
mod status;
mod terminal;
mod text;
mod transcript;
mod view;

pub use self::{app::run, terminal::Raw};
