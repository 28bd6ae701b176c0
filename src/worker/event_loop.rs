//! Runs one program from its source to its result.
//!
//! The program becomes an async function. The loop in this file runs promise jobs, delivers the
//! host's replies and fires timers, until that function's promise has settled and no call is
//! outstanding.

use std::path::Path;

use boa_engine::{
    Context, JsError, JsResult, JsValue, Source, builtins::promise::PromiseState, js_string,
    object::builtins::JsPromise,
};

use super::{
    builtins::{
        self,
        objects::{key, put, type_error},
        workarounds::hollow,
    },
    calls::{self, Calls},
    error_places::PROGRAM_PATH,
    errors, heap, images,
    program::{self, Program},
    rewrite_support,
    session::Session,
    snapshot::{Destination, Snapshot},
    timers::{self, Timers},
};
use crate::{
    base::{
        error::{Code, Failure, Result},
        value::MAX_DEPTH,
    },
    guest::wire::{Finished, ToGuest},
};

/// How often copying the result may itself make calls, through a getter or `toJSON`, before the
/// program fails.
const MAX_PASSES_WITH_CALLS: usize = 2;

/// Runs the program `source` to its end. `data` is JSON text for the global of that name.
pub fn run(source: String, data: Option<String>, context: &mut Context) -> Result<Finished> {
    let session = Session::of(context);
    let global = context.global_object();
    let is_global = |name: &str| global.borrow().properties().contains_key(&key(name));
    let admitted = program::admit(source, &rewrite_support::helper_names(), &is_global)?;
    let program = session.program.get_or_init(|| admitted);

    let factory = context
        .eval(Source::from_bytes(&program.script).with_path(Path::new(PROGRAM_PATH)))
        .map_err(|error| errors::rejected_script(&error, program, context))?;
    if program.allows_hollowing {
        hollow::allow(context).map_err(|error| errors::uncaught(error, context))?;
    }
    rewrite_support::fused::install_if_used(&program.script, context);
    timers::start_clock(context);

    let outcome =
        start(&factory, program, data, context).and_then(|main| finish(&main, &session, context));
    let mut snapshot = match outcome {
        Ok(Some(snapshot)) => snapshot,
        Ok(None) => return Err(deadlock_failure(context)),
        Err(error) => return Err(errors::uncaught(error, context)),
    };
    let images = images::attach(&mut snapshot.value)?;
    Ok(Finished {
        result: snapshot.value,
        images,
        returns: program.returns,
    })
}

/// Runs the program up to its first `await`, and returns the promise of its result.
///
/// `factory` is the value of the rewritten script: a function that takes the helper functions and
/// returns the program as an async function.
pub fn start(
    factory: &JsValue,
    program: &Program,
    data: Option<String>,
    context: &mut Context,
) -> JsResult<JsPromise> {
    if let Some(json) = data {
        let data = builtins::parse_json(&builtins::from_utf8(&json), context)?;
        put(&context.global_object(), js_string!("data"), data);
    }
    let factory = factory.to_object(context)?;
    let helpers = rewrite_support::helpers(&program.helpers, context);
    let main = factory.call(&JsValue::undefined(), &helpers, context)?;
    main.to_object(context)?
        .call(&JsValue::undefined(), &[], context)?
        .as_promise()
        .ok_or_else(|| type_error("the program gave no promise"))
}

/// Runs the event loop until the result is complete and every call has finished. Returns `None` if
/// that can never happen.
///
/// A rejection that nothing has handled by then fails the program.
pub fn finish(
    main: &JsPromise,
    session: &Session,
    context: &mut Context,
) -> JsResult<Option<Snapshot>> {
    let snapshot = await_result(main, session, context)?;
    // This comes before reporting a deadlock, because an ignored failure is its likeliest cause.
    if let Some(promise) = session.take_unhandled(|_| true) {
        fail_if_rejected(&JsPromise::from_object(promise.upcast())?)?;
    }
    Ok(snapshot)
}

/// Waits for `main` and for every promise inside its value, and returns a copy of that value.
/// Returns `None` if nothing is left that could settle them.
fn await_result(
    main: &JsPromise,
    session: &Session,
    context: &mut Context,
) -> JsResult<Option<Snapshot>> {
    let mut awaited = vec![main.clone()];
    let mut passes = 0;
    let mut passes_with_calls = 0;
    loop {
        context.run_jobs()?;
        if calls::settle_drained(context)? {
            continue;
        }
        fail_if_rejected(main)?;
        while awaited.last().is_some_and(is_settled) {
            awaited.pop();
        }
        if !awaited.is_empty() || !calls_are_idle(context) {
            if !handle_next_event(session, context)? {
                return Ok(None);
            }
            continue;
        }

        let snapshot = Snapshot::take(&main.clone().into(), Destination::Result, context)?;
        // A getter in the result may itself have made a call.
        let made_calls = !calls_are_idle(context);
        if snapshot.pending.is_empty() && !made_calls {
            return Ok(Some(snapshot));
        }
        // Each pass settles one level of nested promises, so the passes come to an end unless a
        // getter starts new work whenever it is read.
        passes += 1;
        if made_calls {
            passes_with_calls += 1;
        }
        if passes > MAX_DEPTH || passes_with_calls > MAX_PASSES_WITH_CALLS {
            return Err(type_error(
                "a getter or toJSON in the result starts new work each time it is read. Await the \
                 work, and return its value in a plain field",
            ));
        }
        awaited = snapshot.pending;
    }
}

fn is_settled(promise: &JsPromise) -> bool {
    promise.state() != PromiseState::Pending
}

fn fail_if_rejected(promise: &JsPromise) -> JsResult<()> {
    match promise.state() {
        PromiseState::Rejected(reason) => Err(JsError::from_opaque(reason)),
        _ => Ok(()),
    }
}

fn calls_are_idle(context: &Context) -> bool {
    Calls::of(context).borrow().is_idle()
}

/// Sends the queued calls, and then delivers the next reply or fires the next timer, whichever
/// comes first. Returns false if there will never be either.
fn handle_next_event(session: &Session, context: &mut Context) -> JsResult<bool> {
    session.flush();
    let until_timer = Timers::of(context).borrow().until_next();
    if until_timer.is_none() && !Calls::of(context).borrow().expects_reply() {
        return Ok(false);
    }
    let timer_is_first = until_timer.is_some_and(|wait| !session.has_message_within(wait));
    if timer_is_first {
        timers::fire_due(context)?;
    } else if let ToGuest::Reply { call, outcome } = session.receive() {
        calls::deliver(call, outcome, context)?;
    }
    heap::tune_collector();
    Ok(true)
}

/// Describes a program that waits for something which can never happen.
fn deadlock_failure(context: &Context) -> Failure {
    let message = if calls_are_idle(context) {
        "the program awaits a promise that nothing can settle: no call or timer is pending. Look \
         for a promise that is never resolved, or for endless recursion"
    } else {
        "the checkpoint's callback awaits something that cannot happen until the checkpoint ends, \
         so nothing was changed. Make that call inside the callback, or await it first"
    };
    Code::Exception.because(message)
}
