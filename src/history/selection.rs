//! This file finds the requests that an undo or a diff is about, from an ID, a time or some paths.
//! If the user names no request, it decides which one is the newest that may be meant.

use std::path::{Path, PathBuf};

use super::{
    catalog::{Catalog, Request},
    handle::History,
    when,
};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        text,
    },
    changes::Step,
    journal::{Listed, RecordState, Remaining, clock},
};

/// Which requests, and which of their paths, the user means.
#[derive(Default)]
pub struct Selection {
    /// One request, by its ID or by a start of that.
    pub id: Option<String>,
    /// A request or a time, from which on all requests are meant.
    pub since: Option<String>,
    /// Only these files and folders, as real paths. Empty means all.
    pub paths: Vec<PathBuf>,
    /// Set if a program asks, and not the user.
    pub asker: Option<Asker>,
}

/// The program that asks for an undo.
pub struct Asker {
    /// The ID of its request, which is never undone by itself.
    pub request: String,
    /// Its server. Without an ID, only that server's requests are considered.
    pub server: Option<String>,
    /// What became of the call before it.
    pub previous: PreviousCall,
}

/// What became of the call before the one that asks for an undo.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum PreviousCall {
    /// It was made to another process, so only the journal can tell.
    #[default]
    Unknown,
    /// It was rolled back, and left nothing.
    RolledBack,
    /// Anything else.
    Other,
}

impl Selection {
    /// Whether a change to `path` is among those that are meant.
    pub(super) fn has_path(&self, path: &Path) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|asked| path.starts_with(asked))
    }

    /// Returns the server whose program asks, if there is one.
    pub(super) fn server(&self) -> Option<&String> {
        self.asker.as_ref()?.server.as_ref()
    }

    /// Whether `request` is the one whose program asks.
    fn is_own(&self, request: &Request) -> bool {
        self.asker
            .as_ref()
            .is_some_and(|asker| asker.request == request.id)
    }
}

