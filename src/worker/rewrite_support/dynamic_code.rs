//! Gives the code of `eval` and of the function constructors the workarounds that a program gets.

use std::{cell::RefCell, rc::Rc};

use boa_engine::{Context, JsArgs, JsNativeError, JsObject, JsResult, JsValue, Source, js_string};

use crate::worker::{
    builtins::{
        from_utf8,
        objects::{key, own_value, put_hidden, replace_constructor, state},
        to_utf8,
        workarounds::hollow,
    },
    program,
};

/// The helpers, until they have been made globals. Such code is outside the program, where they are variables.
struct Unpublished(RefCell<Vec<(&'static str, JsValue)>>);

pub fn install(mut helpers: Vec<(&'static str, JsValue)>, context: &mut Context) {
    helpers.extend(program::SCRATCH.map(|name| (name, JsValue::undefined())));
    context.insert_data(Rc::new(Unpublished(RefCell::new(helpers))));
    let all = context.intrinsics().constructors();
    replace_constructor(
        all.function(),
        |target, args, context| {
            construct(&context.intrinsics().constructors().function().constructor(), target, args, context)
        },
        context,
    );
    replace_constructor(
        all.async_function(),
        |target, args, context| {
            construct(&context.intrinsics().constructors().async_function().constructor(), target, args, context)
        },
        context,
    );
    replace_constructor(
        all.generator_function(),
        |target, args, context| {
            construct(&context.intrinsics().constructors().generator_function().constructor(), target, args, context)
        },
        context,
    );
    replace_constructor(
        all.async_generator_function(),
        |target, args, context| {
            construct(
                &context.intrinsics().constructors().async_generator_function().constructor(),
                target,
                args,
                context,
            )
        },
        context,
    );
}

fn rewrite(code: &str, context: &mut Context) -> JsResult<Option<String>> {
    hollow::forbid(context);
    for (name, helper) in state::<Unpublished>(context).0.take() {
        put_hidden(&context.global_object(), key(name), helper);
    }
    program::admit_dynamic(code).map_err(|advice| JsNativeError::syntax().with_message(advice).into())
}

pub fn for_eval(_: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let argument = args.get_or_undefined(0);
    let Some(code) = argument.as_string().as_ref().and_then(to_utf8) else { return Ok(argument.clone()) };
    Ok(rewrite(&code, context)?.map_or_else(|| argument.clone(), |rewritten| from_utf8(&rewritten).into()))
}

/// The original checks the pieces, and puts them together.
fn construct(original: &JsObject, new_target: &JsValue, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let plain = original.construct(args, new_target.as_object().as_ref(), context)?;
    let functions = context.intrinsics().constructors().function().prototype();
    let to_string = own_value(&functions, &js_string!("toString").into()).unwrap_or_default().to_object(context)?;
    let source = to_string.call(&plain.clone().into(), &[], context)?.to_string(context)?;
    let Some(rewritten) = rewrite(&format!("({})", source.to_std_string_lossy()), context)? else {
        return Ok(plain.into());
    };
    let function = context.eval(Source::from_bytes(&rewritten))?.to_object(context)?;
    function.set_prototype(plain.prototype());
    Ok(function.into())
}
