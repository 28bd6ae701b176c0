//! This file makes the diff of what some past requests did.

use std::path::PathBuf;

use super::{
    changes::{Diff, of_changes},
    writer::OnQuote,
};
use crate::{
    base::error::{Result, fail},
    changes::{Area, NetEffect, PathChange},
    history::{
        catalog::{Catalog, Request},
        handle::History,
        selection::Selection,
        sources::Sources,
        summary::PastRequest,
    },
    journal::{Direction, Remaining},
};

impl History {
    /// Returns what the selected requests did, and those requests, newest first. Ignored files are
    /// left out unless they are among the selected paths.
    pub fn diff(
        &self,
        selection: &Selection,
        on_quote: OnQuote<'_>,
    ) -> Result<(Diff, Vec<PastRequest>)> {
        let catalog = Catalog::of(self)?;
        let mut chosen = match self.named(&catalog, selection)? {
            Some(named) => named,
            None => vec![self.newest_to_show(&catalog, selection)?],
        };
        if selection.since.is_some() {
            // A range shows what has changed since then, which leaves out the undone requests. If
            // all of it is undone, it shows what they had changed, as a single request does.
            let stands =
                |request: &&Request| catalog.remaining_of_request(request) != Remaining::Nothing;
            if chosen.iter().any(stands) {
                chosen.retain(stands);
            } else {
                chosen.retain(|request| !request.is_checkpoint());
            }
        }
        let mut steps = Vec::new();
        let mut undo_steps = Vec::new();
        for record in chosen.iter().flat_map(|request| &request.records) {
            steps.extend(self.changes_of(record).steps);
            // An undo keeps what it displaces, which is how the request had left its files.
            for undo in catalog.naming(&record.id, Direction::Undo) {
                undo_steps.extend(undo.steps(&self.workspace.root).unwrap_or_default());
            }
        }
        let changes: Vec<_> = NetEffect::of(&steps)
            .changes()
            .filter(|change| is_selected(change, selection))
            .collect();
        let sources = Sources::of(steps.iter().chain(&undo_steps));
        let diff = of_changes(&changes, &sources, &self.workspace, on_quote);
        let requests = chosen
            .into_iter()
            .map(|request| self.describe(&catalog, request))
            .collect();
        Ok((diff, requests))
    }

    /// Returns the newest request that changed one of the selected paths, even if it is undone.
    fn newest_to_show<'c>(
        &self,
        catalog: &'c Catalog,
        selection: &Selection,
    ) -> Result<&'c Request> {
        let mut requests = catalog.requests.iter();
        if let Some(newest) = requests.find(|request| self.touches(request, selection)) {
            return Ok(newest);
        }
        if selection.paths.is_empty() {
            let root = self.workspace.root.display();
            fail!(NotFound, "no request has changed files in {root}");
        }
        let names = self.workspace.names(&selection.paths);
        fail!(NotFound, "no request has changed {names}")
    }
}

/// Whether `change` belongs in the diff. An ignored file does only if the user names the file, its
/// ignored folder, or a folder between the two. Naming a folder further up is not enough.
fn is_selected(change: &PathChange, selection: &Selection) -> bool {
    if change.class.area == Area::Source {
        return selection.has_path(&change.path);
    }
    let top = change.group().unwrap_or(&change.path);
    let names_it = |asked: &PathBuf| change.path.starts_with(asked) && asked.starts_with(top);
    selection.paths.iter().any(names_it)
}
