//! Git's state comes back by its meaning.

use serde_json::json;

use super::scenes::{COMMIT, IDENTITY, METHODS, git_state, in_both, prepared, script};
use crate::{
    changes::faults::at_every_step,
    prerequisites::needs,
    support::{Workspace, assert_has},
    tree::{history, succeeds, tree, undo},
};

fn repository(more: &str) -> String {
    format!("echo 1 > a; echo 1 > b; {COMMIT}; {IDENTITY}; git branch -M main; {more}")
}

const TOPIC: &str = "git switch -qc topic; echo t > a; git commit -qam topic; git switch -q main";
const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

/// Undo and redo each give git's own answers back, whatever is run `between`.
#[track_caller]
fn comes_back(workspace: &Workspace, command: &str, between: &str) {
    let state = || (git_state(workspace), tree(&workspace.root));
    let before = state();
    workspace
        .request(json!({"code": "await bash(data, {check: false})", "data": command}))
        .result();
    let after = state();
    assert_ne!(before, after, "{command}");
    for (verb, expected) in [("undo", &before), ("redo", &after), ("undo", &before)] {
        workspace.sh(between);
        succeeds(workspace, &[verb]);
        assert_eq!(&state(), expected, "{verb} of {command}");
    }
}

#[test]
fn what_a_command_dropped_comes_back_even_after_it_was_pruned() {
    let stashes = "for n in 1 2 3; do echo $n >> b; git stash -qm $n; done";
    in_both(
        &repository(&format!(
            "{TOPIC}; git tag -am note v1; {stashes}; echo staged > a; git add a; echo 1 > a"
        )),
        |workspace| {
            for command in [
                "git branch -qD topic; git tag -d v1",
                "git stash drop -q 'stash@{1}'",
                "git stash clear",
                "git reset -q --hard",
                "git commit -q --amend -m other",
                &format!("git branch -qD topic; {PRUNE}"),
            ] {
                comes_back(
                    &workspace,
                    command,
                    PRUNE
                        .replace("--all", "HEAD $(git branch --format='%(refname)')")
                        .as_str(),
                );
            }
        },
    );
}

#[test]
fn a_stash_that_holds_one_commit_twice_in_a_row_comes_back() {
    let stashes = "for n in o x a b; do echo $n > b; git tag $n $(git stash create $n); done
        git checkout -qf main; for n in o x a b a; do git stash store -m $n $n; done; git stash drop -q 'stash@{1}'";
    in_both(&repository(stashes), |workspace| {
        for command in ["git stash drop -q 'stash@{2}'", "git stash clear"] {
            comes_back(&workspace, command, ":");
        }
    });
}

#[test]
fn pruned_objects_come_back_wherever_the_journal_lies() {
    in_both(&repository(TOPIC), |mut workspace| {
        let state = workspace.base.path().join("e\u{301}:\"state");
        workspace
            .env
            .push(("XDG_STATE_HOME".into(), state.to_str().unwrap().into()));
        comes_back(&workspace, &format!("git branch -qD topic; {PRUNE}"), ":");
    });
}

#[test]
fn a_merge_or_a_rebase_in_progress_comes_and_goes() {
    in_both(
        &repository(&format!("{TOPIC}; echo m > a; git commit -qam main")),
        |workspace| {
            for (start, abort) in [
                ("git merge topic", "git merge --abort"),
                ("git rebase topic", "git rebase --abort"),
            ] {
                comes_back(&workspace, start, "git status");
                workspace.sh(&format!("! {start}"));
                comes_back(&workspace, abort, "git status");
                workspace.sh(abort);
            }
            let before = git_state(&workspace);
            workspace
                .run("edit(() => bash('git merge topic'))")
                .fails("command_failed", "put back");
            assert_eq!(git_state(&workspace), before);
        },
    );
}

#[test]
fn a_whole_repository_comes_and_goes() {
    in_both(
        &repository(&format!("{TOPIC}; echo 2 > b; git stash -q")),
        |workspace| {
            for command in [
                "rm -rf .git",
                "mv .git ../.git.bak",
                "rm -rf .git; git init -q",
                "rm -rf .git/objects/*",
                "git clone -q . copy",
                "git worktree add -q tree topic",
                "git config pull.rebase true",
            ] {
                comes_back(&workspace, command, ":");
                workspace.sh("rm -rf ../.git.bak");
            }
        },
    );
}

