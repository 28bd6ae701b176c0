//! Signals as something that a reaper can wait for beside its sockets.

use std::{
    io,
    os::unix::net::UnixStream,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use signal_hook::{
    consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    flag,
    low_level::pipe,
};

pub struct Signals {
    /// Readable once any has arrived.
    pub wake: UnixStream,
    told_to_end: Arc<AtomicBool>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let ((wake, sender), told_to_end) = (UnixStream::pair()?, Arc::<AtomicBool>::default());
        wake.set_nonblocking(true)?;
        for signal in [SIGTERM, SIGINT, SIGHUP, SIGQUIT] {
            flag::register(signal, told_to_end.clone())?;
            pipe::register(signal, sender.try_clone()?)?;
        }
        pipe::register(SIGCHLD, sender)?;
        Ok(Self { wake, told_to_end })
    }

    pub fn clear(&self) {
        let _ = rustix::io::read(&self.wake, &mut [0; 64]);
    }

    pub fn told_to_end(&self) -> bool {
        self.told_to_end.load(Ordering::Relaxed)
    }
}
