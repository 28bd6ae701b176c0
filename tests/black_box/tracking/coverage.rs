//! Which paths are covered: ignored files, installed packages, and everything but caches.

use serde_json::json;

use super::scenes::{changed, goes_both_ways, in_both, prepared, script};
use crate::{
    support::assert_has,
    tree::{history, succeeds, tree, undo},
};

const IGNORING: &str = "printf 'build/\\n*.db*\\n.env\\n' > .gitignore; mkdir build; echo 1 | tee a .env x.db y.db build/out build/two";

#[test]
fn ignored_files_are_listed_and_come_back_with_their_times() {
    in_both(
        &format!("{IGNORING}; touch -d 2001-01-01 .env x.db"),
        |workspace| {
            goes_both_ways(
                &workspace,
                "rm .env; echo 2 | tee x.db new.db",
                "-.env +new.db ~x.db",
            );
            assert_eq!(workspace.sh("find .env x.db -newermt 2002-01-01"), "");
            goes_both_ways(
                &workspace,
                "git init -q; git clean -qfdX; rm -rf .git",
                "-.env -build/out -build/two -x.db -y.db",
            );
        },
    );
}

#[test]
fn an_ignored_folder_is_one_item_in_the_text_and_in_history() {
    in_both(IGNORING, |workspace| {
        let report = script(
            &workspace,
            "rm build/out; echo 2 | tee build/two build/new a",
        );
        assert_eq!(
            report.text(),
            "done\nchanged: a (+1 -1), build/ (1 created 1 modified 1 removed)"
        );
        assert_eq!(history(&workspace)[0]["files"], json!(["a", "build/"]));
        let report = workspace.run("await edit({path: 'build', remove: true}); await edit({path: 'a', remove: true}); return 0");
        assert_eq!(report.text(), "0\nsaved: a (removed), build/ (2 removed)");
        assert_eq!(report["saved"], json!(["a", "build/new", "build/two"]));
    });
}

#[test]
fn rules_come_from_the_repository_above_and_stop_at_one_below() {
    let setup = "git init -q ..; echo logs > ../.gitignore; echo tmp > ../.git/info/exclude; git init -q sub";
    in_both(setup, |workspace| {
        script(
            &workspace,
            "mkdir logs tmp sub/logs; touch logs/a tmp/b sub/logs/c",
        );
        assert_eq!(
            history(&workspace)[0]["files"],
            json!(["logs/", "sub/logs/c", "tmp/"])
        );
        workspace.put("../.gitignore", "ws/\n");
        script(&workspace, "mkdir d; touch d/e");
        assert_eq!(history(&workspace)[0]["files"], json!(["d/e"]));
    });
}

