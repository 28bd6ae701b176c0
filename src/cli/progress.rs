//! Shows what `supernova run` is doing while it runs: the program's log lines, and on a terminal a
//! status line.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{markers::MarkerGate, output::DIM};
use crate::{
    api::Activity,
    base::{blocking::blocking, log::OrLog, text},
    request::{Event, LogLine},
};

/// How many events can wait, which is also the most log lines that are printed in one go.
pub const MAX_QUEUED_EVENTS: usize = 64;
/// How long a program must be quiet before the status line appears.
const PROGRESS_DELAY: Duration = Duration::from_secs(1);
/// How often the status line is redrawn.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// The number of columns that is assumed if the terminal does not give its own.
const DEFAULT_WIDTH: usize = 80;
/// The control codes that move to the start of the line and erase it.
const CLEAR_LINE: &str = "\r\x1b[K";

/// Prints a program's log lines while it runs. On a terminal, it also shows what the program is
/// waiting for whenever the lines pause.
pub struct LogPrinter {
    /// This is false under `--json`, where the report has the log lines inside it.
    pub prints_logs: bool,
    /// This is set under `--dry-run`, where stdout is for the diff alone.
    pub all_to_stderr: bool,
    pub gate: MarkerGate,
    /// The printer cancels this once stdout has no reader.
    pub stdout_closed: CancellationToken,
}

impl LogPrinter {
    /// Prints the log lines among `events` until those end, or until stdout has no reader.
    pub async fn run(self, mut events: mpsc::Receiver<Event>) {
        let is_terminal = io::stderr().is_terminal();
        let activity = Activity::default();
        loop {
            let mut batch = tokio::select! {
                batch = self.next_lines(&mut events, &activity) => batch,
                never = show_progress(&activity), if is_terminal => never,
            };
            if batch.is_empty() {
                return;
            }
            for line in batch.iter_mut().filter(|line| !line.is_error) {
                line.is_error = self.all_to_stderr || self.gate.diverts(line.is_masked);
            }
            // A full pipe must not block the thread that keeps the deadline.
            let writing = blocking(move || Ok(write_log_lines(batch)));
            let Ok(written) = writing.await else {
                continue;
            };
            if matches!(&written, Err(error) if error.kind() == io::ErrorKind::BrokenPipe) {
                self.stdout_closed.cancel();
                return;
            }
            written.or_log("print a log line");
        }
    }

    /// Waits for some lines to print, and keeps `activity` up to date meanwhile. Returns no lines
    /// once the request has ended.
    async fn next_lines(
        &self,
        events: &mut mpsc::Receiver<Event>,
        activity: &Activity,
    ) -> Vec<LogLine> {
        let mut lines = Vec::new();
        let mut received = Vec::new();
        while lines.is_empty() && events.recv_many(&mut received, MAX_QUEUED_EVENTS).await > 0 {
            for event in received.drain(..) {
                match event {
                    // The report of a batch shows each program's lines under that program.
                    Event::Log(line) if self.prints_logs && line.program.is_none() => {
                        lines.push(line)
                    }
                    event => activity.follow(&event),
                }
            }
        }
        lines
    }
}

/// Writes each line to its stream, and stops at the first error on stdout.
fn write_log_lines(lines: Vec<LogLine>) -> io::Result<()> {
    for LogLine { is_error, text, .. } in lines {
        if is_error {
            // A closed stderr is no reason to stop the program.
            let _ = writeln!(io::stderr(), "{text}");
        } else {
            crate::os::Stdout.write_all((text + "\n").as_bytes())?;
        }
    }
    Ok(())
}

/// After a delay, keeps a status line on stderr. This never returns, and dropping the future erases
/// the line.
async fn show_progress<T>(activity: &Activity) -> T {
    let started = Instant::now();
    tokio::time::sleep(PROGRESS_DELAY).await;
    let line = StatusLine;
    loop {
        let seconds = started.elapsed().as_secs();
        line.draw(&format!("{seconds}s {}", activity.describe()));
        tokio::time::sleep(PROGRESS_EVERY).await;
    }
}

/// The terminal's current line, which is erased when this is dropped. Errors in writing it are
/// ignored, since it is only decoration.
struct StatusLine;

impl StatusLine {
    fn draw(&self, status: &str) {
        let width = match rustix::termios::tcgetwinsize(io::stderr()) {
            Ok(size) if size.ws_col > 0 => usize::from(size.ws_col),
            _ => DEFAULT_WIDTH,
        };
        // A line that wrapped could not be erased again.
        let status = text::shorten(status, width.saturating_sub(2));
        // `CLEAR_LINE` bypasses anstream, which would strip it under `NO_COLOR`.
        let _ = write!(io::stderr(), "{CLEAR_LINE}")
            .and_then(|()| write!(anstream::stderr(), "{DIM}{status}{DIM:#}"));
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        let _ = write!(io::stderr(), "{CLEAR_LINE}");
    }
}