#[test]
fn every_way_of_storing_refs_and_the_index_works() {
    for (init, then) in [
        ("", "git pack-refs --all"),
        ("--object-format=sha256", ":"),
        (
            "",
            "git config core.splitIndex true; git update-index --split-index",
        ),
        ("", "git update-index --index-version 4"),
        ("--ref-format=reftable", ":"),
    ] {
        let is_known = Workspace::new().sh(&format!("git init -q {init} 2>&1 && echo known; true"))
            == "known\n";
        let Some(()) = needs(is_known, "a git that has reftables") else {
            continue;
        };
        in_both(
            &format!(
                "git init -q {init}; {}",
                repository(&format!("{TOPIC}; echo 2 > b; git stash -q; {then}"))
            ),
            |workspace| {
                comes_back(
                    &workspace,
                    "git stash pop -q; git rm -q a; git commit -qam next; git branch -qD topic; git switch -qc other",
                    "git status; git pack-refs --all",
                );
            },
        );
    }
}

#[test]
fn the_repository_that_holds_the_workspace_is_covered() {
    let linked = format!(
        "mkdir ../main; cd ../main; {}; rmdir ../ws; git worktree add -q ../ws",
        repository(":")
    );
    let package = format!(
        "touch f; cd ..; printf 'state\nconfig\n' > .gitignore; {}",
        repository(":")
    );
    for setup in [linked, package] {
        in_both(&setup, |workspace| {
            let state = || workspace.sh("git for-each-ref; git ls-files -s; git status -s");
            let before = state();
            assert_has(
                script(
                    &workspace,
                    "echo 2 > f; git add f; git commit -qm f; git tag v1",
                )
                .text(),
                "tag v1 (created",
            );
            undo(&workspace);
            assert_eq!(state(), before);
        });
    }
}

#[test]
fn only_what_the_request_changed_is_put_back() {
    in_both(&repository(":"), |workspace| {
        script(&workspace, "echo 2 > a; git add a; git branch ours");
        workspace.sh("echo 2 > b; git add b; git branch theirs; git gc -q");
        undo(&workspace);
        assert_eq!(
            workspace.sh("git status -s; git branch --format='%(refname:short)'"),
            "M  b\nmain\ntheirs\n"
        );

        script(&workspace, "git commit -qm ours");
        workspace.sh("git commit -q --allow-empty -m theirs");
        assert_has(workspace.cli(&["undo"]).stderr, "git's main changed since");
        assert_eq!(workspace.sh("git log -1 --format=%s"), "theirs\n");
    });
}

#[test]
fn a_fetch_is_listed_and_is_no_step_and_a_pushed_commit_is_mentioned() {
    in_both(
        &repository(
            "git clone -q --bare . ../remote; git remote add origin ../remote; touch -d 2020-01-01 a",
        ),
        |workspace| {
            assert_has(
                script(&workspace, "git status; git fetch -q; git gc -q").text(),
                "git: origin/",
            );
            assert_eq!(history(&workspace).len(), 0);
            script(
                &workspace,
                "git commit -q --allow-empty -m two; git push -q origin main",
            );
            assert_has(undo(&workspace), "the remote still has it");
            assert_eq!(
                workspace.sh("git log -1 --format=%s main; git log -1 --format=%s origin/main"),
                "start\ntwo\n"
            );
        },
    );
}

#[test]
fn restoring_refs_runs_no_hook() {
    in_both(&repository(":"), |workspace| {
        script(&workspace, "git branch topic");
        workspace.sh("printf '#!/bin/sh\ntouch %s/ran' \"$PWD\" > .git/hooks/reference-transaction; chmod +x .git/hooks/reference-transaction");
        undo(&workspace);
        assert_eq!(workspace.sh("git branch; ls | xargs"), "* main\na b\n");
    });
}

const WORK: &str =
    "echo 2 > a; mv data old; git commit -qam two; git branch -qD topic; git stash drop -q";

