//! Defines the facts that supernova needs about a language, and parses text with its grammar.
//!
//! The facts for each language are in `languages.rs`.

use std::{
    borrow::Cow,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::{kind::Kind, name_rules::NameRules};
use crate::base::deadline::Deadline;

/// The largest text that is parsed. Larger files are generated or data, and slow to parse.
pub const MAX_PARSED_BYTES: usize = 8 << 20;
/// The time after which parsing one text is given up. Recovering from errors can take very long on
/// text that is not really in the language.
pub const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

/// Estimates the memory that the syntax tree of `text` takes. A text that is too large gets none.
pub fn tree_bytes(text: &str) -> usize {
    if text.len() > MAX_PARSED_BYTES {
        0
    } else {
        40 * text.len()
    }
}

type Names = &'static [&'static str];
/// Replaces parts of a text with spaces, so that no offset changes.
type Blanking = for<'t> fn(&'t str) -> Cow<'t, str>;

/// What supernova knows about one language. Unless a field says otherwise, its strings are kinds
/// of node in the language's tree-sitter grammar.
pub struct Language {
    /// The name that messages use.
    pub name: &'static str,
    /// The extensions of its files, without the dot.
    pub extensions: Names,
    /// The ID by which language servers know it. It is empty if the files also hold markup, which
    /// the server cannot read.
    pub id: &'static str,
    /// The `id` of the language with which it shares declarations and a server, as JavaScript does
    /// with TypeScript. For most languages this is their own `id`.
    pub family: &'static str,
    pub name_rules: &'static NameRules,
    pub grammar: fn() -> tree_sitter::Language,
    /// Blanks out the markup in a file, leaving its code.
    pub code_in: Blanking,
    /// Blanks out code that would mislead the grammar.
    pub without_distractions: Blanking,

    /// Each kind of node that declares something, and the kind of thing that it declares.
    pub declarations: &'static [(&'static str, Kind)],
    /// Children that give a class's node another kind, such as Swift's keyword `struct`.
    pub keywords: &'static [(&'static str, Kind)],
    /// Values that give a variable or a member another kind, as in `const f = () => {}`.
    pub values: &'static [(&'static str, Kind)],
    /// Nodes that declare a name only if they have a body. `struct s *p` merely uses `s`.
    pub need_a_body: Names,
    /// Declarations that add nothing if they have their parent's name, as in
    /// `const f = function f() {}`.
    pub may_repeat_parent: Names,
    /// Nodes that count as part of the one declaration inside them, such as `export`.
    pub wrappers: Names,
    /// Wrappers that are left out of a signature.
    pub silent_wrappers: Names,
    /// Nodes that count as part of the declaration after them, such as decorators.
    pub attributes: Names,
    /// Bodies that are not in a field called `body`.
    pub bodies: Names,
    /// Nodes whose variables are local, and so are not listed as declarations.
    pub scopes: Names,
    /// Nodes whose body is one of `scopes`, but holds variables that are not local.
    pub namespaces: Names,
    /// Nodes whose members only implement what is declared elsewhere.
    pub anonymous_classes: Names,
    /// Whether a function without a body is a prototype, as opposed to an empty definition.
    pub has_prototypes: bool,
    /// The nodes of a macro's call and of its tokens, if those tokens may hold declarations.
    pub macro_tokens: Option<(&'static str, &'static str)>,
    /// The node of a call and the field of its arguments, if `exports.name = wrap(() => …)`
    /// declares a function.
    pub wrapping_call: Option<(&'static str, &'static str)>,

    /// How to get from a node towards its name, where that is not by one of the usual fields.
    pub name_steps: &'static [(&'static str, Step)],
    /// The nodes other than identifiers that can be a name.
    pub names: Names,
    /// The declarator that makes a name a function's, and the node directly inside it that makes
    /// the name a pointer to a function instead.
    pub function_declarator: Option<(&'static str, &'static str)>,
    /// The field of a method that holds its receiver, and the node of the receiver's type name.
    pub receiver: Option<(&'static str, &'static str)>,
    /// Texts of which one stands just before every declared name, or empty if there are none such.
    /// `"\n"` means the start of a line. They save parsing the files that only use a name.
    pub introducers: Names,

    /// The character that replaces `$` in a pattern, so that the grammar reads `$A` as a name.
    pub pattern_sigil: char,
    /// Texts to put before and after a pattern so that it parses, in the order to try them.
    pub pattern_frames: &'static [(&'static str, &'static str)],
    /// Whether a pattern is matched as each frame reads it, and not only as the first does.
    pub tries_all_frames: bool,

    /// Whether the grammar refuses so much real code that a new file cannot be judged.
    pub has_partial_grammar: bool,
    /// Whether the language has C's preprocessor, which its grammar cannot fully follow.
    pub has_macros: bool,
    /// Whether indentation delimits blocks, as in Python.
    pub nests_by_indentation: bool,
}

