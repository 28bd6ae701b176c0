//! Built-ins that replace Boa's own where those are slow or answer differently from Node.
//!
//! Each replacement serves the everyday case, and hands anything unusual to the original.

mod append;
mod array;
mod array_copy;
mod collate;
pub mod collector;
mod date;
mod date_parse;
#[cfg(test)]
mod differential;
mod inspect;
mod json_parse;
mod json_stringify;
pub mod objects;
mod regex;
mod replacement;
mod sets;
mod string;
mod units;
pub mod web;

use boa_engine::{Context, JsResult};

pub use self::{
    append::add,
    array::iterates_plainly,
    collate::compare as collate,
    date::{Zone, zone_at},
    inspect::{enumerable_keys, is_array, unboxed},
    json_parse::parse as parse_json,
    json_stringify::quote,
    units::{characters, from_utf8, to_utf8},
};

pub fn install(context: &mut Context) -> JsResult<()> {
    append::install(context)?;
    array::install(context)?;
    array_copy::install(context)?;
    collate::install(context)?;
    date::install(context)?;
    inspect::install(context)?;
    json_parse::install(context)?;
    json_stringify::install(context)?;
    regex::install(context)?;
    sets::install(context);
    string::install(context)
}