/// A repository that is made the same each time, so that its states can be compared.
fn same_each_time(method: &str) -> Workspace {
    let dates = [
        ("GIT_AUTHOR_DATE", "@1 +0000"),
        ("GIT_COMMITTER_DATE", "@1 +0000"),
    ];
    let exports: String = dates
        .iter()
        .map(|(name, value)| format!("export {name}='{value}'; "))
        .collect();
    let more = format!(
        "{TOPIC}; echo 2 > b; git stash -q; echo data > .git/info/exclude; mkdir data; echo 1 > data/f"
    );
    let mut workspace = prepared(method, &format!("{exports}{}", repository(&more)));
    workspace.env = dates
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    workspace
}

fn whole_state(workspace: &Workspace) -> String {
    format!("{}{:?}", git_state(workspace), tree(&workspace.root))
        .replace(workspace.root.to_str().unwrap(), "")
}

#[test]
fn a_checkpoint_with_git_ends_wholly_before_or_after_whatever_step_fails() {
    for (method, verify) in [(METHODS[0], "true"), ("scan", "false")] {
        let program = format!(
            "await edit(async () => {{ await write('n', '1'); await bash('{WORK}') }}, {{verify: '{verify}'}})"
        );
        let workspace = same_each_time(method);
        let before = whole_state(&workspace);
        workspace.run(&program);
        let after = whole_state(&workspace);
        at_every_step(
            || same_each_time(method),
            &["run", "--code", &program],
            |workspace, output, fault| {
                let now = whole_state(workspace);
                match output.status {
                    Some(0) => assert_eq!(now, after, "{method} {fault}"),
                    Some(_) => assert_eq!(now, before, "{method} {fault}: {}", output.stderr),
                    None => assert!(now == before || now == after, "{method} {fault}: {now}"),
                }
            },
        );
    }
}

#[test]
fn an_undo_or_a_redo_with_git_ends_wholly_before_or_after_whatever_step_fails() {
    let changed = |verbs: &[&str]| {
        let workspace = same_each_time(METHODS[0]);
        script(&workspace, WORK);
        for verb in verbs {
            succeeds(&workspace, &[verb]);
        }
        workspace
    };
    let before = whole_state(&changed(&["undo"]));
    let after = whole_state(&changed(&[]));
    for (earlier, verb) in [(&[][..], "undo"), (&["undo"], "redo")] {
        at_every_step(
            || changed(earlier),
            &[verb],
            |workspace, _, fault| {
                let is_undone = history(workspace)[0]["undone"] == true;
                assert_eq!(
                    &whole_state(workspace),
                    if is_undone { &before } else { &after },
                    "{verb} {fault}"
                );
            },
        );
    }
}

#[test]
fn scratch_files_that_git_has_written_again_do_not_stop_an_undo() {
    in_both(&repository(""), |workspace| {
        script(
            &workspace,
            "git checkout -qb f; echo 1 > n; git add n; git commit -qm feat; git reset -q HEAD
            git checkout -q main",
        );
        workspace.sh("echo 2 >> b; git commit -qam mine; echo 3 >> b; git stash -q");
        let scratch = || workspace.sh("cat .git/COMMIT_EDITMSG .git/ORIG_HEAD");
        let mine = scratch();
        for (verb, branches, state) in [("undo", "main\n", "undone"), ("redo", "f\nmain\n", "done")]
        {
            let answer = succeeds(&workspace, &[verb, "--json"]);
            assert!(!answer.contains(".git/"), "{answer}");
            assert_eq!(
                workspace.sh("git branch --format='%(refname:short)'"),
                branches
            );
            assert_eq!(history(&workspace)[0]["state"], state);
            assert_eq!(scratch(), mine);
        }
    });
}

#[test]
fn the_config_is_merged_by_key() {
    let setup = r#"git config old.a 1; git config old.b 2; git config --add old.b 3
        printf '# mine\n\n[Long "A b"] ; why\n\tline = one \\\n two # note\n' >> .git/config"#;
    for (ours, theirs) in [
        ("git config foo.a 1", "git config bar.b 2"),
        ("git config foo.a 1", "git config foo.b 2"),
        (
            "git config branch.x.remote o",
            "git config branch.X.remote o",
        ),
        ("git config old.a 5", "git config --add old.b 4"),
        ("git config --unset-all old.b", "git config old.a 5"),
        ("git config --rename-section old new", "git config z.z 1"),
        ("git config --unset 'long.A b.line'", "git config z.z 1"),
    ] {
        let settings = |workspace: &Workspace| workspace.sh("git config --local -lz | sort -z");
        let without_ours = prepared("off", &repository(&format!("{setup}; {theirs}")));
        in_both(&repository(setup), |workspace| {
            script(&workspace, ours);
            workspace.sh(theirs);
            let with_both = settings(&workspace);
            undo(&workspace);
            assert_eq!(settings(&workspace), settings(&without_ours), "{ours}");
            assert_has(workspace.text(".git/config"), "# mine\n");
            succeeds(&workspace, &["redo"]);
            assert_eq!(settings(&workspace), with_both, "{ours}");
        });
    }
}

