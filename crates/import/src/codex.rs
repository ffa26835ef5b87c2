//! Codex: `config.toml`, `AGENTS.md`, its memories, and the automations of its app.

use std::path::Path;

use crate::{
    Result, cron, files, formats,
    found::{Found, join, reasoning, slug},
    mcp,
    node::{Document, Node},
    section::{Given, OFF, Section, To},
    variables::is_name,
};

const READ: [&str; 8] = [
    "model",
    "model_provider",
    "model_providers",
    "model_reasoning_effort",
    "openai_base_url",
    "developer_instructions",
    "mcp_servers",
    "profile",
];
const LIMITS: [&str; 5] = ["approval_policy", "sandbox_mode", "default_permissions", "permissions", "hooks"];

pub fn read(found: &mut Found) -> Result {
    let folder = found.folder.clone();
    let mut config = Document::toml(&files::find(&folder, "config.toml"))?;
    if let Some(profile) = config.at("profile").text()? {
        let profile = config.at("profiles").child(&profile).raw().clone();
        if profile.is_object() {
            formats::merge(&mut config.value, profile);
        }
    }
    found.read_dotenv()?;

    let own = found.prose(&folder, &["AGENTS.override.md"]);
    let own = if own.is_empty() { found.prose(&folder, &["AGENTS.md"]) } else { own };
    found.file("AGENTS.md", join([config.at("developer_instructions").text()?.unwrap_or_default(), own]));
    let memories = ["memories/memory_summary.md", "memories/MEMORY.md", "memories_v2/memory_summary.md"];
    found.memories(&folder, &memories, None);
    found.part("the providers", &mut |found| {
        for (name, node) in config.at("model_providers").entries()? {
            found.provider(&provider_name(name), &mut |section, found| provider(section, found, &node));
        }
        Ok(())
    });
    found.section(&["model"], &mut |section, found| model(section, found, &config));
    found.servers(&config.at("mcp_servers"), &|section, found, node| {
        server(section, found, node).map(|()| node.clone())
    });
    found.part("the automations", &mut |found| {
        found.name("schedules", "heartbeat");
        found.name("agents", "default");
        for path in files::list(&folder.join("automations"))? {
            let (name, file) =
                (found.name("schedules", &files::name(&path)), files::find(&path, "automation.toml"));
            if file.exists() {
                found.section(&["schedules", &name], &mut |section, found| automation(section, found, &file));
            }
        }
        Ok(())
    });
    found.skills(&folder.join("skills"));
    for (name, why) in [
        ("prompts", "pawl reads commands from ~/.claude/commands; copy them there, and count `$1` from 0"),
        ("rules", "these don't hold in pawl; write what they forbid as `deny` under [security]"),
        ("agents", "pawl's agents are sections of its settings"),
        ("sessions", "conversations stay where they are"),
    ] {
        found.leave(&folder.join(name), why);
    }
    if folder.join("hooks.json").exists() {
        found.cannot("hooks.json", "these don't run in pawl; write them as [[hooks]]");
    }
    found.rest(&config.root(), &LIMITS, &READ)
}

fn provider_name(name: &str) -> String {
    if name == "amazon-bedrock" { "bedrock".into() } else { slug(name, false) }
}

fn model(section: &mut Section, found: &mut Found, config: &Document) -> Result {
    let (name, mut provider) =
        (config.at("model").text()?, provider_name(&config.at("model_provider").word()?));
    if ["", "openai"].contains(&&*provider) {
        let login = Document::json(&found.folder.join("auth.json"))?;
        let (key, url) = (login.at("OPENAI_API_KEY").text()?, config.at("openai_base_url"));
        let is_subscribed =
            key.is_none() && (login.at("tokens").is_set() || found.variable("OPENAI_API_KEY").is_none());
        if is_subscribed && !url.is_set() {
            if name.is_none() && !login.at("tokens").is_set() {
                return Ok(());
            }
            section.note("pawl reaches it through the `codex` program, which keeps its own login");
            provider = "codex-cli".into();
        } else {
            provider = "openai".into();
            found.provider(&provider, &mut |section, _| {
                key.iter().for_each(|key| section.put(&["api_key"], Given::Secret(key.clone())));
                if url.is_set() {
                    section.address("base_url", Given::of("", &url)?);
                }
                Ok(())
            });
        }
    }
    let Some(name) = name.or((provider == "codex-cli").then(|| "default".into())) else { return Ok(()) };
    section.set("id", found.model(&provider, &name)?);
    section.set("reasoning", reasoning(&config.at("model_reasoning_effort").word()?));
    Ok(())
}

