//! The reaper process: runs one command at a time, and leaves nothing of it behind.

use std::{
    io::{self, Write},
    os::{
        fd::{IntoRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicBool, AtomicI32, Ordering},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    pipe::PipeFlags,
    process::{self, Pid, Signal, WaitOptions},
};
use serde::{Deserialize, Serialize};

use super::Launch;
use crate::{channel, os};

/// How long a stopped command has to tidy up, as git removes its lock files.
const GRACE: Duration = Duration::from_millis(300);
/// How long what a finished command left may take to end by itself, as `> >(tee log)` does.
const LINGER: Duration = Duration::from_millis(40);

#[derive(Default, Serialize, Deserialize)]
pub struct Confinement {
    /// `None` leaves writes open.
    pub writable: Option<Vec<PathBuf>>,
    pub no_network: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// With stdin, stdout and stderr attached.
    Run(Launch),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Started { pid: i32 },
    CannotStart { errno: Option<i32>, reason: String },
    Ended(Exit),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Exit {
    /// 128 + n for signal n.
    pub code: i32,
    pub signal: Option<i32>,
    /// Descendants that outlived the command, and were ended.
    pub strays: usize,
}

static WAKE: AtomicI32 = AtomicI32::new(-1);
static TERMINATED: AtomicBool = AtomicBool::new(false);

extern "C" fn on_signal(signal: i32) {
    TERMINATED.fetch_or(signal != libc::SIGCHLD, Ordering::Relaxed);
    // SAFETY: `write` is async-signal-safe, and the pipe stays open for the life of the process.
    unsafe { libc::write(WAKE.load(Ordering::Relaxed), [0u8].as_ptr().cast(), 1) };
}

struct Reaper {
    host: UnixStream,
    signals: OwnedFd,
    command: Option<Pid>,
    exit: Exit,
}

pub fn run_reaper(mut host: UnixStream) -> io::Result<()> {
    let (signals, wake) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
    WAKE.store(wake.into_raw_fd(), Ordering::Relaxed);
    for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: the handler only touches atomics and writes to a pipe.
        unsafe { libc::signal(signal, on_signal as *const () as usize) };
    }
    let confinement: Confinement = channel::receive(&mut host)?;
    let confined = os::adopt_orphans()
        .and_then(|()| confinement.writable.as_deref().map_or(Ok(()), os::limit_writes_to))
        .and_then(|()| if confinement.no_network { os::deny_ip_sockets() } else { Ok(()) });

    let mut reaper = Reaper { host, signals, command: None, exit: Exit::default() };
    while !TERMINATED.load(Ordering::Relaxed) {
        if !reaper.host_speaks_within(None) {
            continue;
        }
        // A `Stop` here crossed with the end of its command.
        let (Order::Run(launch), stdio) = channel::receive_with_descriptors(&reaper.host)? else { continue };
        match confined
            .as_ref()
            .map_err(|error| io::Error::other(format!("it cannot be confined: {error}")))
            .and_then(|()| spawn(&launch, stdio))
        {
            Ok(command) => reaper.supervise(command)?,
            Err(error) => {
                reaper.tell(&Event::CannotStart { errno: error.raw_os_error(), reason: error.to_string() })?
            }
        }
    }
    Ok(())
}

fn spawn(launch: &Launch, stdio: Vec<OwnedFd>) -> io::Result<Pid> {
    let [stdin, stdout, stderr] =
        <[OwnedFd; 3]>::try_from(stdio).map_err(|_| io::Error::other("its streams did not arrive"))?;
    let mut command = Command::new(&launch.program);
    command
        .args(&launch.args)
        .envs(launch.env.iter().cloned())
        .current_dir(&launch.cwd)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr);
    if launch.on_terminal {
        let take_terminal = || Ok(process::setsid().and_then(|_| process::ioctl_tiocsctty(rustix::stdio::stdin()))?);
        // SAFETY: the closure makes two system calls and allocates nothing.
        unsafe { command.pre_exec(take_terminal) };
    } else {
        // So that `kill 0` in a script does not reach the reaper.
        command.process_group(0);
    }
    Ok(Pid::from_child(&command.spawn()?))
}

impl Reaper {
    fn tell(&mut self, event: &Event) -> io::Result<()> {
        let mut frame = Vec::new();
        channel::encode(event, &mut frame)?;
        self.host.write_all(&frame)
    }

    /// Also returns at any signal. A closed socket counts as speaking.
    fn host_speaks_within(&self, wait: Option<Duration>) -> bool {
        let mut sources = [PollFd::new(&self.host, PollFlags::IN), PollFd::new(&self.signals, PollFlags::IN)];
        let _ = rustix::event::poll(&mut sources, wait.and_then(|wait| Timespec::try_from(wait).ok()).as_ref());
        let _ = rustix::io::read(&self.signals, &mut [0; 64]);
        !sources[0].revents().is_empty()
    }

    /// Collects ended children, and returns whether any are left.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if self.command.take_if(|command| *command == pid).is_some() => {
                    let signal = status.terminating_signal();
                    self.exit = Exit {
                        code: status.exit_status().or(signal.map(|signal| 128 + signal)).unwrap_or(1),
                        signal,
                        strays: 0,
                    };
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn all_end_within(&mut self, wait: Duration) -> bool {
        let deadline = Instant::now() + wait;
        while self.reap() {
            let Some(left) =
                deadline.checked_duration_since(Instant::now()).and_then(|left| Timespec::try_from(left).ok())
            else {
                return false;
            };
            let _ = rustix::event::poll(&mut [PollFd::new(&self.signals, PollFlags::IN)], Some(&left));
            let _ = rustix::io::read(&self.signals, &mut [0; 64]);
        }
        true
    }

    fn supervise(&mut self, command: Pid) -> io::Result<()> {
        self.command = Some(command);
        // If the host is gone, the wait below finds that out.
        let _ = self.tell(&Event::Started { pid: command.as_raw_pid() });
        while self.reap()
            && self.command.is_some()
            && !TERMINATED.load(Ordering::Relaxed)
            && !self.host_speaks_within(None)
        {}

        let ended_by_itself = self.command.is_none();
        let mut strays = 0;
        if !(ended_by_itself && self.all_end_within(LINGER)) {
            let signal_all = |signals: &[Signal]| {
                os::descendants()
                    .into_iter()
                    .filter(|pid| signals.iter().all(|signal| process::kill_process(*pid, *signal).is_ok()))
                    .count()
            };
            strays = signal_all(&[Signal::TERM, Signal::CONT]);
            let mut wait = GRACE;
            // A dying process may still fork. One that sudo started cannot be signalled, and is left.
            while !self.all_end_within(wait) && signal_all(&[Signal::KILL]) > 0 {
                wait = Duration::from_millis(20);
            }
            self.reap();
        }
        self.tell(&Event::Ended(Exit { strays: if ended_by_itself { strays } else { 0 }, ..self.exit }))
    }
}
