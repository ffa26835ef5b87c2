//! What only a program that embeds pawl uses: its own parts, its view of events, and calls that block.

pub mod blocking;
mod debug;
pub mod events;
pub mod parts;
pub mod scripted;
pub mod serving;
mod shield;
pub mod step;
