//! With TypeScript 7's `tsc`.

use std::process::Command;

use super::marked::assert_renames;
use crate::{
    prerequisites::needs,
    support::{Workspace, assert_has},
};

fn workspace() -> Option<Workspace> {
    let is_recent = Command::new("tsc")
        .arg("--version")
        .output()
        .is_ok_and(|it| it.stdout.starts_with(b"Version 7"));
    needs(is_recent, "there is no tsc of TypeScript 7")
        .map(|()| Workspace::new().file("tsconfig.json", "{}"))
}

#[test]
fn interfaces_literals_and_shorthands_go_with_a_method() {
    let Some(workspace) = workspace() else { return };
    assert_renames(
        &workspace,
        "Door.open",
        "swing",
        &[
            (
                "a.ts",
                "export interface Opens { «open»(): void }
export class Door implements Opens { «open»() {} }
export class Gate extends Door { override «open»() { super.«open»() } }
export const fake: Opens = { «open»() {} };
export function open() {}
",
            ),
            (
                "b.ts",
                "import {Door, Opens, open} from './a';
function f(door: Door, some: Opens, what: any) {
  const {«open→swing: open»} = door;
  open(); some?.«open»(); window.open();
  ¿what.open();
  const other: Opens = {«open→swing: open»};
}
open();
",
            ),
        ],
    );
}

#[test]
fn what_may_stand_in_is_unsure() {
    let Some(workspace) = workspace() else { return };
    assert_renames(
        &workspace,
        "Door.open",
        "swing",
        &[(
            "a.ts",
            "export class Door { «open»() {} }
class Tin { open() {} }
¿interface Opens { open(): void }
¿const mock = { open() {} };
function f(x: Opens) { ¿x.open() }
new Tin().open();
",
        )],
    );
}

#[test]
fn a_function_passes_through_exports_but_not_keys() {
    let Some(workspace) = workspace() else { return };
    assert_renames(
        &workspace,
        "parse",
        "read",
        &[
            (
                "a.ts",
                "export function «parse»() {}\nexport const api = {«parse→parse: read»};\nexport const two = {parse: «parse»};\n",
            ),
            ("index.ts", "export {«parse», api, two} from './a';\n"),
            (
                "b.ts",
                "import * as all from './index';\nimport {«parse», api, two} from './index';
all.«parse»(); «parse»(); api.parse(); two.parse(); JSON.parse('');
{ const {«parse→read: parse»} = all; parse() }
",
            ),
        ],
    );
}

#[test]
fn a_move_mends_imports_of_it_and_in_it() {
    let Some(workspace) = workspace() else { return };
    let workspace = workspace
        .file("src/a.ts", "import {b} from '../b';\nexport const a = b;\n")
        .file("b.ts", "export const b = 1;\n")
        .file("c.ts", "import {a} from './src/a';\nexport const c = a;\n");
    let mut server = workspace.mcp();
    server
        .run("await edit({path: 'src/a.ts', moveTo: 'src/deep/a.ts', imports: true})")
        .unwrap();
    let receipt = server
        .run("await edit({path: 'src', moveTo: 'lib/core', imports: true})")
        .unwrap();
    assert!(!receipt.contains("check:"), "{receipt}");
    assert_has(workspace.text("lib/core/deep/a.ts"), "'../../../b'");
    assert_has(workspace.text("c.ts"), "'./lib/core/deep/a'");

    let before = workspace.sh("find . -type f | sort | xargs md5sum");
    let failing = "await edit(async () => { await edit({path: 'b.ts', moveTo: 'd.ts', imports: true}); throw 1 })";
    server.run(failing).unwrap_err();
    assert_has(
        server
            .run("await edit({path: 'b.ts', moveTo: 'c.ts', imports: true})")
            .unwrap_err(),
        "never overwrites",
    );
    assert_eq!(workspace.sh("find . -type f | sort | xargs md5sum"), before);
    assert_eq!(
        server
            .run("return (await read({diagnostics: true, path: '.'})).length")
            .unwrap(),
        "0"
    );
}

