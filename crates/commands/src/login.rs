//! `pawl login` and `pawl logout`.

use clap::ValueEnum;
use pawl_agent::{Error, Pawl};

use crate::{output, terminal};

#[derive(Clone, Copy, ValueEnum)]
pub enum Account {
    /// Gmail, Google Calendar and Drive
    Google,
}

pub async fn log_in(pawl: &Pawl, account: Account) -> Result<(), Error> {
    match account {
        Account::Google => output::line(&pawl.log_in_to_google(show_address).await?),
    }
}

pub async fn log_out(pawl: &Pawl, account: Account) -> Result<(), Error> {
    match account {
        Account::Google => output::line(&pawl.log_out_of_google().await?),
    }
}

pub fn show_address(address: &str) {
    terminal::say(&format!("To log in, open this address in a browser on this machine:\n{address}"));
}
