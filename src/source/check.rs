//! Whether a file parses, for the `check:` warning.

use std::path::Path;

use super::languages::Language;
use crate::{json, text};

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

fn check_code(language: &Language, text: &str) -> Verdict {
    let Some(tree) = language.parse(text) else { return Verdict::Unknown };
    let mut node = tree.root_node();
    if !node.has_error() {
        return Verdict::Parses;
    }
    while let Some(child) = node.children(&mut node.walk()).find(|child| child.has_error()) {
        node = child;
    }
    let line = node.start_position().row + 1;
    let problem = if node.is_missing() { format!("missing `{}` at", node.kind()) } else { "error from".into() };
    Verdict::Broken(
        format!("{}: {problem} line {}", language.name, text::numbered(text, line, line, 100)).trim_end().into(),
    )
}
