//! What a program's calls leave for its report, beside their values.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::{
    report::Outcome,
    shell::{Job, Noise},
    sync::lock,
};

#[derive(Default)]
pub struct Notes {
    changes: Mutex<Changes>,
    lines: Mutex<Vec<String>>,
    pub(super) noise: Mutex<Noise>,
    pub(super) jobs_started: Mutex<Vec<Arc<Job>>>,
}

/// The notes that a discarded checkpoint takes back.
#[derive(Clone, Default)]
pub struct Changes {
    receipts: Vec<Arc<str>>,
    /// By file, so that a later change that mends it withdraws the warning.
    warnings: BTreeMap<String, String>,
}

impl Notes {
    pub fn add(&self, line: String) {
        let mut lines = lock(&self.lines);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }

    pub(super) fn receipt(&self, receipt: &str) {
        lock(&self.changes).receipts.push(receipt.into());
    }

    pub(super) fn has_warning(&self, file: &str) -> bool {
        lock(&self.changes).warnings.contains_key(file)
    }

    pub(super) fn warn(&self, file: &str, warning: Option<String>) {
        let warnings = &mut lock(&self.changes).warnings;
        match warning {
            Some(warning) => warnings.insert(file.into(), warning),
            None => warnings.remove(file),
        };
    }

    pub(super) fn changes(&self) -> Changes {
        lock(&self.changes).clone()
    }

    pub(super) fn rewind(&self, to: Changes) {
        *lock(&self.changes) = to;
    }

    pub fn jobs_started(&self) -> Vec<Arc<Job>> {
        lock(&self.jobs_started).clone()
    }

    pub fn move_into(&self, outcome: &mut Outcome) {
        let changes = std::mem::take(&mut *lock(&self.changes));
        outcome.receipts = changes.receipts.iter().map(ToString::to_string).collect();
        outcome.notices.extend(changes.warnings.into_values().chain(lock(&self.lines).drain(..)));
        outcome.noise = std::mem::take(&mut lock(&self.noise));
    }
}
