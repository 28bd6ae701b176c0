//! This file makes the diff of some changes. It reads the contents on both sides of each, and
//! says which files it had to leave out.

use std::{collections::HashMap, path::PathBuf};

use super::writer::{OnQuote, Side, Writer};
use crate::{
    base::note::Note,
    changes::PathChange,
    history::{listing, sources::Sources},
    workspace::{
        Edit, Overlay, Workspace,
        disk::node::{Node, NodeKind},
    },
};

/// How many bytes the files of one diff may hold in all, counting both sides.
const MAX_BYTES: u64 = 64 << 20;

/// A diff, with what it could not show.
#[derive(Default)]
pub struct Diff {
    /// The diff itself.
    pub text: String,
    /// A note on the files that it leaves out.
    pub note: Option<Note>,
}

/// Returns the diff of the edits that an overlay holds.
pub fn of_overlay(overlay: &Overlay, workspace: &Workspace, on_quote: OnQuote<'_>) -> String {
    let mut writer = Writer::new(workspace, on_quote);
    let mut edits = overlay.changes();
    edits.retain(|edit| !workspace.is_scratch(&edit.path));
    // A file that is too large to load can only have been moved. Git needs a path to be freed
    // before it is taken, so such a move comes after the removal at its target, and before the
    // rest.
    let is_arrival = |edit: &Edit| edit.after.as_ref().is_some_and(|it| it.origin().is_some());
    edits.sort_by_key(|edit| !is_arrival(edit));
    let departures: HashMap<_, _> = edits
        .iter()
        .filter_map(|edit| Some((edit.before.as_ref()?.origin()?, &edit.path)))
        .collect();
    for edit in &edits {
        let [before, after] = [&edit.before, &edit.after].map(|state| {
            let loaded = state.as_ref().filter(|file| file.origin().is_none());
            loaded.map(|file| Side::of(&file.node, &file.bytes))
        });
        writer.add(&edit.path, before, after);
        if let Some(file) = &edit.after
            && let Some(&from) = file.origin().and_then(|origin| departures.get(origin))
        {
            let departure = PathChange::new(from.clone(), Some(file.node.clone()), None);
            let arrival = PathChange::new(edit.path.clone(), None, Some(file.node.clone()));
            writer.add_move(&departure, &arrival);
        }
    }
    writer.finish()
}

/// Returns the diff of `changes`, whose contents are in `sources` or on disk.
pub fn of_changes(
    changes: &[PathChange],
    sources: &Sources<'_>,
    workspace: &Workspace,
    on_quote: OnQuote<'_>,
) -> Diff {
    let mut writer = Writer::new(workspace, on_quote);
    let mut room = MAX_BYTES;
    let mut unread = Vec::new();
    for change in changes {
        if !listing::is_listed(change) || !change.path.starts_with(&workspace.root) {
            continue;
        }
        let size = size_of_both_sides(change);
        let may_read = size <= room && !workspace.hides(&change.path);
        if may_read && add_with_contents(&mut writer, change, sources).is_some() {
            room -= size;
        } else {
            unread.push(change);
        }
    }
    let left_out = add_without_contents(&mut writer, &unread);
    let note = (!left_out.is_empty()).then(|| {
        let names = workspace.names(left_out);
        Note::info(format!(
            "the diff leaves out {names}: too large, hidden, or its content was not kept"
        ))
    });
    Diff {
        text: writer.finish(),
        note,
    }
}

/// Returns the node of a state, unless it is of a kind that a diff shows as absent.
fn shown_node(state: &Option<Node>) -> Option<&Node> {
    let node = state.as_ref();
    node.filter(|node| !matches!(node.kind, NodeKind::Folder | NodeKind::Fifo))
}

fn size_of_both_sides(change: &PathChange) -> u64 {
    let size = |state| shown_node(state).map_or(0, |node| node.size);
    size(&change.before) + size(&change.after)
}

/// Reads both sides of `change`, and adds it to the diff. Returns `None`, and adds nothing, if the
/// content of a side cannot be found.
fn add_with_contents(
    writer: &mut Writer<'_>,
    change: &PathChange,
    sources: &Sources<'_>,
) -> Option<()> {
    let before = shown_node(&change.before);
    let after = shown_node(&change.after);
    let read = |node: Option<&Node>| match node {
        Some(node) => sources.bytes(&change.path, node),
        None => Some(Vec::new()),
    };
    let old_bytes = read(before)?;
    let new_bytes = read(after)?;
    writer.add(
        &change.path,
        before.map(|node| Side::of(node, &old_bytes)),
        after.map(|node| Side::of(node, &new_bytes)),
    );
    Some(())
}

/// Adds those of `changes` that can be shown without their contents, which are moves and changes of
/// mode. Returns the paths of the others, sorted.
fn add_without_contents<'c>(
    writer: &mut Writer<'_>,
    changes: &[&'c PathChange],
) -> Vec<&'c PathBuf> {
    let mut left_out = Vec::new();
    // A move is the same version of a file leaving one path and arriving at another.
    let mut arrivals = HashMap::new();
    for &change in changes.iter().filter(|change| change.before.is_none()) {
        if let Some(version) = change.after.as_ref().and_then(Node::version) {
            arrivals.insert(version, change);
        } else {
            left_out.push(&change.path);
        }
    }
    for &change in changes {
        let Some(before) = &change.before else {
            continue;
        };
        if change.after.is_none()
            && let Some(version) = before.version()
            && let Some(arrival) = arrivals.remove(&version)
        {
            writer.add_move(change, arrival);
        } else if change.changes_only_mode() {
            writer.add_mode_change(change);
        } else {
            left_out.push(&change.path);
        }
    }
    left_out.extend(arrivals.into_values().map(|change| &change.path));
    left_out.sort();
    left_out
}
