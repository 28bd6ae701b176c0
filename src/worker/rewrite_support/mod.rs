//! The helper functions that a rewritten program calls while it runs.
//!
//! `program` rewrites source so that it calls functions whose names start with `$sn`. [`HELPERS`]
//! maps each name to its implementation, and `event_loop` passes the functions to the script as
//! arguments, so they are not globals. `iteration` and `fused` serve loops and array patterns, and
//! `members` serves operations on properties.
//!
//! This folder also replaces the built-ins that must know about the rewrite or the fork.
//! `dynamic_code` rewrites the code given to `eval` and `Function`, `source_text` hides the rewrite
//! from a function's `toString`, and `Math.random` gets a seed for each worker.

mod dynamic_code;
pub mod fused;
mod iteration;
mod members;
mod source_text;

use std::rc::Rc;

use boa_engine::{
    Context, JsArgs, JsResult, JsValue, NativeFunction, native_function::NativeFunctionPointer,
};

use super::{
    builtins::{
        self,
        objects::{add_fast_path, function, range_error, state, type_error},
        workarounds::numbers,
    },
    error_places, errors, prelude,
    program::NULLISH,
};

/// How deeply calls may nest before a `RangeError` is thrown. This is about what Node allows.
pub const MAX_CALL_DEPTH: usize = 10_000;

/// The name under which rewritten code calls each helper, and the helper's implementation.
const HELPERS: [(&str, NativeFunctionPointer); 24] = [
    ("$snAdd", builtins::add),
    ("$snHold", members::hold),
    ("$snKey", members::held_key),
    ("$snHeld", members::held_value),
    ("$snRemove", members::remove),
    ("$snSettled", members::settle),
    ("$snDefine", members::define_field),
    ("$snNullish", |_, _, _| Err(type_error(NULLISH))),
    ("$snIterable", iteration::check_iterable),
    ("$snFirst", iteration::first_items),
    ("$snOpen", iteration::open),
    ("$snKeys", iteration::open_keys),
    ("$snStep", iteration::step),
    ("$snClose", iteration::close),
    ("$snOpenAsync", prelude::open_async_cursor),
    ("$snThrown", on_throw),
    ("$snCaught", on_catch),
    ("$snDeep", check_depth),
    ("$snNumeric", |_, args, context| {
        Ok(args.get_or_undefined(0).to_numeric(context)?.into())
    }),
    ("$snOperand", |_, args, _| {
        Ok(numbers::operand(args.get_or_undefined(0)))
    }),
    ("$snExponent", |_, args, _| {
        Ok(numbers::exponent(args.get_or_undefined(0)))
    }),
    ("$snClass", source_text::note_class),
    ("$snPredicate", builtins::describe_predicate),
    ("$snCode", dynamic_code::rewrite_for_eval),
];

/// The function objects of [`HELPERS`], in the same order.
struct Helpers(Vec<JsValue>);

/// Creates the helper functions, and replaces the built-ins that this folder is responsible for.
pub fn install(context: &mut Context) -> JsResult<()> {
    let functions = HELPERS
        .map(|(name, body)| function(name, 0, NativeFunction::from_fn_ptr(body), context).into());
    dynamic_code::install(
        helper_names().into_iter().zip(functions.clone()).collect(),
        context,
    );
    context.insert_data(Rc::new(Helpers(functions.into())));
    members::install(context);
    iteration::install(context)?;
    // Every fork would repeat the same numbers from Boa's generator. Each worker can seed
    // `fastrand` again, so that is used instead.
    add_fast_path(
        &context.intrinsics().objects().math(),
        "random",
        |_, _, _| Ok(Some(fastrand::f64().into())),
        context,
    )?;
    source_text::install(context)
}

/// Returns the names of all the helpers.
pub fn helper_names() -> Vec<&'static str> {
    HELPERS.iter().map(|(name, _)| *name).collect()
}

/// Returns the helper functions with these `names`, which are the arguments for a rewritten script.
pub fn helpers(names: &[&str], context: &Context) -> Vec<JsValue> {
    let all = state::<Helpers>(context);
    let index_of = |wanted: &&str| HELPERS.iter().position(|(name, _)| name == wanted);
    let indexes = names.iter().filter_map(index_of);
    indexes.map(|index| all.0[index].clone()).collect()
}

/// Implements `$snThrown(value)`, which records where a value is thrown and returns the value.
fn on_throw(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    error_places::remember_thrown(args.get_or_undefined(0), context)?;
    Ok(args.get_or_undefined(0).clone())
}

/// Implements `$snCaught(error)`, which improves an error's message at the start of a `catch`
/// block.
fn on_catch(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    error_places::improve_message(args.get_or_undefined(0), context);
    Ok(JsValue::undefined())
}

/// Implements `$snDeep()`, which throws if calls are nested too deeply.
fn check_depth(_: &JsValue, _: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    // The size hint gives the number of frames without walking them.
    let (depth, _) = context.stack_trace().size_hint();
    if depth > MAX_CALL_DEPTH {
        Err(range_error(errors::TOO_DEEP))
    } else {
        Ok(JsValue::undefined())
    }
}
