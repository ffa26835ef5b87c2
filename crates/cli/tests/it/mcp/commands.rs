use std::fs;

use expect_test::expect;
use serde_json::json;

use super::{fake, holds, without_model};
use crate::harness::column;

#[test]
fn add_and_remove_leave_the_rest_of_the_file_alone() {
    let before = "# mine\n[limits]\nturns = 5 # few\n";
    let pawl = without_model(before);
    let file = || fs::read_to_string(pawl.home.join("config.toml")).unwrap();

    pawl.run(&["mcp", "add", "-e", "A=b=c", "local", "--", "tea-server", "-y", "--port", "1"]).exits(0);
    pawl.run(&["mcp", "add", "--transport", "sse", "far", "https://tea.test/sse", "--header", "X-Key: k"])
        .exits(0);
    expect![[r#"
        # mine
        [limits]
        turns = 5 # few

        [mcp.local]
        command = "tea-server"
        args = ["-y", "--port", "1"]
        env = { A = "b=c" }

        [mcp.far]
        url = "https://tea.test/sse"
        transport = "sse"
        headers = { X-Key = "k" }
    "#]]
    .assert_eq(&file());
    pawl.run(&["config"]).exits(0);

    pawl.run(&["mcp", "add", "far", "other"]).exits(2).says("already has a server `far`");
    pawl.run(&["mcp", "add", "a b", "other"]).exits(2).says("no name for a server");
    pawl.run(&["mcp", "add", "ws", "ws://tea.test"]).exits(2).says("https://");
    pawl.run(&["mcp", "add", "-e", "A=b", "mixed", "https://tea.test"]).exits(2).says("--header");
    pawl.run(&["mcp", "add", "-e", "A=${UNSET}", "odd", "other"]).exits(2).says("would break the settings");
    pawl.run(&["mcp", "remove", "fat"]).exits(2).says("far");
    pawl.run(&["mcp", "remove", "far"]).exits(0);
    pawl.run(&["mcp", "remove", "local"]).exits(0);
    assert_eq!(file(), before);
}

#[test]
fn list_shows_state_and_origin_and_what_a_server_offers() {
    let pawl = without_model(&fake("modern", "[mcp.gone]\ncommand = \"no-such-program\""));

    let servers = pawl.run(&["mcp", "list", "--output", "json"]).exits(0).json();
    assert_eq!(column(servers.as_array().unwrap(), "state"), "ready failed");
    assert_eq!([&servers[0]["tools"], &servers[0]["revision"]], [&json!(15), &json!("2026-07-28")]);
    holds(&pawl.run(&["mcp", "list"]).exits(0).says("`gone` can't be started").stdout, &["config.toml"]);

    holds(
        &pawl.run(&["mcp", "list", "fake"]).exits(0).stdout,
        &["mcp__fake__echo", "tea://menu", "order(kind)"],
    );
    assert_eq!(
        pawl.run(&["mcp", "prompt", "fake", "order", "kind=green"]).stdout,
        "Order {'kind': 'green'}\n"
    );
    pawl.run(&["mcp", "login", "fake"]).exits(1).says("has no login");
}
