//! Other MCP servers' tools, against `fixtures/server.py`.

use serde_json::json;

use crate::support::{Workspace, assert_has, fixture, is_alive, signal, until};

/// Returns from the test if Python is missing.
macro_rules! servers {
    () => {{
        let Some(()) = crate::prerequisites::needs_program("python3") else { return };
        let server = |mode| json!({"command": "python3", "args": [fixture("server.py"), mode]});
        let mut picky = server("plain");
        picky["allow"] = json!(["echo-back"]);
        let broken = json!({"command": "bash", "args": ["-c", "echo no key >&2; exit 1"]});
        let all = json!({"a-b": server("plain"), "modern": server("modern"), "picky": picky, "z-slow": server("slow"), "z-broken": broken, "z-missing": {"command": "no-such-program"}});
        Workspace::new().config(json!({"mcpServers": all}))
    }};
}

#[test]
fn results_are_values_in_both_protocol_eras() {
    let workspace = servers!();
    let report = workspace.run("[await tools.a_b.echo_back({n: [1]}), await tools.modern['echo-back']({n: 2}), (await tools.a_b.mixed()).map(part => part.type ?? part)]");
    assert_eq!(
        report.result(),
        json!([{"n": [1]}, {"n": 2}, ["a", "image"]])
    );
    assert_eq!(
        [
            &report["trace"][0]["command"],
            &report["trace"][0]["target"]
        ],
        ["tools", "a_b.echo_back"]
    );
}

#[test]
fn read_only_calls_overlap_on_a_server_that_starts_once() {
    let workspace = servers!();
    assert_eq!(
        workspace
            .run("Promise.all([1, 2, 3].map(() => tools.a_b.meet()))")
            .result(),
        json!(["met", "met", "met"])
    );
    assert_eq!(workspace.text("calls").matches("start").count(), 1);
}

#[test]
fn failures_cost_one_call_and_say_why() {
    let workspace = servers!();
    for (call, code, says) in [
        ("a_b.fail()", "tool_failed", "it broke"),
        ("a_b.huge()", "too_large", "64 MiB"),
        ("a_b.garbled()", "tool_failed", "cannot be read"),
        ("a_b.die()", "unavailable", "last words"),
        ("a_b.mixd()", "not_found", "Did you mean mixed"),
        ("modren.mixed()", "not_found", "Did you mean modern"),
        ("a_b.mixed('text')", "invalid_argument", "one object"),
        (
            "a_b.mixed({n: read('.')})",
            "invalid_argument",
            "args.n is a promise",
        ),
        ("picky.change()", "denied", "echo-back"),
        ("z_broken.any()", "unavailable", "no key"),
        ("z_missing.any()", "unavailable", "no-such-program"),
    ] {
        let result = workspace.run(&format!("const e = await tools.{call}.catch(e => e); return [e.code, e.message, await tools.a_b.echo_back({{}})]")).result();
        assert_eq!(result[0], code, "{result}");
        assert_has(result[1].as_str().unwrap(), says);
    }
}

#[test]
fn a_dead_server_fails_all_its_pending_calls_and_none_is_sent_twice() {
    let workspace = servers!();
    let code =
        "(await Promise.allSettled([tools.a_b.hang(), tools.a_b.die()])).map(r => r.reason.code)";
    assert_eq!(
        workspace.run(code).result(),
        json!(["unavailable", "unavailable"])
    );
    assert_eq!(
        workspace.text("calls"),
        "start\nnotifications/initialized\nhang\ndie\n"
    );
}

#[test]
fn the_deadline_reaches_calls_and_starts() {
    let workspace = servers!();
    let mut server = workspace.mcp();
    server.run("tools.a_b.mixed().then(() => 1)").unwrap();
    assert_has(
        server
            .call(json!({"code": "tools.a_b.hang()", "timeoutMs": 1500}))
            .unwrap_err(),
        "a-b.hang",
    );
    until(|| workspace.text("calls").contains("notifications/cancelled"));
    until(|| {
        server
            .call(json!({"code": "tools.z_slow.any()", "timeoutMs": 300}))
            .unwrap_err()
            .contains("warming up")
    });
}

