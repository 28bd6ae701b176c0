//! Runs work on other threads: single jobs on a pool, and a backlog of jobs on every core.
//!
//! If the system allows no more threads (`ulimit -u`), the caller's thread does the work. Tokio's
//! blocking pool and the `ignore` crate's walker both panic in that case, which is why this module
//! exists.

use std::{
    sync::{Condvar, Mutex, PoisonError, mpsc},
    thread::{self, ThreadId},
    time::Duration,
};

use super::{
    error::{Failure, Result},
    log::OrLog,
    sync::lock,
};

/// How long a thread of the pool waits for another job before it ends. Until then the memory that
/// it has freed stays with it, and cannot be handed back to the system.
pub const KEPT_IDLE_FOR: Duration = Duration::from_secs(10);
/// The size of the stack of each thread in the pool.
const STACK_BYTES: usize = 8 << 20;
/// The most threads that work through one backlog, including the caller's.
const MAX_CORES: usize = 12;

/// A job is given a function to call once it has nothing slow left to do, which offers its thread
/// for the next job.
type Job = Box<dyn FnOnce(&dyn Fn()) + Send>;

/// The threads of the pool that wait for a job, each with the channel that it listens on.
static IDLE: Mutex<Vec<(ThreadId, mpsc::Sender<Job>)>> = Mutex::new(Vec::new());

/// Runs `job` on a thread of the pool, and does not wait for it. If no thread can be had, the job
/// runs before this returns.
pub fn start(job: impl FnOnce() + Send + 'static) {
    start_then(job, |()| {});
}

/// Like [`start`], and passes the job's result to `deliver`, which must be quick.
///
/// The thread counts as idle by then. Whoever gets the result often has another job at once, and
/// would otherwise have to create a thread for it.
pub fn start_then<T>(
    job: impl FnOnce() -> T + Send + 'static,
    deliver: impl FnOnce(T) + Send + 'static,
) {
    let idle = lock(&IDLE).pop();
    let Some(thread) = idle.map(|(_, sender)| sender).or_else(new_thread) else {
        deliver(job());
        return;
    };
    // A thread does not end while it is off the idle list, so this cannot fail.
    let _ = thread.send(Box::new(move |become_idle| {
        let result = job();
        become_idle();
        deliver(result);
    }));
}

/// Adds a thread to the pool and returns its channel, or `None` if the system refuses.
fn new_thread() -> Option<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let own_sender = sender.clone();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || run_jobs(&jobs, &own_sender))
        .or_log("start a thread, so the caller does the work")?;
    Some(sender)
}

/// Runs the jobs that arrive on this thread's channel, until it has been idle for too long.
fn run_jobs(jobs: &mpsc::Receiver<Job>, own_sender: &mpsc::Sender<Job>) {
    let own_id = thread::current().id();
    loop {
        if let Ok(job) = jobs.recv_timeout(KEPT_IDLE_FOR) {
            job(&|| lock(&IDLE).push((own_id, own_sender.clone())));
            continue;
        }
        // If this thread is no longer on the list, it has just been chosen and its job is on the
        // way, so it must not end.
        let mut idle = lock(&IDLE);
        if let Some(index) = idle.iter().position(|(id, _)| *id == own_id) {
            idle.remove(index);
            return;
        }
    }
}

/// A stack of jobs that several threads work through, and to which each job may add more.
pub struct Backlog<J> {
    state: Mutex<State<J>>,
    /// Signalled when a job is added, and when no job is running any more.
    changed: Condvar,
}

struct State<J> {
    jobs: Vec<J>,
    /// How many jobs are running.
    running: usize,
    /// How many threads wait for a job.
    waiting: usize,
    /// The first failure of any job.
    failure: Option<Failure>,
}

/// Counts a job as finished when it is dropped, so that no thread waits for ever for a job that
/// panicked.
struct RunningJob<'b, J>(&'b Backlog<J>);

impl<J: Send> Backlog<J> {
    /// Runs `jobs`, and any that they add, on every core, and waits for them all.
    ///
    /// Each thread calls `new_worker` once to get the function that runs its jobs. After the first
    /// failure no more jobs are started, and that failure is returned.
    pub fn work_through<W>(jobs: Vec<J>, new_worker: impl Fn() -> W + Sync) -> Result<()>
    where
        W: FnMut(J, &Self) -> Result<()>,
    {
        let backlog = Self {
            state: Mutex::new(State {
                jobs,
                running: 0,
                waiting: 0,
                failure: None,
            }),
            changed: Condvar::new(),
        };
        let work = || {
            let mut worker = new_worker();
            while let Some((job, _running)) = backlog.next() {
                if let Err(failure) = worker(job, &backlog) {
                    lock(&backlog.state).failure.get_or_insert(failure);
                }
            }
        };
        thread::scope(|threads| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            // This thread works too, so the jobs get done even if no other thread starts.
            for _ in 1..cores.min(MAX_CORES) {
                thread::Builder::new()
                    .spawn_scoped(threads, work)
                    .or_log("start a thread for a backlog");
            }
            work();
        });
        let failure = lock(&backlog.state).failure.take();
        failure.map_or(Ok(()), Err)
    }

    /// Adds a job for whichever thread is free next.
    pub fn add(&self, job: J) {
        let mut state = lock(&self.state);
        state.jobs.push(job);
        // Notifying costs a system call even if nobody waits.
        if state.waiting > 0 {
            self.changed.notify_one();
        }
    }

    /// Takes the next job, waiting as long as a running job may still add one. Returns `None` when
    /// all are done or one has failed.
    fn next(&self) -> Option<(J, RunningJob<'_, J>)> {
        let more_may_come = |state: &mut State<J>| state.jobs.is_empty() && state.running > 0;
        let mut state = lock(&self.state);
        state.waiting += 1;
        let waited = self.changed.wait_while(state, more_may_come);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        let job = state.jobs.pop()?;
        if state.failure.is_some() {
            return None;
        }
        state.running += 1;
        Some((job, RunningJob(self)))
    }
}

impl<J> Drop for RunningJob<'_, J> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.running -= 1;
        if state.running == 0 {
            self.0.changed.notify_all();
        }
    }
}
