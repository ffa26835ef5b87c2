//! Listings of what the settings give: values, models, agents and tools.

use pawl_agent::{Error, Pawl, internal::text::one_line};
use serde::Serialize;

use crate::{
    args::{Format, ListFormat},
    output, terminal,
};

/// Prints `items` as a JSON array or as a table.
pub fn print<T: Serialize, const N: usize>(
    items: &[T],
    format: Format,
    heading: [&str; N],
    row: impl Fn(&T) -> [String; N],
) -> Result<(), Error> {
    match format.output {
        ListFormat::Json => output::json(&items),
        ListFormat::Text => output::table(heading, items.iter().map(row)),
    }
}

pub fn settings(pawl: &Pawl, format: Format) -> Result<(), Error> {
    print(&pawl.settings(), format, ["SETTING", "VALUE", "FROM"], |setting| {
        let value =
            if setting.value.is_null() { "-".into() } else { one_line(&setting.value.to_string(), 70) };
        [setting.key.clone(), value, setting.source.clone()]
    })
}

pub async fn models(pawl: &Pawl, filter: &str, format: Format) -> Result<(), Error> {
    let models = pawl.models(filter).await?;
    let heading = ["MODEL", "SET UP", "CONTEXT", "OUTPUT", "IN $", "CACHED $", "OUT $", "ABILITIES"];
    print(&models, format, heading, |model| {
        let facts = model.facts;
        let [context, output] = [facts.context_tokens, facts.max_output_tokens]
            .map(|size| size.map_or("?".into(), |size| size.to_string()));
        let [input, cached, out] = [facts.input_usd, facts.cached_usd.or(facts.input_usd), facts.output_usd]
            .map(|usd| usd.map_or("?".into(), |usd| usd.to_string()));
        let abilities = [
            ("tools", facts.tools),
            ("images", facts.images),
            ("pdfs", facts.pdfs),
            ("reasoning", facts.reasoning),
            ("schema", facts.schema),
        ];
        let abilities: Vec<_> =
            abilities.into_iter().filter_map(|(name, has)| has?.then_some(name)).collect();
        let set_up = if model.chosen {
            "chosen"
        } else if model.set_up {
            "yes"
        } else {
            ""
        };
        [model.id.clone(), set_up.into(), context, output, input, cached, out, abilities.join(" ")]
    })?;
    match (format.output, models.first()) {
        (ListFormat::Json, _) => {}
        (ListFormat::Text, Some(any)) => {
            terminal::aside(&format!("Prices are per million tokens, as of {}.", any.date))
        }
        (ListFormat::Text, None) => {
            terminal::aside("No listed model matches. One that is not listed works too, at an unknown price.")
        }
    }
    Ok(())
}

pub fn agents(pawl: &Pawl, format: Format) -> Result<(), Error> {
    print(&pawl.agents(), format, ["AGENT", "MODEL", "TOOLS", "DESCRIPTION"], |agent| {
        [
            agent.name.clone(),
            agent.model.clone().unwrap_or_else(|| "automatic".into()),
            agent.tools.as_ref().map_or_else(|| "all".into(), |tools| one_line(&tools.join(", "), 50)),
            one_line(&agent.description, 70),
        ]
    })
}

pub async fn tools(pawl: &Pawl, agent: Option<&str>, format: Format) -> Result<(), Error> {
    print(&pawl.tools(agent).await?, format, ["TOOL", "GROUP", "PINNED", "DESCRIPTION"], |tool| {
        let pinned = if tool.pinned { "yes" } else { "no" };
        [tool.name.clone(), tool.group.clone(), pinned.into(), one_line(&tool.description, 80)]
    })
}
