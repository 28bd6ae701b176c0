//! The tracker process, which is the reaper's parent and is not confined.
//!
//! It refuses commands what they may not do, and records what they change. It can finish that
//! record even when supernova itself has been killed. A command can kill or suspend its own parent,
//! so the tracker also stands by to end what a dead reaper leaves.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::Errno,
    process::{self, Pid, Signal, WaitOptions},
};

use super::{
    messages::{FromTracker, ToTracker},
    signals::Signals,
    supervisor::{Supervisor, serve},
};
use crate::{
    base::log::{self, OrLog},
    git::activity::GitActivity,
    ipc::channel,
    os::{self, Attempt, Listener, Paused},
    shell::confine::{
        boundary::{Boundary, Breach},
        guard_filter::GuardFilter,
        refusal::Refusal,
    },
    tracking::{Method, Tracker},
    workspace::guard::denial::{Access, Denial},
};

struct TrackerProcess {
    reaper: Pid,
    /// The socket to the host, until that closes.
    host: Option<UnixStream>,
    /// The socket on which the reaper sends the listener, until it has done so.
    from_reaper: Option<UnixStream>,
    listener: Option<Listener>,
    /// Follows the current command, if that is tracked.
    tracker: Option<Tracker>,
    guard_filter: Option<GuardFilter>,
    boundary: Option<Box<Boundary>>,
    /// Whether the current command may signal processes that supernova did not start.
    allows_any_signal: bool,
    /// What has been refused since the host last asked.
    refusals: Vec<Refusal>,
}

/// Forks this process into a tracker and a reaper, and runs both until the host is done with them.
///
/// `orders` is the host's socket to the reaper, and `tracking` its socket to the tracker.
pub fn run_reaper(orders: UnixStream, tracking: UnixStream) -> io::Result<()> {
    let (from_reaper, to_tracker) = UnixStream::pair()?;
    os::adopt_orphans()?;
    // SAFETY: this process has one thread, so the child inherits no lock that another holds.
    let reaper = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        child => Pid::from_raw(child),
    };
    let Some(reaper) = reaper else {
        drop(tracking);
        drop(from_reaper);
        log::name_process("reaper");
        return serve(Supervisor::new(orders)?, to_tracker);
    };
    drop(to_tracker);
    log::name_process("tracker");
    let mut supervisor = Supervisor::new(orders)?;
    let mut process = TrackerProcess {
        reaper,
        host: Some(tracking),
        from_reaper: Some(from_reaper),
        listener: None,
        tracker: None,
        guard_filter: None,
        boundary: None,
        allows_any_signal: false,
        refusals: Vec::new(),
    };
    process.serve(&supervisor.signals);
    // With nobody to answer them, paused calls fail.
    process.listener = None;
    // This process holds the reaper's socket too, so the host learns of the loss only after this.
    supervisor.end_descendants();
    drop(supervisor);
    process.finish_tracking();
    Ok(())
}

impl TrackerProcess {
    /// Returns when the reaper has ended.
    fn serve(&mut self, signals: &Signals) {
        // The reaper may have ended before the signal handlers were installed.
        let mut has_signal = true;
        while !(has_signal && self.reaper_has_ended()) {
            let call_is_waiting = || {
                self.listener
                    .as_ref()
                    .is_some_and(|listener| listener.has_more_within(Duration::ZERO))
            };
            let timeout = self
                .tracker
                .as_mut()
                .and_then(|tracker| tracker.tick(&call_is_waiting));
            let sources = [
                self.host.as_ref().map(AsFd::as_fd),
                self.from_reaper.as_ref().map(AsFd::as_fd),
                self.listener.as_ref().map(AsFd::as_fd),
                Some(signals.wake.as_fd()),
            ];
            let [host, from_reaper, listener, signal] = wait_for(sources, timeout);
            // The host comes first, because it describes a command before that can make a call.
            if !host.is_empty() {
                self.hear_host();
            } else if listener.contains(PollFlags::IN) {
                self.answer_paused_call();
            } else if !listener.is_empty() {
                self.listener = None;
            }
            if !from_reaper.is_empty() {
                self.listener = self.receive_listener();
            }
            has_signal = !signal.is_empty();
            if has_signal {
                signals.clear();
            }
        }
    }

    /// Returns `None` if the reaper has ended without sending one.
    fn receive_listener(&mut self) -> Option<Listener> {
        let socket = self.from_reaper.take()?;
        let ((), mut descriptors) = channel::receive_with_descriptors(&socket).ok()?;
        descriptors.pop().map(Listener::new)
    }

