//! Finds code and reads its structure, for the `read` and `edit` commands and for `refactor/`.
//!
//! `files/` decides which files a search covers, and searches them by name or by line. `syntax/`
//! turns one file's text into declarations, and checks whether it parses. The other three folders
//! build on those two: `query/` answers a symbol's name or a question in plain words, `structure/`
//! matches and rewrites code patterns, and `usage/` lists every occurrence of a name.
//!
//! Nothing is indexed, so nothing goes stale. Each call narrows the files with a text search, and
//! parses only those that remain. Nothing here knows about the guest.

mod files;
mod query;
mod structure;
mod syntax;
mod usage;

#[cfg(feature = "executable")]
pub use self::syntax::allocator::install as install_parser_allocator;
pub use self::{
    files::{
        area::Area,
        content::searchable,
        globs::Globs,
        grep::{Dialect, Grep},
        hits::Hits,
        names::{files_containing, glob, stamps},
    },
    query::{
        about::about,
        document::{Document, Span, declarations_in, is_code},
        evidence::{Evidence, evidence},
        lookup::{Status, look_up, look_up_all},
        outline::outlines,
        symbol::Symbol,
    },
    structure::{
        find::{PatternHit, find_pattern},
        pattern::Pattern,
        rewrite::{Obstacles, Rewrite},
    },
    syntax::{
        check::{Syntax, Verdict},
        data_as_json::to_json,
        declarations::Declaration,
        kind::Kind,
        language::Language,
        languages::LANGUAGES,
        name_rules::NameRules,
        trees::update_tree,
    },
    usage::{
        hyphens::{hyphenated, is_built_in, is_directive},
        mention::{Mention, Role, Sort},
        occurrences::Occurrences,
        source::{Source, Words, text_of, word_offsets},
        strings::last_word,
    },
};
