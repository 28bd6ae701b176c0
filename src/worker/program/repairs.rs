//! Rewrites around Boa's own wrong answers. `fixtures/programs/like-node.txt` has a case for each.

use oxc_ast::ast::*;

use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::{edits::Edits, types};

/// `is_numeric` tells the variables that start as numbers.
pub fn apply(body: &FunctionBody<'_>, is_numeric: &dyn Fn(&IdentifierReference<'_>) -> bool, edits: &mut Edits) {
    Repairer { edits, is_numeric, operands: Vec::new(), unused: None }.visit_function_body(body);
}

struct Repairer<'s, 'a> {
    edits: &'s mut Edits,
    is_numeric: &'s dyn Fn(&IdentifierReference<'_>) -> bool,
    /// Names that are left operands, while their right operands are walked.
    operands: Vec<(&'a str, Span)>,
    /// The latest expression whose value is thrown away.
    unused: Option<Span>,
}

impl Repairer<'_, '_> {
    /// A rest leaves out only the keys that are bound to plain names, so the key is bound once more.
    fn bind_again(&mut self, key: &PropertyKey<'_>, at: u32, target: &str) {
        if let Some(name) = key.static_name() {
            self.edits.insert(at, format!("{}:{target},", crate::base::value::quoted(&name)));
        }
    }
}

impl<'a> Visit<'a> for Repairer<'_, 'a> {
    fn visit_statement(&mut self, it: &Statement<'a>) {
        if let Statement::ExpressionStatement(statement) = it {
            self.unused = Some(statement.expression.span());
        }
        if !types::is_only_a_type(it) {
            walk::walk_statement(self, it);
        }
    }

    fn visit_for_statement(&mut self, it: &ForStatement<'a>) {
        self.unused = it.update.as_ref().map(GetSpan::span);
        walk::walk_for_statement(self, it);
    }

    fn visit_binary_expression(&mut self, it: &BinaryExpression<'a>) {
        self.visit_expression(&it.left);
        let operand = it.left.get_identifier_reference().map(|name| (name.name.as_str(), name.span));
        self.operands.extend(operand);
        self.visit_expression(&it.right);
        self.operands.retain(|other| Some(*other) != operand);
    }

    fn visit_simple_assignment_target(&mut self, it: &SimpleAssignmentTarget<'a>) {
        match it {
            // In `a + (a = 5)`, Boa reads `a` last. A call takes its value in time.
            SimpleAssignmentTarget::AssignmentTargetIdentifier(written) => {
                for (_, operand) in self.operands.extract_if(.., |(name, _)| written.name == *name) {
                    self.edits.wrap(operand, " $snSame(", ")");
                }
            }
            // Once Boa has cached `a.length = n`, it sets the number and leaves the items.
            SimpleAssignmentTarget::StaticMemberExpression(member) if member.property.name == "length" => {
                self.edits.replace(Span::new(member.object.span().end, member.span.end), "[\"length\"]");
            }
            _ => {}
        }
        walk::walk_simple_assignment_target(self, it);
    }

    fn visit_update_expression(&mut self, it: &UpdateExpression<'a>) {
        // `x++` gives the old value without making a number of it.
        if !it.prefix
            && self.unused != Some(it.span)
            && let SimpleAssignmentTarget::AssignmentTargetIdentifier(name) = &it.argument
            && !(self.is_numeric)(name)
        {
            self.edits.wrap(it.span, " $snNumeric(", ")");
        }
        walk::walk_update_expression(self, it);
    }

    fn visit_object_pattern(&mut self, it: &ObjectPattern<'a>) {
        let nested =
            it.properties.iter().filter(|property| it.rest.is_some() && property.value.get_identifier_name().is_none());
        for property in nested {
            self.bind_again(&property.key, property.span.start, &format!("$snKey{}", property.span.start));
        }
        walk::walk_object_pattern(self, it);
    }

    fn visit_object_assignment_target(&mut self, it: &ObjectAssignmentTarget<'a>) {
        for property in it.properties.iter().filter(|_| it.rest.is_some()) {
            if let AssignmentTargetProperty::AssignmentTargetPropertyProperty(property) = property {
                self.bind_again(&property.name, property.span.start, "$snT");
            }
        }
        walk::walk_object_assignment_target(self, it);
    }
}
