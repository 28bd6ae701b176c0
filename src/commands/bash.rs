//! `bash` in the foreground, and what its failures say.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use regex::Regex;

use super::{Scope, args::Options, jobs::JobAction};
use crate::{
    error::{Code, Result, fail},
    shell::{self, Ending, Launch, Output},
    sync::{blocking, lock},
    text,
    value::{Value, fields},
    workspace::{Files, Kind},
};

const OPTIONS: [&str; 17] = [
    "command",
    "args",
    "cwd",
    "env",
    "input",
    "timeoutMs",
    "timeout",
    "check",
    "parallel",
    "background",
    "pty",
    "sessionId",
    "action",
    "cursor",
    "waitMs",
    "until",
    "eof",
];
const MAX_PLACES: usize = 4;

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
    pub(super) input: Option<String>,
    pub(super) timeout: Option<Duration>,
    pipefail: bool,
}

impl Bash {
    pub fn parse(args: Vec<Value>) -> Result<Self> {
        let positional =
            if matches!(args.get(1), Some(Value::List(_))) { &["command", "args"][..] } else { &["command"] };
        let mut options = Options::new("bash", args, positional)?;
        options.only(&OPTIONS)?;
        let parallel = options.flag("parallel")?;
        if options.has("action") || options.has("sessionId") {
            return Ok(Self { parallel, action: Action::Job(JobAction::parse(options)?) });
        }
        let (background, on_terminal) =
            (options.has("background").then(|| options.flag("background")).transpose()?, options.flag("pty")?);
        let action = match (background, on_terminal) {
            (Some(true), _) => options
                .only_with("background", &OPTIONS[..7])
                .and_then(|()| Ok(Action::Start { run: Run::parse(&mut options)?, on_terminal })),
            (_, true) => Err(options.invalid("pty needs background:true, since only a job has a terminal")),
            _ => options.only_with("a command in the foreground", &OPTIONS[..11]).and_then(|()| {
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
                let (code, Output { stdout, stderr, .. }, _) = run.finish(scope).await?;
                if code != 0 {
                    scope
                        .shell
                        .policy
                        .advice(&format!("{stdout}\n{stderr}"), &scope.files.workspace)
                        .into_iter()
                        .for_each(|advice| scope.notes.add(advice));
                }
                Ok(fields!["exitCode" => code, "stdout" => stdout, "stderr" => stderr].into())
            }
            Action::Start { run, on_terminal } => super::jobs::start(run, on_terminal, scope).await,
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
            pipefail: false,
        })
    }

    pub fn with_pipefail(self) -> Self {
        Self { pipefail: true, ..self }
    }

    pub fn label(&self) -> String {
        let words: Vec<_> =
            std::iter::once(self.command.trim()).chain(self.args.iter().flatten().map(String::as_str)).collect();
        text::shorten(&words.join(" "), 100).into()
    }

