//! Holds the state of a running program that lives outside the engine, and the worker's socket to
//! the host.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::VecDeque,
    io::BufReader,
    os::unix::net::UnixStream,
    rc::Rc,
    time::Duration,
};

use boa_engine::{Context, JsObject, builtins::promise::Promise, job::Job};
use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::{
    builtins::{Zone, objects::state},
    crash_report,
    program::Program,
};
use crate::{
    base::log::{Loggable, OrLog},
    guest::wire::{FromGuest, ToGuest},
    ipc::channel,
};

/// Identifies a checkpoint by the ID of the call that opened it. `None` stands for code that is
/// outside any checkpoint.
pub type CheckpointId = Option<u32>;

/// The state of the one program that a worker runs.
#[derive(Default)]
pub struct Session {
    /// The program, once it has been parsed and rewritten.
    pub program: OnceCell<Program>,
    /// The checkpoint whose callback is running, however many `await`s ago the callback was
    /// entered.
    pub checkpoint: Cell<CheckpointId>,
    /// The path of the workspace.
    pub root: RefCell<String>,
    /// The host's time zone.
    pub zone: Rc<Zone>,
    /// The promise jobs that are waiting to run.
    pub jobs: RefCell<VecDeque<Job>>,
    /// The rejected promises that have no handler yet, by address.
    pub unhandled: RefCell<FxHashMap<usize, Rejection>>,
    /// How many promises have been rejected without a handler so far.
    pub rejections: Cell<u64>,
    /// The socket to the host. The template has none, and each worker sets its own.
    socket: RefCell<Option<BufReader<UnixStream>>>,
    /// Encoded messages that are waiting for [`Session::flush`].
    outbox: RefCell<Vec<u8>>,
}

/// A promise that was rejected while it had no handler.
pub struct Rejection {
    pub promise: JsObject<Promise>,
    /// The value of [`Session::rejections`] at the time, by which the earliest can be found.
    pub order: u64,
    /// The checkpoint in which the promise was rejected.
    pub checkpoint: CheckpointId,
}

impl Session {
    /// Creates a session that has no socket and no program yet.
    pub fn new(zone: Rc<Zone>) -> Self {
        Self {
            zone,
            ..Self::default()
        }
    }

    /// Returns the session that is stored in `context`.
    pub fn of(context: &Context) -> Rc<Self> {
        state(context)
    }

    /// Sets the socket to the host.
    pub fn connect(&self, socket: UnixStream) {
        *self.socket.borrow_mut() = Some(BufReader::new(socket));
    }

    /// Calls `action` with the socket. If that fails, the process exits, because a worker that has
    /// lost its host has nothing left to do.
    fn with_socket<T>(
        &self,
        action: impl FnOnce(&mut BufReader<UnixStream>) -> std::io::Result<T>,
    ) -> T {
        let mut socket = self.socket.borrow_mut();
        let Some(socket) = socket.as_mut() else {
            crash_report::exit()
        };
        match action(socket) {
            Ok(value) => value,
            Err(error) => {
                tracing::debug!("the connection to the host ended: {}", error.for_log());
                crash_report::exit()
            }
        }
    }

    /// Queues `message` until the next flush, so that the calls made in one tick leave together.
    pub fn queue(&self, message: &FromGuest) {
        // Only a message of over 4 GiB fails to encode. The host reports the exit as a crash.
        let encoded = channel::encode(message, &mut self.outbox.borrow_mut());
        if encoded.or_log("encode a message").is_none() {
            crash_report::exit();
        }
    }

    /// Drops the queued messages without sending them.
    pub fn discard_queued(&self) {
        self.outbox.borrow_mut().clear();
    }

    /// Sends all queued messages.
    pub fn flush(&self) {
        self.with_socket(|socket| channel::send_frames(&self.outbox.take(), socket.get_ref()));
    }

    /// Sends `message` at once, after any that are queued.
    pub fn send(&self, message: &FromGuest) {
        self.queue(message);
        self.flush();
    }

    /// Blocks until the host's next message arrives.
    pub fn receive(&self) -> ToGuest {
        self.with_socket(channel::receive)
    }

    /// Waits up to `wait` for a message from the host, and returns whether there is one to read.
    pub fn has_message_within(&self, wait: Duration) -> bool {
        // A wait that is too long to express becomes a wait without a timeout.
        let timeout = Timespec::try_from(wait).ok();
        self.with_socket(|socket| {
            if !socket.buffer().is_empty() {
                return Ok(true);
            }
            let mut sockets = [PollFd::new(socket.get_ref(), PollFlags::IN)];
            Ok(rustix::event::poll(&mut sockets, timeout.as_ref()) == Ok(1))
        })
    }

    /// Calls `run` with `checkpoint` as the current checkpoint.
    pub fn in_checkpoint<T>(&self, checkpoint: CheckpointId, run: impl FnOnce() -> T) -> T {
        let outer = self.checkpoint.replace(checkpoint);
        let outcome = run();
        self.checkpoint.set(outer);
        outcome
    }

    /// Forgets every unhandled rejection whose checkpoint is `wanted`, and returns the promise of
    /// the earliest.
    pub fn take_unhandled(
        &self,
        wanted: impl Fn(CheckpointId) -> bool,
    ) -> Option<JsObject<Promise>> {
        let mut unhandled = self.unhandled.borrow_mut();
        let first = unhandled
            .values()
            .filter(|rejection| wanted(rejection.checkpoint))
            .min_by_key(|rejection| rejection.order)?
            .promise
            .clone();
        unhandled.retain(|_, rejection| !wanted(rejection.checkpoint));
        Some(first)
    }
}
