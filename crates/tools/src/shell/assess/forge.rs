//! `git push` and `gh`, which need the user's credentials, and how wide a lasting answer about them is.
//!
//! Invariant: a `*` covers only forms that are listed here as ordinary. All others are unusual.

use pawl_bash::{Command, git};
use pawl_core::{policy::Doubt, tool::ToolContext};

use super::repository::Repository;

const PUSH_OPTIONS: &[&str] = &[
    "-u",
    "--set-upstream",
    "-q",
    "--quiet",
    "-v",
    "--verbose",
    "-n",
    "--dry-run",
    "--porcelain",
    "--progress",
    "--no-progress",
    "--all",
    "--branches",
    "--tags",
    "--follow-tags",
    "--atomic",
];

/// Subcommands that stay on the forge: they read no local file, write none and run no program but git.
const GH: &[(&str, &[&str])] = &[
    (
        "pr",
        &[
            "view", "list", "status", "diff", "checks", "create", "edit", "comment", "review", "ready",
            "merge", "close", "reopen",
        ],
    ),
    ("issue", &["view", "list", "status", "create", "edit", "comment", "close", "reopen"]),
    ("run", &["view", "list", "watch", "rerun", "cancel"]),
    ("workflow", &["view", "list"]),
    ("release", &["view", "list"]),
    ("repo", &["view", "list"]),
    ("label", &["list", "create", "edit"]),
    ("search", &["code", "commits", "issues", "prs", "repos"]),
];

/// Options of those that read a file, start a program, delete, or name another repository.
const GH_UNUSUAL: &[&str] = &[
    "--repo",
    "--hostname",
    "--web",
    "--editor",
    "--template",
    "--recover",
    "--attach",
    "--admin",
    "--delete",
];
const GH_UNUSUAL_LETTERS: [char; 5] = ['F', 'R', 'T', 'w', 'e'];
/// Options whose value is only ever text.
const GH_TEXT: &[&str] = &["--title", "--body", "--search", "--subject", "--comment", "-t", "-b", "-S"];

fn words(command: &Command) -> Vec<&str> {
    command.words.iter().map(String::as_str).collect()
}

/// The name of the command, if it can't work in the sandbox.
pub fn needs_login(command: &Command) -> Option<&'static str> {
    let words = words(command);
    let asks_for_help = matches!(words.last(), Some(&("--help" | "-h")));
    match words[..] {
        _ if asks_for_help => None,
        ["git", ..] => (git::split(&words).1.first() == Some(&"push")).then_some("git push"),
        ["gh"] | ["gh", "--version" | "version" | "help" | "completion", ..] => None,
        ["gh", ..] => Some("gh"),
        _ => None,
    }
}

/// Sets the grant or the doubt of each `git` and `gh` command in a line that leaves the sandbox.
pub fn qualify(commands: &mut [Command], cx: &ToolContext) {
    let repository = std::cell::LazyCell::new(|| Repository::read(cx));
    let by_login = commands.iter().any(|command| needs_login(command).is_some());
    for command in commands {
        let words = words(command);
        let (grant, hazards) = match (&words[..], git::split(&words)) {
            (["git", ..], (options, ["push", rest @ ..])) => {
                let remote = rest.iter().copied().find(|word| !word.starts_with('-'));
                let ordinary = options.is_empty() && is_ordinary_push(rest);
                (ordinary.then(|| Some("git push *".into())), repository.in_push(remote))
            }
            (["git", ..], _) => (Some(None), repository.in_any_command()),
            // Only this one pushes.
            (["gh", rest @ ..], _) if rest.starts_with(&["pr", "create"]) => {
                (gh_grant(rest).map(Some), repository.in_push(None))
            }
            (["gh", rest @ ..], _) => (gh_grant(rest).map(Some), repository.in_settings()),
            // It leaves the sandbox only as company, and may run what the model has written.
            _ => {
                command.subject.once = by_login;
                continue;
            }
        };
        let subject = &mut command.subject;
        if !hazards.is_empty() {
            subject.aliases.push(subject.text.clone());
            subject.text += &format!(" # with {}", hazards.join(", "));
        }
        let ordinary = match grant {
            Some(None) => hazards.is_empty(),
            Some(Some(_)) => hazards.is_empty() && command.plain,
            None => false,
        };
        if ordinary {
            subject.grant = grant.flatten();
        } else {
            subject.doubt.get_or_insert(Doubt::Unusual);
        }
    }
}

fn is_ordinary_push(args: &[&str]) -> bool {
    let (options, operands): (Vec<&str>, Vec<&str>) = args.iter().partition(|word| word.starts_with('-'));
    let is_name = |remote: &&str| remote.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    options.iter().all(|option| PUSH_OPTIONS.contains(option))
        && operands.first().is_none_or(is_name)
        && !operands.iter().any(|refspec| refspec.starts_with(':'))
}

fn gh_grant(args: &[&str]) -> Option<String> {
    let [group, action, rest @ ..] = args else { return None };
    GH.iter().find(|(name, actions)| name == group && actions.contains(action))?;
    let mut rest = rest.iter();
    while let Some(word) = rest.next() {
        let name = word.split('=').next().unwrap_or(word);
        if GH_TEXT.contains(&name) {
            // Some of these take no value in some subcommands, so what looks like an option still counts.
            if name == *word
                && rest
                    .as_slice()
                    .first()
                    .is_some_and(|value| !value.starts_with('-') || value.starts_with("- "))
            {
                rest.next();
            }
            continue;
        }
        let unusual = if word.starts_with("--") {
            name.ends_with("-file") || GH_UNUSUAL.iter().any(|option| name.starts_with(option))
        } else if word.starts_with('-') {
            word.contains(GH_UNUSUAL_LETTERS) || word.contains('d') && matches!(*action, "merge" | "close")
        } else {
            *group == "repo" && word.matches('/').count() > 1 || word.contains('@') && word.contains(':')
        };
        // A URL names a host and a repository, and a `--jq` filter can print the environment.
        let reads_environment =
            word.split(|c: char| !c.is_alphanumeric()).any(|name| name.eq_ignore_ascii_case("env"));
        if unusual || word.contains("://") || reads_environment {
            return None;
        }
    }
    Some(format!("gh {group} {action} *"))
}
