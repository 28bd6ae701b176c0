//! Errors inside the guest: where they came from, what they say, and how an uncaught one is reported.

use std::{cell::RefCell, rc::Rc};

use boa_engine::{
    Context, JsError, JsObject, JsResult, JsSymbol, JsValue, builtins::error::Error, error::EngineError, js_string,
    property::PropertyKey,
};

use super::{
    builtins::{
        from_utf8,
        objects::{define, own_value, put, put_hidden, state, stock, type_error, wrap},
    },
    calls,
    program::{self, Program},
    session::Session,
    snapshot::{Purpose, Snapshot},
};
use crate::{
    base::error::{Code, Failure},
    report,
};

/// The name under which the engine knows the program, as against the prelude.
pub const PROGRAM_PATH: &str = "program";
pub const TOO_DEEP: &str = "Maximum call stack size exceeded: look for endless recursion";

struct Errors {
    stack_getter: JsObject,
    /// Marks a command's error, with an index into `codes`.
    command_key: PropertyKey,
    /// Holds the position of an error that has been reworded.
    place_key: PropertyKey,
    codes: RefCell<Vec<Code>>,
    /// The latest thrown value that is not an Error, and an Error made where it was thrown.
    thrown: RefCell<Option<(JsValue, JsObject)>>,
}

pub fn install(context: &mut Context) -> JsResult<()> {
    let class = context.intrinsics().constructors().error().clone();
    let symbol = || JsSymbol::new(None).map(PropertyKey::from).ok_or_else(|| type_error("no symbols left"));
    context.insert_data(Rc::new(Errors {
        stack_getter: stock(&class.prototype(), "stack")?,
        command_key: symbol()?,
        place_key: symbol()?,
        codes: RefCell::default(),
        thrown: RefCell::default(),
    }));
    define(&class.constructor(), "captureStackTrace", |_, _, _| Ok(JsValue::undefined()), context);
    wrap(&class.prototype(), "stack", |this, _, _, context| stack(this, context), context)
}

fn as_error(value: &JsValue) -> Option<JsObject> {
    value.as_object().filter(JsObject::is::<Error>)
}

/// An Error whose backtrace is the program's current place.
pub fn here(context: &mut Context) -> JsResult<JsObject> {
    context.intrinsics().constructors().error().constructor().construct(&[], None, context)
}

pub fn remember_thrown(value: &JsValue, context: &mut Context) -> JsResult<()> {
    if as_error(value).is_none() {
        *state::<Errors>(context).thrown.borrow_mut() = Some((value.clone(), here(context)?));
    }
    Ok(())
}

pub fn command_error(error: JsObject, failure: Failure, context: &mut Context) -> JsResult<JsValue> {
    let errors = state::<Errors>(context);
    put_hidden(&error, js_string!("message"), from_utf8(&failure.message));
    put_hidden(&error, errors.command_key.clone(), errors.codes.borrow().len());
    errors.codes.borrow_mut().push(failure.code);
    put(&error, js_string!("code"), from_utf8(failure.code.name()));
    Ok(calls::fill(error, failure.fields, context)?.into())
}

/// The lines and columns in the program's script where `error` was made, innermost first.
fn frames(error: &JsObject, context: &mut Context) -> Vec<(usize, usize)> {
    let trace = state::<Errors>(context).stack_getter.call(&error.clone().into(), &[], context);
    frames_in(&trace.ok().and_then(|trace| trace.as_string()).unwrap_or_default().to_std_string_lossy())
}

/// Boa shows a backtrace only as text: `    at name (path:line:column)`.
fn frames_in(trace: &str) -> Vec<(usize, usize)> {
    let frame = |line: &str| {
        let (line, column) =
            line.rsplit_once('(')?.1.strip_prefix(PROGRAM_PATH)?.trim_matches([':', ')']).split_once(':')?;
        Some((line.parse().ok()?, column.parse().ok()?))
    };
    trace.lines().filter_map(frame).collect()
}

fn text_property(object: &JsObject, name: &str, context: &mut Context) -> String {
    let value = object.get(from_utf8(name), context).ok().filter(|value| !value.is_undefined());
    value.and_then(|value| value.to_string(context).ok()).unwrap_or_default().to_std_string_lossy()
}

/// Any thrown value's own words.
pub fn message(thrown: &JsValue, context: &mut Context) -> String {
    match as_error(thrown) {
        Some(error) => text_property(&error, "message", context),
        None => Snapshot::take(thrown, Purpose::Log, context)
            .map_or("a value that cannot be shown".into(), |snapshot| report::literal(&snapshot.value)),
    }
}

