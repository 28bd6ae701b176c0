//! Deciding what is unsure, and the names that stand in strings, arguments and markup.

use serde_json::json;

use super::marked::assert_renames;
use crate::{
    prerequisites::needs_program,
    support::{Workspace, assert_has},
};

const CART: &str = "class Cart:\n    def total(self):\n        return 1\n";

/// Returns a workspace in which renames go by syntax.
pub fn without_server() -> Workspace {
    Workspace::new().config(json!({"languageServers": false}))
}

/// Returns a workspace without a server, and one with ty if that is installed.
pub fn python_workspaces() -> Vec<Workspace> {
    let served = needs_program("ty").map(|()| Workspace::new());
    [without_server()].into_iter().chain(served).collect()
}

#[test]
fn the_retry_decides_by_group() {
    let uses = |names: [&str; 3]| {
        let [cart, own, made] = names;
        format!("def test(self, cart, make):\n    self.cart.{own}()\n    make('a').{made}()\n")
            + &format!("    cart.{cart}()\n").repeat(300)
    };
    for workspace in python_workspaces() {
        let workspace = workspace
            .file("c.py", CART)
            .file("t.py", uses(["total"; 3]));
        let rename = |unsure: &str| {
            workspace.run(&format!(
                "await edit({{rename: 'Cart.total', to: 'sum', unsure: {unsure}}})"
            ))
        };
        rename("undefined")
            .fails("ambiguous", "\"cart\" (300) t.py:4: cart.total()")
            .fails("ambiguous", "\"make('a')\" (1)")
            .fails("ambiguous", "\"self.cart\" (1)");
        rename("['crat']").fails("invalid_argument", "\"crat\", which is no group");
        rename("'cart'").fails("invalid_argument", "an array");
        assert_eq!(workspace.text("c.py"), CART);
        for (unsure, names) in [
            ("'rename'", ["sum"; 3]),
            ("'leave'", ["total"; 3]),
            ("['cart', \"make('a')\"]", ["sum", "total", "sum"]),
        ] {
            rename(unsure).result();
            assert_eq!(workspace.text("t.py"), uses(names));
            assert_has(workspace.text("c.py"), "def sum");
            workspace.run("await undo()").result();
        }
    }
}

#[test]
fn messages_stay_short_however_much_there_is() {
    let workspace = without_server().file("c.py", CART);
    for index in 0..60 {
        let name = format!("{}_{index}", "a_rather_long_name".repeat(2));
        let comment = format!("# The total, {}Cart.total\n", "word ".repeat(40));
        let code = format!("{comment}Cart.total(None)\n{name}.total()\n# subtotal or total\n");
        workspace.put(&format!("some/deep/folder/{name}.py"), code);
    }
    let code = "
        const options = {rename: 'Cart.total', to: 'sum'};
        const error = await edit(options).catch(error => error);
        const receipt = await edit({...options, unsure: error.groups.slice(30).map(it => it.name)});
        return [error.message, receipt]";
    let messages = workspace.run(code).result();
    for message in messages.as_array().unwrap() {
        assert!(message.as_str().unwrap().len() <= 1500, "{message}");
    }
    let receipt = messages[1].as_str().unwrap();
    assert_has(receipt, "left 30 unsure");
    assert_has(receipt, "left 180 in comments");
    assert_has(receipt, "word Cart.total");
    assert!(!receipt.contains("subtotal"), "{receipt}");
}

/// Python itself says whether the program still runs.
#[test]
fn names_in_lists_and_arguments_are_code() {
    let shop = "from dataclasses import dataclass, field, replace
from unittest.mock import patch
__all__ = ['Book', 'Box']
__all__ += ['greet']
def greet(title='greet'): return title
@dataclass
class Book:
    title: str
    notes: dict = field(default_factory=dict)
class Box:
    __slots__ = ('size', 'title')
    def __init__(self, size): self.size = size; self.title = getattr(self, 'size')
class Bag:
    __slots__ = ['size']
    def __init__(self, size): self.size = size
";
    let main = "from shop import *
import shop
from unittest.mock import patch
match Book(title='x'):
    case Book(title=found): print(found, greet(title='y'), {'title': 1})
print(len(Box(size=2).__slots__))
with patch('shop.greet', 1), patch.object(shop, 'greet', 2):
    print(shop.greet, shop.Bag(size=1).__slots__)
";
    for workspace in python_workspaces() {
        let workspace = workspace.file("shop.py", shop).file("main.py", main);
        let printed = workspace.sh("python3 -B main.py");
        for (old, new) in [
            ("greet", "hail"),
            ("Book.title", "label"),
            ("Box.size", "width"),
        ] {
            let code = format!("await edit({{rename: '{old}', to: '{new}'}})");
            workspace.run(&code).result();
            assert_eq!(workspace.sh("python3 -B main.py"), printed, "{old}");
        }
        workspace.put(
            "more.py",
            "import dataclasses\ndataclasses.replace(b, label='z')\n",
        );
        workspace
            .run("await edit({rename: 'Book.label', to: 'name'})")
            .fails("ambiguous", "\"dataclasses.replace\" (1)");
    }
}

