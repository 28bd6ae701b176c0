//! Runs one program: takes its calls from the guest, through the scheduler to the commands, and back.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::task::JoinSet;

use super::{
    admit::{Source, Submitted, check_code},
    scheduler::Scheduler,
    shared::Shared,
};
use crate::{
    base::{
        error::{Code, Failure, Result},
        source_lines::source_line,
        sync::{blocking, bug, lock},
        value::Value,
    },
    commands::{Checkpoint, Command, Scope, Verb},
    guest::{
        Guest,
        wire::{Call, Finished, FromGuest},
    },
    report::{Logs, Outcome, Traced},
    workspace::Files,
};

/// No new call starts while a busy guest has this much in replies still to take.
const MAX_BACKLOG: usize = 32 << 20;
/// How long running calls get to finish once their program has ended. A file system may be hung.
const WIND_DOWN: Duration = Duration::from_secs(3);
const WIND_DOWN_FOR_CHANGES: Duration = Duration::from_secs(60);

pub struct Place {
    pub streams_logs: bool,
    pub has_successor: bool,
}

struct Waiting {
    verb: Verb,
    command: Command,
    checkpoint: Option<u32>,
    bytes: usize,
}

struct Running {
    verb: Verb,
    trace_index: usize,
    activity: String,
    changes_files: bool,
    /// What a `Begin` opens if it succeeds.
    opens: Option<Checkpoint>,
}

struct Done {
    id: u32,
    outcome: Result<Value>,
    start_ms: f64,
    end_ms: f64,
}

struct Execution {
    shared: Arc<Shared>,
    scope: Scope,
    scheduler: Scheduler<Waiting>,
    /// The arguments of the calls that have yet to start. The guest's own limit does not see them.
    waiting_bytes: usize,
    running: HashMap<u32, Running>,
    tasks: JoinSet<Done>,
    /// For the call at the head of the queue.
    preparing: JoinSet<Result<()>>,
    /// The open checkpoint, by the id of its `Begin`.
    checkpoint: Option<(u32, Arc<Checkpoint>)>,
    finished_guest: Option<Guest>,
    outcome: Outcome,
}

pub async fn run(entry: Submitted, logs: Logs, place: Place, shared: Arc<Shared>) -> Outcome {
    let (started_ms, services) = (shared.elapsed_ms(), shared.services.clone());
    let files = Files { ledger: Arc::default(), ..shared.files.clone() };
    let scope = Scope {
        deadline: files.deadline.child(),
        files,
        shell: services.shell.clone(),
        servers: services.servers.clone(),
        notes: Arc::default(),
        dry_run: services.config.dry_run,
        checkpoint: None,
    };
    let mut execution = Execution {
        shared,
        scope,
        scheduler: Scheduler::new(),
        waiting_bytes: 0,
        running: HashMap::new(),
        tasks: JoinSet::new(),
        preparing: JoinSet::new(),
        checkpoint: None,
        finished_guest: None,
        outcome: Outcome { logs, ..Outcome::default() },
    };

    let source = execution.load(entry.source).await;
    let ending = match &source {
        Ok(source) => execution.converse(source, entry.data.as_deref(), &place).await,
        Err(failure) => Err(failure.clone()),
    };
    let ending = execution.wind_down(ending).await;
    let Execution { shared, scope, finished_guest, mut outcome, .. } = execution;
    if shared.caller.is_server {
        services.guests.replace_soon(finished_guest);
    }
    match ending.and_then(|finished| {
        finished.images.iter().try_for_each(|image| lock(&shared.images).spend(image)).map(|()| finished)
    }) {
        Ok(Finished { result, images, returns }) => {
            (outcome.result, outcome.images, outcome.returns) = (result, images, returns)
        }
        Err(failure) => {
            if failure.code == Code::Budget {
                shared.stop_batch(&failure);
            }
            outcome.error_line = failure
                .position
                .zip(source.ok())
                .and_then(|(at, source)| source_line(&source, at.line).map(Into::into));
            outcome.error = Some(failure);
        }
    }
    scope.notes.move_into(&mut outcome);
    outcome.notices.extend(services.shell.jobs.mentions(&if outcome.error.is_some() && shared.caller.is_server {
        scope.notes.jobs_started()
    } else {
        Vec::new()
    }));
    outcome.saved = scope.files.ledger.saved();
    outcome.wall_ms = ((shared.elapsed_ms() - started_ms) * 1000.0).round() / 1000.0;
    outcome
}

impl Execution {
    async fn load(&self, source: Source) -> Result<Arc<str>> {
        let (files, max_chars) = (self.scope.files.clone(), self.shared.services.config.max_code_chars.get());
        match source {
            Source::Code(code) => Ok(code),
            Source::File(file) => {
                self.scope
                    .deadline
                    .within(blocking(move || {
                        files.program(&file).and_then(|code| {
                            check_code(&code, max_chars)
                                .map(|()| code.into())
                                .map_err(|failure| failure.prefixed(&file))
                        })
                    }))
                    .await?
            }
        }
    }

