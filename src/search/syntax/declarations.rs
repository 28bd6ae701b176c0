//! The declarations in a syntax tree, by its language's table.

use std::time::Instant;

use tree_sitter::Node;

use super::{
    kind::Kind,
    languages::{Language, MAX_PARSE_TIME},
};
use crate::base::{deadline::Deadline, text};

const MAX_DEPTH: usize = 64;
/// Each step back through a run of comments costs as much as the run is long.
const MAX_LEADING_NODES: usize = 1000;

#[derive(Clone)]
pub struct Declaration {
    pub kind: Kind,
    pub name: String,
    /// The names around it, outermost first.
    pub owners: Vec<String>,
    pub signature: String,
    /// Where its name stands.
    pub line: usize,
    /// With attributes and decorators.
    pub lines: (usize, usize),
    /// Where the comments above it start, or `lines.0`.
    pub doc_line: usize,
    pub depth: usize,
    /// Not a prototype, a constructor or another name for something else.
    pub is_definition: bool,
}

impl Declaration {
    pub fn is_callable(&self) -> bool {
        self.kind.is_callable()
    }

    pub fn covers(&self, line: usize) -> bool {
        (self.lines.0..=self.lines.1).contains(&line)
    }
}

/// In the order of the source. `None` if it cannot be parsed in reasonable time.
pub fn parse(language: &Language, text: &str, deadline: &Deadline) -> Option<Vec<Declaration>> {
    let mut reader = Reader { language, found: Vec::new(), deadline, gives_up_at: Instant::now() + 2 * MAX_PARSE_TIME };
    reader.read(text, 0, &[], 0)?;
    Some(reader.found)
}

struct Reader<'l> {
    language: &'l Language,
    found: Vec<Declaration>,
    deadline: &'l Deadline,
    gives_up_at: Instant,
}

