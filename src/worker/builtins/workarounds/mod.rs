//! Built-ins that work around Boa's own wrong answers, and around its quadratic removals.
//! `program/workarounds/` says how each is named and tested.

pub mod attributes;
mod collections;
pub mod hollow;
pub mod numbers;
#[cfg(test)]
mod still_needed;

use boa_engine::{Context, JsResult};

pub fn install(context: &mut Context) -> JsResult<()> {
    attributes::install(context)?;
    collections::install(context)?;
    hollow::install(context)?;
    numbers::install(context)
}
