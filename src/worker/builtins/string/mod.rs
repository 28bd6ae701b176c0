//! The methods of `String`, and `+=`.

pub mod append;
pub mod collate;
pub mod methods;
pub mod replacement;
pub mod units;
