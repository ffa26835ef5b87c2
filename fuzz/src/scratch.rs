//! A folder for the parsers that read files. It lies in `TMPDIR`, which `scripts/fuzz` clears away.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process,
    sync::LazyLock,
};

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = env::temp_dir().canonicalize().unwrap().join(format!("pawl-fuzz-{}", process::id()));
    fs::create_dir(&root).unwrap();
    root
});

pub fn path(name: &str) -> PathBuf {
    ROOT.join(name)
}

pub fn write(name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = path(name);
    // Some file systems flush a file that is cut to nothing and written again.
    if fs::remove_file(&path).is_err() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
    }
    fs::write(&path, bytes).unwrap();
    path
}

/// How many lines an editor shows for the file.
pub fn lines_of(path: &Path) -> usize {
    let bytes = fs::read(path).unwrap();
    pawl_core::text::decode(&bytes).replace("\r\n", "\n").split(['\r', '\n']).count()
}

/// `text` as other editors save it. `None` if it would not read the same in all of them.
pub fn saved_otherwise(text: &str, dice: &mut crate::Dice) -> Option<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', dice.pick(&["\n", "\r\n", "\r"])));
    (!text.contains(['\r', '\0', '\u{feff}']) && text.len() < 100_000).then(|| match dice.below(3) {
        0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => marked.into(),
    })
}
