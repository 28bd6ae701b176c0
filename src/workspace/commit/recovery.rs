//! Finishes or reverses the commits of processes that died.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use super::plan::Planned;
use crate::{
    base::text,
    workspace::{
        disk::{
            loaded::LoadedFile,
            lock::{self, cleanup_deadline},
        },
        journal::{
            format::{Description, Header, Purpose},
            store::OpenRecord,
        },
        root::Workspace,
    },
};

impl Workspace {
    pub fn has_open_records(&self) -> bool {
        !self.journal.list("open").is_empty()
    }

    pub fn trim_journal(&self) {
        self.journal.trim();
    }

    pub fn journal_location(&self) -> Option<&std::path::Path> {
        self.journal.location()
    }

    /// Returns a line for each interrupted commit. Unless `may_change`, they are only reported.
    pub fn recover(&self, may_change: bool) -> Vec<String> {
        // Newest first, since a later commit may have built on an earlier one that was on trial.
        let records = self.journal.list("open").into_iter().rev();
        let outcomes = records.map(|path| {
            self.recover_record(path.clone(), may_change).unwrap_or_else(|error| {
                Some(format!("the journal record {} was left as it is: {error}", path.display()))
            })
        });
        outcomes.flatten().map(|line| format!("note: {line}")).collect()
    }

    fn recover_record(&self, path: PathBuf, may_change: bool) -> io::Result<Option<String>> {
        let Ok(file) = File::open(&path) else { return Ok(None) };
        // Its process may also have finished, and moved it, since the folder was listed.
        if file.try_lock().is_err()
            || !path.metadata().is_ok_and(|now| file.metadata().is_ok_and(|held| held.ino() == now.ino()))
        {
            return Ok(None);
        }
        let mut input = BufReader::new(&file);
        let (header, plan) =
            match Header::read(&mut input).and_then(|header| Ok((header.plan(&self.root, input)?, header))) {
                Ok((plan, header)) => (header, plan),
                // No file is touched until the record is whole.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return if may_change { fs::remove_file(path).map(|()| None) } else { Ok(None) };
                }
                Err(error) if error.kind() == io::ErrorKind::InvalidData && may_change => {
                    let kept = self.journal.set_aside(&path)?;
                    return Ok(Some(format!(
                        "an interrupted change could not be recovered, because {error}. It is kept as {}",
                        kept.display()
                    )));
                }
                Err(error) => return Err(error),
            };
        let names = text::some_of(header.files.iter().map(|file| file.path.display()), 5);
        if !may_change {
            return Ok(Some(format!(
                "an interrupted change to {names} is waiting to be recovered. Run supernova once without --read-only or --dry-run"
            )));
        }
        let _lock = lock::acquire(plan.files.iter().map(|file| file.path.as_path()), &cleanup_deadline())
            .map_err(|failure| io::Error::other(failure.message))?;
        let tidy = plan.remove_temps();
        let is_placed = |file: &Planned| {
            LoadedFile::load(&file.path, "").is_ok_and(|now| Description::fits(file.after.as_ref(), &now))
        };
        let record = OpenRecord { file, path, header };
        if record.header.purpose != Purpose::Trial && plan.files.iter().all(is_placed) {
            plan.drop_folders();
            if record.header.is_history() {
                self.journal.close(&record, self.journal.done().get(&record.header.request).map_or(0, Vec::len))?;
            } else {
                record.remove()?;
            }
            return Ok(Some(format!("an interrupted change to {names} was finished")));
        }
        // One rename either happened or did not, so there is nothing to put back.
        let is_atomic = record.header.is_atomic();
        let leftovers = if is_atomic { Default::default() } else { plan.restore(self) };
        let tidy = plan.remove_made_folders() && tidy;
        Ok(match leftovers.settle(self, &plan, Some(record), tidy) {
            Some(uncertain) => {
                Some(format!("the outcome of an interrupted change to {names} is uncertain: {uncertain}"))
            }
            None => (!is_atomic).then(|| format!("an interrupted change to {names} was undone")),
        })
    }
}
