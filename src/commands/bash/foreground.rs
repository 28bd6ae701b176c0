//! `bash` in the foreground, and what its failures say.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{background::JobAction, places};
use crate::{
    base::{
        error::{Code, Result, fail},
        limits::MAX_LOG_BYTES,
        sync::{blocking, lock},
        text,
        value::{Value, fields},
    },
    commands::{Scope, args::Options},
    shell::{self, Ending, Launch, Output},
    workspace::PathKind,
};

/// For starting any command.
const START_OPTIONS: [&str; 10] =
    ["command", "args", "cwd", "env", "input", "timeoutMs", "timeout", "parallel", "background", "pty"];
const FOREGROUND_OPTIONS: [&str; 1] = ["check"];
const JOB_ACTION_OPTIONS: [&str; 6] = ["sessionId", "action", "cursor", "waitMs", "until", "eof"];

pub struct Bash {
    pub parallel: bool,
    action: Action,
}

enum Action {
    Run { run: Run, check: bool },
    Start { run: Run, on_terminal: bool },
    Job(JobAction),
}

#[derive(Clone)]
pub struct Run {
    command: String,
    args: Option<Vec<String>>,
    cwd: Option<String>,
    env: Vec<(String, String)>,
    pub input: Option<String>,
    pub timeout: Option<Duration>,
    verifies: bool,
}

impl Bash {
    pub fn parse(args: Vec<Value>) -> Result<Self> {
        let positional =
            if matches!(args.get(1), Some(Value::List(_))) { &["command", "args"][..] } else { &["command"] };
        let mut options = Options::new("bash", args, positional)?;
        let in_foreground = [&START_OPTIONS[..], &FOREGROUND_OPTIONS].concat();
        options.only(&[&in_foreground[..], &JOB_ACTION_OPTIONS].concat())?;
        let parallel = options.flag("parallel")?;
        if options.has("action") || options.has("sessionId") {
            return Ok(Self { parallel, action: Action::Job(JobAction::parse(options)?) });
        }
        let (background, on_terminal) =
            (options.has("background").then(|| options.flag("background")).transpose()?, options.flag("pty")?);
        let action = match (background, on_terminal) {
            (Some(true), _) => options
                .only_with("background", &START_OPTIONS)
                .and_then(|()| Ok(Action::Start { run: Run::parse(&mut options)?, on_terminal })),
            (_, true) => Err(options.invalid("pty needs background:true, since only a job has a terminal")),
            _ => options.only_with("a command in the foreground", &in_foreground).and_then(|()| {
                Ok(Action::Run { run: Run::parse(&mut options)?, check: options.flag_or("check", true)? })
            }),
        }?;
        Ok(Self { parallel, action })
    }

    pub fn target(&self) -> String {
        match &self.action {
            Action::Run { run, .. } | Action::Start { run, .. } => run.label(),
            Action::Job(action) => action.target(),
        }
    }

    pub async fn run(self, scope: &Scope) -> Result<Value> {
        if scope.dry_run {
            fail!(Denied, "bash cannot run under --dry-run, because a command's changes cannot be held back");
        }
        if scope.checkpoint.is_some() {
            fail!(
                Denied,
                "bash cannot run inside a checkpoint, whose changes are not on disk yet. Run it before or after, or pass it as {{verify}}"
            );
        }
        match self.action {
            Action::Run { run, check: true } => run.expect_success(scope).await.map(Into::into),
            Action::Run { run, check: false } => {
                let (code, Output { stdout, stderr, .. }, cwd) = run.finish(scope).await?;
                if code != 0 {
                    let denials = denials(together(&stdout, &stderr), Some(code), &cwd, scope).await?;
                    denials.into_iter().for_each(|note| scope.notes.add(note));
                }
                Ok(fields!["exitCode" => code, "stdout" => stdout, "stderr" => stderr].into())
            }
            Action::Start { run, on_terminal } => super::background::start(run, on_terminal, scope).await,
            Action::Job(action) => action.run(scope).await,
        }
    }
}

