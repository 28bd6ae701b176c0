//! `bash` for background jobs.

use std::time::Duration;

use super::foreground::{Run, denials};
use crate::{
    base::{
        error::Result,
        sync::lock,
        value::{Fields, Value, fields},
    },
    commands::{Scope, args::Options},
    shell::{Job, JobSnapshot, Until},
};

const JOB_LIFETIME: Duration = Duration::from_secs(30 * 60);
const UNTIL_WAIT: Duration = Duration::from_secs(30);
/// Left for the program to use what a wait found.
const BEFORE_DEADLINE: Duration = Duration::from_millis(250);
const TERMINAL_LINE_BYTES: usize = 4095;

pub enum JobAction {
    Poll { id: String, cursor: Option<usize>, wait: Option<Duration>, until: Until },
    Write { id: String, input: Option<String>, eof: bool },
    Stop { id: String },
    List,
}

pub async fn start(run: Run, on_terminal: bool, scope: &Scope) -> Result<Value> {
    let (launch, lifetime) = (run.launch(scope, on_terminal)?, run.timeout.unwrap_or(JOB_LIFETIME));
    let job = scope.shell.start_job(launch, run.label(), lifetime, &scope.deadline).await?;
    lock(&scope.notes.jobs_started).push(job.clone());
    run.input.iter().for_each(|input| warn_of_long_line(&job, input, scope));
    run.input.map_or(Ok(()), |input| job.write(Some(input), false))?;
    Ok(describe(&job, job.snapshot(None)).into())
}

fn warn_of_long_line(job: &Job, input: &str, scope: &Scope) {
    if job.on_terminal && input.lines().any(|line| line.len() > TERMINAL_LINE_BYTES) {
        scope.notes.add(format!("warning: a terminal in line mode drops all but {TERMINAL_LINE_BYTES} bytes of a line. Send long input without pty, or in a file"));
    }
}

fn describe(job: &Job, now: JobSnapshot) -> Fields {
    fields![
        "sessionId" => &job.id,
        "pid" => job.pid,
        "status" => now.status,
        "output" => now.output,
        "cursor" => now.end,
        "outputStart" => now.start,
        "truncated" => now.truncated,
        "exitCode" => now.exit_code,
        "signal" => now.signal,
        "log" => &job.log,
    ]
}

impl JobAction {
    pub fn parse(mut options: Options) -> Result<Self> {
        let action = options.text("action")?.unwrap_or_default();
        let accepted: &[_] = match action.as_str() {
            "poll" => &["sessionId", "cursor", "waitMs", "until"],
            "write" => &["sessionId", "input", "eof"],
            "stop" => &["sessionId"],
            "list" => return options.only_with("action \"list\"", &["action"]).map(|()| Self::List),
            "" => return Err(options.invalid("sessionId needs an action: \"poll\", \"write\" or \"stop\"")),
            other => {
                return Err(
                    options.invalid(format!("action must be \"poll\", \"write\", \"stop\" or \"list\", not {other:?}"))
                );
            }
        };
        options.only_with(&format!("action {action:?}"), accepted)?;
        let id = options.required_text("sessionId")?;
        Ok(match action.as_str() {
            "poll" => {
                let until = if options.peek("until").and_then(Value::as_text) == Some("exit") {
                    Until::Exit
                } else {
                    options
                        .pattern("until")?
                        .map_or(Ok(Until::Output), |pattern| pattern.compile().map(Until::Match))?
                };
                Self::Poll {
                    id,
                    cursor: options.count("cursor", 0)?,
                    wait: options.duration("waitMs", 1.0, true)?,
                    until,
                }
            }
            "write" if !options.has("input") && !options.has("eof") => {
                return Err(options.invalid("action \"write\" needs input or eof"));
            }
            "write" => Self::Write { id, input: options.text("input")?, eof: options.flag("eof")? },
            _ => Self::Stop { id },
        })
    }

    pub fn target(&self) -> String {
        match self {
            Self::Poll { id, .. } => format!("poll {id}"),
            Self::Write { id, .. } => format!("write {id}"),
            Self::Stop { id } => format!("stop {id}"),
            Self::List => "list".into(),
        }
    }

    pub async fn run(self, scope: &Scope) -> Result<Value> {
        let jobs = &scope.shell.jobs;
        if scope.shell.policy.is_off() {
            return Err(crate::shell::off());
        }
        let (job, snapshot, matched) = match self {
            Self::List => {
                let listed = |job: &Job| {
                    [describe(job, job.snapshot(Some(usize::MAX))), fields!["command" => &job.command]].concat()
                };
                return Ok(Value::list(jobs.all().iter().map(|job| listed(job))));
            }
            Self::Poll { id, cursor, wait, until } => {
                let (job, is_plain) = (jobs.find(&id)?, matches!(until, Until::Output));
                let wait = wait
                    .unwrap_or(if is_plain { Duration::ZERO } else { UNTIL_WAIT })
                    .min(scope.deadline.remaining().saturating_sub(BEFORE_DEADLINE));
                let (snapshot, matched) = scope.deadline.within(job.poll(cursor, &until, wait)).await??;
                (job, snapshot, (!is_plain).then_some(matched))
            }
            Self::Write { id, input, eof } => {
                let job = jobs.find(&id)?;
                input.iter().for_each(|input| warn_of_long_line(&job, input, scope));
                job.write(input, eof)?;
                (job.clone(), job.snapshot(None), None)
            }
            Self::Stop { id } => {
                let job = jobs.find(&id)?;
                job.stop().await;
                (job.clone(), job.snapshot(None), None)
            }
        };
        lock(&scope.notes.cleaner).note_command(&snapshot.output);
        if let Some((code, output)) = job.failure() {
            denials(output, Some(code), &job.cwd, scope).await?.into_iter().for_each(|note| scope.notes.add(note));
        }
        let mut described = describe(&job, snapshot);
        described.extend(matched.into_iter().flat_map(|matched| fields!["matched" => matched]));
        Ok(described.into())
    }
}
