//! `supernova setup`, in a home folder of the test's own.

use std::{
    io::Write,
    os::unix::{fs::symlink, process::CommandExt},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{Workspace, assert_has, fixture, seeds};

const VSCODE: &str = if cfg!(target_os = "macos") {
    "../home/Library/Application Support/Code/User/mcp.json"
} else {
    "../config/Code/User/mcp.json"
};
const JSON_CLIENTS: [(&str, &str, &str); 7] = [
    ("claude", "../home/.claude.json", "mcpServers"),
    ("cursor", "../home/.cursor/mcp.json", "mcpServers"),
    ("gemini", "../home/.gemini/settings.json", "mcpServers"),
    ("opencode", "../config/opencode/opencode.json", "mcp"),
    ("vscode", VSCODE, "servers"),
    ("copilot", COPILOT, "mcpServers"),
    ("pi", "../home/.pi/agent/mcp.json", "mcpServers"),
];
const CODEX: &str = "../home/.codex/config.toml";
const COPILOT: &str = "../home/.copilot/mcp-config.json";
const GEMINI: &str = JSON_CLIENTS[2].1;
const OPENCODE: &str = JSON_CLIENTS[3].1;
const CLAUDE_RULES: &str = "../home/.claude/settings.json";
const PI_RULES: &str = "../home/.pi/agent/settings.json";
const CLAUDE_TOOL: &str = "mcp__supernova__supernova";

fn workspace() -> Workspace {
    let mut workspace = Workspace::new();
    workspace.env.push((
        "HOME".into(),
        workspace.base.path().join("home").display().to_string(),
    ));
    let unset =
        "CODEX_HOME CLAUDE_CONFIG_DIR COPILOT_HOME GEMINI_CLI_HOME PI_CODING_AGENT_DIR PATH";
    for name in unset.split(' ') {
        workspace.env.push((name.into(), String::new()));
    }
    workspace
}

#[track_caller]
fn setup(workspace: &Workspace, args: &[&str]) -> String {
    let output = workspace.cli(&[&["setup"], args].concat());
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    output.stdout
}

fn settings(workspace: &Workspace, file: &str) -> Value {
    workspace
        .request(json!({"code": "return read(data, {json: true})", "data": file}))
        .result()
}

/// Adding only inserts text, a second time changes nothing, and removing gives the same bytes back.
#[track_caller]
fn assert_round_trip(workspace: &Workspace, client: &str, file: &str, table: &str, original: &str) {
    workspace.put(file, original);
    setup(workspace, &[client]);
    let added = workspace.text(file);
    let same_start = original
        .bytes()
        .zip(added.bytes())
        .take_while(|(one, other)| one == other)
        .count();
    assert!(
        added.ends_with(&original[same_start..]),
        "{original}\nbecame\n{added}"
    );
    assert_eq!(added.contains('\r'), original.contains('\r'));
    assert!(
        !added.contains('\r') || added.matches('\n').count() == added.matches("\r\n").count(),
        "{added:?}"
    );
    let entry = settings(workspace, file)[table]["supernova"].to_string();
    assert!(
        entry.contains(env!("CARGO_BIN_EXE_supernova")) && entry.contains(r#""mcp"]"#),
        "{entry}"
    );
    assert_has(setup(workspace, &[client]), "already");
    assert_eq!(workspace.text(file), added);
    setup(workspace, &[client, "--remove"]);
    assert_eq!(workspace.text(file), original, "{added}");
}

#[test]
fn json_settings_keep_every_other_byte() {
    let workspace = workspace();
    for (client, file, table) in JSON_CLIENTS {
        for original in [
            "",
            " \n\n",
            "// only this\r\n",
            "// no line ending",
            "{}",
            "{\n}\n",
            "{\"a\":1}",
            "{\"TABLE\":{}}",
            "{\"TABLE\": { }}",
            "{\n  \"TABLE\": {\n\n  }\n}",
            "{\"TABLE\": {/* none\n yet */ }}",
            "{ \"TABLE\": { \"other\": {} } }",
            "\u{feff}{\r\n\t\"a\": \"\\u00e9\", // mine\r\n\t\"big\": 12345678901234567890123,\r\n}",
            "// top\n{ // open\n    \"TABLE\": { /* a,\n b */\n        // about other\n        \"other\": {\"supernova\": 1},\n    },\n}\n",
            "{\n  \"projects\": {\"TABLE\": {}},\n  \"TABLE\": {\n    // none yet\n  }\n}\n",
        ] {
            assert_round_trip(
                &workspace,
                client,
                file,
                table,
                &original.replace("TABLE", table),
            );
        }
    }
}

#[test]
fn toml_settings_keep_every_other_byte() {
    let workspace = workspace();
    for original in [
        "",
        "\n\n",
        "# only this\r\n",
        "model = 'm'",
        "[mcp_servers]\n",
        "\u{feff}# mine\r\n[mcp_servers.other]\r\ncommand = \"x\"\r\n\r\n[projects.'/a b']\r\ntrust_level = 'trusted'\r\n",
        "note = '''\n[mcp_servers.supernova]\n'''\n\n# last\n",
    ] {
        assert_round_trip(&workspace, "codex", CODEX, "mcp_servers", original);
    }
}

#[test]
fn an_entry_that_is_there_keeps_its_guards_and_loses_its_root() {
    let old = "[mcp_servers.supernova] # ours\ncommand = 'old'\nargs = [\n 'mcp', '--root', '/a', '--hide', '.env',\n]\ntool_timeout_sec = 9\n\n[other]\nx = 1\n\n[mcp_servers.supernova.env]\nA = 'b'\n";
    let workspace = workspace().file(CODEX, old);
    setup(&workspace, &["codex"]);
    let entry = settings(&workspace, CODEX)["mcp_servers"]["supernova"].take();
    let kept = [&entry["args"], &entry["tool_timeout_sec"], &entry["env"]];
    assert_eq!(
        kept,
        [
            &json!(["mcp", "--hide", ".env"]),
            &json!(9),
            &json!({"A": "b"})
        ]
    );
    setup(&workspace, &["codex", "--remove"]);
    assert_eq!(workspace.text(CODEX).trim(), "[other]\nx = 1");

    let last = "{\"mcpServers\": {\n  \"a\": {}, // first\n  \"supernova\": {\"command\": \"old\", \"args\": [\"mcp\"], \"timeout\": 5}\n}}";
    workspace.put(GEMINI, last);
    setup(&workspace, &["gemini"]);
    assert_eq!(
        settings(&workspace, GEMINI)["mcpServers"]["supernova"]["timeout"],
        5
    );
    setup(&workspace, &["gemini", "--remove"]);
    assert_eq!(
        workspace.text(GEMINI),
        "{\"mcpServers\": {\n  \"a\": {} // first\n}}"
    );
}

#[test]
fn only_trust_switches_the_prompt_off() {
    let claude = "{\n  \"permissions\": {\n    \"allow\": [\"Bash(ls)\"]\n  }\n}\n";
    let workspace = workspace().file(CLAUDE_RULES, claude);
    let opencode = "{\n  \"permission\": {\n    \"*\": \"ask\"\n  }\n}\n";
    workspace.put(OPENCODE, opencode);
    setup(&workspace, &["opencode", "--trust"]);
    assert_has(
        workspace.text(OPENCODE),
        "\"ask\",\n    \"supernova_supernova\"",
    );
    setup(&workspace, &["opencode", "--remove"]);
    assert_eq!(workspace.text(OPENCODE), opencode);
    for (client, file, pointer, trusted) in [
        (
            "claude",
            CLAUDE_RULES,
            "/permissions/allow/0",
            json!(CLAUDE_TOOL),
        ),
        (
            "codex",
            CODEX,
            "/mcp_servers/supernova/default_tools_approval_mode",
            json!("approve"),
        ),
        (
            "cursor",
            "../home/.cursor/permissions.json",
            "/mcpAllowlist/0",
            json!("supernova:supernova"),
        ),
        ("gemini", GEMINI, "/mcpServers/supernova/trust", json!(true)),
        (
            "opencode",
            OPENCODE,
            "/permission/supernova_supernova",
            json!("allow"),
        ),
    ] {
        let is_trusted_after = |flags: &[&str]| {
            setup(&workspace, &[&[client], flags].concat());
            workspace.bytes(file).is_some()
                && settings(&workspace, file).pointer(pointer) == Some(&trusted)
        };
        let states = [&[][..], &["--trust"], &[], &["--remove"]].map(is_trusted_after);
        assert_eq!(states, [false, true, true, false], "{client}");
    }
    assert_eq!(workspace.text(CLAUDE_RULES), claude);
    assert_has(
        workspace.cli(&["setup", "vscode", "--trust"]).stderr,
        "Always Allow",
    );
    assert_eq!(workspace.bytes(VSCODE), None);
}

#[test]
fn a_file_that_cannot_be_changed_safely_is_left_alone() {
    let workspace = workspace();
    for (client, file, content) in [
        ("gemini", GEMINI, &b"{\"theme\": "[..]),
        ("gemini", GEMINI, b"[]"),
        ("gemini", GEMINI, b"{\"mcpServers\": []}"),
        ("gemini", GEMINI, b"{\"mcpServers\": {\"supernova\": {\"url\": \"x\"}}}"),
        ("gemini", GEMINI, b"\xff\xfe{\0}\0"),
        (
            "gemini",
            GEMINI,
            br#"{"mcpServers": {"supernova": {"command": "ssh", "args": ["box", "supernova", "mcp"]}}}"#,
        ),
        ("codex", CODEX, b"model = "),
        ("codex", CODEX, b"mcp_servers = {other = {command = 'x'}}"),
    ] {
        workspace.put(file, content);
        let output = workspace.cli(&["setup", client]);
        assert_eq!((output.status, workspace.bytes(file).unwrap()), (Some(1), content.into()));
        assert_has(output.stderr, "was left alone");
    }
}

#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let workspace = workspace().file("dotfiles/gemini.json", "{\"history\": \"\\ud83d\"}");
    workspace.sh(
        "chmod 640 dotfiles/*; mkdir -p ../home/.gemini; ln -s $PWD/dotfiles/gemini.json ../home/.gemini/settings.json",
    );
    setup(&workspace, &["gemini"]);
    assert_has(workspace.text("dotfiles/gemini.json"), "supernova");
    assert_eq!(
        workspace.sh("test -L ../home/.gemini/settings.json; find dotfiles -type f -perm 640"),
        "dotfiles/gemini.json\n"
    );
}

#[test]
fn listing_and_printing_change_nothing() {
    let workspace = workspace().file(GEMINI, "{}").file(CODEX, "");
    setup(&workspace, &["codex"]);
    let listed = setup(&workspace, &[]);
    let states: Vec<_> = listed
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace().take(3)).join(" "))
        .collect();
    assert_eq!(states, ["codex set up", "gemini not set"]);
    assert_has(workspace.cli(&["setup"]).stderr, "supernova setup gemini");
    let printed: Value = serde_json::from_str(&setup(&workspace, &["vscode", "--print"])).unwrap();
    assert_eq!(printed["servers"]["supernova"]["args"], json!(["mcp"]));
    assert_has(setup(&workspace, &["vscode", "--remove"]), "is not in");
    assert_eq!(
        (workspace.bytes(VSCODE), workspace.text(GEMINI)),
        (None, "{}".into())
    );
}

