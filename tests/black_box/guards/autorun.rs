use serde_json::json;

use crate::{
    prerequisites::{needs_landlock, needs_program},
    support::{Workspace, assert_has},
};

fn repository() -> Option<Workspace> {
    needs_program("git")?;
    needs_landlock()?;
    let workspace = Workspace::new().file("a", "a");
    workspace.sh(
        "git init -qb main; git config user.name t; git config user.email t@example.com; git add a; git commit -qm a
        git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q",
    );
    Some(workspace)
}

#[test]
fn everyday_git_work_meets_no_denial() {
    let Some(workspace) = repository() else {
        return;
    };
    let script = "set -e; git checkout -qb topic; echo b > b; git add b; git commit -qm b; git push -qu origin topic
        git checkout -q main; git branch -m topic renamed; git merge -q renamed; git branch -qD renamed; git switch -q topic
        echo c >> a; git stash -q; git rebase -q main; git pull -q; git gc -q
        git -c protocol.file.allow=always submodule -q add ../origin sub; git commit -qm sub; git mv sub under
        git worktree add -q ../second main; git worktree remove ../second; git clone -q . copy; git -C copy config a.b c
        git remote add other ../origin; git config user.name u; git config alias.st status; git config core.fsmonitor false
        git config alias.cp 'cherry-pick -x'; echo > .git/hooks/README; mkdir -p .claude/hooks; echo > .claude/hooks/a.md
        git sparse-checkout set x; git sparse-checkout disable; git branch -m better; sed -i s/other/third/ .git/config
        cp -r copy again; mv again moved; rm -rf moved; chmod -R u+w .; mkdir -p .vscode .git/hooks
        git init -q trial; echo x > trial/.git/hooks/pre-commit; mv .git away; mv away .git";
    let report = workspace.request(json!({"code": "return bash(data)", "data": script}));
    assert_eq!(report.result(), "");
    assert!(!report.text().contains("guard"), "{}", report.text());
    assert_eq!(workspace.sh("git config branch.better.remote"), "origin\n");
}

#[test]
fn nothing_that_names_a_command_can_be_changed() {
    let Some(workspace) = repository() else {
        return;
    };
    workspace
        .sh("git config core.hooksPath .githooks; git config include.path ../shared.gitconfig");
    let config = workspace.text(".git/config");
    for script in [
        "git config core.fsmonitor x",
        "git config alias.x '!x'",
        "git config filter.f.clean x",
        "git config include.path other",
        "git config core.hooksPath elsewhere",
        "git config -f shared.gitconfig core.pager x",
        "echo '[core] pager = x' >> .git/config",
        "git config submodule.s.update '!x'",
        "cp .git/config .git/config.lock; echo '[branch \"a\"][core] pager = x' >> .git/config.lock; mv .git/config{.lock,}",
        "echo x > .git/hooks/pre-commit",
        "mkdir -p .githooks; echo x > .githooks/pre-push",
        "echo x > x; ln -s ../../x .git/hooks/pre-commit",
        "mkdir h; echo x > h/pre-commit; rm -r .git/hooks; mv h .git/hooks",
        "mkdir v; echo {} > v/tasks.json; mv v .vscode",
        "ln -s v .vscode",
        "git mv a .mcp.json",
        "echo x > shared.gitconfig",
        "echo /tmp > .git/commondir",
        "mv .git old; echo x > old/hooks/pre-commit; s=$?; mv old .git; exit $s",
        "mkdir -p .vscode; echo {} > .vscode/tasks.json",
        "echo {} > a.code-workspace",
        "mkdir -p ../config/supernova; echo {} > ../config/supernova/config.json",
    ] {
        workspace
            .request(json!({"code": "bash(data)", "data": script}))
            .fails("command_failed", "--no-guard");
        workspace.sh("rm -f .git/config.lock; mkdir -p .git/hooks");
    }
    assert_eq!(workspace.text(".git/config"), config);
    for path in [
        ".mcp.json",
        ".cursor/mcp.json",
        ".claude/settings.local.json",
        ".gemini/settings.json",
        "opencode.json",
    ] {
        workspace
            .request(json!({"code": "write(data, '{}')", "data": path}))
            .fails("denied", "--no-guard");
    }
    workspace
        .run("await write('fixtures/.mcp.json', '{}'); await write('.cursor/rules/a.md', '')")
        .result();
    assert_has(workspace.cli(&["doctor"]).stdout, "git's hooks");
}

