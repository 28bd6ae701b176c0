//! Runs a command to its end, and words the error if it fails or is cut short.
//!
//! A model often sees only that error, so the message carries what is needed to act on it: the
//! output, the source lines that the output mentions, and any of our restrictions that got in the
//! command's way. This file also has [`shell_call`], through which every form of `bash` is made.

use std::path::{Path, PathBuf};

use super::{command_line::CommandLine, excerpts, hints, tracked};
use crate::{
    base::{
        blocking::blocking,
        control_codes,
        deadline::Deadline,
        error::{Code, Failure, Result, fail},
        limits::MAX_LOG_BYTES,
        note::Note,
        sync::lock,
        text,
        value::Value,
    },
    commands::{
        call::{Access, Call, Effect, Task, work},
        notes::{Notes, Topic},
        options::Options,
        scope::Scope,
    },
    shell::{Ending, Exit, Output},
};

/// The note that lists the commands and jobs whose output was not valid UTF-8.
pub const NOT_UTF_8: Topic = Topic {
    prefix: "bytes that are not UTF-8 became U+FFFD in the output of",
    suffix: ". To keep them, pipe it through iconv or base64",
};

/// A command that ended by itself, with any exit code.
pub struct Finished {
    /// The exit code, which is 128 + n if signal n killed the command.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// The folder in which the command ran, where relative paths in its output start.
    cwd: PathBuf,
    /// The notes on the guarded paths and signals that the command was refused.
    refusals: Vec<Note>,
}

impl Finished {
    /// Returns stdout followed by stderr, without white space at the end of either.
    pub fn joined_output(&self) -> String {
        join_streams(&self.stdout, &self.stderr)
    }

    /// Returns notes on the restrictions that may have made the command fail. If it was refused no
    /// guarded path, they are inferred from its output.
    pub async fn denials(&self, scope: &Scope) -> Result<Vec<Note>> {
        if !self.refusals.is_empty() {
            return Ok(self.refusals.clone());
        }
        infer_denials(self.joined_output(), Some(self.code), &self.cwd, scope).await
    }
}

/// Makes the call for any form of `bash`. It runs alone unless `options` has `parallel:true`.
pub fn shell_call<F>(
    target: String,
    options: &mut Options,
    effect: Effect,
    run: impl FnOnce(Scope) -> F + Send + 'static,
) -> Result<Call>
where
    F: Future<Output = Result<Value>> + Send + 'static,
{
    let access = if options.flag("parallel")? {
        Access::Read
    } else {
        Access::Barrier
    };
    let run = async move |scope: Scope| {
        prepare_workspace(&scope).await?;
        run(scope).await
    };
    Ok(Call::new(target, Task::new(access, effect, work(run))))
}

/// Fails if a command's changes could not be held back or rolled back as `scope` requires. Inside a
/// checkpoint, this then puts the staged edits on disk, where the command can see them.
async fn prepare_workspace(scope: &Scope) -> Result<()> {
    if scope.transaction.is_dry_run() {
        fail!(
            Denied,
            "bash cannot run under --dry-run, because a command's changes cannot be held back"
        );
    }
    if scope.checkpoint.is_none() {
        return Ok(());
    }
    if scope.shell.tracking.is_off() {
        fail!(
            Denied,
            "bash cannot run inside a checkpoint under --track off, since what it does could not \
             be put back. Run it before or after, or pass it as {{verify}}"
        );
    }
    scope.shell.ensure_enabled()?;
    let transaction = scope.transaction.clone();
    blocking(move || transaction.apply()).await
}

/// Like [`run_to_end`], but also fails, with `command_failed`, if the exit code is not 0.
pub async fn expect_success(line: &CommandLine, scope: &Scope) -> Result<Finished> {
    let finished = run_to_end(line, scope).await?;
    if finished.code == 0 {
        return Ok(finished);
    }
    let denials = finished.denials(scope).await?;
    let code = finished.code;
    let output = finished.joined_output();
    let headline = format!("`{}` exited with code {code}", line.label());

    let mut parts = vec![headline, output.clone()];
    parts.extend(source_excerpts(output, finished.cwd, scope).await?);
    parts.extend(denials.iter().map(Note::to_string));
    if let Some(hint) = hints::for_verify(line, code) {
        parts.push(hint);
    }
    parts.retain(|part| !part.is_empty());
    let failure = Code::CommandFailed.because(parts.join("\n"));
    Err(failure
        .with("exitCode", code)
        .with("stdout", finished.stdout)
        .with("stderr", finished.stderr))
}

/// Returns the source lines around the places that a failed command's `output` mentions.
async fn source_excerpts(output: String, cwd: PathBuf, scope: &Scope) -> Result<Vec<String>> {
    let files = scope.transaction.files.clone();
    let excerpts = blocking(move || {
        let output = control_codes::clean(&output);
        Ok(excerpts::for_output(&output, &cwd, &files))
    })
    .await?;
    for excerpt in &excerpts {
        lock(&scope.notes.cleaner).note_file(excerpt);
    }
    Ok(excerpts)
}