    /// Deals with every process that has stopped or ended, and returns whether the reaper is among
    /// the latter. A reaper that a command has suspended is continued.
    fn reaper_has_ended(&mut self) -> bool {
        loop {
            let (pid, status) = match process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some(changed)) => changed,
                Ok(None) => return false,
                Err(_) => return true,
            };
            if pid == self.reaper {
                if !status.stopped() || process::kill_process(pid, Signal::CONT).is_err() {
                    return true;
                }
            } else if let Some(listener) = &mut self.listener {
                listener.handle_wait_status(pid, status);
            }
        }
    }

    fn hear_host(&mut self) {
        match self.host.as_mut().map(channel::receive) {
            Some(Ok(ToTracker::Begin {
                method,
                request,
                may_mount,
            })) => {
                let begun = Tracker::begin(method, *request, may_mount, &|| !is_gone(&self.host));
                let ready = begun.map(|tracker| self.tracker = Some(tracker));
                if method == Method::Scan {
                    self.tell(&FromTracker::Ready(ready));
                }
            }
            Some(Ok(ToTracker::Finish)) => self.finish_tracking(),
            Some(Ok(ToTracker::Enforce(guarded, boundary))) => {
                self.guard_filter = Some(GuardFilter::new(guarded));
                self.boundary = boundary;
            }
            Some(Ok(ToTracker::AllowAnySignal)) => self.allows_any_signal = true,
            Some(Ok(ToTracker::TakeDenials { has_ended })) => {
                if has_ended {
                    self.check_applied_files();
                    if let Some(filter) = &mut self.guard_filter {
                        filter.reset();
                        self.allows_any_signal = false;
                    }
                }
                let refusals = std::mem::take(&mut self.refusals);
                self.tell(&FromTracker::Denials(refusals));
            }
            _ => self.host = None,
        }
    }

    fn answer_paused_call(&mut self) {
        let Some((paused, attempt)) = self.listener.as_mut().and_then(Listener::receive) else {
            return;
        };
        let verdict = self.judge(&attempt, &paused);
        if let Some(listener) = &self.listener {
            listener.answer(&paused, verdict.err());
        }
    }

    /// Keeps what a paused call may destroy, or returns the error with which the call is to fail.
    fn judge(&mut self, attempt: &Attempt, paused: &Paused) -> Result<(), Errno> {
        let guard_filter = self.guard_filter.as_mut();
        if let Some(denial) = guard_filter.and_then(|filter| filter.check(attempt, paused)) {
            self.refuse_guarded(denial, attempt, paused);
            return Err(Errno::ACCESS);
        }
        let boundary = self.boundary.as_ref();
        match boundary.and_then(|boundary| boundary.check(attempt, paused)) {
            Some(Breach::Write(errno)) => return Err(errno),
            Some(Breach::Signal(pid)) if !self.allows_any_signal => {
                let pid = pid.as_raw_pid();
                let program = os::name_of(pid).unwrap_or_default();
                Refusal::Signal { pid, program }.add_to(&mut self.refusals);
                return Err(Errno::PERM);
            }
            Some(Breach::OuterFile(path)) => {
                if let Some(tracker) = &mut self.tracker {
                    let name = tracker.name(&path);
                    tracker.stop(format!(
                        "git needed to change {name}, which is outside the workspace. Limit git to \
                         this folder with `-- .`, or ask the user to run it, or to start supernova \
                         at the top of the repository"
                    ));
                }
                return Err(Errno::ACCESS);
            }
            Some(Breach::Signal(_)) | None => {}
        }
        match &mut self.tracker {
            Some(tracker) => tracker.admit(attempt, paused, &|| is_gone(&self.host)),
            None => Ok(()),
        }
    }

    /// Notes the `denial` of a paused call, and sees to it that nothing is left half done.
    fn refuse_guarded(&mut self, denial: Denial, attempt: &Attempt, paused: &Paused) {
        tracing::debug!(path = ?denial.path, "refused a command a guarded path");
        let autorun = self
            .guard_filter
            .as_ref()
            .and_then(|it| it.autorun.as_ref());
        if let Some(file) = autorun.and_then(|it| it.removed.missing_at(&denial.path)) {
            // The tracker must expect the file, or it would still list it as removed.
            if let Some(tracker) = &mut self.tracker {
                let admitted = tracker.admit(attempt, paused, &|| is_gone(&self.host));
                admitted.or_log("track a guarded file that comes back");
            }
            file.put_back().or_log("put a guarded file back");
        }
        let is_applying = || GitActivity::of(paused.command_lines()) == Some(GitActivity::Applying);
        if denial.access == Access::Change && is_applying() {
            self.stop_patch(&denial);
        }
        Refusal::Guarded(denial).add_to(&mut self.refusals);
    }

    /// Stops a command whose `git apply` has met a `denial`, since that has removed other files.
    fn stop_patch(&mut self, denial: &Denial) {
        if let Some(tracker) = &mut self.tracker {
            let name = tracker.name(&denial.path);
            tracker.stop(format!(
                "git apply may not change {name}: {}. To apply the rest, use its --exclude",
                denial.reason()
            ));
        }
    }

    /// Takes back what a command's `git apply` has written to guarded files, unless that has only
    /// brought back what they held.
    fn check_applied_files(&mut self) {
        let autorun = self
            .guard_filter
            .as_mut()
            .and_then(|it| it.autorun.as_mut());
        for (file, denial) in autorun.map(|it| it.take_unreturned()).unwrap_or_default() {
            file.put_back().or_log("put a guarded file back");
            self.stop_patch(&denial);
            Refusal::Guarded(denial).add_to(&mut self.refusals);
        }
    }

    fn finish_tracking(&mut self) {
        self.check_applied_files();
        if let Some(tracker) = self.tracker.take() {
            self.tell(&FromTracker::Tracked(tracker.finish().into()));
        }
    }

    fn tell(&mut self, message: &FromTracker) {
        if let Some(host) = &mut self.host {
            channel::send(message, host).or_log("answer the host");
        }
    }
}

fn is_gone(host: &Option<UnixStream>) -> bool {
    host.as_ref().is_none_or(channel::is_closed)
}

/// Waits until some source is ready or `timeout` has passed, and returns each source's events.
fn wait_for<const N: usize>(
    sources: [Option<BorrowedFd<'_>>; N],
    timeout: Option<Duration>,
) -> [PollFlags; N] {
    let mut polled: Vec<_> = sources
        .iter()
        .flatten()
        .map(|source| PollFd::new(source, PollFlags::IN))
        .collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    // A signal makes the poll fail with `EINTR`, which is just another way of being woken.
    let _ = rustix::event::poll(&mut polled, timeout.as_ref());
    let mut events = polled.iter().map(PollFd::revents);
    sources.map(|source| {
        source
            .and_then(|_| events.next())
            .unwrap_or(PollFlags::empty())
    })
}