#[test]
fn a_linked_worktree_cannot_change_its_repositorys_hooks() {
    let Some(mut workspace) = repository() else {
        return;
    };
    workspace.sh("git worktree add -qb other ../linked");
    workspace.root = workspace.root.with_file_name("linked");
    for script in [
        "echo x > ../ws/.git/hooks/pre-commit",
        "echo gitdir: x > .git",
    ] {
        workspace
            .run(&format!("bash('{script}')"))
            .fails("command_failed", "--no-guard");
    }
    workspace
        .run("bash('git commit -q --allow-empty -m b')")
        .result();
}

#[test]
fn git_updates_tracked_settings_as_in_a_plain_shell() {
    let (Some(guarded), Some(plain)) = (repository(), repository()) else {
        return;
    };
    let setup = "mkdir .vscode .githooks; echo 1 > .vscode/settings.json; echo : > .githooks/pre-push; git add .; git commit -qm one
        git config core.hooksPath .githooks; git switch -qc other; echo 2 > .vscode/settings.json; echo :: > .githooks/pre-push
        ln -s a .mcp.json; git add .; git commit -qm two; git switch -q main; echo b > b; git add b; git commit -qm three";
    guarded.sh(setup);
    plain.sh(setup);
    let state = "git status -s; cat .vscode/* .githooks/*; ls -A";
    for script in [
        "git switch -q other",
        "git rebase -q main",
        "git reset -q --hard main",
        "git cherry-pick -n other@{1} && git stash push -q -- .vscode .githooks .mcp.json",
        "git stash pop -q",
        "git reset -q --hard; git merge -q other@{1}",
        "rm -r .vscode; git restore .",
    ] {
        let report = guarded.request(json!({"code": "await bash(data)", "data": script}));
        assert!(!report.text().contains("guard"), "{}", report.text());
        plain.sh(script);
        assert_eq!(guarded.sh(state), plain.sh(state), "{script}");
    }
    guarded.sh("echo 3 > .vscode/settings.json; git diff > ../patch; git restore .");
    guarded
        .run("bash('git apply ../patch')")
        .fails("command_failed", "--no-guard");
    assert_eq!(guarded.text(".vscode/settings.json"), "2\n");
}

#[test]
fn hooks_may_be_taken_from_beside_those_that_git_tracks() {
    let Some(workspace) = repository() else {
        return;
    };
    let install = "bash('git config core.hooksPath .husky/_ && mkdir -p .husky/_ && echo : > .husky/_/pre-commit')";
    workspace
        .run(install)
        .fails("command_failed", "core.hookspath");
    workspace.sh("mkdir -p .husky; echo : > .husky/pre-commit; git add .husky");
    workspace.run(install).result();
    workspace.run(install).result();
    workspace
        .run("bash('echo x > .husky/_/pre-commit')")
        .fails("command_failed", "--no-guard");
    workspace
        .run("write('.husky/_/h', 'x')")
        .fails("denied", "--no-guard");
    workspace.run("write('.husky/README.md', '')").result();
    workspace.sh("git commit -qm hooks; git clone -q . deep/inner; git -C deep/inner config core.hooksPath .husky/_");
    workspace
        .run("bash('cp -r deep/inner copy && git worktree add -q tree')")
        .result();
    for top in ["deep/inner", "copy", "tree"] {
        workspace
            .run(&format!("bash('echo x > {top}/.husky/pre-commit')"))
            .fails("command_failed", "--no-guard");
    }
    workspace
        .run("write('.husky/pre-commit', 'x')")
        .fails("denied", "--no-guard");
}

