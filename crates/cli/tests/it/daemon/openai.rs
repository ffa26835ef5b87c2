use super::*;

const PATH: &str = "/v1/chat/completions";

fn request(turns: &[&str]) -> Value {
    let message = |(text, role): (&&str, &str)| json!({ "role": role, "content": text });
    json!({ "model": "default", "messages": Vec::from_iter(turns.iter().zip(["user", "assistant"].into_iter().cycle()).map(message)) })
}

fn complete(client: &Client, turns: &[&str]) -> String {
    text(&client.post(PATH, request(turns)).is(200).json["choices"][0]["message"]["content"])
}

fn streamed(client: &Client, turns: &[&str]) -> String {
    let mut body = request(turns);
    body["stream"] = true.into();
    let chunks = Vec::from_iter(client.stream("POST", PATH, &body.to_string()));
    assert_eq!(chunks.last().unwrap(), "[DONE]");
    chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect()
}

#[test]
fn a_conversation_stays_in_one_session_and_an_edited_one_gets_another() {
    let model = echo();
    let served = Served::of(&model, "");
    let sessions = || served.get("/api/sessions").items().len();
    assert_eq!([complete(&served, &["one"]), streamed(&served, &["one", "one", "two"])], ["one", "two"]);
    assert_eq!(
        (complete(&served, &["one", "one", "two", "two", "three"]).as_str(), sessions()),
        ("three", 1)
    );
    assert_eq!(model.last_request().json["messages"].as_array().unwrap().len(), 6);

    complete(&served, &["one", "one", "instead"]);
    assert!(
        sessions() == 2
            && latest(&model.last_request())
                .ends_with("[You said earlier:]\none\n\n[The user says now:]\ninstead")
    );
    complete(&served.client("ann", "operator"), &["one", "one", "instead", "instead", "more"]);
    assert_eq!(sessions(), 3);
}

#[test]
fn an_approval_is_asked_and_answered_in_the_chat() {
    for ask in [complete, streamed] {
        let model = logging();
        let served = Served::of(&model, STRICT);
        let question = ask(&served, &["go"]);
        assert!(question.starts_with("`shell`") && question.contains("echo ran >> log"), "{question}");
        assert_eq!(
            (ask(&served, &["go", &question, "yes"]).as_str(), served.pawl.read("log").as_str()),
            ("done", "ran\n")
        );
        ask(&served, &["go", &question, "yes", "done", "thanks"]);
        assert_eq!(served.get("/api/sessions").items().len(), 1);
    }
}

#[test]
fn what_cannot_be_served_is_refused() {
    let model = FakeModel::serve([pawl_testkit::model::refuses(401, "bad key")]);
    let served = Served::of(&model, "");
    assert!(
        served.post(PATH, request(&["go"])).refuses(502, "bad key").head.contains("x-should-retry: false")
    );
    served.post(PATH, request(&["go", "gone"])).refuses(400, "the user's");
    let with = |key: &str, value| {
        let mut body = request(&["go"]);
        body[key] = value;
        served.post(PATH, body)
    };
    with("model", json!("gpt")).refuses(404, "/v1/models");
    with("n", json!(2)).refuses(400, "one answer");
    with("messages", json!([{ "role": "user", "content": [{ "type": "image_url", "image_url": { "url": "https://example.com/a.png" } }] }])).refuses(400, "`data:`");
    assert!(with("stream", json!(true)).body.ends_with("}\n\n") && model.requests().len() == 2);
}

#[test]
fn a_yes_that_is_sent_again_does_not_pass_to_the_next_question() {
    let model = FakeModel::steps([
        shell("echo one >> log"),
        calls("c2", "shell", json!({ "command": "echo two >> log" })),
        says("done"),
    ]);
    let served = Served::of(&model, STRICT);
    let client = served.with("x-pawl-session", "s");
    let first = complete(&client, &["go"]);
    assert_eq!(streamed(&client, &["go"]), first);
    let second = complete(&client, &["go", &first, "yes"]);
    assert_eq!(complete(&client, &["go", &first, "yes"]), second);
    assert!(second.contains("echo two") && served.pawl.read("log") == "one\n");
}
