//! An iterable that stands in for another, and leaves its iterator alone once that is done.

use boa_engine::{
    Context, Finalize, JsArgs, JsData, JsObject, JsResult, JsSymbol, JsValue, NativeFunction, Trace,
    builtins::iterable::create_iter_result_object,
};

use super::iteration;
use crate::worker::builtins::objects::{define, function, put, record};

#[derive(Trace, Finalize, JsData)]
struct Fused {
    original: JsValue,
    /// `None` once it is done.
    cursor: Option<JsObject>,
}

pub fn wrap(this: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let original = args.get_or_undefined(0).clone();
    let cursor = iteration::open(this, args, context)?.to_object(context)?;
    if cursor.is_array() {
        return Ok(original);
    }
    let fused = JsObject::new(context.root_shape(), None, Fused { original, cursor: Some(cursor) }).upcast();
    let itself = NativeFunction::from_fn_ptr(|this, _, _| Ok(this.clone()));
    put(&fused, JsSymbol::iterator(), function("iterator", 0, itself, context));
    define(&fused, "next", next, context);
    define(&fused, "return", leave, context);
    Ok(fused.into())
}

/// Gives back what `wrap` was given, which is the value of an assignment.
pub fn unwrap(_: &JsValue, args: &[JsValue], _: &mut Context) -> JsResult<JsValue> {
    let value = args.get_or_undefined(0);
    let original = value.as_object().and_then(|object| Some(object.downcast_ref::<Fused>()?.original.clone()));
    Ok(original.unwrap_or_else(|| value.clone()))
}

fn next(this: &JsValue, _: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let fused = this.to_object(context)?;
    let Some(cursor) = take_cursor(&fused) else {
        return Ok(create_iter_result_object(JsValue::undefined(), true, context));
    };
    let item = iteration::next_item(&cursor, context)?;
    let is_done = item.is_none();
    if !is_done && let Some(mut fused) = fused.downcast_mut::<Fused>() {
        fused.cursor = Some(cursor);
    }
    Ok(create_iter_result_object(item.unwrap_or_default(), is_done, context))
}

fn leave(this: &JsValue, _: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    if let Some(cursor) = take_cursor(&this.to_object(context)?) {
        iteration::abandon(&cursor, context)?;
    }
    Ok(record(context).into())
}

fn take_cursor(fused: &JsObject) -> Option<JsObject> {
    fused.downcast_mut::<Fused>()?.cursor.take()
}
