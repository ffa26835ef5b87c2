use expect_test::expect;
use pawl_core::catalog::ProviderSettings;
use pawl_models::{Options, connect, detect, is_usable, key_variables};
use pawl_testkit::model::{FakeModel, raw, refuses, says};
use serde_json::{Value, json};

use crate::{ANTHROPIC, CHAT, env, greet, options};

fn row(dialect: &str) -> ProviderSettings {
    ProviderSettings { dialect: Some(dialect.into()), ..ProviderSettings::default() }
}

#[test]
fn mistakes_in_settings_name_cause_and_mend() {
    let keyed = |key: Option<&str>| Options { api_key: key.map(Into::into), ..options(ANTHROPIC, "") };
    let mistakes = [
        options("gpt-5", ""),
        options("antropic/m", ""),
        options(CHAT, " "),
        options(CHAT, "localhost:8080"),
        options(CHAT, "http://user:secret@localhost:99999"),
        options("azure/m", ""),
        Options { provider: row("chat"), ..options("mine/m", "") },
        Options { provider: row("latin"), ..options("mine/m", "") },
        keyed(None),
        keyed(Some("sk-“secret”")),
    ];
    let messages = mistakes.map(|options| format!("{}\n", connect(options, &env(&[])).err().unwrap()));
    expect![[r#"
        `gpt-5` is no model id; write provider/name, where the provider is one of anthropic, openai, openai-chat, azure, gemini, bedrock, openrouter, xai, deepseek, mistral, groq, cerebras, cohere, together, fireworks, perplexity, ollama, llamacpp, lmstudio, vllm, openai-compatible, local, claude-cli, copilot-cli, codex-cli
        unknown provider `antropic`; did you mean `anthropic`? Built in are anthropic, openai, openai-chat, azure, gemini, bedrock, openrouter, xai, deepseek, mistral, groq, cerebras, cohere, together, fireworks, perplexity, ollama, llamacpp, lmstudio, vllm, openai-compatible, local, claude-cli, copilot-cli, codex-cli. For another, set `dialect` and `base_url` under [providers.antropic]
        provider `openai-compatible` needs an address; pass --base-url, or set `base_url` under [model]
        `base_url` is not a usable URL (it must start with http:// or https://); write it like http://localhost:8080/v1
        `base_url` is not a usable URL (invalid port number); write it like http://localhost:8080/v1
        provider `azure` needs an address; pass --base-url, or set AZURE_OPENAI_ENDPOINT
        provider `mine` needs an address; pass --base-url, or set `base_url` under [providers.mine]
        unknown dialect `latin`; write one of chat, responses, anthropic, gemini, cohere, bedrock
        no API key for provider `anthropic`; run `pawl init`, or set ANTHROPIC_API_KEY, or `api_key` under [model]
        the API key in `api_key` holds a space, a line break or a character outside ASCII; copy it again
    "#]].assert_eq(&messages.concat());
}

#[tokio::test]
async fn base_urls_are_forgiven() {
    let cases = [
        (CHAT, "/v1/", "/v1/chat/completions"),
        (CHAT, "/v1/chat/completions/", "/v1/chat/completions"),
        (CHAT, "/ai?api-version=1", "/ai/chat/completions?api-version=1"),
        ("Ollama/library/m:8b", "", "/v1/chat/completions"),
        (ANTHROPIC, "", "/v1/messages"),
        (ANTHROPIC, "/v1/", "/v1/messages"),
        (ANTHROPIC, "/proxy/v1/messages", "/proxy/v1/messages"),
        ("openai/m", "/v1", "/v1/responses"),
        ("openai/m", "/v1/chat/completions", "/v1/chat/completions"),
        ("azure/m", "/", "/openai/v1/responses"),
        ("azure/m", "/openai/v1/", "/openai/v1/responses"),
        ("azure/m", "/openai?api-version=1", "/openai/responses?api-version=1"),
        ("azure/m", "/openai/deployments/d", "/openai/deployments/d/chat/completions?api-version=2024-10-21"),
        (
            "azure/m",
            "/openai/deployments/d/chat/completions?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        ("gemini/models/m", "", "/v1beta/models/m:streamGenerateContent?alt=sse"),
        ("gemini/m", "/v1alpha", "/v1alpha/models/m:streamGenerateContent?alt=sse"),
        ("cohere/m", "", "/v2/chat"),
        ("bedrock/arn:aws:x/y", "", "/model/arn%3Aaws%3Ax%2Fy/converse-stream"),
    ];
    for (id, base, path) in cases {
        let server = FakeModel::serve([says("ok")]);
        greet(&connect(options(id, &format!("{}{base}", server.origin())), &env(&[])).unwrap())
            .await
            .unwrap();
        let request = server.requests().remove(0);
        assert_eq!(request.path, path);
        assert!(request.json.get("model").is_none_or(|name| name == id.split_once('/').unwrap().1));
    }
}

#[tokio::test]
async fn a_users_row_gets_no_key_but_its_own() {
    let server = FakeModel::serve([says("ok")]);
    let set = Vec::from_iter(key_variables().chain(["AWS_REGION"]).map(|name| (name, "not-for-you")));
    for dialect in pawl_core::catalog::DIALECTS {
        let provider = ProviderSettings { base_url: Some(server.url()), ..row(dialect) };
        let options = Options { provider, api_key: None, ..options("mine/m", "") };
        greet(&connect(options, &env(&set)).unwrap()).await.unwrap();
        assert!(server.last_request().headers.values().all(|value| !value.contains("not-for-you")));
    }
}

#[tokio::test]
async fn a_row_changes_a_built_in_provider_and_the_model_section_wins() {
    let (server, unused) = (FakeModel::serve([says("ok")]), FakeModel::serve([says("no")]));
    let headers = vec![("x-team".into(), "a".into()), ("x-pawl-purpose".into(), "mine".into())];
    let provider = ProviderSettings {
        base_url: Some(unused.url()),
        api_key: Some("row".into()),
        headers,
        ..row("chat")
    };
    for (key, header, value) in
        [(None, "api-key", "row"), (Some("eyJ.a.b"), "authorization", "Bearer eyJ.a.b")]
    {
        let base = format!("{}?api-version=1", server.origin());
        let options = Options {
            provider: provider.clone(),
            api_key: key.map(Into::into),
            max_tokens: Some(9),
            ..options("azure/d", &base)
        };
        greet(&connect(options, &env(&[("AZURE_OPENAI_API_KEY", "variable")])).unwrap()).await.unwrap();
        let seen = server.last_request();
        assert_eq!(seen.path, "/openai/deployments/d/chat/completions?api-version=1");
        assert_eq!(
            [header, "x-team", "x-pawl-purpose"].map(|name| &*seen.headers[name]),
            [value, "a", "mine"]
        );
        assert_eq!(seen.json["max_completion_tokens"], 9);
    }
}

#[test]
fn a_provider_is_usable_once_its_key_is_set() {
    let set = [("GOOGLE_API_KEY", "k"), ("OPENAI_API_KEY", "k"), ("AWS_PROFILE", "p"), ("GROQ_API_KEY", " ")];
    let names = ["gemini", "openai", "bedrock", "groq", "ollama", "openai-compatible", "mine"];
    assert_eq!(names.map(|name| is_usable(name, &env(&set))), [true, true, true, false, false, false, false]);
    expect!["ANTHROPIC_API_KEY AWS_ACCESS_KEY_ID AWS_BEARER_TOKEN_BEDROCK AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_OPENAI_AD_TOKEN AZURE_OPENAI_API_KEY CEREBRAS_API_KEY COHERE_API_KEY CO_API_KEY DEEPSEEK_API_KEY FIREWORKS_API_KEY GEMINI_API_KEY GOOGLE_API_KEY GROQ_API_KEY LLAMA_API_KEY LM_API_TOKEN MISTRAL_API_KEY OLLAMA_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY PERPLEXITY_API_KEY TOGETHER_API_KEY VLLM_API_KEY XAI_API_KEY"].assert_eq(&key_variables().collect::<Vec<_>>().join(" "));
}

#[tokio::test]
async fn keys_and_ollamas_address_come_from_the_environment() {
    let server = FakeModel::serve([says("ok")]);
    let host = server.origin().replace("http://", "");
    let set = [("OPENAI_API_KEY", "sk-1\r\n"), ("OLLAMA_HOST", &host)];
    for (id, url, header) in [(CHAT, server.url(), Some("Bearer sk-1")), ("ollama/m", String::new(), None)] {
        greet(&connect(Options { api_key: None, ..options(id, &url) }, &env(&set)).unwrap()).await.unwrap();
        assert_eq!(server.last_request().headers.get("authorization").map(String::as_str), header);
    }
}

/// An Ollama with these models, which says what they can do if it has that for them.
fn ollama(models: Value) -> FakeModel {
    FakeModel::script(move |request| {
        let shown = models.as_array().unwrap().iter().find(|model| model["name"] == request.json["model"]);
        match (&*request.path, shown) {
            ("/api/tags", _) => raw(json!({ "models": models }).to_string()),
            ("/api/show", Some(model)) => raw(json!({ "capabilities": model["can"] }).to_string()),
            _ => refuses(404, "not found"),
        }
    })
}

#[tokio::test]
async fn a_key_is_preferred_to_ollama() {
    let server = ollama(json!([{ "name": "m", "can": ["tools"] }]));
    let set = [("OLLAMA_HOST", &*server.origin()), ("ANTHROPIC_API_KEY", " "), ("OPENAI_API_KEY", "k")];
    assert_eq!((detect(&env(&set)).await.as_deref(), server.connections()), (Some("openai/gpt-5.5"), 0));
}

#[tokio::test]
async fn ollamas_model_is_one_that_may_call_tools() {
    let embedder = json!({ "name": "e5", "can": ["embedding"] });
    let talker = json!({ "name": "talker", "can": ["completion"] });
    let cloud = json!({ "name": "big:cloud", "remote_host": "elsewhere", "can": ["tools"] });
    let (old, able) =
        (json!({ "name": "old" }), json!({ "name": "able:8b", "can": ["completion", "tools"] }));
    let cases = [
        (json!([embedder, talker, cloud, old, able]), Some("ollama/able:8b")),
        (
            json!([{ "name": "nomic-embed-text" }, { "name": "bge", "details": { "family": "bert" } }, old]),
            Some("ollama/old"),
        ),
        (json!([embedder, talker, cloud]), None),
    ];
    for (models, expected) in cases {
        let server = ollama(models);
        assert_eq!(detect(&env(&[("OLLAMA_HOST", &server.origin())])).await.as_deref(), expected);
    }
    for not_ollama in [raw("<html>"), raw("").stalled()] {
        let server = FakeModel::serve([not_ollama]);
        assert_eq!(detect(&env(&[("OLLAMA_HOST", &server.origin())])).await, None);
    }
}
