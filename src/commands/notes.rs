//! What a program's calls leave for its report, beside their values.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::view_origins::Origins;
use crate::{
    base::{control_codes::OutputCleaner, sync::lock},
    report::Outcome,
    search::Syntax,
    shell::Job,
};

#[derive(Default)]
pub struct Notes {
    changes: Mutex<Changes>,
    lines: Mutex<Vec<String>>,
    pub cleaner: Mutex<OutputCleaner>,
    pub views: Mutex<Origins>,
    pub jobs_started: Mutex<Vec<Arc<Job>>>,
}

/// The notes that a discarded checkpoint takes back.
#[derive(Clone, Default)]
pub struct Changes {
    receipts: Vec<Arc<str>>,
    /// By file, so that a later change that mends it withdraws the warning.
    warnings: BTreeMap<String, Warning>,
}

/// A file that this program has broken.
#[derive(Clone)]
pub struct Warning {
    pub syntax: Syntax,
    pub how: String,
}

impl Warning {
    pub fn line(&self, file: &str) -> String {
        format!("check: {file} no longer parses as {}", self.how)
    }
}

impl Notes {
    pub fn add(&self, line: String) {
        let mut lines = lock(&self.lines);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }

    pub fn add_all(&self, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            self.add(line);
        }
    }

    /// Keeps it for a program that returns nothing, and passes it on.
    pub fn receipt(&self, receipt: String) -> String {
        lock(&self.cleaner).note_file(&receipt);
        lock(&self.changes).receipts.push(receipt.as_str().into());
        receipt
    }

    pub fn broken_syntax(&self, file: &str) -> Option<Syntax> {
        lock(&self.changes).warnings.get(file).map(|warning| warning.syntax)
    }

    /// A warning follows a file that is moved, and goes with one that is removed.
    pub fn move_warning(&self, from: &str, to: Option<&str>) {
        let warnings = &mut lock(&self.changes).warnings;
        if let (Some(warning), Some(to)) = (warnings.remove(from), to) {
            warnings.insert(to.into(), warning);
        }
    }

    pub fn warn(&self, file: &str, warning: Option<Warning>) {
        let warnings = &mut lock(&self.changes).warnings;
        match warning {
            Some(warning) => warnings.insert(file.into(), warning),
            None => warnings.remove(file),
        };
    }

    pub fn changes(&self) -> Changes {
        lock(&self.changes).clone()
    }

    pub fn rewind(&self, to: Changes) {
        *lock(&self.changes) = to;
    }

    pub fn jobs_started(&self) -> Vec<Arc<Job>> {
        lock(&self.jobs_started).clone()
    }

    pub fn move_into(&self, outcome: &mut Outcome) {
        let changes = std::mem::take(&mut *lock(&self.changes));
        outcome.receipts = changes.receipts.iter().map(ToString::to_string).collect();
        outcome.notices.extend(
            changes.warnings.iter().map(|(file, warning)| warning.line(file)).chain(lock(&self.lines).drain(..)),
        );
        outcome.cleaner = std::mem::take(&mut lock(&self.cleaner));
    }
}
