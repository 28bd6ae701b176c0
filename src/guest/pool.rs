//! Starts workers, and keeps a few spare ones ready so that a program need not wait for a fork.

use std::{
    collections::VecDeque,
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    path::PathBuf,
    sync::{Arc, Mutex, atomic::Ordering},
    time::{Duration, Instant},
};

use tokio::sync::Semaphore;

use super::{
    conversation::{Guest, Parent, Template},
    wire::{FromGuest, TemplateRequest, ToGuest, WarmUp},
};
use crate::{
    base::{
        BUILD,
        error::{Result, fail},
        log::{Loggable, OrLog},
        sync::lock,
    },
    ipc::{
        channel::Channel,
        role::{PreforkedWorker, Role},
    },
};

/// How many idle workers to keep. This is enough that programs which arrive back to back do not
/// wait for a worker to be forked and warmed up.
const SPARES: usize = 3;

/// A shorter gap between two programs means that they arrive back to back. This is longer than a
/// client takes to send its next request, if it has one ready.
const MIN_PAUSE: Duration = Duration::from_millis(5);

/// How long replacing a finished worker is put off, so that the program's report leaves first.
const REPLACEMENT_DELAY: Duration = Duration::from_micros(500);

/// How many workers a program is offered to before it fails.
const MAX_START_ATTEMPTS: usize = 5;

/// The pool of workers.
pub struct GuestPool {
    /// The executable that the template is started from.
    executable: PathBuf,
    /// The most memory that one program may use, in megabytes.
    heap_mb: usize,
    /// Limits how many programs run at once.
    permits: Arc<Semaphore>,
    /// The template, which is started on first use and again after it has failed.
    template: Mutex<Option<Arc<Template>>>,
    /// The idle workers, oldest first.
    spares: Mutex<VecDeque<Guest>>,
    pace: Mutex<Pace>,
}

/// Tracks whether programs are arriving back to back.
#[derive(Default)]
struct Pace {
    last_end: Option<Instant>,
    /// Whether the latest program started less than [`MIN_PAUSE`] after another one ended.
    is_busy: bool,
}

impl Pace {
    fn note_start(&mut self) {
        self.is_busy = self.last_end.is_some_and(|end| end.elapsed() < MIN_PAUSE);
    }

    /// Records that a program has ended, and returns whether the latest one began without a pause.
    fn note_end(&mut self) -> bool {
        self.last_end = Some(Instant::now());
        self.is_busy
    }
}

impl GuestPool {
    /// Creates a pool that runs up to `at_once` programs at a time. No process is started yet.
    pub fn new(executable: PathBuf, heap_mb: usize, at_once: usize) -> Self {
        Self {
            executable,
            heap_mb,
            permits: Arc::new(Semaphore::new(at_once)),
            template: Mutex::default(),
            spares: Mutex::default(),
            pace: Mutex::default(),
        }
    }

    /// Adds the worker that the host forked at its own start, which then gets the first program.
    pub fn adopt(&self, worker: PreforkedWorker) {
        let channel = Channel::over(worker.socket, self.max_frame_bytes());
        if let Some(channel) = channel.or_log("use the preforked worker") {
            lock(&self.spares).push_back(Guest::new(channel, Parent::Host(worker.pid)));
        }
    }

    /// Makes sure that one worker is ready, for a program that is about to arrive.
    pub fn prepare(&self) {
        self.fill_spares(1, None);
    }

    /// Forks workers until `count` are idle. A failure is only logged, because the next program
    /// will meet it again and can report it.
    fn fill_spares(&self, count: usize, warm_up: Option<WarmUp>) {
        let mut spares = lock(&self.spares);
        while spares.len() < count {
            let Some(guest) = self.fork(warm_up).or_log("start a spare worker") else {
                return;
            };
            spares.push_back(guest);
        }
    }