/// One step down from a node towards the name that it declares.
#[derive(Clone, Copy)]
pub enum Step {
    /// Go to the child in this field.
    Field(&'static str),
    /// Go to the first child of this kind.
    Child(&'static str),
    /// Go to the last named child.
    LastChild,
    /// Go to the keyword `default`, if the node's value has no name of its own.
    Default,
}

impl Language {
    /// Returns the kind of thing that `node` may declare, or `None` if it is no declaration.
    pub fn kind_of(&self, node: Node<'_>) -> Option<Kind> {
        // A keyword's token may have the same kind as a declaring node, as `class` does.
        if !node.is_named() {
            return None;
        }
        kind_in(self.declarations, node)
    }

    /// Whether a name that follows the text `before` could be in its declaration.
    pub fn may_declare_after(&self, before: &str) -> bool {
        let before = before.trim_end_matches([' ', '\t']);
        let introduces =
            |word: &&str| before.ends_with(word) || (*word == "\n" && before.is_empty());
        self.introducers.is_empty() || self.introducers.iter().any(introduces)
    }

    /// Parses a file's text, after blanking out its markup and whatever would mislead the grammar.
    /// Returns `None` if the text is too large or takes too long.
    pub fn parse(&self, text: &str, deadline: &Deadline) -> Option<Tree> {
        if text.len() > MAX_PARSED_BYTES {
            return None;
        }
        self.parse_exactly(&self.blanked(text), deadline)
    }

    /// Returns a file's `text` as [`Self::parse`] gives it to the grammar.
    pub fn blanked<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match (self.code_in)(text) {
            Cow::Borrowed(code) => (self.without_distractions)(code),
            Cow::Owned(code) => (self.without_distractions)(&code).into_owned().into(),
        }
    }

    /// Parses `text` as [`Self::parse`] does, but without blanking anything out.
    pub fn parse_exactly(&self, text: &str, deadline: &Deadline) -> Option<Tree> {
        self.parse_reusing(text, None, deadline)
    }

    /// Like [`Self::parse_exactly`], but takes what has not changed from an `edited` tree.
    pub fn parse_reusing(
        &self,
        text: &str,
        edited: Option<&Tree>,
        deadline: &Deadline,
    ) -> Option<Tree> {
        // A short text is parsed before the parser first asks about the time.
        if text.len() > MAX_PARSED_BYTES || deadline.is_due() {
            return None;
        }
        // The grammars take a NUL for the end of the text, even in a string.
        if text.contains('\0') {
            return self.parse_reusing(&text.replace('\0', "\x01"), edited, deadline);
        }
        let mut parser = Parser::new();
        let started = Instant::now();
        // This fails only if a grammar was built for an incompatible version of tree-sitter.
        parser.set_language(&(self.grammar)()).ok()?;
        let mut stop_if_late = |_: &_| {
            if started.elapsed() > MAX_PARSE_TIME || deadline.is_due() {
                tracing::debug!(
                    language = self.name,
                    bytes = text.len(),
                    "parsing timed out"
                );
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        parser.parse_with_options(
            &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
            edited,
            Some(ParseOptions::new().progress_callback(&mut stop_if_late)),
        )
    }
}

/// Looks `node` up in one of a language's tables from kinds of node to kinds of declaration.
pub fn kind_in(table: &[(&str, Kind)], node: Node<'_>) -> Option<Kind> {
    let node_kind = node.kind();
    table
        .iter()
        .find(|(name, _)| *name == node_kind)
        .map(|(_, kind)| *kind)
}