/// Runs a command, and returns its exit code and output. Fails if it could not be started, was
/// killed by supernova, or wrote too much to return.
pub async fn run_to_end(line: &CommandLine, scope: &Scope) -> Result<Finished> {
    let notes = &scope.notes;
    let launch = line.launch(&scope.transaction.files, &scope.shell).await?;
    notes.add_all(scope.shell.policy.warnings());
    let cwd = launch.cwd.clone();
    let label = line.label();
    // A command that has its own timeout does not use up the request's default one.
    let _pause = line
        .timeout
        .and_then(|timeout| scope.deadline.pause(timeout));
    let Output {
        ending,
        stdout,
        stderr,
        is_lossy,
        overflow,
        denials: refused,
    } = tracked::run(line, launch, scope).await?;

    // Refusals are noted whatever the exit code, since a pipe or `|| true` may hide the failure.
    let quoted_label = format!("`{label}`");
    let refusals = scope.shell.notes_for_denials(&refused, &quoted_label);
    notes.add_all(refusals.clone());
    for stream in [&stdout, &stderr] {
        lock(&notes.cleaner).note_command(stream);
        if is_lossy {
            notes.output().add_lossy(stream);
        }
    }
    notes.output().allow_stdout(&stdout);
    if cwd != scope.shell.workspace.root {
        notes
            .masking
            .learn_from_command(&line.command, &cwd, &stdout)
            .await;
    }
    if is_lossy && overflow.is_none() {
        notes.add_to_topic(&NOT_UTF_8, &quoted_label);
    }

    if let Ending::Exited(exit) = ending {
        note_leftover_processes(exit, &label, notes);
        // Only the last lines of a successful `verify` are shown, so its output may overflow.
        let has_enough_output = overflow.is_none() || (line.is_verify && exit.code == 0);
        if has_enough_output {
            notes.add_all(hints::for_missing_program(line, exit.code, &stderr, &cwd, scope).await?);
            notes.add_all(hints::for_scratch_path(line, exit.code, &stderr));
            return Ok(Finished {
                code: exit.code,
                stdout,
                stderr,
                cwd,
                refusals,
            });
        }
    }

    // The command was killed or wrote too much. A denial can be the cause of that too: a command
    // that is refused the network may well retry until its time is up.
    let output = join_streams(&stdout, &stderr);
    let denials = if refusals.is_empty() {
        infer_denials(output.clone(), None, &cwd, scope).await?
    } else {
        refusals
    };
    let mut failure = why_cut_short(ending, &label, &scope.deadline);
    if let Some((file, bytes)) = overflow {
        failure = failure.and(format!("\n{}", where_output_went(file, bytes)));
    }
    if !output.is_empty() {
        failure = failure.and(format!("\n{output}"));
    }
    for denial in denials {
        failure = failure.and(format!("\n{denial}"));
    }
    Err(failure.with("stdout", stdout).with("stderr", stderr))
}

/// Adds notes on the processes that were still running when the command `label` exited.
fn note_leftover_processes(exit: Exit, label: &str, notes: &Notes) {
    if exit.strays > 0 {
        let strays = text::count(exit.strays, "process");
        notes.add(Note::info(format!(
            "`{label}` left {strays} running, now ended. To keep one, start it with \
             {{background:true}}"
        )));
    }
    if exit.survivors > 0 {
        let survivors = text::count(exit.survivors, "process");
        notes.add(Note::warning(format!(
            "`{label}` left {survivors} running that supernova may not end"
        )));
    }
}

/// Returns the failure that says why the command `label` has no complete output to return.
fn why_cut_short(ending: Ending, label: &str, deadline: &Deadline) -> Failure {
    const OR_JOB: &str = "or start it with {background:true}";
    match ending {
        Ending::Exited(Exit { code, .. }) => Code::TooLarge
            .because(format!(
                "`{label}` exited with code {code}, but wrote too much to return"
            ))
            .with("exitCode", code),
        Ending::Flooded => {
            Code::TooLarge.because(format!("`{label}` was killed for writing too much"))
        }
        Ending::TimedOut(limit) => Code::Timeout.because(format!(
            "`{label}` was killed after its timeout of {} ms. Raise timeoutMs, {OR_JOB}",
            limit.as_millis()
        )),
        Ending::Stopped(stop) if stop.code == Code::Timeout => {
            // A command's own timeout can extend the deadline only if the request set none.
            let advice = if deadline.is_pausable {
                "Give the command a timeoutMs"
            } else {
                "Send a larger timeoutMs with the request"
            };
            stop.and(format!(", so `{label}` was killed. {advice}, {OR_JOB}"))
        }
        Ending::Stopped(stop) => stop.and(format!(", so `{label}` was killed")),
        Ending::Lost => Code::Io.because(format!(
            "`{label}` was ended, because the process that watched over it (sn-reaper) was killed"
        )),
    }
}

/// Returns the line that introduces the end of an output which overflowed. `file` is the name of
/// the file in scratch that has the output, or the reason why there is none.
fn where_output_went(file: Result<String>, bytes: usize) -> String {
    const ADVICE: &str = "read windows of it, or filter it with bash";
    match file {
        Ok(name) if bytes > MAX_LOG_BYTES => {
            format!(
                "The first {} MiB of its output are in {name}: {ADVICE}. It ended:",
                MAX_LOG_BYTES >> 20
            )
        }
        Ok(name) => format!("Its {bytes} bytes of output are in {name}: {ADVICE}. They end:"),
        Err(failure) => format!("Its {bytes} bytes of output are lost ({failure}). They end:"),
    }
}

/// Puts `stderr` on a new line after `stdout`, without white space at the end of either.
fn join_streams(stdout: &str, stderr: &str) -> String {
    let mut streams = vec![stdout.trim_end(), stderr.trim_end()];
    streams.retain(|stream| !stream.is_empty());
    streams.join("\n")
}

/// Returns notes if a failed command's `output` suggests that confinement or tracking was the
/// cause. `code` is the command's exit code, if it is known.
///
/// This looks at the file system, so it runs on the pool.
pub async fn infer_denials(
    output: String,
    code: Option<i32>,
    cwd: &Path,
    scope: &Scope,
) -> Result<Vec<Note>> {
    let shell = scope.shell.clone();
    let cwd = cwd.to_owned();
    blocking(move || Ok(shell.denials(&output, code, &cwd))).await
}
