//! Copies of the events for other systems: files of JSON lines, OpenTelemetry traces and Prometheus metrics.
//!
//! Invariant: whoever commits an event never waits for anything here, and never hears of a failure.

mod jsonl;
mod metrics;
mod otlp;
mod pump;
mod spans;

pub use self::{
    jsonl::Jsonl,
    metrics::Metrics,
    otlp::Otlp,
    pump::{Notice, Pump},
};
