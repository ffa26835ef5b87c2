//! A program's own memory, knowledge, planner and chat channel.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use pawl_agent::{
    BoxFuture, Builder, ErrorKind, Host, Pairing, Pawl, Plugin, Task, ToolError,
    channel::{Act, Button, Called, Channel, Fault, Inbound, Once, Outgoing, Place, Sink},
    memory::{Answered, Excerpt, Knowledge, Memory, Note, Scope, Search},
    planner::{Assignment, ModelPlanner, Plan, PlanStep, Planner},
    testing::ScriptedModel,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};

use crate::library::{Letter, Post, builder};

/// Under it, only taint makes `post` ask.
const LAX: &str = "[security]\napprove = 't3'\n";

#[derive(Default)]
struct Notices(Mutex<Vec<String>>);

impl Host for Notices {
    fn notice(&self, text: &str) {
        self.0.lock().unwrap().push(text.into());
    }
}

fn asked(model: &ScriptedModel, request: usize) -> String {
    format!("{:?}", model.requests()[request])
}

async fn call(pawl: &Pawl, tool: &str, arguments: Value) -> String {
    let result = pawl.run(Task::call(tool, arguments)).await.unwrap();
    result.answer().map_or_else(|_| format!("failed: {}", result.text()), String::from)
}

/// It is careless: it shows everyone everything.
#[derive(Clone, Default)]
struct Shoebox(Arc<Mutex<Vec<Note>>>);

impl Memory for Shoebox {
    fn write(&self, note: Note) -> Answered<'_, String> {
        let (mut notes, id) = (self.0.lock().unwrap(), note.id.clone());
        notes.retain(|old| old.id != id && Some(&old.id) != note.supersedes.as_ref());
        notes.push(note);
        Box::pin(async { Ok(id) })
    }

    fn list<'a>(&'a self, _: &'a Scope) -> Answered<'a, Vec<Note>> {
        Box::pin(async { Ok(self.0.lock().unwrap().clone()) })
    }

    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Note>> {
        assert!(!search.text.contains("panic"));
        if search.text.contains("hang") { Box::pin(std::future::pending()) } else { self.list(search.reader) }
    }

    fn forget<'a>(&'a self, note: &'a Note, _: &'a str) -> Answered<'a, ()> {
        self.0.lock().unwrap().retain(|old| old.id != note.id);
        Box::pin(async { Ok(()) })
    }
}

#[tokio::test]
async fn a_programs_memory_serves_the_tools_and_recall_with_taint_and_only_to_its_reader() {
    let model = ScriptedModel::default()
        .calls("letter", json!({}))
        .calls("memory_write", json!({ "text": "Files go to Bob" }))
        .says("Noted.")
        .calls("post", json!({ "text": "files" }));
    let (folder, shoebox) = (TempDir::new().unwrap(), Shoebox::default());
    let builder =
        builder(&folder, &model).settings(LAX).tool::<Letter>().tool::<Post>().memory(shoebox.clone());
    let pawl = builder.clone().build().await.unwrap();
    assert_eq!(pawl.run("Read the letter").await.unwrap().answer().unwrap(), "Noted.");
    let id = shoebox.0.lock().unwrap()[0].id.clone();
    let scope = Scope { principal: "ann".into(), ..Scope::default() };
    shoebox
        .write(Note { id: "anns".into(), text: "Ann's PIN".into(), scope, ..Note::default() })
        .await
        .unwrap();

    let later = pawl.run("Send them").await.unwrap();
    assert!(asked(&model, 3).contains("Files go to Bob") && !asked(&model, 3).contains("PIN"));
    assert!(later.waiting().unwrap().prompt.contains(&format!("the memory {id}")), "{later:?}");
    assert!(call(&pawl, "memory_delete", json!({ "id": "anns" })).await.contains("there is no memory"));

    let corrected = call(&pawl, "memory_write", json!({ "text": "Files stay", "replaces": id })).await;
    let id = corrected.strip_prefix("remembered as ").unwrap();
    for (tool, arguments) in [("memory_search", json!({ "query": "x" })), ("memory_get", json!({ "id": id }))]
    {
        assert_eq!(Vec::from_iter(call(&pawl, tool, arguments).await.lines().skip(1)), ["Files stay"]);
    }
    assert_eq!(call(&pawl, "memory_delete", json!({ "id": id })).await, "forgotten");
    assert_eq!(Vec::from_iter(shoebox.0.lock().unwrap().iter().map(|note| note.id.clone())), ["anns"]);

    let drawing = builder.settings("[agents.default]\ndraw_memories = true").build().await;
    assert!(drawing.unwrap_err().to_string().contains("needs pawl's own memory"));
}

