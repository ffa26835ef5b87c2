//! The file of converted weights: where each tensor lies in it, how it is made, and how it is mapped.
//!
//! The file has no header. Its layout follows from the [`Architecture`], and its name holds the format's version.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use super::matrix::{self, Block, COLUMNS, LANES, Matrix, from_bf16};
use crate::LocalError;

pub const WEIGHTS_FILE: &str = "weights-1.q8";

/// A vector of floats, or a quantised matrix whose rows come from one or more tensors.
#[derive(Clone)]
pub struct Part {
    tensors: Vec<(String, Vec<usize>)>,
    columns: usize,
    bytes: Range<usize>,
}

/// A kind of network, as its `config.json` describes one.
pub trait Architecture: Clone + Send + 'static {
    fn read(folder: &Path) -> Result<Self, LocalError>;

    fn parts(&self) -> Parts;
}

/// All that a file of weights holds, in order.
#[derive(Default)]
pub struct Parts(Vec<Part>);

impl Parts {
    pub fn end(&self) -> usize {
        self.0.last().map_or(0, |part| part.bytes.end)
    }

    fn add(&mut self, tensors: Vec<(String, Vec<usize>)>, columns: usize, bytes: usize) -> Part {
        let part = Part { tensors, columns, bytes: self.end()..self.end() + bytes };
        self.0.push(part.clone());
        part
    }

    pub fn vector(&mut self, name: &str, length: usize) -> Part {
        self.floats(format!("{name}.weight"), length)
    }

    pub fn floats(&mut self, tensor: String, length: usize) -> Part {
        self.add(vec![(tensor, vec![length])], length, length * size_of::<f32>())
    }

    pub fn matrix(&mut self, prefix: &str, tensors: &[(&str, usize)], columns: usize) -> Part {
        let strips: usize = tensors.iter().map(|(_, rows)| rows.div_ceil(LANES)).sum();
        let tensors =
            tensors.iter().map(|(name, rows)| (format!("{prefix}{name}.weight"), vec![*rows, columns]));
        self.add(tensors.collect(), columns, strips * (columns / COLUMNS) * size_of::<Block>())
    }

    /// A convolution over three steps, as a matrix whose rows are filled up with zeros.
    pub fn kernel(&mut self, name: &str, rows: usize, channels: usize) -> Part {
        let columns = (3 * channels).next_multiple_of(COLUMNS);
        let bytes = rows.div_ceil(LANES) * (columns / COLUMNS) * size_of::<Block>();
        self.add(vec![(format!("{name}.weight"), vec![rows, channels, 3])], columns, bytes)
    }
}

pub struct Weights(Mmap);

impl Weights {
    pub fn open(path: &Path, parts: &Parts) -> Result<Self, LocalError> {
        let bytes = map(path)?;
        if bytes.len() != parts.end() {
            return Err(LocalError::invalid(path, format!("it should have {} bytes", parts.end())));
        }
        Ok(Self(bytes))
    }

    pub fn vector(&self, part: &Part) -> &[f32] {
        bytemuck::cast_slice(&self.0[part.bytes.clone()])
    }

    pub fn matrix(&self, part: &Part) -> Matrix<'_> {
        Matrix { blocks: bytemuck::cast_slice(&self.0[part.bytes.clone()]), columns: part.columns }
    }
}

/// Writes the weights in `shards` to `target`, which appears whole or not at all.
pub fn convert(config: &impl Architecture, shards: &[PathBuf], target: &Path) -> Result<(), LocalError> {
    let maps = shards.iter().map(|path| map(path)).collect::<Result<Vec<_>, _>>()?;
    let parse = |(path, bytes)| {
        Ok((path, SafeTensors::deserialize(bytes).map_err(|e| LocalError::invalid(path, e))?))
    };
    let shards = shards.iter().map(PathBuf::as_path).zip(maps.iter().map(|map| &map[..])).map(parse);
    let shards = shards.collect::<Result<Vec<_>, LocalError>>()?;

    let draft = target.with_extension("part");
    let failed = LocalError::io(&draft);
    let mut file = BufWriter::with_capacity(1 << 20, File::create(&draft).map_err(&failed)?);
    for part in config.parts().0 {
        for (name, shape) in &part.tensors {
            let tensor = find(&shards, name, shape)?;
            let columns = shape[1..].iter().copied().reduce(|a, b| a * b).unwrap_or(part.columns);
            for strip in tensor.data().chunks(LANES * columns * tensor.dtype().bitsize() / 8) {
                let values = widen(tensor.dtype(), strip)?;
                let written = match shape.len() {
                    1 => file.write_all(bytemuck::cast_slice(&values)),
                    _ => file.write_all(bytemuck::cast_slice(&matrix::quantise(&values, columns))),
                };
                written.map_err(&failed)?;
            }
        }
    }
    file.flush()
        .and_then(|()| file.get_ref().sync_all())
        .and_then(|()| fs::rename(&draft, target))
        .map_err(failed)
}

fn find<'a>(
    shards: &[(&Path, SafeTensors<'a>)],
    name: &str,
    shape: &[usize],
) -> Result<TensorView<'a>, LocalError> {
    match shards.iter().find_map(|(path, shard)| Some((path, shard.tensor(name).ok()?))) {
        Some((_, tensor)) if tensor.shape() == shape => Ok(tensor),
        Some((path, tensor)) => Err(LocalError::invalid(
            path,
            format!("`{name}` has the shape {:?}, not {shape:?}", tensor.shape()),
        )),
        None => Err(LocalError::Unsupported(format!("its weights have no tensor `{name}`"))),
    }
}

fn widen(kind: Dtype, bytes: &[u8]) -> Result<Vec<f32>, LocalError> {
    let halves = bytes.as_chunks().0.iter().map(|bits| u16::from_le_bytes(*bits));
    match kind {
        Dtype::BF16 => Ok(halves.map(from_bf16).collect()),
        Dtype::F16 => Ok(halves.map(from_f16).collect()),
        Dtype::F32 => Ok(bytes.as_chunks().0.iter().map(|bits| f32::from_le_bytes(*bits)).collect()),
        other => Err(LocalError::Unsupported(format!("its weights are {other}, not BF16, F16 or F32"))),
    }
}

/// Right for every finite value: the bits move to their places, and a factor mends the exponent's bias.
fn from_f16(bits: u16) -> f32 {
    let bits = u32::from(bits);
    f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 2f32.powi(127 - 15)
}

#[allow(unsafe_code)]
fn map(path: &Path) -> Result<Mmap, LocalError> {
    let file = File::open(path).map_err(LocalError::io(path))?;
    // SAFETY: the file must not change while it is mapped. pawl replaces its own files only by renaming,
    // and maps a user's only for the seconds that a conversion takes.
    unsafe { Mmap::map(&file) }.map_err(LocalError::io(path))
}
