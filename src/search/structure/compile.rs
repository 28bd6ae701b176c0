//! Compiles a pattern for one language.
//!
//! A grammar parses whole files, but a pattern may be a fragment such as a method or a match arm.
//! So the pattern is put inside each of the language's frames in turn, until the result parses and
//! one node covers exactly the pattern.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{parse::parse_seeking, tree::Node};
use crate::{base::deadline::Deadline, search::syntax::language::Language};

/// The deepest tree that a pattern may have, because matching recurses over it.
const MAX_PATTERN_DEPTH: usize = 100;
/// What follows a variable that is spelled as a call, so that it parses as a statement.
const AS_CALL: &str = "(µ);";

/// Matches a pattern variable: `$A`, `$$$REST` or `$$$`. Its groups are the dollars and the name.
pub static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\$\$?\$?)([A-Z_][A-Z0-9_]*)\b|(\$\$\$)()").expect("a valid pattern")
});

/// A pattern that has been compiled for one language.
pub struct Compiled {
    /// The ways in which the language can read the pattern, each as a different kind of node.
    pub readings: Vec<Goal>,
    /// The names, literals and keywords that every match holds. A file that lacks one need not be
    /// parsed.
    pub words: Vec<String>,
    /// Whether the pattern has a macro inside it. A match may then reach into a macro that lacks
    /// some of the `words`.
    pub has_inner_macro: bool,
}

/// One node of a pattern.
pub struct Goal {
    pub kind: u16,
    /// The goal as the pattern spells it. It is empty for a branch.
    pub text: String,
    pub shape: Shape,
}

/// What a goal asks of the code.
pub enum Shape {
    Branch(Vec<Goal>),
    /// A name, a literal or a comment, which must have the same text.
    Word,
    /// A keyword, an operator or punctuation.
    Token,
    /// `$A`, which takes one named node, or `$$A`, which also takes a token.
    One {
        takes_token: bool,
    },
    /// `$$$A`, which takes any number of siblings. If it stands for an indented body, it does not
    /// take the `else` after that body.
    Many {
        is_body: bool,
    },
}

impl Goal {
    /// Returns the name under which this variable captures. `$$$` and `$_` have none.
    pub fn name(&self) -> Option<&str> {
        let is_variable = matches!(self.shape, Shape::One { .. } | Shape::Many { .. });
        let name = self.text.trim_start_matches('$');
        (is_variable && !name.is_empty() && !name.starts_with('_')).then_some(name)
    }

    /// Returns the names, literals and keywords here that a match must spell in the same way.
    fn words(&self, language: &Language) -> Vec<String> {
        // PHP's keywords may be written in any case.
        let is_keyword = language.family != "php" && self.text.chars().all(char::is_lowercase);
        match &self.shape {
            Shape::Word => vec![self.text.clone()],
            Shape::Token if is_keyword => vec![self.text.clone()],
            Shape::Branch(children) => children
                .iter()
                .flat_map(|child| child.words(language))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether a goal below this one has this `kind`.
    fn holds(&self, kind: u16) -> bool {
        let Shape::Branch(children) = &self.shape else {
            return false;
        };
        let is_or_holds = |child: &Self| child.kind == kind || child.holds(kind);
        children.iter().any(is_or_holds)
    }
}

/// Compiles `source`, or returns `None` if it is not one piece of code in `language`.
pub fn compile(source: &str, language: &'static Language, deadline: &Deadline) -> Option<Compiled> {
    let sigil = language.pattern_sigil.to_string();
    let source = VARIABLE.replace_all(source, |found: &regex::Captures<'_>| {
        found[0].replace('$', &sigil)
    });
    let with_calls = (language.family == "csharp").then(|| with_bodies_as_calls(&source));
    let mut by_kind = BTreeMap::new();
    for frame in language.pattern_frames {
        let mut spellings = with_calls.iter().chain([&source]);
        if let Some(reading) =
            spellings.find_map(|it| read_in_frame(it, *frame, language, deadline))
        {
            by_kind.insert(reading.kind, reading);
            if !language.tries_all_frames {
                break;
            }
        }
    }
    let readings: Vec<_> = by_kind.into_values().collect();
    let (first, others) = readings.split_first()?;

    let mut words = first.words(language);
    for other in others {
        let other_words = other.words(language);
        words.retain(|word| other_words.contains(word));
    }
    let has_inner_macro = language
        .macro_tokens
        .is_some_and(|(call, _)| first.holds((language.grammar)().id_for_node_kind(call, true)));
    Some(Compiled {
        readings,
        words,
        has_inner_macro,
    })
}

/// Makes a call of each variable that ends a block. C#'s grammar takes no bare name for a
/// statement, and would read `if (a) { $$$B }` as something else.
fn with_bodies_as_calls(source: &str) -> Cow<'_, str> {
    static BODY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([{;}]\s*µ+[A-Z0-9_]*)(\s*\})").expect("a valid pattern"));
    BODY.replace_all(source, format!("${{1}}{AS_CALL}$2"))
}

