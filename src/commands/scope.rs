//! What a call runs in.

use std::sync::Arc;

use super::{notes::Notes, open_checkpoint::Checkpoint};
use crate::{base::deadline::Deadline, downstream::Servers, shell::Shell, workspace::Files};

#[derive(Clone)]
pub struct Scope {
    /// Its deadline is the request's, so that a change under way finishes when only the program has failed.
    pub files: Files,
    pub shell: Arc<Shell>,
    pub servers: Arc<Servers>,
    pub notes: Arc<Notes>,
    /// Also comes when the program ends.
    pub deadline: Deadline,
    pub dry_run: bool,
    /// The open checkpoint, if the call belongs to it.
    pub checkpoint: Option<Arc<Checkpoint>>,
}
