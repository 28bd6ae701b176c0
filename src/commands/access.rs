//! Which calls may run at the same time.

use std::path::PathBuf;

/// What a call needs to itself.
pub enum Access {
    Read,
    /// Of this real path.
    Change(PathBuf),
    /// Of files not known beforehand, or of what paths mean, as when a symlink is moved.
    ChangeAny,
    Barrier,
}

impl Access {
    pub fn may_overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Read, Self::Read) => true,
            // A file cannot be made while its folder's name is being taken by another.
            (Self::Change(a), Self::Change(b)) => !a.starts_with(b) && !b.starts_with(a),
            _ => false,
        }
    }
}
