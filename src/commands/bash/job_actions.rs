//! `bash({sessionId, action})` polls, feeds or stops a job, and `bash({action:"list"})` lists them.
//!
//! Each action is a form of its own, so that it can refuse the options of the others.

use std::{sync::Arc, time::Duration};

use super::{
    background::describe,
    running::{NOT_UTF_8, infer_denials, shell_call},
};
use crate::{
    base::{
        blocking::blocking,
        error::{Result, fail},
        note::Note,
        sync::lock,
        value::{Fields, Value, fields},
    },
    commands::{
        call::{Call, Effect},
        form::{Form, Trigger},
        options::{Options, TimeUnit},
        scope::Scope,
    },
    regexp::Awaited,
    shell::{Job, JobSnapshot, Until},
};

/// The form that returns a job's new output, and can wait for some.
pub const POLL: Form = Form {
    name: "action \"poll\"",
    trigger: Trigger::When(|options| is_action(options, "poll")),
    options: &[
        "sessionId",
        "cursor",
        "waitMs",
        "until",
        "action",
        "parallel",
    ],
    parse: poll,
    listing: None,
};

/// The form that sends input to a job.
pub const WRITE: Form = Form {
    name: "action \"write\"",
    trigger: Trigger::When(|options| is_action(options, "write")),
    options: &["sessionId", "input", "eof", "action", "parallel"],
    parse: write,
    listing: None,
};

/// The form that ends a job.
pub const STOP: Form = Form {
    name: "action \"stop\"",
    trigger: Trigger::When(|options| is_action(options, "stop")),
    options: &["sessionId", "action", "parallel"],
    parse: stop,
    listing: None,
};

/// The form that describes every job, without its output.
pub const LIST: Form = Form {
    name: "action \"list\"",
    trigger: Trigger::When(|options| is_action(options, "list")),
    options: &["action", "parallel"],
    parse: list,
    listing: None,
};

/// How long a poll waits for its `until` condition if the call gives no `waitMs`.
const UNTIL_WAIT: Duration = Duration::from_secs(30);
/// A poll stops waiting this long before the deadline, so that the program can use what it found.
const BEFORE_DEADLINE: Duration = Duration::from_millis(250);

fn is_action(options: &Options, action: &str) -> bool {
    options.peek("action").and_then(Value::as_text) == Some(action)
}

/// Refuses a call that is meant for a job, but whose `action` is missing or unknown.
pub fn check_action(options: &mut Options) -> Result<()> {
    let is_for_job = options.has("action") || options.has("sessionId");
    let has_known_action = [POLL, WRITE, STOP, LIST]
        .iter()
        .any(|form| form.is_meant(options));
    if !is_for_job || has_known_action {
        return Ok(());
    }
    let problem = match options.text("action")? {
        Some(other) => {
            format!("action must be \"poll\", \"write\", \"stop\" or \"list\", not {other:?}")
        }
        None => "sessionId needs an action: \"poll\", \"write\" or \"stop\"".into(),
    };
    Err(options.invalid(problem))
}

fn poll(options: &mut Options) -> Result<Call> {
    let id = options.required_text("sessionId")?;
    // `until` is either the word "exit", or a pattern to look for in the output.
    let awaits_exit = options.peek("until").and_then(Value::as_text) == Some("exit");
    let pattern = options.pattern("until")?;
    let has_condition = pattern.is_some();
    let cursor = options.count("cursor", 0)?;
    let wait = match options.duration_or_zero("waitMs", TimeUnit::Milliseconds)? {
        Some(wait) => wait,
        None if has_condition => UNTIL_WAIT,
        None => Duration::ZERO,
    };
    let target = format!("poll {id}");
    shell_call(target, options, Effect::Other, async move |scope| {
        let until = match pattern {
            None => Until::Output,
            Some(_) if awaits_exit => Until::Exit,
            Some(it) => {
                let compile = move || Awaited::new(&it.source, &it.flags, it.is_regexp);
                Until::Match(blocking(compile).await?)
            }
        };
        let job = scope.shell.jobs()?.find(&id)?;
        let wait = wait.min(scope.deadline.remaining().saturating_sub(BEFORE_DEADLINE));
        let polling = job.poll(cursor, &until, wait);
        let (snapshot, matched) = scope.deadline.within(polling).await??;
        let mut answer = describe_with_notes(&job, snapshot, &scope).await?;
        if has_condition {
            answer.extend(fields!["matched" => matched]);
        }
        Ok(answer.into())
    })
}

fn write(options: &mut Options) -> Result<Call> {
    let id = options.required_text("sessionId")?;
    if !options.has("input") && !options.has("eof") {
        return Err(options.invalid("action \"write\" needs input or eof"));
    }
    let input = options.text("input")?;
    let eof = options.flag("eof")?;
    let target = format!("write {id}");
    shell_call(target, options, Effect::Other, async move |scope| {
        let job = scope.shell.jobs()?.find(&id)?;
        // The job may be a shell, which would then make the change for the program.
        if scope.shell.workspace.read_only && !job.workspace.read_only {
            fail!(
                Denied,
                "job {id} can change the workspace, so a read-only call cannot write to it"
            );
        }
        job.write(input, eof)?;
        let answer = describe_with_notes(&job, job.snapshot(None), &scope).await?;
        Ok(answer.into())
    })
}

fn stop(options: &mut Options) -> Result<Call> {
    let id = options.required_text("sessionId")?;
    let target = format!("stop {id}");
    shell_call(target, options, Effect::Other, async move |scope| {
        let job = scope.shell.jobs()?.find(&id)?;
        job.stop().await;
        let answer = describe_with_notes(&job, job.snapshot(None), &scope).await?;
        Ok(answer.into())
    })
}

fn list(options: &mut Options) -> Result<Call> {
    shell_call("list".into(), options, Effect::Other, async |scope| {
        let jobs = scope.shell.jobs()?.all();
        Ok(Value::list(
            jobs.iter().map(|job| describe_for_list(job, &scope)),
        ))
    })
}

/// Describes a job with its command, and without its output.
fn describe_for_list(job: &Job, scope: &Scope) -> Fields {
    // No output lies after the largest cursor.
    let mut fields = describe(job, job.snapshot(Some(usize::MAX)), scope);
    fields.extend(fields!["command" => &job.command]);
    fields
}

/// Describes a job, and adds notes if its output is incomplete or it seems to have failed because
/// of one of our restrictions.
async fn describe_with_notes(job: &Job, snapshot: JobSnapshot, scope: &Scope) -> Result<Fields> {
    let notes = &scope.notes;
    lock(&notes.cleaner).note_command(&snapshot.output);
    let masking = &notes.masking;
    let may_go_on = snapshot.exit_code.is_none();
    masking.learn_from_job(&snapshot.before, &snapshot.output, may_go_on);
    masking
        .learn_from_command(&job.command, &job.cwd, &snapshot.output)
        .await;
    if snapshot.is_lossy {
        notes.output().add_lossy(&snapshot.output);
        notes.add_to_topic(&NOT_UTF_8, &format!("job {}", job.id));
    }
    if let Some(reason) = &snapshot.log_gap {
        notes.add(Note::info(format!(
            "{} has only the start of job {}'s output: {reason}",
            job.log_name(&scope.shell.workspace),
            job.id
        )));
    }
    // The restrictions of this workspace say nothing about a job of another.
    if Arc::ptr_eq(&job.workspace, &scope.shell.workspace)
        && let Some((code, output)) = job.failure()
    {
        notes.add_all(infer_denials(output, Some(code), &job.cwd, scope).await?);
    }
    Ok(describe(job, snapshot, scope))
}
