//! Amazon Bedrock's Converse API. What a request may hold depends on who made the model.

mod request;
mod stream;

use super::{Decoder, Dialect, Target, escaped};
use crate::{
    body::List,
    history::{Head, Stretch},
    rules::{Rules, SchemaForm, Takes},
};

pub struct Bedrock;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Claude,
    Nova,
    OpenAi,
    Other,
}

impl Family {
    fn of(model: &str) -> Self {
        let named = [("claude", Self::Claude), ("amazon.nova", Self::Nova), ("openai.", Self::OpenAi)];
        named.into_iter().find(|(part, _)| model.contains(part)).map_or(Self::Other, |(_, family)| family)
    }
}

impl Dialect for Bedrock {
    fn name(&self) -> &'static str {
        "bedrock"
    }

    fn path(&self, model: &str) -> String {
        format!("/model/{}/converse-stream", escaped(model))
    }

    fn rules(&self, model: &str) -> Rules {
        let is_claude = Family::of(model) == Family::Claude;
        Rules {
            calls_need_tools: true,
            files_in_results: is_claude,
            schema: Takes::Seldom,
            schema_with_tools: is_claude,
            schema_form: SchemaForm::Closed,
            merges_users: true,
            bridges_results: true,
            ..Rules::USUAL
        }
    }

    fn frame(&self, target: &Target, head: &Head<'_>) -> Vec<u8> {
        super::to_bytes(&request::frame(target, head))
    }

    fn write(&self, target: &Target, stretch: &Stretch<'_>, list: &mut List) {
        list.extend(request::turns(target, stretch));
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<stream::Events>::default()
    }
}
