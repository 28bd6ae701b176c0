//! What the text of one file declares, and whether it parses.

pub mod check;
pub mod conditionals;
pub mod data_as_json;
pub mod data_formats;
pub mod declarations;
pub mod headings;
pub mod kind;
pub mod languages;
mod yaml_as_json;
