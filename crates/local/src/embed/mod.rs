//! Turns texts into vectors with a BERT model.

mod bert;
mod config;

use std::sync::{Arc, Mutex, PoisonError};

use pawl_core::retrieval::{Embedded, Embedder, Purpose};
use rayon::prelude::*;
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use self::{bert::Bert, config::Config};
use crate::{
    LocalError,
    files::{self, Files},
    network::dense,
    store::blocking,
};

/// More bytes than this for each token of the window are cut off unread.
const BYTES_PER_TOKEN: usize = 16;

/// How a family of models was trained to be used, which its weights don't tell.
#[derive(Clone, Copy)]
struct Usage {
    query: &'static str,
    document: &'static str,
    /// The vector is that of the first token, and not the mean of all.
    first_token: bool,
}

impl Usage {
    fn of(name: &str) -> Self {
        let name = name.trim_end_matches('/').rsplit('/').next().unwrap_or(name).to_lowercase();
        let is = |family| name.split('-').any(|word| word == family);
        let (query, document) = if is("e5") { ("query: ", "passage: ") } else { ("", "") };
        Self { query, document, first_token: is("bge") }
    }
}

pub struct LocalEmbedder {
    name: String,
    shared: Arc<Shared>,
}

struct Shared {
    files: Files<Config>,
    usage: Usage,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    tokenizer: Tokenizer,
    network: Bert,
    window: usize,
}

impl LocalEmbedder {
    pub(crate) fn new(name: &str, files: Files<Config>) -> Self {
        let shared = Shared { files, usage: Usage::of(name), loaded: Mutex::new(None) };
        Self { name: format!("local/{name}"), shared: Arc::new(shared) }
    }
}

impl Embedder for LocalEmbedder {
    fn name(&self) -> &str {
        &self.name
    }

    fn embed<'a>(&'a self, texts: &'a [String], purpose: Purpose) -> Embedded<'a> {
        let (shared, texts) = (self.shared.clone(), texts.to_vec());
        Box::pin(async move { Ok(blocking(move || shared.embed(&texts, purpose)).await?) })
    }
}

impl Shared {
    fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>, LocalError> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let Loaded { tokenizer, network, window } = match &mut *loaded {
            Some(loaded) => &*loaded,
            empty => &*empty.insert(self.load()?),
        };
        let prefix = match purpose {
            Purpose::Query => self.usage.query,
            Purpose::Document => self.usage.document,
        };
        let invalid = |cause: &str| LocalError::invalid(&self.files.folder.join(files::TOKENIZER), cause);
        let embed = |text: &String| {
            let text = format!("{prefix}{}", &text[..text.floor_char_boundary(window * BYTES_PER_TOKEN)]);
            let encoding = tokenizer.encode_fast(text, true).map_err(|error| invalid(&error.to_string()))?;
            let states =
                network.read(encoding.get_ids()).ok_or_else(|| invalid("its tokens don't fit the model"))?;
            let tokens = if self.usage.first_token { 1 } else { encoding.len() };
            Ok(pool(&states, self.files.config.hidden_size, tokens))
        };
        texts.par_iter().map(embed).collect()
    }

    fn load(&self) -> Result<Loaded, LocalError> {
        #[derive(Default, Deserialize)]
        struct Sentences {
            max_seq_length: Option<usize>,
        }
        let Files { folder, config, weights } = &self.files;
        let stated =
            files::read_optional_json::<Sentences>(&folder.join(files::SENTENCE_CONFIG))?.max_seq_length;
        let window = stated.unwrap_or(usize::MAX).min(config.max_position_embeddings).max(16);
        let path = folder.join(files::TOKENIZER);
        let mut tokenizer: Tokenizer = files::read_json(&path)?;
        let truncation = TruncationParams { max_length: window, ..TruncationParams::default() };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(|error| LocalError::invalid(&path, error))?;
        Ok(Loaded { tokenizer, network: Bert::load(config, weights)?, window })
    }
}

/// The mean of the first `tokens` states, scaled to length 1.
fn pool(states: &[f32], width: usize, tokens: usize) -> Vec<f32> {
    let mut sum = vec![0.0; width];
    for state in states.chunks(width).take(tokens) {
        dense::add(&mut sum, state);
    }
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    sum.into_iter().map(|value| value / length).collect()
}
