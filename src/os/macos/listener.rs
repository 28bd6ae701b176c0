//! macOS pauses no system calls for a program without an entitlement, so there is never a listener.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::io::Errno;

use crate::os::attempt::{Attempt, Pauses};

pub struct Listener(OwnedFd);

pub enum Paused {}

pub fn obstacle_to_watching() -> Option<String> {
    Some("macOS cannot pause a system call".into())
}

pub fn pause_calls(_: Pauses) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Listener {
    pub fn new(socket: OwnedFd) -> Self {
        Self(socket)
    }

    pub fn has_more_within(&self, _: Duration) -> bool {
        false
    }

    pub fn receive(&self) -> Option<Paused> {
        None
    }

    pub fn answer(&self, paused: &Paused, _: Option<Errno>) -> io::Result<()> {
        match *paused {}
    }

    pub fn attempt(&mut self, paused: &Paused) -> Attempt {
        match *paused {}
    }
}

impl Paused {
    pub fn program(&self) -> String {
        match *self {}
    }

    pub fn read_link(&self, _: &Path) -> Option<PathBuf> {
        match *self {}
    }
}