impl Run {
    pub fn parse(options: &mut Options) -> Result<Self> {
        if matches!(options.peek("command"), Some(Value::List(_))) {
            return Err(options.invalid(
                "command must be a string. To run a program directly, pass {command:\"git\", args:[\"status\"]}",
            ));
        }
        let (command, args) = (options.required_text("command")?, options.texts("args")?);
        let env = match options.take("env") {
            None => Vec::new(),
            Some(Value::Record(env)) => env
                .into_iter()
                .map(|(name, value)| Ok((name.clone(), options.as_text(&format!("env.{name}"), value)?)))
                .collect::<Result<_>>()?,
            Some(other) => return Err(options.wrong("env", "an object of strings", &other)),
        };
        if let Some((name, _)) = env.iter().find(|(name, _)| name.is_empty() || name.contains('=')) {
            return Err(options.invalid(format!("{name:?} cannot name an environment variable")));
        }
        if command.trim().is_empty()
            || std::iter::once(&command)
                .chain(args.iter().flatten())
                .chain(env.iter().flat_map(|(name, value)| [name, value]))
                .any(|text| text.contains('\0'))
        {
            return Err(options.invalid("command must not be blank, and neither it nor args and env may hold NUL"));
        }
        let timeout = match (options.duration("timeoutMs", 1.0, false)?, options.duration("timeout", 1000.0, false)?) {
            (Some(_), Some(_)) => return Err(options.invalid("pass timeoutMs or timeout (in seconds), not both")),
            (milliseconds, seconds) => milliseconds.or(seconds),
        };
        Ok(Self {
            command,
            args,
            cwd: options.text("cwd")?,
            env,
            input: options.text("input")?,
            timeout,
            verifies: false,
        })
    }

    /// Under `pipefail`, and with no limit on the output of a success, which nobody reads.
    pub fn for_verify(self) -> Self {
        Self { verifies: true, ..self }
    }

    pub fn label(&self) -> String {
        let words: Vec<_> =
            std::iter::once(self.command.trim()).chain(self.args.iter().flatten().map(String::as_str)).collect();
        text::shorten(&words.join(" "), 100).into()
    }

    pub fn launch(&self, scope: &Scope, on_terminal: bool) -> Result<Launch> {
        let files = &scope.files;
        let cwd =
            self.cwd.as_ref().map_or_else(|| Ok(files.workspace.root.clone()), |cwd| files.resolve_inside(cwd))?;
        match files.kind(&cwd)? {
            PathKind::Folder => {}
            PathKind::Missing => return Err(files.missing(&cwd).prefixed("cwd")),
            _ => fail!(InvalidArgument, "cwd must be a folder, but {} is not", files.workspace.name(&cwd)),
        }
        scope.shell.policy.warning().into_iter().for_each(|warning| scope.notes.add(warning));
        let (program, args) = match &self.args {
            Some(args) => {
                (crate::workspace::paths::expand_home(Path::new(&self.command)).display().to_string(), args.clone())
            }
            None => (
                scope.shell.bash().into(),
                // The last is `$0`, which starts the shell's own messages.
                ["-o", "pipefail", "-c", "--", &self.command, "bash"]
                    .into_iter()
                    .skip(if self.verifies { 0 } else { 2 })
                    .map(Into::into)
                    .collect(),
            ),
        };
        Ok(Launch { program, args, cwd, env: self.env.clone(), on_terminal })
    }

    /// Stdout followed by stderr.
    pub async fn expect_success(&self, scope: &Scope) -> Result<String> {
        let (code, Output { stdout, stderr, .. }, cwd) = self.finish(scope).await?;
        if code == 0 {
            return Ok(stdout + &stderr);
        }
        let (output, files) = (together(&stdout, &stderr), scope.files.clone());
        let mut parts = vec![format!("`{}` exited with code {code}", self.label()), output.clone()];
        let denials = denials(output.clone(), Some(code), &cwd, scope).await?;
        let sources =
            blocking(move || Ok(places::sources_mentioned(&crate::base::control_codes::clean(&output), &cwd, &files)))
                .await?;
        sources.iter().for_each(|source| lock(&scope.notes.cleaner).note_file(source));
        parts.extend(sources);
        parts.extend(denials);
        parts.retain(|part| !part.is_empty());
        Err(Code::CommandFailed
            .because(parts.join("\n"))
            .with("exitCode", code)
            .with("stdout", stdout)
            .with("stderr", stderr))
    }