#[test]
fn a_method_of_a_literal_goes_with_its_interface() {
    let Some(workspace) = workspace() else { return };
    assert_renames(
        &workspace,
        "clock.now",
        "time",
        &[(
            "a.ts",
            "interface Clock { «now»: () => number }
export const clock: Clock = { «now»() { return Date.now() } };
clock.«now»();
",
        )],
    );
}

#[test]
fn a_class_that_only_fitted_by_its_shape_is_unsure() {
    let Some(workspace) = workspace() else { return };
    let text = "export class Door { open() {} }\nexport class Tin { open() {} }
class Jar { open() {} }\nconst old: string = 1;\n";
    let workspace = workspace.file("a.ts", text).file(
        "b.ts",
        "import {Door, Tin} from './a';\nexport const tin: Tin = new Door();\n",
    );
    let mut server = workspace.mcp();
    let mut rename = |unsure: &str| {
        server.run(&format!(
            "await edit({{rename: 'Door.open', to: 'swing', unsure: {unsure}}})"
        ))
    };
    let refusal = rename("undefined").unwrap_err();
    assert_has(&refusal, "\"Tin\" (1) a.ts:2");
    assert_has(
        &refusal,
        "1 new error if they are left, and none if they are renamed",
    );
    let refusal = rename("'leave'").unwrap_err();
    assert_has(&refusal, "unsure:\"rename\" avoids that");
    assert_has(&refusal, "b.ts:2: Property 'open' is missing");
    assert_eq!(workspace.text("a.ts"), text);
    rename("['Tin']").unwrap();
    assert_eq!(workspace.text("a.ts"), text.replacen("open", "swing", 2));
}

#[test]
fn a_shape_that_a_library_needs_is_kept() {
    let Some(workspace) = workspace() else { return };
    let text = "class Count { next() { return {value: 1, done: false as const} } }
export const count: Iterator<number> = new Count();\n";
    let workspace = workspace.file("a.ts", text);
    let mut server = workspace.mcp();
    let refusal = server.run("await edit({rename: 'Count.next', to: 'step'})");
    assert_has(refusal.unwrap_err(), "1 new error");
    assert_eq!(workspace.text("a.ts"), text);
    // The server must have forgotten the text that it tried.
    let errors = server.run("return (await read({diagnostics: true, path: '.'})).length");
    assert_eq!(errors.unwrap(), "0");
}

#[test]
fn errors_of_an_earlier_rename_excuse_no_new_ones() {
    let Some(workspace) = workspace() else { return };
    let class = "export class Count { next() { return {value: 1} } reset() {} }\n";
    let user = "import {Count} from './a';\nexport const it: Iterator<number> = new Count();\n";
    let broken = user.replace("<number>", "<string>");
    let workspace = workspace.file("a.ts", class).file("b.ts", broken);
    let mut server = workspace.mcp();
    for (old, new) in [("reset", "clear"), ("clear", "reset")] {
        let code = format!("await edit({{rename: 'Count.{old}', to: '{new}'}})");
        server.run(&code).unwrap();
    }
    workspace.put("b.ts", user);
    let refusal = server.run("await edit({rename: 'Count.next', to: 'step'})");
    assert_has(refusal.unwrap_err(), "b.ts:2: Property 'next' is missing");
    assert_eq!(workspace.text("a.ts"), class);
}

