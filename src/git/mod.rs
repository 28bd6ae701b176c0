//! Everything that supernova knows about git. No other folder spells `.git` or runs git.
//!
//! `repository` finds repositories, `config` reads their settings, `ignore` says which paths git
//! ignores, `programs` and `hooks` what it would run, and `activity` what a running git is doing.
//! Searches, tracking and the guards share these.
//!
//! The rest serves undo. Git's own files cannot be restored as files: after a `gc` a branch lives
//! in `packed-refs`, and every `git status` may rewrite the index. So a change to them is recorded
//! by its meaning, as a [`StateChange`] (in `state`) of one ref, index entry or stash entry.
//!
//! - `refs`, `index` and `stash` each implement `StateKind`, which compares, reads and writes one
//!   kind of value. `kinds` lists them, and is what other folders call.
//! - `layout` says which files of a git folder hold such values.
//! - A [`View`] (in `view`) is a git folder as it is now, or as it was before a command.
//! - `config_text` changes single keys of a config, which is otherwise recorded as a file.
//! - `checkouts` tells whether a branch that is to be deleted is checked out.
//! - `objects` keeps the commits and blobs that earlier values need.
//!
//! A command may have written a repository's config. So git is started only through `run`, which
//! does not let it run a hook, a filter or a transport.

pub mod activity;
pub mod checkouts;
pub mod config;
mod config_text;
pub mod hooks;
pub mod ignore;
mod index;
mod index_entries;
pub mod kinds;
pub mod layout;
mod loose;
pub mod objects;
pub mod programs;
pub mod refs;
mod repository;
mod run;
mod stash;
mod state;
mod view;

pub use self::{
    config_text::ConfigText,
    index::KIND as INDEX_KIND,
    repository::{DOT_GIT, Repository, enclosing_dot_git, is_dot_git},
    state::StateChange,
    view::View,
};
