//! A whole document that a person has asked for, under the same checks as a model's request.

use pawl_core::{policy::Policy, secrets::Secrets, tool::ToolError};

use crate::{
    Web,
    body::{self, Body},
    target,
    transfer::{self, Arrival, Request},
};

const TOOL: &str = "web_fetch";

pub struct Download {
    /// UTF-8, if they are text.
    pub bytes: Vec<u8>,
    pub media_type: String,
}

impl Web {
    pub async fn download(
        &self,
        url: &str,
        policy: &Policy,
        secrets: &Secrets,
    ) -> Result<Download, ToolError> {
        let parsed = target::parse(url, None).map_err(|fault| ToolError::new(format!("the URL {fault}")))?;
        if secrets.occur_in(url.as_bytes()) || parsed.password().is_some() {
            return Err(ToolError::new("the URL holds a secret; download the file yourself and add that"));
        }
        self.guard.check_literal(&parsed)?;
        if let Some(rule) = policy.denies(TOOL, &target::subject(&parsed)) {
            return Err(ToolError::new(format!("your rules deny {rule}")));
        }
        let Arrival { response, deadline, .. } =
            transfer::follow_under(TOOL, Request::get(parsed), self, policy).await?;
        if !response.status().is_success() {
            return Err(ToolError::new(format!("the server answered HTTP {}", response.status())));
        }
        let media_type = body::media_type(response.headers());
        let Body { text, is_html, cut, bytes } = body::read(response, deadline, self).await?;
        if let Some(why) = cut {
            return Err(ToolError::new(format!("{why}; see `max_mb` and `timeout_s` under [web]")));
        }
        let text = text.filter(|_| !bytes.starts_with(b"%PDF-"));
        Ok(Download {
            bytes: text.map_or(bytes, String::into_bytes),
            media_type: if is_html { "text/html".into() } else { media_type },
        })
    }
}
