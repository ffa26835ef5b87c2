//! The web tools against sites that the tests start. No test asks the system's resolver for a name.

mod fetch;
mod guard;
mod pages;
mod request;
mod search;

use std::{io, net::IpAddr, path::Path, sync::Arc};

use pawl_core::{
    policy::Assessment,
    services::Services,
    tool::{Output, ToolContext, ToolError},
};
use pawl_fetch::{Options, Web};
use pawl_testkit::{
    tools::{admitted, context},
    web::{Reply, Site},
};
use serde_json::{Value, json};

/// Options under which `site.test` is 127.0.0.1, `both.test` is ::1 too, and no other name resolves.
fn options(allow_private: &[&str]) -> Options {
    let lookup = |name: &str| -> io::Result<Vec<IpAddr>> {
        match name {
            "site.test" => Ok(vec![[127, 0, 0, 1].into()]),
            "both.test" => Ok(vec![1u128.to_be_bytes().into(), [127, 0, 0, 1].into()]),
            _ => Err(io::Error::other("no such name")),
        }
    };
    Options {
        allow_private: allow_private.iter().map(|entry| entry.to_string()).collect(),
        lookup: Arc::new(move |name| Box::pin(std::future::ready(lookup(&name)))),
        ..Options::new(Arc::new(|| Ok(reqwest::Client::builder().tls_certs_only([]))))
    }
}

fn local() -> Options {
    options(&["127.0.0.1"])
}

fn cx(options: Options) -> ToolContext {
    let services = Services::default().with(Web::new(options).unwrap());
    ToolContext { services, ..context(Path::new("/nowhere/work"), pawl_fetch::tools()) }
}

async fn assess(cx: &ToolContext, tool: &str, arguments: Value) -> Result<Assessment, ToolError> {
    cx.tools.bind(tool, &arguments).await?.call.assess(cx).await
}

async fn call(cx: &ToolContext, tool: &str, arguments: Value) -> Output {
    let run = async {
        let call = cx.tools.bind(tool, &arguments).await?.call;
        let cx = admitted(&*call, cx).await?;
        call.run(&cx).await
    };
    run.await.unwrap_or_else(Output::from)
}

async fn fetch(cx: &ToolContext, url: &str) -> Output {
    call(cx, "web_fetch", json!({ "url": url })).await
}

/// What `web_fetch` makes of `reply`, with the site's address as `SITE`.
async fn shown_with(options: Options, reply: Reply) -> String {
    let site = Site::of(reply);
    let output = fetch(&cx(options), &format!("{}/docs/page", site.url())).await;
    format!("{}{}", if output.is_error { "error: " } else { "" }, output.text.replace(&site.url(), "SITE"))
}

async fn shown(reply: Reply) -> String {
    shown_with(local(), reply).await
}

#[track_caller]
fn fails(output: &Output, with: &str) {
    assert!(output.is_error && output.text.contains(with), "wanted an error with {with:?}: {output:?}");
}
