//! What a request came to: whole as data, and within a budget as text for a model.

mod abridging;
mod answer;
mod blobs;
mod changed;
mod clip;
mod digest;
mod layout;
mod logs;
mod matches;
mod outcome;
mod render;

pub use self::{
    answer::Report,
    changed::{ChangeKind, ChangedFile},
    clip::{DEFAULT_CHARS, Piece},
    layout::{Layout, Listing, whole},
    logs::Logs,
    matches::Matches,
    outcome::{Image, ImageBudget, LogStream, Outcome, Outcomes, Traced},
    render::source_excerpt,
};
