//! The body of a provider's response, in one dialect.

use pawl_core::{
    message::{Reply, Stop},
    model::Delta,
};
use pawl_models::{Failure, PROVIDERS, Provider, Reader};
use serde_json::json;

use crate::Dice;

#[derive(Debug, PartialEq)]
struct Decoded {
    /// Each with whether it is reasoning.
    deltas: Vec<(bool, String)>,
    end: Result<Reply, Failure>,
}

pub fn check(dialect: &str, bytes: &[u8]) {
    let mut dice = Dice::of(bytes);
    let providers = Vec::from_iter(PROVIDERS.iter().filter(|row| row.dialect.name() == dialect));
    let provider = dice.pick(&providers);
    let whole = decode(provider, [bytes]);

    let (mut rest, longest) = (bytes, dice.pick(&[1, 7, 200]));
    let chunks = std::iter::from_fn(|| {
        let length = (1 + dice.below(longest)).min(rest.len());
        rest.split_off(..length).filter(|chunk| !chunk.is_empty())
    });
    assert_eq!(decode(provider, chunks), whole, "the chunks made a difference");

    match &whole.end {
        Ok(reply) => check_reply(reply, &whole.deltas),
        Err(failure) => assert!(!failure.what.is_empty()),
    }
    let status = dice.pick(&[400_u16, 401, 404, 429, 500, 503]);
    let refusal = Failure::refused(status.try_into().unwrap(), &Default::default(), bytes);
    assert_eq!(refusal.status, Some(status));
    assert!(status != 401 || !refusal.retryable, "a refused key would be tried again");
}

fn decode<'a>(provider: &Provider, chunks: impl IntoIterator<Item = &'a [u8]>) -> Decoded {
    let mut deltas = Vec::new();
    let mut sink = |delta: Delta<'_>| match delta {
        Delta::Text(piece) => deltas.push((false, piece.to_owned())),
        Delta::Reasoning(piece) => deltas.push((true, piece.to_owned())),
    };
    let mut reader = Reader::new(provider.dialect.decoder(), &mut sink);
    let fed = chunks.into_iter().try_for_each(|chunk| reader.feed(chunk));
    let end = fed.and_then(|()| reader.finish("fuzz/model"));
    Decoded { deltas, end }
}

fn check_reply(reply: &Reply, deltas: &[(bool, String)]) {
    let joined =
        |kind| String::from_iter(deltas.iter().filter(|delta| delta.0 == kind).map(|delta| &*delta.1));
    assert_eq!((&joined(false), &joined(true)), (&reply.text, &reply.reasoning));
    match reply.stop {
        Stop::End => assert!(reply.tool_calls.is_empty()),
        Stop::ToolCalls => assert!(!reply.tool_calls.is_empty()),
        Stop::MaxTokens | Stop::Refusal => {}
    }
    assert!(reply.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
    // An event or a snapshot holds it some levels down, and a session that can't be read back is lost.
    let stored = json!([[[[[[[[reply]]]]]]]]).to_string();
    let [[[[[[[[read]]]]]]]]: [[[[[[[[Reply; 1]; 1]; 1]; 1]; 1]; 1]; 1]; 1] =
        serde_json::from_str(&stored).unwrap();
    assert_eq!(&read, reply);
}

/// Mends the checksums of Amazon's frames, which no mutation would get past. One input in eight keeps its own.
pub fn with_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut mended = bytes.to_vec();
    let mut rest = if Dice::of(bytes).below(8) == 0 { &mut [] } else { &mut mended[..] };
    while let Some(length) = rest.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
        && length >= 16
        && let Some(frame) = rest.split_off_mut(..length)
    {
        for at in [8, length - 4] {
            let checksum = crc32fast::hash(&frame[..at]);
            frame[at..at + 4].copy_from_slice(&checksum.to_be_bytes());
        }
    }
    mended
}
