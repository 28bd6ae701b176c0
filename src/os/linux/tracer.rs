//! Keeps signals from making a paused call fail.
//!
//! Until the listener has received a paused call, a signal can interrupt it. If the signal's
//! handler lacks `SA_RESTART`, the call then fails with `EINTR`. Programs do not expect that of
//! `mkdir` or `rename`, and some shells drop the command without a word.
//!
//! So a process is traced with `ptrace` from the moment that it installs such a handler, until it
//! runs another program. When a signal interrupts one of its paused calls, the tracer blocks that
//! signal, lets the call start again, and unblocks the signal when the call has returned. The
//! handler then runs just after the call, as it would without watching.
//!
//! Other processes are not traced, since a program can tell and may take us for its debugger. A
//! thread can have only one tracer, so it is let go whenever a real debugger asks for it.

use std::{
    collections::{HashMap, HashSet},
    os::unix::fs::FileTypeExt,
    time::{Duration, Instant},
};

use rustix::process::{Pid, getpid};

use super::{
    interrupted::Interrupted,
    paused::Paused,
    process::{
        descendants, has_own_terminal, has_signal_in, is_ending, parent_of, read_memory,
        status_field, threads_of,
    },
    ptrace::{self, CALL_STOP, EVENT_STOP, Resume},
    transfer::Transfer,
    watched_calls::{Shape, is_routine, shape_of},
};
use crate::os::attempt::Attempt;

/// For how long a thread that was let go is kept free for the debugger that asked for it.
const RESERVATION: Duration = Duration::from_secs(5);

/// Traces the processes whose signal handlers could make a paused call fail.
///
/// A request about a stopped thread fails only if that thread has been killed meanwhile, so such
/// failures are ignored.
#[derive(Default)]
pub struct Tracer {
    /// The threads that are making a call again, with a signal held back.
    retries: HashMap<i32, Retry>,
    /// The threads that are finishing a call which an ignored signal cut short.
    transfers: HashMap<i32, Transfer>,
    /// The threads that are to be let go at their next stop.
    leaving: HashSet<i32>,
    /// When each thread was let go for a debugger.
    reserved: HashMap<i32, Instant>,
}

struct Retry {
    /// The signals that the thread itself had blocked.
    own_mask: u64,
    /// Whether the thread has entered the call again.
    has_entered: bool,
}

/// Why a traced thread has stopped.
enum Stop {
    /// It is entering or leaving a system call.
    Call,
    /// A signal is about to be delivered. The thread's registers are there if they can be read.
    Signal(i32, Option<Box<Interrupted>>),
    /// Its process has been suspended, as by Ctrl-Z.
    Suspension,
    /// One of the other `PTRACE_EVENT` constants has happened.
    Event(i32),
}

impl Stop {
    /// Interprets the wait `status` of a `thread` that has stopped.
    fn of(thread: i32, status: i32) -> Self {
        let signal = libc::WSTOPSIG(status);
        match status >> 16 {
            0 if signal == CALL_STOP => Self::Call,
            0 => Self::Signal(signal, Interrupted::read(thread).map(Box::new)),
            EVENT_STOP if signal != libc::SIGTRAP => Self::Suspension,
            event => Self::Event(event),
        }
    }

    /// Returns the signal that the thread is to get when it goes on, or 0 for none.
    fn signal(&self) -> i32 {
        match self {
            Self::Signal(signal, _) => *signal,
            _ => 0,
        }
    }
}

/// What has to happen before a debugger's call can go on.
pub enum Handover {
    /// We do not trace the thread that it asks for.
    NotNeeded,
    /// The caller asks to be traced by its parent, and will be let go at its next stop.
    OfCaller,
    /// This other thread will be let go at its next stop.
    OfOther(i32),
}

impl Tracer {
    /// Traces the caller of `sigaction`, if it is installing a handler that interrupts calls.
    pub fn before_handler(&mut self, paused: &Paused) {
        let mut action = [0u64; 2];
        let [signal, address, ..] = paused.0.data.args;
        let read = read_memory(
            paused.thread(),
            address,
            bytemuck::cast_slice_mut(&mut action),
        );
        let [handler, flags] = action;
        let is_function = handler > libc::SIG_IGN as u64;
        let interrupts = read.is_ok() && is_function && flags & libc::SA_RESTART as u64 == 0;
        // Most programs handle Ctrl-C, which can reach them only from a terminal.
        if interrupts && (is_routine(signal as i32) || has_own_terminal(paused.thread())) {
            self.trace_process_of(paused.thread());
        }
    }

