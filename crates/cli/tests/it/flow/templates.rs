use serde_json::json;

use super::*;

#[test]
fn a_value_reaches_a_command_whole_wherever_it_stands() {
    let places = [
        "printf %s {{ item }}",
        "printf %s \"{{ item }}\"",
        "printf %s '{{ item }}'",
        "x=\"$(printf %s {{ item }}.)\"; printf %s \"${x%.}\"",
        "# it's {{ item }}\nprintf %s ''{{ item }}",
        "cat <<EOF\n{{ item }}\nEOF\n: {{ item }}",
        "a=(1); : ${#a[@]} \\' \"\\\"\"; cat <<< {{ item }}",
    ];
    let mut rng = fastrand::Rng::with_seed(9);
    let pieces = [
        "'",
        "\"",
        "$(touch x)",
        "`touch x`",
        "; touch x",
        "\\",
        " ",
        "*",
        "\nEOF\n",
        "{{ 1 }}",
        "é",
        "$HOME",
        "a",
        "#",
        ")",
    ];
    let random = (0..20).map(|_| (0..6).map(|_| rng.choice(pieces).unwrap()).collect::<String>() + "z");
    let values =
        Vec::from_iter(["plain", "EOF", "a b", "-n", ""].map(String::from).into_iter().chain(random));
    for place in places {
        let pawl = with_flow(&format!("[steps.a]\neach = 'input'\nrun = {}", json!(place)));
        let out = run(&pawl, &["--input", &json!(values).to_string()]).exits(0);
        assert_eq!(out.json(), json!(values), "{place}");
        assert!(!pawl.work.join("x").exists());
    }
}

#[test]
fn only_a_number_may_stand_in_a_sum() {
    let pawl = with_flow("[steps.a]\nrun = 'echo $(( {{ input }} + 1 ))'");
    assert_eq!(run(&pawl, &["--input", "41"]).exits(0).stdout, "42\n");
    run(&pawl, &["--input", "a[$(touch x)]"]).exits(1).says("must be a whole number");
    assert!(!pawl.work.join("x").exists());
}

#[test]
fn a_missing_value_never_changes_a_command() {
    let pawl = with_flow("[steps.a]\nrun = 'ls {{ steps.b.output }}/'\nnext = 'b'\n[steps.b]\nvalue = 1");
    run(&pawl, &[]).exits(1).says("a value is missing");
    assert_eq!(of_type(&pawl, "s", "tool_started").len(), 0);
}

#[test]
fn a_large_output_is_handed_on_as_it_is() {
    let pawl = with_flow(
        "[steps.a]\nrun = 'yes same | head -50000'\nnext = 'b'\n[steps.b]\nvalue = '{{ steps.a.output | lines | length }}'",
    );
    assert_eq!(run(&pawl, &[]).exits(0).stdout, "50000\n");
}

#[test]
fn values_that_grow_without_end_are_refused_and_the_journal_stays_readable() {
    for (value, why) in [
        ("'{{ [steps.a.output] }}'", "nest only 32 deep"),
        ("'{{ steps.a.output | default(\"xxxxxxxx\") }}{{ steps.a.output }}'", "over 8 MiB"),
        ("'{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}'", "too long"),
    ] {
        let pawl = with_flow(&format!("[steps.a]\nvalue = {value}\nnext = 'a'"));
        run(&pawl, &[]).exits(1).says(why);
        pawl.run(&["verify"]).exits(0);
    }
}

#[test]
fn tables_are_read_as_saved_and_written_without_formulas() {
    let pawl = with_flow(
        "[steps.a]\nrun = 'cat rows'\nnext = 'b'\n[steps.b]\nvalue = '{{ steps.a.output | csv | tocsv }}'",
    );
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [
        "n,text\n-1,=1+é\n2,\"a,b\"\n".into(),
        "\u{feff}n;text\r\n-1;=1+é\r\n2;a,b\r\n;\r\n".into(),
        "sep=|\nn|text\n-1|=1+é\n2|a,b".into(),
        utf16("\u{feff}n\ttext\r\n-1\t=1+é\r\n2\ta,b\r\n"),
    ] {
        pawl.put("rows", saved);
        assert_eq!(run(&pawl, &[]).exits(0).stdout, "n,text\n-1,'=1+é\n2,\"a,b\"\n");
    }
}

#[test]
fn a_secret_in_a_workflow_is_not_journaled() {
    let pawl = with_flow("[steps.a]\nvalue = 'sk-made-up-0123456789abcdef'")
        .with_variable("OPENAI_API_KEY", "sk-made-up-0123456789abcdef");
    run(&pawl, &[]).exits(0);
    assert!(!pawl.stores("sk-made-up-0123456789abcdef"));
}
