//! Random ids and secrets, in one alphabet.

use std::hash::{BuildHasher, RandomState};

use crate::{Error, ErrorKind, SessionId};

/// Lower-case letters and digits, less those that are easily confused.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

pub(crate) fn random_id(length: usize) -> String {
    // `RandomState` is keyed by the operating system, so processes that start together still differ.
    let mut random = fastrand::Rng::with_seed(RandomState::new().hash_one(()));
    (0..length).map(|_| char::from(ALPHABET[random.usize(..ALPHABET.len())])).collect()
}

pub(crate) fn random_session() -> SessionId {
    random_id(10).parse().expect("letters and digits are a name")
}

/// Five bits from the operating system for each character.
pub(crate) fn random_secret(length: usize) -> Result<String, Error> {
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::new(ErrorKind::Server, format!("the system gives no random numbers: {error}"))
    })?;
    Ok(bytes.into_iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect())
}
