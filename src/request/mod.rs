//! Requests: checked whole, then run as one program or a batch.

mod admit;
mod batch;
mod execute;
mod scheduler;
pub mod services;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use self::{
    admit::{Dialect, admit},
    batch::{recover, run},
};
use crate::{
    base::sync::lock, config::Config, downstream::Servers, guest::Guests, report::Stream, shell::Shell,
    workspace::Workspace,
};

/// What every request of a server or run shares.
pub struct Services {
    pub config: Config,
    pub workspace: Arc<Workspace>,
    pub shell: Arc<Shell>,
    pub servers: Arc<Servers>,
    pub guests: Arc<Guests>,
    /// What recovery did, until a report has said it.
    pub recovered: Mutex<Vec<String>>,
}

pub struct Request {
    entries: Vec<Entry>,
    is_batch: bool,
    parallel: bool,
    timeout: Option<Duration>,
}

struct Entry {
    source: Source,
    /// JSON text.
    data: Option<Arc<str>>,
}

#[derive(Clone)]
enum Source {
    Code(Arc<str>),
    File(String),
}

/// How a front door follows and steers a request.
#[derive(Clone, Default)]
pub struct Caller {
    pub cancel: CancellationToken,
    /// Gets each `console` line of a single program as it happens.
    pub logs: Option<mpsc::Sender<(Stream, String)>>,
    pub activity: Activity,
    /// More requests will follow: a worker is kept ready, and so is the whole of a clipped text.
    pub is_server: bool,
}

/// The calls that are running now.
#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<Vec<String>>>);

impl Activity {
    pub fn describe(&self) -> String {
        let calls = lock(&self.0);
        if calls.is_empty() { "running the program".into() } else { crate::base::text::some_of(calls.iter(), 1) }
    }

    fn begin(&self, call: String) {
        lock(&self.0).push(call);
    }

    fn end(&self, call: &str) {
        let mut calls = lock(&self.0);
        calls.iter().position(|other| other == call).map(|index| calls.remove(index));
    }
}