impl History {
    /// Returns the requests that `selection` names by ID or by time, newest first. Returns `None`
    /// if it names none, and so means the newest.
    pub(super) fn named<'c>(
        &self,
        catalog: &'c Catalog,
        selection: &Selection,
    ) -> Result<Option<Vec<&'c Request>>> {
        let root = &self.workspace.root;
        let since = match (&selection.id, &selection.since) {
            (None, None) => return Ok(None),
            (Some(id), None) => return Ok(Some(vec![catalog.find(id, root)?])),
            (None, Some(since)) => since,
            (Some(_), Some(_)) => fail!(
                InvalidArgument,
                "give an ID or since, not both. Since takes an ID too"
            ),
        };
        let first = self.first_id_since(catalog, since)?;
        let later = catalog
            .requests
            .iter()
            .take_while(|request| request.id >= first)
            .filter(|request| !selection.is_own(request));
        Ok(Some(later.collect()))
    }

    /// Returns the lowest ID in the range that starts at `since`, which is a time or a request.
    fn first_id_since(&self, catalog: &Catalog, since: &str) -> Result<String> {
        if let Some(time) = when::parse(since, &jiff::ZonedDateTime::now()) {
            return Ok(clock::id_at(time.as_microsecond()));
        }
        match catalog.find(since, &self.workspace.root) {
            Ok(request) => Ok(request.id.clone()),
            Err(failure) if failure.code == Code::NotFound => fail!(
                InvalidArgument,
                "since takes the ID of a request, a span such as 10m or 2h, or a local time such \
                 as 14:30 or \"2026-12-29 09:00\", not {:?}",
                text::shorten(since, 40)
            ),
            Err(failure) => Err(failure),
        }
    }

    /// Whether a request has changed any of the selected paths, or anything if all are selected.
    pub(super) fn touches(&self, request: &Request, selection: &Selection) -> bool {
        let mut records = request.records.iter();
        records.any(|record| self.record_touches(record, selection))
    }

    fn record_touches(&self, record: &Listed, selection: &Selection) -> bool {
        let selects_all = selection.paths.is_empty();
        // A record that has ended is in the journal only because it changed something.
        if selects_all && record.state != RecordState::Running {
            return true;
        }
        let steps = self.changes_of(record).steps;
        let is_selected =
            |path: &PathBuf| path.starts_with(&self.workspace.root) && selection.has_path(path);
        steps.iter().flat_map(Step::changed_paths).any(is_selected)
            || (selects_all && steps.iter().any(Step::changes_more_than_paths))
    }

    /// Returns the request that an undo without an ID takes. It never passes over one that may have
    /// been meant, even if that cannot be undone. `has_work` says whether a request may have
    /// changes to the selected paths left to undo.
    pub(super) fn newest_to_undo<'c>(
        &self,
        catalog: &'c Catalog,
        selection: &Selection,
        force: bool,
        has_work: impl Fn(&Request) -> bool,
    ) -> Result<&'c Request> {
        let server = selection.server();
        let mut previous = match &selection.asker {
            Some(asker) => asker.previous,
            None => PreviousCall::Other,
        };
        // If the journal shows that the previous call was rolled back, this is its request's ID.
        let mut rolled_back_in = None;
        for request in &catalog.requests {
            let about = || request.records[0].folder.about();
            if selection.is_own(request) || (server.is_some() && about().server.as_ref() != server)
            {
                continue;
            }
            if self.counts_as_undone(catalog, request, force) {
                // The newest request that was taken back tells what became of the previous call.
                if previous == PreviousCall::Unknown {
                    if request.is_checkpoint() {
                        previous = PreviousCall::RolledBack;
                        rolled_back_in = about().request;
                    } else if catalog.remaining(&request.records[0]).is_some() {
                        previous = PreviousCall::Other;
                    }
                }
                continue;
            }
            if !self.touches(request, selection) || !has_work(request) {
                continue;
            }
            // The program probably means the call that was rolled back, and not an older one.
            if previous == PreviousCall::RolledBack
                && rolled_back_in.as_ref() != Some(&request.id)
                && selection.paths.is_empty()
            {
                let id = &request.id;
                let hint = format!(". To undo the call before it, use undo(\"{id}\")");
                return Err(was_rolled_back().and(hint));
            }
            self.expect_tracked_since(request, selection)?;
            return Ok(request);
        }
        if previous == PreviousCall::RolledBack {
            return Err(was_rolled_back());
        }
        Err(self.nothing_to_undo(selection))
    }

    /// Fails if a request after `older` has run commands that were not tracked. Nobody knows
    /// whether those changed anything, so they may be what the user means to undo.
    fn expect_tracked_since(&self, older: &Request, selection: &Selection) -> Result<()> {
        let server = selection.server().map(String::as_str);
        let untracked = self.journal.untracked_requests(server);
        let own = selection.asker.as_ref().map(|asker| &asker.request);
        let is_in_the_way = |id: &String| *id > older.id && Some(id) != own;
        if !selection.paths.is_empty() || !untracked.iter().any(is_in_the_way) {
            return Ok(());
        }
        let call = match selection.asker {
            Some(_) => format!("undo(\"{}\")", older.id),
            None => format!("`supernova undo {}`", older.id),
        };
        fail!(
            Conflict,
            "a request has run commands that were not tracked, and what they changed cannot be \
             undone. To undo the last change before them, use {call}"
        )
    }

    /// Whether an undo without an ID passes over `request`, because it has been taken back.
    fn counts_as_undone(&self, catalog: &Catalog, request: &Request, force: bool) -> bool {
        match catalog.remaining_of_request(request) {
            Remaining::Nothing => {
                let mut records = request.records.iter();
                !records.any(|record| self.is_running_with_changes(record))
            }
            // A forced undo finishes such a request. Passing over it would force an older one.
            Remaining::Left => !force,
            Remaining::Some => false,
        }
    }

    /// Returns the error for an undo without an ID that finds no request.
    fn nothing_to_undo(&self, selection: &Selection) -> Failure {
        let message = if !selection.paths.is_empty() {
            let names = self.workspace.names(&selection.paths);
            format!("no request has changes to {names} left to undo")
        } else if selection.server().is_some() {
            "no earlier call to this server has changes left to undo".into()
        } else {
            let root = self.workspace.root.display();
            format!("there is nothing to undo in {root}")
        };
        Code::NotFound.because(message)
    }
}

fn was_rolled_back() -> Failure {
    Code::NotFound
        .because("the previous call was rolled back already, so there is nothing of it to undo")
}