impl Reader<'_> {
    /// `text` starts `lines_before` lines into the file, inside the declarations with the indexes `outer`.
    fn read(&mut self, text: &str, lines_before: usize, outer: &[usize], macros: usize) -> Option<()> {
        let tree = self.language.parse(text, self.deadline)?;
        let mut open: Vec<(usize, usize)> = outer.iter().map(|index| (*index, usize::MAX)).collect();
        let (mut cursor, mut path) = (tree.walk(), Vec::new());
        loop {
            let node = cursor.node();
            while open.pop_if(|(_, end)| *end <= node.start_byte()).is_some() {}
            let rule = self.language.declarations.iter().find(|(kind, _)| node.is_named() && *kind == node.kind());
            let enclosing = || open.iter().map(|(index, _)| *index).collect::<Vec<_>>();
            let mut descend = open.len() < MAX_DEPTH;
            if let Some(declaration) =
                rule.and_then(|(_, kind)| self.declaration(node, &path, *kind, text, &enclosing()))
            {
                if Instant::now() > self.gives_up_at || self.deadline.is_due() {
                    return None;
                }
                // In a macro the syntax may only look like Rust, as in `bitflags!`, and the grammar gives up early.
                let closing = (macros > 0 && node.has_error()).then(|| closing_line(node, text)).flatten();
                let last = declaration.lines.1.max(closing.unwrap_or(0));
                let shift = |line| line + lines_before;
                open.push((self.found.len(), node.end_byte()));
                self.found.push(Declaration {
                    line: shift(declaration.line),
                    lines: (shift(declaration.lines.0), shift(last)),
                    doc_line: shift(declaration.doc_line),
                    ..declaration
                });
            } else if node.kind() == "token_tree" {
                // Rust items often stand inside a macro such as `cfg_if! { … }`, which the grammar leaves as tokens.
                let inside = text.get(node.start_byte() + 1..node.end_byte() - 1).unwrap_or_default();
                let in_call = path
                    .last()
                    .is_some_and(|parent: &Node<'_>| matches!(parent.kind(), "macro_invocation" | "token_tree"));
                let holds_items = in_call
                    && inside.contains('\n')
                    && !open
                        .iter()
                        .any(|(index, _)| self.found[*index].is_callable() || self.found[*index].kind == Kind::Macro);
                descend = holds_items && inside.trim_start().starts_with("if ");
                if holds_items && !descend && macros < 4 {
                    self.read(inside, lines_before + node.start_position().row, &enclosing(), macros + 1);
                }
            }
            if descend && cursor.goto_first_child() {
                path.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                if path.pop().is_none() {
                    return Some(());
                }
                cursor.goto_parent();
            }
        }
    }

    fn declaration(
        &self,
        node: Node<'_>,
        path: &[Node<'_>],
        kind: Kind,
        text: &str,
        enclosing: &[usize],
    ) -> Option<Declaration> {
        let source = |node: Node<'_>| text.get(node.byte_range()).unwrap_or_default();
        let parent = enclosing.last().map(|index| &self.found[*index]);
        let Named { name: name_node, mut qualifiers, declares_function } = named(node)?;
        let name = source(name_node).trim_matches(['"', '\'']).trim_start_matches("r#");
        // `const f = function f() {}` and `typedef struct s {} s` declare one thing.
        let repeats_parent = parent.is_some_and(|parent| {
            parent.name == name
                && matches!(
                    node.kind(),
                    "function_expression" | "class" | "struct_specifier" | "union_specifier" | "enum_specifier"
                )
        });
        let value = ["value", "right"].into_iter().find_map(|field| node.child_by_field_name(field));
        let kind = match (kind, value.map(|value| value.kind())) {
            _ if name.is_empty() || repeats_parent => return None,
            (
                Kind::Variable | Kind::Member,
                Some("arrow_function" | "function_expression" | "generator_function" | "lambda"),
            ) => Kind::Function,
            (Kind::Variable | Kind::Member, Some("class")) => Kind::Class,
            (Kind::Variable | Kind::Member, _)
                if declares_function && !parent.is_some_and(Declaration::is_callable) =>
            {
                Kind::Function
            }
            (Kind::Member, _) => return None,
            (Kind::Variable, _) if path.iter().any(|outer| is_function_body(outer)) => return None,
            (kind, _) => kind,
        };
        let body = node.child_by_field_name("body").or_else(|| value?.child_by_field_name("body"));
        // `struct s *p` only uses the name.
        if body.is_none() && node.kind().ends_with("_specifier") {
            return None;
        }
        qualifiers.extend(
            node.child_by_field_name("receiver").and_then(|receiver| first_of_kind(receiver, "type_identifier")),
        );
        let mut owners: Vec<_> = enclosing.iter().map(|index| self.found[*index].name.clone()).collect();
        owners.extend(
            qualifiers
                .into_iter()
                .flat_map(|qualifier| source(qualifier).split('<').take(1).flat_map(|name| name.split('.')))
                .filter(|name| *name != "prototype")
                .map(Into::into),
        );
        let is_method = kind == Kind::Function
            && parent.is_some_and(|parent| {
                matches!(parent.kind, Kind::Class | Kind::Struct | Kind::Impl | Kind::Trait | Kind::Interface)
            });

        let is_alone = |wrapper: &&Node<'_>| {
            self.language.wrappers.contains(&wrapper.kind())
                && (wrapper
                    .children(&mut wrapper.walk())
                    .filter(|child| {
                        self.language.declarations.iter().any(|(kind, _)| child.is_named() && *kind == child.kind())
                    })
                    .nth(1)
                    .is_none())
        };
        let whole = path.iter().rev().take_while(is_alone).last().copied().unwrap_or(node);
        let (first, doc_line) = leading_lines(whole, text);
        let head = if whole.kind() == "decorated_definition" { node } else { whole };
        let signature_start = text[..name_node.start_byte()].rfind('\n').map_or(0, |at| at + 1).max(head.start_byte());
        let signature_start = if text[head.start_byte()..].starts_with('@') || head.kind() == "template_declaration" {
            signature_start
        } else {
            head.start_byte()
        };
        let before_body = body.and_then(|body| {
            std::iter::successors(body.prev_sibling(), Node::prev_sibling).find(|before| !before.is_extra())
        });
        let signature = text.get(signature_start..before_body.unwrap_or(node).end_byte()).unwrap_or_default();
        let signature = if body.is_none() && !kind.is_callable() {
            signature.lines().next().unwrap_or_default()
        } else {
            signature
        };
        let signature = text::head(signature, 1000).split_whitespace().collect::<Vec<_>>().join(" ");

        let lacks_body = body.is_none()
            && (matches!(kind, Kind::Function | Kind::Method | Kind::Module) || node.kind() == "associated_type");
        let is_alias = value.is_some_and(|value| source(value).starts_with("require("))
            || signature.starts_with("extern ") && body.is_none() && value.is_none();
        // A field gives way to a function of its name. An anonymous class only implements what others declare.
        let is_minor = (kind == Kind::Variable && parent.is_some_and(|parent| parent.kind == Kind::Class))
            || path.iter().any(|outer| outer.kind() == "object_creation_expression");
        let is_overload = text[whole.start_byte()..node.start_byte()].contains("overload");
        Some(Declaration {
            kind: if is_method { Kind::Method } else { kind },
            is_definition: !(lacks_body
                || is_minor
                || is_alias
                || is_overload
                || owners.last().is_some_and(|owner| owner == name && kind != Kind::Variable) && kind.is_callable()),
            name: name.into(),
            owners,
            signature: text::shorten(signature.trim_end_matches([';', '{', ':', ' ']), 200).into(),
            line: name_node.start_position().row + 1,
            lines: (first, last_line(without_borrowed_semicolon(whole, text))),
            doc_line,
            depth: enclosing.len(),
        })
    }
}

fn is_function_body(node: &Node<'_>) -> bool {
    matches!(
        node.kind(),
        "statement_block"
            | "compound_statement"
            | "function_definition"
            | "function_declaration"
            | "method_declaration"
            | "func_literal"
            | "for_statement"
    ) && node.parent().is_none_or(|parent| parent.kind() != "internal_module")
}

struct Named<'t> {
    name: Node<'t>,
    /// The `A` of `A::name` or `A.name`.
    qualifiers: Vec<Node<'t>>,
    declares_function: bool,
}

