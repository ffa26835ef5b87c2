//! Where the system and the user's toolchains lie. Most of these paths don't exist on any one machine.

use std::{
    env,
    path::{Path, PathBuf},
};

use pawl_paths::follow;

use super::{Variables, environment::CERTIFICATES};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /gnu/store /snap \
    /run/current-system/sw /home/linuxbrew/.linuxbrew /var/lib/dpkg /var/lib/rpm /var/lib/ca-certificates \
    /var/cache/fontconfig /sys/devices/system /sys/fs/cgroup /sys/kernel/mm";

const MACOS: &str = "/System /Library/Apple /Library/Developer /Library/Frameworks /Library/Java \
    /Library/Preferences /Applications /private/var/db/timezone /private/var/db/dyld /private/var/select";

/// Under the home folder.
const HOMES: &str = ".rustup .cargo/bin .pyenv .nvm .volta .fnm .bun/bin .deno/bin .rbenv .rvm .asdf \
    .tool-versions .sdkman/candidates .ghcup .opam .elan .juliaup .dotnet .nix-profile go/bin sdk miniconda3 \
    anaconda3 miniforge3 mambaforge micromamba .conda/envs .local/bin .local/lib .local/pipx/venvs \
    .local/share/pipx/venvs .local/share/uv/python .local/share/uv/tools .local/share/mise .local/share/fnm \
    .local/share/pnpm .cache/ms-playwright";

/// Variables that name the folder of a toolchain.
pub const ROOTS: &str = "RUSTUP_HOME PYENV_ROOT NVM_DIR VOLTA_HOME RBENV_ROOT ASDF_DIR ASDF_DATA_DIR \
    MISE_DATA_DIR GOROOT JAVA_HOME MAVEN_HOME ANDROID_HOME DOTNET_ROOT VIRTUAL_ENV CONDA_PREFIX \
    PLAYWRIGHT_BROWSERS_PATH";

/// What the programs in a `bin` folder need from beside it.
const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];

pub fn find(variables: &Variables, home: Option<&Path>) -> Vec<PathBuf> {
    let system = SYSTEM.split(' ').chain(MACOS.split(' ').filter(|_| cfg!(target_os = "macos")));
    let in_home = home.into_iter().flat_map(|home| HOMES.split(' ').map(|name| home.join(name)));
    let named = ROOTS.split(' ').chain(CERTIFICATES.split(' ')).filter_map(|name| variables.get(name));
    let mut own: Vec<PathBuf> = named.map(PathBuf::from).collect();
    for folder in variables.get("PATH").into_iter().flat_map(env::split_paths) {
        // `~/share` and `~/.local/share` hold the user's data.
        let personal = |prefix: &&Path| {
            home.is_some_and(|home| follow(prefix).end == home) || prefix.ends_with(".local")
        };
        let prefix = folder
            .parent()
            .filter(|prefix| folder.ends_with("bin") && !prefix.starts_with("/usr") && !personal(prefix));
        own.extend(prefix.into_iter().flat_map(|prefix| BESIDE_BIN.map(|name| prefix.join(name))));
        own.push(folder);
    }
    own.retain(|path| path.parent().is_some() && !home.is_some_and(|home| home.starts_with(path)));
    system.map(PathBuf::from).chain(in_home).chain(own).collect()
}
