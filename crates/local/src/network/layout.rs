//! The tensors of a Llama-like transformer.

use std::path::Path;

use super::{
    Config,
    weights::{Architecture, Part, Parts},
};
use crate::LocalError;

pub struct Layer {
    pub attention_norm: Part,
    pub query_key_value: Part,
    pub attention_out: Part,
    pub mlp_norm: Part,
    pub gate_up: Part,
    pub down: Part,
}

pub struct Layout {
    pub embedding: Part,
    pub layers: Vec<Layer>,
    pub norm: Part,
    pub head: Part,
    pub parts: Parts,
}

impl Architecture for Config {
    fn read(folder: &Path) -> Result<Self, LocalError> {
        Config::read(folder)
    }

    fn parts(&self) -> Parts {
        Layout::of(self).parts
    }
}

impl Layer {
    fn new(parts: &mut Parts, config: &Config, index: usize) -> Self {
        let Config { hidden, feed_forward: inner, .. } = *config;
        let (queries, keys) = (config.heads * config.head_size, config.kv_heads * config.head_size);
        let prefix = format!("model.layers.{index}.");
        let attention =
            [("self_attn.q_proj", queries), ("self_attn.k_proj", keys), ("self_attn.v_proj", keys)];
        let (gate_up, down) = if config.shared_mlp {
            (vec![("shared_mlp.input_linear", 2 * inner)], "shared_mlp.output_linear")
        } else {
            (vec![("mlp.gate_proj", inner), ("mlp.up_proj", inner)], "mlp.down_proj")
        };
        Self {
            attention_norm: parts.vector(&format!("{prefix}input_layernorm"), hidden),
            query_key_value: parts.matrix(&prefix, &attention, hidden),
            attention_out: parts.matrix(&prefix, &[("self_attn.o_proj", hidden)], queries),
            mlp_norm: parts.vector(&format!("{prefix}post_attention_layernorm"), hidden),
            gate_up: parts.matrix(&prefix, &gate_up, hidden),
            down: parts.matrix(&prefix, &[(down, hidden)], inner),
        }
    }
}

impl Layout {
    pub fn of(config: &Config) -> Self {
        let mut parts = Parts::default();
        let embedding = parts.matrix("model.", &[("embed_tokens", config.vocabulary)], config.hidden);
        let layers = (0..config.rotates.len()).map(|index| Layer::new(&mut parts, config, index)).collect();
        let norm = parts.vector("model.norm", config.hidden);
        let head = if config.tied_embeddings {
            embedding.clone()
        } else {
            parts.matrix("", &[("lm_head", config.vocabulary)], config.hidden)
        };
        Self { embedding, layers, norm, head, parts }
    }
}
