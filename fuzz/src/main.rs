//! Every fuzz target in one program. `scripts/fuzz` names one in `PAWL_FUZZ_TARGET`.
//!
//! A target panics where an invariant does not hold. None runs a command or opens a connection.

#![no_main]

mod bash;
mod calls;
mod canvas;
mod flow;
mod growth;
mod markup;
mod office;
mod scratch;
mod settings;
mod skills;
mod streams;

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

type Target = fn(&[u8]);

const TARGETS: &[(&str, Target)] = &[
    ("anthropic", |bytes| streams::check("anthropic", bytes)),
    ("bedrock", |bytes| streams::check("bedrock", &streams::with_checksums(bytes))),
    ("chat", |bytes| streams::check("chat", bytes)),
    ("cohere", |bytes| streams::check("cohere", bytes)),
    ("gemini", |bytes| streams::check("gemini", bytes)),
    ("responses", |bytes| streams::check("responses", bytes)),
    ("calls", calls::check),
    ("settings", settings::check_toml),
    ("claude", settings::check_claude),
    ("skills", skills::check),
    ("bash", bash::check),
    ("markup", markup::check),
    ("flow", flow::check),
    ("canvas", canvas::check),
    ("calendar", office::check_calendar),
    ("mail", office::check_mail),
];

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("PAWL_FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|(own, _)| *own == name);
    found.unwrap_or_else(|| panic!("there is no target `{name}`; start this with scripts/fuzz")).1
});
static GROWS: LazyLock<bool> = LazyLock::new(|| env::var_os("PAWL_FUZZ_GROW").is_some());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| if *GROWS {
    growth::check(*CHOSEN, bytes)
} else {
    CHOSEN(bytes)
});

/// Choices that follow from an input, which so stays a plain file of its format and still fails the same way twice.
struct Dice(DefaultHasher);

impl Dice {
    fn of(bytes: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        Self(hasher)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.write_u8(0);
        self.0.finish() as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
