//! Finding and understanding code. Nothing is indexed or cached, so nothing goes stale: a text search
//! narrows the files, and only those are parsed. Nothing here knows of the guest.

mod files;
mod query;
mod syntax;

pub use self::{
    files::{
        area::Area,
        content::searchable,
        globs::Globs,
        grep::{Grep, Hits, glob},
    },
    query::{
        about::about,
        document::{Document, Span, declarations_in},
        evidence::{Evidence, evidence},
        lookup::{Status, look_up},
    },
    syntax::{
        check::{Syntax, Verdict},
        declarations::Declaration,
    },
};
