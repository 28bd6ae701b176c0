//! The changes to one file.

use std::{ops::Range, path::PathBuf, sync::Arc};

pub struct FileEdits {
    pub path: PathBuf,
    /// The text for which they hold.
    pub text: Arc<str>,
    /// In order, and apart.
    pub splices: Vec<(Range<usize>, String)>,
}
