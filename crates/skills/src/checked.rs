//! A program's tool that checks its skill each time just before it runs, as a pinned tool is looked up only once.

use std::sync::Arc;

use pawl_core::{
    BoxFuture,
    event::{EffectClass, Intent},
    message::ToolSpec,
    policy::Assessment,
    tool::{AnyTool, Call, Output, ToolContext, ToolError},
    toolbox::Toolbox,
};
use serde_json::Value;

use crate::{Error, Keeper};

/// One version of one installed skill or plugin.
pub(crate) struct Seal {
    pub keeper: Arc<Keeper>,
    pub name: String,
    pub sha256: String,
}

pub(crate) struct Checked<T> {
    pub inner: T,
    pub seal: Arc<Seal>,
}

impl Seal {
    pub async fn check(&self) -> Result<(), Error> {
        self.keeper.check(&self.name, &self.sha256).await
    }
}

impl AnyTool for Checked<Arc<dyn AnyTool>> {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn group(&self) -> &str {
        self.inner.group()
    }

    fn spec(&self, tools: &Toolbox) -> ToolSpec {
        self.inner.spec(tools)
    }

    fn bind(&self, arguments: &Value) -> Result<Box<dyn Call>, String> {
        Ok(Box::new(Checked { inner: self.inner.bind(arguments)?, seal: self.seal.clone() }))
    }
}

impl Call for Checked<Box<dyn Call>> {
    fn effect(&self) -> EffectClass {
        self.inner.effect()
    }

    fn forward(&self) -> Option<(String, Value)> {
        self.inner.forward()
    }

    fn tools(&self) -> Option<Arc<Toolbox>> {
        self.inner.tools()
    }

    fn assess<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        self.inner.assess(cx)
    }

    fn preview<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        self.inner.preview(cx)
    }

    fn prepare<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        self.inner.prepare(cx)
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            self.seal.check().await?;
            self.inner.run(cx).await
        })
    }

    // Recovering starts a command that was never claimed.
    fn recover(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            self.seal.check().await?;
            self.inner.recover(cx).await
        })
    }
}