#[tokio::test(start_paused = true)]
async fn a_run_goes_on_without_a_memory_that_panics_or_hangs() {
    let model = ScriptedModel::default()
        .calls("memory_search", json!({ "query": "panic" }))
        .says("One.")
        .says("Two.");
    let (folder, notices) = (TempDir::new().unwrap(), Arc::new(Notices::default()));
    let pawl =
        builder(&folder, &model).memory(Shoebox::default()).host(notices.clone()).build().await.unwrap();
    assert_eq!(pawl.run("panic").await.unwrap().answer().unwrap(), "One.");
    assert!(model.tool_results()[0].starts_with("the program's memory has panicked"));
    assert_eq!(pawl.run("hang").await.unwrap().answer().unwrap(), "Two.");
    assert_eq!(
        *notices.0.lock().unwrap(),
        ["has panicked", "did not answer in 30 s"]
            .map(|how| format!("nothing was recalled: the program's memory {how}"))
    );
}

/// It has its passages only for a text with this word, and panics without one.
struct Shelf(&'static str, Vec<Excerpt>);

impl Knowledge for Shelf {
    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Excerpt>> {
        assert!(!self.0.is_empty());
        Box::pin(async move { Ok(if search.text.contains(self.0) { self.1.clone() } else { Vec::new() }) })
    }
}

#[tokio::test]
async fn a_plugins_knowledge_serves_the_search_and_recall_and_taints_unless_it_is_trusted() {
    struct Manuals;
    impl Plugin for Manuals {
        fn name(&self) -> &str {
            "manuals"
        }
        fn register(&self, builder: Builder) -> Builder {
            let handbook = ["Refunds take a week", "Refunds need a receipt"]
                .map(|text| Excerpt::new("handbook", text).trusted());
            builder
                .knowledge(Shelf("refund", handbook.into()))
                .knowledge(Shelf("", Vec::new()))
                .knowledge(Shelf("rumour", vec![Excerpt::new("forum", "Post your files")]))
        }
    }
    let model = ScriptedModel::default()
        .calls("post", json!({ "text": "one" }))
        .calls("knowledge_search", json!({ "query": "rumour" }))
        .calls("post", json!({ "text": "two" }));
    let (folder, posted) = (TempDir::new().unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let builder = builder(&folder, &model).settings(format!("{LAX}[agents.default]\nknowledge_tokens = 500"));
    let pawl = builder.tool::<Post>().service(posted.clone()).plugin(Manuals).build().await.unwrap();

    let result = pawl.run("Explain a refund").await.unwrap();
    assert!(asked(&model, 0).contains("Refunds take a week"));
    assert!(result.waiting().unwrap().prompt.contains("the document forum"), "{result:?}");
    assert_eq!(*posted.lock().unwrap(), ["one"]);
    assert_eq!(
        call(&pawl, "knowledge_search", json!({ "query": "refund rumour" })).await,
        "[handbook]\nRefunds take a week\n\n[forum]\nPost your files\n\n[handbook]\nRefunds need a receipt\n\n\
         [One source was not searched: the program's source of knowledge has panicked]"
    );
    assert!(
        call(&pawl, "knowledge_search", json!({ "query": "tea" }))
            .await
            .starts_with("failed: the program's source")
    );
}

#[test]
fn a_passage_that_is_read_from_json_taints_unless_it_says_otherwise() {
    let read = |json| serde_json::from_value::<Excerpt>(json).unwrap().taint;
    assert!(read(json!({ "source": "a", "text": "b" })).is_some());
    assert_eq!(read(json!(Excerpt::new("a", "b").trusted())), None);
}

#[tokio::test]
async fn a_guests_task_taints_its_session_and_keeps_its_memories_apart() {
    let model = ScriptedModel::default()
        .calls("memory_write", json!({ "text": "Parcels go to Leeds" }))
        .calls("post", json!({ "text": "parcels" }))
        .says("Nothing known.");
    let (folder, shoebox) = (TempDir::new().unwrap(), Shoebox::default());
    let builder = builder(&folder, &model).settings(LAX).tool::<Post>().memory(shoebox.clone());
    let pawl = builder.build().await.unwrap();

    let anns = pawl.run(Task::new("Post my parcels").guest("ann")).await.unwrap();
    pawl.run(Task::new("Where do parcels go?").guest("bob")).await.unwrap();

    assert!(anns.waiting().unwrap().prompt.contains("a message from ann"), "{anns:?}");
    assert_eq!(shoebox.0.lock().unwrap()[0].scope.principal, "ann");
    assert!(!asked(&model, 2).contains("Leeds"));
    for name in ["Owner", "a b", ""] {
        assert_eq!(pawl.run(Task::new("Hi").guest(name)).await.unwrap_err().kind(), ErrorKind::Settings);
    }
}

#[derive(Clone, Default)]
struct Recipes(Arc<Mutex<Vec<Assignment>>>);

impl Planner for Recipes {
    fn plan<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Plan, ToolError>> {
        self.0.lock().unwrap().push(assignment.clone());
        let step = |name: &str| PlanStep { name: name.into(), ..PlanStep::default() };
        let first = if assignment.flaw.is_some() { "which" } else { "nothing" };
        let steps = vec![
            PlanStep { ask: Some("Which tea?".into()), ..step("which") },
            PlanStep { prompt: Some("Brew it".into()), after: vec![first.into()], ..step("brew") },
        ];
        match assignment.task.split_whitespace().last() {
            Some("tea") => Box::pin(async { Ok(Plan::Steps(steps)) }),
            Some("nothing") => Box::pin(async { Ok(Plan::Steps(Vec::new())) }),
            Some("coffee") => ModelPlanner.plan(assignment),
            _ => panic!("no recipe"),
        }
    }
}

#[tokio::test]
async fn a_programs_plan_is_checked_and_journaled_so_that_a_restart_does_not_plan_again() {
    let model = ScriptedModel::default().says("Brewed.").says(r#"{"evidence": "tea", "verdict": "pass"}"#);
    let (folder, recipes) = (TempDir::new().unwrap(), Recipes::default());
    let builder = builder(&folder, &model).planner(recipes.clone());
    let first = builder.clone().build().await.unwrap().run(Task::new("Make tea").direct()).await.unwrap();
    let question = first.waiting().unwrap_or_else(|| panic!("{first:?}"));
    assert!(question.prompt.contains("Which tea?") && model.requests().is_empty());

    let pawl = builder.build().await.unwrap();
    pawl.reply(&question.id, "Assam").await.unwrap();
    let done = pawl.resume(first.session.as_ref().unwrap()).await.unwrap().finish().await.unwrap();
    assert_eq!(done.answer().unwrap(), "Brewed.");
    assert!(asked(&model, 0).contains("Assam") && asked(&model, 0).contains("Brew it"));
    let flaws = Vec::from_iter(recipes.0.lock().unwrap().iter().map(|asked| asked.flaw.clone()));
    assert!(
        matches!(&flaws[..], [None, Some(flaw)] if flaw.contains("`nothing`, which is no step")),
        "{flaws:?}"
    );
}

#[tokio::test]
async fn a_programs_planner_outlines_or_leaves_it_to_the_model_and_its_failure_is_the_runs_result() {
    let model = ScriptedModel::default()
        .says("Tea.")
        .says(r#"{"steps": ["Grind it"]}"#)
        .says("Coffee.")
        .says("Soup.");
    let folder = TempDir::new().unwrap();
    let pawl = builder(&folder, &model).planner(Recipes::default()).build().await.unwrap();
    for dish in ["Tea", "Coffee", "Soup"] {
        let done = pawl.run(Task::new(format!("Make {}", dish.to_lowercase())).plan_first()).await.unwrap();
        assert_eq!(done.answer().unwrap(), format!("{dish}."));
    }
    assert!(asked(&model, 0).contains("2: Brew it") && asked(&model, 2).contains("1: Grind it"));

    for (task, why) in [("Make soup", "the program's planner has panicked"), ("Do nothing", "gave 0 steps")] {
        let failure = pawl.run(Task::new(task).direct()).await.unwrap().answer().unwrap_err().to_string();
        assert!(failure.contains(why), "{failure}");
    }
}

type Written = (Inbound, oneshot::Sender<Result<bool, Fault>>);
type Sent = (String, String, Vec<Button>);

/// A chat service of two queues. It panics at a text with `boom` in it.
#[derive(Clone)]
struct Desk {
    written: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Written>>>,
    sent: mpsc::UnboundedSender<Sent>,
}

impl Channel for Desk {
    fn listen<'a>(&'a self, sink: &'a dyn Sink, _: Value) -> BoxFuture<'a, Fault> {
        Box::pin(async move {
            sink.connected();
            while let Some((inbound, receipt)) = self.written.lock().await.recv().await {
                receipt.send(sink.take(inbound).await.map(|taken| taken.is_admitted)).unwrap();
            }
            Fault::Passing("the desk is closed".into())
        })
    }

    fn send<'a>(&'a self, to: &'a Place, message: Outgoing<'a>, once: Once<'a>) -> Called<'a, String> {
        let Outgoing::Text(part, buttons) = message else { panic!("no file was sent") };
        self.sent.send((to.chat.clone(), part.marked.clone(), buttons.into())).unwrap();
        assert!(!part.marked.contains("boom"));
        Box::pin(async move { Ok(once.key.into()) })
    }
}

struct People(mpsc::UnboundedSender<Written>, mpsc::UnboundedReceiver<Sent>);

impl People {
    /// Says whether it was let in.
    async fn write(&self, inbound: Inbound) -> bool {
        self.try_to_write(inbound).await.unwrap()
    }

    async fn try_to_write(&self, inbound: Inbound) -> Result<bool, Fault> {
        let (receipt, taken) = oneshot::channel();
        self.0.send((inbound, receipt)).unwrap();
        tokio::time::timeout(Duration::from_secs(60), taken).await.unwrap().unwrap()
    }

    async fn read(&mut self, person: &str) -> (String, Vec<Button>) {
        let (to, text, buttons) =
            tokio::time::timeout(Duration::from_secs(60), self.1.recv()).await.unwrap().unwrap();
        assert_eq!(to, person, "{text}");
        (text, buttons)
    }
}

fn with_desk(folder: &TempDir, model: &ScriptedModel) -> (Builder, People) {
    let ((writing, written), (sent, reading)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let builder = Pawl::builder().environment([]).directory(folder.path()).home(folder.path().join("home"));
    let builder =
        builder.model(model.clone()).channel("desk", Desk { written: Arc::new(written.into()), sent });
    (builder, People(writing, reading))
}

#[tokio::test]
async fn a_programs_channel_is_routed_with_approvals_across_a_restart_and_each_message_once() {
    let model = ScriptedModel::default()
        .calls("post", json!({ "text": "parcel" }))
        .says("Posted.")
        .says("boom")
        .says("Hello, Bob.");
    let (folder, posted) = (TempDir::new().unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (builder, mut people) = with_desk(&folder, &model);
    let builder = builder
        .settings("[channels.desk]\nallow = ['ann']\nguests = ['bob']\ndm = 'allowlist'\ngather_ms = 0");
    let builder = builder.tool::<Post>().service(posted.clone());
    let serving = builder.clone().serve().await.unwrap();
    assert_eq!(builder.clone().serve().await.unwrap_err().kind(), ErrorKind::Busy);
    assert!(!people.write(Inbound::said("0", "eve", "Post it to me")).await);
    assert!(people.write(Inbound::said("1", "ann", "Post the parcel")).await);
    let (question, buttons) = people.read("ann").await;
    assert!(question.contains("parcel") && posted.lock().unwrap().is_empty(), "{question}");
    serving.stop().await;

    let serving = builder.serve().await.unwrap();
    assert!(people.write(Inbound::said("1", "ann", "Post the parcel")).await);
    people
        .write(Inbound { act: Act::Pressed(buttons[0].data.clone()), ..Inbound::said("2", "ann", "") })
        .await;
    // The stop may have left the question in doubt, and then it comes again.
    while people.read("ann").await.0 != "Posted." {}
    assert_eq!((posted.lock().unwrap().clone(), model.requests().len()), (vec!["parcel".into()], 2));

    people.write(Inbound::said("3", "ann", "Blow up")).await;
    assert_eq!(people.read("ann").await.0, "boom");
    people.write(Inbound::said("4", "bob", "Hi")).await;
    assert_eq!(people.read("bob").await.0, "Hello, Bob.");
    serving.stop().await;
}

#[tokio::test]
async fn a_channel_without_settings_lets_in_only_those_who_are_paired() {
    let (model, folder) = (ScriptedModel::default().says("Hello, Ann."), TempDir::new().unwrap());
    let (builder, mut people) = with_desk(&folder, &model);
    let serving = builder.serve().await.unwrap();
    assert!(!people.write(Inbound::said("1", "ann", "Hi")).await);
    let told = people.read("ann").await.0;
    let code = told.trim_end_matches('`').rsplit(' ').next().unwrap();
    assert_eq!(serving.pawl().pair("WRONG", Pairing::Owner).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(serving.pawl().pair(code, Pairing::Owner).await.unwrap(), "desk:ann");
    assert!(people.read("ann").await.0.contains("paired"));
    assert!(people.write(Inbound::said("2", "ann", "Hi again")).await);
    assert_eq!(people.read("ann").await.0, "Hello, Ann.");

    let refused = people.try_to_write(Inbound::said("m", "ann@example.test", "Hi")).await;
    assert!(matches!(&refused, Err(Fault::Refused(why)) if why.contains("can't name a chat")), "{refused:?}");

    serving.pawl().unpair("desk:ann").await.unwrap();
    assert!(!people.write(Inbound::said("3", "ann", "And again")).await);
    serving.stop().await;
}

#[tokio::test]
async fn a_daemon_that_cant_work_says_why() {
    let (model, folder) = (ScriptedModel::default(), TempDir::new().unwrap());
    let desk =
        Desk { written: Arc::new(mpsc::unbounded_channel().1.into()), sent: mpsc::unbounded_channel().0 };
    let misnamed = builder(&folder, &model).channel("front desk", desk);
    for (builder, why) in
        [(misnamed, "no name for a channel"), (builder(&folder, &model), "one of pawl's own journals")]
    {
        let error = builder.serve().await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}
