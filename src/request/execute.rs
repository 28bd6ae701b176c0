//! Runs one program in a worker, and works out its [`Outcome`].
//!
//! While the program runs, this passes its calls to [`Calls`], passes the replies back, and
//! collects its log. Afterwards it adds what the program changed, and the notes for its report.

use std::sync::Arc;

use super::{
    admit::{Source, Submitted, check_code},
    caller::{Event, LogLine},
    calls::Calls,
    services::Services,
    shared::Shared,
};
use crate::{
    base::{
        blocking::{blocking, blocking_if_bulky},
        deadline::Deadline,
        error::{Code, Failure, Result},
        log::OrLog,
        raw_path,
        source_lines::source_line,
    },
    commands::{self, Notes, Scope},
    guest::{
        Guest, GuestMessage, Reply,
        wire::{Finished, FromGuest},
    },
    report::{LogStream, Logs, Outcome},
    transaction::Transaction,
};

/// No new call starts while a busy guest has this many bytes of replies still to take.
const MAX_BACKLOG: usize = 32 << 20;

/// What the rest of its request means for the way in which a program is run.
pub struct RunOptions {
    /// The program's index, if the request is a batch.
    pub index: Option<usize>,
    /// Whether another program follows this one, so that a worker should be made ready for it.
    pub has_successor: bool,
    /// What [`start_early`] returned for this program, if it was called.
    pub guest: Option<Result<Guest>>,
}

/// The host's state for one running program.
struct Execution {
    shared: Arc<Shared>,
    scope: Scope,
    calls: Calls,
    /// The worker, once its program has finished. A server kills it later, so that the report does
    /// not have to wait for that.
    finished_guest: Option<Guest>,
    logs: Logs,
    /// Whether a marker stands in for a secret in any of those.
    has_masked_logs: bool,
    /// The total size of the guest's messages, which is a bound on the size of its result and logs.
    received_bytes: usize,
}

/// Runs a program to its end, and returns its outcome. Its `console` lines are added to `logs`.
pub async fn run(
    submitted: Submitted,
    logs: Logs,
    options: RunOptions,
    shared: Arc<Shared>,
) -> Outcome {
    let started_ms = shared.elapsed_ms();
    let mut execution = Execution::new(shared, logs, options.index);
    let source = execution.load_source(submitted.source).await;
    let ending = match &source {
        Ok(source) => {
            for text in std::iter::once(source).chain(&submitted.data) {
                execution.scope.notes.output().add_source(text.clone());
            }
            let data = submitted.data.as_deref();
            execution.run_in_guest(source, data, options).await
        }
        Err(failure) => Err(failure.clone()),
    };
    let ending = execution.wind_down(ending).await;
    let Execution {
        shared,
        scope,
        calls,
        finished_guest,
        logs,
        has_masked_logs,
        received_bytes,
    } = execution;
    if shared.caller.is_server {
        shared.services.common.guests.replace_soon(finished_guest);
    }

    let mut outcome = Outcome {
        logs,
        is_masked: has_masked_logs,
        trace: calls.trace,
        listings: commands::listings(),
        ..Outcome::default()
    };
    match ending.and_then(|finished| shared.spend_images(finished)) {
        Ok(finished) => {
            outcome.result = finished.result;
            outcome.images = finished.images;
            outcome.returns = finished.returns;
        }
        Err(failure) => {
            // The budgets belong to the whole request, so a later program would fail too.
            if failure.code == Code::Budget {
                shared.stop_batch(&failure);
            }
            if let Some(at) = failure.position
                && let Ok(source) = &source
            {
                outcome.error_line = source_line(source, at.line).map(Into::into);
            }
            outcome.error = Some(failure);
        }
    }
    add_changes(&scope.transaction, &mut outcome).await;
    add_notes(&scope, &shared, &mut outcome);

    outcome.bytes = received_bytes + outcome.receipts.iter().map(String::len).sum::<usize>();
    // Rounding to whole microseconds removes the noise of subtracting floats.
    outcome.wall_ms = ((shared.elapsed_ms() - started_ms) * 1000.0).round() / 1000.0;
    let error = outcome.error.as_ref().map(|failure| failure.code.name());
    tracing::debug!(calls = outcome.trace.len(), error, "a program ended");
    outcome
}

/// Starts a program in a worker ahead of [`run`], unless its code has yet to be read from a file.
pub async fn start_early(
    submitted: &Submitted,
    services: &Services,
    deadline: &Deadline,
) -> Option<Result<Guest>> {
    let Source::Code(code) = &submitted.source else {
        return None;
    };
    Some(start_guest(code, submitted.data.as_deref(), services, deadline).await)
}

