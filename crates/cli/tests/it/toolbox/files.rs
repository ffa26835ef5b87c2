use std::fs;

use pawl_testkit::model::{FakeModel, calls, says};

use super::*;
use crate::harness::until;

const TREE: &str = "find . -mindepth 1 | LC_ALL=C sort | tr '\\n' ' '";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn files_are_copied_moved_and_deleted_and_a_rewind_undoes_it_all() {
    let pawl =
        TestPawl::bare().with_file("a/run.sh", "tea").with_file("a/deep/b", "rye").with_file("kept", "kept");
    sh(&pawl, "chmod +x a/run.sh; ln -s ../kept a/link; ln -s kept link");

    assert!(
        told(&pawl, "file_copy", json!({ "path": "a", "to": "c" })).contains("1 left out, as they are links")
    );
    fails(&pawl, "file_copy", json!({ "path": "a", "to": "c" }), "set `overwrite`");
    told(&pawl, "folder_create", json!({ "path": "x/y" }));
    told(&pawl, "file_move", json!({ "path": "c", "to": "x/y/" }));
    fails(&pawl, "file_move", json!({ "path": "kept", "to": "a/run.sh" }), "there already");
    fails(&pawl, "file_move", json!({ "path": "x", "to": "x/y/z" }), "or in it");
    fails(&pawl, "file_delete", json!({ "path": "a" }), "set `recursive`");
    fails(&pawl, "file_delete", json!({ "path": ".", "recursive": true }), "the workspace");
    told(&pawl, "file_delete", json!({ "path": "link" }));
    told(&pawl, "file_delete", json!({ "path": "a", "recursive": true }));

    assert_eq!(class(&pawl), "t1 once");
    assert_eq!(sh(&pawl, TREE), "./kept ./x ./x/y ./x/y/c ./x/y/c/deep ./x/y/c/deep/b ./x/y/c/run.sh");
    sh(&pawl, "test -x x/y/c/run.sh && test ! -x x/y/c/deep/b");
    pawl.run(&["sessions", "rewind", "s", "--to", "0", "--yes"]).exits(0);
    assert_eq!(
        sh(&pawl, "cat a/run.sh a/deep/b a/link link; test -x a/run.sh; find x -type f 2>/dev/null; true"),
        "tearyekeptkept"
    );
}

#[test]
fn every_file_of_a_folder_is_judged_as_write_and_read_would_judge_it() {
    let pawl = TestPawl::bare()
        .with_file("plain/config", "x")
        .with_file("keys/a.pem", "x")
        .with_file("src/locked", "x");
    pawl.settings("[security]\ndeny = ['read(*.pem)', 'write(src/locked)']");
    fs::create_dir_all(pawl.user_home().join(".ssh")).unwrap();

    assert!(
        asked(&pawl, "file_move", json!({ "path": "plain", "to": ".git" }))
            .contains("run outside the sandbox")
    );
    assert!(
        asked(&pawl, "file_copy", json!({ "path": "plain", "to": "~/plain" }))
            .contains("outside the workspace")
    );
    assert!(asked(&pawl, "file_copy", json!({ "path": "~/other", "to": "here" })).contains("reads outside"));
    fails(&pawl, "file_copy", json!({ "path": "keys", "to": "open" }), "read(*.pem)");
    fails(&pawl, "file_move", json!({ "path": "keys", "to": "open" }), "read(*.pem)");
    fails(&pawl, "file_delete", json!({ "path": "src", "recursive": true }), "write(src/locked)");
    fails(&pawl, "file_copy", json!({ "path": "~/.ssh", "to": "mine" }), "closed");
    fails(&pawl, "file_move", json!({ "path": "~", "to": "home" }), "credentials");
    assert_eq!(sh(&pawl, TREE), "./keys ./keys/a.pem ./plain ./plain/config ./src ./src/locked");
}

