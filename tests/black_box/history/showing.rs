//! `history` and `diff`.

use serde_json::json;

use super::three_steps;
use crate::{
    prerequisites::needs_program,
    support::{Workspace, assert_has, until},
    tree::{history, succeeds, tree, undo},
};

/// Replaces what differs from run to run.
fn steady(text: &str) -> String {
    let varying = regex::Regex::new(r"(?m)^\w{11}  [\d-]+ [\d:]+ \(.*?\)|\b[0-9a-f]{7}\b").unwrap();
    varying.replace_all(text, "…").into()
}

#[test]
fn history_lists_each_request_with_its_commands_files_and_refs() {
    let (workspace, ids) = three_steps();
    undo(&workspace);
    let expected = r"…  (undone)
    edit('f', '40', 'last')
    f | +1 -1

…
    bash('rm g; echo n > n; git add -A; git commit -qm two')
    $ rm g; echo n > n; git add -A; git commit -qm two
    g | -1 removed
    n | +1 created
    git: main (… -> …), index (3 files)

…
    edit('f', '\n2\n', '\nfirst\n')
    f | +1 -1
";
    assert_eq!(steady(&succeeds(&workspace, &["history"])), expected);
    let of_file = succeeds(&workspace, &["history", "g"]);
    assert_eq!(ids.map(|id| of_file.contains(&id)), [false, true, false]);
}

#[test]
fn the_json_has_whole_commands_and_each_state() {
    let workspace = Workspace::new();
    let long = format!("echo {} > f", "x".repeat(300));
    assert_eq!(workspace.run("return 1")["id"], json!(null));
    workspace
        .request(json!({"code": "await bash(data); await bash('touch', ['a b'])", "data": long}));
    workspace.run("edit(() => write('g', ''), {verify: 'false'})");
    let mut server = workspace.mcp();
    let call = server.begin(json!({"code": "await bash('rm f; sleep 600')"}));
    until(|| workspace.bytes("f").is_none());
    assert_eq!(history(&workspace)[0]["state"], "running");
    server.notify("notifications/cancelled", json!({"requestId": call}));
    assert_has(server.run("return 1").unwrap(), "changed: f (removed -1)");
    let listed: Vec<_> = history(&workspace)
        .iter()
        .map(|request| json!([request["state"], request["commands"]]))
        .collect();
    assert_eq!(
        listed,
        [
            json!(["cancelled", ["rm f; sleep 600"]]),
            json!(["rolled_back", ["false"]]),
            json!(["done", [long, "touch 'a b'"]])
        ]
    );
}

#[test]
fn a_diff_outlasts_later_changes_and_an_undo() {
    let (workspace, [first, ..]) = three_steps();
    let expected =
        "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,5 +1,5 @@\n 1\n-2\n+first\n 3\n 4\n 5\n";
    assert_eq!(succeeds(&workspace, &["diff", &first]), expected);
    succeeds(&workspace, &["undo", "--since", &first]);
    workspace.sh("rm f");
    assert_eq!(
        workspace
            .run(&format!("return read('history://{first}')"))
            .result(),
        expected
    );
}

#[test]
fn a_diff_of_a_range_applies() {
    let (workspace, [first, ..]) = three_steps();
    let after = tree(&workspace.root);
    workspace.put(
        "../diff",
        succeeds(&workspace, &["diff", "--since", &first]),
    );
    succeeds(&workspace, &["undo", "--since", &first]);
    assert_eq!(
        succeeds(&workspace, &["diff", "--since", &first]),
        workspace.text("../diff")
    );
    workspace.sh("git apply ../diff");
    assert_eq!(tree(&workspace.root), after);
}

#[test]
fn masking_leaves_a_binary_patch_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<_> = std::iter::repeat_with(|| random.u8(..))
        .take(1 << 20)
        .collect();
    let workspace = Workspace::new().file("../random", &bytes);
    workspace
        .run("bash('cp ../random m; echo API_TOKEN=k3J9x2Qm8Zr4Lp7Wv1Nb | tee a > z')")
        .result();
    let diff = succeeds(&workspace, &["diff", "--mask-secrets"]);
    assert_eq!(diff.matches("[hidden ").count(), 2);
    workspace.put("../diff", diff);
    workspace.sh("rm a m z; git apply ../diff; cmp m ../random");
}

#[test]
fn a_diff_has_ignored_files_only_if_they_are_named_and_masks_secrets() {
    let workspace = Workspace::new().file(".gitignore", ".env\n");
    workspace
        .run("bash('echo API_TOKEN=k3J9x2Qm8Zr4Lp7Wv1Nb | tee .env > a')")
        .result();
    assert!(!succeeds(&workspace, &["diff", "--mask-secrets", "--", "."]).contains(".env"));
    assert_has(
        succeeds(&workspace, &["diff", "--mask-secrets", "--", ".env"]),
        "+++ b/.env",
    );
    for command in ["diff", "history"] {
        let output = workspace.cli(&[command, "--mask-secrets"]);
        assert_has(&output.stdout, "[hidden API_TOKEN]");
        assert!(!output.stdout.contains("k3J9"));
    }
}

#[test]
fn the_last_content_of_a_file_is_kept_however_often_it_was_edited() {
    let workspace = Workspace::new().config(json!({"maxJournalMb": 2}));
    workspace.sh("seq 30000 > f");
    workspace.run("for (let n = 0; n < 30; n++) await write('f', (await read('f')).replace(/.*/, `v${n}`), {replace: true})").result();
    workspace.sh("sed -i '$d' f");
    assert_has(succeeds(&workspace, &["diff"]), "-1\n+v29\n");
    undo(&workspace);
    assert_eq!(workspace.text("f"), workspace.sh("seq 29999"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs what only Linux has")]
fn a_terminal_gets_colour_a_pager_and_a_hint_but_no_control_codes_from_files() {
    let Some(()) = needs_program("script") else {
        return;
    };
    let workspace = Workspace::new();
    workspace.run(r"write('f', '\x1b]0;title\x07\n')").result();
    let on_terminal = |command: &str| {
        let state = workspace.base.path().join("state");
        let environment = format!(
            "env -u NO_COLOR -u CI TERM=xterm XDG_STATE_HOME={} PAGER='sed s/^/paged:/'",
            state.display()
        );
        workspace.sh(&format!(
            "{environment} script -qec '{} {command}' /dev/null",
            env!("CARGO_BIN_EXE_supernova")
        ))
    };
    let diff = on_terminal("diff");
    assert_has(&diff, "paged:\x1b[32m+\\u{1b}]0;title");
    assert_has(&diff, "`supernova undo ");
    assert_has(on_terminal("history"), "paged:\x1b[33m");
}
