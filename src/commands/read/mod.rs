//! `read`

mod about;
mod bare;
mod diagnostics;
mod each;
mod evidence;
mod extensions;
mod glob;
mod grep;
pub mod help;
pub mod history;
mod hit_listing;
mod indexed;
mod json;
mod lines;
mod outline;
mod part;
mod pattern;
mod refs;
mod symbol;
mod views;
mod whole;

use super::{
    call::Call,
    form::{self, Form},
    options::Options,
};
use crate::base::{error::Result, value::Value};

pub const FORMS: &[Form] = &[
    indexed::FORM,
    help::TOOLS,
    history::FORM,
    refs::FORM,
    diagnostics::FORM,
    outline::FORM,
    evidence::FORM,
    about::FORM,
    symbol::FORM,
    grep::FORM,
    pattern::FORM,
    glob::FORM,
    json::FORM,
    json::SELECTOR,
    lines::FORM,
    bare::FORM,
    whole::FORM,
];

pub fn parse(args: Vec<Value>) -> Result<Call> {
    let positional: &[_] = match args.get(1) {
        // As in Node: read(path, "utf8").
        Some(Value::Text(label)) if label.parse::<f64>().is_err() => &["path", "encoding"],
        _ => &["path", "offset", "limit"],
    };
    form::choose(FORMS, Options::new("read", args, positional)?)
}
