//! Keeps the objects that earlier refs and index entries need.
//!
//! Once nothing names a commit or a staged file, a `gc` may prune it. So a change that drops one
//! is stored with a pack of what has become unreachable, and an undo first gives that back.

use std::{cell::LazyCell, collections::BTreeSet, ffi::OsStr, fs::File, io, path::Path};

use sha2::{Digest, Sha256};

use super::{
    index, kinds,
    loose::LooseObjects,
    refs::{self, Refs, SYMBOLIC},
    run,
    state::{StateChange, StateKind},
    view::View,
};

/// A pack up to this size is unpacked into loose objects. A larger one is added as a pack.
const MAX_UNPACKED_BYTES: u64 = 1 << 20;
/// The most files that are looked up in an earlier commit, to save packing them.
const MAX_LOOKED_UP: usize = 100;

/// Returns the objects that only the `before` values of `changes` need, as input for [`pack`].
///
/// All `changes` are of the git folder of `view`. It does not matter whether they have been made
/// yet. `also_needed` are the IDs of further objects, such as those of a merge in progress.
pub fn dropped_by(
    changes: &[StateChange],
    also_needed: &[String],
    view: &View,
) -> io::Result<Vec<u8>> {
    let mut wanted: BTreeSet<String> = also_needed.iter().cloned().collect();
    let mut still_named = BTreeSet::new();
    let mut changed_refs = BTreeSet::new();
    for change in changes.iter().filter(|change| !change.is_remote) {
        if let Some(value) = &change.before {
            wanted.extend(kinds::kind_of(change)?.objects(&change.name, value));
        }
        if change.kind == refs::KIND {
            changed_refs.insert(change.name.as_os_str());
            still_named.extend(change.after.clone());
        }
    }
    if wanted.is_empty() || is_in_parent_commit(&wanted, changes, view) == Some(true) {
        return Ok(Vec::new());
    }
    // What the refs still reach need not be kept. Only the changed refs and `HEAD` are considered.
    // Considering every ref would keep less, but its cost would grow with the repository.
    if !changed_refs.contains(OsStr::new("HEAD")) {
        let head = Refs.read(&view.git_dir, &["HEAD".as_ref()])?;
        still_named.extend(head.into_iter().flatten());
    }
    let mut input: String = wanted.iter().map(|id| format!("{id}\n")).collect();
    for value in &still_named {
        let revision = value.strip_prefix(SYMBOLIC).unwrap_or(value);
        // On disk, a changed ref may still have its earlier value, so its name is not used. Its
        // later value is in `still_named` already. The `^` excludes all that a revision reaches.
        if !changed_refs.contains(OsStr::new(revision)) {
            input += &format!("^{revision}\n");
        }
    }
    input += &committed_versions(changes);
    let mut git = run::git(&view.git_dir);
    view.lend_objects(&mut git);
    git.args([
        "rev-list",
        "--objects",
        "--ignore-missing",
        "--missing=allow-any",
        "--stdin",
    ]);
    run::output_for(&mut git, input.as_bytes())
}

/// Returns the commit that a ref has been moved to, if one has.
fn new_commit(changes: &[StateChange]) -> Option<&str> {
    let moved_refs = changes
        .iter()
        .filter(|change| change.kind == refs::KIND && !change.is_remote);
    let mut values = moved_refs.filter_map(|change| change.after.as_deref());
    values.find(|value| !value.starts_with(SYMBOLIC))
}

/// Returns the paths whose index entries have changed.
fn restaged_paths(changes: &[StateChange]) -> impl Iterator<Item = &OsStr> {
    let restaged = changes.iter().filter(|change| change.kind == index::KIND);
    restaged.map(|change| change.name.as_os_str())
}

/// Whether all the `wanted` objects are the parent of a new commit or files of that parent, as they
/// are after a plain `git commit`. Returns `None` if only git can tell.
fn is_in_parent_commit(
    wanted: &BTreeSet<String>,
    changes: &[StateChange],
    view: &View,
) -> Option<bool> {
    /// For more files than this, one git is quicker than reading the trees for each.
    const MAX_FILES: usize = 20;
    let objects = LooseObjects::of(&view.git_dir);
    let parent = objects.commit_header(new_commit(changes)?, "parent")?;
    let tree = LazyCell::new(|| objects.commit_header(&parent, "tree"));
    let paths = restaged_paths(changes).take(MAX_FILES);
    let files = paths.filter_map(|path| objects.find(tree.as_ref()?, path.as_ref()));
    let reached: BTreeSet<_> = files.chain([parent.clone()]).collect();
    Some(wanted.is_subset(&reached))
}

