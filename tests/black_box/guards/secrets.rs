use serde_json::json;

use crate::support::{Workspace, assert_has};

const SECRET: &str = "zq7-made-up-Value-0123456789-xv";
const KEY_LINES: [&str; 3] = [
    "TWFkZSB1cCBmb3IgYSB0ZXN0LCBhbmQgbm8ga2V5IGF0IGFsbC4gRmlyc3QgbGlu",
    "U2Vjb25kIGxpbmUgb2YgdGhlIG1hZGUtdXAga2V5LCBqdXN0IGFzIHVzZWxlc3Mu",
    "VGhlIGxhc3QgbGluZSBpcyBzaG9ydGVyLg==",
];

fn workspace() -> Workspace {
    Workspace::new().file(".env", format!("API_TOKEN={SECRET}\n"))
}

/// No six chars in a row of `secret` are in `text`.
#[track_caller]
pub fn assert_hidden(text: &str, secret: &str) {
    for start in 0..=secret.len() - 6 {
        assert!(
            !text.contains(&secret[start..start + 6]),
            "{} shows in:\n{text:.3000}",
            &secret[start..start + 6]
        );
    }
}

/// `[hidden token#3fa9c1]` becomes `[hidden token]`.
pub fn without_tags(text: &str) -> String {
    let tag = regex::Regex::new(r"#[0-9a-f]{6}\]").unwrap();
    tag.replace_all(text, "]").into_owned()
}

#[test]
fn a_secret_is_hidden_in_every_part_of_a_report() {
    let workspace = workspace().file("fail.py", format!("raise Exception('{SECRET}')\n"));
    for code in [
        "console.log(t); console.error({[t]: t}); return {[t]: [t, new Error(t), new Map([[t, t]])]}",
        "throw new Error(t)",
        "await write('a.txt', `x ${t}\\n`); await edit('a.txt', 'x', 'y')",
        "await edit('.env', 'API_TOKEN=zq7 made', '')",
        "await read(`no/${t}.txt`)",
        "await bash(`touch ${t}`)",
        "await bash('echo fail.py:1: error; exit 1')",
        "return bash('grep --color=always -e made -e 345 .env')",
        "return edit(() => write('.env', ''), {keep: false})",
        "return [await read('.env', {resolve: true}), await read({grep: /TOKEN/, ignored: true})]",
        "await read('.env', {offset: 'x'.repeat(25) + t})",
        "await bash('false ' + 'x'.repeat(85) + t)",
        "return JSON.stringify(JSON.stringify({t}))",
    ] {
        let code = format!("const t = (await bash('. ./.env; printf $API_TOKEN'));\n{code}");
        let report = workspace.run(&code);
        assert_hidden(&report.to_string(), SECRET);
        assert_has(report.to_string(), "[hidden API_TOKEN]");
        let plain = workspace.cli(&["run", "--code", &code]);
        assert_hidden(&(plain.stdout + &plain.stderr), SECRET);
    }
    for request in [
        json!({"code": format!("'{SECRET}'.x.y")}),
        json!({"code": "1", "timeoutMs": SECRET}),
    ] {
        assert_hidden(&workspace.request(request).to_string(), SECRET);
    }
}

#[test]
fn no_cut_shows_part_of_a_secret() {
    let workspace = workspace().config(json!({"maxReturnChars": 400}));
    let mut server = workspace.mcp();
    for pad in 0..SECRET.len() {
        let code = format!(
            "const t = (await read('.env')).slice(10, -1), long = 'x'.repeat({pad}) + t.repeat(40);
            await write('long.txt', long + 'needle' + long, {{replace: true}}); console.log(long);
            return [long, await read({{grep: /needle/}}), await edit('long.txt', 'needle', 'pin')]"
        );
        assert_hidden(&server.run(&code).unwrap(), SECRET);
    }
}

