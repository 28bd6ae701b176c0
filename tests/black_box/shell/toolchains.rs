//! Real tools that write outside the workspace, run by an ordinary user with default settings.

#![cfg(target_os = "linux")]

use std::{os::unix::process::CommandExt, process::Command};

use super::scripts::{Outside, bash, with_env};
use crate::{
    prerequisites::{needs, needs_program},
    support::assert_has,
};

/// The user who owns nothing.
const NOBODY: u32 = 65534;

/// The home folder of a user who is not root, with a workspace in it.
struct Home(Outside);

impl Home {
    fn new() -> Option<Self> {
        // An ordinary user may be unable to reach the folders of root.
        let home = Self(Outside::preferably_in(Some("/home".into()))?);
        let executable = home.0.path.join("supernova");
        let built = env!("CARGO_BIN_EXE_supernova");
        std::fs::hard_link(built, &executable)
            .or_else(|_| std::fs::copy(built, &executable).map(drop))
            .unwrap();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&home.0.path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let made = home.shell("mkdir ~/project").status();
        needs(
            made.is_ok_and(|status| status.success()),
            "there is no folder that an ordinary user can reach",
        )?;
        Some(home)
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command
            .args(["-ec", script])
            .env_clear()
            .env("HOME", &self.0.path)
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .current_dir("/");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Runs `script` in the project, where `sn SCRIPT` runs a command through supernova.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let start = r#"cd ~/project; sn() { S=$1 ~/supernova run --code 'await bash(`eval "$S"`, {timeoutMs: 120000})'; }"#;
        let output = self
            .shell(&format!("exec 2>&1; {start}; {script}"))
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{script}: {text}");
        text
    }
}

#[test]
fn gpg_signs_a_commit_and_keeps_its_keys() {
    let Some(home) = needs_program("gpg").and_then(|()| Home::new()) else {
        return;
    };
    home.run("gpg -q --batch --passphrase '' --quick-generate-key 'A <a@example.com>' ed25519
        git init -q; git config user.name A; git config user.email a@example.com; gpgconf --kill all");
    let keys =
        "cat ~/.gnupg/pubring.kbx ~/.gnupg/private-keys-v1.d/* | cksum; ls ~/.gnupg/*.conf || true";
    let before = home.run(keys);
    let signed = home.run("sn 'git commit -qS --allow-empty -m signed'");
    assert!(
        signed.contains("git: ") && !signed.contains("note: "),
        "{signed}"
    );
    assert_has(
        home.run("git verify-commit HEAD; gpgconf --kill all"),
        "Good signature",
    );
    for damage in [
        "rm -rf ~/.gnupg",
        "echo > ~/.gnupg/pubring.kbx",
        "echo > ~/.gnupg/gpg.conf",
        "cd ~/.gnupg; mv pubring.kbx x.lock",
        "cd ~/.gnupg; ln pubring.kbx x.lock && echo > x.lock",
    ] {
        home.run(&format!("! sn '{damage}'"));
    }
    assert_eq!(home.run(keys), before);
}

#[test]
fn chromium_renders_a_page_in_its_own_sandbox() {
    let Some(home) = needs_program("chromium").and_then(|()| Home::new()) else {
        return;
    };
    let render = "chromium --headless --disable-gpu --no-first-run --disable-background-networking \
                  --disable-component-update --disable-sync --host-resolver-rules=MAP\\ *\\ ~NOTFOUND \
                  --dump-dom file://$PWD/page.html > dom 2>log";
    let report = home.run(&format!(
        "echo '<script>document.write(6 * 7)</script>' > page.html; sn '{render}' || cat log"
    ));
    assert_has(home.run("cat dom log"), "<body>42");
    assert!(!report.contains("could not be seen"), "{report}");
}

#[test]
fn package_folders_are_granted_but_not_their_keys_and_programs() {
    let Some(outside) = Outside::new() else {
        return;
    };
    let workspace = with_env(outside.workspace(), "HOME", &outside.path);
    let workspace = ["XDG_DATA_HOME", "GEM_HOME", "PUB_CACHE"]
        .iter()
        .fold(workspace, |it, name| with_env(it, name, ""));
    workspace.sh(&format!(
        "cd '{}'; mkdir -p .pub-cache .gem .bundle/cache .hex .sbt/1.0 .ivy2 .dotnet",
        outside.name()
    ));
    let create = |path: &str| {
        bash(
            &workspace,
            &format!("mkdir -p $(dirname ~/{path}) && echo > ~/{path}"),
        )
    };
    for path in [
        ".pub-cache/hosted/a",
        ".gem/specs/a",
        ".bundle/cache/a",
        ".hex/cache.ets",
        ".sbt/boot/a",
        ".ivy2/cache/a",
        ".dotnet/9.0.dotnetFirstUseSentinel",
    ] {
        create(path).result();
    }
    for path in [
        ".pub-cache/bin/a",
        ".gem/credentials",
        ".bundle/config",
        ".hex/hex.config",
        ".sbt/1.0/global.sbt",
        ".ivy2/.credentials",
        ".dotnet/tools/a",
    ] {
        create(path).fails("command_failed", "--allow-write");
    }
}
