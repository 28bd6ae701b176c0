use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::{Mcp, Workspace, assert_has, descendants, is_alive, signal, until};

const SLEEPER: &str = "await bash('echo $$ > pid.tmp; mv pid.tmp pid; sleep 600')";

#[test]
fn the_tool_is_small_flat_and_described_by_the_reference() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    let id = server.request("tools/list", json!({}));
    let tool = server.reply(id)["result"]["tools"][0].take();
    let description = tool["description"].as_str().unwrap();
    assert!(description.len() <= 2000 && description == workspace.cli(&["reference"]).stdout);
    for word in [
        "oneOf",
        "anyOf",
        "allOf",
        "$ref",
        "const",
        "format",
        "outputSchema",
    ] {
        assert!(
            !tool.to_string().contains(&format!("\"{word}\":")),
            "{word}"
        );
    }
    assert_eq!(
        server.run("read('help://')").unwrap(),
        workspace.cli(&["reference", "--full"]).stdout
    );
}

#[test]
fn arguments_sent_as_strings_are_parsed() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    let text = server.call(json!({"programs": "[{\"code\": \"data.a\"}]", "data": "{\"a\": 1}", "parallel": "true", "timeoutMs": "60000", "file": null}));
    assert_eq!(text.unwrap(), "ok: programs 1/1\n[0] 1\n1");
    assert_eq!(
        server
            .call(json!({"code": "typeof data", "data": "12"}))
            .unwrap(),
        "string"
    );
}

#[test]
fn a_malformed_line_is_survived_and_answered_if_it_has_an_id() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    server.send_line("not json");
    server.send_line(r#"{"jsonrpc": "2.0", "id": 71, "method": "tools/call", "params": {"#);
    server.send_line(r#"{"jsonrpc": "2.0", "id": 72}"#);
    assert_eq!(
        [71, 72].map(|id| server.reply(id)["error"]["code"].take()),
        [-32700, -32600]
    );
    server.send_line("{\"params\": {\"data\": {\"id\": 99}, \"code\": \"a\tb\"}, \"id\": 70}");
    assert_eq!(server.reply(70)["error"]["code"], -32700);
    server.send_line(r#"[{"jsonrpc": "2.0", "id": 68, "method": "ping"}]"#);
    assert_eq!(server.run("1").unwrap(), "1");
    assert_eq!(server.notifications[0][0]["id"], 68);
    let data = format!(
        r#"{{"odd": "\ud800", "deep": {}{}}}"#,
        "[".repeat(2000),
        "]".repeat(2000)
    );
    server.send_line(format!(r#"{{"jsonrpc": "2.0", "id": 73, "method": "tools/call", "params": {{"name": "supernova", "arguments": {{"code": "data.odd.charCodeAt(0)", "data": {data}}}}}}}"#));
    assert_eq!(server.finish(73).unwrap(), "55296");
}

#[test]
fn a_client_of_2025_03_26_gets_one_array_for_each_batch() {
    let workspace = Workspace::new();
    let mut server = Mcp::start(workspace.command(&["mcp"]));
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client});
    server.request("initialize", hello);
    // A batch of notifications gets no answer.
    server.send_line(json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]));
    let call = |id: Value, code: &str| {
        let params = json!({"name": "supernova", "arguments": {"code": code}});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    let malformed = json!({"jsonrpc": "2.0", "id": 8});
    server.send_line(json!([
        call(json!("a"), "6 * 7"),
        malformed,
        call(json!(9), SLEEPER)
    ]));
    assert_eq!(
        server.next_line()["result"]["protocolVersion"],
        "2025-03-26"
    );
    until(|| workspace.bytes("pid").is_some());
    server.send_line(json!([{"jsonrpc": "2.0", "id": 10, "method": "ping"}]));
    assert_eq!(
        server.next_line(),
        json!([{"jsonrpc": "2.0", "id": 10, "result": {}}])
    );

    server.notify("notifications/cancelled", json!({"requestId": 9}));
    let replies = server.next_line();
    let [refused, answered] = replies.as_array().unwrap().as_slice() else {
        panic!("{replies}")
    };
    assert_eq!(
        (&refused["id"], &refused["error"]["code"]),
        (&json!(8), &json!(-32600))
    );
    assert_eq!(answered["id"], "a");
    assert_has(
        answered["result"]["content"][0]["text"].as_str().unwrap(),
        "42",
    );
}

#[test]
fn a_client_that_does_not_initialize_is_served_and_gets_progress() {
    let workspace = Workspace::new();
    let mut server = Mcp::start(workspace.command(&["mcp"]));
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}, "progressToken": "p"});
    let id = server.request(
        "tools/call",
        json!({"name": "supernova", "arguments": {"code": "await bash('sleep .2'); return 1"}, "_meta": meta}),
    );
    assert_eq!(server.finish(id).unwrap(), "1");
    assert_eq!(server.notifications[0]["params"]["progressToken"], "p");
}

#[test]
fn cancelling_stops_one_call() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    let id = server.begin(json!({"code": SLEEPER}));
    until(|| workspace.bytes("pid").is_some());
    assert_eq!(server.run("'meanwhile'").unwrap(), "meanwhile");
    server.notify("notifications/cancelled", json!({"requestId": id}));
    until(|| !is_alive(workspace.text("pid")));
    assert_has(
        server.run("'after'").unwrap(),
        "after\nnote: a cancelled call had made changes",
    );
}

