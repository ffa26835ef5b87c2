//! How a line is split, and the text of each part.

use pawl_bash::{Limit, MAX_BYTES};
use pawl_core::policy::Doubt;

use crate::{analyse, doubts};

#[track_caller]
fn check(line: &str, expected: &[&str]) {
    let texts: Vec<_> = analyse(line).unwrap().into_iter().map(|command| command.subject.text).collect();
    assert_eq!(texts, expected);
    assert_eq!(doubts(line), []);
}

#[test]
fn every_command_is_a_subject() {
    check("a && b | c & (d; a) || { e; }", &["a", "b", "c", "d", "e"]);
    check("if a; then b; elif ! c; then d; else e; fi", &["a", "b", "c", "d", "e"]);
    check("while a; do b; done < <(c)", &["c", "a", "b"]);
    check("for ((i=0; i<$(a); i++)) do b; done", &["a", "b"]);
    check("f() { a; }; function g { b; }; f", &["a", "b", "f"]);
    check("x=$(a) b \"$(c)\"", &["c", "a", "x=$(a) b \"$(c)\""]);
    check("sh -c 'a; b'", &["a", "b", "sh -c 'a; b'"]);
    check("find src -exec a {} +", &["a '{}'", "find src -exec a {} +"]);
    check("[[ $x =~ ^(a|b)$ && c < d ]] && e", &["[[ $x =~ ^ ( a | b ) $ && c < d ]]", "e"]);
}

#[test]
fn text_is_normal_and_unambiguous() {
    check("'git'  \"sta\"t\\us", &["git status"]);
    check(
        r#"a "b c" b\ c '' "it's" '*' * '~' ~/x '$x' $x"#,
        &[r"a 'b c' 'b c' '' 'it'\''s' '*' * '~' ~/x '$x' $x"],
    );
    check("A='b c' d; 'A=b' d", &["A='b c' d", "''A=b d"]);
}

#[test]
fn writes_and_assignments_stand_alone() {
    check("a >f 2>&1 b 2>/dev/null <g >>'h i' >&j 3>&-", &["> f", ">> 'h i'", "> j", "a b"]);
    check("A=1; export B=2; for PATH in .; do a; done", &["A=1", "export B=2", "for PATH in .", "a"]);
    check("a $((PATH=1))", &["$((PATH=1))", "a $((PATH=1))"]);
}

#[test]
fn what_cannot_be_known_is_opaque() {
    for line in
        ["$cmd", "sudo $x", "eval \"$x\"", "cat f | sh", "/bin/r? x", "git $x", "echo 'a", "if a", "a ${x@P}"]
    {
        assert!(doubts(line).contains(&Doubt::Opaque), "{line}");
    }
}

#[test]
fn limits_are_above_real_use_and_hold() {
    assert!(analyse(&format!("cat > f <<E\n{}E", "a line with $x\n".repeat(20_000))).is_ok());
    assert!(analyse(&format!("{}a{}", "echo \"$(".repeat(12), ")\"".repeat(12))).is_ok());
    assert_eq!(analyse(&"a".repeat(MAX_BYTES + 1)), Err(Limit::Length));
    for opening in ["(", "$(", "${a:-", "{ ", "if ", "f() ", "a=(", "\"$(", "$[", "case a in a) "] {
        assert_eq!(analyse(&opening.repeat(10_000)).err(), Some(Limit::Depth), "{opening}");
    }
    for line in ["eval ".repeat(100), "env ".repeat(100), "x='eval $x'; eval $x".into()] {
        assert_eq!(analyse(&line).err(), Some(Limit::Depth), "{line}");
    }
    for line in ["{a,b}".repeat(64), format!("a=x; {}", "a=$a$a; ".repeat(64))] {
        assert_eq!(analyse(&line).err(), Some(Limit::Work), "{line}");
    }
}

#[test]
fn every_copy_of_a_long_value_is_paid_for() {
    let long = "🦀".repeat(1 << 17);
    for copy in ["case ~ in esac", "b=~", "(cd)", "(HOME+=x)", "a ${HOME#x}"] {
        let line = format!("HOME=/{long}; {}", format!("{copy}; ").repeat(200));
        assert_eq!(analyse(&line).err(), Some(Limit::Work), "{copy}");
    }
    let line = format!("cd /{}; rm -r {}", "x".repeat(4000), "a ".repeat(20_000));
    assert_eq!(analyse(&line).err(), Some(Limit::Work));
}

#[test]
fn a_command_that_comes_again_has_each_alias_once() {
    let commands = analyse(&">f; cd /a; >f; cd -; ".repeat(100)).unwrap();
    assert_eq!(commands[0].subject.aliases, ["> f", "> /home/me/code/app/f", "> /a/f"]);
}

#[test]
fn long_lines_of_odd_shapes_are_read_to_their_end() {
    let many = |piece: &str| piece.repeat(30_000);
    for line in [
        format!("echo {} | xargs -I@ b {}", many("a "), many("c ")),
        format!("a[@({}{}", many("=("), many(")")),
        format!("a {}", many("*b''")),
        format!("a $(b <<'{}.'\n{})", many("c\n"), many("c\n")),
    ] {
        let found = doubts(&format!("mkfs x; {line}"));
        assert!(matches!(found[0], Doubt::Danger(_)), "{line:.30}");
    }
}

#[test]
fn a_word_that_seems_to_expand_to_nothing_is_not_overlooked() {
    let last = |line: &str| analyse(&format!("x=rm; false && x=; {line}")).unwrap().pop().unwrap();
    assert!(last("git status").plain && !last("git status $x").plain);
    for line in ["$x git status", "sudo $x git status", "$(true) $x git status"] {
        assert_eq!(last(line).subject.doubt, Some(Doubt::Opaque), "{line}");
    }
    assert_eq!(last("git status $x -s").subject.doubt, None);
}
