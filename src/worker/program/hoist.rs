//! Boa compiles a regex literal each time that it is reached. Where no state can pass from one use to
//! the next, a single object serves them all.

use oxc_ast::ast::*;

use oxc_semantic::{Scoping, SymbolId};
use oxc_span::Span;
use rustc_hash::FxHashMap;

/// The regex that `call` uses and does not keep, and the flags with which it would keep state.
pub fn passing_use<'e, 'a>(call: &'e CallExpression<'a>) -> Option<(&'e Expression<'a>, RegExpFlags)> {
    let Expression::StaticMemberExpression(method) = &call.callee else { return None };
    match method.property.name.as_str() {
        "test" | "exec" => Some((&method.object, RegExpFlags::G | RegExpFlags::Y)),
        "match" | "matchAll" | "replace" | "replaceAll" | "search" | "split" => {
            Some((call.arguments.first()?.as_expression()?, RegExpFlags::Y))
        }
        _ => None,
    }
}

/// Variables that start as a regex literal, and how many passing uses each has.
#[derive(Default)]
pub struct NamedRegexes(FxHashMap<SymbolId, (Span, RegExpFlags, usize)>);

impl NamedRegexes {
    pub fn declare(&mut self, symbol: SymbolId, literal: &RegExpLiteral<'_>) {
        self.0.insert(symbol, (literal.span, literal.regex.flags, 0));
    }

    pub fn count_use(&mut self, symbol: SymbolId, stateful: RegExpFlags) {
        self.0.entry(symbol).and_modify(|(_, flags, uses)| *uses += usize::from(!flags.intersects(stateful)));
    }

    /// The literals of those that have no other kind of use.
    pub fn shareable(self, scoping: &Scoping) -> impl Iterator<Item = Span> {
        let only_passing = |(symbol, (_, _, uses)): &(SymbolId, (Span, RegExpFlags, usize))| {
            scoping.get_resolved_reference_ids(*symbol).len() == *uses
        };
        self.0.into_iter().filter(only_passing).map(|(_, (literal, ..))| literal)
    }
}