    /// Traces those of the command's own processes that are about to be sent a signal which they
    /// handle, if that signal's handlers are not seen when they are installed.
    pub fn before_signal(&mut self, recipients: &[Pid], paused: &Paused) {
        let signal = paused.0.data.args[1] as i32;
        if is_routine(signal) || !(1..=64).contains(&signal) {
            return;
        }
        let me = getpid().as_raw_pid();
        for pid in recipients.iter().map(|pid| pid.as_raw_pid()) {
            // Our own child is the reaper, so the search starts at the grandparent.
            let ancestors = std::iter::successors(parent_of(pid), |pid| parent_of(*pid));
            if has_signal_in("SigCgt", pid, signal)
                && ancestors.skip(1).any(|ancestor| ancestor == me)
            {
                self.trace_process_of(pid);
            }
        }
    }

    /// Traces `thread` and the other threads of its process, unless it has a tracer already.
    pub fn trace_process_of(&mut self, thread: i32) {
        self.reserved.retain(|_, at| at.elapsed() < RESERVATION);
        let seize = |thread| !self.reserved.contains_key(&thread) && ptrace::seize(thread).is_ok();
        // A thread that is not traced yet may start another, so this goes on until none is new.
        let mut has_seized = seize(thread);
        while has_seized {
            has_seized = threads_of(thread).filter(|other| seize(*other)).count() > 0;
        }
    }

    /// Starts to let go of the thread that a paused call of `ptrace` asks for.
    pub fn begin_handover(&mut self, paused: &Paused) -> Handover {
        let [request, named, ..] = paused.0.data.args;
        let thread = if request == libc::PTRACE_TRACEME as u64 {
            Some(paused.thread())
        } else if paused.has_own_process_ids() {
            thread_with_inner_id(named as i32, paused.thread())
        } else {
            Some(named as i32)
        };
        let Some(thread) = thread else {
            return Handover::NotNeeded;
        };
        self.reserved.insert(thread, Instant::now());
        if ptrace::interrupt(thread).is_err() || is_ending(thread) {
            return Handover::NotNeeded;
        }
        self.leaving.insert(thread);
        if thread == paused.thread() {
            Handover::OfCaller
        } else {
            Handover::OfOther(thread)
        }
    }

    /// Lets a traced `thread` go on after the stop that the wait `status` reports, or forgets the
    /// thread if it has ended.
    pub fn handle(&mut self, thread: i32, status: i32) {
        let retry = self.retries.remove(&thread);
        let mut transfer = self.transfers.remove(&thread);
        let is_leaving = self.leaving.remove(&thread);
        if !libc::WIFSTOPPED(status) {
            return;
        }
        // Only a stop at a call lets a transfer go on. Ending it changes the thread's registers, so
        // that comes before they are read.
        if let Some(ended) = transfer.take_if(|_| is_leaving || libc::WSTOPSIG(status) != CALL_STOP)
        {
            ended.end();
        }
        let stop = Stop::of(thread, status);
        let how = if is_leaving {
            end_retry(thread, retry);
            Resume::Untraced
        } else if retry.is_none()
            && let Some(transfer) = next_transfer(thread, &stop, transfer)
        {
            self.transfers.insert(thread, transfer);
            Resume::UntilCall
        } else if let Some(retry) = next_retry(thread, &stop, retry) {
            self.retries.insert(thread, retry);
            Resume::UntilCall
        } else {
            match stop {
                Stop::Event(event) if ends_tracing(thread, event) => Resume::Untraced,
                Stop::Suspension => Resume::StaySuspended,
                _ => Resume::Run,
            }
        };
        let _ = ptrace::resume(thread, how, stop.signal());
    }
}

/// Returns the transfer with which `thread` goes on after `stop`: the `current` one, or a new one.
fn next_transfer(thread: i32, stop: &Stop, current: Option<Transfer>) -> Option<Transfer> {
    match stop {
        Stop::Call => current?.advance(),
        Stop::Signal(signal, Some(interrupted)) => finish_transfer(thread, *signal, interrupted),
        _ => None,
    }
}

