//! What passes between the host and a reaper.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Confinement {
    /// `None` leaves writes open.
    pub writable: Option<Vec<PathBuf>>,
    pub no_network: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// With stdin, stdout and stderr attached.
    Run(Launch),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Started { pid: i32 },
    CannotStart { errno: Option<i32>, reason: String },
    Ended(Exit),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Exit {
    /// 128 + n for signal n.
    pub code: i32,
    pub signal: Option<i32>,
    /// Descendants that outlived the command, and were ended.
    pub strays: usize,
    /// Descendants that could not be ended, such as those that sudo started.
    pub survivors: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// On top of supernova's own environment.
    pub env: Vec<(String, String)>,
    pub on_terminal: bool,
}
