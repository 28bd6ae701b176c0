//! The host's side of a reaper, and of the command that it runs.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::{
    io::Errno,
    process::{Pid, Signal},
};
use serde::{Deserialize, Serialize};

use super::reaper::{Confinement, Event, Exit, Order};
use crate::{
    channel::Channel,
    error::{Code, Failure, Result},
    helper::Role,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// On top of supernova's own environment.
    pub env: Vec<(String, String)>,
    pub on_terminal: bool,
}

/// Dropping it ends its command, and then the reaper itself.
pub struct Reaper {
    channel: Channel,
    pid: Option<Pid>,
}

pub struct Process {
    pub pid: i32,
    reaper: Reaper,
}

impl Reaper {
    pub fn start(executable: &Path, confinement: &Confinement) -> io::Result<Self> {
        let (mut channel, theirs) = Channel::pair(64 * 1024)?;
        channel.queue(confinement)?;
        channel.flush(&[])?;
        let child = Role::Reaper.command(executable, theirs).spawn()?;
        let pid = child.id().and_then(|pid| Pid::from_raw(pid as i32));
        // Waiting keeps an ended reaper from lingering as a zombie.
        tokio::spawn(child.wait_with_output());
        Ok(Self { channel, pid })
    }

    pub fn is_alive(&self) -> bool {
        self.channel.is_quiet()
    }

    pub async fn run(mut self, launch: Launch, stdio: [OwnedFd; 3]) -> Result<Process> {
        let program = launch.program.clone();
        let cannot_start = |error: io::Error| match Errno::from_io_error(&error) {
            Some(Errno::NOENT) if program.contains(' ') => Code::NotFound
                .because(format!("there is no program {program:?}. With args, command is the program alone")),
            Some(Errno::NOENT) => Code::NotFound.because(format!(
                "there is no program {program:?}{}",
                if program.contains('/') { "" } else { " on PATH" }
            )),
            Some(Errno::TOOBIG) => Code::InvalidArgument
                .because("the command is too long for the system. Pass long text as `input`, or in a file"),
            _ => Failure::io(format!("run {program}"), error),
        };
        self.channel
            .queue(&Order::Run(launch))
            .and_then(|()| self.channel.flush(&stdio.each_ref().map(AsFd::as_fd)))
            .map_err(cannot_start)?;
        drop(stdio);
        match self.channel.receive().await.map_err(cannot_start)? {
            Event::Started { pid } => Ok(Process { pid, reaper: self }),
            Event::CannotStart { errno, reason } => {
                Err(cannot_start(errno.map_or_else(|| io::Error::other(reason), io::Error::from_raw_os_error)))
            }
            Event::Ended(_) => Err(Code::Internal.because("the reaper is out of step")),
        }
    }
}

impl Process {
    /// Waits until the command and all that it started have ended. `None` if the reaper was lost. Safe to cancel.
    pub async fn ended(&mut self) -> Option<Exit> {
        match self.reaper.channel.receive().await {
            Ok(Event::Ended(exit)) => Some(exit),
            _ => {
                self.kill_group();
                None
            }
        }
    }

    /// Ends the command now.
    pub async fn stop(&mut self) -> Option<Exit> {
        let _ = self.reaper.channel.queue(&Order::Stop);
        // A command can suspend its reaper.
        self.reaper
            .pid
            .filter(|_| self.reaper.is_alive())
            .inspect(|reaper| _ = rustix::process::kill_process(*reaper, Signal::CONT));
        let ended = tokio::time::timeout(Duration::from_secs(2), self.ended()).await;
        ended.inspect_err(|_| self.kill_group()).ok()?
    }

    /// The most that can be done without a reaper.
    fn kill_group(&self) {
        Pid::from_raw(self.pid).inspect(|group| _ = rustix::process::kill_process_group(*group, Signal::KILL));
    }

    pub(super) fn into_reaper(self) -> Reaper {
        self.reaper
    }
}
