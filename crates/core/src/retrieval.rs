//! What search needs from a model that turns text into vectors.

#![deny(missing_docs)]

use crate::{BoxFuture, model::ModelError};

/// A vector for each text.
pub type Embedded<'a> = BoxFuture<'a, Result<Vec<Vec<f32>>, ModelError>>;

/// A model that turns text into vectors, for searching by meaning.
pub trait Embedder: Send + Sync {
    /// Vectors are compared only if they were made under the same name.
    fn name(&self) -> &str;

    /// One vector for each text, in order, all of one length. A text that is too long is cut.
    fn embed<'a>(&'a self, texts: &'a [String], purpose: Purpose) -> Embedded<'a>;
}

/// Some models embed a question otherwise than the text that answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// What is searched for.
    Query,
    /// What may be found.
    Document,
}