#[test]
fn a_template_is_unsure_but_its_text_is_not() {
    let vue = r#"<template>
  <!-- {{ total }} --><p class="total" v-if="«total» > 1">total: {{ «total» }}</p>
  <Row :total="«total»" :«total→total="sum"» :class="{ «total→total: sum» }" />
</template>
<script setup>
const «total» = 1
</script>
<style>.total { width: v-bind(«total») }</style>
"#;
    let svelte = r#"<script>let «total» = 1</script>
{#if «total» < 2}<b title="total {«total»}">total</b>{/if}
<Row «{total}→total={sum}» bind:«total→total={sum}» total={[«total», 1]}
  on:click={() => «total»++} />
"#;
    let mark = regex::Regex::new("«([^»→]*)(?:→([^»]*))?»").unwrap();
    for (path, marked) in [("a.vue", vue), ("a.svelte", svelte)] {
        let other = "<script>let total = 2</script>\n<p>{{ total }}</p>\n";
        let workspace = without_server()
            .file(path, &*mark.replace_all(marked, "$1"))
            .file("other.vue", other);
        let options = format!("rename: 'total', path: '{path}', to: 'sum'");
        workspace
            .run(&format!("await edit({{{options}}})"))
            .fails("ambiguous", &format!("unsure:[\"{path}\"]"));
        workspace
            .run(&format!("await edit({{{options}, unsure: 'rename'}})"))
            .result();
        let renamed = mark.replace_all(marked, |found: &regex::Captures<'_>| {
            found.get(2).map_or("sum", |it| it.as_str()).to_owned()
        });
        assert_eq!(workspace.text(path), renamed);
        assert_eq!(workspace.text("other.vue"), other);
    }
}

#[test]
fn a_public_java_class_takes_its_file_along() {
    let camera = "package a;\npublic class Camera { public Camera() {} }\n";
    let workspace = without_server()
        .file("a/Camera.java", camera)
        .file("a/Taken.java", "")
        .file(
            "b/Use.java",
            "package b;\nimport a.Camera;\nclass Use { Camera c; }\n",
        );
    let rename = |to: &str| workspace.run(&format!("await edit({{rename: 'Camera', to: '{to}'}})"));
    rename("Taken").fails("conflict", "a/Taken.java exists");
    rename("int").fails("invalid_argument", "Choose another name");
    assert_eq!(workspace.sh("ls a"), "Camera.java\nTaken.java\n");
    rename("Lens").result();
    assert_eq!(workspace.sh("ls a"), "Lens.java\nTaken.java\n");
    assert_eq!(
        workspace.text("a/Lens.java"),
        camera.replace("Camera", "Lens")
    );
    assert_has(
        workspace.text("b/Use.java"),
        "import a.Lens;\nclass Use { Lens c; }",
    );
    workspace.run("await undo()").result();
    assert_eq!(workspace.text("a/Camera.java"), camera);
}

#[test]
fn namesakes_are_told_apart_by_scopes_and_imports() {
    let cases: &[(&str, &[(&str, &str)])] = &[
        (
            "tick",
            &[
                (
                    "a/lib.ts",
                    "export function «tick»() {}\nfunction f() { function tick() {} tick() }\n",
                ),
                ("a/index.ts", "export {«tick»} from './lib.js';\n"),
                ("b/lib.ts", "export const tick = 1;\n"),
                ("use.ts", "import {«tick»} from './a';\n«tick»();\n"),
                ("b/use.ts", "import {tick} from './lib';\ntick;\n"),
                ("own.ts", "const tick = () => 1;\ntick();\n"),
                ("clock.ts", "class Clock { tick() { this.tick() } }\n"),
                ("m.c", "#define GO tick()\n"),
            ],
        ),
        (
            "main",
            &[
                ("a.py", "def «main»(): pass\n«main»()\n"),
                ("b.py", "def main(): pass\nmain()\n"),
                ("c.py", "import a, b\nfrom b import main\na.«main»(b.main, main)\n"),
                ("d.py", "try:\n    from a import «main»\nexcept E:\n    ¿def main(): pass\n"),
            ],
        ),
        (
            "init",
            &[
                ("a.c", "void «init»(void) {}\n"),
                ("b.c", "static void init(void) {}\nvoid f() { init(); }\n"),
                ("c.c", "void g() { «init»(); }\n"),
            ],
        ),
        (
            "Task.run",
            &[(
                "a.py",
                "class Base:\n    ¿def run(self): pass\nclass Task(Base):\n    def «run»(self): pass
class Slow(Task):\n    def «run»(self): super().«run»()
class Engine:\n    def run(self): self.run()\n",
            )],
        ),
        (
            "Door.size",
            &[(
                "a.ts",
                "class Door {
  constructor(private «size»: number) { f(«size», {«size→size: go»}) }
  twice() { return this.«size» + this['«size»'] }
}
type Narrow = Omit<Door, 'x' | '«size»'>;
¿jest.spyOn(door, 'size');
f('size');
",
            )],
        ),
    ];
    for (symbol, files) in cases {
        assert_renames(&without_server(), symbol, "go", files);
    }
}