#[test]
fn a_key_of_the_config_that_has_changed_again_is_a_conflict() {
    in_both(&repository(""), |workspace| {
        script(&workspace, "git config foo.a 1; git config bar.b 1");
        let plain = workspace.text(".git/config");
        workspace.sh("git config foo.a 2");
        let config = workspace.text(".git/config");
        let refusal = workspace.cli(&["undo"]).stderr;
        assert_has(&refusal, "at foo.a");
        assert_has(&refusal, "| a = 2");
        assert_eq!(workspace.text(".git/config"), config);

        // A redo of an undo that had nothing to merge is merged too.
        workspace.put(".git/config", plain);
        undo(&workspace);
        workspace.sh("git config baz.c 3");
        succeeds(&workspace, &["redo"]);
        assert_eq!(workspace.sh("git config foo.a; git config baz.c"), "1\n3\n");
    });
}

#[test]
fn a_branch_that_has_been_checked_out_since_is_not_deleted() {
    for (check_out, leave) in [
        ("git switch -q new", "git switch -q main"),
        (
            "git worktree add -q ../linked new",
            "git worktree remove ../linked",
        ),
        (
            "git switch -q new; git rebase -q --root --exec false 2> /dev/null || true",
            "git rebase --abort; git switch -q main",
        ),
    ] {
        let workspace = prepared("auto", &repository("true"));
        script(&workspace, "git branch new");
        workspace.sh(check_out);
        let before = git_state(&workspace);
        assert_has(
            workspace.cli(&["undo"]).stderr,
            "git's new, which has been checked out",
        );
        assert_eq!(git_state(&workspace), before);
        workspace.sh(leave);
        undo(&workspace);
        assert_eq!(workspace.sh("git branch"), "* main\n");
    }
    // These branches were checked out before the request made them.
    for setup in [
        format!("git init -q; {IDENTITY}"),
        repository("git switch -q --orphan new"),
    ] {
        let workspace = prepared("auto", &setup);
        let before = workspace.sh("git branch");
        script(
            &workspace,
            "git commit -q --allow-empty -m c; git branch copy",
        );
        undo(&workspace);
        assert_eq!(workspace.sh("git branch"), before);
    }
}

#[test]
fn a_new_repository_is_removed_unless_it_has_come_to_hold_other_work() {
    for method in ["auto", "scan"] {
        for create in ["git clone -q . n", "git worktree add -qb x n"] {
            let workspace = prepared(
                method,
                &repository("echo 1 > f; git add f; git commit -qm f"),
            );
            // The pause lets a watch read the files before the command has ended.
            script(&workspace, &format!("{create}; sleep 0.1"));
            script(&workspace, "git -C n switch -qc y");
            undo(&workspace);
            // A redo makes the repository too.
            for _ in 0..2 {
                workspace.sh("cd n; echo precious > f; git add f; echo 1 > f");
                assert_has(workspace.cli(&["undo"]).stderr, "index changed since");
                workspace.sh("cd n; git add f; git status -s; git gc -q");
                undo(&workspace);
                assert!(!workspace.root.join("n").exists(), "{method}: {create}");
                assert_has(workspace.cli(&["redo"]).stdout, "redid");
            }
        }
    }
}

#[test]
fn what_was_staged_in_a_removed_worktree_outlives_a_gc() {
    let workspace = prepared("auto", &repository("git worktree add -qb x n"));
    workspace.sh("cd n; echo precious > f; git add f; rm f");
    script(&workspace, "git worktree remove --force n");
    workspace.sh("git gc -q --prune=now");
    undo(&workspace);
    assert_eq!(workspace.sh("git -C n show :f"), "precious\n");
}
