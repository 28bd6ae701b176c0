//! Lets tests interrupt a commit at each step that touches the disk. Release builds have none of it.

use std::io;

/// `SUPERNOVA_FAULT` is `kill:N` to die at the Nth step, `fail:N` to fail it, or `full:N` to fail all from it on.
#[cfg(debug_assertions)]
pub fn step() -> io::Result<()> {
    use std::sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    };
    static PLAN: LazyLock<Option<(String, usize)>> = LazyLock::new(|| {
        let plan = std::env::var("SUPERNOVA_FAULT").ok()?;
        plan.split_once(':').and_then(|(kind, step)| Some((kind.to_owned(), step.parse().ok()?)))
    });
    static STEPS: AtomicUsize = AtomicUsize::new(1);
    let Some((kind, at)) = &*PLAN else { return Ok(()) };
    let step = STEPS.fetch_add(1, Ordering::Relaxed);
    if step == *at || (step > *at && kind == "full") {
        eprintln!("fault injected");
        if kind == "kill" {
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)?;
        }
        return Err(rustix::io::Errno::NOSPC.into());
    }
    Ok(())
}

#[cfg(not(debug_assertions))]
pub fn step() -> io::Result<()> {
    Ok(())
}