#[test]
fn an_ignored_file_that_has_changed_since_is_left_with_what_belongs_to_it() {
    in_both(IGNORING, |workspace| {
        let before = tree(&workspace.root);
        workspace.run("write('earlier', '')").result();
        let id = script(
            &workspace,
            "echo 2 | tee a x.db y.db y.db-wal build/out build/two",
        )["id"]
            .clone();
        workspace.sh("echo 3 | tee y.db-wal build/two");
        let result = workspace.run("return undo()").result();
        assert_eq!(
            result,
            json!({"id": id, "files": ["a", "x.db"], "left": ["build/", "y.db", "y.db-wal"]})
        );
        assert_eq!(
            workspace.sh("cat a x.db y.db y.db-wal build/* | xargs"),
            "1 1 2 3 2 3\n"
        );
        assert_eq!(history(&workspace)[0]["state"], "partly_undone");
        assert_has(undo(&workspace), "removed earlier");
        succeeds(&workspace, &["undo", "--force", id.as_str().unwrap()]);
        assert_eq!(
            (tree(&workspace.root), &history(&workspace)[0]["state"]),
            (before, &json!("undone"))
        );
    });
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs what only Linux has")]
fn an_ignored_file_that_is_open_for_writing_is_left() {
    in_both(IGNORING, |workspace| {
        script(&workspace, "echo 2 | tee a x.db");
        let _server = std::fs::File::options()
            .write(true)
            .open(workspace.root.join("x.db"))
            .unwrap();
        assert_has(undo(&workspace), "left x.db");
        assert_eq!(workspace.sh("cat a x.db"), "1\n2\n");
    });
}

#[test]
fn a_bare_undo_takes_a_request_that_changed_only_ignored_files() {
    in_both(IGNORING, |workspace| {
        script(&workspace, "echo 2 > a");
        script(&workspace, "echo 2 > x.db");
        undo(&workspace);
        assert_eq!(workspace.sh("cat a x.db"), "2\n1\n");
    });
}

#[test]
fn caches_are_no_changes_the_first_time_or_later() {
    let setup = "touch pom.xml; mkdir node_modules p";
    in_both(setup, |workspace| {
        let workspace = workspace.config(json!({"caches": ["{tmp,temp}-*", "p/gen/**"]}));
        let folders =
            ".tagged/v cmake p/__pycache__ target/classes .next node_modules/.cache tmp-1 p/gen";
        for value in ["1", "2"] {
            let fill = format!(
                "mkdir -p {folders}; touch .tagged/CACHEDIR.TAG cmake/CMakeCache.txt; for f in {folders}; do echo {value} > $f/f; done"
            );
            assert_eq!(script(&workspace, &fill).text(), "done");
        }
        assert_eq!(history(&workspace).len(), 0);
    });
}

#[test]
fn a_marker_does_not_make_a_cache_of_sources_or_packages() {
    let setup = "mkdir env repo src target; touch {.,env,repo}/CACHEDIR.TAG env/pyvenv.cfg src/{CMakeCache,CMakeLists}.txt; git init -q repo; echo 1 | tee {.,env,repo,src,target}/f";
    in_both(setup, |workspace| {
        goes_both_ways(
            &workspace,
            "rm {.,env,repo,src,target}/f",
            "-env/f -f -repo/f -src/f -target/f",
        );
        goes_both_ways(
            &workspace,
            "touch target/CACHEDIR.TAG; rm target/f",
            "+target/CACHEDIR.TAG -target/f",
        );
    });
}

#[test]
fn what_git_tracks_or_the_request_has_edited_is_covered_in_a_cache() {
    in_both(
        "mkdir c; echo 1 | tee c/{CACHEDIR.TAG,kept,edited}; git init -q; git add c/kept",
        |workspace| {
            goes_both_ways(&workspace, "echo 2 > c/kept", "~c/kept");
            // The index counts as it stood when the command began.
            goes_both_ways(
                &workspace,
                "git rm -q --cached c/kept; echo 2 > c/kept",
                "~c/kept",
            );
            let before = tree(&workspace.root);
            let report =
                workspace.run("await write('c/edited', '2'); await bash('echo 3 > c/edited')");
            assert_eq!(changed(&report), "~c/edited");
            undo(&workspace);
            assert_eq!(tree(&workspace.root), before);
        },
    );
}

#[test]
fn a_move_into_or_out_of_a_cache_is_moved_back() {
    in_both(
        "mkdir -p c/d; echo 1 | tee a c/{CACHEDIR.TAG,x,d/y}",
        |workspace| {
            goes_both_ways(&workspace, "mv c/x c/d .", "+d/y +x");
            goes_both_ways(&workspace, "mv a c", "-a");
            goes_both_ways(&workspace, "mv c other", "");
        },
    );
}

#[test]
fn a_bare_undo_stops_at_a_request_that_only_removed_a_cache() {
    in_both(
        "mkdir -p p/__pycache__; touch p/__pycache__/m.pyc",
        |workspace| {
            workspace.run("write('wanted', '')").result();
            script(&workspace, "rm -r p/__pycache__");
            let refusal = workspace.cli(&["undo"]);
            assert_eq!(refusal.status, Some(1));
            assert_has(refusal.stderr, "cache p/__pycache__");
            assert!(workspace.bytes("wanted").is_some());
        },
    );
}

#[test]
fn a_removed_cache_is_mentioned_only_if_it_is_the_only_change() {
    in_both(
        "mkdir -p {p,q}/__pycache__; touch {p,q}/__pycache__/m.pyc; echo 1 > a",
        |workspace| {
            script(&workspace, "rm -r p/__pycache__; echo 2 > a");
            assert_eq!(history(&workspace)[0]["files"], json!(["a"]));
            let said = undo(&workspace);
            assert!(!said.contains("__pycache__"), "{said}");
            assert_eq!(workspace.text("a"), "1\n");

            script(&workspace, "rm -r q/__pycache__");
            let listed = succeeds(&workspace, &["history"]);
            assert_has(listed, "q/__pycache__/ | removed");
            let said = succeeds(&workspace, &["undo", "--force"]);
            assert_has(said, "the cache q/__pycache__ was not put back");
        },
    );
}

#[test]
fn compiled_modules_go_with_the_package_that_an_undo_removes() {
    in_both("", |workspace| {
        script(
            &workspace,
            "mkdir -p p/__pycache__; touch p/m.py p/__pycache__/m.pyc",
        );
        undo(&workspace);
        assert!(tree(&workspace.root).is_empty());
    });
}

#[test]
fn an_upgrade_of_packages_is_undone() {
    let setup = "mkdir -p node_modules/d/target env; touch env/pyvenv.cfg node_modules/d/pom.xml; echo 1 | tee package.json node_modules/d/target/v env/v";
    in_both(setup, |workspace| {
        let upgrade = "rm -r node_modules/d; mkdir node_modules/e; echo 22 | tee package.json node_modules/e/v env/v";
        goes_both_ways(
            &workspace,
            upgrade,
            "~env/v -node_modules/d/pom.xml -node_modules/d/target/v +node_modules/e/v ~package.json",
        );
        assert_eq!(
            history(&workspace)[0]["files"],
            json!(["env/", "node_modules/", "package.json"])
        );
    });
}

#[test]
fn a_scan_leaves_very_many_packages_out_and_says_so() {
    let workspace = prepared(
        "scan",
        "mkdir -p node_modules/d; touch node_modules/d/{0..10000}; echo 1 > package.json",
    );
    assert_has(workspace.cli(&["doctor"]).stdout, "node_modules");
    assert_has(
        script(&workspace, "true").text(),
        "node_modules is too large",
    );
    assert!(history(&workspace).is_empty());
    script(&workspace, "mv node_modules old");
    undo(&workspace);
    assert_eq!(
        workspace.sh("ls; ls node_modules/d | wc -l"),
        "node_modules\npackage.json\n10001\n"
    );
    script(&workspace, "echo 2 > package.json; mkdir node_modules/e");
    assert_has(undo(&workspace), "install them again");
    assert_eq!(workspace.text("package.json"), "1\n");
}

#[test]
fn a_journal_inside_the_workspace_is_not_tracked() {
    in_both("echo 1 > a", |mut workspace| {
        workspace.env.push((
            "XDG_STATE_HOME".into(),
            workspace.root.join("state").display().to_string(),
        ));
        script(&workspace, "true");
        assert_eq!(changed(&script(&workspace, "echo 2 > a")), "~a");
        undo(&workspace);
        assert_eq!(workspace.text("a"), "1\n");
    });
}
