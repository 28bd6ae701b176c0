//! Whether a file parses, for the `check:` warning.

use std::path::Path;

use super::languages::Language;
use crate::{text, workspace::json};

#[derive(PartialEq)]
pub enum Verdict {
    Parses,
    /// Completes "no longer parses as …".
    Broken(String),
    Unknown,
}

/// `lenient` lets JSON have comments and trailing commas.
pub fn check(path: &Path, text: &str, lenient: bool) -> Verdict {
    if path.extension().is_some_and(|extension| extension == "json" || extension == "jsonc") {
        let name = path.to_string_lossy();
        let allows_comments = lenient
            || ["jsonc", "tsconfig", "jsconfig", ".vscode/", "devcontainer", ".eslintrc"]
                .iter()
                .any(|mark| name.contains(mark));
        let text = if allows_comments { json::without_comments(text) } else { text.into() };
        return json::validate(&text)
            .map_or_else(|error| Verdict::Broken(format!("JSON: {error}")), |_| Verdict::Parses);
    }
    let Some((language, tree)) = Language::of(path).and_then(|language| Some((language, language.parse(text)?))) else {
        return Verdict::Unknown;
    };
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
