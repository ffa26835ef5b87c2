//! Embeds through OpenAI's `/embeddings` API, which Ollama and most compatible servers have too.

use std::sync::Arc;

use pawl_core::{
    model::Model,
    retrieval::{Embedded, Embedder, Purpose},
};
use serde::{Deserialize, de::Error};
use serde_json::json;

use crate::{Options, SetupError, client::Client, failure::Failure, side};

/// About 500 tokens of English, which is all that many models take. Servers refuse what is too long.
const MAX_TEXT: usize = 2000;
const MAX_REPLY: usize = 64 << 20;

/// Makes the embedder that `options` names. Nothing is connected until its first use.
pub fn connect_embedder(
    options: Options,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<Arc<dyn Embedder>, SetupError> {
    let client = side::client(options, env, "/embeddings", |id| SetupError::NoEmbeddings { id })?;
    Ok(Arc::new(Remote(client)))
}

struct Remote(Client);

impl Embedder for Remote {
    fn name(&self) -> &str {
        self.0.id()
    }

    fn embed<'a>(&'a self, texts: &'a [String], _: Purpose) -> Embedded<'a> {
        Box::pin(async move { self.attempt(texts).await.map_err(|failure| self.0.explain(failure)) })
    }
}

impl Remote {
    async fn attempt(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        #[derive(Deserialize)]
        struct Reply {
            data: Vec<Item>,
        }
        #[derive(Deserialize)]
        struct Item {
            #[serde(default)]
            index: usize,
            embedding: Vec<f32>,
        }
        let Self(client) = self;
        // An empty text is refused.
        let input = texts
            .iter()
            .map(|text| if text.is_empty() { "." } else { &text[..text.floor_char_boundary(MAX_TEXT)] });
        let request = json!({ "model": client.target.name, "input": input.collect::<Vec<_>>() });
        let response = client.send("embed", "embed", request.to_string().into()).await?;
        let Reply { mut data } = side::read(client, response, MAX_REPLY).await?;
        if data.len() != texts.len() {
            return Err(Failure::garbled(&Error::custom(format!(
                "{} vectors for {} texts",
                data.len(),
                texts.len()
            ))));
        }
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
