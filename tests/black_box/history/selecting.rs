//! Undoing a range, a path, or a step in the middle.

use serde_json::json;

use super::three_steps;
use crate::{
    support::{Workspace, assert_has},
    tree::{history, refused, succeeds, tree, undo},
};

#[test]
fn a_range_goes_back_as_one_and_one_redo_takes_that_back() {
    let (workspace, [_, second, _]) = three_steps();
    let after = tree(&workspace.root);
    for (since, left) in [
        ("10m", ""),
        ("2020-01-01 09:00", ""),
        (second.as_str(), " M f\n"),
    ] {
        succeeds(&workspace, &["undo", "--since", since]);
        assert_eq!(
            workspace.sh("git status -s; git log --format=%s"),
            format!("{left}one\n")
        );
        succeeds(&workspace, &["redo"]);
        assert_eq!(
            (
                tree(&workspace.root),
                workspace.sh("git log -1 --format=%s")
            ),
            (after.clone(), "two\n".into())
        );
    }
    assert_has(
        workspace.cli(&["undo", "--since", "yesterday"]).stderr,
        "a span such as 10m",
    );
}

#[test]
fn a_conflict_shows_the_lines_and_changes_nothing() {
    let (workspace, [first, ..]) = three_steps();
    workspace.sh("sed -i s/first/mine/ f");
    let before = tree(&workspace.root);
    let output = workspace.cli(&["undo", "--since", &first]);
    assert_has(
        output.stderr,
        "f:\n at line 2\n  it was:\n  | 2\n  the change made it:\n  | first\n  it is now:\n  | mine\n",
    );
    assert_eq!((output.status, tree(&workspace.root)), (Some(1), before));
}

#[test]
fn undo_and_redo_keep_later_changes_to_other_lines() {
    let (workspace, [first, ..]) = three_steps();
    let marks = || workspace.sh("grep '[a-z]' f | xargs");
    workspace.sh("sed -i s/20/mine/ f");
    succeeds(&workspace, &["undo", &first]);
    assert_eq!(marks(), "mine last\n");
    workspace.sh("sed -i s/30/more/ f");
    succeeds(&workspace, &["redo"]);
    assert_eq!(marks(), "first mine more last\n");
}

#[test]
fn a_merge_that_gives_the_original_claims_no_later_changes() {
    for (later, expected, is_merge) in [
        ("one\n2\n3\n4\n5\n", "1\n2\n3\n4\n5\n", false),
        ("one\n2\nx\n4\n5\n", "1\n2\nx\n4\n5\n", true),
    ] {
        let workspace = Workspace::new().file("f", "1\n2\n3\n4\n5\n");
        workspace
            .run(r"write('f', 'one\n2\n3\n4\nfive\n')")
            .result();
        workspace.put("f", later);
        let said = undo(&workspace);
        assert_eq!(workspace.text("f"), expected);
        let claims_merge = said.contains("later changes to f were kept");
        assert_eq!(claims_merge, is_merge, "{said}");
        succeeds(&workspace, &["redo"]);
        assert_eq!(workspace.text("f"), later);
    }
}

#[test]
fn some_paths_of_a_request_go_back_and_then_the_rest() {
    let workspace = Workspace::new().file("a", "1").file("d/b", "1");
    let before = tree(&workspace.root);
    let id = workspace.run("bash('mkdir n; echo 2 | tee a d/b n/c')")["id"].clone();
    let inside = workspace
        .command(&["undo", "--", "b"])
        .current_dir(workspace.root.join("d"))
        .status();
    assert!(inside.unwrap().success());
    assert_eq!(
        workspace.run("return undo({paths: ['n']})").result(),
        json!({"id": id, "files": ["n/c"], "left": []})
    );
    assert_eq!(
        (
            workspace.sh("cat a d/b; ls"),
            &history(&workspace)[0]["state"]
        ),
        ("2\n1a\nd\n".into(), &json!("partly_undone"))
    );
    refused(&workspace, "undo({paths: []})", "invalid_argument", "empty");
    refused(
        &workspace,
        "undo({paths: ['nothing']})",
        "not_found",
        "nothing",
    );
    undo(&workspace);
    assert_eq!(tree(&workspace.root), before);
}

#[test]
fn the_start_of_an_id_will_do_if_no_other_has_it() {
    let (workspace, ids) = three_steps();
    assert_has(
        workspace.cli(&["undo", &ids[0][..3]]).stderr,
        "several requests",
    );
    assert_has(succeeds(&workspace, &["undo", &ids[2][..9]]), &ids[2]);
}

#[test]
fn a_program_redoes_an_undo_and_a_roll_back() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    for code in ["write('f', 'x')", "undo()", "redo()"] {
        server.run(code).unwrap();
    }
    let failed = server
        .run("edit(() => bash('touch g; false'))")
        .unwrap_err();
    let call = failed
        .split_once(" (redo(")
        .and_then(|(_, rest)| rest.split_once(')'))
        .unwrap()
        .0;
    server.run(&format!("redo({call})")).unwrap();
    assert_eq!(workspace.sh("ls | xargs"), "f g\n");
}

#[test]
fn an_undo_after_a_roll_back_spares_the_call_before() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    for failing in [
        "edit(() => write('b', ''), {verify: 'false'})",
        "edit(async () => { await write('b', ''); throw 0 })",
    ] {
        server.run("write('good', '')").unwrap();
        let id = history(&workspace)[0]["id"].clone();
        server.run(failing).unwrap_err();
        assert_has(server.run("undo()").unwrap_err(), &format!("undo({id})"));
        assert!(workspace.bytes("good").is_some());
        server.run(&format!("undo({id})")).unwrap();
    }
}

#[test]
fn a_bare_undo_stops_at_commands_that_were_not_tracked() {
    let workspace = Workspace::new().flags(&["--track", "off"]);
    let mut other_server = workspace.mcp();
    other_server.run("await write('theirs', '')").unwrap();
    let mut server = workspace.mcp();
    server.run("await write('a', '')").unwrap();
    server.run("await bash('touch untracked')").unwrap();
    let listed = history(&workspace);
    assert_eq!(listed.len(), 2);
    let id = listed[0]["id"].as_str().unwrap();

    let cure = format!("undo(\"{id}\")");
    assert_has(server.run("await undo()").unwrap_err(), &cure);
    refused(&workspace, "await undo()", "conflict", &cure);
    let stopped = workspace.cli(&["undo", "--force"]);
    assert_has(stopped.stderr, &format!("`supernova undo {id}`"));

    // Later requests, other servers and a request that is named are not held up.
    workspace.run("await write('b', '')").result();
    undo(&workspace);
    other_server.run("await undo()").unwrap();
    succeeds(&workspace, &["undo", id]);
    assert_eq!(workspace.sh("ls"), "untracked\n");
}

#[test]
fn an_undo_tells_what_it_restored_from_what_it_removed() {
    let workspace = Workspace::new()
        .file(".gitignore", "data/\nout/\n")
        .file("data/old", "")
        .file("gone", "");
    workspace
        .run("bash('rm gone; mkdir out; touch new data/new out/new')")
        .result();
    assert_has(
        undo(&workspace),
        ": restored data/, gone; removed new, out/\n",
    );
    assert_has(
        succeeds(&workspace, &["redo"]),
        ": changed data/, new, out/; removed gone\n",
    );
    workspace.run("bash('mkdir empty')").result();
    assert_has(undo(&workspace), ": removed empty/\n");
}
