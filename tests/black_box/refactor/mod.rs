//! References, renames, moves with imports, and diagnostics.

mod by_syntax;
mod compiled;
mod lookup;
mod marked;
mod python;
mod quoted;
mod repeated;
mod servers;
mod typescript;
mod unsure;
