//! A Llama-like transformer on the CPU: tokens in, the scores of the next token out.
//!
//! Invariant: the heads hold keys and values for all of `tokens`, also after a cancelled pass, and
//! the scores don't depend on how much of a prompt was cached.

pub mod attention;
mod config;
pub mod dense;
mod layout;
pub mod matrix;
pub mod weights;

use std::path::Path;

pub use config::{Config, check_sizes};
use rayon::prelude::*;
pub use weights::{Architecture, WEIGHTS_FILE, convert};

use self::{attention::Head, layout::Layout, weights::Weights};
use crate::LocalError;

/// How many tokens share one pass over the weights. Their activations should fit a core's cache.
const BATCH: usize = 64;

pub struct Network {
    config: Config,
    layout: Layout,
    weights: Weights,
    tokens: Vec<u32>,
    /// By layer, then by key-value head.
    heads: Vec<Vec<Head>>,
}

impl Network {
    pub fn load(config: &Config, weights: &Path) -> Result<Self, LocalError> {
        let layout = Layout::of(config);
        Ok(Self {
            config: config.clone(),
            weights: Weights::open(weights, &layout.parts)?,
            tokens: Vec::new(),
            heads: vec![vec![Head::default(); config.kv_heads]; layout.layers.len()],
            layout,
        })
    }

    pub fn length(&self) -> usize {
        self.tokens.len()
    }

    /// Keeps the tokens that `prompt` starts with, and returns their number.
    pub fn rewind(&mut self, prompt: &[u32]) -> usize {
        // The last token is always read again, for its scores.
        let reusable = &prompt[..prompt.len().saturating_sub(1)];
        let shared = self.tokens.iter().zip(reusable).take_while(|(kept, given)| kept == given).count();
        self.tokens.truncate(shared);
        shared
    }

    /// Appends `tokens`, and scores each token that could follow. Gives nothing once `cancelled`.
    pub fn read(&mut self, tokens: &[u32], cancelled: &dyn Fn() -> bool) -> Option<Vec<f32>> {
        let mut state = Vec::new();
        for batch in tokens.chunks(BATCH) {
            let embedding = self.weights.matrix(&self.layout.embedding);
            let rows = batch.iter().flat_map(|token| embedding.row(*token as usize));
            state = rows.map(|value| value * self.config.embedding_scale).collect();
            let turns: Vec<_> = (0..batch.len()).map(|token| self.turns(self.tokens.len() + token)).collect();
            for layer in 0..self.layout.layers.len() {
                if cancelled() {
                    return None;
                }
                let attended = self.attention(layer, &state, &turns);
                self.add(&mut state, &attended);
                let transformed = self.feed_forward(layer, &state);
                self.add(&mut state, &transformed);
            }
            self.tokens.extend(batch);
        }
        let last = self.normalise(state.rchunks(self.config.hidden).next()?, &self.layout.norm);
        let mut scores = self.weights.matrix(&self.layout.head).apply(&last);
        scores.truncate(self.config.vocabulary);
        Some(scores)
    }

    fn attention(&mut self, index: usize, state: &[f32], turns: &[Vec<(f32, f32)>]) -> Vec<f32> {
        let Config { heads, kv_heads, head_size: size, .. } = self.config;
        let (layer, start) = (&self.layout.layers[index], self.tokens.len());
        let normal = self.normalise(state, &layer.attention_norm);
        let mut projected = self.weights.matrix(&layer.query_key_value).apply(&normal);
        let stride = (heads + 2 * kv_heads) * size;
        for (token, projected) in projected.chunks_mut(stride).enumerate() {
            let (queries_and_keys, values) = projected.split_at_mut((heads + kv_heads) * size);
            if self.config.rotates[index] {
                queries_and_keys.chunks_mut(size).for_each(|head| rotate(head, &turns[token]));
            }
            let (queries, keys) = queries_and_keys.split_at_mut(heads * size);
            queries.iter_mut().for_each(|query| *query *= self.config.attention_scale);
            for (head, (key, value)) in
                self.heads[index].iter_mut().zip(keys.chunks(size).zip(values.chunks(size)))
            {
                head.put(start + token, key, value);
            }
        }
        let group = heads / kv_heads * size;
        let mut attended = vec![0.0; turns.len() * heads * size];
        attended.par_chunks_mut(group).enumerate().for_each(|(task, output)| {
            let (token, head) = (task / kv_heads, task % kv_heads);
            let queries = &projected[token * stride + head * group..][..group];
            self.heads[index][head].attend(start + token + 1, queries, output);
        });
        self.weights.matrix(&layer.attention_out).apply(&attended)
    }

    fn feed_forward(&self, index: usize, state: &[f32]) -> Vec<f32> {
        let (layer, inner) = (&self.layout.layers[index], self.config.feed_forward);
        let projected = self.weights.matrix(&layer.gate_up).apply(&self.normalise(state, &layer.mlp_norm));
        let mut gated = vec![0.0; projected.len() / 2];
        gated.par_chunks_mut(inner).zip(projected.par_chunks(2 * inner)).for_each(|(gated, projected)| {
            let (gates, ups) = projected.split_at(inner);
            for (gated, (gate, up)) in gated.iter_mut().zip(gates.iter().zip(ups)) {
                *gated = gate * up / (1.0 + attention::exp(-gate));
            }
        });
        self.weights.matrix(&layer.down).apply(&gated)
    }

    fn normalise(&self, state: &[f32], gains: &weights::Part) -> Vec<f32> {
        let gains = self.weights.vector(gains);
        let mut normal = Vec::with_capacity(state.len());
        for token in state.chunks(gains.len()) {
            let mean_square = token.iter().map(|value| value * value).sum::<f32>() / token.len() as f32;
            let factor = (mean_square + self.config.epsilon).sqrt().recip();
            normal.extend(token.iter().zip(gains).map(|(value, gain)| value * factor * gain));
        }
        normal
    }

    fn add(&self, state: &mut [f32], change: &[f32]) {
        for (value, change) in state.iter_mut().zip(change) {
            *value += change * self.config.residual_scale;
        }
    }

    /// The sine and cosine by which each pair of a head's dimensions turns at `position`.
    fn turns(&self, position: usize) -> Vec<(f32, f32)> {
        let pairs = self.config.head_size / 2;
        let angle = |pair| position as f64 * self.config.rope_theta.powf(-(pair as f64) / pairs as f64);
        (0..pairs).map(angle).map(|angle| (angle.sin() as f32, angle.cos() as f32)).collect()
    }
}

fn rotate(head: &mut [f32], turns: &[(f32, f32)]) {
    let (first, second) = head.split_at_mut(turns.len());
    for ((x, y), (sin, cos)) in first.iter_mut().zip(second).zip(turns) {
        (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
    }
}
