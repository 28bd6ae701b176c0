//! Other people's work is never taken for a watched command's.
#![cfg(target_os = "linux")]

use serde_json::json;

use super::scenes::{COMMIT, IDENTITY, in_both, prepared};
use crate::{
    support::{Workspace, assert_has, until},
    tree::{refused, undo},
};

/// Runs `code`, whose command is `first`, a wait and `then`. During the wait, someone runs `theirs`.
fn meanwhile(workspace: &Workspace, code: &str, [first, theirs, then]: [&str; 3]) -> String {
    let mut server = workspace.mcp();
    // The file that is touched last is the last to be let go of, and its line says when that is.
    let command =
        format!("{first}; touch last; rm last; until [ -e ../go ]; do sleep .02; done; {then}");
    let call = server.begin(json!({"code": code, "data": {"command": command}}));
    until(|| {
        !workspace
            .sh(r#"grep -rl '^{"settled":{"path":"last"' ../state || true"#)
            .is_empty()
    });
    workspace.sh(&format!("{theirs}; touch ../go"));
    server.finish(call).unwrap_or_else(|error| error)
}

const PLAIN: &str = "await bash(data.command); return 0";

#[test]
fn a_later_write_to_a_file_that_the_command_closed_stays() {
    let workspace = prepared("watch", "seq 9 > a; echo 1 > b");
    let report = meanwhile(
        &workspace,
        PLAIN,
        [
            // A shell that goes on may be busy at the check, which then cannot tell that it let go.
            "sed -i s/1/ours/ a; (: >> b)",
            "sed -i s/9/theirs/ a; echo theirs > b",
            ":",
        ],
    );
    assert_eq!(report, "0\nchanged: a (+1 -1)");
    undo(&workspace);
    assert_eq!(
        workspace.sh("cat a b | xargs"),
        "1 2 3 4 5 6 7 8 theirs theirs\n"
    );
}

#[test]
fn a_write_between_two_of_the_commands_own_stays() {
    let workspace = prepared("watch", "seq 9 > a");
    meanwhile(
        &workspace,
        PLAIN,
        [
            "sed -i s/1/first/ a",
            "sed -i s/5/theirs/ a",
            "sed -i s/9/last/ a",
        ],
    );
    undo(&workspace);
    assert_eq!(workspace.sh("xargs < a"), "1 2 3 4 theirs 6 7 8 9\n");
}

#[test]
fn a_file_that_is_saved_in_a_new_folder_outlives_the_roll_back() {
    let workspace = prepared("watch", "");
    meanwhile(
        &workspace,
        "await edit(() => bash(data.command))",
        ["mkdir out; touch out/ours", "touch out/theirs", "false"],
    );
    assert_eq!(workspace.sh("ls out"), "theirs\n");
}

#[test]
fn what_someone_stages_during_a_command_stays() {
    for then in [":", "git add c"] {
        let workspace = prepared(
            "watch",
            &format!("touch a b c; {COMMIT}; {IDENTITY}; echo 2 | tee a b c"),
        );
        meanwhile(&workspace, PLAIN, ["git add a", "git add b", then]);
        undo(&workspace);
        assert_eq!(workspace.sh("git status -s"), " M a\nM  b\n M c\n");
    }
}

#[test]
fn a_file_that_a_checkpoint_has_on_disk_is_a_conflict_for_everyone_else() {
    in_both("echo 1 > a", |workspace| {
        let mut server = workspace.mcp();
        let verify = "touch ../waits; until [ -e ../go ]; do sleep .02; done; false";
        let call = server
            .begin(json!({"code": format!("edit(() => write('a', '2'), {{verify: '{verify}'}})")}));
        until(|| workspace.bytes("../waits").is_some());
        for change in [
            "write('a', '3')",
            "bash('echo 3 > a')",
            "edit({path: 'a', remove: true})",
        ] {
            refused(&workspace, change, "conflict", "another checkpoint");
        }
        workspace.put("../go", "");
        assert_has(server.finish(call).unwrap_err(), "put back");
        assert_eq!(workspace.text("a"), "1\n");
    });
}

#[test]
fn a_command_that_was_put_back_does_not_spoil_the_roll_back_of_a_checkpoint() {
    for first in [":", "echo 3 > a"] {
        in_both("echo 1 > a", |workspace| {
            let mut server = workspace.mcp();
            let wait = "touch ../waits; until [ -e ../go ]; do sleep .02; done; false";
            let code = "edit(async () => { await write('a', '2'); await bash(data.command) })";
            let data = json!({"command": format!("{first}; {wait}")});
            let call = server.begin(json!({"code": code, "data": data}));
            until(|| workspace.bytes("../waits").is_some());
            let change = "bash('echo other >> a')";
            refused(&workspace, change, "conflict", "another checkpoint");
            workspace.put("../go", "");
            assert_has(server.finish(call).unwrap_err(), "put back: a (redo(");
            assert_eq!(workspace.text("a"), "1\n");
        });
    }
}
