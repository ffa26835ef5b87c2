//! OpenClaw: `openclaw.json`, its agents' workspaces, and its state, which older releases keep in JSON files and newer
//! ones in SQLite.

mod agents;
mod channels;
mod config;
mod jobs;
mod models;

use std::path::PathBuf;

use crate::{Result, files, found::Found, mcp, section::OFF};

const READ: [&str; 12] = [
    "$schema", "meta", "wizard", "env", "secrets", "auth", "agents", "bindings", "channels", "cron", "mcp",
    "models",
];
const LIMITS: [&str; 3] = ["tools", "approvals", "agents.defaults.sandbox"];

/// The variables that move its files count only for the `usual` folder.
pub fn read(found: &mut Found, is_usual: bool) -> Result {
    let moved = |name| found.variable(name).filter(|_| is_usual).map(|path| found.path(&path));
    let (path, workspace) = (moved("OPENCLAW_CONFIG_PATH"), moved("OPENCLAW_WORKSPACE_DIR"));
    let config = config::read(found, &path.unwrap_or_else(|| files::find(&found.folder, "openclaw.json")))?;
    let agents = agents::roster(found, &config, workspace)?;

    found.section(&["model"], &mut |section, found| models::read(section, found, &config, &agents));
    agents::read(found, &config, &agents);
    found.servers(&config.at("mcp.servers"), &|section, _, server| {
        if server.at("enabled").is_off()? {
            return Err(OFF.into());
        } else if server.at("clientCert").is_set() {
            return Err("pawl shows no client certificate".into());
        }
        section.set("transport", (server.at("transport").word()? == "sse").then_some("sse"));
        section.set("timeout_s", server.at("requestTimeoutMs").number()?.map(|time| (time + 999) / 1000));
        let scopes = server.at("oauth.scope").text()?;
        section.set("scopes", scopes.as_deref().map(|scopes| Vec::from_iter(scopes.split_whitespace())));
        section.table("headers", &server.at("headers"))?;
        mcp::filter(section, &server.at("toolFilter.include"), &server.at("toolFilter.exclude"))?;
        Ok(server.clone())
    });
    let mut accounts = Vec::new();
    found.part("the channels", &mut |found| channels::read(found, &config, &mut accounts));
    found.part("the bindings", &mut |found| channels::routes(found, &config, &accounts, &agents));
    let jobs = jobs::Jobs { config: &config, accounts: &accounts, agents: &agents };
    found.section(&["heartbeat"], &mut |section, _| jobs.heartbeat(section));
    found.part("the cron jobs", &mut |found| jobs.read(found));
    found.skills(&found.folder.join("skills"));
    if found.folder.join("exec-approvals.json").exists() {
        found.cannot("exec-approvals.json", "these don't hold in pawl; write them as rules under [security]");
    }
    if files::list(&found.folder.join("agents")).is_ok_and(|all| !all.is_empty()) {
        found.cannot("the sessions", "conversations stay where they are");
    }
    found.rest(&config.root(), &LIMITS, &READ)
}

fn database(found: &Found) -> PathBuf {
    found.folder.join("state/openclaw.sqlite")
}
