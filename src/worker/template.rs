//! Runs the template process, and turns each fork of it into a sealed worker.
//!
//! Building the engine's context is slow, so the template does it once and every fork inherits the
//! result. The template itself never runs a user's program.

use std::{
    collections::HashMap, ffi::OsString, io, os::unix::net::UnixStream, panic::AssertUnwindSafe,
    rc::Rc, time::Duration,
};

use boa_engine::{Context, JsResult, optimizer::OptimizerOptions};
use rustix::{
    event::{PollFd, PollFlags, Timespec},
    process::{self, Pid, Resource, Rlimit, Signal, WaitOptions},
};

use super::{
    builtins::{self, Zone},
    calls, console,
    crash_report::{self, STACK_BYTES},
    error_places, event_loop, heap,
    hooks::NoModules,
    prelude, results, rewrite_support,
    session::Session,
    timers, warm_up,
};
use crate::{
    base::{
        error::Code,
        log::{Loggable, OrLog},
        random,
    },
    guest::wire::{FromGuest, TemplateRequest, ToGuest, WarmUp},
    ipc::channel,
    os,
};

/// The engine's own limit on nested calls. It is a backstop for recursion that the rewritten
/// program does not check for itself.
const ENGINE_RECURSION_LIMIT: usize = 3 * rewrite_support::MAX_CALL_DEPTH;

/// How many values the engine's stack may hold.
const ENGINE_STACK_VALUES: usize = 16 << 20;

/// How many frames the engine records in an error's backtrace.
const BACKTRACE_FRAMES: usize = 16;

/// How often the template tries to reap the workers that it has killed.
const REAP_INTERVAL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

/// Forks and kills workers for the host, until the host closes the socket or dies.
///
/// `zone` is the value of the host's `TZ` variable.
pub fn run_template(host: UnixStream, zone: Option<OsString>) -> io::Result<()> {
    os::use_huge_pages(true);
    with_engine(zone, move |context| {
        let mut workers = HashMap::new();
        // Serving always ends with an error, which is normally the end of the stream.
        if let Err(error) = serve(&host, &mut workers, context) {
            tracing::debug!("the connection to the host ended: {}", error.for_log());
        }
        for worker in workers.into_values() {
            kill(worker);
        }
        // Waiting fails once there are no children left to reap.
        while process::wait(WaitOptions::empty()).is_ok() {}
    })
}

/// Makes this process a worker that has no template.
///
/// This is faster when there is only one program to run, because a fork of a template would fault
/// all its pages in a second time.
pub fn run_alone(socket: UnixStream, zone: Option<OsString>, host: Pid) -> io::Result<()> {
    with_engine(zone, move |context| {
        os::use_huge_pages(true);
        become_worker(socket, host, None, context)
    })
}

/// Builds the engine's context on a thread with a large stack, and calls `work` there. The process
/// exits once `work` is done.
fn with_engine(
    zone: Option<OsString>,
    work: impl FnOnce(&mut Context) + Send + 'static,
) -> io::Result<()> {
    let no_core_dumps = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    process::setrlimit(Resource::Core, no_core_dumps)?;
    os::prepare_seal();
    let engine = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || {
            let zone = Zone::read(zone.as_ref().and_then(|setting| setting.to_str()));
            let mut context =
                new_context(zone).map_err(|error| io::Error::other(error.to_string()))?;
            work(&mut context);
            crash_report::exit()
        })?;
    // If the thread panicked, the panic hook has already reported it.
    engine.join().unwrap_or(Ok(()))
}

/// Builds a context with every global and replaced built-in that a program can use.
fn new_context(zone: Zone) -> JsResult<Context> {
    let zone = Rc::new(zone);
    let session = Rc::new(Session::new(zone.clone()));
    let mut context = Context::builder()
        .host_hooks(session.clone())
        .job_executor(session.clone())
        .module_loader(Rc::new(NoModules))
        .build()?;
    // Fault constant-folding: Boa's optimizer turns `(true && o.f)()` into a method call.
    context.set_optimizer_options(OptimizerOptions::empty());
    context.insert_data(session);
    context.insert_data(zone);

    let limits = context.runtime_limits_mut();
    limits.set_recursion_limit(ENGINE_RECURSION_LIMIT);
    limits.set_stack_size_limit(ENGINE_STACK_VALUES);
    limits.set_backtrace_limit(BACKTRACE_FRAMES);

    builtins::install(&mut context)?;
    calls::install(&mut context);
    console::install(&mut context);
    error_places::install(&mut context)?;
    results::install(&mut context);
    rewrite_support::install(&mut context)?;
    timers::install(&mut context);
    prelude::install(&mut context);
    Ok(context)
}