#[test]
fn however_it_ends_nothing_is_left() {
    for ending in ["end of input", "TERM", "KILL"] {
        let mut workspace = Workspace::new();
        workspace
            .env
            .push(("TMPDIR".into(), workspace.base.path().display().to_string()));
        let mut server = workspace.mcp();
        let scratch = server.run("bash('printf $SUPERNOVA_SCRATCH_DIR')").unwrap();
        server.begin(json!({"code": "for (;;) {}"}));
        server.begin(json!({"code": SLEEPER}));
        until(|| workspace.bytes("pid").is_some());
        let helpers = descendants(server.process.id());
        if ending == "end of input" {
            drop(server.process.stdin.take());
        } else {
            signal(server.process.id(), ending);
        }
        until(|| server.process.try_wait().unwrap().is_some() && !helpers.iter().any(is_alive));
        assert!(ending == "KILL" || !std::path::Path::new(&scratch).exists());
    }
}

#[test]
fn the_home_folder_is_never_the_default_workspace() {
    let mut workspace = Workspace::new();
    workspace
        .env
        .push(("HOME".into(), workspace.root.display().to_string()));
    assert_has(workspace.mcp().run("1").unwrap_err(), "--root");
    assert_eq!(
        workspace.flags(&["--root", "."]).mcp().run("1").unwrap(),
        "1"
    );
}

#[test]
fn calls_beyond_max_guests_wait_their_turn() {
    let workspace = Workspace::new().config(json!({"maxGuests": 1}));
    let mut server = workspace.mcp();
    let calls = [(); 4].map(|()| {
        server.begin(json!({"code": "await bash('mkdir only; sleep .05; rmdir only'); return 1"}))
    });
    assert!(
        calls
            .into_iter()
            .all(|id| server.finish(id) == Ok("1".into()))
    );
}

#[test]
fn replies_stay_whole_when_the_client_reads_them_late() {
    let workspace = Workspace::new();
    let mut server = workspace
        .command(&["mcp"])
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = server.stdin.take().unwrap();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    // Together these are several times what a pipe holds.
    let words = |id: u64| id % 2 * 3000 + 1;
    for id in 0..40 {
        let code = format!(
            "await write('{id}', ''); return 'é{id} '.repeat({})",
            words(id)
        );
        let params = json!({"name": "supernova", "arguments": {"code": code}, "_meta": meta});
        let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        writeln!(input, "{call}").unwrap();
    }
    until(|| (0..40).all(|id| workspace.bytes(&id.to_string()).is_some()));
    for line in BufReader::new(server.stdout.take().unwrap())
        .lines()
        .take(40)
    {
        let reply: serde_json::Value = serde_json::from_str(&line.unwrap()).unwrap();
        let id = reply["id"].as_u64().unwrap();
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert_eq!(text.matches(&format!("é{id} ")).count() as u64, words(id));
    }
    drop(input);
    assert!(server.wait().unwrap().success());
}

#[test]
fn requests_may_come_from_a_file_and_one_that_is_too_long_costs_only_itself() {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let list = |id, padding: usize| {
        let params = json!({"_meta": meta, "cursor": "x".repeat(padding)});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params})
    };
    let requests = format!("{}\n{}", list(1, 40 << 20), list(2, 300_000));
    let workspace = Workspace::new().file("requests", requests);
    let mut command = workspace.command(&["mcp"]);
    let input = std::fs::File::open(workspace.root.join("requests")).unwrap();
    let output = command.stdin(input).output().unwrap();
    let lines = output.stdout.lines();
    let replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let [refusal, tools] = replies.collect::<Vec<_>>().try_into().unwrap();
    assert_eq!((&refusal["id"], &tools["id"]), (&json!(1), &json!(2)));
    assert_has(refusal["error"]["message"].to_string(), "over 16 MiB");
    assert_eq!(tools["result"]["tools"][0]["name"], "supernova");
}

#[test]
fn all_output_reaches_a_slow_reader_even_if_stdout_does_not_block() {
    use std::{io::Read, os::fd::OwnedFd, os::unix::net::UnixStream};

    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let list =
        |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": {"_meta": meta}});
    let requests: String = (0..400).map(|id| format!("{}\n", list(id))).collect();
    let workspace = Workspace::new().file("requests", requests);
    let code = "'ab\\n'.repeat(300_000)";
    for (args, lines) in [(&["mcp"][..], 400), (&["run", "--code", code], 300_000)] {
        let (mut reader, writer) = UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        let input = std::fs::File::open(workspace.root.join("requests")).unwrap();
        let mut process = workspace
            .command(args)
            .stdin(input)
            .stdout(OwnedFd::from(writer))
            .spawn()
            .unwrap();
        let mut received = 0;
        let mut buffer = [0; 8192];
        while let length @ 1.. = reader.read(&mut buffer).unwrap() {
            received += buffer[..length].iter().filter(|it| **it == b'\n').count();
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        assert_eq!(received, lines);
        assert!(process.wait().unwrap().success());
    }
}
