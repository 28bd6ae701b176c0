//! Workarounds for destructuring.

use oxc_ast::{AstKind, ast::*};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::{Work, search};
use crate::{base::value::quoted, worker::program::by_index};

pub struct Patterns<'w, 's>(pub &'w mut Work<'s>);

/// Fault next-after-done: an array pattern goes on calling `next` when the iterator is done. Only an iterator
/// that the program wrote itself can tell.
pub fn needs_fusing(work: &Work<'_>, value: Option<&Expression<'_>>) -> bool {
    work.names_next && !matches!(value, Some(Expression::ArrayExpression(_)))
}

impl Patterns<'_, '_> {
    /// Fault rest-keeps-key: a rest leaves out only the keys that are bound to plain names, so each other
    /// key is bound to `spare` as well.
    fn bind_again(&mut self, key: &PropertyKey<'_>, computed: bool, property: Span, spare: &str) {
        match key.static_name().filter(|_| !computed) {
            Some(name) => self.0.edits.insert(property.start, format!("{}:{spare},", quoted(&name))),
            None => {
                self.0.edits.wrap(key.span(), "$snT=", &format!("]:{spare},[$snT"));
            }
        }
    }
}

impl<'a> Visit<'a> for Patterns<'_, '_> {
    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        if let (BindingPattern::ArrayPattern(pattern), Some(value)) = (&it.id, &it.init)
            && !by_index::applies(pattern)
            && needs_fusing(self.0, Some(value))
        {
            self.0.edits.wrap(value.span(), "$snFused(", ")");
        }
        walk::walk_variable_declarator(self, it);
    }

    fn visit_assignment_expression(&mut self, it: &AssignmentExpression<'a>) {
        if matches!(it.left, AssignmentTarget::ArrayAssignmentTarget(_)) && needs_fusing(self.0, Some(&it.right)) {
            self.0.edits.wrap(it.span, "$snUnfused(", ")");
            self.0.edits.wrap(it.right.span(), "$snFused(", ")");
        }
        walk::walk_assignment_expression(self, it);
    }

    fn visit_object_pattern(&mut self, it: &ObjectPattern<'a>) {
        for property in it.properties.iter().filter(|_| it.rest.is_some()) {
            if property.value.get_identifier_name().is_none() {
                let spare = format!("$snKey{}", property.span.start);
                self.bind_again(&property.key, property.computed, property.span, &spare);
            }
        }
        walk::walk_object_pattern(self, it);
    }

    fn visit_object_assignment_target(&mut self, it: &ObjectAssignmentTarget<'a>) {
        for property in &it.properties {
            let AssignmentTargetProperty::AssignmentTargetPropertyProperty(property) = property else { continue };
            let target = match &property.binding {
                AssignmentTargetMaybeDefault::AssignmentTargetWithDefault(default) => Some(&default.binding),
                plain => plain.as_assignment_target(),
            };
            let is_pattern = target.is_some_and(AssignmentTarget::is_assignment_target_pattern);
            let is_name = matches!(target, Some(AssignmentTarget::AssignmentTargetIdentifier(_)));
            let has_default = matches!(property.binding, AssignmentTargetMaybeDefault::AssignmentTargetWithDefault(_));
            if property.computed && ((is_name && has_default) || (is_pattern && !has_default)) {
                self.0.refuse(property.span, "a computed key with a default or a nested pattern works only in a declaration here: use `const` or `let`");
            } else if it.rest.is_some() && !is_name {
                self.bind_again(&property.name, property.computed, property.span, "$snSpare");
            }
        }
        // Fault rest-target-late: it is evaluated after the properties have been copied.
        if let Some(rest) = &it.rest
            && let Some(MemberExpression::ComputedMemberExpression(member)) = rest.target.as_member_expression()
            && search::has_effects(&member.expression)
        {
            self.0.refuse(rest.span, "the target of this rest cannot call or assign here: compute its key first");
        }
        walk::walk_object_assignment_target(self, it);
    }

    /// Fault computed-key-in-arrow: an arrow's parameters are first read as an expression, which has no room
    /// for a computed key with a default or a nested pattern. What follows `...` is read as a pattern at once.
    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        let is_unreadable = |node| {
            matches!(node, AstKind::BindingProperty(property)
                if property.computed && !matches!(property.value, BindingPattern::BindingIdentifier(_)))
        };
        if it
            .params
            .items
            .iter()
            .any(|item| search::holds(|search| search.visit_binding_pattern(&item.pattern), is_unreadable))
        {
            self.0.edits.insert(it.params.span.start + 1, "...[");
            self.0.edits.insert(it.params.span.end - 1, "]");
        }
        walk::walk_arrow_function_expression(self, it);
    }
}
