//! Anthropic Messages.

mod request;
mod stream;

use super::{Decoder, Dialect, Target};
use crate::{
    body::List,
    history::{Head, Stretch},
    rules::{Rules, SchemaForm},
};

pub struct Anthropic;

impl Dialect for Anthropic {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn path(&self, _: &str) -> String {
        "/messages".into()
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key.to_owned()));
        key.into_iter().chain([("anthropic-version", "2023-06-01".into())]).collect()
    }

    fn rules(&self, _: &str) -> Rules {
        Rules {
            files_in_results: true,
            schema_with_tools: true,
            schema_form: SchemaForm::Closed,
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