/// For odd seeds, the user also changes another setting before `--remove`.
#[test]
fn exclusive_settings_come_back_byte_for_byte_in_any_layout() {
    let workspace = workspace();
    let claude = r#"{ "permissions" : { "deny" : [ "Write" , "Bash(rm:*)" ] , "allow" : [ ] } ,
        "hooks" : { "PreToolUse" : [ ] } , "mine" : 1 }"#;
    let opencode = r#"{ "mine" : 1 , "agent" : { "a" : { "permission" : "allow" } } ,
        "permission" : { "bash" : { "git*" : "allow" } , "*" : "ask" , "edit" : "ask" } }"#;
    let pi = r#"{ "defaultTools" : [ "+bash" , "+grep" , "edit" ] , "mine" : 1 }"#;
    let gaps = ["", "", " ", "\n", "\n\n\t", "\r\n  ", " /* c */", " // c\n"];
    for seed in seeds(12) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (client, file, tokens) in [
            ("claude", CLAUDE_RULES, claude),
            ("opencode", OPENCODE, opencode),
            ("pi", PI_RULES, pi),
        ] {
            let original: String = tokens
                .split_whitespace()
                .flat_map(|token| [token, gaps[random.usize(..gaps.len())]])
                .collect();
            workspace.put(file, &original);
            setup(&workspace, &[client]);
            setup(&workspace, &[client, "--trust", "--exclusive"]);
            assert_has(setup(&workspace, &[client, "--exclusive"]), "already");
            let change = |text: &str| text.replace("\"mine\"", "\"changed since\"");
            let expected = if seed % 2 == 0 {
                original
            } else {
                workspace.put(file, change(&workspace.text(file)));
                change(&original)
            };
            setup(&workspace, &[client, "--remove"]);
            assert_eq!(workspace.text(file), expected, "seed {seed}");
        }
    }
}

