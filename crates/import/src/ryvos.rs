//! Ryvos: `config.toml`, and the Markdown files and `viking.db` of its workspace.

use std::{collections::BTreeSet, path::Path};

use crate::{
    Result, chat, cron, files,
    found::{Found, join, reasoning, slug},
    memories,
    node::{Document, Node},
    section::{Given, OFF, Section, To},
};

const READ: [&str; 9] =
    ["agent", "model", "fallback_models", "channels", "mcp", "cron", "heartbeat", "budget", "wizard"];
const LIMITS: [&str; 5] =
    ["security", "hooks", "agent.max_turns", "agent.max_duration_secs", "agent.guardian.token_budget"];

pub fn read(found: &mut Found) -> Result {
    let paths = ["config.toml", "ryvos.toml"].map(|name| files::find(&found.folder, name));
    let path = paths.iter().find(|path| path.exists()).unwrap_or(&paths[0]);
    let config = Document { variables: Some(found.variables.clone()), ..Document::toml(path)? };
    let workspace =
        config.at("agent.workspace").text()?.map_or(found.folder.clone(), |path| found.path(&path));
    if !workspace.is_dir() {
        found.cannot("the workspace", config.at("agent.workspace").must_be("a folder that exists"));
    }
    found.folders.push(workspace.clone());

    persona(found, &config, &workspace);
    found.memories(&workspace, &["USER.md", "MEMORY.md", "memory"], None);
    found.part("viking.db", &mut |found| viking(found, &config, &workspace));
    found.section(&["model"], &mut |section, found| models(section, found, &config));
    found.section(&["limits"], &mut |section, _| {
        let cents = config.at("budget.monthly_budget_cents").number()?.filter(|cents| *cents > 0);
        let share = config.at("budget.hard_stop_pct").number()?.unwrap_or(100);
        let dollars = cents.map(|cents| cents as f64 * share as f64 / 10_000.0);
        section.notes.extend(dollars.map(|dollars| format!("at most ${dollars} a month")));
        section.set("usd_per_month", dollars);
        Ok(())
    });
    found.servers(&config.at("mcp.servers"), &|section, _, server| {
        if server.at("auto_connect").is_off()? {
            return Err(OFF.into());
        }
        section.set("timeout_s", server.at("timeout_secs").number()?.unwrap_or(120));
        section.table("headers", &server.at("headers"))?;
        Ok(server.at("transport"))
    });
    found.part("the channels", &mut |found| {
        for (service, node) in config.at("channels").entries()? {
            let name = found.name("channels", service);
            found.section(&["channels", &name], &mut |section, _| channel(section, &name, &node));
        }
        Ok(())
    });
    found.part("the cron jobs", &mut |found| {
        found.name("schedules", "heartbeat");
        for job in config.at("cron.jobs").items()? {
            let name = found.name("schedules", &job.at("name").word().unwrap_or_default());
            found.section(&["schedules", &name], &mut |section, _| {
                let at = cron::from_quartz(&job.at("schedule").needed()?, section)?;
                section.set("at", at);
                section.set("tz", "UTC");
                let goal = job.at("goal").text()?.map(|goal| format!("The goal: {goal}"));
                section
                    .notes
                    .extend(goal.iter().map(|_| "its goal joins the prompt, and is not judged".into()));
                section.set("prompt", join([job.at("prompt").needed()?].into_iter().chain(goal)));
                section.set("missed", "skip");
                section.deliver = Some(to(&job.at("channel"))?);
                Ok(())
            });
        }
        Ok(())
    });
    found.section(&["heartbeat"], &mut |section, _| heartbeat(section, &config.at("heartbeat"), &workspace));
    found.skills(&workspace.join("skills"));
    for (name, why) in [
        ("BOOT.md", "pawl runs nothing when it starts"),
        ("AGENTS.toml", "pawl's agents are sections of its settings"),
        (".mcp.json", "pawl reads such a file in its own workspace, after `pawl trust`"),
        ("sessions.db", "conversations stay where they are"),
    ] {
        if files::find(&workspace, name).exists() {
            found.cannot(name, why);
        }
    }
    found.rest(&config.root(), &LIMITS, &READ)
}