#[test]
fn what_may_override_a_library_waits_for_a_decision() {
    let java = "class A extends Thread {\n  @Override\n  public void run() {}\n}\n";
    let mut cases = vec![(without_server().file("A.java", java), "a library's run")];
    if needs_program("ty").is_some() {
        let python = "from missing import View\nclass A(View):\n    def run(self): pass\n";
        cases.push((Workspace::new().file("a.py", python), "a run of View"));
    }
    for (workspace, says) in cases {
        workspace
            .run("await edit({rename: 'A.run', to: 'go'})")
            .fails("ambiguous", says);
        workspace
            .run("await edit({rename: 'A.run', to: 'go', unsure: 'leave'})")
            .result();
    }
}

#[test]
fn a_key_that_is_destructured_may_come_from_the_module() {
    let user = "¿import('./l.mjs').then(({g}) => g());
¿const [{g}] = await Promise.all([import('./l.mjs')]);
¿{ const {g: k} = await load(); k({g}) }\ng();\n";
    let files = [("l.mjs", "export function «g»() {}\n"), ("m.mjs", user)];
    assert_renames(&without_server(), "g", "h", &files);
    let files = [
        ("l.mjs", "function «g»() {}\n"),
        ("m.mjs", &user.replace('¿', "")),
    ];
    assert_renames(&without_server(), "g", "h", &files);
}

#[test]
fn only_a_base_outside_the_workspace_is_doubted() {
    let python = "import abc, base, threading
class Direct(threading.Thread):\n    def run(self): pass
class Far(base.Worker):\n    def start(self): pass
class Near(base.Plain, abc.ABC):\n    def step(self): pass\n";
    let base =
        "import threading\nclass Worker(threading.Thread): pass\nclass Plain: pass\nx = {}\n";
    let workspace = without_server()
        .file("a.py", python)
        .file("base.py", base)
        .file("a.js", "class A { toString() {} }\n");
    let rename = |old: &str| workspace.run(&format!("await edit({{rename: '{old}', to: 'go'}})"));
    rename("Direct.run").fails("ambiguous", "a run of Thread");
    rename("Far.start").fails("ambiguous", "a start of Thread");
    rename("A.toString").fails("ambiguous", "by JavaScript itself");
    rename("Near.step").result();
}

#[test]
fn a_comment_does_not_hide_the_bases_of_the_class_after_it() {
    let both = "import {Door} from './a';\nimport {Opens} from 'library';
/** This class ties the two. */\nexport class Gate extends Door implements Opens {}\n";
    let workspace = without_server()
        .file("a.ts", "export class Door { open() {} }\n")
        .file("b.ts", both);
    let report = workspace.run("await edit({rename: 'Door.open', to: 'swing'})");
    report.fails("ambiguous", "of Opens");
}

#[test]
fn an_underscore_must_not_hide_a_name_from_its_uses() {
    let library = "def starred(): pass\ndef passed(): pass\ndef named(): pass
class A:\n    def outer(self): self.inner()\n    def inner(self): pass\nA.outer(A())\n";
    let main = "from lib import *\nfrom lib import named\nfrom hub import passed
starred(); named(); passed()\n";
    for workspace in python_workspaces() {
        let workspace = workspace
            .file("lib.py", library)
            .file("hub.py", "from lib import *\n")
            .file("main.py", main);
        let rename = |old: &str, new: &str| {
            workspace.run(&format!(
                "await edit({{rename: '{old}', to: '{new}', unsure: 'rename'}})"
            ))
        };
        rename("starred", "_starred").fails("conflict", "main.py:4:");
        rename("passed", "_passed").fails("conflict", "main.py:3:");
        rename("A.outer", "__outer").fails("conflict", "lib.py:7:");
        rename("named", "_named").result();
        rename("A.inner", "__inner").result();
        assert_eq!(workspace.sh("python3 -B main.py && echo ran"), "ran\n");
    }
}

