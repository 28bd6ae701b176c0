//! Which files a search covers, and the searches by name and by line.

pub mod globs;
pub mod grep;
pub mod ignored;
pub mod walk;
