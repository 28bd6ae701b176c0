//! Runs a command or starts a job as part of the request's transaction.
//!
//! The transaction is told of a command before it starts, and is given the tracker's findings when
//! it has ended. That is what lets a command's changes be reported and undone. Under `--track off`
//! both steps are skipped.

use std::{sync::Arc, time::Duration};

use super::command_line::CommandLine;
use crate::{
    base::{
        blocking::blocking,
        error::{Code, Failure, Result, fail},
        text,
    },
    changes::Purpose,
    commands::scope::Scope,
    shell::{Job, Launch, Output},
    transaction::{CommandOptions, Transaction},
};

/// Runs a command to its end. Its changes are recorded even if it fails or is killed.
pub async fn run(line: &CommandLine, launch: Launch, scope: &Scope) -> Result<Output> {
    let shell = &scope.shell;
    let transaction = scope.transaction.clone();
    let request = match tracking_options(line, scope).await? {
        Some(options) => {
            let transaction = transaction.clone();
            Some(blocking(move || transaction.start_command(&options)).await?)
        }
        None => None,
    };
    let prepared = shell
        .prepare_run(request.clone(), line.is_irreversible, &scope.deadline)
        .await;
    let prepared = prepared.map_err(|failure| explain_refusal(failure, &transaction))?;
    let input = line.input.clone();
    let running = shell.run(prepared, launch, input, line.timeout, &scope.deadline);
    let (output, tracked) = match running.await {
        Ok((output, tracked)) => (Ok(output), tracked),
        Err(failure) => (Err(failure), None),
    };
    let Some(request) = request else {
        return output;
    };

    // Outside a checkpoint, a command that is known to have changed nothing leaves nothing to
    // store, so it is ended without moving to the pool.
    let changed_nothing = tracked
        .as_ref()
        .is_some_and(|tracked| tracked.step.is_empty() && tracked.unseen.is_empty());
    let needs_disk = transaction.is_checkpoint() || !changed_nothing;
    let end_command = move || transaction.end_command(&request, tracked);
    if needs_disk {
        blocking(end_command).await?;
    } else {
        end_command()?;
    }
    output
}

/// Starts a job that may run for `lifetime`. Its changes belong to this request, even if it makes
/// them after the request has ended.
pub async fn start_job(
    line: &CommandLine,
    launch: Launch,
    lifetime: Duration,
    scope: &Scope,
) -> Result<Arc<Job>> {
    let shell = &scope.shell;
    let manager = scope.transaction.recorder.manager.clone();
    let (record, request) = match tracking_options(line, scope).await? {
        Some(options) => {
            let transaction = scope.transaction.clone();
            let (record, request) = blocking(move || Ok(transaction.start_job(&options))).await?;
            (Some(manager.jobs.add(record)), Some(request))
        }
        None => (None, None),
    };
    let on_end = {
        let record = record.clone();
        move |tracked| {
            if let Some(record) = record {
                manager.jobs.end(&record, tracked, &manager.history);
            }
        }
    };
    let starting = async {
        let prepared = shell
            .prepare_run(request, line.is_irreversible, &scope.deadline)
            .await;
        let prepared = prepared.map_err(|failure| explain_refusal(failure, &scope.transaction))?;
        shell
            .start_job(
                prepared,
                launch,
                line.label(),
                lifetime,
                &scope.deadline,
                on_end.clone(),
            )
            .await
    };
    match starting.await {
        Ok(job) => {
            if let Some(record) = record {
                let command = text::shorten(&job.command, 60);
                record.set_name(format!("job {} (`{}`)", job.id, text::printable(&command)));
            }
            Ok(job)
        }
        Err(failure) => {
            // The job never started, so its record has to be closed here.
            let closing = blocking(move || {
                on_end(None);
                Ok(())
            });
            closing.await?;
            Err(failure)
        }
    }
}

/// Checks that a command may run, and returns what its transaction must know about it. If commands
/// are not tracked, this marks the request as untracked and returns `None`.
async fn tracking_options(line: &CommandLine, scope: &Scope) -> Result<Option<CommandOptions>> {
    scope.shell.ensure_enabled()?;
    if line.is_irreversible && scope.checkpoint.is_some() {
        fail!(
            Denied,
            "irreversible cannot be used inside a checkpoint, which must be able to put \
             everything back. Run it before or after"
        );
    }
    if scope.shell.tracking.is_off() {
        let recorder = scope.transaction.recorder.clone();
        let marking = blocking(move || {
            recorder.set_untracked();
            Ok(None)
        });
        return marking.await;
    }
    let purpose = match &scope.checkpoint {
        Some(checkpoint) if line.is_verify && checkpoint.options.keeps => Purpose::Verify,
        Some(_) if line.is_verify => Purpose::Preview,
        _ => Purpose::Command,
    };
    Ok(Some(CommandOptions {
        text: line.to_shell_text(),
        purpose,
        is_irreversible: line.is_irreversible,
    }))
}

/// Adds advice to the `failure` of a scan that could not back up the workspace before a command.
/// Such a failure also aborts an open checkpoint.
fn explain_refusal(failure: Failure, transaction: &Transaction) -> Failure {
    match failure.code {
        Code::TooLarge | Code::Io => transaction.refuse_command(failure),
        _ => failure,
    }
}
