//! One program's state beside the engine, and the hooks through which the engine keeps it current.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::VecDeque,
    io::{BufReader, Write},
    os::unix::net::UnixStream,
    rc::Rc,
    time::Duration,
};

use boa_engine::{
    Context, Finalize, JsData, JsObject, JsResult, JsValue, Trace,
    builtins::promise::{OperationType, Promise},
    context::HostHooks,
    job::{Job, JobCallback, JobExecutor},
    object::builtins::JsFunction,
};
use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::{
    builtins::{
        Zone,
        objects::{address, state},
    },
    calls::Calls,
    crash_report, errors,
    program::Program,
    timers::Timers,
};
use crate::{
    guest::wire::{FromGuest, ToGuest},
    ipc::channel,
};

/// The checkpoint whose callback is running, however many awaits ago it was entered.
pub type Scope = Option<u32>;

#[derive(Default)]
pub struct Session {
    pub program: OnceCell<Program>,
    pub scope: Cell<Scope>,
    pub calls: RefCell<Calls>,
    pub timers: RefCell<Timers>,
    zone: Rc<Zone>,
    jobs: RefCell<VecDeque<Job>>,
    unhandled: RefCell<FxHashMap<usize, Rejection>>,
    rejections: Cell<u64>,
    socket: RefCell<Option<BufReader<UnixStream>>>,
    outbox: RefCell<Vec<u8>>,
}

struct Rejection {
    promise: JsObject<Promise>,
    order: u64,
    scope: Scope,
}

impl Session {
    pub fn new(zone: Rc<Zone>) -> Self {
        Self { zone, ..Self::default() }
    }

    pub fn of(context: &Context) -> Rc<Self> {
        state(context)
    }

    pub fn connect(&self, socket: UnixStream) {
        *self.socket.borrow_mut() = Some(BufReader::new(socket));
    }

    /// Without its host a worker has nothing left to do.
    fn on_socket<T>(&self, act: impl FnOnce(&mut BufReader<UnixStream>) -> std::io::Result<T>) -> T {
        self.socket.borrow_mut().as_mut().and_then(|socket| act(socket).ok()).unwrap_or_else(|| crash_report::exit())
    }

    /// Holds `message` back, so that the calls made in one tick leave together.
    pub fn queue(&self, message: &FromGuest) {
        self.on_socket(|_| channel::encode(message, &mut self.outbox.borrow_mut()));
    }

    pub fn flush(&self) {
        self.on_socket(|socket| socket.get_mut().write_all(&self.outbox.take()));
    }

    pub fn send(&self, message: &FromGuest) {
        self.queue(message);
        self.flush();
    }

    pub fn receive(&self) -> ToGuest {
        self.on_socket(channel::receive)
    }

    pub fn has_message_within(&self, wait: Duration) -> bool {
        let wait = Timespec::try_from(wait).ok();
        self.on_socket(|socket| {
            Ok(!socket.buffer().is_empty()
                || rustix::event::poll(&mut [PollFd::new(socket.get_ref(), PollFlags::IN)], wait.as_ref()) == Ok(1))
        })
    }

    pub fn in_scope<T>(&self, scope: Scope, run: impl FnOnce() -> T) -> T {
        let outer = self.scope.replace(scope);
        let outcome = run();
        self.scope.set(outer);
        outcome
    }

    /// Takes the earliest promise that was rejected in a `wanted` scope and has no handler.
    pub fn take_unhandled(&self, wanted: impl Fn(Scope) -> bool) -> Option<JsObject<Promise>> {
        let mut unhandled = self.unhandled.borrow_mut();
        let first = unhandled
            .values()
            .filter(|rejection| wanted(rejection.scope))
            .min_by_key(|rejection| rejection.order)?
            .promise
            .clone();
        unhandled.retain(|_, rejection| !wanted(rejection.scope));
        Some(first)
    }
}

#[derive(Trace, Finalize, JsData)]
struct Carried(Scope);

impl HostHooks for Session {
    fn make_job_callback(&self, callback: JsFunction, _: &mut Context) -> JobCallback {
        JobCallback::new(callback, Carried(self.scope.get()))
    }

    fn call_job_callback(
        &self,
        job: &JobCallback,
        this: &JsValue,
        args: &[JsValue],
        context: &mut Context,
    ) -> JsResult<JsValue> {
        // Left set afterwards: a rejection that this job causes is tracked just after it returns.
        self.scope.set(job.host_defined().downcast_ref::<Carried>().and_then(|carried| carried.0));
        args.first().inspect(|value| errors::clarify(value, context));
        job.callback().call(this, args, context)
    }

    fn promise_rejection_tracker(&self, promise: &JsObject<Promise>, operation: OperationType, _: &mut Context) {
        let mut unhandled = self.unhandled.borrow_mut();
        match operation {
            OperationType::Reject => unhandled.insert(
                address(promise),
                Rejection {
                    promise: promise.clone(),
                    order: self.rejections.replace(self.rejections.get() + 1),
                    scope: self.scope.get(),
                },
            ),
            OperationType::Handle => unhandled.remove(&address(promise)),
        };
    }

    fn local_timezone_offset_seconds(&self, unix_seconds: i64) -> i32 {
        self.zone.offset_seconds(unix_seconds as f64 * 1000.0)
    }
}

impl JobExecutor for Session {
    fn enqueue_job(self: Rc<Self>, job: Job, _: &mut Context) {
        self.jobs.borrow_mut().push_back(job);
    }

    fn run_jobs(self: Rc<Self>, context: &mut Context) -> JsResult<()> {
        loop {
            let job = self.jobs.borrow_mut().pop_front();
            match job {
                Some(Job::PromiseJob(job)) => _ = job.call(context)?,
                Some(Job::GenericJob(job)) => _ = job.call(context)?,
                // The rest serve Atomics.waitAsync and FinalizationRegistry, which need never fire.
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }
}
