use serde_json::json;

use crate::{
    support::{Workspace, assert_has, seeds},
    tree::{history, tree},
};

#[test]
fn git_applies_the_diff_of_every_kind_of_change() {
    let program = r#"
        await edit("crlf", "b", "c"); await edit("wide", "h", "j"); await write("empty", "");
        await write('odd "name"\n é', "x"); await write("d/with space", "y\n");
        await edit({path: "tool", moveTo: "bin/tool"}); await edit({path: "link", remove: true});
        await write("link", "now a file"); await write("local://note", "unseen")"#;
    let [dry, real] = [(); 2].map(|()| {
        let workspace = Workspace::new()
            .file("crlf", "a\r\nb")
            .file("wide", b"\xFF\xFEh\0")
            .file("tool", "#!\n");
        workspace.sh("chmod 755 tool; ln -s crlf link");
        workspace
    });
    let (dry, before) = (dry.flags(&["--dry-run"]), tree(&real.root));
    let report = dry.run(program);
    assert_eq!((&report["saved"], tree(&dry.root)), (&json!([]), before));
    assert!(history(&dry).is_empty());
    dry.put("../diff", report["diff"].as_str().unwrap());
    dry.sh("git apply ../diff");
    real.run(program).result();
    assert_eq!(tree(&dry.root), tree(&real.root));
}

#[test]
fn git_applies_the_diff_of_a_long_file() {
    for seed in seeds(4) {
        let mut random = fastrand::Rng::with_seed(seed);
        let old: Vec<_> = (0..40_000).map(|line| format!("{line}\n")).collect();
        let mut new = old.clone();
        // The last change is longer than the part of a file that is compared at once.
        for most in [3; 40].into_iter().chain([20_000]) {
            let start = random.usize(..new.len() - most);
            let added = (0..random.usize(..most)).map(|line| format!("new {line}\n"));
            new.splice(start..start + random.usize(..most), added);
        }
        let workspace = Workspace::new()
            .file("f", old.concat())
            .file("g", new.concat())
            .flags(&["--dry-run"]);
        let report = workspace.run("write('f', await read('g'))");
        workspace.put("../diff", report["diff"].as_str().unwrap());
        workspace.sh("git apply ../diff");
        assert!(workspace.text("f") == new.concat(), "seed {seed}");
    }
}

#[test]
fn verify_is_skipped_and_bash_is_denied() {
    let workspace = Workspace::new().flags(&["--dry-run"]);
    let report = workspace.run(
        "await edit(async () => { await write('f', 'x') }, {verify: 'false'}); return read('f')",
    );
    assert_eq!(report.result(), "x");
    assert_has(report.text(), "was skipped");
    workspace.run("await bash('true')").fails("denied", "dry");
}

#[test]
fn git_applies_the_diff_of_a_folder_inside_a_repository() {
    let workspace = Workspace::new().file("f", "x\n").flags(&["--dry-run"]);
    workspace.sh("git init -q ..");
    workspace.put(
        "../diff",
        workspace.run("edit('f', 'x', 'y')")["diff"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(workspace.sh("git apply ../diff; cat f"), "y\n");
    let mut workspace = workspace.file("f", "x\n");
    workspace.flags.clear();
    assert_eq!(
        workspace
            .run("await edit({patch: await read('../diff')}); return read('f')")
            .result(),
        "y\n"
    );
}

#[test]
fn git_applies_a_binary_diff_in_a_sha256_repository() {
    let workspace = Workspace::new().file("f", "\0\x01").flags(&["--dry-run"]);
    workspace.sh("git init -q --object-format=sha256");
    let report = workspace.run("write('f', 'AAEC', 'base64'); write('g', 'AA==', 'base64')");
    workspace.put("../diff", report["diff"].as_str().unwrap());
    assert_eq!(workspace.sh("git apply ../diff; cat f g"), "\0\x01\x02\0");
}

#[test]
fn a_file_that_is_too_large_to_load_is_moved() {
    let workspace = Workspace::new()
        .file("d/small", "s\n")
        .flags(&["--dry-run"]);
    workspace.sh("echo first > d/big; truncate -s 65M d/big");
    let report = workspace.run(
        "await edit({path: 'd', moveTo: 'e'});
        const again = () => edit({path: 'e/big', moveTo: 'moved'});
        const {diff} = await edit(again, {keep: false});
        await edit(again); await write('d/big', 'new');
        const refusal = await edit('moved', 'first', 'x').catch(error => error.code);
        return [await read('moved', 1, 1), await read({glob: '*'}), refusal, diff.split('\\n')[0]]",
    );
    assert_eq!(
        report.result(),
        json!([
            "first\n",
            ["d/big", "e/small", "moved"],
            "too_large",
            "diff --git a/e/big b/moved"
        ])
    );
    workspace.put("../diff", report["diff"].as_str().unwrap());
    assert_eq!(
        workspace.sh("git apply ../diff; cat d/big e/small; head -1 moved; wc -c < moved"),
        format!("news\nfirst\n{}\n", 65 << 20)
    );
}

#[test]
fn a_large_file_may_take_the_place_of_a_removed_one() {
    let workspace = Workspace::new().file("a", "a\n").flags(&["--dry-run"]);
    workspace.sh("truncate -s 65M big");
    let report = workspace
        .run("await edit({path: 'a', remove: true}); await edit({path: 'big', moveTo: 'a'})");
    workspace.put("../diff", report["diff"].as_str().unwrap());
    assert_eq!(
        workspace.sh("git apply ../diff; ls; wc -c < a"),
        format!("a\n{}\n", 65 << 20)
    );
}