    /// Runs until the program ends or must be ended. Unless it finished, the guest is killed on return.
    async fn converse(&mut self, source: &str, data: Option<&str>, place: &Place) -> Result<Finished> {
        let (services, deadline) = (self.shared.services.clone(), self.scope.deadline.clone());
        if source.contains("bash") {
            services.shell.prepare();
        }
        let mut guest = deadline.within(services.guests.start(source, data)).await.map_err(|deadline| {
            deadline.and(" before the program could start. Others may have held every worker (maxGuests)")
        })??;
        if place.has_successor {
            services.guests.prepare();
        }
        let live_logs = self.shared.caller.logs.clone().filter(|_| place.streams_logs);
        let stopped = deadline.due();
        tokio::pin!(stopped);
        loop {
            while guest.backlog() < MAX_BACKLOG && !deadline.is_due() && self.start_next() {}
            tokio::select! {
                biased;
                failure = &mut stopped => return Err(failure),
                Some(done) = self.tasks.join_next(), if !deadline.is_due() => {
                    let (id, outcome) = self.finish(done.map_err(bug)?);
                    match outcome {
                        // Neither is the program's to catch.
                        Err(failure) if failure.code == Code::Uncertain || (deadline.is_due() && matches!(failure.code, Code::Timeout | Code::Cancelled)) => return Err(failure),
                        outcome => guest.reply(id, outcome),
                    }
                }
                Some(prepared) = self.preparing.join_next(), if !deadline.is_due() => match prepared {
                    Ok(Err(failure)) if deadline.is_due() => return Err(failure),
                    _ => {}
                },
                message = guest.next() => match message {
                    Some(FromGuest::Call(call)) => self.accept(call, &mut guest),
                    Some(FromGuest::Log(stream, line)) => {
                        if let Some(live) = &live_logs {
                            let _ = deadline.within(live.send((stream, line.clone()))).await;
                        }
                        self.outcome.logs.push(line);
                    }
                    Some(FromGuest::Finished(finished)) => {
                        self.finished_guest = Some(guest);
                        return Ok(finished);
                    }
                    Some(FromGuest::Failed(failure)) => return Err(failure),
                    Some(FromGuest::Ready) | None => {}
                },
            }
        }
    }

    fn trace(&mut self, verb: Verb, target: String) -> usize {
        let now = self.shared.elapsed_ms();
        self.outcome.trace.push(Traced { command: verb.name(), target, ok: false, start_ms: now, end_ms: now });
        self.outcome.trace.len() - 1
    }

    fn open_checkpoint(&self, id: Option<u32>) -> Option<&Arc<Checkpoint>> {
        self.checkpoint.as_ref().filter(|(open, _)| Some(*open) == id).map(|(_, checkpoint)| checkpoint)
    }

    fn accept(&mut self, Call { id, verb, args, checkpoint }: Call, guest: &mut Guest) {
        let belongs = self.open_checkpoint(checkpoint).is_some();
        // A checkpoint that could begin can always end.
        if !(belongs && matches!(verb, Verb::Commit | Verb::Discard))
            && let Err(over_budget) = self.shared.spend_call()
        {
            return guest.reply(id, Err(over_budget));
        }
        let first_argument = args
            .first()
            .and_then(|first| first.as_text().or_else(|| first.get("path")?.as_text()))
            .map(|first| crate::base::text::shorten(first, 100).into_owned());
        let bytes = if matches!(verb, Verb::Commit | Verb::Discard) { 0 } else { args.iter().map(Value::bytes).sum() };
        match self.check_room(bytes).and_then(|()| Command::parse(verb, args)) {
            Ok(command) => {
                self.waiting_bytes += bytes;
                self.scheduler.submit(id, Waiting { verb, command, checkpoint, bytes }, belongs);
            }
            Err(invalid) => {
                self.trace(verb, first_argument.unwrap_or_default());
                guest.reply(id, Err(invalid));
            }
        }
    }

    fn check_room(&self, bytes: usize) -> Result<()> {
        let limit_mb = self.shared.services.config.max_heap_mb.get();
        if bytes > 0 && self.waiting_bytes > 0 && (self.waiting_bytes + bytes) >> 20 >= limit_mb {
            return Err(Code::Memory.because(format!(
                "the calls that are waiting to start hold {limit_mb} MB. Await them before making more"
            )));
        }
        Ok(())
    }

