//! The languages that supernova can parse.

use std::{
    borrow::Cow,
    ops::ControlFlow,
    path::Path,
    sync::LazyLock,
    time::{Duration, Instant},
};

use regex::Regex;
use tree_sitter::{ParseOptions, Parser, Tree};

use super::kind::Kind;
use crate::base::deadline::Deadline;

/// Larger files are generated or data, and slow to parse.
pub const MAX_PARSED_BYTES: usize = 8 << 20;
/// Recovering from errors can take very long on text that is not really the language.
pub const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

/// Roughly what the syntax tree of `text` takes.
pub fn tree_bytes(text: &str) -> usize {
    if text.len() > MAX_PARSED_BYTES { 0 } else { 40 * text.len() }
}

pub struct Language {
    pub name: &'static str,
    extensions: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
    /// Each kind of node that declares something, and our word for it.
    pub declarations: &'static [(&'static str, Kind)],
    /// Nodes that belong to the one declaration inside them, such as `export`.
    pub wrappers: &'static [&'static str],
    /// If not empty, one of these stands just before every declared name; `"\n"` is a line's start.
    /// That spares parsing the files that only use a name.
    introducers: &'static [&'static str],
    pub has_macros: bool,
    pub nests_by_indentation: bool,
}

const SCRIPT: Language = Language {
    name: "JavaScript",
    extensions: &["js", "jsx", "mjs", "cjs"],
    grammar: || tree_sitter_javascript::LANGUAGE.into(),
    declarations: &[
        ("function_declaration", Kind::Function),
        ("generator_function_declaration", Kind::Function),
        ("function_signature", Kind::Function),
        ("function_expression", Kind::Function),
        ("class_declaration", Kind::Class),
        ("abstract_class_declaration", Kind::Class),
        ("class", Kind::Class),
        ("method_definition", Kind::Method),
        ("method_signature", Kind::Method),
        ("abstract_method_signature", Kind::Method),
        ("interface_declaration", Kind::Interface),
        ("type_alias_declaration", Kind::Type),
        ("enum_declaration", Kind::Enum),
        ("internal_module", Kind::Module),
        ("variable_declarator", Kind::Variable),
        ("pair", Kind::Member),
        ("field_definition", Kind::Member),
        ("public_field_definition", Kind::Member),
        ("assignment_expression", Kind::Member),
        ("export_statement", Kind::Member),
    ],
    wrappers: &[
        "export_statement",
        "lexical_declaration",
        "variable_declaration",
        "ambient_declaration",
        "expression_statement",
    ],
    introducers: &[],
    has_macros: false,
    nests_by_indentation: false,
};

const C: Language = Language {
    name: "C",
    extensions: &["c"],
    grammar: || tree_sitter_c::LANGUAGE.into(),
    declarations: &[
        ("function_definition", Kind::Function),
        ("declaration", Kind::Variable),
        ("field_declaration", Kind::Member),
        ("struct_specifier", Kind::Struct),
        ("union_specifier", Kind::Union),
        ("enum_specifier", Kind::Enum),
        ("class_specifier", Kind::Class),
        ("type_definition", Kind::Type),
        ("alias_declaration", Kind::Type),
        ("concept_definition", Kind::Concept),
        ("namespace_definition", Kind::Module),
        ("preproc_def", Kind::Macro),
        ("preproc_function_def", Kind::Macro),
    ],
    wrappers: &["template_declaration"],
    introducers: &[],
    has_macros: true,
    nests_by_indentation: false,
};

