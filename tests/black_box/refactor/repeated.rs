//! Renames one after another in a server, which reuses the syntax trees of the earlier ones.

use std::fs;

use serde_json::json;

use super::unsure::without_server;
use crate::support::{assert_has, fixture, seeds};

/// Keywords among the new names change how a line parses.
const NEW_NAMES: [&str; 7] = [
    "q",
    "Zed",
    "größe",
    "a_much_longer_name",
    "type",
    "async",
    "end",
];
const RENAME: &str = "const outcome = await edit(data).catch(error => error.message);
    const refs = await read({refs: data.to}).catch(error => error.message);
    return JSON.stringify([outcome, refs])";

#[test]
fn a_server_renames_as_a_new_process_does() {
    let mut renamed = 0;
    for seed in seeds(1) {
        for entry in fs::read_dir(fixture("languages")).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap();
            let text = fs::read(&path).unwrap();
            let fresh = without_server().file(name, &text);
            let kept = without_server().file(name, &text);
            let mut server = kept.mcp();
            let outline = "return (await read('.', {outline: true})).items.map(it => it.name)";
            let names: Vec<String> = serde_json::from_value(fresh.run(outline).result()).unwrap();
            let mut random = fastrand::Rng::with_seed(seed + text.len() as u64);
            for new in random.choose_multiple(NEW_NAMES, 4) {
                let old = random.choice(&names);
                let data = json!({"rename": old, "to": new, "unsure": "rename"});
                let request = json!({"code": RENAME, "data": data});
                let expected = fresh.request(request.clone()).result();
                assert_has(server.call(request).unwrap(), expected.as_str().unwrap());
                assert_eq!(kept.text(name), fresh.text(name), "{data}");
            }
            renamed += usize::from(kept.bytes(name) != Some(text));
        }
    }
    assert!(renamed >= 10, "only {renamed} files were changed");
}

#[test]
fn a_change_between_two_calls_is_seen() {
    let workspace = without_server().file("a.py", "def load(): pass\n#load()\n");
    let mut server = workspace.mcp();
    server.run("await read({refs: 'load'})").unwrap();
    workspace.put("a.py", "def load(): pass\nload()#\n");
    server
        .run("await edit({rename: 'load', to: 'get'})")
        .unwrap();
    assert_eq!(workspace.text("a.py"), "def get(): pass\nget()#\n");
}

#[test]
fn a_name_that_breaks_a_parsed_file_is_refused() {
    let text = "def load(): pass\nload()\n";
    let workspace = without_server().file("a.py", text);
    let mut server = workspace.mcp();
    server.run("await read({refs: 'load'})").unwrap();
    let refusal = server.run("await edit({rename: 'load', to: 'lo$d'})");
    assert_has(refusal.unwrap_err(), "would no longer parse");
    assert_eq!(workspace.text("a.py"), text);
}