/// Gives an engine error a message that names what failed, before the program looks at it.
pub fn clarify(value: &JsValue, context: &mut Context) {
    let Some(error) = as_error(value) else { return };
    let terse = own_value(&error, &js_string!("message").into())
        .and_then(|message| message.as_string())
        .filter(|message| message.len() < 200);
    let Some(terse) = terse.map(|message| message.to_std_string_lossy()).filter(|message| program::is_terse(message))
    else {
        return;
    };
    if let Some((Some(position), Some(better))) =
        Session::of(context).program.get().map(|program| program.explain(&terse, &frames(&error, context)))
    {
        put_hidden(&error, js_string!("message"), from_utf8(&better));
        put_hidden(
            &error,
            state::<Errors>(context).place_key.clone(),
            (position.line << 24 | position.column.min(0xFF_FFFF)) as f64,
        );
    }
}

fn command_code(error: &JsObject, context: &Context) -> Option<Code> {
    let errors = state::<Errors>(context);
    let index = own_value(error, &errors.command_key)?.as_number()?;
    errors.codes.borrow().get(index as usize).copied()
}

fn position(error: &JsObject, context: &mut Context) -> Option<crate::base::error::Position> {
    if let Some(place) = own_value(error, &state::<Errors>(context).place_key).and_then(|place| place.as_number()) {
        return Some(crate::base::error::Position { line: place as usize >> 24, column: place as usize & 0xFF_FFFF });
    }
    let (session, frames) = (Session::of(context), frames(error, context));
    let program = session.program.get()?;
    if command_code(error, context).is_some() {
        program.call_position(&frames)
    } else {
        program.explain(&text_property(error, "message", context), &frames).0
    }
}

fn stack(this: &JsValue, context: &mut Context) -> JsResult<JsValue> {
    let Some(error) = as_error(this) else { return Ok(JsValue::undefined()) };
    let place = position(&error, context)
        .map(|at| format!("\n    at {PROGRAM_PATH}:{}:{}", at.line, at.column))
        .unwrap_or_default();
    Ok(from_utf8(&format!(
        "{}: {}{place}",
        text_property(&error, "name", context),
        text_property(&error, "message", context)
    ))
    .into())
}

pub fn uncaught(error: JsError, context: &mut Context) -> Failure {
    let thrown = match error.into_opaque(context) {
        Ok(thrown) => thrown,
        Err(fatal) if matches!(fatal.as_engine(), Some(EngineError::RuntimeLimit(_))) => {
            let position = Session::of(context)
                .program
                .get()
                .and_then(|program| program.explain("", &frames_in(&fatal.to_string())).0);
            return Code::Exception.because(format!("RangeError: {TOO_DEEP}")).at(position);
        }
        Err(fatal) => return Code::Internal.because(format!("the JavaScript engine failed: {fatal}")),
    };
    clarify(&thrown, context);
    let words = message(&thrown, context);
    let Some(error) = as_error(&thrown) else {
        let site = state::<Errors>(context).thrown.take().filter(|(value, _)| JsValue::same_value(value, &thrown));
        return Code::Exception
            .because(if thrown.is_string() { words } else { format!("uncaught {words}") })
            .at(site.and_then(|(_, site)| position(&site, context)));
    };
    let name = text_property(&error, "name", context);
    let mut failure = match command_code(&error, context) {
        Some(code) => code.because(words),
        None if words.is_empty() => Code::Exception.because(name),
        None if name == "Error" => Code::Exception.because(words),
        None => Code::Exception.because(words).prefixed(name),
    };
    if let Some(cause) = own_value(&error, &js_string!("cause").into()) {
        failure = failure.and(format!("\ncaused by: {}", message(&cause, context)));
    }
    failure.at(position(&error, context))
}

/// For source that oxc accepts and Boa does not. Boa's message ends "at line 1, col 2".
pub fn rejected_script(error: &JsError, program: &Program, context: &mut Context) -> Failure {
    let words =
        error.clone().into_opaque(context).map_or_else(|error| error.to_string(), |error| message(&error, context));
    let (reason, place) = words.rsplit_once(" at line ").unwrap_or((&words, ""));
    let frame = place.split_once(", col ").and_then(|(line, column)| Some((line.parse().ok()?, column.parse().ok()?)));
    Code::Syntax.because(format!("SyntaxError: {reason}")).at(program.explain("", frame.as_slice()).0)
}