fn provider(section: &mut Section, found: &Found, node: &Node) -> Result {
    if node.at("auth").is_set() {
        return Err("a program gives its token, which pawl can't ask; write it with an `api_key`".into());
    } else if section.path[1] == "bedrock" {
        section.set("region", node.at("aws.region").text()?);
        section.set("profile", node.at("aws.profile").text()?);
        return Ok(());
    }
    let mut url = node.at("base_url").needed()?;
    for (name, value) in node.at("query_params").entries()? {
        url = format!("{url}{}{name}={}", if url.contains('?') { '&' } else { '?' }, value.needed()?);
    }
    section.set("dialect", if node.at("wire_api").word()? == "chat" { "chat" } else { "responses" });
    section.address("base_url", Given::guessed("", url));
    match node.at("experimental_bearer_token").text()? {
        Some(token) => section.put(&["api_key"], Given::Secret(token)),
        None => refer(section, found, &["api_key"], "", &node.at("env_key"))?,
    }
    headers(section, found, node)
}

fn server(section: &mut Section, found: &Found, node: &Node) -> Result {
    if node.at("enabled").is_off()? {
        return Err(OFF.into());
    }
    for entry in node.at("env_vars").items()? {
        let name = if entry.raw().is_object() { entry.at("name") } else { entry };
        refer(section, found, &["env", &name.needed()?], "", &name)?;
    }
    refer(section, found, &["headers", "Authorization"], "Bearer ", &node.at("bearer_token_env_var"))?;
    headers(section, found, node)?;
    section.set("timeout_s", node.at("tool_timeout_sec").number()?);
    section.set("client_id", node.at("oauth.client_id").text()?);
    section.set("scopes", Some(node.at("scopes").texts()?).filter(|scopes| !scopes.is_empty()));
    mcp::filter(section, &node.at("enabled_tools"), &node.at("disabled_tools"))?;
    let modes = node.at("tools").entries()?.into_iter().map(|(_, tool)| tool.at("approval_mode"));
    if modes
        .chain([node.at("default_tools_approval_mode")])
        .any(|mode| mode.word().is_ok_and(|mode| mode == "prompt"))
    {
        section.rules.push(("ask", format!("mcp__{}", section.path[1])));
    }
    Ok(())
}

fn headers(section: &mut Section, found: &Found, node: &Node) -> Result {
    section.table("headers", &node.at("http_headers"))?;
    let named = node.at("env_http_headers").entries()?;
    named.iter().try_for_each(|(header, variable)| refer(section, found, &["headers", header], "", variable))
}

/// The value of the variable that `node` names. One of Codex's `.env` is copied, and one of the shell stays there.
fn refer(section: &mut Section, found: &Found, keys: &[&str], prefix: &str, node: &Node) -> Result {
    let Some(name) = node.text()? else { return Ok(()) };
    if !is_name(&name) {
        return Err(node.must_be("the name of a variable"));
    } else if let Some(value) = found.own.get(&name).filter(|value| !value.is_empty()) {
        section.put(keys, Given::Secret(format!("{prefix}{value}")));
        return Ok(());
    } else if found.variable(&name).is_none() {
        section.note(format!("it reads {name}, which is not set now"));
    }
    section.put(keys, Given::Template(format!("{prefix}${{{name}:-}}")));
    Ok(())
}

fn automation(section: &mut Section, found: &mut Found, file: &Path) -> Result {
    let job = Document::toml(file)?;
    if !["", "active"].contains(&&*job.at("status").word()?) {
        return Err(OFF.into());
    } else if job.at("kind").word()? == "heartbeat" {
        return Err("it goes on with a conversation of Codex's".into());
    }
    section.set("at", cron::from_rule(&job.at("rrule").needed()?)?);
    section.set("prompt", job.at("prompt").needed()?);
    section.deliver = Some(To::Session);
    if job.at("execution_environment").word()? == "worktree" {
        section.note("it works in the folder itself, not in a worktree");
    }
    let folders = job.at("cwds").texts()?;
    let Some(folder) = folders.first().map(|folder| found.path(folder)) else { return Ok(()) };
    if !folder.is_dir() {
        return Err(job.at("cwds").must_be("folders that exist"));
    } else if folders.len() > 1 {
        section.note("it runs in the first of its folders only");
    }
    let agent = found.name("agents", &section.path[1]);
    found.section(&["agents", &agent], &mut |agent, _| {
        agent.note(format!("works in {}", folder.display()));
        agent.set("workspace", folder.display().to_string());
        Ok(())
    });
    section.run_by(&agent);
    Ok(())
}
