//! Reading a file that the command line names.

use std::{fs::File, io::Read, path::Path};

use pawl_agent::Error;

/// `-` is standard input. Of a file with more than `limit` bytes, the error says `too_long`.
pub fn read(file: &Path, limit: u64, too_long: &str) -> Result<Vec<u8>, Error> {
    let source = File::open(if file == "-" { Path::new("/dev/stdin") } else { file });
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(limit + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= limit => Ok(bytes),
        Ok(_) => Err(Error::usage(format!("{} {too_long}", file.display()))),
        Err(error) => Err(Error::usage(format!("can't read {}: {error}", file.display()))),
    }
}
