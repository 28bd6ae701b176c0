//! Changing text: exact replacements, views, patches and encodings. Nothing here touches a file.

pub mod edited;
pub mod encoding;
pub mod endings;
pub mod matching;
pub mod nearest_lines;
pub mod patch;
pub mod replace;
pub mod view;

pub use self::edited::Edited;
