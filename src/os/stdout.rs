//! Writes to stdout, whether or not a process that shares it has made it non-blocking.

use std::io::{self, Write};

use rustix::{
    event::{PollFd, PollFlags},
    io::Errno,
};

/// This process's stdout, without a buffer. A write waits until there is room for some of it.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stdout = io::stdout();
        loop {
            match rustix::io::write(&stdout, bytes) {
                Err(Errno::AGAIN) => {
                    rustix::event::poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)?;
                }
                written => return Ok(written?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
