//! OpenAI Responses, used without state on the server.

mod request;
mod stream;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Decoder, Dialect, Target};
use crate::{
    body::List,
    history::{Head, Stretch},
    rules::{Rules, SchemaForm},
};

pub struct Responses;

/// What is kept of an output item. A reply's opaque data is a list of these, in order.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kept {
    /// The whole item.
    Reasoning(Value),
    /// Its text ends at `text_bytes` of the reply's.
    Message {
        id: Option<String>,
        phase: Option<String>,
        text_bytes: usize,
    },
    Call {
        id: Option<String>,
    },
}

impl Dialect for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn path(&self, _: &str) -> String {
        "/responses".into()
    }

    fn rules(&self, _: &str) -> Rules {
        Rules {
            files_in_results: true,
            schema_with_tools: true,
            schema_form: SchemaForm::Strict,
            ..Rules::USUAL
        }
    }

    fn frame(&self, target: &Target, head: &Head<'_>) -> Vec<u8> {
        super::to_bytes(&request::frame(target, head))
    }

    fn write(&self, _: &Target, stretch: &Stretch<'_>, list: &mut List) {
        list.extend(request::turns(stretch));
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<stream::Events>::default()
    }
}
