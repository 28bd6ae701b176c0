//! Takes each call of one program from its arrival, through the scheduler, to its reply.
//!
//! [`Calls::accept`] parses a call and queues it. When the call is next in line, [`Calls::advance`]
//! prepares it if that is needed, for instance by resolving its paths, and then starts it. Both the
//! preparation and the work run as tasks, whose results [`Calls::next`] collects. When the program
//! has ended, [`Calls::wind_down`] deals with the calls that are left.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::task::JoinSet;

use super::{caller, scheduler::Scheduler, shared::Shared};
use crate::{
    base::{
        blocking::{BULKY_BYTES, blocking_if_bulky, bug},
        deadline::Deadline,
        error::{Code, Failure, Result, fail},
        memory::{Lease, MemoryReservation},
        text,
        value::Value,
    },
    commands::{Binding, Call, CallInfo, Checkpoint, Command, Effect, Plan, Question, Scope, Task},
    guest::{Reply, wire},
    report::TracedCall,
    secrets::holds_marker,
};

/// How long running calls get to finish once their program has ended. There has to be a limit,
/// because a file system may be hung.
const WIND_DOWN: Duration = Duration::from_secs(3);
/// The same limit for a read, which harms nothing and can be left to notice the deadline by itself.
const WIND_DOWN_FOR_READS: Duration = Duration::from_millis(50);
/// The same limit for a change to files. If it passes, the outcome of the program is uncertain.
const WIND_DOWN_FOR_CHANGES: Duration = Duration::from_secs(60);
/// How much of its first argument the trace shows for a call that has not been parsed.
const MAX_TARGET_CHARS: usize = 100;

/// A call that is in the scheduler's queue.
struct Waiting {
    command: &'static Command,
    /// What the call works on, such as a path or a command line.
    target: String,
    /// What must happen to the call next. This is `None` while the call is being prepared.
    plan: Option<Plan>,
    /// The ID of the checkpoint whose callback made the call.
    checkpoint: Option<u32>,
    /// What the embedder is to be asked before the call starts, if it asked to approve calls.
    question: Option<Question>,
    /// How many bytes are reserved for the call's arguments.
    bytes: usize,
}

/// A call that has started and has not yet ended.
struct Running {
    command: &'static Command,
    /// The index of the call in [`Calls::trace`].
    trace_index: usize,
    effect: Effect,
    /// The checkpoint that is open once this call has succeeded.
    opens: Option<Checkpoint>,
}

/// The result of one of the tasks that [`Calls`] spawns.
enum Event {
    /// The call at the head of the queue has been prepared.
    Prepared(Result<Call>),
    /// A running call has ended.
    Done {
        ended: Ended,
        /// A failure that the program can catch is inside the reply. An error here ends the
        /// program.
        reply: Result<Reply>,
    },
}

/// How and when a call ended. The times are counted from the start of the request.
struct Ended {
    id: u32,
    ok: bool,
    start_ms: f64,
    end_ms: f64,
}

/// The waiting and running calls of one program.
pub struct Calls {
    shared: Arc<Shared>,
    /// The program's scope, from which the scope of each call is derived.
    scope: Scope,
    /// The program's index, if the request is a batch.
    program: Option<usize>,
    scheduler: Scheduler<Waiting>,
    /// The memory that the arguments of waiting calls take. They have left the guest, so its own
    /// limit on memory does not count them.
    waiting_memory: MemoryReservation,
    /// The running calls, by their IDs.
    running: HashMap<u32, Running>,
    tasks: JoinSet<Event>,
    /// The open checkpoint, with the ID of the call that opened it.
    checkpoint: Option<(u32, Arc<Checkpoint>)>,
    /// An entry for each call that has started or was found invalid, for the report.
    pub trace: Vec<TracedCall>,
}

/// Whether a call's `failure` ends the program, instead of being thrown for the program to catch.
///
/// A timeout does so only if the program's `deadline` is due, and not if the call alone timed out.
fn ends_program(failure: &Failure, deadline: &Deadline) -> bool {
    failure.code == Code::Uncertain
        || (matches!(failure.code, Code::Timeout | Code::Cancelled) && deadline.is_due())
}

/// Returns a target for a call that has not been parsed. It is the start of the first argument, or
/// of that argument's `path`.
fn provisional_target(args: &[Value]) -> String {
    let first = args
        .first()
        .and_then(|first| first.get("path").unwrap_or(first).as_text());
    text::shorten(first.unwrap_or_default(), MAX_TARGET_CHARS).into_owned()
}

