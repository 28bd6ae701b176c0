use serde_json::{Value, json};

use crate::{
    support::{Workspace, assert_has, until},
    tree::{history, journal, succeeds, tree, undo},
};

#[test]
fn requests_are_listed_newest_first_and_undone_by_id() {
    let workspace = Workspace::new();
    workspace.request(json!({"programs": [{"code": "write('a', '1')"}, {"code": "await write('b', '1'); throw 1"}]}));
    workspace.run("read('a')").result();
    workspace.run("write('c', '1')").result();
    let requests = history(&workspace);
    assert_eq!(
        requests
            .iter()
            .map(|request| &request["files"])
            .collect::<Vec<_>>(),
        [&json!(["c"]), &json!(["a", "b"])]
    );
    let id = requests[1]["id"].as_str().unwrap();
    let answer: Value =
        serde_json::from_str(&workspace.cli(&["undo", id, "--json"]).stdout).unwrap();
    assert_eq!(
        json!([answer["ok"], answer["id"], answer["files"]]),
        json!([true, id, ["a", "b"]])
    );
    assert_eq!(
        (&answer["state"], &answer["left"]),
        (&json!("undone"), &json!([]))
    );
    assert_eq!(workspace.sh("ls"), "c\n");
    assert_has(workspace.cli(&["undo", id]).stderr, "undone already");
    undo(&workspace);
    assert_eq!(workspace.cli(&["undo"]).status, Some(1));
    assert_eq!(
        workspace.sh(&format!(
            "find {} -perm /077",
            journal(&workspace).display()
        )),
        ""
    );
}

#[test]
fn undo_refuses_whole_if_one_file_has_changed() {
    let workspace = Workspace::new().file("a", "1").file("b", "1");
    workspace
        .run("await write('a', '2'); await write('b', '2')")
        .result();
    workspace.put("b", "theirs");
    let output = workspace.cli(&["undo", "--json"]);
    assert_eq!(output.status, Some(1));
    assert_eq!(
        serde_json::from_str::<Value>(&output.stdout).unwrap()["error"]["code"],
        "conflict"
    );
    assert_eq!(workspace.sh("cat a b"), "2theirs");
}

#[test]
fn undo_keeps_what_was_written_between_two_edits() {
    let around = |command: &str| {
        let workspace = Workspace::new()
            .flags(&["--track", "off"])
            .file("a", "1 2\n");
        workspace
            .run(&format!(
                "await edit('a', '1', 'x'); await bash('{command}'); await edit('a', '2', 'y')"
            ))
            .result();
        (workspace.cli(&["undo"]).status, workspace.text("a"))
    };
    assert_eq!(
        around("echo theirs >> a"),
        (Some(1), "x y\ntheirs\n".into())
    );
    assert_eq!(around("touch a"), (Some(0), "1 2\n".into()));
    assert_eq!(around("echo 1 2 > a"), (Some(0), "1 2\n".into()));
}

#[test]
fn a_request_that_came_to_nothing_is_undone_without_touching_a_file() {
    let workspace = Workspace::new().file("a", "1");
    let before = tree(&workspace.root);
    workspace.run(
        "await write('d/t', ''); await edit({path: 'd/t', remove: true}); await write('a', '2'); await write('a', '1')",
    );
    let identity = workspace.sh("stat -c '%i %y' a");
    assert_has(workspace.cli(&["undo"]).stdout, ": removed d/\n");
    assert_eq!(
        (tree(&workspace.root), workspace.sh("stat -c '%i %y' a")),
        (before, identity)
    );
    assert_eq!(history(&workspace)[0]["undone"], true);
}

#[test]
fn a_running_request_is_not_undone() {
    let workspace = Workspace::new().file("a", "1");
    let mut server = workspace.mcp();
    let call = server.begin(json!({"code": "await write('a', '2'); await bash('until [ -e go ]; do sleep 0.02; done'); await write('a', '3')"}));
    until(|| !history(&workspace).is_empty());
    assert_has(workspace.cli(&["undo"]).stderr, "still running");
    workspace.put("go", "");
    server.finish(call).unwrap();
    undo(&workspace);
    assert_eq!(workspace.text("a"), "1");
}

#[test]
fn a_folder_in_the_place_of_a_file_is_undone() {
    let workspace = Workspace::new().file("a", "1");
    let before = tree(&workspace.root);
    workspace
        .run("await edit({path: 'a', moveTo: 't'}); await edit({path: 't', moveTo: 'a/b'})")
        .result();

    undo(&workspace);
    assert_eq!(tree(&workspace.root), before);
}

#[test]
fn scratch_is_no_part_of_history_or_undo() {
    let workspace = Workspace::new().flags(&["--scratch", "../kept"]);
    workspace
        .run("edit(async () => { await write('a', ''); await write('local://d/b', '1') })")
        .result();
    workspace
        .run("edit(async () => { await write('local://c', '2'); await write('local://e', '3') })")
        .result();
    assert_eq!(
        history(&workspace)
            .iter()
            .map(|request| &request["files"])
            .collect::<Vec<_>>(),
        [&json!(["a"])]
    );
    undo(&workspace);
    assert_eq!(workspace.sh("ls; cd ../kept; cat d/b c e"), "123");
}

#[test]
fn the_journal_keeps_five_hundred_requests_and_one_that_outlasts_them() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    let waits = "await write('long', ''); await bash('until [ -e ../go ]; do sleep 0.05; done')";
    let long = server.begin(json!({"code": waits, "timeoutMs": 600_000}));
    until(|| workspace.bytes("long").is_some());
    for number in 0..502 {
        server.run(&format!("write('f{number}', '')")).unwrap();
    }
    server
        .run("edit(() => write('tried', ''), {verify: 'false'})")
        .unwrap_err();
    workspace.put("../go", "");
    server.finish(long).unwrap();
    let requests = history(&workspace);
    let files = [0, 499, 500].map(|index| &requests[index]["files"][0]);
    assert_eq!(
        (requests.len(), json!(files)),
        (501, json!(["tried", "f3", "long"]))
    );
    succeeds(&workspace, &["undo", requests[500]["id"].as_str().unwrap()]);
    assert_eq!(workspace.bytes("long"), None);
}

#[test]
fn the_journal_keeps_its_size_and_the_newest_requests_still_undo() {
    let workspace = Workspace::new().config(json!({"maxJournalMb": 25}));
    workspace.sh("for name in a b c d e; do head -c 6M /dev/zero > $name; done");
    for name in ["a", "b", "c", "d", "e"] {
        workspace
            .run(&format!("edit({{path: '{name}', remove: true}})"))
            .result();
    }
    let kept: Vec<_> = history(&workspace)
        .iter()
        .map(|request| request["files"][0].clone())
        .collect();
    assert_eq!(kept, ["e", "d", "c", "b"]);
    undo(&workspace);
    assert_eq!(
        workspace.sh("stat -c '%n %s' *"),
        format!("e {}\n", 6 << 20)
    );
}

#[test]
fn a_change_that_cannot_be_journaled_is_refused_unless_tracking_is_off() {
    let workspace = Workspace::new().file("../state", "not a folder");
    workspace.run("write('f', '1')").fails("io", "--track off");
    assert_eq!(workspace.bytes("f"), None);
    let report = workspace.flags(&["--track", "off"]).run("write('f', '1')");
    assert_has(report.text(), "not undoable");
    assert_eq!(report["saved"], json!(["f"]));
}
