//! The list that an agent keeps of its work. The latest result of its tool is the list, so it needs no store.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{event::Event, text::one_line};

pub const TOOL: &str = "todo";
const MAX_TEXT: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Todo {
    #[serde(alias = "content")]
    pub text: String,
    pub status: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Progress {
    Pending,
    InProgress,
    #[serde(alias = "done")]
    Completed,
}

impl Progress {
    fn mark(self) -> &'static str {
        match self {
            Self::Pending => "[ ] ",
            Self::InProgress => "[>] ",
            Self::Completed => "[x] ",
        }
    }
}

impl Todo {
    /// Its line in the tool's result.
    pub fn line(&self) -> String {
        format!("{}{}\n", self.status.mark(), one_line(&self.text, MAX_TEXT))
    }

    /// The whole list, if this event sets it.
    pub fn list_in(event: &Event) -> Option<Vec<Self>> {
        let Event::ToolFinished(finished) = event else { return None };
        let read = |line: &str| {
            [Progress::Pending, Progress::InProgress, Progress::Completed]
                .into_iter()
                .find_map(|status| Some(Self { text: line.strip_prefix(status.mark())?.into(), status }))
        };
        // A hook's words may follow the list.
        (finished.name == TOOL && !finished.is_error)
            .then(|| finished.output.lines().map_while(read).collect())
    }
}
