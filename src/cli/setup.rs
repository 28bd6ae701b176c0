//! Implements `supernova setup`, which lists the MCP clients, or adds supernova to one or removes
//! it. `crate::setup` edits the settings, and this file tells the user what happened. It also
//! implements `supernova claude-hook`.

use std::{
    env,
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::ValueEnum;

use super::{args::Setup, output};
use crate::{
    base::{
        error::{Code, Failure, Result},
        log::OrLog,
        note::Note,
        text,
    },
    setup::{Client, OwnTools, Registration, hook},
};

/// Parts of the paths of the caches from which `npx`, `pnpm dlx` and `uvx` run a package.
const PACKAGE_CACHES: [&str; 3] = ["/_npx/", "/dlx/", "/uv/archive-"];
/// What the list says of a client that needs nothing more.
const SET_UP: &str = "set up";

/// Does what the arguments of `setup` ask for.
pub fn setup(args: &Setup) -> Result<()> {
    let Some(client) = args.client else {
        return list();
    };
    if args.remove {
        remove(client)
    } else if args.print {
        print_entry(client, args)
    } else {
        add(client, args)
    }
}

/// Answers the event that Claude Code has sent to the hook.
pub fn answer_hook() -> Result<()> {
    let cannot_read = |error| Failure::io("read the hook's event from stdin", error);
    let mut event = Vec::new();
    io::stdin().read_to_end(&mut event).map_err(cannot_read)?;
    let project = env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    let answer = hook::answer(&event, project.as_deref());
    let answer = answer.map_err(|error| cannot_read(error.into()))?;
    output::print(&answer.unwrap_or_default())
}

/// Makes the edits that `args` ask for. With `--exclusive`, this returns what became of the
/// client's own tools.
fn edit(registration: &mut Registration, args: &Setup) -> Result<Option<OwnTools>> {
    registration.add(&own_path()?)?;
    if args.trust {
        registration.trust()?;
    }
    if !args.exclusive {
        return Ok(None);
    }
    registration.switch_own_tools_off().map(Some)
}

/// Prints what would be added to each of the client's files, and changes nothing.
fn print_entry(client: Client, args: &Setup) -> Result<()> {
    let mut registration = Registration::blank(client)?;
    edit(&mut registration, args)?;
    for (path, entry) in registration.files() {
        output::tell(format_args!("in {}:", printable_path(path)));
        output::print(entry)?;
    }
    Ok(())
}

fn add(client: Client, args: &Setup) -> Result<()> {
    let mut registration = Registration::read(client)?;
    let old_command = registration.command()?.unwrap_or_default();
    let own_tools = edit(&mut registration, args)?;
    let changed = registration.save()?;

    let name = client.display_name();
    if changed.is_empty() {
        let file = printable_path(registration.path());
        output::print(&format!("{name} is set up already, in {file}"))?;
    } else {
        output::print(&format!("set up {name}, in {}", list_paths(&changed)))?;
        let command = registration.command()?.unwrap_or_default().join(" ");
        let command = text::printable(&command);
        output::print(&format!("Restart it, and it runs: {command}"))?;
    }
    if let Some(own_tools) = own_tools {
        print_own_tools(client, &own_tools)?;
    }
    if changed.is_empty() {
        return Ok(());
    }
    if old_command.iter().any(|word| word.starts_with("--root")) {
        output::tell(Note::info(
            "its --root was taken out, so the workspace is now the project that is open",
        ));
    }
    if client == Client::Cursor && args.trust {
        output::tell(Note::info(
            "Cursor now goes by the list in permissions.json, in place of the MCP allowlist in its \
             settings",
        ));
    }
    let executable = own_path()?;
    if PACKAGE_CACHES
        .iter()
        .any(|cache| executable.contains(cache))
    {
        output::tell(Note::warning(
            "this executable lies in a cache that may be cleared. Install it, and run setup again",
        ));
    }
    Ok(())
}

/// Says what `--exclusive` has done, and what it has not.
fn print_own_tools(client: Client, own_tools: &OwnTools) -> Result<()> {
    let OwnTools { off, left_on } = own_tools;
    output::print(&format!("Switched off: {}", off.join(", ")))?;
    if !left_on.is_empty() {
        output::print(&format!(
            "Could not switch off: {}. What is changed that way cannot be undone",
            left_on.join(", ")
        ))?;
    }
    output::print(&format!(
        "Commands now run through supernova, so {}'s rules for single commands no longer apply",
        client.display_name()
    ))
}

fn remove(client: Client) -> Result<()> {
    let changed = Registration::remove(client)?;
    if changed.is_empty() {
        let file = printable_path(&client.file()?);
        return output::print(&format!("supernova is not in {file}"));
    }
    output::print(&format!("took supernova out of {}", list_paths(&changed)))?;
    if Registration::is_exclusive(client) {
        output::tell(Note::info(format!(
            "{} still switches off the client's own tools, since setup has no record of doing that",
            printable_path(&client.rules_file()?)
        )));
    }
    Ok(())
}

/// Prints a line for each client that is installed, which says whether it is set up.
fn list() -> Result<()> {
    let all = Client::value_variants();
    let executable = own_path()?;
    let installed: Vec<_> = all.iter().filter(|client| client.is_installed()).collect();
    let mut suggestion = None;
    for client in &installed {
        let described = describe_state(**client, executable.as_ref());
        let (state, file) = match described.or_log("read a client's settings") {
            Some(described) => described,
            None => ("its settings cannot be read", client.file()?),
        };
        if state != SET_UP {
            suggestion.get_or_insert(client.id());
        }
        let file = printable_path(&file);
        output::print(&format!("{:9} {state:30} {file}", client.id()))?;
    }
    if let Some(id) = suggestion {
        output::tell(format_args!("To set one up, name it: supernova setup {id}"));
    } else if installed.is_empty() {
        let names = text::some_of(all.iter().map(|client| client.id()), all.len());
        output::tell(format_args!(
            "no client was found. To set one up all the same, name it: {names}"
        ));
    }
    Ok(())
}

/// Says whether `client` has an entry that runs `executable`, and which file that is about.
fn describe_state(client: Client, executable: &Path) -> Result<(&'static str, PathBuf)> {
    let mut registration = Registration::read(client)?;
    let state = match registration.command()?.as_deref() {
        None => "not set up",
        Some([program, ..]) if is_same_file(program.as_ref(), executable) => SET_UP,
        Some(_) => "set up for another executable",
    };
    Ok((state, registration.path().into()))
}

/// Returns the path by which a client should start this executable. The path is absolute, because a
/// client that is started from a desktop has a short `PATH`.
fn own_path() -> Result<String> {
    let real_path = env::current_exe()
        .map_err(|error| Failure::io("find supernova's own executable", error))?;
    // If we were started through a symlink, the link is the better choice, because its target may
    // move at an upgrade.
    let path = match invoked_path() {
        Some(invoked) if is_same_file(&invoked, &real_path) => invoked,
        _ => real_path,
    };
    path.into_os_string().into_string().map_err(|path| {
        Code::InvalidRequest.because(format!(
            "a settings file cannot name {}, which is not UTF-8. Move it",
            path.display()
        ))
    })
}

/// Returns the absolute path of the name by which this process was started, if that can be found.
fn invoked_path() -> Option<PathBuf> {
    let name = env::args_os().next()?;
    let found = which::which(name).ok()?;
    std::path::absolute(found).ok()
}

/// Whether both paths exist and lead to the same real path.
fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize()
        .is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// Lists the files that were changed, of which a client has at most two.
fn list_paths(paths: &[PathBuf]) -> String {
    text::some_of(paths.iter().map(|path| printable_path(path)), 2)
}

fn printable_path(path: &Path) -> String {
    text::printable(&path.display().to_string()).into()
}
