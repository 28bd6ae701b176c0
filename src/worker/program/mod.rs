//! Checks a submitted program with oxc, and rewrites it into the script that the engine runs. This
//! step is called admission. It runs inside the worker, because parsing recurses and could overflow
//! the stack.
//!
//! `event_loop` calls [`admit`], which first wraps the source in an async function (`envelope`) and
//! parses it (`parse`, `imports`). Each pass then walks the same syntax tree, and records its
//! changes in one list of `edits` against the same text. Applying that list gives the script, and a
//! map from every place in the script back to the source (`positions`). `explain` uses the map to
//! report errors in terms of what the author wrote. Every name that a rewrite introduces starts
//! with `$sn`, and the functions among them are in `rewrite_support`.
//!
//! These are the passes, in order:
//!
//! - `shape` makes the program return its result.
//! - `habits` refuses sure mistakes, with the help of `escapes` and `flow`, and changes nothing.
//! - `types` turns TypeScript into JavaScript.
//! - `semicolons` writes out the semicolons that the source leaves implicit.
//! - `recursion` adds depth checks.
//! - `workarounds` avoids the constructs that Boa gets wrong.
//! - `guards` gives errors a position and records their `sites`. Its walk also applies the rewrites
//!   that are only for speed: `appends`, `by_index`, `hoist` and `predicates`.

pub mod admitted;
mod appends;
mod by_index;
mod edits;
mod envelope;
mod escapes;
pub mod explain;
mod expressions;
mod flow;
mod guards;
mod habits;
mod hoist;
mod imports;
mod members;
mod parse;
mod positions;
mod predicates;
mod recursion;
mod semicolons;
mod shape;
mod sites;
mod types;
mod workarounds;

use oxc_allocator::Allocator;
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::{GetSpan, SourceType, Span};

use self::edits::Edits;
pub use self::{
    admitted::Program,
    explain::{NOT_ITERABLE, NULLISH, is_terse},
    positions::Frame,
};
use crate::base::error::Result;

/// The variables in which rewritten code keeps temporary values.
pub const SCRATCH: [&str; 2] = ["$snT", "$snSpare"];

/// Checks and rewrites `source`. Fails if it has a syntax error, an import, or a construct that
/// cannot be run.
///
/// `helpers` names the functions that the script can be given, and `is_global` tells which
/// undeclared names the engine defines.
pub fn admit(
    source: String,
    helpers: &[&'static str],
    is_global: &dyn Fn(&str) -> bool,
) -> Result<Program> {
    let allocator = Allocator::default();
    let wrapped = envelope::wrap(&source);
    let parsed = parse::parse(&allocator, &wrapped, &source)?;
    let refused = |(span, message): (Span, &str)| parse::syntax_error(&source, span.start, message);

    // The order of the passes matters. Of two wrappers around the same span and in the same layer,
    // the one from the earlier pass ends up outside.
    let mut edits = Edits::default();
    let shape = shape::normalize(parsed.body, &mut edits);
    habits::check(&parsed, &source, shape.calls_a_function)?;
    if parsed.is_typescript {
        types::strip(parsed.body, &wrapped, &mut edits).map_err(refused)?;
    }
    semicolons::insert(parsed.program, &mut edits);
    recursion::guard(parsed.body, &mut edits);
    let allowed = workarounds::apply(parsed.program, &parsed.scoping, shape.result, &mut edits)
        .map_err(refused)?;
    let guarded = guards::insert(&parsed, &wrapped, is_global, &mut edits);

    // Compiling the declarations of all these names would take longer than a short program does.
    let added_text = edits.added_text();
    let used_among = |names: &[&'static str]| {
        let used = names.iter().filter(|name| added_text.contains(**name));
        used.copied().collect::<Vec<_>>()
    };
    let helpers = used_among(helpers);
    let opening = script_opening(&helpers, &used_among(&SCRATCH), guarded.hoisted_regexes);
    edits.replace(Span::sized(0, envelope::OPENING.len() as u32), opening);
    let (script, map) = edits.apply(&wrapped);
    Ok(Program {
        script: script + "})",
        helpers,
        returns: shape.returns,
        allows_hollowing: allowed.hollowing,
        source,
        map,
        sites: guarded.sites,
    })
}

/// Returns the start of the script: a function that takes the helpers and returns the program as an
/// async function. Its further parameters get no arguments, and are the variables that the rewrites
/// use.
fn script_opening(helpers: &[&str], scratch: &[&str], hoisted_regexes: usize) -> String {
    let regexes = (0..hoisted_regexes).map(|index| format!("$snRe{index}"));
    let mut names: Vec<String> = helpers
        .iter()
        .chain(scratch)
        .map(|&name| name.into())
        .collect();
    names.extend(regexes);
    let names = names.join(",");
    // The arrow function never runs. It makes the engine treat all these names as captured, which
    // is needed where the engine overlooks a use (see the fault computed-method-key).
    let capture = if names.is_empty() {
        String::new()
    } else {
        format!("if(0)()=>[{names}];")
    };
    format!("(function({names}){{{capture}return async function(){{")
}

/// Applies the workarounds to code that a program gives to `eval` or `Function`.
///
/// Returns `None` if the code needs no workaround, or if it does not parse, which the engine will
/// then report. The error is advice on a construct that cannot be run.
pub fn admit_dynamic(code: &str) -> Result<Option<String>, &'static str> {
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, code, SourceType::cjs().with_script(true)).parse();
    if !parsed.diagnostics.is_empty() {
        return Ok(None);
    }
    let scoping = SemanticBuilder::new()
        .build(&parsed.program)
        .semantic
        .into_scoping();
    let mut edits = Edits::default();
    // The value of the last statement is what `eval` gives.
    let result = parsed.program.body.last().map(GetSpan::span);
    workarounds::apply(&parsed.program, &scoping, result, &mut edits)
        .map_err(|(_, advice)| advice)?;
    if edits.is_empty() {
        return Ok(None);
    }
    semicolons::insert(&parsed.program, &mut edits);
    let (script, _) = edits.apply(code);
    Ok(Some(script))
}
