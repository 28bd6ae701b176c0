//! What a request came to: whole as data, and within a budget as text for a model.

mod answer;
mod changed;
mod clip;
mod layout;
mod logs;
mod outcome;
mod render;

pub use self::{
    answer::Report,
    changed::{ChangeKind, ChangedFile},
    clip::Piece,
    layout::{Layout, Listing},
    logs::Logs,
    outcome::{Image, ImageBudget, LogStream, Outcome, Outcomes, Traced},
    render::source_excerpt,
};
