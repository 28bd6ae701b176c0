//! Sets up sockets and terminals on Linux, so that no child process inherits them by accident.

use std::{
    io::{self, IoSlice},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    fs::Mode,
    io::ReadWriteFlags,
    net::{RecvFlags, SendFlags},
    pty::{self, OpenptFlags},
};

/// The longest line, without its ending, that a terminal in line mode passes on whole.
pub const TERMINAL_LINE_BYTES: usize = 4095;

/// The flags for sending on a socket. A closed peer causes an error instead of `SIGPIPE`.
pub const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
/// The flags for receiving on a socket. Descriptors that arrive are marked close-on-exec.
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;

/// Marks a received descriptor close-on-exec, so that commands do not inherit it. On Linux,
/// [`RECEIVE_FLAGS`] has already done that.
pub fn set_close_on_exec(descriptor: OwnedFd) -> OwnedFd {
    descriptor
}

/// Enlarges a socket's buffers where that is needed. Linux's defaults are large enough.
pub fn enlarge_socket_buffers(_socket: &UnixStream) {}

/// Closes our copy of a socket that has been sent to another process.
pub fn close_sent(socket: OwnedFd) {
    drop(socket);
}

/// Writes as much of `bytes` as a blocking `output` takes at once, and returns how much that was.
/// After any error it is nothing, and an ordinary write will tell whether the error was real.
pub fn write_without_waiting(output: impl AsFd, bytes: &[u8]) -> usize {
    let at_current_offset = u64::MAX;
    let slices = [IoSlice::new(bytes)];
    rustix::io::pwritev2(output, &slices, at_current_offset, ReadWriteFlags::NOWAIT).unwrap_or(0)
}

/// Opens a pseudo-terminal, and returns our side of it and then the command's side.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = pty::openpt(flags)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let theirs = rustix::fs::open(
        pty::ptsname(&ours, Vec::new())?,
        flags.into(),
        Mode::empty(),
    )?;
    Ok((ours, theirs))
}
