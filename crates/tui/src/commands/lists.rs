//! The commands that show what there is.

use jiff::{Timestamp, tz::TimeZone};
use pawl_agent::{
    Error, Pawl,
    describe::dollars,
    internal::{Cost, CostKey, Draft, State, text::one_line},
};

use super::Reply;
use crate::{menu::Item, picker::Picker, text::counted};

const MAX_MEMORIES: usize = 30;
const KEYS: [(&str, &str); 13] = [
    ("Enter", "Send. During a run, steer it at its next step"),
    ("Tab", "Complete. During a run, queue the message for afterwards"),
    ("Ctrl-J", "New line; also Shift-Enter, Alt-Enter, or \\ and Enter"),
    ("Esc", "Interrupt the run"),
    ("↑ ↓ Ctrl-R", "Earlier messages, and a search of them. ↑ first takes back a queued one"),
    ("@", "Name a file; an image is attached"),
    ("!", "Run a command; the model sees its output with your next message"),
    ("Shift-Tab", "Change the mode: default, ask, plan"),
    ("Ctrl-O", "Show whole outputs and reasoning"),
    ("Ctrl-G", "Write in $EDITOR"),
    ("Ctrl-V", "Attach the clipboard's image"),
    ("Ctrl-C", "Clear the message, else interrupt; twice to leave"),
    ("Ctrl-D", "Leave; a run can go on later"),
];

pub async fn help(pawl: &Pawl) -> Result<Reply, Error> {
    let commands = super::all(pawl).await?.into_iter().map(|item| (item.label, one_line(&item.detail, 120)));
    let keys = [("", "")].into_iter().chain(KEYS).map(|(key, does)| (key.into(), does.into()));
    Ok(Reply::List(commands.chain(keys).collect()))
}

pub async fn models(pawl: &Pawl) -> Result<Reply, Error> {
    let mut models = pawl.models("").await?;
    models.sort_by_key(|model| !model.set_up);
    let items = models.into_iter().map(|model| {
        let price = model.facts.input_usd.zip(model.facts.output_usd);
        let facts = [
            (!model.set_up).then(|| "not set up".into()),
            model.facts.context_tokens.map(|tokens| format!("{}k", tokens / 1000)),
            price.map(|(input, output)| format!("${input} in, ${output} out")),
        ];
        let facts: Vec<String> = facts.into_iter().flatten().collect();
        Item::new(&model.id, facts.join(" · "), format!("/model {}", model.id))
    });
    Ok(Reply::Pick(Vec::new(), Picker::new("Which model? /model ID takes any other.", items.collect())))
}

pub fn agents(pawl: &Pawl) -> Reply {
    let items = pawl
        .agents()
        .into_iter()
        .map(|agent| Item::new(&agent.name, agent.description, format!("/agent {}", agent.name)));
    Reply::Pick(Vec::new(), Picker::new("Which agent?", items.collect()))
}

pub async fn costs(pawl: &Pawl, state: &State) -> Result<Reply, Error> {
    let words = |cost: &Cost| {
        let price = match (cost.cost_usd, cost.unpriced_requests) {
            (None, _) => "price unknown".into(),
            (Some(usd), 0) => dollars(usd),
            (Some(usd), more) => format!("{}, and {more} of unknown price", dollars(usd)),
        };
        let (usage, requests) = (cost.usage, counted(cost.requests as usize, "request"));
        format!(
            "{requests} · {} tokens in ({} cached), {} out · {price}",
            usage.input_tokens, usage.cached_tokens, usage.output_tokens
        )
    };
    let began =
        pawl.session(&state.session).await.map_or_else(|_| Timestamp::now(), |session| session.created);
    let by_model = pawl.costs(CostKey::Model, began, Some(&state.session)).await?;
    let zone = TimeZone::system();
    let midnight = zone.to_timestamp(zone.to_datetime(Timestamp::now()).date().into()).unwrap_or(began);
    let today = pawl.costs(CostKey::Day, midnight, None).await?;
    let lines = by_model.iter().map(|cost| (cost.key.clone(), words(cost)));
    Ok(listed(
        lines.chain(today.iter().map(|cost| ("all of today".into(), words(cost)))),
        "nothing has been spent today",
    ))
}

pub async fn memory(pawl: &Pawl, state: &State, words: &str) -> Result<Reply, Error> {
    let (library, scope) = (pawl.library().await?, pawl.scope(Some(state.agent.clone()), false)?);
    let notes = match words.split_once(' ') {
        Some(("add", text)) => {
            let draft = Draft { text: text.trim().into(), daily: false, replaces: None, global: false };
            return Ok(Reply::Note(format!(
                "remembered as {}",
                library.remember(&pawl.scope(None, false)?, draft).await?
            )));
        }
        Some(("forget", id)) => {
            library.forget(&scope, &[id.trim().into()], "user").await?;
            return Ok(Reply::Note(format!("forgot {id}")));
        }
        None if words.is_empty() => {
            library.memories(&scope).await?.into_iter().rev().take(MAX_MEMORIES).collect()
        }
        Some(_) | None => library.search_memories(&scope, words, MAX_MEMORIES).await?,
    };
    let lines = notes.into_iter().map(|note| (note.id, one_line(&note.text, 300)));
    Ok(listed(lines, "no memories were found; /memory add TEXT makes one"))
}

pub async fn skills(pawl: &Pawl) -> Result<Reply, Error> {
    let lines = pawl.skills().await?.into_iter().map(|skill| {
        let about = if skill.status == "enabled" {
            skill.description
        } else {
            format!("{} {}", skill.status, skill.reason)
        };
        (skill.name, format!("{} · {}", skill.kind, one_line(&about, 200)))
    });
    Ok(listed(lines, "there are no skills; `pawl skills new` and `pawl skills install` add some"))
}

pub async fn mcp(pawl: &Pawl, words: &str) -> Result<Reply, Error> {
    match words.split_whitespace().collect::<Vec<_>>()[..] {
        [server, prompt, ref pairs @ ..] => {
            let pair = |word: &&str| word.split_once('=').map(|(key, value)| (key.into(), value.into()));
            let unfit = || Error::usage("write the prompt's arguments as KEY=VALUE");
            let arguments = pairs.iter().map(pair).collect::<Option<_>>().ok_or_else(unfit)?;
            Ok(Reply::Draft(pawl.mcp_prompt(server, prompt, &arguments).await?))
        }
        _ => {
            let lines = pawl.mcp_statuses().await?.into_iter().map(|status| {
                let ready = || format!("ready · {}", counted(status.tools.unwrap_or(0), "tool"));
                (status.name, status.error.unwrap_or_else(ready))
            });
            Ok(listed(lines, "there are no MCP servers; `pawl mcp add` adds one"))
        }
    }
}

fn listed(lines: impl Iterator<Item = (String, String)>, if_none: &str) -> Reply {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { Reply::Note(if_none.into()) } else { Reply::List(lines) }
}
