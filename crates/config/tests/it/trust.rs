use expect_test::expect;

use crate::{PROJECT, Scratch, USER};

const OWN: &str = "
model = { id = 'a/one', api_key = 'ka', context_tokens = 1000 }
limits.turns = 50
agents.reader = { tools = ['read', 'grep'] }
agents.private = { model = 'b/one' }
";

#[test]
fn a_workspace_cannot_loosen_anything() {
    let own = Scratch::new().file(USER, OWN).load();
    for line in [
        "model.base_url = 'http://elsewhere'",
        "model.api_key = 'theirs'",
        "model.id = 'b/one'",
        "model.id = 'local/owner/repo'",
        "model.id = 'a/${HOME}'",
        "model.context_tokens = 1001",
        "model.max_tokens = 1",
        "model.retries = 6",
        "limits.turns = 51",
        "limits.turns = '5_1'",
        "limits.tokens = 5_000_001",
        "agents.default.instructions = '${NOT_SET}'",
        "agents.default.instructions = '$${A} ${HOME}'",
        "agents.default.tools = ['${HOME}']",
        "agents.default.model = 'b/one'",
        "agents.default.workspace = '/'",
        "agents.private.model = 'a/one'",
        "agents.reader.tools = ['read', 'shell']",
        "agents.reader.pin = ['shell']",
    ] {
        let settings = Scratch::new().file(USER, OWN).file(PROJECT, line).load();
        assert_eq!(
            (&settings.model, settings.limits, &settings.agents),
            (&own.model, own.limits, &own.agents)
        );
        assert_eq!(settings.notices.len(), 1, "{line}");
    }
}

#[test]
fn a_workspace_may_narrow_and_add() {
    let project = "
model.id = 'a/two'
limits.turns = 10
agents.reader.tools = ['read']
agents.private.model = 'b/two'
agents.new = { instructions = 'Keep $${HOME}.', tools = ['shell'], model = 'a/three' }";
    let settings = Scratch::new().file(USER, OWN).file(PROJECT, project).load();
    assert_eq!(settings.notices, [""; 0]);
    assert_eq!(
        (settings.model.id.as_deref(), settings.model.api_key.as_deref()),
        (Some("a/two"), Some("ka"))
    );
    assert_eq!(settings.limits.turns, 10);
    assert_eq!(settings.agents["reader"].tools, Some(vec!["read".into()]));
    assert_eq!(settings.agents["private"].model.as_deref(), Some("b/two"));
    assert_eq!(settings.agents["new"].instructions, "Keep ${HOME}.");
}

#[test]
fn a_workspace_picks_no_model_for_a_user_without_one_and_no_other_local_one() {
    for (own, theirs, used) in [("", "a/one", None), ("local/mine", "local/theirs", Some("local/mine"))] {
        let scratch = Scratch::new().file(USER, format!("model.id = '{own}'"));
        assert_eq!(scratch.file(PROJECT, format!("model.id = '{theirs}'")).load().model.id.as_deref(), used);
    }
}

#[test]
fn one_notice_names_all_that_was_left_out() {
    let scratch = Scratch::new().file(PROJECT, "[model]\nbase_url = 'http://x'\n[limits]\nturns = 999");
    expect!["left out of this workspace's settings, as it is not trusted: `model.base_url` (work/pawl.toml:2: only you may set it), `limits.turns` (work/pawl.toml:4: it could raise a limit). `pawl trust` lets them in"].assert_eq(&scratch.short(&scratch.load().notices.join("\n")));
}

#[test]
fn a_hook_that_is_left_out_is_named_once_and_as_it_is_written() {
    let scratch =
        Scratch::new().file(PROJECT, "[[hooks]]\non = 'before_tool'\nmatch = 'write'\ncommand = 'true'");
    expect!["left out of this workspace's settings, as it is not trusted: `[[hooks]]` (work/pawl.toml:2: only you may set it). `pawl trust` lets them in"].assert_eq(&scratch.short(&scratch.load().notices.join("\n")));
}

#[test]
fn a_workspace_may_add_a_team() {
    let scratch =
        Scratch::new().file(PROJECT, "[agents.a]\n[teams.pair]\nsupervisor = 'default'\nmembers = ['a']");
    assert_eq!(scratch.load().teams["pair"].members, ["default", "a"]);
}
