//! One program's calls, from their arrival through the scheduler to their end.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::task::JoinSet;

use super::{scheduler::Scheduler, shared::Shared};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        sync::bug,
        text,
        value::Value,
    },
    commands::{Call, Checkpoint, Effect, Plan, Scope, Task, Verb},
    guest::wire,
    report::Traced,
};

/// How long running calls get to finish once their program has ended. A file system may be hung.
const WIND_DOWN: Duration = Duration::from_secs(3);
const WIND_DOWN_FOR_CHANGES: Duration = Duration::from_secs(60);

struct Waiting {
    verb: Verb,
    target: String,
    /// `None` while it is being prepared.
    plan: Option<Plan>,
    checkpoint: Option<u32>,
    bytes: usize,
}

struct Running {
    verb: Verb,
    trace_index: usize,
    activity: String,
    effect: Effect,
    opens: Option<Checkpoint>,
}

enum Event {
    /// Of the call at the head of the queue.
    Prepared(Result<Task>),
    Done {
        id: u32,
        outcome: Result<Value>,
        start_ms: f64,
        end_ms: f64,
    },
}

pub struct Calls {
    shared: Arc<Shared>,
    scope: Scope,
    scheduler: Scheduler<Waiting>,
    /// The arguments of the calls that have yet to start. The guest's own limit does not see them.
    waiting_bytes: usize,
    running: HashMap<u32, Running>,
    tasks: JoinSet<Event>,
    /// The open checkpoint, by the id of its `Begin`.
    checkpoint: Option<(u32, Arc<Checkpoint>)>,
    pub trace: Vec<Traced>,
}

impl Calls {
    pub fn new(shared: Arc<Shared>, scope: Scope) -> Self {
        Self {
            shared,
            scope,
            scheduler: Scheduler::new(),
            waiting_bytes: 0,
            running: HashMap::new(),
            tasks: JoinSet::new(),
            checkpoint: None,
            trace: Vec::new(),
        }
    }

    fn add_to_trace(&mut self, verb: Verb, target: String) -> usize {
        let now = self.shared.elapsed_ms();
        self.trace.push(Traced { command: verb.name(), target, ok: false, start_ms: now, end_ms: now });
        self.trace.len() - 1
    }

    fn open_checkpoint(&self, id: Option<u32>) -> Option<Arc<Checkpoint>> {
        let (open, checkpoint) = self.checkpoint.as_ref()?;
        (Some(*open) == id).then(|| checkpoint.clone())
    }

    /// Queues a call, or gives the failure to answer it with.
    pub fn accept(&mut self, wire::Call { id, verb, args, checkpoint }: wire::Call) -> Result<()> {
        let open = self.open_checkpoint(checkpoint);
        // A checkpoint that could begin can always end.
        if !(open.is_some() && verb.ends_checkpoint()) {
            self.shared.spend_call()?;
        }
        let first_argument = args.first().and_then(|first| first.get("path").unwrap_or(first).as_text());
        let first_argument = text::shorten(first_argument.unwrap_or_default(), 100).into_owned();
        let bytes = if verb.ends_checkpoint() { 0 } else { args.iter().map(Value::bytes).sum() };
        match self.check_room(bytes).and_then(|()| verb.parse(args, open.as_ref())) {
            Ok(Call { target, plan }) => {
                self.waiting_bytes += bytes;
                self.scheduler.submit(
                    id,
                    Waiting { verb, target, plan: Some(plan), checkpoint, bytes },
                    open.is_some(),
                );
                Ok(())
            }
            Err(invalid) => {
                self.add_to_trace(verb, first_argument);
                Err(invalid)
            }
        }
    }

    fn check_room(&self, bytes: usize) -> Result<()> {
        let limit_mb = self.shared.services.config.max_heap_mb.get();
        if bytes > 0 && self.waiting_bytes > 0 && (self.waiting_bytes + bytes) >> 20 >= limit_mb {
            fail!(Memory, "the calls that are waiting to start hold {limit_mb} MB. Await them before making more");
        }
        Ok(())
    }

    /// What a call runs in, if it came from the callback of `checkpoint`.
    fn scope_for(&self, checkpoint: Option<u32>) -> Scope {
        let checkpoint = self.open_checkpoint(checkpoint);
        let files = checkpoint.as_ref().map_or(&self.scope.files, |open| &open.files).clone();
        Scope { files, checkpoint, ..self.scope.clone() }
    }

