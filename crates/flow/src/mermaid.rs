//! Draws a workflow as a Mermaid flowchart.
//!
//! Invariant: the user's words stand only within quotes, with every mark that Mermaid reads as an entity.

use pawl_core::{
    flow::{Action, Flow},
    text::one_line,
};

use crate::{Flaws, Workflow};

impl Workflow {
    /// A Mermaid flowchart, with a subgraph for each workflow that it calls.
    pub fn mermaid(&self) -> Result<String, Flaws> {
        let mut lines = vec!["flowchart TD".to_owned()];
        draw(&*self.check(None)?, "s", 1, &mut lines);
        Ok(lines.join("\n") + "\n")
    }
}

fn draw(flow: &Flow, prefix: &str, depth: usize, lines: &mut Vec<String>) {
    let id = |name: &String| {
        format!("{prefix}{}", flow.steps.keys().position(|step| step == name).unwrap_or_default())
    };
    let (margin, end) = ("    ".repeat(depth), format!("{prefix}_end"));
    lines.push(format!("{margin}{prefix}_start((start))"));
    let mut edges =
        Vec::from_iter(flow.start.iter().map(|first| format!("{prefix}_start --> {}", id(first))));
    for (name, step) in &flow.steps {
        let (kind, what) = step.action.summary();
        let mut label = quoted(name);
        label.extend((!what.is_empty()).then(|| format!("<br>{kind}: {}", quoted(&one_line(&what, 40)))));
        label.extend(step.each.as_ref().map(|_| "<br>for each item"));
        label.extend(
            (!step.after.is_empty()).then(|| format!("<br>after {}", quoted(&step.after.join(", ")))),
        );
        let from = id(name);
        lines.push(match &step.action {
            Action::Flow { .. } => format!("{margin}subgraph {from} [\"{}\"]", label.replace("<br>", ", ")),
            Action::Prompt { .. } => format!("{margin}{from}(\"{label}\")"),
            Action::Ask(_) => format!("{margin}{from}[/\"{label}\"/]"),
            Action::Wait(_) => format!("{margin}{from}([\"{label}\"])"),
            Action::Run(_) | Action::Tool { .. } | Action::Value(_) => format!("{margin}{from}[\"{label}\"]"),
        });
        if let Action::Flow { flow, .. } = &step.action {
            draw(flow, &format!("{from}_"), depth + 1, lines);
            lines.push(format!("{margin}end"));
        }
        let mut lead = |arrow: &str, label: Option<&str>, to: &[String]| {
            let label =
                label.map(|label| format!("|\"{}\"|", quoted(&one_line(label, 60)))).unwrap_or_default();
            let targets = to.iter().map(id).chain(to.is_empty().then(|| format!("{end}(((end)))")));
            edges.extend(targets.map(|to| format!("{from} {arrow}{label} {to}")));
        };
        step.routes
            .iter()
            .for_each(|route| lead("-->", Some(route.when.as_deref().unwrap_or("else")), &route.to));
        if step.routes.iter().all(|route| route.when.is_some()) {
            lead("-->", (!step.routes.is_empty()).then_some("else"), &step.next);
        }
        step.on_failure.iter().for_each(|to| lead("-.->", Some("fails"), to));
    }
    lines.extend(edges.into_iter().map(|edge| format!("{margin}{edge}")));
}

fn quoted(text: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || " _-.,:=!?/()'".contains(c) {
            c.into()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    text.chars().map(safe).collect()
}
