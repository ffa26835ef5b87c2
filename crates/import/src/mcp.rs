//! What the sources' MCP servers have in common.

use crate::{
    Result,
    found::Found,
    node::Node,
    section::{Given, Section},
};

impl Found {
    /// `more` reads what is particular to the source, and gives the node with `command` or `url`.
    pub fn servers<'a>(
        &mut self,
        all: &Node<'a>,
        more: &dyn Fn(&mut Section, &Self, &Node<'a>) -> Result<Node<'a>>,
    ) {
        self.part("the MCP servers", &mut |found| {
            for (name, server) in all.entries()? {
                let name = found.name("mcp", name);
                found.section(&["mcp", &name], &mut |section, found| {
                    let transport = more(section, found, &server)?;
                    let particular = std::mem::take(&mut section.values);
                    connect(section, &transport, found)?;
                    section.values.extend(particular);
                    Ok(())
                });
            }
            Ok(())
        });
    }
}

fn connect(section: &mut Section, server: &Node, found: &Found) -> Result {
    let Some(command) = server.at("command").text()? else {
        server.at("url").text()?.ok_or_else(|| server.must_be("a section with `command` or `url`"))?;
        section.address("url", Given::of("", &server.at("url"))?);
        section.note(format!("if it wants a login, run `pawl mcp login {}`", section.path[1]));
        return Ok(());
    };
    let program = command.split_whitespace().next().filter(|word| !word.contains('=')).unwrap_or("a program");
    section.notes.insert(0, format!("runs {program} with your rights, when a tool of it is needed"));
    section.put(&["command"], Given::guessed("", command));
    let (mut arguments, mut flag) = (Vec::new(), "");
    for argument in server.at("args").items()? {
        arguments.push(Given::of(flag, &argument)?);
        flag =
            argument.raw().as_str().filter(|text| text.starts_with('-') && !text.contains('=')).unwrap_or("");
    }
    if !arguments.is_empty() {
        section.put(&["args"], Given::List(arguments));
    }
    section.set("directory", server.at("cwd").text()?.map(|path| found.path(&path).display().to_string()));
    section.table("env", &server.at("env"))
}

/// A list of the tools that may be called has no rule in pawl, so then every call asks.
pub fn filter(section: &mut Section, only: &Node, never: &Node) -> Result {
    let server = format!("mcp__{}", section.path[1]);
    if only.is_set() {
        section.note("only some of its tools were offered; pawl offers all");
        section.rules.push(("ask", server.clone()));
    }
    for tool in never.texts()? {
        let tool = tool.bytes().map(|byte| match byte {
            b'*' | b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte),
            _ => '_',
        });
        let rule = format!("{server}__{}", String::from_iter(tool));
        // pawl ends a name in a hash if it is longer than providers take.
        section.rules.push(("deny", if rule.len() > 64 { format!("{}*", &rule[..55]) } else { rule }));
    }
    Ok(())
}
