//! Which files a search covers, and the searches by name and by line.

pub mod area;
pub mod content;
pub mod globs;
pub mod grep;
pub mod hits;
pub mod names;
mod regexp_grep;
pub mod rules;
pub mod walk;
