//! Built-ins that replace Boa's own where those are slow or answer differently from Node.
//!
//! Each replacement serves the everyday case, and hands anything unusual to the original.

mod array;
pub mod collector;
mod date;
#[cfg(test)]
mod differential;
mod inspect;
pub mod json;
pub mod objects;
mod regex;
mod string;
pub mod web;
pub mod workarounds;

use boa_engine::{Context, JsResult};

pub use self::{
    array::{items::iterates_plainly, predicate::describe as describe_predicate},
    date::local_time::{Zone, zone_at},
    inspect::{enumerable_keys, is_array, unboxed},
    json::{parse::parse as parse_json, stringify::quote},
    string::{
        append::add,
        collate::compare as collate,
        units::{characters, from_utf8, to_utf8},
    },
};

pub fn install(context: &mut Context) -> JsResult<()> {
    workarounds::install(context)?;
    string::append::install(context)?;
    array::items::install(context);
    array::callbacks::install(context)?;
    array::copying::install(context)?;
    array::predicate::install(context);
    array::searching::install(context)?;
    string::collate::install(context)?;
    date::local_time::install(context)?;
    inspect::install(context)?;
    json::revive::install(context)?;
    json::stringify::install(context)?;
    regex::install(context)?;
    array::sets::install(context);
    string::methods::install(context)
}