/// Encodes the `outcome` of the call `id`, after learning any secrets in it. The call's `lease` of
/// memory lasts until the reply has been sent.
async fn make_reply(
    shared: Arc<Shared>,
    id: u32,
    target: String,
    outcome: Result<Value>,
    lease: Arc<Lease>,
) -> Result<Reply> {
    let bytes = match &outcome {
        Ok(value) => value.bytes(),
        Err(failure) => failure.message.len(),
    };
    let masking = shared.masking.clone();
    let learning = blocking_if_bulky(bytes, move || {
        let quoted_files = masking.learn_from_reply(&outcome, &target);
        Ok((outcome, quoted_files))
    });
    let (outcome, quoted_files) = learning.await?;
    // Reading files must be done on another thread, however small the reply is.
    let bytes = if quoted_files.is_empty() {
        bytes
    } else {
        usize::MAX
    };
    blocking_if_bulky(bytes, move || {
        let root = &shared.services.workspace.root;
        shared.masking.learn_from_files(&quoted_files, root);
        Ok(Reply::new(id, outcome, Some(lease)))
    })
    .await
}

impl Calls {
    /// Starts with no calls, for the program that runs in `scope`.
    pub fn new(shared: Arc<Shared>, scope: Scope, program: Option<usize>) -> Self {
        Self {
            waiting_memory: MemoryReservation::new(&shared.transaction.files.workspace.memory),
            shared,
            scope,
            program,
            scheduler: Scheduler::new(),
            running: HashMap::new(),
            tasks: JoinSet::new(),
            checkpoint: None,
            trace: Vec::new(),
        }
    }

    /// Adds a call to the trace and returns its index. It counts as failed until it has succeeded.
    fn add_to_trace(&mut self, command: &'static Command, target: String) -> usize {
        let now = self.shared.elapsed_ms();
        self.trace.push(TracedCall {
            command: command.traced_name(),
            target,
            ok: false,
            start_ms: now,
            end_ms: now,
        });
        self.trace.len() - 1
    }

    /// Returns the checkpoint with this `id`, if it is the one that is open.
    fn checkpoint_if_open(&self, id: Option<u32>) -> Option<Arc<Checkpoint>> {
        let (open_id, checkpoint) = self.checkpoint.as_ref()?;
        (Some(*open_id) == id).then(|| checkpoint.clone())
    }

    /// Queues a call whose arguments take `bytes`, or returns the failure to answer it with.
    pub fn accept(&mut self, call: wire::Call, bytes: usize) -> Result<()> {
        let wire::Call {
            id,
            command,
            args,
            checkpoint,
        } = call;
        let command = command.command();
        let ends_checkpoint = command.binding == Binding::EndsCheckpoint;
        let is_in_checkpoint = self.checkpoint_if_open(checkpoint).is_some();
        // A checkpoint that could begin must be able to end, so the call that ends it is exempt
        // from the limits on calls and on memory.
        if !(is_in_checkpoint && ends_checkpoint) {
            self.shared.spend_call()?;
        }
        let bytes = if ends_checkpoint { 0 } else { bytes };

        let provisional_target = provisional_target(&args);
        let approver = self.shared.services.config.approver.as_ref();
        let question = approver.and_then(|approver| approver.question(command, &args));
        let masking = self.shared.masking.clone();
        let parse = move || {
            let refusal = if command.passes_text_on {
                masking.refusal_of_marker(&args)
            } else {
                None
            };
            let call = (command.parse)(args)?;
            // A secret's marker is accepted only by a call that turns it back into the secret, and
            // never in the call's path.
            match refusal {
                Some(refusal) if !call.reveals_markers || holds_marker(&call.target) => {
                    Err(refusal)
                }
                _ => Ok(call),
            }
        };
        // Large arguments are parsed later and on another thread, since this one keeps deadlines.
        let parsed = if bytes < BULKY_BYTES {
            parse()
        } else {
            Ok(Call::parsing(provisional_target.clone(), parse))
        };
        let accepted = parsed.and_then(|call| {
            self.reserve_for_arguments(bytes)?;
            Ok(call)
        });
        match accepted {
            Ok(Call { target, plan, .. }) => {
                let waiting = Waiting {
                    command,
                    target,
                    plan: Some(plan),
                    checkpoint,
                    question,
                    bytes,
                };
                self.scheduler.submit(id, waiting, is_in_checkpoint);
                Ok(())
            }
            Err(invalid) => {
                self.add_to_trace(command, provisional_target);
                Err(invalid)
            }
        }
    }

    /// Reserves memory for the arguments of a call that is about to wait.
    ///
    /// Together, the waiting calls may hold as much as the guest's heap. That limit does not apply
    /// to a call that waits alone.
    fn reserve_for_arguments(&mut self, bytes: usize) -> Result<()> {
        let limit_mb = self.shared.services.config.max_heap_mb.get();
        let held = self.waiting_memory.bytes();
        if bytes > 0 && held > 0 && (held + bytes) >> 20 >= limit_mb {
            fail!(
                Memory,
                "the calls that are waiting to start hold {limit_mb} MB. \
                 Await them before making more"
            );
        }
        self.waiting_memory.add(bytes)
    }