    /// Starts or prepares the call whose turn it is. Returns whether another may now be able to follow.
    pub fn advance(&mut self) -> bool {
        if self.scheduler.is_held() {
            return false;
        }
        let paths_are_settled = self.scheduler.paths_are_settled();
        let Some(head) = self.scheduler.head() else { return false };
        if let Some(Plan::Ready(task)) = &head.plan {
            let access = task.access.clone();
            let Some((id, waiting)) = self.scheduler.start(access) else { return false };
            self.start(id, waiting);
            return true;
        }
        let may_prepare = |plan: &mut Plan| paths_are_settled || matches!(plan, Plan::NeedsTool(_));
        if let Some(Plan::NeedsPaths(prepare) | Plan::NeedsTool(prepare)) = head.plan.take_if(may_prepare) {
            let checkpoint = head.checkpoint;
            let preparing = prepare(self.scope_for(checkpoint));
            self.tasks.spawn(async { Event::Prepared(preparing.await) });
        }
        false
    }

    fn start(&mut self, id: u32, Waiting { verb, target, plan, checkpoint, bytes }: Waiting) {
        let Some(Plan::Ready(mut task)) = plan else { return };
        self.waiting_bytes -= bytes;
        let scope = self.scope_for(checkpoint);
        // What a failed callback left running must not go on to change the real files.
        if checkpoint.is_some() && scope.checkpoint.is_none() && task.effect != Effect::Reads {
            task = Task::failing(Code::Denied.because(
                "this call came from a checkpoint's callback after the checkpoint had ended. Await it inside the callback",
            ));
        }
        let activity = format!("{} {target}", verb.name());
        self.shared.caller.activity.begin(activity.clone());
        let opens = task.opens.map(|options| Checkpoint::new(options, &scope.files, &scope.notes));
        let trace_index = self.add_to_trace(verb, target);
        self.running.insert(id, Running { verb, trace_index, activity, effect: task.effect, opens });

        let (shared, start_ms, work) = (self.shared.clone(), self.shared.elapsed_ms(), (task.work)(scope));
        self.tasks.spawn(async move {
            let outcome = work.await;
            Event::Done { id, outcome, start_ms, end_ms: shared.elapsed_ms() }
        });
    }

    /// Waits for a task to end, and gives the call that this answers, if any. Safe to cancel.
    /// An error is not the program's to catch, and ends it.
    pub async fn next(&mut self) -> Result<Option<(u32, Result<Value>)>> {
        let Some(event) = self.tasks.join_next().await else { return std::future::pending().await };
        let is_stopped = self.scope.deadline.is_due();
        let ends_program = |failure: &Failure| {
            failure.code == Code::Uncertain || (is_stopped && matches!(failure.code, Code::Timeout | Code::Cancelled))
        };
        match event.map_err(bug)? {
            Event::Prepared(Err(failure)) if ends_program(&failure) => Err(failure),
            Event::Prepared(task) => {
                if let Some(head) = self.scheduler.head() {
                    head.plan = Some(Plan::Ready(task.unwrap_or_else(Task::failing)));
                }
                Ok(None)
            }
            Event::Done { id, outcome, start_ms, end_ms } => {
                self.finish(id, outcome.is_ok(), (start_ms, end_ms));
                match outcome {
                    Err(failure) if ends_program(&failure) => Err(failure),
                    outcome => Ok(Some((id, outcome))),
                }
            }
        }
    }

    fn finish(&mut self, id: u32, ok: bool, (start_ms, end_ms): (f64, f64)) {
        self.scheduler.finish(id);
        let Some(call) = self.running.remove(&id) else { return };
        self.shared.caller.activity.end(&call.activity);
        let traced = &mut self.trace[call.trace_index];
        (traced.ok, traced.start_ms, traced.end_ms) = (ok, start_ms, end_ms);
        if let Some(opened) = call.opens.filter(|_| ok) {
            self.checkpoint = Some((id, Arc::new(opened)));
            self.scheduler.open_checkpoint();
        } else if call.verb.ends_checkpoint() {
            self.checkpoint = None;
            self.scheduler.close_checkpoint();
        }
    }

    fn is_changing_files(&self) -> bool {
        self.running.values().any(|call| call.effect == Effect::ChangesFiles)
    }

    /// Drops the calls that have not started, kills commands, and lets file calls finish.
    /// Returns the failures that bear on how the program ended.
    pub async fn wind_down(&mut self) -> Vec<Failure> {
        self.scope.deadline.cancel();
        let mut failures = Vec::new();
        while !self.tasks.is_empty() {
            let patience = if self.is_changing_files() { WIND_DOWN_FOR_CHANGES } else { WIND_DOWN };
            let Ok(next) = tokio::time::timeout(patience, self.next()).await else { break };
            failures.extend(next.err());
        }
        if self.is_changing_files() {
            self.tasks.detach_all();
            failures.push(
                Code::Uncertain
                    .because("a change to a file has not finished, and may still: the file system is not answering"),
            );
        }
        if let Some((_, abandoned)) = self.checkpoint.take() {
            failures.extend(abandoned.put_back(&self.scope.notes).await.err());
        }
        failures
    }
}
