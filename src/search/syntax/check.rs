//! Whether a file parses, for the `check:` warning.

use std::path::Path;

use tree_sitter::Node;

use super::{conditionals, languages::Language};
use crate::base::{json, text};

/// In the names of JSON files whose readers take comments and trailing commas.
const COMMENTED_JSON: [&str; 6] = [".jsonc", "tsconfig", "jsconfig", ".vscode/", "devcontainer", ".eslintrc"];

#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    JsonWithComments,
    Code(&'static Language),
}

#[derive(PartialEq)]
pub enum Verdict {
    Parses,
    /// Completes "no longer parses as …".
    Broken(String),
    Unknown,
}

impl Syntax {
    /// What a file of this `name` may be written in, strictest first.
    pub fn candidates(name: &str) -> Vec<Self> {
        let path = Path::new(name);
        if !path.extension().is_some_and(|extension| extension == "json" || extension == "jsonc") {
            Language::of(path).map(Self::Code).into_iter().collect()
        } else if COMMENTED_JSON.iter().any(|mark| name.contains(mark)) {
            vec![Self::JsonWithComments]
        } else {
            vec![Self::Json, Self::JsonWithComments]
        }
    }

    pub fn check(self, text: &str) -> Verdict {
        match self {
            Self::Json => check_json(text),
            Self::JsonWithComments => check_json(&json::without_comments(text)),
            Self::Code(language) => check_code(language, text),
        }
    }
}

fn check_json(text: &str) -> Verdict {
    json::validate(text).map_or_else(|error| Verdict::Broken(format!("JSON: {error}")), |_| Verdict::Parses)
}

fn check_code(language: &Language, source: &str) -> Verdict {
    let Some(tree) = language.parse(source) else { return Verdict::Unknown };
    let broken = |problem: &str, node: Node<'_>| {
        let line = node.start_position().row + 1;
        let place = text::numbered(source, line, line, 100);
        Verdict::Broken(format!("{}: {problem} line {place}", language.name).trim_end().into())
    };
    let mut node = tree.root_node();
    if !node.has_error() {
        let misplaced = language.nests_by_indentation.then(|| misindented(node, source)).flatten();
        return misplaced.map_or(Verdict::Parses, |node| broken("wrong indentation or an empty block at", node));
    }
    // A bracket may open in one conditional and close in another, which the grammars cannot follow.
    let parses = |variant: &String| language.parse(variant).is_some_and(|tree| !tree.root_node().has_error());
    if language.has_macros && conditionals::variants(source).is_some_and(|variants| variants.iter().all(parses)) {
        return Verdict::Parses;
    }
    while let Some(child) = node.children(&mut node.walk()).find(|child| child.has_error()) {
        node = child;
    }
    broken(&if node.is_missing() { format!("missing `{}` at", node.kind()) } else { "error from".into() }, node)
}

/// A statement that is out of line with its block, or a block that has none. Python's grammar takes both.
fn misindented<'t>(module: Node<'t>, source: &str) -> Option<Node<'t>> {
    let mut pending = vec![module];
    while let Some(node) = pending.pop() {
        let children: Vec<_> = node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect();
        if node.kind() == "block" && children.is_empty() {
            return Some(node);
        }
        if matches!(node.kind(), "block" | "module") {
            let indents = children.iter().filter_map(|statement| {
                let (above, indent) = source[..statement.start_byte()]
                    .split_at(statement.start_byte() - statement.start_position().column);
                let is_continued = text::without_line_ending(above).ends_with('\\');
                (indent.chars().all(|c| c == ' ' || c == '\t') && !is_continued).then_some((indent, *statement))
            });
            let mut expected = (node == module).then_some("");
            if let Some((_, statement)) =
                indents.into_iter().find(|(indent, _)| expected.get_or_insert(indent) != indent)
            {
                return Some(statement);
            }
        }
        pending.extend(children.into_iter().rev());
    }
    None
}