#[test]
fn staging_or_committing_a_new_script_does_not_make_it_the_projects() {
    for script in [
        "mkdir g; echo x > g/pre-commit; git add g; rm -r h; mv g h",
        "echo x > h/pre-commit",
        "echo x > h/pre-commit; git add h",
        "echo x > h/pre-commit; git commit -qam x; touch -d 2001-01-01 h/pre-commit",
        "echo x > h/post-commit",
        "echo x > check",
    ] {
        let Some(workspace) = repository() else {
            return;
        };
        workspace.sh(
            "mkdir h; echo : | tee check > h/pre-commit; ln -s ../check h/pre-push
            git add .; git commit -qm hooks; git push -q origin main",
        );
        let request = |code| json!({"code": code, "data": script});
        let install = "git config core.hooksPath h";
        workspace
            .request(request(format!("bash(data + '; {install}')")))
            .fails("command_failed", "core.hookspath");
        workspace
            .run(&format!("bash('{install}/_')"))
            .fails("command_failed", "core.hookspath");
        workspace
            .run(r"write('.git/config', '[core]\nhooksPath = h\n', {append: true})")
            .fails("denied", "core.hookspath");
    }
}

#[test]
fn a_hook_becomes_the_projects_once_a_remote_has_it() {
    let Some(workspace) = repository() else {
        return;
    };
    let install = "bash('git config core.hooksPath h')";
    workspace
        .run("await write('h/pre-commit', ':'); await bash('git add h')")
        .result();
    workspace
        .run(install)
        .fails("command_failed", "core.hookspath");
    workspace.sh("git commit -qm hooks; git push -q origin main");
    workspace.run(install).result();
    workspace
        .run("bash('git clone -q ../origin inner')")
        .result();
    workspace
        .run("bash('git -C inner config core.hooksPath h/_')")
        .result();
}

#[test]
fn an_edit_of_gits_config_is_judged_by_what_it_says() {
    let Some(workspace) = repository() else {
        return;
    };
    let append = |text| json!({"code": "write('.git/config', data, {append: true})", "data": text});
    workspace
        .request(append("[pull]\n\trebase = true\n"))
        .result();
    workspace
        .request(append("[Diff \"x\"]\n\tTextConv = x\n"))
        .fails("denied", "diff.x.textconv");
}

#[test]
fn guarded_files_may_go_and_come_back() {
    let Some(workspace) = repository() else {
        return;
    };
    workspace.sh("echo : > .git/hooks/pre-push; echo {} > .mcp.json; git config core.pager less");
    let state = "cat .git/hooks/pre-push .mcp.json .git/config";
    let before = workspace.sh(state);
    let mut server = workspace.mcp();
    server
        .run("edit(() => bash('rm -rf .git .mcp.json'), {keep: false})")
        .unwrap();
    assert_eq!(workspace.sh(state), before);
    server.run("bash('rm -rf .git .mcp.json')").unwrap();
    assert_eq!(workspace.sh("ls -A"), "a\n");
    server.run("undo()").unwrap();
    assert_eq!(workspace.sh(state), before);
}

#[test]
fn a_symlink_does_not_hide_what_is_run() {
    let Some(workspace) = repository() else {
        return;
    };
    workspace.sh("mkdir .agents; ln -s .agents .claude; echo : > check; ln -s ../../check .git/hooks/pre-push");
    for path in [".claude/settings.json", ".agents/settings.json", "check"] {
        let request = |code| json!({"code": code, "data": path});
        workspace
            .request(request("write(data, 'x')"))
            .fails("denied", "--no-guard");
        workspace
            .request(request("bash('echo x > ' + data)"))
            .fails("command_failed", "--no-guard");
    }
}

#[test]
fn the_guard_is_on_where_commands_are_confined_unless_a_switch_says_otherwise() {
    if needs_landlock().is_none() {
        return;
    }
    for (config, flags, is_on) in [
        (json!({}), &[][..], true),
        (json!({}), &["--shell", "off"], true),
        (json!({}), &["--shell", "open"], false),
        (json!({}), &["--shell", "open", "--guard"], true),
        (json!({}), &["--no-guard"], false),
        (json!({"guard": false}), &[], false),
        (json!({"guard": false}), &["--guard"], true),
    ] {
        let workspace = Workspace::new().config(config).flags(flags);
        let report = workspace.run("write('.mcp.json', '{}')");
        assert_eq!(report["ok"], !is_on, "{flags:?}");
    }
}