    fn start_next(&mut self) -> bool {
        let files = self.checkpoint.as_ref().map_or(&self.scope.files, |(_, checkpoint)| &checkpoint.files);
        let access = |waiting: &Waiting| {
            waiting.command.preparation(&self.scope).map(|preparation| self.preparing.spawn(preparation));
            waiting.command.access(files)
        };
        let Some((id, Waiting { verb, command, checkpoint, bytes })) = self.scheduler.start_next(access) else {
            return false;
        };
        self.waiting_bytes -= bytes;
        let scope =
            Scope { files: files.clone(), checkpoint: self.open_checkpoint(checkpoint).cloned(), ..self.scope.clone() };
        // What a failed callback left running must not go on to change the real files.
        let is_late = checkpoint.is_some() && scope.checkpoint.is_none() && !command.only_reads();
        let target = command.target(scope.checkpoint.as_deref());
        let activity = format!("{} {target}", verb.name());
        self.shared.caller.activity.begin(activity.clone());
        let opens = if let Command::Begin(verify) = &command {
            Some(Checkpoint::new(verify.clone(), &scope.files, &scope.notes))
        } else {
            None
        };
        let running = Running {
            verb,
            trace_index: self.trace(verb, target),
            activity,
            changes_files: command.changes_files(),
            opens,
        };
        self.running.insert(id, running);

        let (shared, start_ms) = (self.shared.clone(), self.shared.elapsed_ms());
        self.tasks.spawn(async move {
            let outcome = if is_late { Err(Code::Denied.because("this call came from a checkpoint's callback after the checkpoint had ended. Await it inside the callback")) } else { command.run(scope).await };
            Done { id, outcome, start_ms, end_ms: shared.elapsed_ms() }
        });
        true
    }

    fn finish(&mut self, Done { id, outcome, start_ms, end_ms }: Done) -> (u32, Result<Value>) {
        self.scheduler.finish(id);
        let Some(call) = self.running.remove(&id) else { return (id, outcome) };
        self.shared.caller.activity.end(&call.activity);
        let traced = &mut self.outcome.trace[call.trace_index];
        (traced.ok, traced.start_ms, traced.end_ms) = (outcome.is_ok(), start_ms, end_ms);
        if let Some(opened) = call.opens.filter(|_| outcome.is_ok()) {
            self.checkpoint = Some((id, Arc::new(opened)));
            self.scheduler.open_checkpoint();
        } else if matches!(call.verb, Verb::Commit | Verb::Discard) {
            self.checkpoint = None;
            self.scheduler.close_checkpoint();
        }
        (id, outcome)
    }

    /// Drops the calls that have not started, kills commands, and lets file calls finish.
    async fn wind_down(&mut self, mut ending: Result<Finished>) -> Result<Finished> {
        let stopped = self
            .scope
            .files
            .deadline
            .check()
            .err()
            .filter(|deadline| ending.as_ref().is_err_and(|failure| failure.code == deadline.code));
        self.scope.deadline.cancel();
        if let (Some(Ok(Err(interrupted))), Some(_), Err(failure)) =
            (self.preparing.join_next().await, &stopped, &mut ending)
            && interrupted.code == failure.code
        {
            *failure = interrupted;
        }
        let changing = |execution: &Self| execution.running.values().any(|call| call.changes_files);
        while !self.tasks.is_empty() {
            let patience = if changing(self) { WIND_DOWN_FOR_CHANGES } else { WIND_DOWN };
            let Ok(Some(Ok(done))) = tokio::time::timeout(patience, self.tasks.join_next()).await else { break };
            match (self.finish(done).1, &mut ending) {
                (Err(uncertain), _) if uncertain.code == Code::Uncertain => ending = Err(uncertain),
                // A command that the deadline killed has more to say: what it was, and its output so far.
                (Err(killed), Err(failure))
                    if stopped.as_ref().is_some_and(|deadline| deadline.code == killed.code) =>
                {
                    *failure = if stopped.as_ref().is_some_and(|deadline| deadline.message == failure.message) {
                        killed
                    } else {
                        failure.clone().and(format!("\n{killed}"))
                    };
                }
                _ => {}
            }
        }
        if changing(self) {
            self.tasks.detach_all();
            ending = Err(Code::Uncertain
                .because("a change to a file has not finished, and may still: the file system is not answering"));
        }
        self.checkpoint.take().inspect(|(_, abandoned)| abandoned.forget(&self.scope.notes));
        ending.map_err(|failure| self.spread(failure, stopped))
    }

    /// Lets the failures that end a batch do so.
    fn spread(&self, failure: Failure, stopped: Option<Failure>) -> Failure {
        if failure.code == Code::Uncertain {
            self.shared.stop_batch(&failure);
            self.shared.files.deadline.cancel();
        }
        match stopped.inspect(|deadline| self.shared.stop_batch(deadline)) {
            Some(deadline) if deadline.code == Code::Timeout && deadline.message == failure.message => {
                failure.and(". Look for an endless loop or a slow regex, or send a larger timeoutMs")
            }
            _ => failure,
        }
    }
}
