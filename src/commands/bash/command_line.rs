//! Reads the options that say what command to run and how.
//!
//! `bash`, the `$` tag and a checkpoint's `verify` all parse them into a [`CommandLine`]. When the
//! call runs, that becomes the [`Launch`] which `shell` starts.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use crate::{
    base::{
        blocking::blocking,
        error::{Result, fail},
        text,
        value::Value,
    },
    commands::options::{Options, TimeUnit},
    shell::{Launch, Shell},
    workspace::{Files, PathKind, paths},
};

/// How much of a command is quoted in messages.
const LABEL_CHARS: usize = 100;

/// A command whose options have been checked.
#[derive(Clone)]
pub struct CommandLine {
    /// A script for bash or, if there are `args`, the name of a program.
    pub command: String,
    /// If this is set, even to an empty list, the program runs directly and not through bash.
    args: Option<Vec<String>>,
    /// The working folder as the program gave it. The default is the workspace.
    cwd: Option<String>,
    /// The variables to add to the command's environment.
    env: Vec<(String, String)>,
    /// The text to send to the command's stdin.
    pub input: Option<Arc<String>>,
    pub timeout: Option<Duration>,
    /// Whether this is a checkpoint's `verify`. Such a command runs under `-e` and `pipefail`, and
    /// may write more than could be returned as long as it succeeds.
    pub is_verify: bool,
    /// Whether the command may make changes that cannot be undone.
    pub is_irreversible: bool,
}

impl CommandLine {
    /// Takes the options that describe a command, and leaves any others.
    pub fn parse(options: &mut Options) -> Result<Self> {
        if matches!(options.peek("command"), Some(Value::List(_))) {
            return Err(options.invalid(
                "command must be a string. To run a program directly, pass \
                 {command:\"git\", args:[\"status\"]}",
            ));
        }
        let command = options.required_text("command")?;
        let args = options.texts("args")?;
        let env = take_environment(options)?;
        let has_nul = command.contains('\0')
            || args.iter().flatten().any(|arg| arg.contains('\0'))
            || env
                .iter()
                .any(|(name, value)| name.contains('\0') || value.contains('\0'));
        if command.trim().is_empty() || has_nul {
            return Err(options.invalid(
                "command must not be blank, and neither it nor args and env may hold NUL",
            ));
        }
        let timeout = take_timeout(options)?;
        let cwd = options.text("cwd")?;
        let input = options.text("input")?.map(Arc::new);
        Ok(Self {
            command,
            args,
            cwd,
            env,
            input,
            timeout,
            is_verify: false,
            is_irreversible: options.flag("irreversible")?,
        })
    }

    /// Parses a checkpoint's `verify`, which is a script or an object of options.
    pub fn for_verify(verify: Value) -> Result<Self> {
        let mut options = Options::new("verify", vec![verify], &["command"])?;
        options.only(&["command", "args", "cwd", "env", "timeoutMs"])?;
        Ok(Self {
            is_verify: true,
            ..Self::parse(&mut options)?
        })
    }

    /// Returns the whole command as it could be typed in a shell.
    pub fn to_shell_text(&self) -> String {
        let Some(args) = &self.args else {
            return self.command.clone();
        };
        let mut words = vec![text::shell_quote(&self.command)];
        words.extend(args.iter().map(|arg| text::shell_quote(arg)));
        words.join(" ")
    }

    /// Returns the start of the command, by which messages name it.
    pub fn label(&self) -> String {
        // Arguments can be huge, so only a little more than fits is joined. The excess lets
        // `shorten` see that something was left out.
        const ENOUGH: usize = LABEL_CHARS + 2;
        let args = self.args.iter().flatten().map(String::as_str);
        let words: Vec<_> = std::iter::once(self.command.trim())
            .chain(args)
            .take(ENOUGH)
            .map(|word| text::head(word, ENOUGH))
            .collect();
        text::shorten(&words.join(" "), LABEL_CHARS).into()
    }

    /// Resolves the working folder, and returns the process to start.
    pub async fn launch(&self, files: &Files, shell: &Shell) -> Result<Launch> {
        let cwd = match self.cwd.clone() {
            Some(cwd) => {
                let files = files.clone();
                blocking(move || expect_folder(files.resolve_inside(&cwd)?, &files)).await?
            }
            None => expect_folder(files.workspace.root.clone(), files)?,
        };
        let (program, args) = match &self.args {
            Some(args) => {
                let program = paths::expand_home(Path::new(&self.command));
                (program.into_os_string(), args.clone())
            }
            None => (shell.bash().into(), self.args_for_bash()),
        };
        let env = self
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.into()))
            .collect();
        Ok(Launch {
            program,
            args,
            cwd,
            env,
            on_terminal: false,
        })
    }

    /// Returns the arguments that make bash run the command as a script.
    fn args_for_bash(&self) -> Vec<String> {
        // Bash would read `~/.bashrc` if it took itself for a remote shell, as it does under SSH
        // and in a sandbox that denies calls on sockets.
        let mut args = vec!["--norc"];
        if self.is_verify {
            args.extend(["-e", "-o", "pipefail"]);
        }
        // The last argument becomes `$0`, with which the shell starts its own messages.
        args.extend(["-c", "--", &self.command, "bash"]);
        args.into_iter().map(String::from).collect()
    }
}

/// Takes `env`, which is an object of strings.
fn take_environment(options: &mut Options) -> Result<Vec<(String, String)>> {
    let variables = match options.take("env") {
        None => return Ok(Vec::new()),
        Some(Value::Record(variables)) => variables,
        Some(other) => return Err(options.wrong("env", "an object of strings", &other)),
    };
    let mut env = Vec::new();
    for (name, value) in variables {
        let value = options.as_text(&format!("env.{name}"), value)?;
        if name.is_empty() || name.contains('=') {
            return Err(options.invalid(format!("{name:?} cannot name an environment variable")));
        }
        env.push((name, value));
    }
    Ok(env)
}

/// Takes whichever of `timeoutMs` and `timeout` was given.
fn take_timeout(options: &mut Options) -> Result<Option<Duration>> {
    let in_milliseconds = options.duration("timeoutMs", TimeUnit::Milliseconds)?;
    let in_seconds = options.duration("timeout", TimeUnit::Seconds)?;
    if in_milliseconds.is_some() && in_seconds.is_some() {
        return Err(options.invalid("pass timeoutMs or timeout (in seconds), not both"));
    }
    Ok(in_milliseconds.or(in_seconds))
}

/// Returns `cwd` if it is a folder, and fails otherwise.
fn expect_folder(cwd: PathBuf, files: &Files) -> Result<PathBuf> {
    match files.kind(&cwd)? {
        PathKind::Folder => Ok(cwd),
        PathKind::Missing => Err(files.missing(&cwd).prefixed("cwd")),
        _ => fail!(
            InvalidArgument,
            "cwd must be a folder, but {} is not",
            files.workspace.name(&cwd)
        ),
    }
}
