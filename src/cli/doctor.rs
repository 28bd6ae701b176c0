//! `supernova doctor`: what is enforced here, found by trying it.

use super::{
    output,
    process::{Status, executable},
};
use crate::{
    base::error::Result,
    config::{self, Config},
    os,
    request::{Caller, Request, Services, answer, shell_policy},
    shell::ShellMode,
};

pub async fn doctor(config: Config) -> Result<Status> {
    let services = Services::open(Config { dry_run: false, ..config }, executable()?)?;
    let (config, workspace) = (&services.config, &services.workspace);
    let policy = shell_policy(config, workspace)?;
    let try_out = async |code| answer(&services, Request::of_code(code, None, usize::MAX), Caller::default()).await;
    let guest = try_out("return 1").await;
    let shell = if policy.is_off() { None } else { Some(try_out("return bash('echo \"bash $BASH_VERSION\"')").await) };

    let default_config =
        config::default_file().map_or("none".into(), |file| format!("none ({} does not exist)", file.display()));
    let mut rows = vec![
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("workspace", format!("{}{}", workspace.root.display(), if config.read_only { " (read-only)" } else { "" })),
        ("config", config.file.as_ref().map_or(default_config, |file| file.display().to_string())),
        (
            "journal",
            workspace
                .journal_location()
                .map_or("none, so changes cannot be undone: set HOME or XDG_STATE_HOME".into(), |folder| {
                    folder.display().to_string()
                }),
        ),
        (
            "guest",
            if guest.ok() {
                format!("sealed by seccomp: no files, sockets or processes; {} MB of memory", config.max_heap_mb)
            } else {
                guest.text().into()
            },
        ),
        (
            "read",
            if config.confine_reads {
                "the workspace and scratch only"
            } else {
                "anything that you can read (--confine-reads narrows it)"
            }
            .into(),
        ),
        (
            "shell",
            match policy.mode {
                ShellMode::Confined => format!("confined by Landlock {}", os::landlock_version().unwrap_or_default()),
                ShellMode::Off => "off".into(),
                _ if config.shell == ShellMode::Open => "open: commands write wherever you can".into(),
                _ => "open, because this kernel has no Landlock 3: commands write wherever you can".into(),
            },
        ),
    ];
    if let Some(shell) = &shell {
        rows.push(("commands", shell.text().lines().next().unwrap_or_default().into()));
        rows.push((
            "network",
            if policy.no_network { "IP sockets denied by seccomp" } else { "open (--no-network denies it)" }.into(),
        ));
    }
    if let Some(writable) = policy.writable() {
        rows.extend(
            writable
                .enumerate()
                .map(|(index, path)| (if index == 0 { "writable" } else { "" }, path.display().to_string())),
        );
        rows.push((
            "left open",
            "reads, chmod and timestamps, Unix sockets, signals, and granted files that other programs run".into(),
        ));
    }
    services.close().await;
    output::print(&rows.iter().map(|(name, value)| format!("{name:10} {value}\n")).collect::<String>())?;
    Ok(guest.failure().or(shell.and_then(|shell| shell.failure())))
}
