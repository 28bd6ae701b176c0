//! Gives the tracker process one interface to both methods, watching and scanning.

use std::{fs::File, path::Path, time::Duration};

use rustix::io::Errno;

use super::{
    backup::BackupWriter,
    method::Method,
    request::{TrackRequest, Tracked},
    scan::Scan,
    unfinished::hold_off_recovery,
    watch::Watch,
};
use crate::{
    base::error::{Code, Result},
    os::{Attempt, Paused},
    workspace::paths::real_for_call,
};

/// Follows one command, from before it starts until all its processes have ended.
pub struct Tracker {
    follower: Follower,
    /// Keeps recovery from the command's record until the step is finished.
    _record_lock: Option<File>,
}

enum Follower {
    /// The tracker is told of each system call before the call is made.
    Watch(Box<Watch>),
    /// The tracker has listed the workspace, and does so again when the command ends.
    Scan(Box<Scan>),
}

impl Tracker {
    /// Prepares to follow a command. After an error, the command must not run.
    ///
    /// `may_mount` says whether the command can change its own mounts. A scan gives up once
    /// `is_wanted` returns false.
    pub fn begin(
        method: Method,
        mut request: TrackRequest,
        may_mount: bool,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let record_lock = hold_off_recovery(&mut request);
        let follower = match method {
            Method::Watch => Follower::Watch(Watch::new(request, may_mount).into()),
            Method::Scan => Follower::Scan(Scan::begin(request, is_wanted)?.into()),
        };
        Ok(Self {
            follower,
            _record_lock: record_lock,
        })
    }

    /// Keeps what a paused system call may destroy, or returns the error with which the call is to
    /// fail. `host_is_gone` says whether the process that asked for the command has ended.
    pub fn admit(
        &mut self,
        attempt: &Attempt,
        paused: &Paused,
        host_is_gone: &dyn Fn() -> bool,
    ) -> Result<(), Errno> {
        let backups = self.backups();
        let mut paths = attempt
            .changed_paths()
            .filter_map(|given| real_for_call(given, paused));
        if paths.any(|path| backups.request.is_too_deep(path)) {
            if backups.request.is_irreversible {
                let loss = "it changed a path that is too long to be tracked";
                backups.tracked.loss.get_or_insert(loss.into());
                return Ok(());
            }
            // The command may go on, since configure scripts try how deep folders can be nested.
            backups.tracked.has_too_deep_refusal = true;
            return Err(Errno::NAMETOOLONG);
        }
        match &mut self.follower {
            Follower::Watch(watch) => watch.admit(attempt, paused, host_is_gone),
            Follower::Scan(_) => Ok(()),
        }
    }

    /// Returns the name by which a message calls `path`.
    pub fn name(&mut self, path: &Path) -> String {
        self.backups().request.name(path)
    }

    /// Fails the command for this `reason`, and has all its changes put back. That is for a git
    /// which has been refused a file, and would leave the work tree half changed.
    pub fn stop(&mut self, reason: String) {
        let tracked = &mut self.backups().tracked;
        tracked.must_be_put_back = true;
        tracked
            .refusal
            .get_or_insert(Code::CommandFailed.because(reason));
        if let Follower::Watch(watch) = &mut self.follower {
            watch.stop();
        }
    }

    fn backups(&mut self) -> &mut BackupWriter {
        match &mut self.follower {
            Follower::Watch(watch) => watch.backups(),
            Follower::Scan(scan) => scan.backups(),
        }
    }

    /// Does the work that is due between system calls, until `is_needed_elsewhere` returns true.
    /// Returns how soon to call this again, or `None` if no work is waiting.
    pub fn tick(&mut self, is_needed_elsewhere: &dyn Fn() -> bool) -> Option<Duration> {
        match &mut self.follower {
            Follower::Watch(watch) => watch.settle_due(is_needed_elsewhere),
            Follower::Scan(_) => None,
        }
    }

    /// Finds what the command changed, and ends its step.
    pub fn finish(self) -> Tracked {
        match self.follower {
            Follower::Watch(watch) => watch.finish(),
            Follower::Scan(scan) => scan.finish(),
        }
    }
}
