//! Decides whether a file parses, for the `check:` warning that follows a change to it.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::Path,
};

use tree_sitter::Node;

use super::{
    conditionals,
    data_formats::{
        json_lines_problem, json_problem, toml_problem, with_closers_indented, yaml_problem,
    },
    early_errors,
    language::{Language, MAX_PARSED_BYTES, tree_bytes},
    newer_syntax,
    trees::kept_tree,
};
use crate::base::{deadline::Deadline, json, text};

/// Parts of the names of JSON files whose readers accept comments and trailing commas.
const COMMENTED_JSON: [&str; 6] = [
    ".jsonc",
    "tsconfig",
    "jsconfig",
    ".vscode/",
    "devcontainer",
    ".eslintrc",
];

/// A data format or a programming language that a file can be checked against.
#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    JsonWithComments,
    JsonLines,
    Toml,
    Yaml,
    Code(&'static Language),
}

/// The result of checking a text's syntax.
#[derive(PartialEq)]
pub enum Verdict {
    Parses,
    /// Holds the syntax's name and the problem, worded to follow "no longer parses as ".
    Broken(String),
    /// The text is too large to parse, or parsing it took too long.
    Unknown,
}

impl Syntax {
    /// Returns the syntaxes that a file of this `name` may be written in, strictest first.
    pub fn candidates(name: &str) -> Vec<Self> {
        let path = Path::new(name);
        match path.extension().and_then(OsStr::to_str).unwrap_or_default() {
            "json" | "jsonc" if COMMENTED_JSON.iter().any(|mark| name.contains(mark)) => {
                vec![Self::JsonWithComments]
            }
            "json" => vec![Self::Json, Self::JsonWithComments],
            "ipynb" => vec![Self::Json],
            "jsonl" | "ndjson" => vec![Self::JsonLines],
            "toml" => vec![Self::Toml],
            "yaml" | "yml" => vec![Self::Yaml],
            _ => Language::of(path).map(Self::Code).into_iter().collect(),
        }
    }

    /// Checks whether `text` is valid in this syntax.
    pub fn check(self, text: &str, deadline: &Deadline) -> Verdict {
        let problem = match self {
            Self::Json => json_problem(text),
            Self::JsonWithComments => json_problem(&json::without_comments(text)),
            Self::JsonLines => json_lines_problem(text),
            Self::Toml if text.len() > MAX_PARSED_BYTES => return Verdict::Unknown,
            Self::Toml => toml_problem(text),
            Self::Yaml => yaml_problem(&with_closers_indented(text, deadline), deadline),
            Self::Code(language) => return check_code(language, text, deadline),
        };
        problem.map_or(Verdict::Parses, Verdict::Broken)
    }

    /// Estimates the most memory that checking `text` takes, in bytes.
    pub fn memory_for(self, text: &str) -> usize {
        if matches!(self, Self::Toml | Self::Code(_)) {
            tree_bytes(text)
        } else {
            text.len()
        }
    }

    /// Whether `text` may be correct even if it does not parse. This matters for a new file, which
    /// has no earlier text to show whether the parser can read such a file at all.
    pub fn may_misjudge(self, text: &str) -> bool {
        if text.trim().is_empty() {
            return true;
        }
        match self {
            Self::Yaml | Self::Toml => is_template(text),
            // Macros can make almost anything valid, except for unbalanced brackets.
            Self::Code(language) if language.has_macros => {
                is_balanced(text, '{', '}') && is_balanced(text, '(', ')')
            }
            // JavaScript's grammar does not know Flow's type annotations.
            Self::Code(language) => {
                language.has_partial_grammar || text::head(text, 1000).contains("@flow")
            }
            Self::Json | Self::JsonWithComments | Self::JsonLines => false,
        }
    }
}

/// Whether `text` has the marks of a template language such as Jinja. `${{` does not count.
fn is_template(text: &str) -> bool {
    text.contains("{%")
        || text
            .match_indices("{{")
            .any(|(at, _)| !text[..at].ends_with('$'))
}

fn is_balanced(text: &str, open: char, close: char) -> bool {
    text.matches(open).count() == text.matches(close).count()
}

/// Something that keeps code from compiling.
struct Problem {
    /// What it is, worded to stand before "line 3".
    what: String,
    line: usize,
    /// Whether the grammar itself refuses the code.
    is_syntax_error: bool,
}

impl Problem {
    /// Words the problem, which is one of `source`, as [`Verdict::Broken`] holds it.
    fn describe(&self, language: &Language, source: &str) -> String {
        let place = text::numbered(source, self.line, self.line, 100);
        let message = format!("{}: {} line {place}", language.name, self.what);
        message.trim_end().into()
    }
}

fn check_code(language: &Language, source: &str, deadline: &Deadline) -> Verdict {
    match problems_in(language, source, deadline).as_deref() {
        None => Verdict::Unknown,
        Some([]) => Verdict::Parses,
        Some([first, ..]) => Verdict::Broken(first.describe(language, source)),
    }
}

