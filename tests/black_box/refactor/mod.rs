//! References, renames, moves with imports, and diagnostics.

mod by_syntax;
mod marked;
mod python;
mod servers;
mod typescript;