/// Waits for a worker, and starts the program in it.
async fn start_guest(
    source: &str,
    data: Option<&str>,
    services: &Services,
    deadline: &Deadline,
) -> Result<Guest> {
    if commands::may_run_shell(source) {
        services.shell.prepare();
    }
    let root = raw_path::to_text(&services.workspace.root);
    let starting = services.common.guests.start(source, data, root);
    match deadline.within(starting).await {
        Ok(started) => started,
        Err(stop) => Err(stop
            .and(" before the program could start. Others may have held every worker (maxGuests)")),
    }
}

/// Adds to `outcome` what the program has changed, and what jobs have since the last report.
async fn add_changes(transaction: &Transaction, outcome: &mut Outcome) {
    outcome.saved = transaction.log.saved(&transaction.files.workspace);
    let jobs_may_have_reports = transaction.recorder.manager.jobs.may_have_reports();
    if !jobs_may_have_reports && !transaction.log.has_command_changes() {
        return;
    }
    // Finding what a running job has changed may take a scan of the workspace. A program that has
    // used the shell has paid for a scan already, so the cost of one more is no surprise.
    let may_scan = outcome.trace.iter().any(|call| call.command == "bash");
    let transaction = transaction.clone();
    let listing = blocking(move || {
        transaction.report_jobs(may_scan);
        let counts_lines = true;
        let workspace = &transaction.files.workspace;
        Ok(transaction.log.changed(workspace, counts_lines))
    });
    outcome.changed = listing
        .await
        .or_log("list a program's changes")
        .unwrap_or_default();
}

/// Adds to `outcome` the notes from the program's calls, and the notes about jobs.
fn add_notes(scope: &Scope, shared: &Shared, outcome: &mut Outcome) {
    scope.notes.move_into(outcome);
    // A program that failed may not have returned the IDs of its jobs, which a server keeps
    // running.
    let abandoned_jobs = if outcome.error.is_some() && shared.caller.is_server {
        scope.notes.jobs_started()
    } else {
        Vec::new()
    };
    let shell = &shared.services.shell;
    outcome
        .notices
        .extend(shell.jobs.mentions(&abandoned_jobs, &shell.workspace));
    outcome.notices.extend(shell.notes_for_job_denials());
    if let Some(error) = &outcome.error {
        outcome
            .notices
            .retain(|notice| !notice.is_shown_in(&error.message));
    }
}

/// Combines the `ending` of a program with the failure of a call that ended after the program.
///
/// `stop` is the request's timeout or cancellation, if that is what ended the program.
fn add_late_failure(
    ending: Result<Finished>,
    late: Failure,
    stop: Option<&Failure>,
) -> Result<Finished> {
    // An uncertain change matters more than anything else, even if the program succeeded.
    if late.code == Code::Uncertain {
        return Err(match ending {
            Err(failure) => late.and(format!("\n{failure}")).at(failure.position),
            Ok(_) => late,
        });
    }
    // A command that the deadline killed has more to say: what it was, and its output so far.
    let explains_stop = !late.is_bare && stop.is_some_and(|stop| stop.code == late.code);
    match ending {
        Err(failure) if explains_stop && failure.is_bare => Err(late),
        Err(failure) if explains_stop => Err(failure.and(format!("\n{late}"))),
        ending => ending,
    }
}

impl Execution {
    fn new(shared: Arc<Shared>, logs: Logs, index: Option<usize>) -> Self {
        let services = &shared.services;
        let transaction = shared.transaction.for_program();
        let notes = Arc::new(Notes::new(
            transaction.files.notes.clone(),
            shared.masking.clone(),
        ));
        let scope = Scope {
            deadline: transaction.files.deadline.child(),
            transaction,
            shell: services.shell.clone(),
            servers: services.servers.clone(),
            languages: services.languages.clone(),
            notes,
            follows_recovery: shared.follows_recovery,
            checkpoint: None,
        };
        let calls = Calls::new(shared.clone(), scope.clone(), index);
        Self {
            shared,
            scope,
            calls,
            finished_guest: None,
            logs,
            has_masked_logs: false,
            received_bytes: 0,
        }
    }

    /// Returns the program's code. If that is in a file, this reads the file and checks it.
    async fn load_source(&mut self, source: Source) -> Result<Arc<str>> {
        let file = match source {
            Source::Code(code) => return Ok(code),
            Source::File(file) => file,
        };
        let files = self.scope.transaction.files.clone();
        let max_chars = self.shared.services.config.max_code_chars.get();
        let loading = blocking(move || {
            let code = files.program(&file)?;
            check_code(&code, max_chars).map_err(|failure| failure.prefixed(&file))?;
            Ok(code.into())
        });
        self.scope.deadline.within(loading).await?
    }

