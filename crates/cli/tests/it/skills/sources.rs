use std::{io::Read, os::unix::fs::symlink, process::Command};

use aws_lc_rs::{
    digest::{SHA256, digest},
    signature::{Ed25519KeyPair, KeyPair},
};
use flate2::{Compression, write::GzEncoder};
use pawl_testkit::web::{Reply, Site};
use serde_json::{Value, json};
use tar::{EntryType, Header};

use super::{names_in, skill};
use crate::harness::{TestPawl, column};

type Entry = (String, EntryType, u64, Box<dyn Read>);

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn file(path: &str, text: &str) -> Entry {
    (path.into(), EntryType::Regular, text.len() as u64, Box::new(std::io::Cursor::new(text.to_owned())))
}

/// With `tea/SKILL.md` first. Paths go in unchecked.
fn archive(body: &str, more: Vec<Entry>) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, kind, size, content) in
        [file("tea/SKILL.md", &(skill("tea", "") + body))].into_iter().chain(more)
    {
        let mut header = Header::new_old();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn listing(name: &str, version: &str, signer: Option<&Ed25519KeyPair>) -> Value {
    let sha256 = hex(digest(&SHA256, &archive(version, vec![])));
    let signature =
        signer.map(|key| hex(key.sign(format!("pawl-skill {name} {version} {sha256}").as_bytes())));
    json!({ "name": name, "version": version, "description": "Brews.", "tags": ["drinks"],
            "tarball_url": format!("files/{version}"), "sha256": sha256, "signature": signature })
}

fn registry(skills: Value) -> Site {
    Site::serve(move |hit| match hit.path.strip_prefix("/files/") {
        Some(version) => Reply::new("application/gzip", archive(version, vec![])),
        None => Reply::json(&json!({ "version": 1, "skills": skills })),
    })
}

#[test]
fn a_registry_is_searched_and_its_archives_must_have_their_hash_and_name() {
    let mut altered = listing("altered", "1.0", None);
    altered["tarball_url"] = "files/other".into();
    let versions = ["1.9", "1.10", "1.10-rc1"].map(|version| listing("tea", version, None));
    let site = registry(
        json!([versions[0], versions[1], versions[2], altered, listing("../up", "1", None), { "name": 7 }]),
    );
    let pawl = TestPawl::bare().with_file("tea/SKILL.md", skill("tea", ""));
    pawl.skills(&["search"]).exits(2).says("no registry is set");
    pawl.settings(&format!("[skills]\nregistry = '{}/index.json'", site.url()));

    let found = pawl.skills(&["search", "DRINKS", "tea", "--output", "json"]).exits(0).says("entry 6").json();
    assert_eq!(column(found.as_array().unwrap(), "version"), "1.9 1.10 1.10-rc1");
    pawl.skills(&["install", "altered", "--yes"]).exits(1).says("its SHA-256 is");
    pawl.skills(&["install", "teaa", "--yes"]).exits(1).says("did you mean `tea`");

    pawl.skills(&["install", "tea@1.9", "--yes"]).exits(0).says("it is not signed");
    assert_eq!(pawl.skills(&["update"]).exits(0).stdout, "updated to tea 1.10\n");
    assert!(pawl.result_of("skill", json!({ "name": "tea" })).ends_with("1.10"));
}

#[test]
fn with_trusted_keys_only_what_one_of_them_signed_is_installed() {
    let [ours, theirs] = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
    let mut relabelled = listing("tea", "1", Some(&ours));
    relabelled["version"] = "4".into();
    let signed = [("1", Some(&ours)), ("2", Some(&theirs)), ("3", None)]
        .map(|(version, key)| listing("tea", version, key));
    let site =
        registry(json!([signed[0], signed[1], signed[2], relabelled, listing("rye", "1", Some(&ours))]));
    let pawl = TestPawl::bare();
    pawl.settings(&format!("[skills]\nregistry = '{}/i'\nkeys = ['{}']", site.url(), hex(ours.public_key())));

    for (wanted, why) in
        [("tea@2", "by none of"), ("tea@3", "not signed"), ("tea@4", "by none of"), ("rye", "holds `tea`")]
    {
        pawl.skills(&["install", wanted, "--yes"]).exits(1).says(why);
    }
    assert!(pawl.listed_skills().is_empty());
    pawl.skills(&["install", "tea@1", "--yes"]).exits(0).says("signed by one of your keys");
}

#[test]
fn an_archive_that_leaves_its_folder_or_the_limits_installs_nothing() {
    let pawl = TestPawl::bare();
    let special = |kind| -> Entry { ("tea/odd".into(), kind, 0, Box::new(std::io::empty())) };
    let huge: Entry =
        ("tea/big".into(), EntryType::Regular, 65 << 20, Box::new(std::io::repeat(0).take(65 << 20)));
    for (more, why) in [
        (vec![file("tea/../../../escaped", "")], "leads out of its folder"),
        (vec![file(pawl.work.join("escaped").to_str().unwrap(), "")], "leads out of its folder"),
        (vec![special(EntryType::Symlink)], "is a link"),
        (vec![special(EntryType::Link)], "is a link"),
        (vec![special(EntryType::Fifo)], "special file"),
        (vec![file("tea/SKILL.md", "again")], "is there twice"),
        (vec![file("tea/a\nb", "")], "unusable name"),
        (vec![huge], "over 64 MiB"),
        ((0..10_000).map(|number| file(&format!("tea/{number}"), "")).collect(), "over 10000 files"),
    ] {
        pawl.put("tea.tgz", archive("", more));
        pawl.skills(&["install", "tea.tgz", "--yes"]).exits(1).says(why);
    }
    pawl.put("tea.tgz", "<html>");
    pawl.skills(&["install", "tea.tgz", "--yes"]).exits(1).says("no whole .tar.gz");
    assert!(names_in(&pawl.home.join("skills")).is_empty() && names_in(&pawl.work) == ["tea.tgz"]);

    let sound = archive("", vec![]);
    pawl.put("tea.tgz", &sound);
    pawl.skills(&["install", "tea.tgz", "--yes", "--sha256", "00"]).exits(1).says("should be 00");
    pawl.skills(&["install", "tea.tgz", "--yes", "--sha256", &hex(digest(&SHA256, &sound))]).exits(0);
}

#[test]
fn a_folder_may_link_only_to_its_own_files_and_its_hash_can_be_made_by_hand() {
    let text = skill("tea", "");
    let pawl = TestPawl::bare().with_file("tea/SKILL.md", &text).with_file("private", "");
    symlink("SKILL.md", pawl.work.join("tea/copy.md")).unwrap();
    let sum = hex(digest(&SHA256, text.as_bytes()));
    let all = hex(digest(&SHA256, format!("{sum}  SKILL.md\n{sum}  copy.md\n").as_bytes()));

    pawl.skills(&["install", "./tea", "--yes", "--sha256", &sum]).exits(1).says("should be");
    pawl.skills(&["install", "./tea", "--yes", "--sha256", &all]).exits(0);
    symlink("../private", pawl.work.join("tea/out")).unwrap();
    pawl.skills(&["update", "tea", "--yes"])
        .exits(1)
        .says("\"out\" is neither a file nor a link to one of its own");
}

#[test]
fn a_git_repository_is_installed_by_its_ref_and_folder_and_updated() {
    let pawl = TestPawl::bare().with_file("repo/skills/tea/SKILL.md", "First.");
    let git = |line: &str| {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(line.split(' '));
        assert!(
            command
                .current_dir(pawl.work.join("repo"))
                .env("HOME", pawl.user_home())
                .status()
                .unwrap()
                .success()
        );
    };
    ["init -q -b main", "add .", "commit -qm one", "tag v1"].into_iter().for_each(git);
    let url = format!("file://{}/repo", pawl.work.display());
    let body = || pawl.result_of("skill", json!({ "name": "tea" })).lines().last().unwrap().to_owned();

    pawl.skills(&["install", &url, "--yes"]).exits(1).says("with one of: skills/tea");
    pawl.skills(&["install", &format!("{url}#:.."), "--yes"]).exits(1).says("has no folder");
    pawl.skills(&["install", &format!("{url}#v9"), "--yes"]).exits(1).says("git failed");
    pawl.skills(&["install", &format!("{url}#:skills/tea"), "--yes"]).exits(0);
    pawl.put("repo/skills/tea/SKILL.md", "Second.");
    git("commit -qam two");
    pawl.skills(&["update", "tea"]).exits(0);
    assert_eq!(body(), "Second.");
    pawl.skills(&["install", &format!("{url}#v1:skills/tea"), "--yes"])
        .exits(0)
        .says("it replaces the one from");
    assert_eq!(body(), "First.");
}