/// Returns lines for `rev-list` that exclude the files of the commit before a new one, at the paths
/// whose index entries have changed.
///
/// After a plain `git commit`, those are the only objects that the earlier index needs. `rev-list`
/// would not notice that they can still be reached, and packing them would take a second git.
fn committed_versions(changes: &[StateChange]) -> String {
    let Some(commit) = new_commit(changes) else {
        return String::new();
    };
    // Other chars could be read as part of git's syntax for revisions.
    let is_plain = |path: &&str| {
        !path.contains("..")
            && path
                .chars()
                .all(|c| c.is_alphanumeric() || "_-./".contains(c))
    };
    let paths = restaged_paths(changes).filter_map(OsStr::to_str);
    let lines = paths
        .filter(is_plain)
        .map(|path| format!("^{commit}^:{path}\n"));
    lines.take(MAX_LOOKED_UP).collect()
}

/// Writes a pack of the `objects` that [`dropped_by`] listed.
pub fn pack(objects: &[u8], view: &View, output: File) -> io::Result<()> {
    // In a repository with refs, git would read every tag, only to choose the order of the objects.
    let shadow = view.without_refs()?;
    let mut git = shadow.git();
    // Looking for new deltas would cost more time than it saves room.
    git.args(["pack-objects", "--stdout", "--quiet", "--window=0"]);
    run::feed(git.stdout(output), objects).map(drop)
}

/// Gives a repository the objects in a file that [`pack`] wrote.
pub fn unpack(pack: &Path, git_dir: &Path) -> io::Result<()> {
    let pack = File::open(pack)?;
    let mut git = run::git(git_dir);
    if pack.metadata()?.len() > MAX_UNPACKED_BYTES {
        git.args(["index-pack", "--stdin"]);
    } else {
        git.args(["unpack-objects", "-q"]);
    }
    run::output(git.stdin(pack)).map(drop)
}

/// Whether the repository still has every object that its refs and its index need.
pub fn is_complete(git_dir: &Path) -> bool {
    let mut git = run::git(git_dir);
    git.args([
        "rev-list",
        "--objects",
        "--all",
        "--indexed-objects",
        "--quiet",
        "--missing=allow-promisor",
    ]);
    run::output(&mut git).is_ok()
}

/// Returns the ID that git gives to a file with these bytes.
pub fn blob_id(bytes: &[u8], uses_sha256: bool) -> String {
    let header = format!("blob {}\0", bytes.len());
    if uses_sha256 {
        let digest = Sha256::new()
            .chain_update(header)
            .chain_update(bytes)
            .finalize();
        return digest.iter().map(|byte| format!("{byte:02x}")).collect();
    }
    let mut hasher = sha1_smol::Sha1::from(header);
    hasher.update(bytes);
    hasher.digest().to_string()
}

/// Returns the content of a blob.
pub fn read_blob(git_dir: &Path, id: &str) -> io::Result<Vec<u8>> {
    run::output(run::git(git_dir).args(["cat-file", "blob", id]))
}

/// Returns the IDs of the files by which the `index` of a worktree differs from the repository's
/// own `HEAD`.
pub fn staged_in(index: &Path, git_dir: &Path) -> io::Result<Vec<String>> {
    let mut git = run::git(git_dir);
    git.env("GIT_INDEX_FILE", index);
    git.args([
        "diff-index",
        "--cached",
        "--raw",
        "--diff-filter=d",
        "HEAD",
        "--",
    ]);
    Ok(ids_in(&run::output(&mut git)?))
}

/// Returns the words in a file that have the form of an object's ID.
pub fn ids_in(bytes: &[u8]) -> Vec<String> {
    let words = bytes.split(|byte| !byte.is_ascii_alphanumeric());
    let ids = words
        .filter(|word| matches!(word.len(), 40 | 64) && word.iter().all(u8::is_ascii_hexdigit));
    ids.map(|id| String::from_utf8_lossy(id).into()).collect()
}
