use serde_json::json;

use crate::{support::Workspace, tree::refused};

#[track_caller]
pub fn rewritten(name: &str, text: &str, pattern: &str, to: &str) -> String {
    let workspace = Workspace::new().file(name, text);
    workspace
        .request(json!({"code": "edit(data)", "data": {"pattern": pattern, "to": to}}))
        .result();
    workspace.text(name)
}

#[test]
fn a_hit_has_its_declaration_and_its_captures() {
    let workspace = Workspace::new()
        .file(
            "a.js",
            "class A {\n  m() {\n    log(1,\n      2)\n  }\n}\nlog('é') // log(3)\n",
        )
        .file("n.md", "log(4)");
    let report = workspace.run("read({pattern: 'log($FIRST, $$$REST)'})");
    let hit = json!({"path": "a.js", "line": 3, "text": "log(1,\n      2)", "in": "A.m", "captures": {"FIRST": "1", "REST": "2"}});
    assert_eq!(report.result()[0], hit);
    assert_eq!(
        workspace.run("read({pattern: 'log($A)'})").text(),
        "a.js\n7:log('é')"
    );
    assert_eq!(
        workspace
            .run("(await read({pattern: 'm() { $$$B }'}))[0].in")
            .result(),
        "A"
    );
}

#[test]
fn a_fragment_is_read_as_it_stands_in_code() {
    for (name, text, pattern) in [
        (
            "a.rs",
            "fn f() { match x { None => go(1), } }",
            "None => go($A)",
        ),
        (
            "a.go",
            "package a\nfunc f() { fmt.Println(1) }\n",
            "fmt.Println($A)",
        ),
        (
            "a.go",
            "package a\nfunc f() { go1(1) }\n",
            "func $F() { go1($A) }",
        ),
        ("a.c", "int f() { return 2 + go(1); }", "go($A)"),
        ("a.c", "int f() { if (1) return 0; }", "if ($A) return 0;"),
        (
            "a.java",
            "class A { void f() { try {} catch (E e) { go(1); } } }",
            "catch (E $E) { go($A); }",
        ),
        (
            "a.js",
            "try {} catch (e) { go(1) }",
            "catch ($E) { go($A) }",
        ),
        ("a.py", "@go(1)\ndef f(): pass\n", "@go($A)"),
        (
            "a.cs",
            "class A { public int F() { return 1; } }",
            "public int $F() { return $A; }",
        ),
        ("a.php", "<?php $this->go(1);", "$this->go($A)"),
        (
            "a.php",
            "<?php IF ($x) { RETURN 1; }",
            "if ($X) { return $A; }",
        ),
        ("a.rb", "x.go(1)\n", "$X.go($A)"),
        ("a.kt", "fun f() { go(1) }\n", "go($A)"),
        (
            "a.swift",
            "func f() throws { throw Bad(1) }\n",
            "throw Bad($A)",
        ),
        ("a.sh", "exit 1\n", "exit $A"),
        ("a.vue", "<b>go(2)</b><script>go(1)</script>", "go($A)"),
    ] {
        let request = json!({"code": "(await read({pattern: data})).map(hit => hit.captures.A)", "data": pattern});
        assert_eq!(
            Workspace::new().file(name, text).request(request).result(),
            json!(["1"]),
            "{pattern}"
        );
    }
}

#[test]
fn a_rewrite_reaches_nested_matches_and_keeps_the_rest() {
    assert_eq!(
        rewritten("a.js", "f(f(1) + f(f(2)));\n'f(3)'", "f($A)", "g[$A]"),
        "g[g[1] + g[g[2]]];\n'f(3)'"
    );
    assert_eq!(
        rewritten("a.js", "a.old().old();", "$X.old()", "young($X)"),
        "young(young(a));"
    );
    assert_eq!(
        rewritten("a.js", "var a = 1;", "var $A = $B", "let $A = $B"),
        "let a = 1;"
    );
    assert_eq!(
        rewritten("a.js", "x === x; x === y", "$A === $A", "true"),
        "true; x === y"
    );
    assert_eq!(
        rewritten("a.py", "f()\nf(1, 2,)\n", "f($$$R)", "g($$$R, z, $$$R)"),
        "g(z)\ng(1, 2, z, 1, 2)\n"
    );
    assert_eq!(
        rewritten(
            "a.svelte",
            "<script>f(1)</script>é f(2)",
            "f($A)",
            "`${$A}`"
        ),
        "<script>`${1}`</script>é f(2)"
    );
}

