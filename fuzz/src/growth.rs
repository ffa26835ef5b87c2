//! Repeats pieces of an input, to find deep recursion, and work or memory that grows faster than the input.
//!
//! Timing only decides which shapes are worth a larger try. What fails is libFuzzer's timeout or memory limit.

use std::time::{Duration, Instant};

use crate::{Dice, Target};

/// Each is four times the one before.
const SIZES: [usize; 5] = [1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10];
const LONGEST_PIECE: usize = 24;

pub fn check(target: Target, bytes: &[u8]) {
    if bytes.is_empty() {
        return;
    }
    let mut dice = Dice::of(bytes);
    // Two pieces, as nesting needs an opening and a closing. Half of the time the second is empty.
    let (head, rest) = bytes.split_at(dice.below(bytes.len()));
    let (first, rest) = rest.split_at(1 + dice.below(rest.len().min(LONGEST_PIECE)));
    let (middle, rest) = rest.split_at(dice.below(rest.len() + 1));
    let (second, tail) = rest.split_at(dice.below(2) * dice.below(rest.len().min(LONGEST_PIECE) + 1));
    // Recursion takes no more than linear time, so some inputs go all the way whatever the clock says.
    let insists = dice.below(256) == 0;
    let mut before = Duration::ZERO;
    for size in SIZES {
        let times = size / (first.len() + second.len());
        let grown = [head, &first.repeat(times), middle, &second.repeat(times), tail].concat();
        if Some(&size) == SIZES.last() {
            let [first, second] = [first, second].map(<[u8]>::escape_ascii);
            eprintln!("growing \"{first}\" after byte {}, and \"{second}\"", head.len());
        }
        let start = Instant::now();
        target(&grown);
        let took = start.elapsed();
        if !insists && took < before * 6 {
            return;
        }
        before = took;
    }
}
