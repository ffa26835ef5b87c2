//! The file that a call means, so that a guard is not passed by another name for it.

use std::path::{Component, Path, PathBuf};

/// As many links as the kernel follows.
const MAX_LINKS: usize = 40;

/// The absolute path, without `~`, `..` or links. It need not exist.
pub fn real(given: &str, workspace: &Path, home: Option<&Path>) -> PathBuf {
    let in_home = home.zip(Path::new(given).strip_prefix("~").ok());
    let whole = in_home.map_or_else(|| workspace.join(given), |(home, rest)| home.join(rest));
    follow(PathBuf::new(), &whole, &mut 0)
}

fn follow(mut here: PathBuf, rest: &Path, links: &mut usize) -> PathBuf {
    for part in rest.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(here.pop()),
            Component::RootDir | Component::Prefix(_) | Component::Normal(_) => {
                here.push(part);
                if let Some(target) = here.read_link().ok().filter(|_| *links < MAX_LINKS) {
                    *links += 1;
                    here.pop();
                    here = follow(here, &target, links);
                }
            }
        }
    }
    here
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
