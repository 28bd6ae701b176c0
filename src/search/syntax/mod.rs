//! What the text of one file declares, and whether it parses.

mod blanking;
pub mod check;
pub mod conditionals;
pub mod data_as_json;
pub mod data_formats;
pub mod declarations;
mod extent;
pub mod headings;
pub mod kind;
pub mod language;
pub mod languages;
pub mod name_rules;
mod naming;
mod yaml_as_json;