#[test]
fn a_template_may_spell_a_name_with_hyphens() {
    let vue = |[button, directive, card]: [&str; 3], [tag, attribute, card_tag]: [&str; 3]| {
        format!(
            "<script setup>\nconst {button} = 1\nconst {directive} = 2\nconst {card} = 3
const Input = 4\n</script>\n<template><{tag} class=\"my-btn\">my-btn</{tag}><my-btn-group/>
<input {attribute}.lazy=\"1\"/><{card_tag}/></template>\n"
        )
    };
    let before = vue(["MyBtn", "vFocus", "Card"], ["my-btn", "v-focus", "card"]);
    let workspace = without_server().file("a.vue", before);
    let rename = |old: &str, new: &str, unsure: &str| {
        workspace.run(&format!(
            "await edit({{rename: '{old}', to: '{new}', unsure: {unsure}}})"
        ))
    };
    rename("vFocus", "focus", "'rename'").fails("conflict", "such as vName");
    for (old, new) in [
        ("MyBtn", "OkBtn"),
        ("vFocus", "vAutoFocus"),
        ("Card", "Table"),
    ] {
        rename(old, new, "undefined").fails("ambiguous", "a.vue");
        rename(old, new, "'rename'").result();
    }
    let after = vue(
        ["OkBtn", "vAutoFocus", "Table"],
        ["ok-btn", "v-auto-focus", "Table"],
    );
    assert_eq!(workspace.text("a.vue"), after);
    rename("Input", "Field", "undefined").result();
}

#[test]
fn a_string_that_reaches_a_member_is_code() {
    let colors = "from enum import Enum\nclass C(Enum):\n    «RED» = 1
print(C['«RED»'], {'RED': 1}['RED'])\n";
    let fields = "import operator\nclass A:\n    def __init__(self): self.«x» = 1
¿operator.methodcaller('x', 'x')\n¿operator.attrgetter('y', 'b.x')
¿'{0.x} {{0.x}} x {x}'.format(A(), x=1)\n";
    for workspace in python_workspaces() {
        assert_renames(&workspace, "C.RED", "ROSE", &[("c.py", colors)]);
        assert_renames(&workspace, "A.x", "z", &[("a.py", fields)]);
    }
    let script = "class A { «f»() { Reflect.has(this, '«f»') } }\n¿Reflect.get(a, 'f');
¿Object.hasOwn(a, 'f');\n¿a.hasOwnProperty('f');\nmap.get(a, 'f');\n";
    assert_renames(&without_server(), "A.f", "k", &[("a.js", script)]);
}

#[test]
fn a_name_in_a_list_is_unsure_where_members_are_reached_by_variable() {
    let python = "from cart import Cart\nfor name in ['total']: print(getattr(Cart(), name)())\n";
    let javascript = "class Bag { size() { return 1 } }
for (const name of ['size']) console.log(new Bag()[name]());\n";
    for workspace in python_workspaces() {
        let workspace = workspace
            .file("cart.py", CART)
            .file("main.py", python)
            .file("labels.py", "COLUMNS = ['total']\n")
            .file("bag.js", javascript);
        for old in ["Cart.total", "Bag.size"] {
            let call = |more| format!("await edit({{rename: '{old}', to: 'sum'{more}}})");
            workspace.run(&call("")).fails("ambiguous", "unsure");
            workspace.run(&call(", unsure: 'rename'")).result();
        }
        assert_eq!(workspace.sh("python3 -B main.py"), "1\n");
        assert_eq!(workspace.text("bag.js"), javascript.replace("size", "sum"));
        assert_eq!(workspace.text("labels.py"), "COLUMNS = ['total']\n");
    }
}

#[test]
fn a_line_can_be_picked_out_of_a_mixed_group() {
    let uses = "def f(x):\n    x.total()\ndef g(x):\n    x.total()\n";
    let workspace = without_server().file("cart.py", CART).file("use.py", uses);
    let call = |line| {
        format!("await edit({{rename: 'Cart.total', to: 'sum', unsure: ['use.py:{line}']}})")
    };
    workspace
        .run(&call(3))
        .fails("invalid_argument", "use.py:3");
    workspace.run(&call(2)).result();
    assert_eq!(workspace.text("use.py"), uses.replacen("total", "sum", 1));
}
