//! Writes lines to stdout without ever making the caller wait for the client to read them.
//!
//! What stdout takes at once is written by the caller, because waking another thread would be a
//! noticeable part of a short call. A thread writes the rest.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, mpsc},
    thread,
};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    base::{log::OrLog, sync::lock},
    os,
};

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

impl Output {
    /// Starts the thread, which cancels `shutdown` if a write fails. Also returns a signal that
    /// fires once the thread has ended.
    pub fn start(shutdown: CancellationToken) -> io::Result<(Self, oneshot::Receiver<()>)> {
        let (tasks, received_tasks) = mpsc::channel();
        let (set_ended, ended) = oneshot::channel();
        let output = Self {
            tasks,
            queued: Arc::default(),
        };
        let queued = output.queued.clone();
        thread::Builder::new().spawn(move || {
            let written = write_queued(&received_tasks, &queued);
            if written.or_log("write to the client").is_none() {
                shutdown.cancel();
            }
            set_ended.send(())
        })?;
        Ok((output, ended))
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
fn write_queued(tasks: &mpsc::Receiver<Task>, queued: &Mutex<usize>) -> io::Result<()> {
    while let Ok(Task::Write { line, from }) = tasks.recv() {
        let mut stdout = io::stdout().lock();
        stdout.write_all(&line.as_bytes()[from..])?;
        stdout.flush()?;
        *lock(queued) -= 1;
    }
    Ok(())
}
