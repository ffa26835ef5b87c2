use expect_test::expect;

use super::*;
use crate::harness::until;

fn background(pawl: &TestPawl, command: &str) -> u64 {
    let started = told(pawl, "shell", json!({ "command": command, "background": true }));
    started.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_background_job_takes_input_until_that_is_closed() {
    let pawl = TestPawl::bare();
    let id = background(&pawl, "while read line; do echo \"got $line\"; done");
    told(&pawl, "job_write", json!({ "id": id, "text": "tea" }));
    assert_eq!(class(&pawl), "t2 once");
    told(&pawl, "job_write", json!({ "id": id, "text": "rye\n", "close": true }));

    assert!(told(&pawl, "job_read", json!({ "id": id, "wait_s": 60 })).starts_with("got tea\ngot rye\n"));
    fails(&pawl, "job_write", json!({ "id": id, "text": "late" }), "no more input");
}

#[test]
fn input_for_a_job_outside_the_sandbox_needs_a_yes() {
    let pawl = TestPawl::bare();
    let started = told(&pawl, "shell", json!({ "command": "cat", "background": true, "unsandboxed": true }));
    let id: u64 = started.split(' ').nth(1).unwrap().parse().unwrap();
    let call = json!({ "id": id, "text": "x" }).to_string();
    assert!(
        pawl.waits(&["tools", "call", "job_write", &call, "--session", "s"])
            .1
            .contains("outside the sandbox")
    );
    pawl.run(&["stop", "--all"]).exits(0);
}

#[test]
fn only_a_process_that_the_session_started_is_ended() {
    let (pawl, name) = (TestPawl::bare(), format!("nap{}", std::process::id()));
    let id = background(
        &pawl,
        &format!("ln -s /bin/sh {name}; ./{name} -c 'read secret_word'; echo \"ended with $?\""),
    );
    let listed = || told(&pawl, "process_list", json!({ "name": name }));
    until("it runs", || listed().starts_with("1 of 1"));
    let (mut other, list) = (std::process::Command::new("sleep").arg("600").spawn().unwrap(), listed());
    assert!(!list.contains("secret_word"));

    fails(&pawl, "process_kill", json!({ "pid": other.id() }), "no command of this session started");
    assert!(other.try_wait().unwrap().is_none());
    crate::harness::kill(other);
    let pid: u32 = list.lines().nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    told(&pawl, "process_kill", json!({ "pid": pid }));
    assert!(told(&pawl, "job_read", json!({ "id": id, "wait_s": 60 })).contains("ended with 143"));
}

#[test]
fn the_machine_and_the_permitted_variables_are_told() {
    let pawl = TestPawl::bare().with_variable("SHOWN", "tea").with_variable("HIDDEN", "rye");
    pawl.settings("[sandbox]\nenv = ['SHOWN']");
    assert!(told(&pawl, "system_info", json!({})).contains(&sh(&pawl, "uname -r")));
    assert!(told(&pawl, "disk_usage", json!({})).contains(" free of "));

    let all = told(&pawl, "env_list", json!({}));
    assert!(all.contains("SHOWN=tea") && !all.contains("rye"));
    fails(&pawl, "env_list", json!({ "name": "HIDDEN" }), "not permitted");
}

#[test]
fn times_and_sums_are_exact() {
    let pawl = TestPawl::bare().with_variable("TZ", "Europe/Berlin");
    let times = [
        json!({ "time": "2030-03-30 12:00", "add": "24 hours" }),
        json!({ "time": "2030-01-31 09:00", "from_zone": "new york", "zone": "+05:30" }),
        json!({ "time": "2030-01-31", "add": "1 month", "until": "2030-12-24" }),
        json!({ "zone": "Atlantis" }),
    ];
    let sums = [
        "0.1 + 0.2",
        "2^100 / 4",
        "15% of 80",
        "5 miles to km",
        "1/0",
        "1,5 * 2",
        "(x: x x)(x: x x)",
        &"(".repeat(2000),
    ];
    expect![[r#"
        Sunday 2030-03-31 13:00:00 CEST (Europe/Berlin, UTC+02:00), week 13
        Thursday 2030-01-31 19:30:00 +05:30 (+05:30, UTC+05:30), week 5
        Thursday 2030-02-28 00:00:00 CET (Europe/Berlin, UTC+01:00), week 9
        until Tuesday 2030-12-24 00:00: 299d
        "Atlantis" is no time zone; name one like Europe/Berlin, or give an offset like +05:30
    "#]]
    .assert_eq(&times.map(|call| tool(&pawl, "time", call).stdout).concat());
    expect![[r#"
        0.3
        316912650057057350374175801344
        12
        8.04672 km
        it can't be calculated: division by zero
        give one expression of up to 2000 characters, without `=`, `:`, `\` or commas; write 1234.5 for a number
        give one expression of up to 2000 characters, without `=`, `:`, `\` or commas; write 1234.5 for a number
        that expression has no value; complete it
    "#]]
        .assert_eq(&sums.map(|sum| tool(&pawl, "calculate", json!({ "expression": sum })).stdout).concat());
}

#[test]
fn a_percentage_is_added_only_if_it_says_of_what() {
    let pawl = TestPawl::bare();
    for sum in ["80 + 15%", "100-20 %", "(80 + 1.5 percent) * 2"] {
        fails(&pawl, "calculate", json!({ "expression": sum }), "80 + 15% of 80");
    }
    let sums = ["80 + 15% of 80", "80 * -15% to unitless", "1 + 7 % 4"];
    assert_eq!(sums.map(|sum| told(&pawl, "calculate", json!({ "expression": sum }))), ["92", "-12", "4"]);
}