/// Returns the retry with which `thread` goes on after `stop`. A `current` one that does not go on
/// is ended.
fn next_retry(thread: i32, stop: &Stop, current: Option<Retry>) -> Option<Retry> {
    let next = match (stop, &current) {
        (Stop::Call, Some(retry)) if !retry.has_entered => Some(Retry {
            has_entered: true,
            ..*retry
        }),
        (Stop::Signal(signal, Some(interrupted)), _) => {
            hold_back(thread, *signal, interrupted, current.as_ref())
        }
        _ => None,
    };
    if next.is_none() {
        end_retry(thread, current);
    }
    next
}

/// Lets `thread` get the signals that were held back for its `retry`, if it has one.
fn end_retry(thread: i32, retry: Option<Retry>) {
    if let Some(retry) = retry {
        let _ = ptrace::block_signals(thread, retry.own_mask);
    }
}

/// Whether `thread` is better off untraced after this `event`.
fn ends_tracing(thread: i32, event: i32) -> bool {
    match event {
        // A new program starts with no handlers.
        libc::PTRACE_EVENT_EXEC => true,
        // Without a `Transfer`, the end of this child could cost its parent part of a write.
        libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK => {
            !cfg!(target_arch = "x86_64") && !has_signal_in("SigCgt", thread, libc::SIGCHLD)
        }
        _ => false,
    }
}

/// Has `thread` finish the call that `signal` has cut short, if the thread ignores that signal.
fn finish_transfer(thread: i32, signal: i32, interrupted: &Interrupted) -> Option<Transfer> {
    let is_ignored = || match signal {
        // The write itself raises these, and would raise them again.
        libc::SIGPIPE | libc::SIGXFSZ => false,
        libc::SIGCHLD | libc::SIGWINCH | libc::SIGURG | libc::SIGCONT => {
            !has_signal_in("SigCgt", thread, signal)
        }
        _ => has_signal_in("SigIgn", thread, signal),
    };
    let transfer = Transfer::of_last_call(thread, interrupted.registers)?;
    is_ignored().then(|| transfer.start_next_piece())?
}

/// Blocks `signal` if it has interrupted a paused call of `thread`, and returns the retry that
/// this begins. The kernel queues a blocked signal again when the tracer passes it on.
fn hold_back(
    thread: i32,
    signal: i32,
    interrupted: &Interrupted,
    earlier: Option<&Retry>,
) -> Option<Retry> {
    interrupted.retry_unless_handled();
    if !never_waits_alone(&interrupted.restartable_call()?) {
        return None;
    }
    let mask = ptrace::blocked_signals(thread).ok()?;
    ptrace::block_signals(thread, mask | 1 << (signal - 1)).ok()?;
    Some(Retry {
        own_mask: earlier.map_or(mask, |retry| retry.own_mask),
        has_entered: false,
    })
}

/// Whether `call` is one that is paused, and that no signal could interrupt without watching.
/// Opening a named pipe waits for its other end, so that has to stay interruptible.
fn never_waits_alone(call: &Paused) -> bool {
    let roots_differ = true;
    match shape_of(&call.0.data) {
        None => false,
        Some(Shape::Open { flags, .. })
            if call.0.data.args[flags] as i32 & (libc::O_NONBLOCK | libc::O_RDWR) != 0 =>
        {
            true
        }
        Some(_) => match call.attempt(roots_differ) {
            // A pipe without a name has no real path, and opening it does not wait.
            Attempt::Read(path) | Attempt::Alter(path, _) => !path
                .joined()
                .canonicalize()
                .and_then(|real| real.metadata())
                .is_ok_and(|found| found.file_type().is_fifo()),
            _ => true,
        },
    }
}

/// Finds the thread that has the ID `inner` in the PID namespace of the thread `neighbour`.
fn thread_with_inner_id(inner: i32, neighbour: i32) -> Option<i32> {
    let namespace_of = |thread: i32| std::fs::read_link(format!("/proc/{thread}/ns/pid")).ok();
    let ending = format!("\t{inner}");
    descendants()
        .into_iter()
        .flat_map(|pid| threads_of(pid.as_raw_pid()))
        .filter(|thread| namespace_of(*thread) == namespace_of(neighbour))
        .find(|thread| status_field(*thread, "NSpid").is_some_and(|ids| ids.ends_with(&ending)))
}