    /// The exit code, whole output and working folder of a command that ran to its end.
    async fn finish(&self, scope: &Scope) -> Result<(i32, Output, PathBuf)> {
        let launch = self.launch(scope, false)?;
        let cwd = launch.cwd.clone();
        let mut output = scope.shell.run(launch, self.input.clone(), self.timeout, &scope.deadline).await?;
        [&output.stdout, &output.stderr].into_iter().for_each(|text| lock(&scope.notes.cleaner).note_command(text));
        let label = self.label();
        let overflow = output.overflow.take().map(|(file, bytes)| match file {
            Ok(name) if bytes > MAX_LOG_BYTES => format!(
                "The first {} MiB of its output are in {name}: read windows of it, or filter it with bash. It ended:",
                MAX_LOG_BYTES >> 20
            ),
            Ok(name) => format!(
                "Its {bytes} bytes of output are in {name}: read windows of it, or filter it with bash. They end:"
            ),
            Err(failure) => format!("Its {bytes} bytes of output are lost ({failure}). They end:"),
        });
        if let Ending::Exited(exit @ shell::Exit { strays: 1.., .. }) = output.ending {
            scope.notes.add(format!(
                "note: `{label}` left {} running, now ended. To keep one, start it with {{background:true}}",
                text::count(exit.strays, "process")
            ));
        }
        if let Ending::Exited(exit @ shell::Exit { survivors: 1.., .. }) = output.ending {
            let survivors = text::count(exit.survivors, "process");
            scope.notes.add(format!("warning: `{label}` left {survivors} running that supernova may not end"));
        }
        let failure = match &output.ending {
            Ending::Exited(exit) if overflow.is_none() || (self.verifies && exit.code == 0) => return Ok((exit.code, output, cwd)),
            Ending::Exited(exit) => Code::TooLarge.because(format!("`{label}` exited with code {}, but wrote too much to return", exit.code)).with("exitCode", exit.code),
            Ending::Flooded => Code::TooLarge.because(format!("`{label}` was killed for writing too much")),
            Ending::TimedOut(limit) => Code::Timeout.because(format!("`{label}` was killed after its timeout of {} ms. Raise timeoutMs, or start it with {{background:true}}", limit.as_millis())),
            Ending::Stopped(deadline) if deadline.code == Code::Timeout => deadline.clone().and(format!(", so `{label}` was killed. Send a larger timeoutMs with the request, or start it with {{background:true}}")),
            Ending::Stopped(deadline) => deadline.clone().and(format!(", so `{label}` was killed")),
            Ending::Lost => Code::Io.because(format!("`{label}` was ended, because the process that watched over it (sn-reaper) was killed")),
        };
        // A command that is refused the network may well retry until its time is up.
        let shown = together(&output.stdout, &output.stderr);
        let denials = denials(shown.clone(), None, &cwd, scope).await?;
        let details = overflow.into_iter().chain([shown]).chain(denials).filter(|part| !part.is_empty());
        Err(details
            .fold(failure, |failure, part| failure.and(format!("\n{part}")))
            .with("stdout", output.stdout)
            .with("stderr", output.stderr))
    }
}

fn together(stdout: &str, stderr: &str) -> String {
    [stdout.trim_end(), stderr.trim_end()].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Looks at the file system, so it runs off the thread that keeps deadlines.
pub async fn denials(output: String, code: Option<i32>, cwd: &Path, scope: &Scope) -> Result<Vec<String>> {
    let (shell, cwd) = (scope.shell.clone(), cwd.to_owned());
    blocking(move || Ok(shell.denials(&output, code, &cwd))).await
}
