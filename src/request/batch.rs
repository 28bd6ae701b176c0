//! Runs the programs of a request under one deadline and one set of budgets, and makes its report.
//!
//! A request with a single program takes the same path as a batch, and differs only in its report.

use std::{
    io::Write,
    sync::{Arc, Mutex, atomic::AtomicUsize},
    time::{Duration, Instant},
};

use tokio::task::{JoinError, JoinSet};

use super::{
    admit::{Request, Source},
    caller::Caller,
    cancelled, elsewhere, execute,
    services::Services,
    shared::Shared,
    state::WorkspaceState,
};
use crate::{
    base::{
        blocking::{blocking, blocking_if_bulky, bug},
        deadline::Deadline,
        error::{Code, Result},
        log::OrLog,
        note::Note,
        sync::lock,
    },
    commands,
    guest::Guest,
    history::{Recovered, diff},
    journal::About,
    report::{Changes, Logs, Outcome, Outcomes, Report},
    secrets::Masking,
    transaction::{Recorder, Transaction},
};

/// How many programs of a `parallel` batch run at the same time.
const PARALLEL_PROGRAMS: usize = 8;

/// Runs `request` and returns its report. `elsewhere` are the other workspaces that have jobs.
pub async fn run(
    services: Arc<Services>,
    elsewhere: Vec<WorkspaceState>,
    request: Request,
    caller: Caller,
) -> Report {
    let root = &services.workspace.root;
    let cancelled = &services.common.cancelled;
    let config = &services.config;
    let default_timeout = Duration::from_millis(config.timeout_ms.get() as u64);
    let timeout = request.timeout.unwrap_or(default_timeout);
    // A command with a timeout of its own may stop the clock, unless the request has set one too.
    let deadline =
        Deadline::after(timeout, caller.cancel.child_token()).pausable(request.timeout.is_none());
    let started = Instant::now();
    tracing::debug!(
        programs = request.entries.len(),
        ?timeout,
        "a request started"
    );
    let masking = Masking::new(services.secrets.clone());
    let getting_ready = async {
        let in_flight = cancelled.enter(&caller.cancel).await;
        // Another process may have died while this server ran.
        services.recover().await;
        elsewhere::refresh_secrets(&elsewhere).await;
        let about = describe_for_journal(&request, &masking, &services, &caller).await;
        (in_flight, about)
    };
    // A worker compiles the first program meanwhile. Its calls wait until the host is ready.
    let starting = execute::start_early(&request.entries[0], &services, &deadline);
    let (first_guest, (in_flight, about)) = tokio::join!(biased; starting, getting_ready);
    let Recovered {
        notes: mut notices,
        has_settled,
        ..
    } = std::mem::take(&mut *lock(&services.recovered));

    let recorder = Recorder::new(services.transactions.clone(), about);
    let transaction = Transaction::open(recorder, config.dry_run, deadline);
    let shared = Arc::new(Shared {
        follows_recovery: has_settled && !caller.is_server,
        services: services.clone(),
        caller,
        transaction,
        masking,
        images: Mutex::default(),
        started,
        calls: AtomicUsize::new(0),
        stop_reason: Mutex::default(),
    });

    let is_batch = request.is_batch;
    let mut entries = run_entries(request, first_guest, &shared).await;
    let is_cancelled = shared.caller.cancel.is_cancelled();
    tracing::debug!(is_cancelled, "a request's programs ended");
    notices.extend(finish_record(&shared, is_cancelled).await);
    if shared.caller.abandoned.is_cancelled() {
        // Nobody will see this report, so its notes go in the next one.
        notices.extend(cancelled::describe(
            &shared.transaction.recorder,
            entries.iter().flatten(),
        ));
        cancelled.hold(std::mem::take(&mut notices), root);
    } else {
        notices.extend(cancelled.take_notes(root));
        notices.extend(elsewhere::job_notes(&elsewhere, root).await);
        notices.extend(note_on_read_only(&shared.caller, &entries));
    }
    // A request that is waiting for this one can go on, now that the notes are there to take.
    drop(in_flight);
    // The notes about the whole request are shown with the last program that ran.
    if let Some(last) = entries.iter_mut().flatten().last() {
        last.notices.extend(notices);
    }

    let outcomes = if is_batch {
        let changed = changes_of_all_commands(&shared).await;
        Outcomes::Batch {
            entries,
            changed,
            stopped: lock(&shared.stop_reason).take(),
        }
    } else {
        Outcomes::Single(Box::new(entries.pop().flatten().unwrap_or_default()))
    };
    // The programs may have brought new secrets into the workspace.
    shared.masking.refresh_for_report(&outcomes).await;
    elsewhere::refresh_secrets(&elsewhere).await;
    // A dry run's report includes a diff of unknown size, so it is always made on another thread.
    let bytes = if config.dry_run {
        usize::MAX
    } else {
        outcomes.bytes()
    };
    blocking_if_bulky(bytes, move || Ok(make_report(outcomes, &shared)))
        .await
        .unwrap_or_else(|failure| Report::refusal(failure, usize::MAX))
}

/// Explains a refusal in a request that its caller has made read-only. The refusal itself names a
/// flag, which the user has not given.
fn note_on_read_only(caller: &Caller, entries: &[Option<Outcome>]) -> Option<Note> {
    let mut errors = entries.iter().flatten().flat_map(|outcome| &outcome.error);
    let was_refused = errors.any(|error| matches!(error.code, Code::Denied | Code::CommandFailed));
    (caller.is_read_only && was_refused).then(|| {
        Note::info(
            "the client's session is read-only, so this call ran as under --read-only. Only the \
             user can change that, in the client",
        )
    })
}

