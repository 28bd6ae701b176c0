//! The reaper's main loop, which runs one command at a time and leaves none of its processes
//! behind.
//!
//! The reaper adopts every orphan below it. So when a command exits or is stopped, the reaper can
//! find whatever the command started, and end that too. The tracker holds a [`Supervisor`] of its
//! own, with which it does the same clean-up if the reaper is killed.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    process::{self, Pid, Signal, WaitOptions, WaitStatus},
};

use super::{
    messages::{Confinement, Event, Exit, Launch, Order},
    signals::Signals,
    spawning::{WatchedThread, spawn},
};
use crate::{
    ipc::channel,
    os::{self, Pauses},
};

/// How long processes get between `SIGTERM` and `SIGKILL`. Git, for example, uses this time to
/// remove its lock files.
const GRACE: Duration = Duration::from_millis(300);
/// How long the processes that a finished command left get to end by themselves. For example, the
/// `gzip` in `> >(gzip > out)` ends after the command.
const LINGER: Duration = Duration::from_secs(1);
/// How often it is checked whether only daemons are left, which are not waited for. The first
/// interval also lets the `git maintenance` after a commit find that it has nothing to do.
const DAEMON_CHECK_INTERVAL: Duration = Duration::from_millis(40);
/// How long to wait after each round of `SIGKILL`.
const KILL_INTERVAL: Duration = Duration::from_millis(10);
/// After this many rounds of `SIGKILL` that reached no process, the remaining ones are left alone.
const MAX_FRUITLESS_ROUNDS: usize = 20;
/// The daemons that gpg starts whenever it needs them. Nobody means to keep one, so they are ended
/// without a word. Any other daemon may be a server that its user expects to find running.
const ON_DEMAND_DAEMONS: [&str; 4] = ["gpg-agent", "keyboxd", "dirmngr", "scdaemon"];

/// Waits for a command and its descendants, and ends them.
pub struct Supervisor {
    host: UnixStream,
    pub signals: Signals,
    /// The first process of the current command, until it has been reaped.
    command: Option<Pid>,
    /// How the command that was last reaped exited.
    exit: Exit,
}

/// Starts each command on the right thread, once the reaper has confined itself.
struct Spawner {
    /// This is started for the first command whose calls must be paused.
    watched_thread: Option<WatchedThread>,
    /// The socket to the tracker, until it is handed to `watched_thread`.
    tracker: Option<UnixStream>,
    /// The descriptors that must stay open for confinement to work, or the reason why it failed.
    confined: io::Result<Vec<OwnedFd>>,
    /// The calls that every command must pause at so that the tracker can judge them, if any.
    guard_pauses: Option<Pauses>,
}