#[test]
fn a_patch_changes_all_its_files_or_none_and_saves_each_as_it_was_saved() {
    let pawl = TestPawl::bare()
        .with_file("wide", utf16("one\r\ntwo\r\n"))
        .with_file("old", "a\nb\na\n")
        .with_file("gone", "x\n");
    let patch = |line: &str| {
        json!({ "patch": format!(
            "diff --git a/wide b/wide\nindex 1..2\n--- a/wide\n+++ b/wide\n@@ -7,9 +7,9 @@\n one\n-two\n+zwölf\n\
             diff --git a/old b/new\nrename from old\nrename to new\n--- a/old\n+++ b/new\n@@ -3 +3 @@\n-{line}\n+c\n\\ No newline at end of file\n\
             --- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n--- /dev/null\n+++ \"b/d/\\303\\244\"\n@@ -0,0 +1 @@\n+made\n"
        ) })
    };
    fails(&pawl, "apply_patch", patch("z"), "there is no line \"z\"");
    assert_eq!(sh(&pawl, TREE), "./gone ./old ./wide");

    assert_eq!(
        told(&pawl, "apply_patch", patch("a")),
        "changed wide\nmoved old to new\ndeleted gone\ncreated d/ä"
    );
    assert_eq!(fs::read(pawl.work.join("wide")).unwrap(), utf16("one\r\nzwölf\r\n"));
    assert_eq!([pawl.read("new"), pawl.read("d/ä")], ["a\nb\nc", "made\n"]);

    let codex = "*** Begin Patch\n*** Update File: new\n@@ a\n-b\n+B\n*** Add File: n\n+1\n*** Delete File: wide\n*** End Patch";
    told(&pawl, "apply_patch", json!({ "patch": codex }));
    assert_eq!(sh(&pawl, "cat new n; test ! -e wide"), "a\nB\nc1");
}

#[test]
fn what_diff_writes_is_applied_exactly() {
    let (pawl, mut rng) = (TestPawl::bare(), fastrand::Rng::with_seed(13));
    let mut text = || {
        Vec::from_iter((0..rng.usize(1..30)).map(|_| ["a", "b", "", "-- a", "++ b", "@@"][rng.usize(..6)]))
            .join("\n")
            + ["x", "\n"][rng.usize(..2)]
    };
    let wanted = Vec::from_iter((0..60).map(|name| {
        let new = text();
        pawl.put(&format!("a/{name}"), text());
        pawl.put(&format!("b/{name}"), &new);
        new
    }));
    let patch = sh(&pawl, "diff -ru a b; mv a/* .; echo end").trim_end_matches("end").to_owned();

    told(&pawl, "apply_patch", json!({ "patch": patch }));
    assert_eq!(Vec::from_iter((0..60).map(|name| pawl.read(&name.to_string()))), wanted);
}

#[test]
fn a_batch_that_a_crash_cut_short_is_finished() {
    let model = FakeModel::steps([calls("c", "file_copy", json!({ "path": "a", "to": "b" })), says("done")]);
    let pawl = TestPawl::new(&model);
    (0..600).for_each(|name| pawl.put(&format!("a/{name}"), name.to_string()));
    let child = pawl.start(&["run", "--session", "s", "copy"]);
    until("it has begun", || pawl.work.join("b/0").exists());
    crate::harness::kill(child);

    pawl.run(&["resume", "s"]).exits(0);
    sh(&pawl, "diff -r a b");
    assert!(model.last_request().tool_result("c").contains("600 files"));
}

#[test]
fn a_replacement_names_the_folders_that_it_could_not_enter() {
    let pawl = TestPawl::bare().with_file("a.txt", "cat").with_file(&("d/".repeat(100) + "b.txt"), "cat");

    let said = told(&pawl, "replace_in_files", json!({ "pattern": "cat", "replacement": "dog" }));

    assert!(said.starts_with("replaced 1 in 1 file\na.txt: 1\n[1 left out"), "{said}");
}