/// To add a language, add its grammar crate and a row here.
static LANGUAGES: [Language; 9] = [
    Language {
        name: "Rust",
        extensions: &["rs"],
        grammar: || tree_sitter_rust::LANGUAGE.into(),
        declarations: &[
            ("function_item", Kind::Function),
            ("function_signature_item", Kind::Function),
            ("struct_item", Kind::Struct),
            ("enum_item", Kind::Enum),
            ("union_item", Kind::Union),
            ("trait_item", Kind::Trait),
            ("impl_item", Kind::Impl),
            ("type_item", Kind::Type),
            ("associated_type", Kind::Type),
            ("mod_item", Kind::Module),
            ("const_item", Kind::Constant),
            ("static_item", Kind::Constant),
            ("macro_definition", Kind::Macro),
        ],
        wrappers: &[],
        introducers: &[
            "fn",
            "struct",
            "enum",
            "union",
            "trait",
            "type",
            "mod",
            "const",
            "static",
            "static mut",
            "macro_rules!",
            "r#",
        ],
        has_macros: false,
        nests_by_indentation: false,
    },
    SCRIPT,
    Language {
        name: "TypeScript",
        extensions: &["ts", "mts", "cts"],
        grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        ..SCRIPT
    },
    Language { name: "TSX", extensions: &["tsx"], grammar: || tree_sitter_typescript::LANGUAGE_TSX.into(), ..SCRIPT },
    Language {
        name: "Python",
        extensions: &["py", "pyi"],
        grammar: || tree_sitter_python::LANGUAGE.into(),
        declarations: &[
            ("function_definition", Kind::Function),
            ("class_definition", Kind::Class),
            ("assignment", Kind::Variable),
            ("type_alias_statement", Kind::Type),
        ],
        wrappers: &["decorated_definition", "expression_statement"],
        introducers: &["def", "class", "type", "\n"],
        has_macros: false,
        nests_by_indentation: true,
    },
    Language {
        name: "Go",
        extensions: &["go"],
        grammar: || tree_sitter_go::LANGUAGE.into(),
        declarations: &[
            ("function_declaration", Kind::Function),
            ("method_declaration", Kind::Method),
            ("method_elem", Kind::Method),
            ("type_spec", Kind::Type),
            ("type_alias", Kind::Type),
            ("const_spec", Kind::Variable),
            ("var_spec", Kind::Variable),
        ],
        wrappers: &["type_declaration", "const_declaration", "var_declaration"],
        introducers: &["func", ")", "type", "const", "var", "\n"],
        has_macros: false,
        nests_by_indentation: false,
    },
    Language {
        name: "Java",
        extensions: &["java"],
        grammar: || tree_sitter_java::LANGUAGE.into(),
        declarations: &[
            ("class_declaration", Kind::Class),
            ("record_declaration", Kind::Class),
            ("interface_declaration", Kind::Interface),
            ("annotation_type_declaration", Kind::Interface),
            ("enum_declaration", Kind::Enum),
            ("method_declaration", Kind::Method),
            ("annotation_type_element_declaration", Kind::Method),
            ("constructor_declaration", Kind::Method),
            ("field_declaration", Kind::Variable),
            ("constant_declaration", Kind::Variable),
        ],
        wrappers: &[],
        introducers: &[],
        has_macros: false,
        nests_by_indentation: false,
    },
    C,
    // A `.h` file may be either, and this grammar reads both.
    Language {
        name: "C++",
        extensions: &["h", "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "ipp"],
        grammar: || tree_sitter_cpp::LANGUAGE.into(),
        ..C
    },
];

impl Language {
    /// Blanks macros such as `API` in `API int f()`, which C's grammars take for a type. Offsets stay.
    fn without_distractions<'t>(&self, text: &'t str) -> Cow<'t, str> {
        static EXPORT_MACRO: LazyLock<Regex> = LazyLock::new(|| {
            let before_function = concat!(
                r"^[ \t]*(?:static[ \t]+)?([A-Z][A-Z0-9_]{2,})[ \t]+",
                r"(?:[A-Za-z_][\w:]*[ \t*&]+)+[A-Za-z_][\w:]*[ \t]*\("
            );
            let before_class = r"\b(?:class|struct)[ \t]+([A-Z][A-Z0-9_]{2,})[ \t]+[A-Z]\w*[ \t]*(?:[:{]|final)";
            Regex::new(&format!("(?m-u){before_function}|{before_class}")).expect("a valid pattern")
        });
        if !self.has_macros {
            return text.into();
        }
        EXPORT_MACRO.replace_all(text, |found: &regex::Captures<'_>| {
            let (whole, [name]) = found.extract();
            whole.replacen(name, &" ".repeat(name.len()), 1)
        })
    }

    /// Whether a name that follows `before` could be being declared.
    pub fn may_declare_after(&self, before: &str) -> bool {
        let before = before.trim_end_matches([' ', '\t']);
        let introduces = |word: &&str| before.ends_with(word) || (*word == "\n" && before.is_empty());
        self.introducers.is_empty() || self.introducers.iter().any(introduces)
    }

    pub fn of(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?.to_str()?;
        LANGUAGES.iter().find(|language| language.extensions.contains(&extension))
    }

    /// `None` if the text is too large or takes too long.
    pub fn parse(&self, text: &str, deadline: &Deadline) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&(self.grammar)()).ok().filter(|()| text.len() <= MAX_PARSED_BYTES)?;
        let (text, started) = (self.without_distractions(text), Instant::now());
        let mut in_time = |_: &_| {
            let is_late = started.elapsed() > MAX_PARSE_TIME || deadline.is_due();
            if is_late { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        parser.parse_with_options(
            &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
            None,
            Some(ParseOptions::new().progress_callback(&mut in_time)),
        )
    }
}
