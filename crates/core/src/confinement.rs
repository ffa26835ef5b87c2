//! What the model is kept from, as one set of lists that the file tools and the sandbox both enforce.
//!
//! The paths here are as people name them. Whoever enforces them resolves links first.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Under the user's home folder.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".oci",
    ".pki",
    ".password-store",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".s3cfg",
    ".boto",
    ".vault-token",
    ".terraformrc",
    ".terraform.d/credentials.tfrc.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".m2/settings-security.xml",
    ".gradle/gradle.properties",
    ".config/gcloud",
    ".config/gh",
    ".config/glab-cli",
    ".config/hub",
    ".config/git/credentials",
    ".config/doctl",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/containers/auth.json",
    ".config/pypoetry/auth.toml",
    ".config/composer/auth.json",
    ".config/github-copilot",
    ".config/google-chrome",
    ".config/chromium",
    ".config/BraveSoftware",
    ".mozilla",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".copilot/config.json",
    ".pi/agent/auth.json",
    ".openclaw",
    ".pawl",
    ".bash_history",
    ".zsh_history",
    "Library/Keychains",
    "Library/Cookies",
];

const SYSTEM_CREDENTIALS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/run/secrets",
    "/etc/security/opasswd",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/pki/tls/private",
    "/etc/letsencrypt",
    "/etc/kubernetes",
    "/etc/rancher",
    "/etc/NetworkManager/system-connections",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/mysql/debian.cnf",
];

/// In the workspace: where the worktrees of sub-agents lie. Commands can change it, so no link is followed there.
pub const WORKTREES: &str = ".pawl-worktrees";

/// Under any folder of the workspace: what some program reads, and runs code from, outside the sandbox.
pub const GUARDED: &[&str] = &[
    "pawl.toml",
    ".mcp.json",
    ".pawl",
    ".envrc",
    ".husky",
    ".githooks",
    ".claude/hooks",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".vscode/tasks.json",
];

/// Likewise under a git directory, a submodule's or a work tree's.
pub const GUARDED_IN_GIT: &[&str] = &["hooks", "config", "config.worktree", "commondir"];

/// Likewise under the user's home folder, for when the workspace holds that.
pub const GUARDED_IN_HOME: &[&str] = &[
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".zlogout",
    ".xprofile",
    ".xinitrc",
    ".gitconfig",
    ".config/git",
    ".config/fish",
    ".config/autostart",
    ".config/systemd",
    ".config/environment.d",
    ".local/bin",
    ".cargo/bin",
    ".cargo/env",
    "bin",
    "Library/LaunchAgents",
];

/// Under pawl's home: where the folders of installed extensions lie.
const INSTALLED: [&str; 2] = ["skills", "plugins"];

/// The usual package registries, which one answer allows together.
pub const REGISTRIES: &[&str] = &[
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "pypi.org",
    "files.pythonhosted.org",
    "crates.io",
    "index.crates.io",
    "static.crates.io",
    "proxy.golang.org",
    "sum.golang.org",
    "rubygems.org",
    "index.rubygems.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
    "plugins.gradle.org",
    "api.nuget.org",
    "repo.packagist.org",
    "conda.anaconda.org",
    "jsr.io",
    "npm.jsr.io",
    "pub.dev",
    "repo.hex.pm",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    /// The user turned the sandbox off.
    pub unsandboxed: bool,
    pub user_home: Option<PathBuf>,
    pub pawl_home: PathBuf,
    /// More that may be read. Credentials under these stay closed, unless one is named itself.
    pub read: Vec<PathBuf>,
    /// More that may be read and written.
    pub write: Vec<PathBuf>,
    /// More variables that sandboxed commands are given.
    pub env: Vec<String>,
    /// The most processes and threads of a session's commands; 0 for no limit.
    pub processes: u64,
    /// The largest file that a command may write, in bytes; 0 for no limit.
    pub file_size: u64,
}

impl Confinement {
    /// What no file tool and no sandboxed command may read or write, with all that is under it.
    pub fn closed(&self) -> Vec<PathBuf> {
        let own = self.user_home.iter().flat_map(|home| CREDENTIALS.iter().map(|name| home.join(name)));
        let opened = |path: &PathBuf| self.read.contains(path) || self.write.contains(path);
        let credentials =
            own.chain(SYSTEM_CREDENTIALS.iter().map(PathBuf::from)).filter(|path| !opened(path));
        credentials.chain([self.pawl_home.clone()]).collect()
    }

    /// The folders of installed skills and plugins that `read` names. They may be read, but never written, though
    /// pawl's home is closed around them. `resolve` follows links, so that none leads to the rest of it.
    pub fn installed(&self, resolve: impl Fn(&Path) -> PathBuf) -> Vec<PathBuf> {
        if self.read.is_empty() {
            return Vec::new();
        }
        let home = resolve(&self.pawl_home);
        let is_installed = |path: &PathBuf| INSTALLED.iter().any(|name| path.starts_with(home.join(name)));
        let named =
            self.read.iter().filter(|path| path.starts_with(&self.pawl_home) || path.starts_with(&home));
        named.map(|path| resolve(path)).filter(is_installed).collect()
    }

    /// Whether writing `path` could make a program run outside the sandbox later. Letter case is
    /// ignored, as some file systems ignore it.
    pub fn is_guarded(&self, path: &Path) -> bool {
        let names = |path: &Path| -> Vec<String> {
            let normal = path.components().filter(|part| matches!(part, Component::Normal(_)));
            normal.map(|part| part.as_os_str().to_string_lossy().to_lowercase()).collect()
        };
        let parts = names(path);
        let holds = |parts: &[String], guarded: &&str| {
            let wanted = names(Path::new(guarded));
            parts.windows(wanted.len()).any(|window| window == wanted)
        };
        // A `.git` that is a file names the folder that git then takes its settings from.
        let in_git = parts.iter().position(|part| part == ".git").map(|at| &parts[at + 1..]);
        let in_home =
            |home: &PathBuf| GUARDED_IN_HOME.iter().any(|name| parts.starts_with(&names(&home.join(name))));
        GUARDED.iter().any(|guarded| holds(&parts, guarded))
            || in_git.is_some_and(|rest| {
                rest.is_empty() || GUARDED_IN_GIT.iter().any(|guarded| holds(rest, guarded))
            })
            || self.user_home.iter().any(in_home)
    }
}