#[test]
fn history_diffs_and_progress_are_masked() {
    let workspace = workspace();
    let dry = workspace.cli(&[
        "run",
        "--dry-run",
        "--mask-secrets",
        "--code",
        "write('.env', '')",
    ]);
    assert_has(dry.stdout, "-API_TOKEN=[hidden API_TOKEN]");
    workspace
        .run(&format!("await write('copy', '{SECRET}')"))
        .result();
    assert_has(
        workspace.cli(&["history"]).stdout,
        "write('copy', '[hidden API_TOKEN]')",
    );
    assert_has(
        workspace
            .cli(&["undo", "--dry-run", "--mask-secrets"])
            .stdout,
        "-[hidden API_TOKEN]",
    );

    let mut server = workspace.mcp();
    let arguments = json!({"code": format!("bash('sleep 1.5 # {SECRET}')")});
    let id = server.request(
        "tools/call",
        json!({"name": "supernova", "arguments": arguments, "_meta": {"progressToken": 1}}),
    );
    server.reply(id);
    assert_has(
        json!(server.notifications).to_string(),
        "sleep 1.5 # [hidden API_TOKEN]",
    );
}

#[test]
fn a_secret_that_two_polls_share_is_hidden_in_both() {
    let workspace = workspace();
    let mut server = workspace.mcp();
    let start = "const {sessionId} = await bash('. ./.env; printf \"is ${API_TOKEN:0:9}\"; read; printf ${API_TOKEN:9:10}; read; echo ${API_TOKEN:19}.; read', {background: true});
        return (await bash({sessionId, action: 'poll', waitMs: 30000})).output";
    let next = "await bash({sessionId: 'j1', action: 'write', input: '\\n'}); return (await bash({sessionId: 'j1', action: 'poll', waitMs: 30000})).output";
    let shown = [start, next, next].map(|code| server.run(code).unwrap());
    assert_eq!(
        shown,
        [
            "is [hidden API_TOKEN]",
            "[hidden API_TOKEN]",
            "[hidden API_TOKEN].\n"
        ]
    );
}

#[test]
fn a_secret_that_only_its_look_gives_away_is_hidden_across_polls_and_a_prompt_is_not() {
    let pieces = [
        ("token: Zq7vKx", "token: [hidden token]"),
        ("9Lm2Pw7Rt3Yb6N, password: ", "[hidden token], password: "),
        (
            "Nc0Qs5Jd8Hx4 ghp_7Rt3Yb6Nc0",
            "[hidden password] [hidden GITHUB_TOKEN]",
        ),
        (
            "Qs5Jd8Zq7vKx9Lm2PwHx4Vb1Tf pg://me:hunter2",
            "[hidden GITHUB_TOKEN] pg://me:[hidden PASSWORD]",
        ),
        (
            "more@db on http://localhost:3000",
            "[hidden PASSWORD]@db on http://localhost:3000",
        ),
        (" with the token again", " with the token again"),
    ];
    let lines: String = pieces.map(|(piece, _)| format!("{piece}\n")).concat();
    let workspace = Workspace::new().file("pieces", lines);
    let mut server = workspace.mcp();
    let script = r#"while read && IFS= read -r it <&3; do printf %s "$it"; done 3< pieces"#;
    server
        .run(&format!("await bash(`{script}`, {{background: true}})"))
        .unwrap();
    let next = "await bash({sessionId: 'j1', action: 'write', input: '\\n'});
        return (await bash({sessionId: 'j1', action: 'poll', waitMs: 30000})).output";
    for (_, expected) in pieces {
        assert_eq!(without_tags(&server.run(next).unwrap()), expected);
    }
}

#[test]
fn env_files_count_however_they_are_saved() {
    let wide: Vec<u8> = "\u{feff}WIDE_KEY=wide-value-1-of-16\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut workspace = Workspace::new()
        .file(".gitignore", "deploy\n.env*\n")
        .file(".env.local", "\u{feff}A_TOKEN=first-value-1-of-16\r\nexport dbPassword = 'has # and some space' # why\r\n# OLD_SECRET=older-value-1-of-16\r\n")
        .file("deploy/prod.env", "B_KEY=\"quo\\\"ted-value-of-16\"\nURL=postgres://me:pass-word-1-of-16@db/app\nC_KEY=bare-value-1-of-16 # why")
        .file("app/.env", wide)
        .file(".env", "MODE=not-a-secret-1\nWORD_TOKEN=changemeplease\nSHORT_KEY=a-1\nKEY_FILE=certs/a-1.pem\nTOKEN_URL=https://a.example/1\n")
        .file(".env.example", "D_TOKEN=your-token-here");
    workspace
        .env
        .push(("PGPASSWORD".into(), "from-the-env-1-of-16".into()));
    let hidden = json!([
        "first-value-1-of-16",
        "has # and some space",
        "older-value-1-of-16",
        "quo\"ted-value-of-16",
        "pass-word-1-of-16",
        "bare-value-1-of-16",
        "wide-value-1-of-16",
        "from-the-env-1-of-16"
    ]);
    let names = [
        "A_TOKEN",
        "dbPassword",
        "OLD_SECRET",
        "B_KEY",
        "URL",
        "C_KEY",
        "WIDE_KEY",
        "PGPASSWORD",
    ];
    let echo = |data| {
        workspace
            .request(json!({"code": "return data", "data": data}))
            .result()
    };
    assert_eq!(
        echo(hidden),
        json!(names.map(|name| format!("[hidden {name}]")))
    );
    let shown = json!([
        "not-a-secret-1",
        "changemeplease",
        "a-1",
        "certs/a-1.pem",
        "https://a.example/1",
        "your-token-here",
        "why"
    ]);
    assert_eq!(echo(shown.clone()), shown);
}