    pub(super) fn launch(&self, scope: &Scope, on_terminal: bool) -> Result<Launch> {
        let files = &scope.files;
        let cwd =
            self.cwd.as_ref().map_or_else(|| Ok(files.workspace.root.clone()), |cwd| files.resolve_inside(cwd))?;
        match files.kind(&cwd)? {
            Kind::Folder => {}
            Kind::Missing => return Err(files.missing(&cwd).prefixed("cwd")),
            _ => fail!(InvalidArgument, "cwd must be a folder, but {} is not", files.workspace.name(&cwd)),
        }
        scope.shell.policy.warning().into_iter().for_each(|warning| scope.notes.add(warning));
        let (program, args) = match &self.args {
            Some(args) => {
                (crate::workspace::paths::expand_home(Path::new(&self.command)).display().to_string(), args.clone())
            }
            None => (
                "bash".into(),
                ["-o", "pipefail", "-c", "--", &self.command]
                    .into_iter()
                    .skip(if self.pipefail { 0 } else { 2 })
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
        let mut parts = vec![format!("`{}` exited with code {code}", self.label())];
        // 126 is the shell's word for a file that is not executable.
        let advice = scope.shell.policy.advice(&output, &files.workspace).filter(|_| code != 126);
        parts.extend(
            blocking(move || {
                Ok([vec![output.clone()], sources_mentioned(&shell::clean(&output), &cwd, &files)].concat())
            })
            .await?,
        );
        parts.extend(advice);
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
        let mut output = scope.shell.run(launch, self.input.clone(), self.timeout, &scope.stop).await?;
        [&output.stdout, &output.stderr].into_iter().for_each(|text| lock(&scope.notes.noise).note_command(text));
        let label = self.label();
        let overflow = output.overflow.take().map(|(file, bytes)| match file {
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
        let failure = match &output.ending {
            Ending::Exited(exit) if overflow.is_none() => return Ok((exit.code, output, cwd)),
            Ending::Exited(exit) => Code::TooLarge.because(format!("`{label}` exited with code {}, but wrote too much to return", exit.code)).with("exitCode", exit.code),
            Ending::Flooded => Code::TooLarge.because(format!("`{label}` was killed for writing without end")),
            Ending::TimedOut(limit) => Code::Timeout.because(format!("`{label}` was killed after its timeout of {} ms. Raise timeoutMs, or start it with {{background:true}}", limit.as_millis())),
            Ending::Stopped(stop) if stop.code == Code::Timeout => stop.clone().and(format!(", so `{label}` was killed. Send a larger timeoutMs with the request, or start it with {{background:true}}")),
            Ending::Stopped(stop) => stop.clone().and(format!(", so `{label}` was killed")),
            Ending::Lost => Code::Io.because(format!("`{label}` was ended, because the process that watched over it was killed")),
        };
        let details =
            overflow.into_iter().chain([together(&output.stdout, &output.stderr)]).filter(|part| !part.is_empty());
        Err(details
            .fold(failure, |failure, part| failure.and(format!("\n{part}")))
            .with("stdout", output.stdout)
            .with("stderr", output.stderr))
    }
}

fn together(stdout: &str, stderr: &str) -> String {
    [stdout.trim_end(), stderr.trim_end()].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// The lines around the first few places in the workspace that `output` names.
fn sources_mentioned(output: &str, cwd: &Path, files: &Files) -> Vec<String> {
    // `file:12`, tsc's `file(12,3)`, and Python's `File "file", line 12`.
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"File "([^"\n]+)", line ([0-9]+)|([^ \t\r\n:'"`()<>\[\]=,]+)[:(]([0-9]+)"#)
            .expect("a valid pattern")
    });
    let mut shown: Vec<(PathBuf, usize, String)> = Vec::new();
    let places = PLACE
        .captures_iter(output)
        .map(|found| found.extract().1)
        .filter(|[file, _]| !file.bytes().all(|byte| byte.is_ascii_digit()))
        .take(500);
    for [file, line] in places {
        let found = [cwd, &files.workspace.root]
            .into_iter()
            .filter_map(|base| files.resolve_inside(base.join(file).to_str()?).ok())
            .find(|path| path.is_file());
        let (Some(path), Ok(line @ 1..)) = (found, line.parse::<usize>()) else { continue };
        if shown.iter().any(|(other, near, _)| *other == path && near.abs_diff(line) <= 2) {
            continue;
        }
        let Some(text) =
            path.metadata().ok().filter(|metadata| metadata.len() < 4 << 20).and_then(|_| files.bytes(&path).ok())
        else {
            continue;
        };
        let Ok(text) = crate::workspace::encoding::Codec::detect(&text, None).decode(&text, file) else { continue };
        if line <= text::line_count(&text) {
            let lines = format!(
                "{}:{line}\n{}",
                files.workspace.name(&path),
                text::numbered(&text, line.saturating_sub(2).max(1), line + 2, 200)
            );
            shown.push((path, line, lines));
        }
        if shown.len() == MAX_PLACES {
            break;
        }
    }
    shown.into_iter().map(|(_, _, lines)| lines).collect()
}
