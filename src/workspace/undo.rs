//! `history` and `undo`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use super::{
    Workspace,
    commit::{self, cleanup_stop},
    entry::Entry,
    journal::{DoneRecord, Recorder},
    lock,
    overlay::Change,
    record::{Description, Header, Purpose},
};
use crate::{
    error::{Code, Failure, Result, fail},
    text,
};

/// A request that changed files.
pub struct Request {
    pub id: String,
    pub time: jiff::Timestamp,
    pub summary: String,
    pub files: BTreeSet<String>,
    pub undone: bool,
    /// Why it cannot be undone.
    pub problem: Option<String>,
}

fn open(path: &Path) -> io::Result<(Header, BufReader<File>)> {
    let mut input = BufReader::new(File::open(path)?);
    Ok((Header::read(&mut input)?, input))
}

/// A request's commits in the order in which they were made.
fn commits(records: &[DoneRecord]) -> io::Result<Vec<(Header, &Path)>> {
    let numbered = records.iter().filter(|record| record.number.is_some()).enumerate();
    let commits = numbered.map(|(index, record)| {
        if record.number == Some(index) {
            Ok((open(&record.path)?.0, record.path.as_path()))
        } else {
            Err(io::Error::other("part of it has left the journal"))
        }
    });
    let mut commits = commits.collect::<io::Result<Vec<_>>>()?;
    commits.sort_by_key(|(header, _)| header.unix_micros);
    Ok(commits)
}

fn is_undone(records: &[DoneRecord]) -> bool {
    records.iter().any(|record| record.number.is_none())
}

fn describe(id: String, headers: io::Result<Vec<Header>>, undone: bool) -> Request {
    let problem = headers.as_ref().err().map(ToString::to_string);
    let headers = headers.unwrap_or_default();
    let time = headers
        .last()
        .and_then(|header| jiff::Timestamp::from_microsecond(header.unix_micros).ok())
        .unwrap_or_default();
    let files = headers.iter().flat_map(|header| &header.files).map(|file| file.path.display().to_string()).collect();
    Request {
        id,
        time,
        summary: headers.first().map(|header| header.summary.clone()).unwrap_or_default(),
        files,
        undone,
        problem,
    }
}

fn describe_done(id: String, records: &[DoneRecord]) -> Request {
    describe(
        id,
        commits(records).map(|commits| commits.into_iter().map(|(header, _)| header).collect()),
        is_undone(records),
    )
}

impl Workspace {
    /// Newest first.
    pub fn history(&self) -> Vec<Request> {
        let mut requests: Vec<_> =
            self.journal.done().into_iter().map(|(id, records)| describe_done(id, &records)).collect();
        for folder in self.journal.list("uncertain") {
            let Ok((header, _)) = open(&folder.join("record")) else { continue };
            let problem = Some(format!("uncertain: the originals are in {}", folder.join("originals").display()));
            requests.push(Request { problem, ..describe(header.request.clone(), Ok(vec![header]), false) });
        }
        requests.sort_by(|a, b| b.id.cmp(&a.id));
        requests
    }

    /// Restores the files of request `id`, or of the newest that has not been undone.
    pub fn undo(&self, id: Option<&str>) -> Result<Request> {
        let requests = self.journal.done();
        let found = requests.iter().rev().find(|(other, records)| id.map_or(!is_undone(records), |id| id == *other));
        let (id, records) = match (found, id) {
            (Some((id, records)), _) if is_undone(records) => fail!(Conflict, "{id} has been undone already"),
            (Some(found), _) => found,
            (None, Some(id)) => fail!(
                NotFound,
                "the journal of {} has no request {id}. `supernova history` lists them",
                self.root.display()
            ),
            (None, None) => fail!(NotFound, "there is nothing to undo in {}", self.root.display()),
        };
        let unreadable = |error| Failure::io(format!("undo {id}"), error);
        let (mut files, mut made_folders) = (BTreeMap::new(), BTreeSet::<PathBuf>::new());
        for (header, path) in commits(records).map_err(unreadable)? {
            let plan =
                open(path).and_then(|(header, contents)| header.plan(&self.root, contents)).map_err(unreadable)?;
            made_folders.extend(plan.made_folders);
            for (file, recorded) in plan.files.into_iter().zip(&header.files) {
                if recorded.before.is_some() && !recorded.stored && !files.contains_key(&file.path) {
                    return Err(unreadable(io::Error::other("the earlier content of a file was not kept")));
                }
                files.entry(file.path).or_insert((file.before, None)).1 = file.after;
            }
        }

        let _lock = lock::acquire(files.keys().map(PathBuf::as_path), &cleanup_stop())?;
        let (mut changes, mut changed_since) = (Vec::new(), Vec::new());
        for (path, (original, left)) in files {
            let name = self.name(&path);
            match Entry::load(&path, &name) {
                Ok(now) if Description::fits(left.as_ref(), &now) => {
                    changes.push(Change { path, before: now, after: original })
                }
                Err(failure) if failure.code == Code::Io => return Err(failure),
                _ => changed_since.push(name),
            }
        }
        if !changed_since.is_empty() {
            fail!(
                Conflict,
                "cannot undo {id}: {} changed since, so nothing was restored",
                text::some_of(changed_since, 10)
            );
        }
        let recorder = Recorder::undoing(id);
        // A file made and removed again is no change, but the record of the undo needs a file to name.
        changes.retain(|change| change.before.is_some() || change.after.is_some());
        if changes.is_empty() {
            records.iter().for_each(|record| _ = std::fs::remove_file(&record.path));
            commit::Plan {
                files: Vec::new(),
                made_folders: made_folders.into_iter().collect(),
                dropped_folders: Vec::new(),
            }
            .remove_made_folders();
            return Ok(describe(id.clone(), Ok(Vec::new()), true));
        }
        let undone = Request { undone: true, ..describe_done(id.clone(), records) };
        commit::publish(self, changes, made_folders.into_iter().collect(), Purpose::Undo, &recorder)?
            .keep(self, &recorder)?;
        Ok(undone)
    }
}
