//! What every layer uses.

pub mod control_codes;
pub mod deadline;
pub mod error;
pub mod json;
pub mod limits;
pub mod source_lines;
pub mod sync;
pub mod text;
pub mod value;
