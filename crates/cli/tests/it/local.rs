use pawl_testkit::model::{FakeModel, refuses};

use crate::harness::TestPawl;

#[test]
fn a_real_local_model_calls_a_real_tool_and_is_the_default_without_a_key() {
    let no_ollama = FakeModel::serve([refuses(404, "not here")]);
    let pawl = TestPawl::bare().with_variable("OLLAMA_HOST", &no_ollama.origin()).with_models();
    let task = "Create a file named hello.txt with the content: Hello, world!";

    let ran = pawl
        .run(&["run", "--model", "local/ibm-granite/granite-4.0-350m", "--max-turns", "4", task])
        .exits(0);

    assert_eq!(pawl.read("hello.txt").trim_end(), "Hello, world!");
    assert_ne!(ran.stdout.trim(), "");

    // One token is enough to show which model answers.
    pawl.settings("[model]\nmax_tokens = 1\n[agents.default]\ntools = []");
    pawl.run(&["run", "Count to ten."]).exits(4).says("Using the small model").says("stronger");
    no_ollama.take_faults();
}