#[test]
fn a_secret_counts_from_when_it_is_made_and_after_its_file_has_gone() {
    let workspace = workspace();
    let made = workspace.cli(&[
        "run",
        "--mask-secrets",
        "--code",
        "console.log(await bash('echo NEW_KEY=new-$RANDOM-value | tee .env.new'))",
    ]);
    assert_has(made.stdout, "NEW_KEY=[hidden NEW_KEY]");
    assert_eq!(
        workspace
            .run("return bash('mv .env moved; cat moved')")
            .result(),
        "API_TOKEN=[hidden API_TOKEN]\n"
    );
}

#[test]
fn a_private_key_is_hidden_whole_or_in_part_and_code_about_keys_is_not() {
    let (begin, end) = (
        ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" "),
        "-----END RSA PRIVATE KEY-----",
    );
    let key = format!("{begin}\n{}\n{end}\n", KEY_LINES.join("\n"));
    let source = format!(
        "const BEGIN = '{begin}';\nthrow new UnsupportedOperationException();\nconst END = '{end}';\n"
    );
    let workspace = workspace()
        .file("../outside", &key)
        .file("certs/server.key", &key)
        .file("pem.js", &source);
    let shown = workspace.run("return read('../outside')");
    assert_eq!(without_tags(shown.text()), "[hidden PRIVATE_KEY]\n");
    assert_eq!(workspace.run("return read('pem.js')").result(), source);
    assert_hidden(
        workspace.run("return read('certs/server.key:3-3')").text(),
        KEY_LINES[1],
    );
    workspace.sh("rm -r certs");
    for code in [
        "JSON.stringify({key: await read('../outside')})",
        "(await read('../outside')).split('\\n').reverse()",
        "read('../outside:2-3')",
        "read({grep: /^[TU]/, path: '../outside'})",
        "bash('sed -n 2p ../outside')",
        "bash('head -3 ../outside')",
        "bash('tail -3 ../outside | cat -n')",
    ] {
        let report = workspace.run(code);
        for line in KEY_LINES {
            assert_hidden(report.text(), line);
        }
    }
}

#[test]
fn a_marker_is_refused_away_from_its_file_but_the_real_value_is_not() {
    let workspace = workspace();
    for code in [
        "write('other', data)",
        "write(data, '')",
        "edit({pattern: 'f($A)', to: data})",
        "bash('cat > .env', {input: data})",
        "$`echo ${data} > .env`",
    ] {
        let request = json!({"code": code, "data": "API_TOKEN=[hidden API_TOKEN]"});
        workspace
            .request(request)
            .fails("invalid_argument", "--no-mask-secrets");
    }
    workspace
        .run("await write('copy', await read('.env')); await write('a.css', 'p[hidden] {} /* [hidden key] */')")
        .result();
    assert_eq!(workspace.text("copy"), format!("API_TOKEN={SECRET}\n"));
}