/// Describes a problem that the code `after` has and the code `before` had not, even if that had
/// others. The words are those of [`Verdict::Broken`].
pub fn new_problem(
    language: &Language,
    before: &str,
    after: &str,
    deadline: &Deadline,
) -> Option<String> {
    let new = problems_in(language, after, deadline).filter(|all| !all.is_empty())?;
    let old = problems_in(language, before, deadline)?;
    // The grammar may name the same syntax error differently once the code around it has changed.
    fn kind_of(problem: &Problem) -> Option<&str> {
        (!problem.is_syntax_error).then_some(&problem.what)
    }
    let mut growth: HashMap<_, isize> = HashMap::new();
    for (problems, step) in [(&old, -1), (&new, 1)] {
        for problem in problems {
            *growth.entry(kind_of(problem)).or_default() += step;
        }
    }
    // Of the problems of a kind that has grown, one on a changed line is the new one.
    let old_lines: HashSet<_> = before.lines().collect();
    let lines: Vec<_> = after.lines().collect();
    let is_on_old_line = |it: &&Problem| {
        let line = lines.get(it.line - 1);
        line.is_some_and(|line| old_lines.contains(line))
    };
    let grown = new.iter().filter(|it| growth[&kind_of(it)] > 0);
    Some(grown.min_by_key(is_on_old_line)?.describe(language, after))
}

/// Returns the problems of `source`, or `None` if it cannot be parsed in time. Only the first
/// syntax error is among them, since the others may follow from it.
fn problems_in(language: &Language, source: &str, deadline: &Deadline) -> Option<Vec<Problem>> {
    let mut tree = kept_tree(language, source).or_else(|| language.parse(source, deadline))?;
    let mut source = Cow::Borrowed(source);
    if tree.root_node().has_error()
        && let Some(older) = newer_syntax::in_older_syntax(language, &source)
    {
        tree = language.parse(&older, deadline)?;
        source = older.into();
    }
    let root = tree.root_node();
    let mut problems = Vec::new();
    let mut add = |what: String, node: Node<'_>, is_syntax_error| {
        problems.push(Problem {
            what,
            line: node.start_position().row + 1,
            is_syntax_error,
        });
    };
    if root.has_error() {
        if language.has_macros && each_variant_parses(language, &source, deadline) {
            return Some(Vec::new());
        }
        let error = first_error(root);
        if error.is_missing() {
            add(format!("missing `{}` at", error.kind()), error, true);
        } else {
            add("error from".into(), error, true);
        }
    } else if language.nests_by_indentation {
        for node in find_misindented(root, &source) {
            add("wrong indentation or an empty block at".into(), node, false);
        }
    }
    for (what, node) in early_errors::find(language, root, &source) {
        add(format!("{what} at"), node, false);
    }
    Some(problems)
}

/// Whether `source` parses once its `#if`s are resolved. A bracket may open in one conditional and
/// close in another, which the grammars cannot follow.
fn each_variant_parses(language: &Language, source: &str, deadline: &Deadline) -> bool {
    let Some(variants) = conditionals::variants(source) else {
        return false;
    };
    variants.iter().all(|variant| {
        let tree = language.parse(variant, deadline);
        tree.is_some_and(|tree| !tree.root_node().has_error())
    })
}

/// Returns the innermost node of the first error below `node`.
fn first_error(mut node: Node<'_>) -> Node<'_> {
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    node
}

/// Finds each statement that is out of line with its block, and each block without statements.
/// Python refuses both, but its grammar accepts them.
fn find_misindented<'t>(module: Node<'t>, source: &str) -> Vec<Node<'t>> {
    let mut found = Vec::new();
    let mut pending = vec![module];
    while let Some(node) = pending.pop() {
        let children: Vec<_> = node
            .named_children(&mut node.walk())
            .filter(|child| !child.is_extra())
            .collect();
        if node.kind() == "block" && children.is_empty() {
            found.push(node);
        }
        if matches!(node.kind(), "block" | "module") {
            // The module has no indentation. In a block, the first statement sets it.
            let mut expected = if node == module { Some("") } else { None };
            for statement in &children {
                if let Some(indent) = indentation_of(*statement, source)
                    && indent != *expected.get_or_insert(indent)
                {
                    found.push(*statement);
                }
            }
        }
        pending.extend(children.into_iter().rev());
    }
    found
}

/// Returns the spaces and tabs before `statement`, or `None` if it does not start a logical line.
fn indentation_of<'s>(statement: Node<'_>, source: &'s str) -> Option<&'s str> {
    let start = statement.start_byte();
    let (above, indent) = source[..start].split_at(start - statement.start_position().column);
    let is_continued = text::without_line_ending(above).ends_with('\\');
    let starts_line = indent.chars().all(|c| c == ' ' || c == '\t');
    (starts_line && !is_continued).then_some(indent)
}
