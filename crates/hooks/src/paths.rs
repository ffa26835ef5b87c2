//! The file that a call means, so that a guard is not passed by another name for it.

use std::path::{Path, PathBuf};

/// The absolute path, without `~`, `..` or links. It need not exist.
pub fn real(given: &str, workspace: &Path, home: Option<&Path>) -> PathBuf {
    let in_home = home.zip(Path::new(given).strip_prefix("~").ok());
    let whole = in_home.map_or_else(|| workspace.join(given), |(home, rest)| home.join(rest));
    pawl_paths::follow(&whole).end
}

/// The ways in which Claude Code's rules name `path`: `//absolute`, `~/in/home`, `/in/workspace`, and any ending.
pub fn spellings(path: &Path, workspace: &Path, home: Option<&Path>) -> Vec<String> {
    let under = |root: &Path, mark: &str| Some(format!("{mark}/{}", path.strip_prefix(root).ok()?.display()));
    let whole = path.to_string_lossy();
    let endings = whole.match_indices('/').map(|(at, _)| whole[at + 1..].to_owned());
    let rooted = [under(workspace, ""), home.and_then(|home| under(home, "~"))];
    [whole.to_string(), format!("/{whole}")]
        .into_iter()
        .chain(rooted.into_iter().flatten())
        .chain(endings)
        .collect()
}
