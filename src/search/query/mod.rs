//! From a name or a question to the lines that answer it.

pub mod about;
pub mod document;
pub mod evidence;
pub mod guess;
pub mod lookup;
pub mod outline;
pub mod question;
pub mod symbol;