#[test]
fn a_rewrite_keeps_indentation_and_endings() {
    let (before, after) = (
        "def f():\n    if a:\n        b\n\n        c\n",
        "def f():\n    with lock:\n        if a:\n            b\n\n            c\n",
    );
    for ending in ["\n", "\r\n", "\r"] {
        let new = rewritten(
            "a.py",
            &format!("\u{feff}{}", before.replace('\n', ending)),
            "if $C:\n    $$$B",
            "with lock:\n    if $C:\n        $$$B",
        );
        assert_eq!(new, format!("\u{feff}{}", after.replace('\n', ending)));
    }
    assert_eq!(
        rewritten("a.js", "f(`a\nb`)", "f($A)", "g(\n  $A)"),
        "g(\n  `a\nb`)"
    );
}

#[test]
fn a_pattern_that_cannot_be_meant_is_refused() {
    let workspace = Workspace::new()
        .file("a.js", "f(1)\n")
        .file("b.js", "f(2)\n")
        .file("n.txt", "f(3)");
    for (call, code, says) in [
        (
            "read({pattern: 'f($A'})",
            "invalid_argument",
            "in JavaScript",
        ),
        (
            "read({pattern: 'f(); g()'})",
            "invalid_argument",
            "not one expression",
        ),
        (
            "read({pattern: '$A'})",
            "invalid_argument",
            "more than one variable",
        ),
        ("read({pattern: /f/})", "invalid_argument", "use {grep}"),
        (
            "read({pattern: 'f($A)', glob: '*.txt'})",
            "invalid_argument",
            "has a parser",
        ),
        (
            "read({pattern: '('.repeat(4000) + 1 + ')'.repeat(4000)})",
            "invalid_argument",
            "not one",
        ),
        (
            "edit({pattern: 'f($A)', to: 'g($B)'})",
            "invalid_argument",
            "$B",
        ),
        (
            "edit({pattern: 'f($_)', to: 'g($_)'})",
            "invalid_argument",
            "$_",
        ),
        (
            "edit({pattern: 'f($A', to: 'g'})",
            "invalid_argument",
            "not one",
        ),
        ("edit({pattern: 'h($A)', to: 'g'})", "no_match", "h($A)"),
    ] {
        refused(&workspace, call, code, says);
    }
}

#[test]
fn a_list_variable_takes_any_number_anywhere() {
    let text = "f(); f(1); f(1, 2); f(1, 2, 3);";
    for (pattern, expected) in [
        ("f($A, $$$R)", "f(); g(1); g(1, 2); g(1, 2, 3);"),
        ("f($$$R, $A)", "f(); g(1); g(2, 1); g(3, 1, 2);"),
    ] {
        assert_eq!(rewritten("a.js", text, pattern, "g($A, $$$R)"), expected);
    }
}

#[test]
fn patterns_match_among_the_arguments_of_macros() {
    for (before, after) in [
        (
            r#"println!("{}", old(a.b))"#,
            r#"println!("{}", (a.b + 1))"#,
        ),
        ("vec![old(1); 2 * old(n)]", "vec![(1 + 1); 2 * (n + 1)]"),
        ("assert!(m!(-old(x)))", "assert!(m!(-(x + 1)))"),
        (r#"json!({"k": [old(x)]})"#, r#"json!({"k": [(x + 1)]})"#),
        (
            "matches!(x, Some(y) if old(y) > 1)",
            "matches!(x, Some(y) if (y + 1) > 1)",
        ),
        ("m! { let y = old(x); y }", "m! { let y = (x + 1); y }"),
    ] {
        let in_function = |code| format!("fn f() {{ {code}; }}\n");
        let new = rewritten("a.rs", &in_function(before), "old($A)", "($A + 1)");
        assert_eq!(new, in_function(after));
    }
    for (text, pattern, to, expected) in [
        (
            "assert_eq!(0, g(1, 2))",
            "assert_eq!(0, $X)",
            "assert_eq!($X, 0)",
            "assert_eq!(g(1, 2), 0)",
        ),
        (
            "assert!(a.b() == c + 1)",
            "assert!($A == $B)",
            "assert_eq!($A, $B)",
            "assert_eq!(a.b(), c + 1)",
        ),
        (
            "dbg!(double(a + b))",
            "double($A)",
            "$A * 2",
            "dbg!((a + b) * 2)",
        ),
        (
            "matches!(x, A | B if y)",
            "matches!($A, $B)",
            "m!($B, $A)",
            "m!(A | B if y, x)",
        ),
    ] {
        let in_function = |code| format!("fn f() {{ {code}; }}\n");
        assert_eq!(
            rewritten("a.rs", &in_function(text), pattern, to),
            in_function(expected)
        );
    }
}
