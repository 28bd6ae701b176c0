//! `bash`

pub mod background;
pub mod foreground;
pub mod places;
