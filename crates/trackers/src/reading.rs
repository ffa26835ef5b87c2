//! Makes a tool of a search or a read.

use std::borrow::Cow;

use pawl_core::{
    event::EffectClass,
    policy::{Assessment, Outbound, Source, Subject, Tier},
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{api::Api, arguments::sendable, failure::Result, service::Service};

pub trait Query: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &'static str;
    const SERVICE: &'static Service;

    /// Checks the arguments, and gives what rules are matched against.
    fn check(&self) -> Result<Option<Subject>>;

    fn answer(&self, api: &Api<'_>) -> impl Future<Output = Result<String>> + Send;
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Reading<T>(T);

impl<T: JsonSchema> JsonSchema for Reading<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

impl<T: Query> Tool for Reading<T> {
    const NAME: &'static str = T::NAME;
    const GROUP: &'static str = crate::GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Api::new(T::SERVICE, cx)?;
        sendable(&self.0, cx)?;
        let name = T::SERVICE.name;
        Ok(Assessment {
            subjects: self.0.check()?.into_iter().collect(),
            outbound: Some(Outbound::Anything),
            // The model can write to a tracker too, so the links in it may be its own.
            reads: Some(Source::Foreign(name.into())),
            ..Assessment::reading(Tier::T2, format!("reads from {name}"))
        })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        Ok(Output::text(self.0.answer(&Api::new(T::SERVICE, cx)?).await?))
    }
}
