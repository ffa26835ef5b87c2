//! Google's Gemini API.

mod request;
mod stream;

use serde::{Deserialize, Serialize};

use super::{Decoder, Dialect, Target, escaped};
use crate::{
    body::List,
    history::{Head, Stretch},
    rules::Rules,
};

pub struct Gemini;

/// A reply's opaque data: the signatures and ids of its parts.
#[derive(Default, Serialize, Deserialize)]
struct Signed {
    text: Option<String>,
    calls: Vec<SignedCall>,
}

#[derive(Default, Serialize, Deserialize)]
struct SignedCall {
    id: Option<String>,
    signature: Option<String>,
}

/// Models before Gemini 3 think on a budget, and can't keep to a schema while they have tools.
fn is_early(model: &str) -> bool {
    model.contains("gemini-2")
}

impl Dialect for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn path(&self, model: &str) -> String {
        format!("/models/{}:streamGenerateContent?alt=sse", escaped(model.trim_start_matches("models/")))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.iter().map(|key| ("x-goog-api-key", (*key).to_owned())).collect()
    }

    fn rules(&self, model: &str) -> Rules {
        Rules {
            image_types: &["image/png", "image/jpeg", "image/webp"],
            schema_with_tools: !is_early(model),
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
        Box::<stream::Chunks>::default()
    }
}
