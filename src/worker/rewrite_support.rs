//! The functions that rewritten source calls (`program::HELPERS`), and the two built-ins that must
//! know about the rewrite or the fork.

use std::{cell::RefCell, rc::Rc};

use boa_engine::{
    Context, JsArgs, JsObject, JsResult, JsSymbol, JsValue, NativeFunction, native_function::NativeFunctionPointer,
};

use super::{
    builtins::{
        self, from_utf8,
        objects::{array, function, key, range_error, speed_up, state, type_error, wrap},
    },
    error_places, errors,
    program::{HELPERS, NOT_ITERABLE, NULLISH},
    session::Session,
};

/// About what Node allows.
pub const MAX_CALL_DEPTH: usize = 10_000;

struct Helpers {
    functions: Vec<JsValue>,
    /// The object and key of the `object[key] += value` that is under way.
    held: RefCell<(JsValue, JsValue)>,
}

pub fn install(context: &mut Context) -> JsResult<()> {
    let bodies: [NativeFunctionPointer; HELPERS.len()] = [
        builtins::add,
        hold,
        held_key,
        held_value,
        |_, _, _| Err(type_error(NULLISH)),
        iterable,
        lists,
        first,
        thrown,
        caught,
        deep,
        |_, args, _| Ok(args.get_or_undefined(0).clone()),
        |_, args, context| Ok(args.get_or_undefined(0).to_numeric(context)?.into()),
    ];
    let functions = HELPERS
        .iter()
        .zip(bodies)
        .map(|(name, body)| function(name, 0, NativeFunction::from_fn_ptr(body), context).into())
        .collect();
    context.insert_data(Rc::new(Helpers { functions, held: RefCell::default() }));
    // Seeded again in each worker, where Boa's generator would repeat the template's.
    speed_up(&context.intrinsics().objects().math(), "random", |_, _, _| Ok(Some(fastrand::f64().into())), context)?;
    wrap(&context.intrinsics().constructors().function().prototype(), "toString", source_as_written, context)
}

pub fn all(context: &Context) -> Vec<JsValue> {
    state::<Helpers>(context).functions.clone()
}

fn source_as_written(this: &JsValue, _: &[JsValue], original: &JsObject, context: &mut Context) -> JsResult<JsValue> {
    let rewritten = original.call(this, &[], context)?;
    let text = rewritten.to_string(context)?.to_std_string_lossy();
    Ok(Session::of(context)
        .program
        .get()
        .and_then(|program| program.original_text(&text))
        .map_or(rewritten, |written| from_utf8(written).into()))
}

fn hold(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let (object, key) = (args.get_or_undefined(0), args.get_or_undefined(1));
    if object.is_null_or_undefined() {
        return Err(type_error(NULLISH));
    }
    let key = if key.is_object() { key.to_property_key(context)?.into() } else { key.clone() };
    *state::<Helpers>(context).held.borrow_mut() = (object.clone(), key);
    Ok(object.clone())
}

fn held_key(_: &JsValue, _: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    Ok(state::<Helpers>(context).held.borrow().1.clone())
}

fn held_value(_: &JsValue, _: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let (object, key) = state::<Helpers>(context).held.take();
    object.to_object(context)?.get(key.to_property_key(context)?, context)
}

fn iterable(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let value = args.get_or_undefined(0);
    let what = match value.as_object() {
        None if let Some(text) = value.as_string() => {
            // A longer one may be left after a few characters.
            return Ok(if text.len() <= 1 << 20 {
                array(builtins::characters(&text).map(Into::into), context).into()
            } else {
                value.clone()
            });
        }
        None => value.display().to_string(),
        Some(object) if object.is_array() || object.has_property(JsSymbol::iterator(), context)? => {
            return Ok(value.clone());
        }
        Some(_) if value.is_promise() => "a promise, so await it".into(),
        Some(_) if value.is_callable() => "a function".into(),
        Some(_) => "a plain object, so use Object.entries, keys or values".into(),
    };
    Err(type_error(format!("{NOT_ITERABLE}: it is {what}")))
}

/// `lists(iterable, singles)`: arrays that together hold its items.
fn lists(this: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let items = iterable(this, args, context)?;
    if builtins::iterates_plainly(&items, context) {
        return Ok(array([items], context).into());
    }
    singles(items, args, context)
}

fn singles(items: JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    args.get_or_undefined(1).to_object(context)?.call(&JsValue::undefined(), &[items], context)
}

/// `first(iterable, singles, count)`: an array that starts with its first items.
fn first(this: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    if builtins::iterates_plainly(args.get_or_undefined(0), context) {
        return Ok(args[0].clone());
    }
    let (singles, mut items) = (singles(iterable(this, args, context)?, args, context)?, Vec::new());
    let member =
        |object: &JsValue, name: &str, context: &mut Context| object.to_object(context)?.get(key(name), context);
    for _ in 0..args.get_or_undefined(2).to_u32(context)? {
        let step = member(&singles, "next", context)?.to_object(context)?.call(&singles, &[], context)?;
        let Some(single) = member(&step, "value", context)?.as_object() else {
            return Ok(array(items, context).into());
        };
        items.push(single.get(0, context)?);
    }
    member(&singles, "return", context)?.to_object(context)?.call(&singles, &[], context)?;
    Ok(array(items, context).into())
}

fn thrown(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    error_places::remember_thrown(args.get_or_undefined(0), context)?;
    Ok(args.get_or_undefined(0).clone())
}

fn caught(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    error_places::clarify(args.get_or_undefined(0), context);
    Ok(JsValue::undefined())
}

fn deep(_: &JsValue, _: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    if context.stack_trace().size_hint().0 > MAX_CALL_DEPTH {
        Err(range_error(errors::TOO_DEEP))
    } else {
        Ok(JsValue::undefined())
    }
}
