//! What a reaper, and so each of its commands, is held to.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Limits {
    /// Real paths. `None` leaves writes open.
    pub writable: Option<Vec<OsString>>,
    /// Folders in which a tool tries out a hard link. No file there can be written.
    pub linkable: Vec<OsString>,
    pub no_network: bool,
    /// Only where [`super::CONFINES_BY_PATTERN`].
    pub denied: Vec<Denied>,
}

/// What a glob matches in a folder, or with none the folder itself, and all below that.
#[derive(Serialize, Deserialize)]
pub struct Denied {
    pub base: OsString,
    pub glob: Option<String>,
    pub even_reads: bool,
}
