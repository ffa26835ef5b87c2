//! The examples that end each command's help. A test gives each of them to the parser.

use clap::Command;

/// By command.
const EXAMPLES: &[(&str, &[&str])] = &[
    ("pawl", &["pawl init", "pawl", "pawl --continue", r#"pawl run "explain this project""#, "pawl doctor"]),
    (
        "init",
        &[
            "pawl init",
            "pawl init --yes",
            "pass show anthropic | pawl init --model anthropic --key-stdin --key-store keyring",
            "pawl init --model openai-compatible/my-model --base-url https://llm.example.com/v1",
        ],
    ),
    (
        "import",
        &[
            "pawl import openclaw",
            "pawl import codex --dry-run",
            "pawl import ryvos --from /mnt/old/.ryvos --yes",
        ],
    ),
    (
        "run",
        &[
            r#"pawl run "find out why the tests fail, and fix it""#,
            r#"pawl run --continue "add a test for that""#,
            r#"git diff | pawl run --approve t0 "review this change""#,
            r#"pawl run --goal goal.toml "make the tests pass""#,
            r#"pawl run --model ollama/qwen3 --output json "list the TODOs""#,
        ],
    ),
    (
        "flow",
        &[
            r#"pawl flow run fix.toml --input "the parser drops comments""#,
            "pawl flow check fix.toml",
            "pawl flow graph fix.toml",
            "pawl flow list",
        ],
    ),
    ("resume", &["pawl resume", "pawl resume my-task --answer yes", "pawl resume --all"]),
    ("stop", &["pawl stop my-task", "pawl stop --all", "pawl stop --release"]),
    ("attach", &["pawl attach my-task", "pawl attach my-task --remote https://pawl.example.com"]),
    ("serve", &["pawl serve", "pawl serve --bind 0.0.0.0:18789"]),
    (
        "keys",
        &["pawl keys create ci --role operator", "pawl keys pair", "pawl keys list", "pawl keys revoke ci"],
    ),
    (
        "channels",
        &[
            "pawl channels add telegram",
            "pawl channels pair 7KQ2M9XD",
            "pawl channels list",
            "pawl channels test telegram --send",
        ],
    ),
    (
        "cron",
        &[
            r#"pawl cron add digest --at "0 9 * * 1-5" --tz Europe/Berlin --prompt "sum up what changed" --deliver session:main"#,
            r#"pawl cron add tea --at "in 20m" --prompt "remind me of the tea""#,
            r#"pawl cron next "0 9 * * 1-5" --count 3"#,
            "pawl cron history digest",
        ],
    ),
    ("service", &["pawl service install", "pawl service install --print", "pawl service uninstall"]),
    ("stdio", &[r#"echo '{"type": "message", "text": "explain this project"}' | pawl stdio"#]),
    ("acp", &["pawl acp", "pawl acp --agent reviewer"]),
    ("approvals", &["pawl approvals", "pawl approvals --output json"]),
    ("approve", &["pawl approve ID", "pawl approve ID --always"]),
    ("deny", &[r#"pawl deny ID --reason "use the staging database""#]),
    ("trust", &["pawl trust", "pawl trust --revoke"]),
    ("policy", &[r#"pawl policy explain shell '{"command": "git push --force"}'"#, "pawl policy list"]),
    ("audit", &["pawl audit --session my-task", "pawl audit --limit 20 --output json"]),
    ("costs", &["pawl costs", "pawl costs --by model --since 2026-01-01"]),
    ("replay", &["pawl replay my-task --pace", "pawl replay my-task --check"]),
    ("verify", &["pawl verify", "pawl verify my-task"]),
    ("worker", &["pawl worker", "pawl worker --queue builds --slots 8"]),
    ("store", &["pawl store copy --to postgres", "pawl store copy --to sqlite"]),
    ("backup", &["pawl backup ~/pawl-backup"]),
    (
        "sessions",
        &[
            "pawl sessions list --limit 10",
            "pawl sessions search flaky test",
            "pawl sessions rewind my-task --to 12 --dry-run",
            "pawl sessions export my-task --output markdown > my-task.md",
        ],
    ),
    ("memory", &[r#"pawl memory add --global "I prefer small commits""#, "pawl memory search commits"]),
    ("knowledge", &["pawl knowledge add docs/", "pawl knowledge search rate limits"]),
    ("tools", &["pawl tools list", r#"pawl tools call read '{"path": "README.md"}'"#]),
    (
        "mcp",
        &[
            "pawl mcp add docs https://example.com/mcp",
            "pawl mcp add notes -- python3 server.py --read-only",
            "pawl mcp list",
        ],
    ),
    ("login", &["pawl login google"]),
    ("logout", &["pawl logout google"]),
    ("skills", &["pawl skills new release-notes", "pawl skills install ./my-skill", "pawl skills list"]),
    ("models", &["pawl models", "pawl models claude"]),
    ("agents", &["pawl agents --output json"]),
    ("config", &["pawl config", "pawl config --model ollama/qwen3"]),
    ("doctor", &["pawl doctor", "pawl doctor --model ollama/qwen3 --output json"]),
    (
        "completions",
        &[
            "pawl completions bash > ~/.local/share/bash-completion/completions/pawl",
            "pawl completions zsh > ~/.zfunc/_pawl",
            "pawl completions fish > ~/.config/fish/completions/pawl.fish",
        ],
    ),
    ("man", &["pawl man | man -l -", "pawl man > ~/.local/share/man/man1/pawl.1"]),
];

pub fn with_examples(command: Command) -> Command {
    let Some((_, lines)) = EXAMPLES.iter().find(|(name, _)| *name == command.get_name()) else {
        return command;
    };
    let rest = command.get_after_help().map(|rest| format!("\n\n{rest}")).unwrap_or_default();
    command.after_help(format!("Examples:\n  {}{rest}", lines.join("\n  ")))
}