#[test]
fn text_is_replaced_across_files_but_never_within_a_secret() {
    let pawl = TestPawl::bare()
        .with_variable("MY_API_KEY", "made-up-cat-secret")
        .with_file("a.py", "cat(1)\r\nmade-up-cat-secret\r\n");
    let pawl = pawl
        .with_file("d/b.py", b"cat(2) \xe4")
        .with_file("c.txt", "cat(3)")
        .with_file("out/e.py", "cat(4)")
        .with_file(".gitignore", "out");
    let mut call =
        json!({ "pattern": r"cat(\(\d\))?", "replacement": "dog${1}", "glob": "*.py", "dry_run": true });

    assert_eq!(
        told(&pawl, "replace_in_files", call.clone()),
        "would replace 2 in 2 files\na.py: 1\nd/b.py: 1"
    );
    assert_eq!((class(&pawl), pawl.read("a.py").starts_with("cat")), ("t0 once".into(), true));
    call["dry_run"] = false.into();
    told(&pawl, "replace_in_files", call);
    assert_eq!(sh(&pawl, "cat a.py c.txt out/e.py"), "dog(1)\r\nmade-up-cat-secret\r\ncat(3)cat(4)");
    assert_eq!(fs::read(pawl.work.join("d/b.py")).unwrap(), b"dog(2) \xe4");
    fails(&pawl, "replace_in_files", json!({ "pattern": "(dog)", "replacement": "$1x" }), "no group `1x`");
}

#[test]
fn files_are_listed_and_described() {
    let pawl = TestPawl::bare()
        .with_file("d/big", "x".repeat(20_000))
        .with_file("d/e/small", "x")
        .with_file("w", utf16("a\r\nb"));
    let names = |call| {
        Vec::from_iter(
            told(&pawl, "file_list", call).lines().map(|line| line.split("  ").next().unwrap().to_owned()),
        )
    };
    assert_eq!(names(json!({})), ["d/", "w"]);
    assert_eq!(names(json!({ "depth": 9, "sort": "size" }))[..3], ["d/big", "w", "d/e/small"]);
    assert!(
        told(&pawl, "file_info", json!({ "path": "d" }))
            .starts_with("d: a folder with 2 files, 20.0 KB in all")
    );
    let text = told(&pawl, "file_info", json!({ "path": "w" }));
    assert!(
        text.starts_with("w: text in UTF-16LE with a byte order mark, CRLF line ends, 2 lines, 10 bytes"),
        "{text}"
    );
}

#[test]
fn a_wait_ends_with_a_change_also_one_made_while_pawl_was_down() {
    let model =
        FakeModel::steps([calls("c", "file_wait", json!({ "path": "d", "timeout_s": 600 })), says("done")]);
    let pawl = TestPawl::new(&model).with_file("d/log", "one");
    assert_eq!(
        told(&pawl, "file_wait", json!({ "path": "none", "timeout_s": 0 })),
        "`none` is still not there after 0 s"
    );

    let child = pawl.start(&["run", "--session", "w", "wait"]);
    until("it waits", || pawl.run(&["sessions", "export", "w"]).stdout.contains("tool_started"));
    crate::harness::kill(child);
    pawl.put("d/log", "two");
    pawl.run(&["resume", "w"]).exits(0);
    assert_eq!(model.last_request().tool_result("c"), "`d` has changed");
    assert!(!pawl.run(&["sessions", "export", "w"]).stdout.contains("d/log"), "the listing is journaled");
}

#[test]
fn a_rewind_undoes_a_move_of_ignored_files() {
    let pawl = TestPawl::bare()
        .with_file(".gitignore", "*.db\nout*\n")
        .with_file("a.db", "a")
        .with_file("c.db", "c");
    let pawl = pawl.with_file("e.txt", "e").with_file("out/f", "f").with_file("repo/.git/HEAD", "g");
    sh(&pawl, "chmod 600 a.db; ln -s f out/link");
    for (from, to) in
        [("a.db", "b.txt"), ("c.db", "d.db"), ("e.txt", "e.db"), ("out", "out2"), ("repo/.git", "repo/old")]
    {
        told(&pawl, "file_move", json!({ "path": from, "to": to }));
    }

    pawl.run(&["sessions", "rewind", "s", "--to", "0", "--yes"]).exits(0);
    assert_eq!(
        sh(&pawl, TREE),
        "./.gitignore ./a.db ./c.db ./e.txt ./out ./out/f ./out/link ./repo ./repo/old ./repo/old/HEAD"
    );
    assert_eq!(sh(&pawl, "cat a.db c.db e.txt out/link; find a.db -perm 600"), "acefa.db");
}

