//! Sockets and terminals. macOS cannot make either close on exec in the call that opens it.

use std::{io, os::fd::OwnedFd};

use rustix::{
    fs::{Mode, OFlags},
    io::FdFlags,
    net::{RecvFlags, SendFlags},
    pty::{self, OpenptFlags},
};

/// Rust programs ignore SIGPIPE from their start.
pub const SEND_FLAGS: SendFlags = SendFlags::empty();
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

pub fn kept_from_commands(descriptor: OwnedFd) -> OwnedFd {
    let _ = rustix::io::fcntl_setfd(&descriptor, FdFlags::CLOEXEC);
    descriptor
}

/// Our side of a new terminal, and the command's.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = kept_from_commands(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    Ok((ours, theirs))
}