impl Spawner {
    /// Starts a command. `is_watched` says that its changes are tracked by pausing its calls.
    fn spawn(&mut self, launch: Launch, is_watched: bool, stdio: Vec<OwnedFd>) -> io::Result<Pid> {
        if let Err(error) = &self.confined {
            return Err(io::Error::other(format!("it cannot be confined: {error}")));
        }
        if !is_watched && self.guard_pauses.is_none() {
            return spawn(&launch, stdio);
        }
        if let Some(tracker) = self.tracker.take() {
            let pauses = self.guard_pauses.unwrap_or(Pauses::Changes);
            self.watched_thread = Some(WatchedThread::start(tracker, pauses)?);
        }
        match &self.watched_thread {
            Some(thread) => thread.spawn(launch, stdio),
            // The thread failed to start for an earlier command, and the socket was lost with it.
            None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

/// Confines this process as the host directs, and then runs the host's commands one at a time.
///
/// Returns when a signal asks the reaper to end, or with an error when the host's socket closes.
pub fn serve(mut supervisor: Supervisor, tracker: UnixStream) -> io::Result<()> {
    let confinement: Confinement = channel::receive(&mut supervisor.host)?;
    let mut spawner = Spawner {
        watched_thread: None,
        tracker: Some(tracker),
        confined: os::adopt_orphans().and_then(|()| os::confine(&confinement.limits)),
        guard_pauses: confinement.pauses,
    };
    while !supervisor.signals.told_to_end() {
        if !supervisor.wait_for_host() {
            continue;
        }
        let (order, stdio) = channel::receive_with_descriptors(&supervisor.host)?;
        let Order::Run { launch, is_watched } = order else {
            // This is a `Stop` for the previous command, which has ended by now.
            continue;
        };
        let on_terminal = launch.on_terminal;
        match spawner.spawn(launch, is_watched, stdio) {
            Ok(command) => supervisor.supervise(command, on_terminal)?,
            Err(error) => {
                tracing::debug!(errno = error.raw_os_error(), "a command could not start");
                supervisor.send(&Event::CannotStart {
                    errno: error.raw_os_error(),
                    reason: error.to_string(),
                })?;
            }
        }
    }
    Ok(())
}

impl Supervisor {
    /// Creates a supervisor that reports to `host`, and installs this process's signal handlers.
    pub fn new(host: UnixStream) -> io::Result<Self> {
        Ok(Self {
            host,
            signals: Signals::listen()?,
            command: None,
            exit: Exit::default(),
        })
    }

    fn send(&mut self, event: &Event) -> io::Result<()> {
        channel::send(event, &self.host)
    }

    /// Blocks until the host or a signal needs attention. Returns true if the host has sent a
    /// message or closed its socket, and false if only a signal arrived.
    fn wait_for_host(&self) -> bool {
        let mut sources = [
            PollFd::new(&self.host, PollFlags::IN),
            PollFd::new(&self.signals.wake, PollFlags::IN),
        ];
        // A signal makes the poll fail with `EINTR`, which is just another way of being woken.
        let _ = rustix::event::poll(&mut sources, None);
        self.signals.clear();
        !sources[0].revents().is_empty()
    }

    /// Blocks until a signal arrives or `timeout` passes.
    fn wait_for_signal(&self, timeout: &Timespec) {
        let mut sources = [PollFd::new(&self.signals.wake, PollFlags::IN)];
        // As above, `EINTR` is expected.
        let _ = rustix::event::poll(&mut sources, Some(timeout));
        self.signals.clear();
    }

    /// Collects every child that has ended, and records the command's exit if it is among them.
    /// Returns whether any descendants are left.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    if self.command == Some(pid) {
                        self.command = None;
                        self.exit = exit_of(status);
                    }
                }
                // There are children, and all of them are still running.
                Ok(None) => return true,
                // The error is `ECHILD`: there are no children.
                Err(_) => return os::has_orphans(),
            }
        }
    }

    /// Waits up to `wait` for all descendants to end, and returns whether they did.
    fn all_end_within(&mut self, wait: Duration) -> bool {
        let deadline = Instant::now() + wait;
        while self.reap() {
            let Some(remaining) = deadline.checked_duration_since(Instant::now()) else {
                return false;
            };
            let Ok(remaining) = Timespec::try_from(remaining) else {
                return false;
            };
            self.wait_for_signal(&remaining);
        }
        true
    }

    /// Sees a command that has just started through to its end, and reports both to the host.
    fn supervise(&mut self, command: Pid, on_terminal: bool) -> io::Result<()> {
        let pid = command.as_raw_pid();
        self.command = Some(command);
        // If the host is gone, the wait below finds that out.
        let _ = self.send(&Event::Started { pid });
        tracing::debug!(pid, "a command started");
        self.wait_for_command();
        // A command on a terminal leads a session of its own, and any other shares ours.
        let session = if on_terminal {
            Some(command)
        } else {
            process::getsid(None).ok()
        };
        let exit = self.clean_up(session);
        // In these cases the reaper exits without reporting an end, so that the host does not trust
        // it with another command.
        if self.command.is_some() || self.signals.told_to_end() {
            tracing::info!(
                pid,
                "a command could not be ended, or its reaper was told to end"
            );
            return Err(io::ErrorKind::Interrupted.into());
        }
        tracing::debug!(
            pid,
            exit.code,
            exit.strays,
            exit.survivors,
            "a command ended"
        );
        self.send(&Event::Ended(exit))
    }

    /// Blocks until the command's first process ends, or until the command has to be stopped.
    fn wait_for_command(&mut self) {
        while self.reap() && self.command.is_some() && !self.signals.told_to_end() {
            // During a command, the host either sends `Stop` or closes its socket. Both mean the
            // same, so the message is left for `serve` to read.
            if self.wait_for_host() {
                return;
            }
        }
    }

    /// Gives the processes that a command left in its `session` time to finish, and returns whether
    /// all its descendants have ended.
    fn let_leftovers_finish(&mut self, session: Option<Pid>) -> bool {
        let started = Instant::now();
        while !self.all_end_within(DAEMON_CHECK_INTERVAL) {
            let is_in_session = |pid| process::getsid(Some(pid)).ok() == session;
            if started.elapsed() >= LINGER
                || self.is_told_to_stop()
                || !os::descendants().into_iter().any(is_in_session)
            {
                return false;
            }
        }
        true
    }

    /// Whether the host or a signal has asked for the command to be ended now.
    fn is_told_to_stop(&self) -> bool {
        let mut sources = [PollFd::new(&self.host, PollFlags::IN)];
        let ready = rustix::event::poll(&mut sources, Some(&Timespec::default()));
        ready == Ok(1) || self.signals.told_to_end()
    }

    /// Ends whatever is left of the command, and returns its exit with the counts of leftovers.
    fn clean_up(&mut self, session: Option<Pid>) -> Exit {
        let ended_by_itself = self.command.is_none();
        if ended_by_itself && self.let_leftovers_finish(session) {
            return self.exit;
        }
        let on_demand = os::descendants().into_iter().filter(is_on_demand).count();
        let strays = self.end_descendants().saturating_sub(on_demand);
        let survivors = if self.reap() {
            os::descendants().len()
        } else {
            0
        };
        Exit {
            // The processes of a command that was stopped did not outlive it, so they are no
            // strays.
            strays: if ended_by_itself { strays } else { 0 },
            survivors,
            ..self.exit
        }
    }

    /// Asks all descendants to end, and kills those that do not. Returns how many were asked.
    pub fn end_descendants(&mut self) -> usize {
        if !self.reap() {
            return 0;
        }
        // A suspended process cannot act on `SIGTERM` until it is continued.
        let asked = signal_descendants(&[Signal::TERM, Signal::CONT]);
        // Killing takes several rounds. A dying process may still fork, and a process that keeps
        // forking and exiting can be missed by one search. The rounds are limited, because a
        // process that sudo started cannot be signalled at all, and has to be left.
        let mut wait = GRACE;
        let mut fruitless_rounds = 0;
        while !self.all_end_within(wait) && fruitless_rounds < MAX_FRUITLESS_ROUNDS {
            if signal_descendants(&[Signal::KILL]) == 0 {
                fruitless_rounds += 1;
            }
            wait = KILL_INTERVAL;
        }
        asked
    }
}

fn is_on_demand(pid: &Pid) -> bool {
    os::name_of(pid.as_raw_pid()).is_some_and(|name| ON_DEMAND_DAEMONS.contains(&name.as_str()))
}

/// Sends each of `signals` to every descendant. Returns how many received at least one of them.
fn signal_descendants(signals: &[Signal]) -> usize {
    let mut reached = 0;
    for pid in os::descendants() {
        // A process that ends at the first signal may be gone by the second.
        let mut was_reached = false;
        for signal in signals {
            was_reached |= process::kill_process(pid, *signal).is_ok();
        }
        if was_reached {
            reached += 1;
        }
    }
    reached
}

/// Converts a wait status to an exit code as a shell does, with 128 + n for signal n.
fn exit_of(status: WaitStatus) -> Exit {
    let signal = status.terminating_signal();
    let code = match (status.exit_status(), signal) {
        (Some(code), _) => code,
        (None, Some(signal)) => 128 + signal,
        (None, None) => 1,
    };
    Exit {
        code,
        signal,
        ..Exit::default()
    }
}