#[test]
fn tools_that_change_things_are_denied_where_nothing_may() {
    for flag in ["--read-only", "--dry-run"] {
        servers!()
            .flags(&[flag, "--shell", "off"])
            .run("await tools.a_b.echo_back(); await tools.a_b.change()")
            .fails("denied", flag);
    }
    servers!()
        .run("edit(() => tools.a_b.change())")
        .fails("denied", "checkpoint");
}

#[test]
fn help_follows_pages_and_list_changes() {
    let workspace = servers!();
    let mut server = workspace.mcp();
    let id = server.request("tools/list", json!({}));
    assert_has(
        server.reply(id)["result"]["tools"][0]["description"]
            .as_str()
            .unwrap(),
        "a-b, modern, picky",
    );
    assert_has(
        server.run("read('help://tools/a-b')").unwrap(),
        "a-b\n echo-back: Does echo-back\n",
    );
    assert_has(
        server.run("read('help://tools/a_b/isearch')").unwrap(),
        r#"tools.a_b.isearch(args: {n: number /* How many */; tags?: Array<"a" | "b">})"#,
    );
    assert_has(
        server
            .run("await tools.a_b.grow(); await tools.a_b.grown(); await tools.a_b.echo_back()")
            .unwrap_err(),
        "no tool \"echo_back\"",
    );
}

#[test]
fn a_server_that_never_starts_hides_no_other() {
    let workspace = servers!();
    let mut server = workspace.mcp();
    server.run("tools.a_b.echo_back()").unwrap();
    let listing = server
        .call(json!({"code": "read('help://tools')", "timeoutMs": 3000}))
        .unwrap();
    for part in [
        "a-b\n echo-back",
        "z-missing: unavailable",
        "z-slow: unavailable",
    ] {
        assert_has(&listing, part);
    }
}