    /// Returns the scope for a call that came from the callback of `checkpoint`, or from none.
    fn scope_for(&self, checkpoint: Option<u32>) -> Scope {
        let checkpoint = self.checkpoint_if_open(checkpoint);
        let transaction = match &checkpoint {
            Some(open) => open.transaction.for_call(),
            None => self.scope.transaction.for_call(),
        };
        Scope {
            transaction,
            checkpoint,
            ..self.scope.clone()
        }
    }

    /// Starts or prepares the call that is next in line, if that is possible now.
    ///
    /// Returns true if a call has started, in which case the one after it may be able to start too.
    pub fn advance(&mut self) -> bool {
        if self.scheduler.is_blocked() {
            return false;
        }
        let Some(head) = self.scheduler.head() else {
            return false;
        };
        let Some(Plan::Ready(task)) = &head.plan else {
            self.prepare_head();
            return false;
        };
        let access = task.access.clone();
        let Some((id, waiting)) = self.scheduler.start(access) else {
            return false;
        };
        self.start(id, waiting);
        true
    }

    /// Spawns a task to prepare the call that is next in line, which must not be ready. This does
    /// nothing if that task exists already, or if it is too early to resolve the call's paths.
    fn prepare_head(&mut self) {
        let paths_are_stable = self.scheduler.paths_are_stable();
        let Some(head) = self.scheduler.head() else {
            return;
        };
        if matches!(head.plan, Some(Plan::NeedsPaths(_))) && !paths_are_stable {
            return;
        }
        let target = head.target.clone();
        let checkpoint = head.checkpoint;
        match head.plan.take() {
            Some(Plan::NeedsParsing(parse)) => {
                let parsing = parse(self.scope_for(checkpoint));
                self.tasks.spawn(async { Event::Prepared(parsing.await) });
            }
            Some(Plan::NeedsPaths(prepare) | Plan::NeedsTool(prepare)) => {
                let preparing = prepare(self.scope_for(checkpoint));
                self.tasks.spawn(async {
                    Event::Prepared(preparing.await.map(|task| Call::new(target, task)))
                });
            }
            Some(Plan::Ready(_)) | None => {}
        }
    }

    /// Starts a ready call that the scheduler has released, and records that it is running.
    fn start(&mut self, id: u32, waiting: Waiting) {
        let Waiting {
            command,
            target,
            plan,
            checkpoint,
            question,
            bytes,
        } = waiting;
        let Some(Plan::Ready(mut task)) = plan else {
            return;
        };
        self.waiting_memory.remove(bytes);
        let scope = self.scope_for(checkpoint);
        // A call that a failed callback left behind must not go on to change the real files.
        let outlived_checkpoint = checkpoint.is_some() && scope.checkpoint.is_none();
        if outlived_checkpoint && task.effect != Effect::Reads {
            task = Task::failing(Code::Denied.because(
                "this call came from a checkpoint's callback after the checkpoint had ended. \
                 Await it inside the callback",
            ));
        }
        // Masking takes time, and usually nobody asks about the call or listens for it.
        let shown_target = if question.is_some() || self.shared.caller.events.is_some() {
            self.shared.masking.masked(target.clone())
        } else {
            String::new()
        };
        let info = CallInfo {
            id,
            program: self.program,
            command: command.traced_name(),
            target: shown_target,
            only_reads: task.effect == Effect::Reads,
        };
        if let Some(question) = question {
            task = question.before(task, info.clone());
        }
        let opens = task
            .opens
            .take()
            .map(|options| Checkpoint::new(options, &scope.transaction, &scope.notes));
        let running = Running {
            command,
            trace_index: self.add_to_trace(command, target.clone()),
            effect: task.effect,
            opens,
        };
        self.running.insert(id, running);
        self.spawn_work(info, command, target, task, scope);
    }