fn persona(found: &mut Found, config: &Document, workspace: &Path) {
    let soul = found.prose(workspace, &["SOUL.md"]);
    // Ryvos's interview writes what it learns of its user there.
    let (mut is_personal, mut parts) = (false, [String::new(), String::new()]);
    for line in soul.split_inclusive('\n') {
        if line.starts_with("# ") || line.starts_with("## ") {
            is_personal = line.trim().eq_ignore_ascii_case("## operator");
        }
        parts[usize::from(is_personal)] += line;
    }
    let identity = found.prose(workspace, &["IDENTITY.md"]);
    found.file("SOUL.md", join([parts[0].trim().into(), identity]));
    let mut rules = found.prose(workspace, &["TOOLS.md"]);
    found.part("the system prompt", &mut |found| {
        let prompt = config.at("agent.system_prompt").text()?.unwrap_or_default();
        let file =
            prompt.strip_prefix("file:").map(|path| files::prose(&workspace.join(path))).transpose()?;
        rules = join([file.unwrap_or(prompt), rules.clone()]);
        let personal = found.cut(&parts[1], "", None, None)?;
        found.remember("the operator's part of SOUL.md", personal);
        Ok(())
    });
    found.file("AGENTS.md", rules);
}

fn viking(found: &mut Found, config: &Document, workspace: &Path) -> Result {
    let user = config.at("openviking.user_id").text()?.unwrap_or("ryvos-default".into());
    let query = "SELECT user_id, path, content FROM viking_entries ORDER BY id";
    let mut all = Vec::new();
    for row in files::rows(&workspace.join("viking.db"), "viking_entries", query)? {
        if row[0] == user {
            all.extend(found.cut(&row[2], row[1].trim_start_matches("viking://"), None, None)?);
        }
    }
    found.remember("viking.db", all);
    Ok(())
}

fn models(section: &mut Section, found: &mut Found, config: &Document) -> Result {
    if !config.at("model").is_set() {
        return Ok(());
    }
    let mut seen = Vec::new();
    section.set("id", model(found, &config.at("model"), &mut seen)?);
    section.set("reasoning", reasoning(&config.at("model.thinking").word()?));
    let mut fallbacks = Vec::new();
    for node in config.at("fallback_models").items()? {
        fallbacks.extend(model(found, &node, &mut seen).map_err(|why| found.cannot("a fallback model", why)));
    }
    section.set("fallbacks", (!fallbacks.is_empty()).then_some(fallbacks));
    Ok(())
}

/// Each model has its own address and key there, so `seen` holds the providers so far with their addresses.
fn model(found: &mut Found, node: &Node, seen: &mut Vec<(String, Option<String>)>) -> Result<String> {
    let (written, mut name) = (slug(&node.at("provider").word()?, false), node.at("model_id").needed()?);
    let (kind, dialect) = match &*written {
        "" | "anthropic" | "claude" => ("anthropic", "anthropic"),
        "gemini" | "google" => ("gemini", "gemini"),
        "cohere" => ("cohere", "cohere"),
        "azure" | "azure-openai" => ("azure", "chat"),
        "bedrock" | "aws-bedrock" | "aws" => ("bedrock", "bedrock"),
        "claude-code" | "claude-cli" | "claude-sub" => return found.model("claude-cli", &name),
        "copilot" | "github-copilot" | "copilot-cli" => return found.model("copilot-cli", &name),
        other => (other, "chat"),
    };
    let mut url = node.at("base_url").text()?;
    if let Some(resource) = node.at("azure_resource").text()? {
        let version = node.at("azure_api_version").text()?.map(|version| format!("?api-version={version}"));
        url = Some(format!("https://{resource}.openai.azure.com{}", version.unwrap_or_default()));
        name = node.at("azure_deployment").text()?.unwrap_or(name);
    }
    // A row of its own sends none of pawl's keys to that address.
    let is_own = url.is_some() && !["ollama", "azure"].contains(&kind);
    let provider = if is_own { format!("ryvos-{kind}") } else { kind.into() };
    match seen.iter().find(|(known, _)| *known == provider) {
        Some((_, known)) if *known == url => return found.model(&provider, &name),
        Some(_) => {
            return Err(format!("{name} has a second address for {kind}; give it a provider of its own"));
        }
        None if !is_own => drop(found.model(&provider, &name)?),
        None => {}
    }
    seen.push((provider.clone(), url.clone()));
    found.provider(&provider, &mut |section, _| {
        if let Some(url) = &url {
            section.set("dialect", dialect);
            section.address("base_url", Given::guessed("", url.clone()));
        }
        if let Some(key) = node.at("api_key").text()? {
            section.put(&["api_key"], Given::Secret(key));
        }
        section.set("region", node.at("aws_region").text()?);
        section.table("headers", &node.at("extra_headers"))
    });
    found.model(&provider, &name)
}