#[test]
fn many_servers_still_fit_the_description() {
    let many: serde_json::Map<_, _> = (0..200)
        .map(|index| (format!("server-{index:03}"), json!({"command": "true"})))
        .collect();
    let workspace = Workspace::new().config(json!({"mcpServers": many}));
    let mut server = workspace.mcp();
    let id = server.request("tools/list", json!({}));
    let description = server.reply(id)["result"]["tools"][0]["description"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(description.len() <= 2000 && description.contains("server-000"));
}

#[test]
fn an_indexed_read_takes_the_first_hit_inside_the_workspace() {
    let code = "(await read({query: 'x', indexed: true})).text";
    assert_eq!(
        servers!()
            .file("../out.py", "secret = 1")
            .file("a.py", "import os\ndef f():\n    pass\n")
            .run(code)
            .result(),
        "def f():\n    pass\n"
    );
    Workspace::new().run(code).fails("unavailable", "isearch");
}

#[test]
fn servers_end_with_supernova() {
    let workspace = servers!();
    assert!(!is_alive(
        workspace
            .run("tools.a_b.change()")
            .result()
            .as_str()
            .unwrap()
    ));
    let mut server = workspace.mcp();
    let pid = server.run("tools.a_b.change()").unwrap();
    signal(server.process.id(), "KILL");
    until(|| !is_alive(&pid));
}

#[test]
fn an_entry_that_cannot_be_served_is_unavailable_on_its_own() {
    let Some(()) = crate::prerequisites::needs_program("python3") else {
        return;
    };
    let good = json!({"type": "stdio", "command": "python3", "args": [fixture("server.py"), "plain"], "timeout": 5, "request_timeout_ms": 9, "sandboxEnabled": false, "autoApprove": [], "disabledTools": ["change"]});
    let servers = json!({
        "good": good,
        "web": {"type": "http", "url": "https://example.invalid"},
        "off": {"command": "true", "disabled": true},
        "misspelt": {"command": "true", "alow": []},
        "lost": {"command": "true", "cwd": "nowhere"},
        "odd": 7,
        "boxed": {"command": "true", "sandboxEnabled": true},
        "bare": {"command": "true", "envFile": "missing.env"},
        "nested": {"command": "true", "args": [[]]},
    });
    let workspace = Workspace::new().config(json!({"mcpServers": servers}));
    for (server, why) in [
        ("web", "by URL"),
        ("off", "disabled"),
        ("misspelt", "Did you mean allow"),
        ("lost", "cwd"),
        ("odd", "not an object"),
        ("boxed", "asks for a sandbox"),
        ("bare", "missing.env"),
        ("nested", "args must be"),
    ] {
        workspace
            .run(&format!("tools.{server}.any()"))
            .fails("unavailable", why);
    }
    assert_eq!(
        workspace.run("tools.good.echo_back({n: 1})").result(),
        json!({"n": 1})
    );
    workspace
        .run("tools.good.change()")
        .fails("denied", "allow");
}

#[test]
fn an_entry_has_its_folder_and_its_variables() {
    let script =
        "echo \"$PWD\" '${GIVEN} ${UNSET} ${UNSET:-default} ${OWN}' ${OWN} $PORT $PASSED >&2";
    let env = json!({"OWN": "own-${GIVEN}", "PORT": 80, "PASSED": "${PASSED}"});
    let entry =
        json!({"command": "${PROGRAM:-sh}", "args": ["-c", script], "cwd": "${GIVEN}", "env": env});
    let mut workspace = Workspace::new()
        .file("given/a", "")
        .config(json!({"mcpServers": {"s": entry}}));
    workspace.env.extend([
        ("GIVEN".into(), "given".into()),
        ("PASSED".into(), "passed".into()),
    ]);
    workspace.run("tools.s.any()").fails(
        "unavailable",
        "ws/given given ${UNSET} default ${OWN} own-given 80 passed",
    );
}

#[test]
fn an_entry_knows_its_workspace_and_loads_and_masks_its_env_file() {
    let script = "echo $0 $DATA $KEPT $BOTH $DB_PASSWORD >&2";
    let entry = json!({
        "command": "${workspaceFolder}/shell",
        "args": ["-c", script, "${UNSET:-${workspaceFolder}/x}:${workspaceFolderBasename}"],
        "env": {"DATA": "${workspaceFolder}${/}data", "BOTH": "entry"},
        "envFile": "${workspaceFolder}/../variables",
    });
    let variables =
        "# KEPT=no\r\nexport KEPT='a # b' # c\r\nBOTH=file\nDB_PASSWORD=madeuphorsebattery";
    let workspace = Workspace::new()
        .file("../variables", variables)
        .config(json!({"mcpServers": {"s": entry}}));
    workspace.sh("ln -s /bin/sh shell");
    let root = workspace.root.display();
    let expected = format!("{root}/x:ws {root}/data a # b entry [hidden DB_PASSWORD]");
    workspace
        .run("tools.s.any()")
        .fails("unavailable", &expected);
}

#[test]
fn a_server_is_offered_a_version_that_it_speaks() {
    let Some(()) = crate::prerequisites::needs_program("python3") else {
        return;
    };
    for (version, starts) in [("2025-11-25", 1), ("2025-03-26", 2)] {
        let entry = json!({"command": "python3", "args": [fixture("server.py"), version]});
        let workspace = Workspace::new().config(json!({"mcpServers": {"s": entry}}));
        assert_eq!(
            workspace.run("tools.s.echo_back({n: 1})").result(),
            json!({"n": 1})
        );
        assert_eq!(workspace.text("calls").matches("start").count(), starts);
    }
}

#[test]
fn a_call_is_sent_again_while_the_server_only_hands_back_its_state() {
    let workspace = servers!();
    let report = workspace.run("tools.modern.echo_back({rounds: 3})");
    assert_eq!(report.result(), json!({"rounds": 3}));
    let endless = json!({"code": "tools.modern.echo_back({rounds: 1e9})", "timeoutMs": 2000});
    workspace.request(endless).fails("timeout", "modern");
}

#[test]
fn images_instructions_error_data_and_the_tools_beside_a_bad_one_are_kept() {
    let Some(()) = crate::prerequisites::needs_program("python3") else {
        return;
    };
    let entry = json!({"command": "python3", "args": [fixture("server.py"), "sloppy"]});
    let workspace = Workspace::new().config(json!({"mcpServers": {"s": entry}}));
    let chart = workspace.run("return tools.s.chart()");
    assert_eq!(
        (chart.result(), chart["images"].as_array().unwrap().len()),
        (json!({"n": 1, "images": ["[image 1]"]}), 1)
    );
    assert_eq!(
        workspace
            .run("tools.s.refuse().catch(e => [e.code, e.data])")
            .result(),
        json!(["tool_failed", {"retry": 3}])
    );
    let listed = workspace.run("read('help://tools')");
    for part in ["echo-back", "no-schema", "Call grow first"] {
        assert_has(listed.text(), part);
    }
}

#[test]
fn structured_content_arrives_however_it_is_spelled() {
    let Some(()) = crate::prerequisites::needs_program("python3") else {
        return;
    };
    let entry = json!({"command": "python3", "args": [fixture("server.py"), "sloppy"]});
    let workspace = Workspace::new().config(json!({"mcpServers": {"s": entry}}));
    let call = |result: &str| format!("tools.s.verbatim({})", json!({"result": result}));
    for content in [
        r#"{ "a b" : [ 1.50 , -2E3, null ], "\u00e9\/" : "\" \\u0041 \ud83d\ude00\u000a\\" }"#,
        r#"{"structuredContent": {"result": 1}}"#,
        r#""{\"n\": 1}""#,
        "null",
    ] {
        let asked = call(&format!(
            r#"{{"structuredContent" : {content} , "content": []}}"#
        ));
        let code = format!("return [await {asked}, {content}].map(it => JSON.stringify(it))");
        let both = workspace.run(&code).result();
        assert_eq!(both[0], both[1]);
    }

    let image = r#"{"type": "image", "mimeType": "image/png", "data": "AA=="}"#;
    for (content, keys) in [
        ("{ }", json!(["images"])),
        (r#"{"images": "{"}"#, json!(["images", "_images"])),
        ("[{}]", json!(["value", "images"])),
    ] {
        let asked = call(&format!(
            r#"{{"content": [{image}], "structuredContent": {content}}}"#
        ));
        assert_eq!(
            workspace
                .run(&format!("Object.keys(await {asked})"))
                .result(),
            keys
        );
    }

    // A malformed block costs nothing but its own form.
    let odd = r#"{"type":"hologram"}"#;
    let asked = call(&format!(
        r#"{{"content": [{odd}], "structuredContent": 1}}"#
    ));
    assert_eq!(workspace.run(&asked).result(), 1);
    let asked = call(&format!(r#"{{"content": [{odd}]}}"#));
    assert_eq!(workspace.run(&asked).result(), odd);
    workspace
        .run(&call(r#"{"content": 1}"#))
        .fails("tool_failed", "the form of a tool's result");

    // The server escapes a slash in a secret, which must not keep it from being masked.
    let workspace = workspace.file(".env", "API_TOKEN=Zq7vKx9/Lm2Pw7Rt3Yb6N\n");
    let code = r#"const token = (await read(".env")).trim().slice(10).replace("/", "\\/");
        await tools.s.verbatim({result: `{"isError": true, "structuredContent": ["${token}"]}`})"#;
    assert_has(workspace.run(code).text(), r#"["[hidden API_TOKEN]"]"#);
}
