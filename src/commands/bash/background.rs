//! `bash(command, {background:true})`: starting a job.

use std::{sync::Arc, time::Duration};

use super::{command_line::CommandLine, running::shell_call};
use crate::{
    base::{
        error::{Result, fail},
        sync::lock,
        value::{Fields, Value, fields},
    },
    commands::{
        call::{Call, Effect},
        form::{Form, Trigger},
        options::Options,
        scope::Scope,
    },
    shell::{Job, JobSnapshot, Launch},
};

pub const FORM: Form = Form {
    name: "background",
    trigger: Trigger::Switch,
    options: &["command", "args", "cwd", "env", "input", "timeoutMs", "timeout", "parallel", "pty", "background"],
    parse,
    listing: None,
};

const JOB_LIFETIME: Duration = Duration::from_secs(30 * 60);
const TERMINAL_LINE_BYTES: usize = 4095;

fn parse(options: &mut Options) -> Result<Call> {
    options.flag("background")?;
    let (on_terminal, line) = (options.flag("pty")?, CommandLine::parse(options)?);
    shell_call(line.label(), options, Effect::Other, move |scope| start(line, on_terminal, scope))
}

async fn start(line: CommandLine, on_terminal: bool, scope: Scope) -> Result<Value> {
    if scope.checkpoint.is_some() {
        fail!(
            Denied,
            "a job cannot start inside a checkpoint, since what it does could not be put back. Start it before or after"
        );
    }
    scope.files.recorder.note_untracked();
    let launch = Launch { on_terminal, ..line.launch(&scope.files, &scope.shell).await? };
    scope.notes.add_all(scope.shell.policy.warning());
    let lifetime = line.timeout.unwrap_or(JOB_LIFETIME);
    let job = scope.shell.start_job(launch, line.label(), lifetime, &scope.deadline).await?;
    lock(&scope.notes.jobs_started).push(job.clone());
    if let Some(input) = line.input {
        warn_of_long_line(&job, &input, &scope);
        job.write(Some(Arc::unwrap_or_clone(input)), false)?;
    }
    Ok(describe(&job, job.snapshot(None)).into())
}

pub fn warn_of_long_line(job: &Job, input: &str, scope: &Scope) {
    if job.on_terminal && input.lines().any(|line| line.len() > TERMINAL_LINE_BYTES) {
        scope.notes.add(format!(
            "warning: a terminal in line mode drops all but {TERMINAL_LINE_BYTES} bytes of a line. Send long input without pty, or in a file"
        ));
    }
}

pub fn describe(job: &Job, now: JobSnapshot) -> Fields {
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
