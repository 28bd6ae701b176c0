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
}
