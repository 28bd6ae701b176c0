//! The languages that supernova can parse.

use std::{
    ops::ControlFlow,
    path::Path,
    time::{Duration, Instant},
};

use tree_sitter::{ParseOptions, Parser, Tree};

/// Larger files are generated or data, and slow to parse.
const MAX_PARSED_BYTES: usize = 2 << 20;
/// Recovering from errors can take very long on text that is not really the language.
const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

pub struct Language {
    pub name: &'static str,
    extensions: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
}

static LANGUAGES: [Language; 3] = [
    Language {
        name: "JavaScript",
        extensions: &["js", "jsx", "mjs", "cjs"],
        grammar: || tree_sitter_javascript::LANGUAGE.into(),
    },
    Language {
        name: "TypeScript",
        extensions: &["ts", "mts", "cts"],
        grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    },
    Language { name: "TSX", extensions: &["tsx"], grammar: || tree_sitter_typescript::LANGUAGE_TSX.into() },
];

impl Language {
    pub fn of(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?.to_str()?;
        LANGUAGES.iter().find(|language| language.extensions.contains(&extension))
    }

    /// `None` if the text is too large or takes too long.
    pub fn parse(&self, text: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&(self.grammar)()).ok().filter(|()| text.len() <= MAX_PARSED_BYTES)?;
        let started = Instant::now();
        let mut in_time =
            |_: &_| if started.elapsed() < MAX_PARSE_TIME { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        parser.parse_with_options(
            &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
            None,
            Some(ParseOptions::new().progress_callback(&mut in_time)),
        )
    }
}
