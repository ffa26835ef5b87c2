//! What a tool says about one call before anything runs. The gate decides from this alone.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How much harm a call can do.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// Reads in the workspace.
    #[default]
    T0,
    /// Writes that a rewind can undo.
    T1,
    /// Sandboxed commands, and reading the public web.
    T2,
    /// Effects outside.
    T3,
    /// Destructive patterns.
    T4,
}

impl std::fmt::Display for Tier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "t{}", *self as u8)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    /// The tier of the call apart from any subject's `danger`, which makes it t4.
    pub tier: Tier,
    /// Completes "this call …", as in "writes outside the workspace".
    pub reason: String,
    /// What rules are matched against. A rule must cover each of them to allow the call.
    pub subjects: Vec<Subject>,
    pub scope: Scope,
    /// Whether the call changes nothing, so that it may run while a plan is being made.
    pub read_only: bool,
    /// Set if the call could carry data out.
    pub outbound: Option<Outbound>,
    /// Whose words the result holds.
    pub reads: Option<Source>,
    /// Set if the call is not performed but answered by a person.
    pub question: Option<String>,
    /// How long that stays open, if not as long as approvals do.
    pub patience: Option<std::time::Duration>,
    /// What the tool found, such as the real path. It is journaled and comes back in `cx.assessed`,
    /// so that the call does what was judged even if files or settings change meanwhile.
    pub memo: Value,
}

impl Assessment {
    /// A call that changes something, with no subjects.
    pub fn new(tier: Tier, reason: impl Into<String>) -> Self {
        Self {
            tier,
            reason: reason.into(),
            subjects: Vec::new(),
            scope: Scope::Tool,
            read_only: false,
            outbound: None,
            reads: None,
            question: None,
            patience: None,
            memo: Value::Null,
        }
    }

    /// A call of a tool that says no more of itself than this.
    pub fn declared(tier: Tier, effect: crate::event::EffectClass) -> Self {
        let is_outside = tier >= Tier::T3;
        Self {
            read_only: effect == crate::event::EffectClass::Read,
            outbound: is_outside.then_some(Outbound::Anything),
            ..Self::new(
                tier,
                if is_outside { "may have effects outside the workspace" } else { "is the program's own" },
            )
        }
    }

    /// A call that changes nothing.
    pub fn reading(tier: Tier, reason: impl Into<String>) -> Self {
        Self { read_only: true, ..Self::new(tier, reason) }
    }
}

/// Which rules apply besides, or instead of, those that name the tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Tool,
    /// Rules of this name too, as `write(…)` covers `edit`.
    Also(&'static str),
    /// Only rules of this name allow the call; those that name the tool still deny it or ask.
    Only(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Text(Text),
    /// A pattern names its host, and perhaps its scheme and path.
    Url {
        /// Normalised, without user, password or fragment.
        url: String,
        host: String,
        port: u16,
    },
}

/// One command of a line, one path, or the like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    pub text: String,
    /// Other forms that mean exactly the same, such as a path in full. Every rule sees them.
    pub spellings: Vec<String>,
    /// Forms that come close, such as a command without its wrappers. Only `deny` and `ask` see them.
    pub aliases: Vec<String>,
    pub doubt: Option<Doubt>,
    /// The pattern that a lasting answer allows, where that is wider than `text` itself.
    pub grant: Option<String>,
    /// No lasting answer is offered for it.
    pub once: bool,
}

/// Why no pattern with a `*` allows a subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// It is an unusual form of something that is commonly allowed.
    Unusual,
    /// What it does can't be told beforehand, so it might be what a rule denies.
    Opaque,
    /// It is t4. The text completes "this call …".
    Danger(String),
}

impl Subject {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(Text { text: text.into(), ..Text::default() })
    }

    pub(super) fn doubt(&self) -> Option<&Doubt> {
        match self {
            Self::Text(text) => text.doubt.as_ref(),
            Self::Url { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outbound {
    /// Nothing goes out but this URL, given as the caller wrote it.
    Url(String),
    Anything,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// Files or command output of the workspace, which taint unless it is trusted.
    Workspace,
    /// Something named so that taints, and that the model could have written.
    Foreign(String),
    /// Something named so that taints, and that the model can't have written, so its links may be followed.
    Outside(String),
    /// The rest of an earlier result, in the blob whose id starts so.
    Stored(String),
}