#[test]
fn secrets_in_scripts_addresses_and_lists_count_and_settings_do_not() {
    let env = "F_TOKEN=\"${F_TOKEN:-made-up-0001-Zq7vKx9}\"\nexport H_ID=abc H_TOKEN=made-up-0002-Zq7vKx9\ndeclare -x B_TOKEN=\"made-up-0003-Zq7vKx9\"
        C_TOKEN: made-up-0004-Zq7vKx9\nexport\tG_TOKEN=made-up-0005-Zq7vKx9; export B=1\nJDBC_URL=jdbc:pg://db/x?user=me&password=made-up-0006-Zq7vKx9&a=b
        STORE=Name=a;AccountKey=made-up-0007-Zq7vKx9;End=b\nREPO=https://made-up-0008-Zq7vKx9Lm2Pw7Rt3@example.com/x\nAPI_KEYS=made-up-0009-Zq7vKx9,made-up-0010-Zq7vKx9
        CREDENTIALS={\"client_secret\": \"made-up-0011-Zq7vKx9\", \"type\": \"service_account\"}\nAUTH_HEADER=made-up-0012-Zq7vKx9Lm2Pw7Rt3
        AUTH_CALLBACK=http://localhost:3000\nJWT_TOKEN_EXPIRES_IN=86400000\nMAX_TOKENS=10000000\nSSL_KEY=certs/a.key\nA_KEY=$OPENAI_API_KEY
        AUTH_REGION=us-east-1\nPARTITION_KEY=customer_id\nWEBHOOK_URL=https://hooks.example.com/services/made-up\n";
    let workspace = workspace().file(".env", env).file("certs/a.key", "");
    let echo = |text: &str| {
        workspace
            .request(json!({"code": "return data", "data": text}))
            .result()
    };
    let secrets: String = (1..=12)
        .map(|n| format!("<made-up-{n:04}-Zq7vKx9Lm2Pw7Rt3>"))
        .collect();
    assert!(
        !echo(&secrets).to_string().contains("made-up"),
        "{}",
        echo(&secrets)
    );
    let settings = "http://localhost:3000 86400000 10000000 certs/a.key $OPENAI_API_KEY us-east-1 customer_id service_account https://… https://hooks.example.com";
    assert_eq!(echo(settings), settings);
}

#[test]
fn a_secret_is_hidden_as_other_programs_escape_it() {
    let workspace = workspace().file(".env", "DB_PASSWORD='made$up \"é\\one and more'\n");
    let code = r#"const t = await bash('. ./.env; printf %s "$DB_PASSWORD"');
        return [await bash('set -a; . ./.env; export -p | grep DB_; printf %q "$DB_PASSWORD"', {env: {LC_ALL: 'C.UTF-8'}}),
            JSON.stringify(t).replace('é', '\\u00e9'), `${new URLSearchParams({t})}`]"#;
    let report = workspace.run(code);
    assert_eq!(
        report.text().matches("[hidden DB_PASSWORD]").count(),
        4,
        "{}",
        report.text()
    );
}

#[test]
fn a_secret_that_was_never_kept_is_hidden_in_errors_diffs_and_history() {
    let workspace = Workspace::new();
    for code in [
        "edit(() => bash('echo NEW_TOKEN=made-$RANDOM-up > .env'), {verify: 'cat .en?; false'})",
        "edit(() => write('.env.local', 'NEW_TOKEN=' + Math.random()), {keep: false})",
    ] {
        assert_has(
            workspace.mcp().run(code).unwrap_or_else(|error| error),
            "NEW_TOKEN=[hidden NEW_TOKEN]",
        );
    }
    workspace
        .run(&format!("write('.env', 'API_TOKEN={SECRET}\\n')"))
        .result();
    workspace.run("bash('rm .env')").result();
    assert_hidden(&workspace.cli(&["history"]).stdout, SECRET);
    assert_has(
        workspace.cli(&["undo", "--dry-run"]).stderr,
        "+API_TOKEN=[hidden API_TOKEN]",
    );
}

#[test]
fn a_secret_that_someone_else_makes_while_a_program_waits_is_hidden() {
    let workspace = Workspace::new();
    let mut server = workspace.mcp();
    server.run("'the first search is over'").unwrap();
    let id = server.begin(json!({"code": "
        while (!(await read('.')).includes('app.log')) await new Promise(done => setTimeout(done, 100));
        return read('app.log')"}));
    std::thread::sleep(std::time::Duration::from_millis(50));
    workspace.put("service/.env", format!("API_TOKEN={SECRET}\n"));
    std::thread::sleep(std::time::Duration::from_millis(100));
    workspace.put("next.log", format!("sent {SECRET}"));
    workspace.sh("mv next.log app.log");
    assert_eq!(server.finish(id).unwrap(), "sent [hidden API_TOKEN]");
}

#[test]
fn a_value_is_masked_in_a_quote_that_leaves_out_its_name() {
    for value in [
        "Yt4nBv8Qw1Zx5Kc9Jm3L",
        "q7Zx4Kc9Jm",
        "9f8a3c1e7b2d4f6a0c5e8b1d3f7a9c2e",
    ] {
        // The value is on line 3, and the line with `x` is just near enough for a diff to show it.
        for text in [
            "env:\n- name: API_TOKEN\n  value: VALUE\na: 1\nb: 1\nx: 1\n",
            "db:\n  password: >-\n    VALUE\na: 1\nb: 1\nx: 1\n",
            "variable \"db_password\" {\n  type = string\n  default = \"VALUE\"\n}\n\n# x: 1\n",
            "[db]\npassword = \"\"\"\nVALUE\n\"\"\"\n\n# x: 1\n",
        ] {
            let workspace = Workspace::new().file("d/settings", text.replace("VALUE", value));
            for code in [
                "read({grep: /./})",
                "read({grep: 'x: 1', context: 3})",
                "read('d/settings', 3, 1)",
                "bash('sed -n 3p d/settings')",
                "bash('cd d && sed -n 3p settings')",
                "bash('sed -n 3p settings', {cwd: 'd'})",
                "const {sessionId} = await bash('sed -n 3p d/settings', {background: true});
                return bash({sessionId, action: 'poll', until: 'exit', cursor: 0})",
                "bash('sed s/x:/y:/ d/s* | diff -u --color=always - $PWD/d/s* --label a --label b/top/d/settings | cat')",
                "bash('grep -rn -B3 \"x: 1\" .')",
                "edit(() => edit('d/settings', 'x: 1', 'x: 2'), {keep: false})",
            ] {
                let report = workspace.run(code);
                assert_hidden(&report.to_string(), value);
                assert_has(report.text(), "[hidden ");
            }
            workspace.run("edit('d/settings', 'x: 1', 'x: 2')").result();
            workspace.sh("rm d/settings");
            let diff = workspace.cli(&["diff", "--mask-secrets"]).stdout;
            assert_hidden(&diff, value);
            assert_has(diff, "[hidden ");
        }
    }
}

#[test]
fn a_marker_that_has_lost_its_tag_does_not_overwrite_its_secret() {
    let one = "password: Yt4nBv8Qw1Zx5Kc9Jm3L\n";
    let two = format!("{one}password: Zq7vKx9Lm2Pw7Rt3Yb6N\n");
    let workspace = Workspace::new().file("one", one).file("two", &two);
    let write = |path| format!("write('{path}', 'password: [hidden password]\\nport: 2\\n')");
    workspace.run(&write("one")).result();
    assert_eq!(workspace.text("one"), format!("{one}port: 2\n"));
    workspace
        .run(&write("two"))
        .fails("invalid_argument", "tag");
    assert_eq!(workspace.text("two"), two);
}

#[test]
fn a_name_in_code_is_not_taken_for_the_short_value_of_a_variable() {
    let code = "const JWT_SECRET = secret;\nuse({DB_PASSWORD: postgres.password});\n";
    let workspace = Workspace::new()
        .file(".env", "JWT_SECRET=secret\nDB_PASSWORD=postgres\n")
        .file("a.js", code)
        .file("a.sh", "JWT_SECRET=secret; echo DB_PASSWORD=postgres.\n");
    assert_eq!(workspace.run("read('a.js')").result(), code);
    assert_eq!(
        workspace.run("read('a.sh')").result(),
        "JWT_SECRET=[hidden JWT_SECRET]; echo DB_PASSWORD=[hidden DB_PASSWORD].\n"
    );
}

#[test]
fn an_example_of_a_password_is_not_masked_in_other_files() {
    let workspace = Workspace::new()
        .file("a.yml", "password: abcd1234\nid: q7Zx4Kc9Jm\n")
        .file("b.yml", "instance: i-abcd1234\n");
    let shown = workspace.run("read(['a.yml', 'b.yml'])").result();
    assert_has(shown[0].to_string(), "password: [hidden ");
    assert_eq!(shown[1], "instance: i-abcd1234\n");
}
