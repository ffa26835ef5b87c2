use pawl_agent::{ErrorKind, Pawl, Step, Task, Workflow};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_workflow_built_in_rust_is_checked_run_and_resumed_by_the_binary() {
    let place = TestPawl::bare();
    let environment = [("HOME".into(), place.user_home().into())];
    let pawl = Pawl::builder().directory(&place.work).environment(environment).build().await.unwrap();
    let double = Workflow::new("double").step("times", Step::value("{{ input * 2 }}"));
    let workflow = Workflow::new("built")
        .step(
            "count",
            Step::value("{{ steps.count.count | default(0) + 1 }}")
                .route("steps.count.output < 3", ["count"])
                .next("each"),
        )
        .step(
            "each",
            Step::flow(double, "{{ item }}").each("range(steps.count.output) | list", 2).next("ask"),
        )
        .step("ask", Step::ask("Write {{ input }}?").next("write"))
        .step(
            "write",
            Step::tool("write", json!({ "path": "{{ input }}", "content": "got {{ steps.each.output }}" })),
        );

    let broken = workflow.clone().step("lost", Step::run("ls").next("nowhere"));
    let error = pawl.run(Task::workflow(broken, "")).await.unwrap_err();
    assert_eq!(error.to_string(), "step `lost`: there is no step `nowhere`.");

    let result = pawl.run(Task::workflow(workflow, "out").session("s".parse().unwrap())).await.unwrap();
    assert_eq!(result.answer().unwrap_err().kind(), ErrorKind::Waiting);
    place.run(&["resume", "s", "--answer", "yes"]).exits(0);
    assert_eq!(place.read("out"), "got [0,2,4]");
}