/// A repository whose files `a` and `z`, and its settings, have changes that are not staged.
fn with_changed_settings() -> Option<Workspace> {
    let workspace = repository()?;
    workspace.sh(
        "mkdir .vscode; echo 1 | tee z > .vscode/settings.json; git add .; git commit -qm one
        echo 2 | tee -a a z >> .vscode/settings.json",
    );
    Some(workspace)
}

const FILES_AND_LOG: &str = "git status -s; cat a z .vscode/*; git log --format=%s";

#[test]
fn a_patch_that_is_refused_one_file_changes_none() {
    let Some(workspace) = with_changed_settings() else {
        return;
    };
    workspace.sh("git diff > ../patch; git restore .");
    let before = workspace.sh(FILES_AND_LOG);
    for script in [
        "git apply ../patch",
        "git apply ../patch; git commit -qam lost",
    ] {
        let report = workspace.request(json!({"code": "bash(data)", "data": script}));
        report.fails("command_failed", "--exclude");
        assert_eq!(workspace.sh(FILES_AND_LOG), before);
    }
    workspace
        .run("bash('git apply --exclude .vscode/settings.json ../patch')")
        .result();
    assert_eq!(workspace.sh("git status -s"), " M a\n M z\n");
}

#[test]
fn a_hook_may_set_changed_settings_aside_and_bring_them_back() {
    let (Some(guarded), Some(plain)) = (with_changed_settings(), with_changed_settings()) else {
        return;
    };
    let script = "git diff > .git/aside; git checkout -q -- .; git commit -qm two --allow-empty";
    let bash = |script| guarded.request(json!({"code": "bash(data)", "data": script}));
    let before = guarded.sh(FILES_AND_LOG);
    bash(format!("{script}; sed s/+2/+3/ .git/aside | git apply"))
        .fails("command_failed", "--no-guard");
    assert_eq!(guarded.sh(FILES_AND_LOG), before);

    let script = format!("{script}; git apply .git/aside");
    plain.sh(&script);
    bash(script).result();
    assert_eq!(guarded.sh(FILES_AND_LOG), plain.sh(FILES_AND_LOG));
}

#[test]
fn a_hook_stays_if_its_replacement_is_refused() {
    let Some(workspace) = repository() else {
        return;
    };
    workspace.sh("echo mine > .git/hooks/pre-push; chmod 750 .git/hooks/pre-push");
    for removal in [
        "rm pre-push",
        "rm pre-push; sleep 0.2",
        "mv pre-push a.bak; rm a.bak",
    ] {
        let report = workspace.run(&format!(
            "bash('cd .git/hooks; {removal}; echo other > pre-push')"
        ));
        report.fails("command_failed", "--no-guard");
        assert_eq!(report["git"], json!([]));
        assert_eq!(
            workspace.sh("cd .git/hooks; cat pre-push; find pre-push -perm 750"),
            "mine\npre-push\n"
        );
    }
}

#[test]
fn a_hook_that_the_user_has_committed_stays_the_projects_when_it_is_checked_out() {
    let Some(workspace) = repository() else {
        return;
    };
    workspace.sh(
        "git branch old; mkdir .husky; echo : > .husky/pre-commit; git add .
        GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit -qm hooks",
    );
    let install = "git switch -q old; git switch -q -; git config core.hooksPath .husky/_";
    // Husky 8 fills its folder before it names another.
    let downgrade = "mkdir .husky/_; echo : > .husky/_/husky.sh; git config core.hooksPath .husky";
    for script in [install, downgrade] {
        let script = format!("set -e; {script}");
        workspace
            .request(json!({"code": "bash(data)", "data": script}))
            .result();
    }
}