    /// Runs the program until it ends or has to be ended. Unless it has finished, its worker is
    /// killed when this returns.
    async fn run_in_guest(
        &mut self,
        source: &str,
        data: Option<&str>,
        options: RunOptions,
    ) -> Result<Finished> {
        let services = &self.shared.services;
        let deadline = self.scope.deadline.clone();
        let mut guest = match options.guest {
            Some(started) => started?,
            None => start_guest(source, data, services, &deadline).await?,
        };
        if options.has_successor {
            services.common.guests.prepare();
        }
        let stopped = deadline.due();
        tokio::pin!(stopped);
        loop {
            // Start as many of the waiting calls as can start now.
            while guest.backlog() < MAX_BACKLOG && !deadline.is_due() && self.calls.advance() {}

            // The deadline comes first, so that a busy program cannot keep it from being seen.
            let received = tokio::select! {
                biased;
                failure = &mut stopped => return Err(failure),
                reply = self.calls.next(), if !deadline.is_due() => {
                    if let Some(reply) = reply? {
                        guest.reply(reply);
                    }
                    continue;
                }
                received = guest.next() => received?,
            };
            // There is no message if the guest has only taken the last of its replies.
            let Some(GuestMessage { message, bytes }) = received else {
                continue;
            };
            self.received_bytes += bytes;
            match message {
                FromGuest::Call(call) => {
                    let id = call.id;
                    if let Err(refusal) = self.calls.accept(call, bytes) {
                        guest.reply(Reply::new(id, Err(refusal), None));
                    }
                }
                FromGuest::Log(stream, line) => self.log(stream, line, options.index).await?,
                FromGuest::StderrTaken(stderr) => self.scope.notes.output().allow_stderr(&stderr),
                FromGuest::Finished(finished) => {
                    self.finished_guest = Some(guest);
                    return Ok(finished);
                }
                FromGuest::Failed(failure) => return Err(failure),
                FromGuest::Ready => {}
            }
        }
    }

    /// Masks a `console` line, tells the caller, and stores it. `program` is the index in a batch.
    async fn log(
        &mut self,
        stream: LogStream,
        mut line: String,
        program: Option<usize>,
    ) -> Result<()> {
        let masking = self.shared.masking.refreshed().await.clone();
        let masking = blocking_if_bulky(line.len(), move || Ok((masking.mask(&mut line), line)));
        let (is_masked, line) = masking.await?;
        self.has_masked_logs |= is_masked;
        let event = || {
            Event::Log(LogLine {
                program,
                text: line.clone(),
                is_error: stream == LogStream::Error,
                is_masked,
            })
        };
        self.shared.caller.tell(event, &self.scope.deadline).await;
        // A long line is stored on another thread, which has to own the logs meanwhile.
        let mut logs = std::mem::take(&mut self.logs);
        let pushing = blocking_if_bulky(line.len(), move || {
            logs.push(line);
            Ok(logs)
        });
        self.logs = pushing.await?;
        Ok(())
    }

    /// Ends the program's calls, and returns its `ending` with their failures taken into account.
    ///
    /// This also stops the batch if a change is uncertain, or if the request's deadline is what
    /// ended the program.
    async fn wind_down(&mut self, mut ending: Result<Finished>) -> Result<Finished> {
        let request_deadline = self.scope.transaction.files.deadline.clone();
        // The request's timeout or cancellation counts only if the program ended because of it.
        let stop = match (request_deadline.check(), &ending) {
            (Err(stop), Err(failure)) if failure.code == stop.code => Some(stop),
            _ => None,
        };
        for late in self.calls.wind_down().await {
            ending = add_late_failure(ending, late, stop.as_ref());
        }
        let Err(failure) = ending else { return ending };
        if failure.code == Code::Uncertain {
            self.shared.stop_batch(&failure);
            // The programs that run in parallel must not go on with files in an unknown state.
            request_deadline.cancel();
        }
        if let Some(stop) = &stop {
            self.shared.stop_batch(stop);
        }
        // No call has explained the timeout, so the program itself probably used up the time.
        if failure.is_bare && failure.code == Code::Timeout {
            return Err(failure
                .and(". Look for an endless loop or a slow regex, or send a larger timeoutMs"));
        }
        Err(failure)
    }
}
