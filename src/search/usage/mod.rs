//! Every place where a name stands, and what the syntax there says of it.

pub mod census;
pub mod mention;
mod reader;
pub mod source;
mod surroundings;