/// Parses `source` between the two texts of a frame. If one node covers exactly `source`, this
/// returns that node as a goal.
fn read_in_frame(
    source: &str,
    (before, after): (&str, &str),
    language: &'static Language,
    deadline: &Deadline,
) -> Option<Goal> {
    let framed = format!("{before}{source}{after}");
    let (tree, original) = parse_seeking(&framed, language, &[], deadline)?;
    let is_too_deep = |node: Node<'_>| node.upwards().nth(MAX_PATTERN_DEPTH).is_some();
    if tree.nodes().any(is_too_deep)
        || !has_only_harmless_errors(original.root_node(), &framed, language.pattern_sigil)
    {
        return None;
    }
    let end = before.len() + source.len();
    let covers_source =
        |node: &Node<'_>| node.start() == before.len() && node.end_with_comments() == end;
    let innermost = tree.nodes().rfind(covers_source)?;
    // Several statements are refused, because they would match only where they are all that a
    // block or a file has.
    let is_block = innermost.parent().is_none() || innermost.kind().starts_with("statement");
    if is_block
        && innermost.children().count() > 1
        && innermost
            .children()
            .all(|child| child.is_named() || child.is_comment())
    {
        return None;
    }
    Some(to_goal(innermost))
}

fn to_goal(node: Node<'_>) -> Goal {
    let language = node.tree.language;
    let code = node.text().strip_suffix(AS_CALL).unwrap_or(node.text());
    let with_dollars = code.replace(language.pattern_sigil, "$");
    let variable = VARIABLE
        .captures(&with_dollars)
        .filter(|_| node.text().starts_with(language.pattern_sigil))
        .filter(|variable| variable[0].len() == with_dollars.len());
    let (text, shape) = match variable.map(|variable| variable.extract::<2>().1[0].len()) {
        Some(3) => {
            let is_body = language.nests_by_indentation && node.kind() == "block";
            (with_dollars, Shape::Many { is_body })
        }
        Some(dollars) => {
            let takes_token = dollars == 2;
            (with_dollars, Shape::One { takes_token })
        }
        None if !node.is_leaf() => {
            let children = node.children().map(to_goal).collect();
            (String::new(), Shape::Branch(children))
        }
        None if node.is_named() || node.is_comment() => (node.text().into(), Shape::Word),
        None => (node.text().into(), Shape::Token),
    };
    Goal {
        kind: node.kind_id(),
        text,
        shape,
    }
}

/// Whether the only syntax errors below `node` are those that a pattern may have. It may leave out
/// a closing `;`, and may put a variable where the grammar wants more than a name.
fn has_only_harmless_errors(node: tree_sitter::Node<'_>, text: &str, sigil: char) -> bool {
    if node.is_missing() {
        return node.kind() == ";";
    }
    if node.is_error() {
        let Some(name) = text[node.byte_range()].strip_prefix(sigil) else {
            return false;
        };
        return name
            .chars()
            .all(|c| c == sigil || c == '_' || c.is_ascii_uppercase() || c.is_ascii_digit());
    }
    node.children(&mut node.walk())
        .filter(tree_sitter::Node::has_error)
        .all(|child| has_only_harmless_errors(child, text, sigil))
}