/// Carries out the host's requests until reading one fails. `workers` maps the host's ID of each
/// worker to its PID.
///
/// A worker is reaped only after the host has asked to kill it, even if it exited earlier. Until
/// then its PID cannot pass to another process, which the signal would otherwise hit.
fn serve(
    host: &UnixStream,
    workers: &mut HashMap<u64, Pid>,
    context: &mut Context,
) -> io::Result<()> {
    let template = process::getpid();
    let mut killed = Vec::new();
    let mut is_warm = false;
    loop {
        killed.retain(|worker| !try_reap(*worker));
        if !killed.is_empty() && !has_request_within(host, &REAP_INTERVAL) {
            continue;
        }
        let (request, mut descriptors) = channel::receive_with_descriptors(host)?;
        match request {
            TemplateRequest::Kill { id } => {
                if let Some(worker) = workers.remove(&id) {
                    kill(worker);
                    killed.push(worker);
                }
            }
            TemplateRequest::Fork { id, warm_up } => {
                let Some(socket) = descriptors.pop() else {
                    tracing::warn!(id, "the request for a worker came without a socket");
                    continue;
                };
                // The engine builds some things on first use. Warming up the template builds them
                // once, and not in every worker.
                if warm_up.is_some() && !is_warm {
                    is_warm = true;
                    warm_up::run(WarmUp::Brief, context);
                }
                if let Some(worker) = fork_worker(socket.into(), template, warm_up, context) {
                    workers.insert(id, worker);
                }
            }
        }
    }
}

fn kill(worker: Pid) {
    process::kill_process(worker, Signal::KILL).or_log("kill a worker");
}

/// Reaps `worker` if it has exited. Returns false if it must be tried again later.
fn try_reap(worker: Pid) -> bool {
    let status = process::waitpid(Some(worker), WaitOptions::NOHANG);
    !matches!(status, Ok(None))
}

fn has_request_within(host: &UnixStream, timeout: &Timespec) -> bool {
    rustix::event::poll(&mut [PollFd::new(host, PollFlags::IN)], Some(timeout)) == Ok(1)
}

/// Forks a worker that talks to the host on `socket`. This function returns only in the template.
///
/// If the fork fails, the host finds out because the socket is closed.
fn fork_worker(
    socket: UnixStream,
    template: Pid,
    warm_up: Option<WarmUp>,
    context: &mut Context,
) -> Option<Pid> {
    // SAFETY: the only other thread waits in `join` and holds no lock, so the child may
    // go on using the allocator and everything else.
    match unsafe { libc::fork() } {
        0 => become_worker(socket, template, warm_up, context),
        ..0 => {
            tracing::warn!(
                "cannot fork a worker: {}",
                io::Error::last_os_error().for_log()
            );
            None
        }
        worker => Pid::from_raw(worker),
    }
}

/// Seals this process, waits for a program, runs it, and sends the outcome to the host.
fn become_worker(
    socket: UnixStream,
    parent: Pid,
    warm_up: Option<WarmUp>,
    context: &mut Context,
) -> ! {
    let session = Session::of(context);
    if let Err(error) = seal(socket, parent, &session) {
        tracing::warn!("cannot seal the worker: {}", error.for_log());
        let failure = Code::Internal.because(format!("cannot seal the worker: {error}"));
        crash_report::fail_and_exit(failure);
    }
    session.send(&FromGuest::Ready);

    // Warming up would only delay a program that has already arrived.
    if let Some(warm_up) = warm_up
        && !session.has_message_within(Duration::ZERO)
    {
        warm_up::run(warm_up, context);
    }

    let ToGuest::Start {
        source,
        data,
        root,
        heap_mb,
    } = session.receive()
    else {
        crash_report::exit()
    };
    session.root.replace(root);
    crash_report::prepare(heap_mb);
    heap::limit(heap_mb);
    // The panic hook reports a panic and exits, so there is no error to handle here, and nothing is
    // used after an unwind.
    let _ = std::panic::catch_unwind(AssertUnwindSafe(|| {
        let outcome = match event_loop::run(source, data, context) {
            Ok(finished) => FromGuest::Finished(finished),
            Err(failure) => FromGuest::Failed(failure),
        };
        session.send(&outcome);
    }));
    // Tearing a process down takes time. Waiting to be killed lets the host choose when that
    // happens.
    session.receive();
    crash_report::exit()
}

/// Connects `session` to the host, and takes away this process's access to everything else.
fn seal(socket: UnixStream, parent: Pid, session: &Session) -> io::Result<()> {
    session.connect(crash_report::isolate(socket)?);
    // Every fork inherits the generator behind `Math.random`, so each needs its own seed.
    fastrand::seed(random::number());
    os::die_with_parent(parent)?;
    os::seal_worker()
}
