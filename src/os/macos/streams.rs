//! Sockets and terminals. macOS cannot make either close on exec in the call that opens it.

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

/// Rust programs ignore SIGPIPE from their start.
pub const SEND_FLAGS: SendFlags = SendFlags::empty();
pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

pub fn kept_from_commands(descriptor: OwnedFd) -> OwnedFd {
    let _ = rustix::io::fcntl_setfd(&descriptor, FdFlags::CLOEXEC);
    descriptor
}

/// The usual 8 KiB would leave no room for a message with descriptors behind one that has not been read.
pub fn widen(socket: &UnixStream) {
    const BYTES: usize = 256 * 1024;
    let _ = sockopt::set_socket_send_buffer_size(socket, BYTES);
    let _ = sockopt::set_socket_recv_buffer_size(socket, BYTES);
}

/// A socket that is closed while it is on its way may arrive dead. Needs a tokio runtime.
pub fn close_sent(socket: OwnedFd) {
    tokio::spawn(async move {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        drop(socket);
    });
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
