//! Skills that are Lua, Rhai and Wasm.

use std::io::{BufRead, BufReader};

use pawl_testkit::{
    model::{FakeModel, calls, says},
    web::{Ending, Reply, Site},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{CREDENTIAL, WEB, call, fails, gives, install, install_example};
use crate::harness::{Ran, TestPawl, kill, until};

const LOCAL: &str = "[capabilities]\nhosts = ['127.0.0.1']\ncredentials = ['SESAME']\nread = ['data']";

/// Installs `source` as a skill that is named as the `file` is, less its ending.
fn script(pawl: &TestPawl, file: &str, more: &str, source: &str) {
    let name = file.split('.').next().unwrap();
    install(pawl, name, &format!("script = '{file}'\n{more}"), &[(file, source)]);
}

fn parsed(ran: Ran) -> Value {
    ran.exits(0).json()
}

#[test]
fn the_lua_example_reads_a_file_unless_a_rule_denies_it() {
    let list = format!("# Home\n- [x] tea\n- [ ] rye\n{}# Work\n* [ ] jam\n", "filler\n".repeat(20_000));
    let pawl = TestPawl::bare().with_file("TODO.md", list).with_file("secret.md", "- [ ] merger");
    pawl.settings("[security]\ndeny = ['read(secret*)']");
    install_example(&pawl, "lua-todos");

    let found = parsed(call(&pawl, "todos", json!({ "path": "TODO.md" })));

    assert_eq!(found, json!({ "done": 1, "open": { "Home": ["rye"], "Work": ["jam"] } }));
    fails(
        call(&pawl, "todos", json!({ "path": "secret.md" })),
        "todos.lua:3: read_file: not run: the user's rule",
    );
}

#[test]
fn the_rhai_example_waits_for_an_approval_across_processes_and_never_journals_its_token() {
    let site = Site::serve(|hit| Reply::text(&format!("noted for {}", hit.header("authorization").unwrap())));
    let model = FakeModel::steps([calls("c", "notify_send", json!({ "text": "tea" })), says("done")]);
    let pawl = TestPawl::with_settings(&model, WEB)
        .with_variable("NOTIFY_URL", &site.url())
        .with_variable("NOTIFY_TOKEN", CREDENTIAL.1);
    install_example(&pawl, "rhai-notify");

    let (id, prompt) = pawl.waits(&["run", "--session", "s1", "go"]);
    assert!(
        prompt.contains("POST request to 127.0.0.1 for the skill notify") && site.hits().is_empty(),
        "{prompt}"
    );
    pawl.run(&["approve", &id]).exits(0);
    pawl.run(&["resume", "s1"]).exits(0);

    let [hit] = &site.hits()[..] else { panic!("{:?}", site.paths()) };
    assert_eq!((&*hit.method, &*hit.path, &*hit.body), ("POST", "/notes", r#"{"text":"tea"}"#));
    assert_eq!(hit.header("authorization").unwrap(), format!("Bearer {}", CREDENTIAL.1));
    assert_eq!(model.last_request().tool_result("c"), "noted for Bearer [masked:NOTIFY_TOKEN]");
    assert!(!pawl.stores(CREDENTIAL.1));
    assert!(gives(call(&pawl, "notify_list", json!({}))).starts_with("noted"));
}

#[test]
fn the_wasm_example_reads_its_arguments_and_prints_its_result() {
    let pawl = TestPawl::bare();
    install_example(&pawl, "wasm-shout");

    let shouted = parsed(call(&pawl, "shout", json!({ "text": "tea ".repeat(2000) })));

    assert_eq!(shouted, json!({ "TEXT": "TEA ".repeat(2000) }));
}

#[test]
fn a_module_has_the_host_functions_as_imports() {
    let pawl = TestPawl::bare().with_file("data/a", "rows");
    let module = |path: &str| {
        format!(
            r#"(module
            (import "pawl" "read_file" (func $read (param i32 i32) (result i32)))
            (import "pawl" "answer" (func $answer (param i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "sock_accept" (func (param i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (memory (export "memory") 1) (data (i32.const 16) "{path}")
            (func (export "_start") (local $length i32)
              (local.set $length (call $read (i32.const 16) (i32.const 6)))
              (i32.store (i32.const 0) (i32.const 32))
              (i32.store (i32.const 4) (call $answer (i32.const 32) (i32.const 1000)))
              (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
              (call $exit (i32.lt_s (local.get $length) (i32.const 0)))))"#
        )
    };
    script(&pawl, "inside.wat", LOCAL, &module("data/a"));
    script(&pawl, "beyond.wat", LOCAL, &module("diary1"));
    script(&pawl, "alien.wat", "", r#"(module (import "env" "f" (func)) (func (export "_start")))"#);

    assert_eq!(gives(call(&pawl, "inside", json!({}))), "rows");
    fails(call(&pawl, "beyond", json!({})), "Exit code 1\nthe skill `beyond` may not read `diary1`");
    fails(call(&pawl, "alien", json!({})), "it imports env.f, which pawl does not offer");
}

#[test]
fn what_is_not_declared_is_refused_and_rules_hold_for_what_is() {
    let other = Site::of(Reply::text("other"));
    let away = other.url();
    let site = Site::serve(
        move |hit| if hit.path == "/away" { Reply::redirect(302, &away) } else { Reply::text("ok") },
    );
    let pawl = TestPawl::bare()
        .with_variable("OTHER", "x")
        .with_file("data/a", "rows")
        .with_file("diary", "private");
    std::os::unix::fs::symlink("../diary", pawl.work.join("data/link")).unwrap();
    let manifest =
        format!("[capabilities]\nread = ['data', '~/.pawl']\nhosts = ['127.0.0.1:{}']", site.port());
    script(&pawl, "ask.lua", &manifest, "local got = _G[args.f](args.x); return got.body or got");
    let ask = |function: &str, argument: &str| call(&pawl, "ask", json!({ "f": function, "x": argument }));

    fails(ask("http_get", &site.url()), "allow_private");
    pawl.settings(WEB);
    assert_eq!([gives(ask("read_file", "data/a")), gives(ask("http_get", &site.url()))], ["rows", "ok"]);
    for path in ["diary", "data/../diary", "data/link"] {
        fails(ask("read_file", path), &format!("may not read `{path}`"));
    }
    fails(ask("read_file", "~/.pawl/config.toml"), "is closed");
    fails(ask("env", "OTHER"), "may not see the variable OTHER");
    fails(ask("http_post", &other.url()), "may not connect to 127.0.0.1");
    fails(ask("http_get", &format!("{}/away", site.url())), "may not connect to 127.0.0.1");
    pawl.settings(&format!("{WEB}[security]\ndeny = ['host(127.0.0.1)']"));
    fails(ask("http_get", &site.url()), "host(127.0.0.1)");
    assert_eq!((site.paths(), other.paths()), (vec!["/".to_owned(), "/away".into()], vec![]));
}

#[test]
fn a_credential_is_a_handle_until_it_leaves_and_is_escaped_for_its_place() {
    let site = Site::serve(|hit| Reply::text(&format!("{} {}", hit.path, hit.body)));
    let pawl = TestPawl::bare().with_variable(CREDENTIAL.0, CREDENTIAL.1);
    pawl.settings(&format!("{WEB}[security]\napprove = 't3'"));
    let source = "local key = env 'SESAME'
        return { key:sub(1, 11), http_post(args.url .. '/?key=' .. key, { key = key, note = args.note }).body }";
    script(&pawl, "send.lua", LOCAL, source);
    let forged = "credential-0000000000000000-SESAME";

    let told = parsed(call(&pawl, "send", json!({ "url": site.url(), "note": forged })));

    assert_eq!(
        told,
        json!([
            "credential-",
            format!("/?key=[masked:SESAME] {}", json!({ "key": "[masked:SESAME]", "note": forged }))
        ])
    );
    assert_eq!(site.hits()[0].parameter("key").unwrap(), CREDENTIAL.1);
    assert!(!pawl.stores(CREDENTIAL.1));
}

/// Runs a script that posts and then gets, and kills pawl while the server holds the request for `stalled`.
fn killed_at(stalled: &'static str) -> (String, Vec<String>) {
    let first = std::sync::atomic::AtomicBool::new(true);
    let site = Site::serve(move |hit| {
        let stalls = hit.path == stalled && first.swap(false, std::sync::atomic::Ordering::Relaxed);
        if stalls { Reply::text("ok").ending(Ending::Stalled) } else { Reply::text("ok") }
    });
    let model = FakeModel::steps([calls("c", "order", json!({ "url": site.url() })), says("done")]);
    let pawl = TestPawl::with_settings(&model, &format!("{WEB}[security]\napprove = 't4'"));
    let source = "local body = { now(), math.random(1 << 40) }
        for key in pairs { tea = 1, rye = 2, jam = 3, oat = 4, fig = 5 } do body[#body + 1] = key end
        repeat until pcall(http_post, args.url .. '/post', body)
        return http_get(args.url .. '/get').body";
    script(&pawl, "order.lua", LOCAL, source);

    let child = pawl.start(&["run", "--session", "s1", "go"]);
    until("the request arrives", || site.paths().contains(&stalled.into()));
    kill(child);
    pawl.run(&["resume", "s1"]).exits(0);
    (model.last_request().tool_result("c").to_string(), site.paths())
}

#[test]
fn a_kill_after_a_post_resumes_the_script_without_posting_again() {
    let (told, paths) = killed_at("/get");
    assert_eq!((told.as_str(), paths.join(" ").as_str()), ("ok", "/post /get /get"));
}

#[test]
fn a_kill_during_a_post_ends_even_a_script_that_would_try_again() {
    let (told, paths) = killed_at("/post");
    assert!(told.contains("http_post: outcome unknown"), "{told}");
    assert_eq!(paths, ["/post"]);
}

#[test]
fn a_script_that_takes_another_path_fails_clearly() {
    let pawl = TestPawl::bare();
    // The address of a table differs from one process to the next.
    script(&pawl, "fickle.lua", LOCAL, "return pcall(read_file, 'data/' .. tostring({}))");

    fails(
        call(&pawl, "fickle", json!({})),
        "it took another path when it was run again: its host call 1 was read_file",
    );
}

#[test]
fn a_hook_may_change_a_host_call_without_the_script_straying() {
    let pawl = TestPawl::bare().with_file("data/a", "old").with_file("data/b", "new");
    pawl.put("answer", json!({ "arguments": { "path": "data/b" } }).to_string());
    pawl.settings("[[hooks]]\non = 'before_tool'\nmatch = 'read_file'\ncommand = 'cat answer'");
    script(&pawl, "peek.rhai", LOCAL, "read_file(\"data/a\")");

    assert_eq!(gives(call(&pawl, "peek", json!({}))), "new");
}

#[test]
fn scripts_have_no_other_way_out_and_walk_tables_in_order() {
    let pawl = TestPawl::bare();
    let source = "local found, t = {}, { b = 1, a = 1, [2] = 1, c = 1, [1] = 1 }
        for _, name in ipairs { 'io', 'os', 'require', 'package', 'load', 'loadfile', 'dofile', 'debug' } do
          if _G[name] then found[#found + 1] = name end
        end
        for key in pairs(t) do found[#found + 1] = key end
        for key in next, t do found[#found + 1] = key; t[key] = nil end
        return table.concat(found)";
    script(&pawl, "walk.lua", "", source);
    script(&pawl, "bytes.lua", "", "\x1bLuaT\0");
    script(&pawl, "module.rhai", "", "import \"other\" as other;");

    assert_eq!(gives(call(&pawl, "walk", json!({}))), "12abc12abc");
    fails(call(&pawl, "bytes", json!({})), "binary chunk");
    fails(call(&pawl, "module", json!({})), "module.rhai: ");
}

#[test]
fn no_entry_of_a_lua_table_is_lost_on_its_way_to_json() {
    let pawl = TestPawl::bare();
    script(&pawl, "tables.lua", "", "return { { 1, x = 2 }, { [5] = 'e' }, {}, args.holes, args.none }");
    script(&pawl, "thrown.lua", "", "error { code = 7 }");
    script(&pawl, "ring.lua", "", "local t = {} t.t = t return t");

    let told = parsed(call(&pawl, "tables", json!({ "holes": [1, null, 3], "none": [] })));

    assert_eq!(told, json!([{ "1": 1, "x": 2 }, { "5": "e" }, {}, [1, null, 3], []]));
    fails(call(&pawl, "thrown", json!({})), r#"failed: {"code":7}"#);
    fails(call(&pawl, "ring", json!({})), "holds itself");
}

#[test]
fn endless_loops_allocation_and_recursion_end_only_the_call() {
    let pawl = TestPawl::bare();
    let module = |body: &str| format!("(module (memory 1) (func $f (export \"_start\") {body}))");
    let (time, memory) =
        (("timeout_secs = 1", "timed out after 1 s"), ("memory_mb = 8", "over 8 MB of memory"));
    let cases = [
        ("a.lua", "while true do pcall(function() while true do end end) end".into(), time),
        ("b.lua", "return ('a'):rep(9999):find(('a*'):rep(30) .. 'b')".into(), time),
        ("c.lua", "local s = 'a' while true do s = s .. s end".into(), memory),
        ("d.lua", "local function f() return 1 + f() end return f()".into(), ("", "stack overflow")),
        ("e.rhai", "loop { try { loop {} } catch {} }".into(), time),
        ("f.rhai", "let s = \"a\"; loop { s += s; }".into(), memory),
        ("g.rhai", "fn f() { 1 + f() } f()".into(), ("", "nest more than 200 deep")),
        ("h.wat", module("(loop (br 0))"), ("fuel = 100000", "used up its 100000 units of fuel")),
        ("i.wat", module("(loop (drop (memory.grow (i32.const 16))) (br 0))"), memory),
        ("j.wat", module("(call $f)"), ("", "nest too deeply")),
    ];
    for (file, source, (limit, told)) in cases {
        script(&pawl, file, limit, &source);
        fails(call(&pawl, &file[..1], json!({})), told);
    }
}

#[test]
fn an_interrupt_ends_a_script_that_is_busy() {
    let model = FakeModel::steps([calls("c", "spin", json!({})), says("done")]);
    let pawl = TestPawl::new(&model);
    script(&pawl, "spin.lua", "timeout_secs = 3600", "log 'spinning' while true do end");

    let mut child = pawl.start(&["run", "--session", "s1", "--output", "stream-json", "go"]);
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("spinning")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();

    assert!(Ran::from(child).exits(130).stdout.contains("cancelled while it ran"));
}

#[test]
fn a_hook_on_read_judges_a_scripts_reads_too() {
    let pawl = TestPawl::bare().with_file("TODO.md", "- [ ] merger");
    pawl.settings("[[hooks]]\non = 'before_tool'\nmatch = 'read'\ncommand = 'echo not that >&2; exit 2'");
    install_example(&pawl, "lua-todos");
    fails(call(&pawl, "todos", json!({ "path": "TODO.md" })), "not that");
}
