//! Reads stdin on the async thread, because waking that from another would be a noticeable part of
//! a short call.
//!
//! Stdin is left in blocking mode, which other processes may share and rely on. So it is read only
//! when it has something to give.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::retry_on_intr,
};
use tokio::io::{AsyncRead, Interest, ReadBuf, unix::AsyncFd};

/// This process's stdin.
pub struct Stdin {
    /// Registering fails for a regular file or `/dev/null`, which never have to be waited for.
    readiness: io::Result<AsyncFd<io::Stdin>>,
}

impl Stdin {
    /// Registers stdin with the tokio runtime.
    pub fn open() -> Self {
        // SAFETY: the server never closes or replaces its stdin.
        let registered =
            unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) };
        Self {
            readiness: registered.map_err(io::Error::from),
        }
    }
}

/// Whether a read would return at once, with data, the end of the input or an error.
fn is_readable(stdin: &io::Stdin) -> io::Result<bool> {
    let mut descriptors = [PollFd::new(stdin, PollFlags::IN)];
    let no_wait = Timespec::default();
    Ok(retry_on_intr(|| rustix::event::poll(&mut descriptors, Some(&no_wait)))? > 0)
}

impl AsyncRead for Stdin {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let stdin = io::stdin();
        while !is_readable(&stdin)? {
            let readiness = self.readiness.as_ref().map_err(io::Error::kind)?;
            ready!(readiness.poll_read_ready(context))?.clear_ready();
        }
        let count = retry_on_intr(|| rustix::io::read(&stdin, buffer.initialize_unfilled()))?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}
