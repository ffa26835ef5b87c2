mod arguments;
mod machine;
mod policy;
mod secrets;
mod specs;
mod text;
mod written_calls;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