    /// Spawns the task that does the work of a call and makes its reply.
    fn spawn_work(
        &mut self,
        info: CallInfo,
        command: &'static Command,
        target: String,
        task: Task,
        scope: Scope,
    ) {
        let id = info.id;
        let shared = self.shared.clone();
        let start_ms = shared.elapsed_ms();
        let deadline = scope.deadline.clone();
        let lease = scope.transaction.files.lease.clone();
        let only_reads = task.effect == Effect::Reads && !command.starts_processes;
        let work = (task.work)(scope);
        self.tasks.spawn(async move {
            let started = || caller::Event::CallStarted(info.clone());
            shared.caller.tell(started, &deadline).await;
            let outcome = work.await;
            let end_ms = shared.elapsed_ms();
            let error = outcome.as_ref().err().map(|failure| failure.code);
            let ended = || caller::Event::CallEnded { call: info, error };
            shared.caller.tell(ended, &deadline).await;
            tracing::debug!(
                id,
                command = command.name,
                start_ms,
                end_ms,
                error = error.map(Code::name),
                "a call ended"
            );
            if !only_reads {
                shared.masking.mark_stale();
            }
            // A process may have made a secret and printed it. Look for it now, because the program
            // may remove its file before the request ends.
            if command.starts_processes {
                shared.masking.refresh_for(&outcome).await;
            }
            let ended = Ended {
                id,
                ok: outcome.is_ok(),
                start_ms,
                end_ms,
            };
            let reply = match outcome {
                Err(failure) if ends_program(&failure, &deadline) => Err(failure),
                outcome => make_reply(shared, id, target, outcome, lease).await,
            };
            Event::Done { ended, reply }
        });
    }

    /// Waits for a task to end, and returns the reply if that task finished a call.
    ///
    /// An error ends the program, which cannot catch it. While there are no tasks, this waits for
    /// ever. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Reply>> {
        let Some(event) = self.tasks.join_next().await else {
            return std::future::pending().await;
        };
        match event.map_err(bug)? {
            Event::Prepared(Err(failure)) if ends_program(&failure, &self.scope.deadline) => {
                Err(failure)
            }
            Event::Prepared(prepared) => {
                self.update_head(prepared);
                Ok(None)
            }
            Event::Done { ended, reply } => {
                self.finish(ended);
                reply.map(Some)
            }
        }
    }

    /// Gives the call that is next in line the result of its preparation.
    fn update_head(&mut self, prepared: Result<Call>) {
        let Some(head) = self.scheduler.head() else {
            return;
        };
        match prepared {
            Ok(Call { target, plan, .. }) => {
                head.target = target;
                head.plan = Some(plan);
            }
            // The call still takes its turn, so that it is traced and answered like any other.
            Err(failure) => head.plan = Some(Plan::Ready(Task::failing(failure))),
        }
    }

    /// Records the end of a call, and opens or closes the checkpoint if the call was for that.
    fn finish(&mut self, ended: Ended) {
        self.scheduler.finish(ended.id);
        let Some(call) = self.running.remove(&ended.id) else {
            return;
        };
        let traced = &mut self.trace[call.trace_index];
        traced.ok = ended.ok;
        traced.start_ms = ended.start_ms;
        traced.end_ms = ended.end_ms;
        if let Some(opened) = call.opens
            && ended.ok
        {
            self.checkpoint = Some((ended.id, Arc::new(opened)));
            self.scheduler.open_checkpoint();
        } else if call.command.binding == Binding::EndsCheckpoint {
            self.checkpoint = None;
            self.scheduler.close_checkpoint();
        }
    }

    fn is_changing_files(&self) -> bool {
        self.running
            .values()
            .any(|call| call.effect == Effect::ChangesFiles)
    }

    /// Returns how long to wait for the next task to end, given the calls that are still running.
    fn wind_down_timeout(&self) -> Duration {
        let timeouts = self.running.values().map(|call| match call.effect {
            Effect::Reads => WIND_DOWN_FOR_READS,
            Effect::ChangesFiles => WIND_DOWN_FOR_CHANGES,
            Effect::Other => WIND_DOWN,
        });
        timeouts.max().unwrap_or(WIND_DOWN_FOR_READS)
    }

    /// Cleans up after a program that has ended, and returns the failures that affect its outcome.
    ///
    /// Calls that have not started never do, shell commands are killed, and changes to files are
    /// allowed to finish. A checkpoint that is still open is rolled back.
    pub async fn wind_down(&mut self) -> Vec<Failure> {
        self.scope.deadline.cancel();
        let mut failures = Vec::new();
        while !self.tasks.is_empty() {
            match tokio::time::timeout(self.wind_down_timeout(), self.next()).await {
                // The program is no longer there to take a reply.
                Ok(Ok(_reply)) => {}
                Ok(Err(failure)) => failures.push(failure),
                Err(_) => {
                    tracing::debug!(tasks = self.tasks.len(), "stopped waiting for calls to end");
                    break;
                }
            }
        }
        if self.is_changing_files() {
            // Dropping the tasks would abort them, possibly in the middle of a change.
            self.tasks.detach_all();
            failures.push(Code::Uncertain.because(
                "a change to a file has not finished, and may still: \
                 the file system is not answering",
            ));
        }
        if let Some((_, abandoned)) = self.checkpoint.take()
            && let Err(failure) = abandoned.put_back(&self.scope.notes).await
        {
            failures.push(failure);
        }
        failures
    }
}
