//! What holds for the toolbox as a whole.

use std::{collections::BTreeMap, fs, path::Path};

use super::*;

/// The page that tells more of each group.
const PAGES: [(&str, &[&str]); 13] = [
    ("files.md", &["files", "search", "user"]),
    ("commands.md", &["shell"]),
    ("toolbox.md", &["tools", "git", "code", "system", "scripts"]),
    ("data.md", &["data", "documents", "databases"]),
    ("web.md", &["web", "network"]),
    ("browser.md", &["browser"]),
    ("memory.md", &["memory", "knowledge"]),
    ("long-runs.md", &["history"]),
    ("agents.md", &["agents", "sessions"]),
    ("schedules.md", &["schedules"]),
    ("canvas.md", &["canvas"]),
    ("mail.md", &["mail", "calendar", "drive"]),
    ("trackers.md", &["trackers"]),
];

fn listed(flags: &[&str]) -> Vec<Value> {
    let tools =
        TestPawl::bare().run(&[&["tools", "list", "--output", "json"], flags].concat()).exits(0).json();
    tools.as_array().unwrap().clone()
}

fn sources(folder: &Path) -> String {
    let text = |path: std::path::PathBuf| match path.extension() {
        None => sources(&path),
        Some(kind) if kind == "rs" => fs::read_to_string(path).unwrap(),
        Some(_) => String::new(),
    };
    fs::read_dir(folder).unwrap().map(|entry| text(entry.unwrap().path())).collect()
}

/// A call in these tests is the tool's name, followed by its arguments.
#[test]
fn every_tool_is_called_in_some_test_of_the_binary() {
    let tests = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it"))
        .split_whitespace()
        .collect::<String>();
    let is_json = |rest: &str| !rest.starts_with('"') || rest.starts_with("\"{");
    let is_called = |name: &Value| {
        tests.match_indices(&format!("{name},")).any(|(at, found)| {
            let before = &tests[..at];
            is_json(&tests[at + found.len()..]) && (before.ends_with(',') || before.ends_with('('))
        })
    };
    let untested = Vec::from_iter(
        listed(&["--all"]).into_iter().map(|tool| tool["name"].clone()).filter(|name| !is_called(name)),
    );
    assert_eq!(untested, [""; 0]);
}

#[test]
fn the_page_of_tools_is_what_the_registry_gives() {
    let (ready, mut groups) = (listed(&[]), BTreeMap::<_, String>::new());
    for tool in listed(&["--all"]) {
        let is_required = |name: &String| {
            tool["parameters"]["required"].as_array().is_some_and(|all| all.contains(&json!(name)))
        };
        let names = tool["parameters"]["properties"].as_object().unwrap().keys();
        let arguments =
            Vec::from_iter(names.map(|name| format!("{name}{}", if is_required(name) { "" } else { "?" })));
        let [name, group, description] =
            ["name", "group", "description"].map(|key| tool[key].as_str().unwrap().to_owned());
        let first = description.split_inclusive(". ").next().unwrap().trim_end().replace('|', "\\|");
        let marks = match (tool["pinned"] == true, ready.iter().any(|other| other["name"] == name)) {
            (true, _) => " *Pinned.*",
            (false, true) => "",
            (false, false) => " *Once set up.*",
        };
        *groups.entry(group).or_default() +=
            &format!("| `{name}{{{}}}` | {first}{marks} |\n", arguments.join(", "));
    }
    let mut page = String::from(
        "# Tools\n\n<!-- Generated from the registry by `UPDATE_EXPECT=1 cargo test the_page_of_tools`. -->\n\n\
         A model is shown the pinned tools in every request, and reaches all others through `find_tools` and `use_tool`.\n\
         `pawl tools list --all --output json` has every schema, and `pawl tools call NAME JSON` calls one.\n\
         [The toolbox](toolbox.md) says what holds for all of them.\n",
    );
    for (more, group) in PAGES.iter().flat_map(|(more, groups)| groups.iter().map(move |group| (more, group)))
    {
        page += &format!(
            "\n## [{group}]({more})\n\n| Tool | |\n|---|---|\n{}",
            groups.remove(*group).unwrap_or_default()
        );
    }
    assert_eq!(Vec::from_iter(groups.keys()), [""; 0], "these groups have no page");
    expect_test::expect_file![concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tools.md")].assert_eq(&page);
}