#[test]
fn exclusive_switches_tools_off_and_says_which_stay() {
    let workspace = workspace();
    let said = setup(&workspace, &["claude", "--exclusive"]);
    assert_has(&said, "rules for single commands no longer apply");
    let denied = settings(&workspace, CLAUDE_RULES)["permissions"]["deny"].to_string();
    assert_has(denied, r#"["Bash","Edit","Write","NotebookEdit""#);
    let said = setup(&workspace, &["codex", "--exclusive"]);
    assert_has(said, "Could not switch off: apply_patch");

    for (before, after) in [
        (json!([]), json!([])),
        (json!(["read", "bash", "grep"]), json!(["read", "grep"])),
        (
            json!(["bash", "+grep"]),
            json!(["-bash", "-edit", "-write", "-powershell", "+grep"]),
        ),
    ] {
        workspace.put(PI_RULES, json!({"defaultTools": before}).to_string());
        setup(&workspace, &["pi", "--exclusive"]);
        assert_eq!(settings(&workspace, PI_RULES)["defaultTools"], after);
    }

    // The last rule that matches wins.
    workspace.put(OPENCODE, r#"{"permission": {"bash": "ask", "*": "allow"}}"#);
    setup(&workspace, &["opencode", "--exclusive"]);
    assert_eq!(
        settings(&workspace, OPENCODE)["permission"].to_string(),
        r#"{"*":"allow","bash":"deny","edit":"deny"}"#
    );

    for (client, file, _) in [JSON_CLIENTS[1], JSON_CLIENTS[4], JSON_CLIENTS[5]] {
        let output = workspace.cli(&["setup", client, "--exclusive"]);
        assert_eq!((output.status, workspace.bytes(file)), (Some(2), None));
        assert_has(output.stderr, "without --exclusive");
    }
}

#[test]
fn codexs_shell_is_switched_off_however_its_features_are_written() {
    let workspace = workspace();
    for original in [
        "[features]\nshell_tool = true # mine\n",
        "[features]\nshell_tool = false\n",
        "[features] # none\r\n\r\n[other]\r\n",
        "features.undo = true\nmodel = 'm'",
        "features = { undo = true }\n",
        "features = {}\n",
        "[features.nested]\nx = 1\n",
    ] {
        workspace.put(CODEX, original);
        setup(&workspace, &["codex", "--exclusive"]);
        assert_eq!(settings(&workspace, CODEX)["features"]["shell_tool"], false);
        workspace.put(CODEX, format!("# since\n{}", workspace.text(CODEX)));
        setup(&workspace, &["codex", "--remove"]);
        assert_eq!(workspace.text(CODEX), format!("# since\n{original}"));
    }
}

#[test]
fn what_the_user_has_changed_since_is_kept() {
    let mine = json!({"permissions": {"deny": ["Write"], "allow": [CLAUDE_TOOL]}});
    let workspace = workspace().file(CLAUDE_RULES, mine.to_string());
    setup(&workspace, &["claude", "--exclusive", "--trust"]);
    // The client writes the whole file anew, in its own layout.
    let mut changed = settings(&workspace, CLAUDE_RULES);
    changed["permissions"]["deny"][0] = "WebFetch".into();
    changed["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 5.into();
    workspace.put(CLAUDE_RULES, format!("{changed:#}"));
    setup(&workspace, &["claude", "--remove"]);
    assert_eq!(
        settings(&workspace, CLAUDE_RULES),
        json!({"permissions": {"deny": ["WebFetch", "Write"], "allow": [CLAUDE_TOOL]}})
    );

    workspace.put(OPENCODE, r#"{"permission": {"bash": "allow"}}"#);
    setup(&workspace, &["opencode", "--exclusive"]);
    let changed = workspace.text(OPENCODE).replacen("deny", "ask", 1);
    workspace.put(OPENCODE, changed);
    setup(&workspace, &["opencode", "--remove"]);
    assert_eq!(
        workspace.text(OPENCODE),
        r#"{"permission": {"bash": "ask"}}"#
    );
}

#[test]
fn files_and_folders_that_setup_made_are_removed_again() {
    let workspace = workspace().file("../home/.profile", "");
    for client in ["claude", "codex", "gemini", "opencode", "pi"] {
        setup(&workspace, &[client, "--exclusive", "--trust"]);
        setup(&workspace, &[client, "--remove"]);
    }
    assert_eq!(
        workspace.sh("cd ..; find home -mindepth 1; find state -type f; test ! -e config"),
        "home/.profile\n"
    );
}

#[test]
fn without_a_receipt_the_entry_goes_and_denials_stay() {
    let workspace = workspace();
    setup(&workspace, &["claude", "--exclusive", "--trust"]);
    workspace.sh("rm -r ../state");
    let output = workspace.cli(&["setup", "claude", "--remove"]);
    assert_has(output.stderr, "still switches off");
    let rules = workspace.text(CLAUDE_RULES);
    assert!(rules.contains("Bash") && !rules.contains("supernova"));
    assert!(!workspace.text(JSON_CLIENTS[0].1).contains("supernova"));
}

#[test]
fn a_receipt_of_format_1_is_read() {
    let workspace = workspace();
    setup(&workspace, &["opencode"]);
    let sample = fixture("setup");
    workspace.sh(&format!(
        "cp {0}/after.json {OPENCODE}; cp {0}/receipt.json ../state/supernova/setup/*.json",
        sample.display()
    ));
    setup(&workspace, &["opencode", "--remove"]);
    assert_eq!(
        workspace.bytes(OPENCODE),
        std::fs::read(sample.join("before.json")).ok()
    );
}

#[test]
fn a_refusal_for_one_file_leaves_the_other_alone() {
    let workspace = workspace().file(CLAUDE_RULES, "{}");
    workspace.sh(&format!("chmod a-w {CLAUDE_RULES}"));
    assert_has(workspace.cli(&["setup", "claude"]).stderr, "read-only");
    assert_eq!(workspace.bytes(JSON_CLIENTS[0].1), None);
}

#[test]
fn entries_wait_an_hour_and_pass_variables_on() {
    let old = "[mcp_servers.supernova]\ncommand = 'old'\nargs = ['mcp']\n\
        env_vars = ['MINE', {name = 'FAR', source = 'remote'}]\n";
    let mut workspace = workspace().file(CODEX, old);
    workspace.env.push(("SSL_CERT_FILE".into(), "/ca".into()));
    workspace.env.push(("SSL_CERT_DIR".into(), String::new()));
    let entry = |client, file, table: &str| {
        setup(&workspace, &[client]);
        settings(&workspace, file)[table]["supernova"].take()
    };
    let timeouts =
        JSON_CLIENTS.map(|(client, file, table)| entry(client, file, table)["timeout"].as_u64());
    let hour = Some(3_600_000);
    assert_eq!(timeouts, [None, None, hour, hour, None, hour, Some(3600)]);

    let names = entry("codex", CODEX, "mcp_servers")["env_vars"].to_string();
    assert_has(&names, r#"["MINE",{"name":"FAR","source":"remote"},"#);
    assert_has(&names, r#""SSH_AUTH_SOCK""#);
    let variables = entry("gemini", GEMINI, "mcpServers")["env"].take();
    assert_eq!(variables["SSH_AUTH_SOCK"], "$SSH_AUTH_SOCK");
    assert_eq!(variables["SSL_CERT_FILE"], "${SSL_CERT_FILE:-/ca}");
    assert_eq!(variables.get("SSL_CERT_DIR"), None);
}

#[test]
fn an_entry_that_vs_code_has_moved_is_updated_and_removed_there() {
    let moved = json!({"mcpServers": {"supernova": {"command": "old", "args": ["mcp"]}}});
    let workspace = workspace().file(COPILOT, moved.to_string());
    setup(&workspace, &["vscode"]);
    assert_has(workspace.text(COPILOT), env!("CARGO_BIN_EXE_supernova"));
    assert_eq!(workspace.bytes(VSCODE), None);
    setup(&workspace, &["vscode", "--remove"]);
    assert_eq!(workspace.text(COPILOT), r#"{"mcpServers":{}}"#);
}

/// Runs the hook in Claude Code's settings as Claude Code does, and returns what it prints.
fn run_hook(workspace: &Workspace, project: &str, cwd: &str, tool: &str, input: &str) -> String {
    let groups = settings(workspace, CLAUDE_RULES)["hooks"]["PreToolUse"].take();
    assert_eq!(groups.as_array().unwrap().len(), 1);
    assert_eq!(groups[0]["matcher"], CLAUDE_TOOL);
    let mut child = Command::new("sh")
        .args(["-c", groups[0]["hooks"][0]["command"].as_str().unwrap()])
        .env("CLAUDE_PROJECT_DIR", workspace.root.join(project))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let cwd = json!(workspace.root.join(cwd));
    let event = format!(r#"{{"cwd":{cwd},"tool_name":"{tool}","tool_input":{input}}}"#);
    write!(child.stdin.take().unwrap(), "{event}").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_hook_names_the_callers_worktree_and_nothing_else() {
    let workspace = workspace();
    workspace.sh("for repo in . ../other; do
            git init -q $repo
            git -C $repo -c user.name=n -c user.email=e@x commit -q --allow-empty -m one
            git -C $repo worktree add -q tree
        done
        mkdir tree/package; git init -q tree/nested");
    // The hook follows the executable to a place that needs quotes.
    setup(&workspace, &["claude"]);
    let link = workspace.root.join("it's here");
    symlink(env!("CARGO_BIN_EXE_supernova"), &link).unwrap();
    let mut again = workspace.command(&["setup", "claude"]);
    assert!(again.arg0(&link).output().unwrap().status.success());
    assert_has(workspace.text(CLAUDE_RULES), "s here");

    let input = r#"{"code":"\ud83d","data":[12345678901234567890123,1.0]}"#;
    let tree = json!(workspace.root.join("tree"));
    let arguments = format!(r#"{},"root":{tree}}}"#, input.trim_end_matches('}'));
    let answer = format!(r#"{{"hookEventName":"PreToolUse","updatedInput":{arguments}}}"#);
    let filled = format!(r#"{{"hookSpecificOutput":{answer}}}"#);
    for (project, cwd, tool, expected) in [
        (".", "tree", CLAUDE_TOOL, &filled[..]),
        (".", "tree/package", CLAUDE_TOOL, &filled),
        (".", "tree/nested", CLAUDE_TOOL, &filled),
        (".", ".", CLAUDE_TOOL, ""),
        (".", "gone", CLAUDE_TOOL, ""),
        (".", "../other/tree", CLAUDE_TOOL, ""),
        ("tree/package", "tree/package", CLAUDE_TOOL, ""),
        (".", "tree", "Bash", ""),
    ] {
        let answer = run_hook(&workspace, project, cwd, tool, input);
        assert_eq!(answer.trim_end(), expected, "{project} {cwd} {tool}");
    }
    // Status 2 would block the call.
    assert_eq!(
        workspace.cli_with_input(&["claude-hook"], "{").status,
        Some(1)
    );
    setup(&workspace, &["claude", "--remove"]);
    assert_eq!(workspace.bytes(CLAUDE_RULES), None);
}