fn channel(section: &mut Section, service: &str, node: &Node) -> Result {
    let tokens: &[_] = match service {
        "telegram" | "discord" => &[("token", "bot_token")],
        "slack" => &[("token", "bot_token"), ("app_token", "app_token")],
        "whatsapp" => &[("token", "access_token"), ("verify_token", "verify_token")],
        _ => return Err("pawl has no such service".into()),
    };
    section.set("service", service);
    for (key, theirs) in tokens {
        section.put(&[key], Given::Secret(node.at(theirs).needed()?));
    }
    if service == "whatsapp" {
        section.set("phone_number_id", node.at("phone_number_id").needed()?);
        section.set("enabled", false);
        section.note("it is off until you add Meta's `app_secret`, with which pawl checks each message");
    }
    let listed = node.at("allowed_users").texts()?;
    let listed = BTreeSet::from_iter(listed.iter().map(|id| id.trim_start_matches('+').to_owned()));
    let dm = match &*node.at("dm_policy").word()? {
        "" | "allowlist" if !listed.is_empty() => "allowlist",
        "" | "allowlist" | "open" => "open",
        "disabled" => "disabled",
        _ => return Err(node.at("dm_policy").must_be("allowlist, open or disabled")),
    };
    chat::admit(section, dm, listed, &|_| true);
    Ok(())
}

fn heartbeat(section: &mut Section, node: &Node, workspace: &Path) -> Result {
    if node.at("enabled").switch()? != Some(true) {
        return Ok(());
    }
    let file = files::find(workspace, &node.at("heartbeat_file").text()?.unwrap_or("HEARTBEAT.md".into()));
    let list = join([node.at("prompt").text()?.unwrap_or_default(), files::prose(&file)?]);
    if !memories::says_something(&list) {
        return Err(format!("{} lists nothing to do", file.display()));
    }
    section.set("every", cron::interval(node.at("interval_secs").number()?.unwrap_or(1800)));
    let hours = node.at("active_hours");
    if hours.is_set() {
        let (start, end) = (hours.at("start_hour").number()?, hours.at("end_hour").number()?);
        section.set("active_hours", format!("{:02}:00-{:02}:00", start.unwrap_or(9), end.unwrap_or(22)));
        // These zones are named by their distance to the west.
        let offset = hours.at("utc_offset_hours").number()?.unwrap_or(0);
        section.set("tz", if offset == 0 { "UTC".into() } else { format!("Etc/GMT{:+}", -offset) });
    }
    (section.checklist, section.deliver) = (Some(list), Some(to(&node.at("target_channel"))?));
    Ok(())
}

fn to(channel: &Node) -> Result<To> {
    Ok(channel.text()?.map_or(To::Owner, |name| To::Chat(slug(&name, false), None)))
}