/// Begins the `masking` of `request`, and returns a function that describes it for the journal.
/// That is based on the code or the path of the first program, with any secrets masked.
async fn describe_for_journal(
    request: &Request,
    masking: &Masking,
    services: &Services,
    caller: &Caller,
) -> impl FnOnce() -> About + use<> {
    let source = match &request.entries[0].source {
        Source::Code(code) => code.clone(),
        Source::File(file) => file.as_str().into(),
    };
    masking.begin(commands::may_run_shell(&source)).await;
    masking.learn_from_source(&source);
    let masking = masking.clone();
    let server_id = caller.is_server.then(|| services.common.server_id.clone());
    move || About::new(&masking.masked(source.to_string()), server_id)
}

/// Returns the net effect of the shell commands and jobs of all the programs of a batch.
async fn changes_of_all_commands(shared: &Shared) -> Changes {
    if !shared.transaction.recorder.log.has_command_changes() {
        return Changes::default();
    }
    let transaction = shared.transaction.clone();
    let listing = blocking(move || {
        let counts_lines = false;
        let workspace = &transaction.files.workspace;
        Ok(transaction.recorder.log.changed(workspace, counts_lines))
    });
    listing
        .await
        .or_log("list a batch's changes")
        .unwrap_or_default()
}

/// Finishes the request's record in the journal, if it has a record. Returns a note if the request
/// cannot be undone.
async fn finish_record(shared: &Shared, is_cancelled: bool) -> Option<Note> {
    let recorder = shared.transaction.recorder.clone();
    if !recorder.has_record() {
        // Without a record this does not touch the disk, so it needs no other thread.
        return recorder.finish(is_cancelled);
    }
    let note = blocking(move || Ok(recorder.finish(is_cancelled)))
        .await
        .or_log("finish a request's record")
        .flatten();
    let journal = shared.transaction.history().journal.clone();
    let emptying = blocking(move || {
        journal.empty_bin();
        Ok(())
    });
    // A server goes on with this after it has replied, but a `run` is about to exit.
    if !shared.caller.is_server {
        emptying.await.or_log("delete evicted records");
    }
    note
}

/// Masks the secrets in `outcomes`, and lays them out. This takes time in proportion to their size.
fn make_report(mut outcomes: Outcomes, shared: &Shared) -> Report {
    let Services {
        config, workspace, ..
    } = &*shared.services;
    let files = &shared.transaction.files;
    let learn = |text: &str| shared.masking.learn_from_text(text);
    // The request's own transaction has an overlay only in a dry run.
    let mut diff = files
        .overlays
        .first()
        .map(|overlay| diff::of_overlay(overlay, workspace, &learn));
    let is_diff_masked = diff
        .as_mut()
        .is_some_and(|diff| shared.masking.mask_diff(diff));
    shared.masking.mask_outcomes(&mut outcomes);
    let mut report = Report::new(
        outcomes,
        diff,
        shared.elapsed_ms(),
        config.max_return_chars.get(),
        &|whole: &str| save_full_text(whole, shared),
    );
    report.id = shared.transaction.recorder.id_if_changed();
    report.is_diff_masked = is_diff_masked;
    report.ran_out_of_time = files.deadline.remaining().is_zero();
    report
}

/// Saves in scratch the `whole` of a text that the report clips, and returns its `local://` name.
fn save_full_text(whole: &str, shared: &Shared) -> Option<String> {
    let scratch = &shared.services.workspace.scratch;
    // A `run` removes a temporary scratch folder when it exits, so nobody could read the copy.
    if !shared.caller.is_server && scratch.kept().is_none() {
        return None;
    }
    let (mut file, name) = scratch
        .output_file("clipped")
        .or_log("create a file for clipped text")?;
    file.write_all(whole.as_bytes())
        .or_log("save clipped text")?;
    Some(name)
}

/// Runs the programs, and returns their outcomes in the order of the request. The outcome is `None`
/// for a program that never started because the batch was stopped.
async fn run_entries(
    request: Request,
    mut first_guest: Option<Result<Guest>>,
    shared: &Arc<Shared>,
) -> Vec<Option<Outcome>> {
    let count = request.entries.len();
    let max_log_lines = shared.services.config.max_log_lines.get();
    let max_running = if request.parallel {
        PARALLEL_PROGRAMS
    } else {
        1
    };
    let mut outcomes: Vec<Option<Outcome>> = (0..count).map(|_| None).collect();
    let mut waiting = request.entries.into_iter().enumerate();
    let mut running = JoinSet::new();
    loop {
        while running.len() < max_running
            && let Some((index, entry)) = waiting.next()
        {
            if let Err(failure) = shared.transaction.files.deadline.check() {
                shared.stop_batch(&failure);
            }
            // The first program always starts, so that the report has at least one outcome.
            if index > 0 && lock(&shared.stop_reason).is_some() {
                break;
            }
            let logs = if request.parallel {
                Logs::sharing(max_log_lines, count)
            } else {
                let earlier_logs = outcomes.iter().flatten().map(|earlier| &earlier.logs);
                Logs::after(max_log_lines, earlier_logs, waiting.len())
            };
            let options = execute::RunOptions {
                index: request.is_batch.then_some(index),
                has_successor: waiting.len() > 0,
                guest: first_guest.take(),
            };
            // The program has a task of its own, so that a panic in it does not lose its index.
            let program = tokio::spawn(execute::run(entry, logs, options, shared.clone()));
            running.spawn(async move { (index, program.await.unwrap_or_else(outcome_of_panic)) });
        }
        let Some(Ok((index, outcome))) = running.join_next().await else {
            return outcomes;
        };
        outcomes[index] = Some(outcome);
    }
}

fn outcome_of_panic(panic: JoinError) -> Outcome {
    Outcome {
        error: Some(bug(panic)),
        ..Outcome::default()
    }
}
