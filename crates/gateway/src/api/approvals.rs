//! What runs wait for, and answering it.

use pawl_agent::{
    SessionId,
    internal::{
        OpenApproval,
        approval::{Answer, Lasts, Verdict},
        event::Status,
        text::one_line,
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ById,
    sessions::{self, Page, Paging},
};
use crate::{caller::Cx, refusal::Refusal, route::Json};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OpenApproval")]
pub struct Approval {
    #[serde(flatten)]
    open: OpenApproval,
    /// Of its session.
    title: String,
    /// What the asker has read that may be an attacker's words.
    taint: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decide {
    decision: Decision,
    /// Only an admin may answer for always.
    lasts: Option<Lasts>,
    /// The answer to a question, or the reason for a denial.
    #[serde(default)]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approve,
    Deny,
}

#[derive(Serialize, JsonSchema)]
pub struct Decided {
    session: SessionId,
    run: String,
}

pub async fn list(cx: Cx, mut paging: Paging, (): ()) -> Result<Json<Page<Approval>>, Refusal> {
    paging.status = Some(Status::Waiting);
    let pawl = cx.pawl.clone();
    let Json(Page { items, next }) = sessions::list(cx, paging, ()).await?;
    let mut all = Vec::new();
    for row in items {
        let title = row.title.clone();
        if let Some(open) = pawl.approvals_of(vec![row]).await?.pop() {
            let taint = pawl.session_taint(open.approval.child.as_ref().unwrap_or(&open.session)).await?;
            all.push(Approval { open, title, taint });
        }
    }
    Ok(Json(Page { items: all, next }))
}

pub async fn decide(
    cx: Cx,
    ById { id }: ById,
    Json(Decide { decision, lasts, text }): Json<Decide>,
) -> Result<Json<Decided>, Refusal> {
    let asker = cx.pawl.asker(&id).await?.filter(|row| cx.sees(&row.principal));
    let asker = asker.ok_or_else(|| {
        Refusal::not_found(format!("no run waits for the approval {:?}", one_line(&id, 60)))
    })?;
    if lasts == Some(Lasts::Always) && !cx.is_admin() {
        return Err(Refusal::forbidden(
            "an answer for always holds for everybody, so only an admin may give it",
        ));
    }
    let verdict = match decision {
        Decision::Approve => Verdict::Approved,
        Decision::Deny => Verdict::Denied,
    };
    let session = cx.pawl.decide(&id, Answer { verdict, lasts: lasts.unwrap_or(Lasts::Once), text }).await?;
    Ok(Json(Decided { session, run: asker.run }))
}
