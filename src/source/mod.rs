//! Finding and understanding code. Nothing is indexed or cached, so nothing goes stale: a text search
//! narrows the files, and only those are parsed. Nothing here knows of the guest.

mod about;
mod check;
mod conditionals;
mod declarations;
mod document;
mod evidence;
mod globs;
mod grep;
mod headings;
mod ignored;
mod languages;
mod lookup;
mod question;
mod symbol;
mod walk;

pub use self::{
    about::about,
    check::{Syntax, Verdict},
    document::{Document, Span, declarations_in},
    evidence::{Evidence, evidence},
    globs::Globs,
    grep::{Grep, Hits, glob},
    lookup::{Status, look_up},
    walk::Area,
};