/// Follows a node's fields down to its name, through C's nested declarators too.
fn named(node: Node<'_>) -> Option<Named<'_>> {
    if node.kind() == "export_statement" {
        // What is exported without a name of its own goes by `default`.
        node.child_by_field_name("value").filter(|value| value.child_by_field_name("name").is_none())?;
        let name = node.children(&mut node.walk()).find(|child| child.kind() == "default")?;
        return Some(Named { name, qualifiers: Vec::new(), declares_function: false });
    }
    let fields = |node: Node<'_>| -> &[&str] {
        if matches!(node.kind(), "impl_item" | "generic_type" | "reference_type") {
            &["type"]
        } else {
            &["name", "declarator", "property", "key", "left"]
        }
    };
    let mut named = Named { name: node, qualifiers: Vec::new(), declares_function: false };
    loop {
        let at = named.name;
        let unnamed_inside = || {
            matches!(at.kind(), "reference_declarator" | "parenthesized_declarator" | "type")
                .then(|| at.named_child(at.named_child_count().checked_sub(1)? as u32))?
        };
        let Some(inner) = fields(at).iter().find_map(|field| at.child_by_field_name(field)).or_else(unnamed_inside)
        else {
            break;
        };
        named.qualifiers.extend(["scope", "object"].into_iter().find_map(|field| at.child_by_field_name(field)));
        // A pointer to a function is a variable.
        named.declares_function |= at.kind() == "function_declarator" && inner.kind() != "parenthesized_declarator";
        named.name = inner;
    }
    let is_name = named.name.kind().ends_with("identifier")
        || matches!(named.name.kind(), "string" | "operator_name" | "destructor_name" | "primitive_type")
        || node.kind() == "impl_item";
    (is_name && named.name != node).then_some(named)
}

fn first_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        if node.kind() == kind {
            return Some(node);
        }
        pending.extend((0..node.child_count()).rev().filter_map(|index| node.child(index)));
    }
    None
}

/// In code without semicolons, the one in `;[a, b].forEach(f)` ends the statement before it, lines above.
fn without_borrowed_semicolon<'t>(node: Node<'t>, text: &str) -> Node<'t> {
    let last_child = |node: &Node<'t>| node.child(node.child_count().checked_sub(1)?);
    let semicolon = std::iter::successors(Some(node), last_child).last().filter(|last| last.kind() == ";");
    let starts_more = |semicolon: &Node<'_>| {
        let (before, after) = (
            text[..semicolon.start_byte()].trim_end_matches([' ', '\t']),
            text[semicolon.end_byte()..].trim_start_matches(' '),
        );
        before.ends_with('\n')
            && after.starts_with(['(', '[', '`', '+', '-', '/', '<'])
            && !after.starts_with("//")
            && !after.starts_with("/*")
    };
    let before = semicolon.filter(starts_more).and_then(|semicolon| {
        std::iter::successors(semicolon.prev_sibling(), Node::prev_sibling).find(|before| !before.is_extra())
    });
    // A comment on the way may have been taken into the value too.
    let last_code = |node: &Node<'t>| node.children(&mut node.walk()).filter(|child| !child.is_extra()).last();
    before.and_then(|before| std::iter::successors(Some(before), last_code).last()).unwrap_or(node)
}

/// The line at which the braces that are open at the end of `node` close, if any are.
fn closing_line(node: Node<'_>, text: &str) -> Option<usize> {
    let mut depth = 0;
    let (end, _) = text[node.start_byte()..].match_indices(['{', '}']).find(|(_, brace)| {
        depth += if *brace == "{" { 1 } else { -1 };
        depth <= 0
    })?;
    let opens_inside = text[node.byte_range()].contains('{');
    opens_inside.then(|| node.start_position().row + 1 + text::newlines(&text[node.start_byte()..][..end]))
}

/// Some nodes take in their line ending.
fn last_line(node: Node<'_>) -> usize {
    let end = node.end_position();
    if end.column == 0 && end.row > node.start_position().row { end.row } else { end.row + 1 }
}

/// The first line of the attributes above `node`, and of the comments that touch those.
fn leading_lines(node: Node<'_>, text: &str) -> (usize, usize) {
    let mut first = node.start_position().row + 1;
    let mut doc_line = first;
    // Python keeps a comment above a block's first statement outside the block.
    let start = node
        .prev_named_sibling()
        .or_else(|| node.parent().filter(|block| block.kind() == "block")?.prev_named_sibling());
    for before in std::iter::successors(start, Node::prev_named_sibling).take(MAX_LEADING_NODES) {
        let starts_line =
            text[..before.start_byte()].rsplit('\n').next().is_some_and(|indent| indent.trim().is_empty());
        match before.kind() {
            "attribute_item" | "decorator" => first = before.start_position().row + 1,
            comment
                if comment.ends_with("comment")
                    && starts_line
                    && last_line(before) + 1 >= doc_line
                    && !text[before.start_byte()..].starts_with("//!") => {}
            _ => break,
        }
        doc_line = before.start_position().row + 1;
    }
    (first, doc_line)
}
