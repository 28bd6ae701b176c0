//! `history` and `undo`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use super::publish;
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        text,
    },
    workspace::{
        disk::{
            loaded::{FileState, LoadedFile},
            lock::{self, cleanup_deadline},
        },
        files::overlay::Change,
        journal::{
            format::{Description, Header, Purpose},
            recorder::Recorder,
            store::DoneRecord,
        },
        root::Workspace,
    },
};

/// A request that changed files.
pub struct PastRequest {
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

fn describe(id: String, headers: io::Result<Vec<Header>>, undone: bool) -> PastRequest {
    let problem = headers.as_ref().err().map(ToString::to_string);
    let headers = headers.unwrap_or_default();
    let time = headers
        .first()
        .and_then(|header| jiff::Timestamp::from_microsecond(header.unix_micros).ok())
        .unwrap_or_default();
    let files = headers.iter().flat_map(Header::workspace_files).map(|file| file.path.display().to_string()).collect();
    PastRequest {
        id,
        time,
        summary: headers.first().map(|header| header.summary.clone()).unwrap_or_default(),
        files,
        undone,
        problem,
    }
}

fn describe_done(id: String, records: &[DoneRecord]) -> PastRequest {
    describe(
        id,
        commits(records).map(|commits| commits.into_iter().map(|(header, _)| header).collect()),
        is_undone(records),
    )
}

impl Workspace {
    /// Newest first.
    pub fn history(&self) -> Vec<PastRequest> {
        let mut requests: Vec<_> =
            self.journal.done().into_iter().map(|(id, records)| describe_done(id, &records)).collect();
        for folder in self.journal.list("uncertain") {
            let Ok((header, _)) = open(&folder.join("record")) else { continue };
            let problem = Some(format!("uncertain: the originals are in {}", folder.join("originals").display()));
            requests.push(PastRequest { problem, ..describe(header.request.clone(), Ok(vec![header]), false) });
        }
        requests.sort_by(|a, b| b.id.cmp(&a.id));
        requests
    }

    /// Restores the files of request `id`, or of the newest that has not been undone.
    pub fn undo(&self, id: Option<&str>) -> Result<PastRequest> {
        let (id, _) = self.find_request(id)?;
        let Some(_claim) = self.journal.claim(&id) else {
            fail!(Conflict, "cannot undo {id}: it is still running. Try again when it has ended");
        };
        // It may have gone on, or been undone, until it was claimed.
        let (id, records) = self.find_request(Some(&id))?;
        let effect = Effect::of(&records, &self.root).map_err(|error| Failure::io(format!("undo {id}"), error))?;
        let _lock = lock::acquire(effect.files.keys().map(PathBuf::as_path), &cleanup_deadline())?;
        let changes = self.reversal(&effect).map_err(|failure| failure.prefixed(format!("cannot undo {id}")))?;
        let files = changes.iter().map(|change| self.name(&change.path)).collect();
        let recorder = Recorder::undoing(&id);
        let undone = PastRequest { undone: true, files, ..describe_done(id, &records) };
        publish::publish(self, changes, effect.made_folders.into_iter().collect(), Purpose::Undo, &recorder)?
            .keep(self, &recorder)?;
        Ok(undone)
    }

    fn find_request(&self, id: Option<&str>) -> Result<(String, Vec<DoneRecord>)> {
        let mut requests = self.journal.done().into_iter();
        match (requests.rfind(|(other, records)| id.map_or(!is_undone(records), |id| id == other)), id) {
            (Some((id, records)), _) if is_undone(&records) => fail!(Conflict, "{id} has been undone already"),
            (Some(found), _) => Ok(found),
            (None, Some(id)) => fail!(
                NotFound,
                "the journal of {} has no request {id} to undo. `supernova history` lists them",
                self.root.display()
            ),
            (None, None) => fail!(NotFound, "there is nothing to undo in {}", self.root.display()),
        }
    }

    /// The changes that take `effect` back, if every file is still as it was left.
    fn reversal(&self, effect: &Effect) -> Result<Vec<Change>> {
        if !effect.shared.is_empty() {
            fail!(
                Conflict,
                "a command or someone else also changed {} between its edits. That change would be lost, so nothing was restored",
                text::some_of(effect.shared.iter().map(|path| self.name(path)), 10)
            );
        }
        let (mut changes, mut changed_since) = (Vec::new(), Vec::new());
        for (path, (original, left)) in &effect.files {
            let name = self.name(path);
            if effect.made_folders.contains(path) && left.is_none() && path.is_dir() {
                if original.is_none() {
                    continue;
                }
                fail!(Conflict, "it put a folder in the place of the file {name}. Remove that folder, then undo again");
            }
            match LoadedFile::load(path, &name) {
                // A file that the request made, and that is gone with the folder just named.
                Ok(None) if original.is_none() && effect.lies_under_a_file(path) => {}
                Ok(now) if Description::fits(left.as_ref(), &now) => {
                    changes.push(Change { path: path.clone(), before: now, after: original.clone() })
                }
                Err(failure) if failure.code == Code::Io => return Err(failure),
                _ => changed_since.push(name),
            }
        }
        if !changed_since.is_empty() {
            fail!(Conflict, "{} changed since, so nothing was restored", text::some_of(changed_since, 10));
        }
        changes.retain(Change::changes_something);
        Ok(changes)
    }
}

/// What a request's commits came to.
#[derive(Default)]
struct Effect {
    /// What each path held before the first, and after the last.
    files: BTreeMap<PathBuf, (FileState, Option<Description>)>,
    made_folders: BTreeSet<PathBuf>,
    /// Files that something else wrote to between two of the commits.
    shared: BTreeSet<PathBuf>,
}

impl Effect {
    fn of(records: &[DoneRecord], root: &Path) -> io::Result<Self> {
        let mut effect = Self::default();
        for (header, path) in commits(records)? {
            let plan = header.plan(root, open(path)?.1)?;
            effect.made_folders.extend(plan.made_folders.into_iter().filter(|folder| folder.starts_with(root)));
            for (file, recorded) in
                plan.files.into_iter().zip(&header.files).filter(|(_, file)| file.path.is_relative())
            {
                if recorded.before.is_some() && !recorded.stored && !effect.files.contains_key(&file.path) {
                    return Err(io::Error::other("the earlier content of a file was not kept"));
                }
                if let (Some((original, left)), Some(found)) = (effect.files.get(&file.path), &recorded.before)
                    && left.as_ref().is_none_or(|left| left.sha256 != found.sha256)
                    && original.as_ref().is_none_or(|original| original.hash.to_string() != found.sha256)
                {
                    effect.shared.insert(file.path.clone());
                }
                effect.files.entry(file.path).or_insert((file.before, None)).1 = file.after;
            }
        }
        Ok(effect)
    }

    fn lies_under_a_file(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| self.files.get(folder).is_some_and(|(original, _)| original.is_some()))
    }
}
