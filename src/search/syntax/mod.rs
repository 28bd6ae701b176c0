//! Works out what the text of one file declares, and whether it parses. Nothing here does I/O.
//!
//! Code is parsed with tree-sitter, and the same logic serves every language. What differs is
//! data: `language.rs` defines a table of facts, `languages.rs` fills it in for each language, and
//! `name_rules.rs` adds the scoping rules that `usage/` and `refactor/` need. `blanking.rs` hides
//! the parts of a file that would confuse its grammar, `allocator.rs` gives tree-sitter its memory,
//! and `trees.rs` keeps the latest trees.
//!
//! `declarations.rs` lists the declarations in a syntax tree, with `naming.rs` to find each one's
//! name and `extent.rs` its lines. `headings.rs` does the same for Markdown. `check.rs` decides
//! whether a file parses, with help from `conditionals.rs` for C, `early_errors.rs` for Python and
//! JavaScript, `newer_syntax.rs` where a grammar lags, and `data_formats.rs` for data files, which
//! `data_as_json.rs` and `yaml_as_json.rs` can also convert to JSON.

#[cfg(feature = "executable")]
pub mod allocator;
mod blanking;
pub mod check;
pub mod conditionals;
pub mod data_as_json;
pub mod data_formats;
pub mod declarations;
mod early_errors;
mod extent;
pub mod headings;
pub mod kind;
pub mod language;
pub mod languages;
pub mod name_rules;
mod naming;
mod newer_syntax;
pub mod trees;
mod yaml_as_json;
