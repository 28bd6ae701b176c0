//! Git in a workspace that is one package of a larger repository.

#![cfg(target_os = "linux")]

use super::scripts::{Outside, bash, line_in, with_env, with_jobs};
use crate::{
    support::{Workspace, assert_has},
    tree::history,
};

const STATE: &str = "git status -sb; git for-each-ref; git stash list; cat a ../other/b; ls ..";

/// Moves `workspace` to the package `pkg` of a new repository at `top`, whose branch `topic` changes
/// two packages.
fn in_package(mut workspace: Workspace, top: &std::path::Path) -> Workspace {
    workspace.root = top.into();
    workspace.sh(
        "git init -qb main; git config user.name a; git config user.email a@example.com
        mkdir pkg other; echo 1 | tee pkg/a other/b; git add -A; git commit -qm one
        git switch -qc topic; echo 2 | tee pkg/a other/b; git commit -qam two; git switch -q main",
    );
    workspace.root.push("pkg");
    workspace
}

#[test]
fn a_commit_works_and_is_undone() {
    let Some(outside) = Outside::new() else {
        return;
    };
    let workspace = in_package(Workspace::new(), &outside.path);
    let before = workspace.sh(STATE);
    bash(
        &workspace,
        "echo 3 > a; git stash -q; git stash pop -q; git switch -qc new; git commit -qam three",
    )
    .result();
    assert_eq!(workspace.sh("git log -1 --format=%s"), "three\n");
    assert_eq!(workspace.cli(&["undo"]).status, Some(0));
    assert_eq!(workspace.sh(STATE), before);
    for script in ["echo > ../.git/hooks/pre-commit", "git config core.pager x"] {
        bash(&workspace, script).fails("command_failed", "--no-guard");
    }
}

#[test]
fn git_that_needs_another_package_is_put_back() {
    for (method, is_in_temp) in [("watch", false), ("scan", false), ("watch", true)] {
        let Some(outside) = Outside::new() else {
            return;
        };
        let workspace = Workspace::new().flags(&["--track", method]);
        let top = if is_in_temp {
            workspace.root.clone()
        } else {
            outside.path.clone()
        };
        let workspace = in_package(workspace, &top);
        let before = workspace.sh(STATE);
        for script in [
            "git switch -q topic",
            "git merge topic || true",
            "git reset --hard topic",
            "git mv a ../c",
        ] {
            bash(&workspace, script).fails(
                "command_failed",
                "the command was put back: git needed to change",
            );
            assert_eq!(workspace.sh(STATE), before, "{method}: {script}");
        }
        workspace
            .run("await edit(() => bash('git switch -q topic'))")
            .fails("command_failed", "outside the workspace");
        assert_eq!(workspace.sh(STATE), before);
        // Both cures work.
        bash(&workspace, "git restore -s topic -- . && git restore -- .").result();
        let allowed = workspace.flags(&["--allow-write", top.to_str().unwrap()]);
        assert_eq!(
            bash(&allowed, "git switch -q topic; cat ../other/b").result(),
            "2\n"
        );
    }
}

#[test]
fn a_job_whose_git_needs_another_package_is_put_back() {
    let Some(outside) = Outside::new() else {
        return;
    };
    let workspace = in_package(Workspace::new(), &outside.path);
    let mut server = workspace.mcp();
    server.run("await write('earlier', '')").unwrap();
    let before = workspace.sh(STATE);
    let program = "await poll(await start('echo 3 > b; git switch -q topic'), {until: 'exit'})";
    let reply = server.run(&with_jobs(program)).unwrap();
    assert_has(reply, "put back: b (redo(");
    assert_eq!(workspace.sh(STATE), before);
    assert_has(server.run("await undo()").unwrap_err(), "rolled back");
    let entry = &history(&workspace)[0];
    assert_eq!(entry["commands"][0], "echo 3 > b; git switch -q topic");
    let id = &entry["id"];
    server.run(&format!("await redo({id})")).unwrap();
    assert_eq!(workspace.text("b"), "3\n");
}

#[test]
fn a_job_that_later_work_builds_on_is_left_for_an_undo() {
    let Some(outside) = Outside::new() else {
        return;
    };
    let workspace = in_package(Workspace::new(), &outside.path);
    let before = workspace.sh(STATE);
    let mut server = workspace.mcp();
    // The pause lets the tracker see that the job has let go of the file.
    let program = "await start('echo job > made; sleep .5; echo > up; read; git switch -q topic')";
    server.run(&with_jobs(program)).unwrap();
    line_in(&workspace, "up");
    server.run("await edit('made', 'job', 'later')").unwrap();
    let program = "await send('j1', {eof: true}); await poll('j1', {until: 'exit'})";
    let reply = server.run(&with_jobs(program)).unwrap();
    let cure = format!("undo({})", history(&workspace)[1]["id"]);
    assert_has(reply, &cure);
    assert_eq!(workspace.text("made"), "later\n");
    server.run(&format!("await undo(); await {cure}")).unwrap();
    assert_eq!(workspace.sh(STATE), before);
}

#[test]
fn a_repository_in_the_home_folder_is_not_granted() {
    let Some(outside) = Outside::new() else {
        return;
    };
    let workspace = in_package(
        with_env(Workspace::new(), "HOME", &outside.path),
        &outside.path,
    );
    bash(&workspace, "git commit -q --allow-empty -m x").fails("command_failed", "--allow-write");
}

#[test]
fn a_submodule_can_commit() {
    let Some(outside) = Outside::new() else {
        return;
    };
    let mut workspace = in_package(Workspace::new(), &outside.path);
    workspace.sh("git -c protocol.file.allow=always submodule add -q \"$PWD/..\" sub");
    workspace.root.push("sub");
    bash(
        &workspace,
        "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x",
    )
    .result();
}

#[test]
fn a_worktree_is_advised_to_go_inside() {
    let Some(outside) = Outside::new() else {
        return;
    };
    let top = outside.path.join("repo");
    std::fs::create_dir(&top).unwrap();
    let mut workspace = in_package(Workspace::new(), &top);
    workspace.root = top;
    let refused = bash(&workspace, "git worktree add ../fix");
    assert!(
        !refused
            .fails("command_failed", ".worktrees/fix")
            .text()
            .contains("--allow-write")
    );
    assert_has(refused.text(), "The branch fix is made already");
    assert_has(
        bash(&workspace, "git worktree add .worktrees/fix fix").text(),
        "HEAD is now at",
    );
}