#[test]
fn a_move_mends_mocked_paths_and_components() {
    let Some(workspace) = workspace() else { return };
    let test = |path: &str, alias: &str| {
        format!(
            "import {{q}} from '{alias}';\ndeclare const jest: any, vi: any;\nq;
jest.mock('{path}', () => jest.requireActual(\"{path}.js\"));\nvi.mock('{alias}');
jest.mock('./dbx'); jest.mock('db'); console.log('./db');\n"
        )
    };
    let workspace = workspace
        .file(
            "tsconfig.json",
            r#"{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}"#,
        )
        .file("src/db.ts", "export const q = 1;\n")
        .file("src/__mocks__/db.ts", "export const q = 2;\n")
        .file("src/a.vue", "<script>import {q} from './db'</script>\n")
        .file("src/a.test.ts", test("./db", "@/db"));
    let mut server = workspace.mcp();
    let mut relocate = |from: &str, to: &str| {
        server.run(&format!(
            "await edit({{path: '{from}', moveTo: '{to}', imports: true}})"
        ))
    };
    let refusal = relocate("src/db.ts", "src/lib/db.ts").unwrap_err();
    assert_has(refusal, "Move that to src/lib/__mocks__/db.ts first");
    relocate("src/__mocks__/db.ts", "src/lib/__mocks__/db.ts").unwrap();
    relocate("src/db.ts", "src/lib/db.ts").unwrap();
    assert_eq!(
        workspace.text("src/a.test.ts"),
        test("./lib/db", "@/lib/db")
    );
    assert_has(workspace.text("src/a.vue"), "'./lib/db'");
    relocate("src/lib", "src/core").unwrap();
    assert_eq!(
        workspace.text("src/a.test.ts"),
        test("./core/db", "@/core/db")
    );
    relocate("src/a.test.ts", "test/a.test.ts").unwrap();
    assert_has(
        workspace.text("test/a.test.ts"),
        "jest.mock('../src/core/db',",
    );
}

#[test]
fn a_move_that_leaves_errors_needs_a_checkpoint() {
    let Some(workspace) = workspace() else { return };
    let workspace = workspace.file("a.ts", "export const a: number = 1;\n");
    let relocate = "edit({path: 'a.ts', moveTo: 'other/a.js', imports: true})";
    workspace.run(relocate).fails("conflict", "other/a.js:1:");
    assert_eq!(workspace.sh("ls"), "a.ts\ntsconfig.json\n");
    let report = workspace.run(&format!("await edit(async () => {{ await {relocate} }})"));
    assert_has(report.text(), "check: the move left 1 new error");
}

#[test]
fn a_destructured_variable_keeps_its_name() {
    let module = "export function «g»() { return 1 }\n";
    let cases: &[&[(&str, &str)]] = &[
        &[
            ("l.ts", module),
            (
                "m.ts",
                "import * as l from './l';\nconst {«g→h: g»} = l;\ng();\nconst o = {g};\no.g();\nexport {g};\n",
            ),
            ("n.ts", "import {g} from './m';\ng();\n"),
            (
                "o.ts",
                "import * as l from './l';\nconst g = l.«g», {«g»: k} = l;\ng();\n",
            ),
        ],
        &[
            ("l.mjs", module),
            (
                "m.mjs",
                "const [{«g→h: g»}] = await Promise.all([import('./l.mjs')]);\ng();\nexport {};\n",
            ),
        ],
        &[
            ("l.js", "function «g»() {}\nmodule.exports = {«g»};\n"),
            (
                "m.js",
                "const l = require('./l');\nconst {«g→h: g»} = l;\ng();\nmodule.exports = {g};\n",
            ),
            ("n.js", "const g = require('./l').«g»;\ng();\n"),
            ("o.js", "const {«g»} = require('./l');\n«g»();\n"),
        ],
        &[(
            "m.ts",
            "function «g»() {}\nfunction use() { return {«g→g: h»} }
export function f() { const {g} = use(); return g() }\n",
        )],
    ];
    for files in cases {
        let Some(workspace) = workspace() else { return };
        assert_renames(&workspace, "g", "h", files);
    }
}

#[test]
fn what_javascript_calls_waits_for_a_decision() {
    let Some(workspace) = workspace() else { return };
    let workspace = workspace.file("a.ts", "export class A { toJSON() { return 1 } }\n");
    workspace
        .run("await edit({rename: 'A.toJSON', to: 'plain'})")
        .fails("ambiguous", "by JavaScript itself");
    workspace
        .run("await edit({rename: 'A.toJSON', to: 'plain', unsure: 'leave'})")
        .result();
}

#[test]
fn a_key_that_is_destructured_by_an_assignment_is_unsure() {
    let Some(workspace) = workspace() else { return };
    let user = |key: &str| {
        format!(
            "import * as l from './l';\nlet g;\n({{{key}}} = l);\ng();
function f() {{ let g; ({{{key}}} = l); g() }}\n"
        )
    };
    let workspace = workspace
        .file("l.ts", "export function g() {}\n")
        .file("m.ts", user("g"));
    workspace
        .run("await edit({rename: 'g', to: 'h', path: 'l.ts', unsure: 'rename'})")
        .result();
    assert_eq!(workspace.text("m.ts"), user("h: g"));
}
