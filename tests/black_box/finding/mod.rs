//! Finding code: glob, grep, declarations and questions.

mod declarations;
mod patterns;
mod questions;
mod search;
