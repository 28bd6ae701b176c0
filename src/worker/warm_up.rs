//! Runs a throwaway program in a worker that is waiting for a real one.
//!
//! A fork has to fault in each page of code that it runs, and copy each page that it writes. That
//! is most of a short program's time, unless another program has just gone the same way.

use boa_engine::{Context, JsResult, Source};

use super::{
    calls::{self, Calls},
    event_loop,
    program::{self, Program},
    rewrite_support,
    session::Session,
};
use crate::{
    base::{log::OrLog, value::Value},
    guest::wire::{Finished, FromGuest, ToGuest, WarmUp},
    ipc::channel,
};

/// The throwaway program for [`WarmUp::Brief`].
const BRIEF: &str = r#"return await read(["a.txt", "b.txt"])"#;

/// The throwaway program for [`WarmUp::Full`].
const FULL: &str = r#"
    const names = ["a", "b"].map(name => `${name}.txt`), counts = {};
    const [texts] = await Promise.all([read(names)]);
    for (const [index, text] of texts.entries())
        if (/\w+\.txt/.test(text)) counts[index + "a"] = text.trim().split("\n").length;
    return {counts, error: new Error("").message,
        kept: texts.filter(text => text.includes("a")).join(), json: JSON.stringify(counts)}"#;

/// How much memory is made ready for each of the allocator's small sizes.
const SPARE_BYTES_PER_SIZE: usize = 8192;

/// Runs the program for `kind`. Only the work matters, so a failure costs nothing but speed.
pub fn run(kind: WarmUp, context: &mut Context) {
    let source = match kind {
        WarmUp::Brief => BRIEF,
        WarmUp::Full => FULL,
    };
    let admitted = program::admit(source.into(), &rewrite_support::helper_names(), &|_| true);
    if let Some(program) = admitted.or_log("parse the warm-up program")
        && let Err(error) = run_without_host(&program, context)
    {
        tracing::warn!("the warm-up program failed: {error}");
    }
    // The real program must find no trace of this one.
    Session::of(context).discard_queued();
    Calls::of(context).take();
    if matches!(kind, WarmUp::Full) {
        map_spare_memory();
    }
}

/// Leaves the allocator with free memory that has been faulted in. What the throwaway program took
/// is not free again before the garbage is collected.
fn map_spare_memory() {
    let sizes = (4..14).flat_map(|power| [4, 5, 6, 7].map(|quarters| (quarters << power) / 4));
    for size in sizes {
        let count = SPARE_BYTES_PER_SIZE.div_ceil(size);
        let blocks: Vec<_> = (0..count).map(|_| vec![1u8; size]).collect();
        std::hint::black_box(blocks);
    }
}

/// Runs a `program` that makes one call before it first waits, and answers that call here.
fn run_without_host(program: &Program, context: &mut Context) -> JsResult<()> {
    let session = Session::of(context);
    let factory = context.eval(Source::from_bytes(&program.script))?;
    let main = event_loop::start(&factory, program, None, context)?;
    if let Some(ToGuest::Reply { call, outcome }) = made_up_reply() {
        calls::deliver(call, outcome, context)?;
        if let Some(snapshot) = event_loop::finish(&main, &session, context)? {
            session.queue(&FromGuest::Finished(Finished {
                result: snapshot.value,
                images: Vec::new(),
                returns: true,
            }));
        }
    }
    Ok(())
}

/// Returns a reply to the first call. It is encoded and decoded, as a real one would be.
fn made_up_reply() -> Option<ToGuest> {
    let reply = ToGuest::Reply {
        call: 0,
        outcome: Ok(Value::list(["a.txt: 1\n", "b.txt: 2\n"])),
    };
    let mut frame = Vec::new();
    channel::encode(&reply, &mut frame).or_log("encode the warm-up's reply")?;
    channel::receive(&mut frame.as_slice()).or_log("decode the warm-up's reply")
}