    /// Kills a worker whose program has finished, and refills the pool, both in the background.
    ///
    /// That work costs as much as a short program, so it waits until the program's report has been
    /// sent, unless the next program is likely to follow at once.
    pub fn replace_soon(self: &Arc<Self>, mut finished: Option<Guest>) {
        if let Some(guest) = &mut finished {
            // Another program may start right away.
            guest.permit = None;
        }
        let guests = Arc::downgrade(self);
        let is_busy = lock(&self.pace).note_end();
        tokio::spawn(async move {
            if !is_busy {
                tokio::time::sleep(REPLACEMENT_DELAY).await;
            }
            drop(finished);
            let warm_up = if is_busy { WarmUp::Brief } else { WarmUp::Full };
            if let Some(guests) = guests.upgrade() {
                guests.fill_spares(SPARES, Some(warm_up));
            }
        });
    }

    /// Waits until another program may run, and then gives `source` to a worker.
    ///
    /// `data` is JSON text, and `root` is the path of the workspace.
    pub async fn start(&self, source: &str, data: Option<&str>, root: String) -> Result<Guest> {
        lock(&self.pace).note_start();
        // Acquiring fails only if the semaphore is closed, which it never is.
        let permit = self.permits.clone().acquire_owned().await.ok();
        let start = ToGuest::Start {
            source: source.into(),
            data: data.map(Into::into),
            root,
            heap_mb: self.heap_mb,
        };
        // A worker may have been killed while it was idle. Trying another is safe, because a
        // program can do nothing until the host serves its calls.
        let mut attempt = 1;
        loop {
            let error = match self.send_to_next_worker(&start).await {
                Ok(mut guest) => {
                    guest.permit = permit;
                    return Ok(guest);
                }
                Err(error) => error,
            };
            tracing::warn!(
                attempt,
                "cannot give a program to a worker: {}",
                error.for_log()
            );
            if attempt == MAX_START_ATTEMPTS {
                let executable = self.executable.display();
                fail!(
                    Internal,
                    "cannot start a worker from {executable}: {error}. It must be the same \
                     build as this one, supernova {BUILD}, which `--version` shows. Also check \
                     that the limit on processes (ulimit -u) leaves room"
                );
            }
            attempt += 1;
        }
    }

    /// Takes a spare worker or forks a new one, sends it `start`, and waits until it is ready.
    async fn send_to_next_worker(&self, start: &ToGuest) -> io::Result<Guest> {
        let spare = lock(&self.spares).pop_front();
        let mut guest = match spare {
            Some(guest) => guest,
            None => self.fork(None)?,
        };
        guest.channel.queue(start)?;
        // If sending fails, the worker may still have said why it ended.
        let sent = guest.channel.flush(&[]);
        // A worker's first message is `Ready`, or `Failed` if it could not seal itself. It takes
        // the program only after that.
        if let FromGuest::Failed(failure) = guest.channel.receive().await? {
            return Err(io::Error::other(failure.message));
        }
        sent.map(|()| guest)
    }

    /// Asks the template for a new worker, without waiting for the worker to be ready.
    fn fork(&self, warm_up: Option<WarmUp>) -> io::Result<Guest> {
        let (channel, worker_socket) = Channel::pair(self.max_frame_bytes())?;
        // The template is put back only if it takes the request. Otherwise the next call starts a
        // new one.
        let mut current = lock(&self.template);
        let template = match current.take() {
            Some(template) => template,
            None => self.start_template()?,
        };
        let id = template.next_id.fetch_add(1, Ordering::Relaxed);
        template.send(
            &TemplateRequest::Fork { id, warm_up },
            &[worker_socket.as_fd()],
        )?;
        crate::os::close_sent(worker_socket);
        *current = Some(template.clone());
        Ok(Guest::new(channel, Parent::Template { template, id }))
    }

    /// Starts the template. It gets no environment, so the time zone is passed as an argument.
    fn start_template(&self) -> io::Result<Arc<Template>> {
        let (host_socket, template_socket) = UnixStream::pair()?;
        Role::Template
            .command(&self.executable, template_socket.into())
            .env_clear()
            .args(std::env::var_os("TZ"))
            .spawn()?;
        tracing::debug!(executable = %self.executable.display(), "started the template");
        Template::new(host_socket)
    }

    /// Returns the size of the largest message that is accepted from a worker, which is the size of
    /// its heap.
    fn max_frame_bytes(&self) -> usize {
        self.heap_mb.saturating_mul(1 << 20)
    }
}
