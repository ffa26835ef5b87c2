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
        "x=\"`printf %s {{ item }}.`\"; printf %s \"${x%.}\"",
        "cat <<EOF\n$(printf %s {{ item }})\nEOF",
        "printf %s \"${unset:-{{ item }}}\"",
        "printf %s $'{{ item }}'",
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
    for sum in [
        "echo $(( {{ input }} + 1 ))",
        "echo $[ {{ input }} + 1 ]",
        "echo $(( ${unset:-{{ input }}} + 1 ))",
        "cat <<EOF\n$(( {{ input }} + 1 ))\nEOF",
        "s=23; echo \"${s:0:{{ input }} }\" | tr -d 3",
        "a=(1 2); echo ${a[{{ input }}]}",
        "a[{{ input }}]=2; echo ${a[1]}",
        "a=([{{ input }}]=2); echo ${a[1]}",
    ] {
        let pawl = with_flow(&format!("[steps.a]\nrun = {}", json!(sum)));
        assert_eq!(run(&pawl, &["--input", "1"]).exits(0).stdout, "2\n", "{sum}");
        run(&pawl, &["--input", "a[$(touch x)]"]).exits(1).says("must be a whole number");
        assert!(!pawl.work.join("x").exists());
    }
}

#[test]
fn what_stands_next_to_a_value_does_not_act_on_it() {
    for (command, input, output) in [
        ("echo ${{ input }} \"${{ input }}\"", "5", "$5 $5"),
        ("echo \\{{ input }}", "a  b", "\\a  b"),
        ("echo {{ input }}>out; cat out", "2", "2"),
        ("echo [{{ input }}] $(( $(echo {{ input }} | wc -w) + 1 ))", "a b", "[a b] 3"),
    ] {
        let pawl = with_flow(&format!("[steps.a]\nrun = {}", json!(command)));
        assert_eq!(run(&pawl, &["--input", input]).exits(0).stdout.trim_end(), output);
    }
    run(&with_flow("[steps.a]\nrun = '{% set x %}{{ input }}{% endset %}echo {{ x }}'"), &[])
        .exits(2)
        .says("capture");
}

#[test]
fn a_rule_allows_a_command_whatever_its_values() {
    let pawl = with_flow("[steps.a]\nrun = 'touch {{ input }}'");
    pawl.settings("[security]\nallow = ['shell(touch *)']");
    run(&pawl, &["--approve", "t1", "--input", "two words"]).exits(0);
    assert!(pawl.work.join("two words").exists());
}

#[test]
fn code_that_is_too_long_or_could_hold_itself_is_refused() {
    for (value, why) in [
        (format!("{{{{ 1{} }}}}", "+1".repeat(50_000)), "split it into steps"),
        ("{% set a = [a] %}".repeat(20_000), "split it into steps"),
        ("{% set n = namespace() %}{% set n.a = n %}{{ n }}".into(), "namespace"),
    ] {
        run(&with_flow(&format!("[steps.a]\nvalue = '{value}'")), &[]).exits(2).says(why);
    }
    let deep = format!("{{% set a = 1 %}}{}{{{{ a }}}}", "{% set a = [a] %}".repeat(100));
    run(&with_flow(&format!("[steps.a]\nvalue = '{deep}'")), &[]).exits(1).says("nest only");
}

#[test]
fn data_is_never_cut_in_silence() {
    let count = "next = 'b'\n[steps.b]\nvalue = '{{ steps.a.output | csv | length }}'";
    for source in ["run = 'cat rows'", "tool = 'read'\narguments = { path = 'rows' }"] {
        let pawl = with_flow(&format!("[steps.a]\n{source}\n{count}"));
        let rows = |count| String::from_iter((0..=count).map(|row| format!("{row},text\n")));
        pawl.put("rows", rows(20_000));
        assert_eq!(run(&pawl, &[]).exits(0).stdout, "20000\n");
        pawl.put("rows", rows(200_000));
        run(&pawl, &[]).exits(1).says("over 1 MiB was cut");
    }
    let routed = "[steps.a]\nrun = 'seq 300000'\nroutes = [{ when = 'steps.a.cut and \"300000\" in steps.a.output', to = 'b' }]";
    assert_eq!(
        run(&with_flow(&format!("{routed}\n[steps.b]\nvalue = 'seen'")), &[]).exits(0).stdout,
        "seen\n"
    );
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
        "Sales, 2026\n\nn;text;\n-1; =1+é ;\n2;a,b;\n".into(),
        "Sales,,\nn,text,\n-1,=1+é,\n2,\"a,b\",\n".into(),
        "```csv\nn,text\n-1,=1+é\n2,\"a,b\"\n```\n".into(),
        "sep=|\nn|text\n-1|=1+é\n2|a,b".into(),
        utf16("\u{feff}n\ttext\r\n-1\t=1+é\r\n2\ta,b\r\n"),
    ] {
        pawl.put("rows", saved);
        assert_eq!(run(&pawl, &[]).exits(0).stdout, "n,text\n-1,'=1+é\n2,\"a,b\"\n");
    }
    for (saved, why) in
        [("a,a\n1,2", "two columns are named"), ("text\nyes, a\nno, b", "line 2 has more fields")]
    {
        pawl.put("rows", saved);
        run(&pawl, &[]).exits(1).says(why);
    }
}

#[test]
fn a_secret_in_a_workflow_is_not_journaled() {
    let pawl = with_flow("[steps.a]\nvalue = 'sk-made-up-0123456789abcdef'")
        .with_variable("OPENAI_API_KEY", "sk-made-up-0123456789abcdef");
    run(&pawl, &[]).exits(0);
    assert!(!pawl.stores("sk-made-up-0123456789abcdef"));
}
