//! Sets up sockets and terminals on macOS, so that no child process inherits them by accident.
//!
//! macOS cannot mark a received descriptor or a new terminal as close-on-exec in the call that
//! makes it, so that is a separate step.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use rustix::{
    fs::{Mode, OFlags},
    io::FdFlags,
    net::{RecvFlags, SendFlags, sockopt},
    pty::{self, OpenptFlags},
};

/// The longest line, without its ending, that a terminal in line mode passes on whole.
pub const TERMINAL_LINE_BYTES: usize = 1023;

/// The flags for sending on a socket. None is needed to prevent `SIGPIPE`, because Rust programs
/// ignore that signal from their start.
pub const SEND_FLAGS: SendFlags = SendFlags::empty();
/// The flags for receiving on a socket.
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

/// Marks a descriptor close-on-exec, so that commands do not inherit it.
pub fn set_close_on_exec(descriptor: OwnedFd) -> OwnedFd {
    // This fails only for a descriptor that is not open.
    let _ = rustix::io::fcntl_setfd(&descriptor, FdFlags::CLOEXEC);
    descriptor
}

/// Enlarges a socket's buffers. The default of 8 KiB would leave no room for a message with
/// descriptors behind an earlier message that has not been read yet.
pub fn enlarge_socket_buffers(socket: &UnixStream) {
    const BYTES: usize = 256 * 1024;
    // If either call fails, the socket keeps its default size.
    let _ = sockopt::set_socket_send_buffer_size(socket, BYTES);
    let _ = sockopt::set_socket_recv_buffer_size(socket, BYTES);
}

/// Closes our copy of a socket that has been sent to another process. Needs a tokio runtime.
///
/// The close is delayed, because a socket that is closed while in transit may arrive unusable.
pub fn close_sent(socket: OwnedFd) {
    tokio::spawn(async move {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        drop(socket);
    });
}

/// Would write what a blocking `output` takes at once. macOS has no such call, so that is nothing.
pub fn write_without_waiting(_output: impl std::os::fd::AsFd, _bytes: &[u8]) -> usize {
    0
}

/// Opens a pseudo-terminal, and returns our side of it and then the command's side.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = set_close_on_exec(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    Ok((ours, theirs))
}