#[test]
fn a_private_folder_stays_private_in_a_copy_and_out_of_an_archive() {
    let pawl = TestPawl::bare().with_file("d/own/deep/key", "x");
    sh(&pawl, "chmod 700 d/own; tar cf a.tar d");
    told(&pawl, "file_copy", json!({ "path": "d/own", "to": "copy" }));
    told(&pawl, "archive_create", json!({ "path": "a.zip", "files": ["d"] }));
    told(&pawl, "archive_extract", json!({ "path": "a.tar", "to": "tar" }));
    told(&pawl, "archive_extract", json!({ "path": "a.zip", "to": "zip" }));
    assert_eq!(sh(&pawl, "find copy tar zip -type d -perm 700"), "copy\ntar/d/own\nzip/d/own");
}

#[test]
fn what_git_writes_is_applied_whole() {
    let pawl =
        TestPawl::bare().with_file("marked", "\u{feff}a\r\nb\r\n").with_file("unmarked", "\u{feff}a\n");
    let pawl = pawl
        .with_file("run me", "x\n")
        .with_file("plain", "y\n")
        .with_file("hollow", "")
        .with_file("ä", "moved\n");
    sh(&pawl, "git config --global user.name Tester; git config --global user.email t@example.com");
    sh(
        &pawl,
        "printf 'z\\n- \\n' > z; chmod +x plain; ln -s z link; git init -q && git add . && git commit -qm one",
    );
    pawl.put("marked", "\u{feff}c\r\nb\r\n");
    let patch = sh(
        &pawl,
        "chmod +x 'run me'; chmod -x plain; echo more >> plain; echo a > unmarked; echo z > z; mv ä ö; rm link
         git add . && git commit -qm two -m 'diff it, then\n--- a\n+++ b'
         rm hollow; git commit -qam three; touch 'new empty'; echo s > new.sh; chmod +x new.sh
         git add . && git commit -qm four && git tag wanted
         git format-patch -3 --stdout; git reset -q --hard HEAD~3",
    );

    told(&pawl, "apply_patch", json!({ "patch": patch }));
    assert_eq!(sh(&pawl, "git add . && git diff --cached wanted"), "");
    pawl.run(&["sessions", "rewind", "s", "--to", "0", "--yes"]).exits(0);
    assert_eq!(sh(&pawl, "git add . && git diff --cached HEAD"), "");
}

#[test]
fn a_patch_that_does_not_fit_or_makes_a_link_is_refused() {
    let pawl = TestPawl::bare().with_file("a", "one\ntwo\n");
    for (patch, words) in [
        ("--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "does not hold just the lines"),
        (
            "diff --git a/a b/a\ndeleted file mode 100644\nindex e69de29..0000000\n",
            "does not hold just the lines",
        ),
        ("*** Update File: a\n@@ three\n+four\n", "no line with \"three\""),
        ("diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+a\n", "a link"),
        ("diff --git a/a b/a\nindex 1..2 120000\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+b\n", "a link"),
        ("diff --git a/a b/b\ncopy from a\ncopy to b\n", "`file_copy`"),
        ("diff --git a/a b/a\n-one\n+1\n", "no hunk for `a`"),
    ] {
        fails(&pawl, "apply_patch", json!({ "patch": patch }), words);
    }
    assert_eq!([sh(&pawl, TREE), pawl.read("a")], ["./a", "one\ntwo\n"]);
}

#[test]
fn no_line_follows_the_last_line_end() {
    let pawl = TestPawl::bare().with_file("a", "a\nb\n");
    for (pattern, replacement) in [("^", "<"), ("$", ">"), (r"\z", "end")] {
        told(&pawl, "replace_in_files", json!({ "pattern": pattern, "replacement": replacement }));
    }
    assert_eq!(pawl.read("a"), "<a>\n<b>\nend");
}
