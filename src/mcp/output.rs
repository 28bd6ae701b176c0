//! Writes lines to stdout without ever making the caller wait for the client to read them.
//!
//! What stdout takes at once is written by the caller, because waking another thread would be a
//! noticeable part of a short call. A thread writes the rest.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    base::{log::OrLog, sync::lock},
    os,
};

/// How long a client may take nothing of the last replies before it is given up on.
const STALL_LIMIT: Duration = Duration::from_millis(500);
/// The thread writes this much at a time, so that a slow client can be told from a stalled one.
const PIECE_BYTES: usize = 16 << 10;

/// What the thread is asked to do.
enum Task {
    /// Write the `line` from the offset `from` onwards.
    Write { line: String, from: usize },
    /// Stop. Closing the channel would not do, because the task that reads stdin has a sender too
    /// and may wait for ever.
    End,
}

/// This process's stdout. Clones share it, and their lines are never mixed.
#[derive(Clone)]
pub struct Output {
    tasks: mpsc::Sender<Task>,
    /// How many lines the thread has yet to finish.
    queued: Arc<Mutex<usize>>,
}

/// Hears of each piece that the thread writes, and of the thread's end.
pub struct Written(watch::Receiver<()>);

impl Written {
    /// Waits for the thread to end. Returns false if the client stops reading before that, since it
    /// must not keep the server alive by doing so.
    pub async fn finish(mut self) -> bool {
        loop {
            match tokio::time::timeout(STALL_LIMIT, self.0.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_ended)) => return true,
                Err(_stalled) => return false,
            }
        }
    }
}

impl Output {
    /// Starts the thread, which cancels `shutdown` if a write fails.
    pub fn start(shutdown: CancellationToken) -> io::Result<(Self, Written)> {
        let (tasks, received_tasks) = mpsc::channel();
        let (progress, written) = watch::channel(());
        let output = Self {
            tasks,
            queued: Arc::default(),
        };
        let queued = output.queued.clone();
        thread::Builder::new().spawn(move || {
            let written = write_queued(&received_tasks, &queued, &progress);
            if written.or_log("write to the client").is_none() {
                shutdown.cancel();
            }
        })?;
        Ok((output, Written(written)))
    }

    /// Writes or queues `line` and a line ending. This fails only if the thread has ended.
    pub fn write(&self, mut line: String) -> io::Result<()> {
        line.push('\n');
        let mut queued = lock(&self.queued);
        let mut from = 0;
        if *queued == 0 {
            from = os::write_without_waiting(io::stdout(), line.as_bytes());
        }
        if from == line.len() {
            return Ok(());
        }
        *queued += 1;
        let sent = self.tasks.send(Task::Write { line, from });
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Has the thread end once it has written what is queued.
    pub fn end(&self) {
        // It may have ended already, after an error.
        let _ = self.tasks.send(Task::End);
    }
}

/// Writes lines until [`Task::End`] comes or a write fails.
fn write_queued(
    tasks: &mpsc::Receiver<Task>,
    queued: &Mutex<usize>,
    progress: &watch::Sender<()>,
) -> io::Result<()> {
    while let Ok(Task::Write { line, from }) = tasks.recv() {
        for piece in line.as_bytes()[from..].chunks(PIECE_BYTES) {
            os::Stdout.write_all(piece)?;
            progress.send_replace(());
        }
        *lock(queued) -= 1;
    }
    Ok(())
}
