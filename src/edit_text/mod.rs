//! Changing text: exact replacements, views, patches and encodings. Nothing here touches a file.

pub mod encoding;
pub mod nearest_lines;
pub mod patch;
pub mod replace;
pub mod view;
