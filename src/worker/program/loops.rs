//! Lets `for…of` and `[a, b] = …` index an array. Boa's iterator protocol makes an object for each item.

use oxc_ast::ast::*;

use oxc_span::{GetSpan, Span};

use super::edits::Edits;

/// Stands before the program: turns any other iterable into one-item arrays. It is no generator,
/// because Boa does not close a loop's iterator when a generator is told to return.
pub const SINGLES: &str = "function $snSingles(all){const items=all[Symbol.iterator]();\
return{[Symbol.iterator](){return this},\
    next(){const step=items.next();\
return step.done?{done:true}:{value:[step.value]}},return(){items.return?.();return{}}}}";

/// Whether `value` is plainly something other than an array, which the rewrite would only slow down.
pub fn is_other_collection(value: &Expression<'_>) -> bool {
    match value.get_inner_expression() {
        Expression::NewExpression(new) => !new.callee.is_specific_id("Array"),
        Expression::CallExpression(call) => call.callee.as_member_expression().is_some_and(|method| {
            !method.object().is_specific_id("Object")
                && matches!(method.static_property_name(), Some("entries" | "keys" | "values" | "matchAll"))
        }),
        _ => false,
    }
}

/// `for (const x of xs) body` becomes a loop over `[xs]` around a loop over its indexes. A `break` in the
/// body leaves the inner loop and meets one that leaves the outer. Returns whether it was rewritten.
pub fn index_loop(it: &ForOfStatement<'_>, edits: &mut Edits) -> bool {
    let ForStatementLeft::VariableDeclaration(declaration) = &it.left else { return false };
    let item = "$snList[$snAt]";
    let binding = match declaration.declarations.first().map(|first| &first.id) {
        Some(BindingPattern::BindingIdentifier(id)) => format!("{}={item}", id.name),
        Some(BindingPattern::ArrayPattern(pattern)) if let Some(fields) = by_index(pattern) => {
            format!("{fields}=$snFirst({item},$snSingles,{})", pattern.elements.len())
        }
        _ => return false,
    };
    let label = format!("$snLoop{}", it.span.start);
    edits.replace(Span::new(it.span.start, it.left.span().end), format!("{label}:for(const $snList"));
    edits.wrap(it.right.span(), "$snLists(", ",$snSingles)");
    let kind = declaration.kind.as_str();
    let inner = format!("{{for(let $snAt=0;;$snAt++){{if($snAt>=$snList.length)continue {label};{kind} {binding};");
    edits.wrap_body(it.body.span(), inner, "}break}");
    true
}

/// `[a, , c] = value` becomes `{0: a, 2: c} = $snFirst(value, …)`. Returns whether it was rewritten.
pub fn index_pattern(pattern: &ArrayPattern<'_>, value: Span, edits: &mut Edits) -> bool {
    let Some(fields) = by_index(pattern) else { return false };
    edits.replace(pattern.span, fields);
    edits.wrap(value, "$snFirst(", format!(",$snSingles,{})", pattern.elements.len()));
    true
}

/// A pattern of plain names, as an object pattern.
fn by_index(pattern: &ArrayPattern<'_>) -> Option<String> {
    let elements = pattern.elements.iter().enumerate().filter_map(|(index, element)| Some((index, element.as_ref()?)));
    let fields = elements.map(|(index, element)| {
        if let BindingPattern::BindingIdentifier(id) = element { Some(format!("{index}:{}", id.name)) } else { None }
    });
    Some(format!("{{{}}}", fields.collect::<Option<Vec<_>>>()?.join(","))).filter(|_| pattern.rest.is_none())
}
