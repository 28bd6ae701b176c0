//! Gathers the best few spans for a query, with their callers and callees, within a size budget.
//!
//! Callers and callees are matched by name alone, without types, and each result says so.

use std::{cmp::Reverse, path::Path, sync::Arc};

use memchr::memmem::Finder;

use super::{
    document::{Document, Span, is_code},
    question::Question,
    symbol::{Symbol, files_where, whole_words},
};
use crate::{
    base::{
        error::Result,
        text::{self, is_name_char},
        value::quoted,
    },
    search::{
        files::area::Area,
        syntax::{kind::Kind, language::Language},
    },
};

/// The most spans that are given as direct answers.
const MAX_ANSWERS: usize = 5;
/// A span that scores less than this share of the best score is no answer to a question.
const RELEVANT_SHARE: f64 = 0.3;
/// How many of the best answers get callers and callees.
const ANSWERS_WITH_NEIGHBOURS: usize = 2;
/// The most callers, and the most callees, that are given for one answer.
const MAX_NEIGHBOURS: usize = 3;
/// The most files that are parsed to find callers and callees.
const MAX_PARSED_FILES: usize = 40;
/// The most uses of a name among which callers are chosen.
const MAX_USES: usize = 50;
/// The most called names in one answer whose definitions are looked for.
const MAX_CALLED_NAMES: usize = 24;
/// The characters that the keys and the short fields of one span take as JSON.
const OVERHEAD_CHARS: usize = 90;
/// The characters that are set aside for the remark that a span was shortened.
const REMARK_CHARS: usize = 30;
/// The characters that a span may use even if its share of the budget is smaller.
const MIN_SHARE_CHARS: usize = 400;

/// A span that helps to answer a query.
pub struct Evidence {
    pub span: Span,
    /// Why the span was chosen, such as "calls parse (by name alone)".
    pub why: String,
}

/// Returns the best answers to `query`, followed by callers and callees of the first of them. All
/// of it together takes at most `max_chars` as JSON.
pub fn evidence(query: &str, area: &Area<'_>, max_chars: usize) -> Result<Vec<Evidence>> {
    let mut found = answers_by_name(query, area)?;
    if found.is_empty() {
        found = answers_by_words(query, area)?;
    }
    let subjects: Vec<_> = found
        .iter()
        .map(|answer| answer.span.clone())
        .filter(|span| span.document.is_code() && !span.what.name.is_empty())
        .take(ANSWERS_WITH_NEIGHBOURS)
        .collect();
    for neighbour in neighbours(&subjects, area)? {
        let is_same_span = |earlier: &Evidence| {
            earlier.span.overlaps(&neighbour.span)
                && earlier.span.what.lines == neighbour.span.what.lines
        };
        if !found.iter().any(is_same_span) {
            found.push(neighbour);
        }
    }
    Ok(fit_in_budget(found, max_chars))
}

/// Returns the declarations of `query`, if it has the form of a symbol.
fn answers_by_name(query: &str, area: &Area<'_>) -> Result<Vec<Evidence>> {
    let Some(symbol) = Symbol::parse(query) else {
        return Ok(Vec::new());
    };
    let spans = symbol.find(area)?.spans.into_iter().take(MAX_ANSWERS);
    let answers = spans.map(|span| Evidence {
        span,
        why: "has that name".into(),
    });
    Ok(answers.collect())
}

/// Returns the spans that best match the words of `query`, skipping any that overlap a function
/// which has been chosen already.
fn answers_by_words(query: &str, area: &Area<'_>) -> Result<Vec<Evidence>> {
    let ranked = Question::new(query).search(area)?;
    let best_score = ranked.first().map_or(0.0, |best| best.score);
    let mut answers = Vec::new();
    for next in ranked.into_iter().take(4 * MAX_ANSWERS) {
        if next.score < best_score * RELEVANT_SHARE || answers.len() == MAX_ANSWERS {
            break;
        }
        let shows_next = |earlier: &Evidence| {
            earlier.span.what.is_callable() && earlier.span.overlaps(&next.span)
        };
        if !answers.iter().any(shows_next) {
            answers.push(Evidence {
                span: next.span,
                why: format!("matches {}", next.matched.join(", ")),
            });
        }
    }
    Ok(answers)
}

/// Returns the callers and then the callees of each of `subjects`.
fn neighbours(subjects: &[Span], area: &Area<'_>) -> Result<Vec<Evidence>> {
    if subjects.is_empty() {
        return Ok(Vec::new());
    }
    let documents = load_related_files(subjects, area)?;
    let mut found = Vec::new();
    for subject in subjects {
        let name = &subject.what.name;
        let verb = if subject.what.is_callable() {
            "calls"
        } else {
            "uses"
        };
        for span in callers(subject, &documents) {
            let why = format!("{verb} {name} (by name alone)");
            found.push(Evidence { span, why });
        }
        for span in callees(subject, &documents) {
            let why = format!("called by {name} (by name alone)");
            found.push(Evidence { span, why });
        }
    }
    Ok(found)
}

/// Loads the files that hold the name of one of `subjects`, or may declare something that one of
/// them calls. The files nearest to the first subject come first.
fn load_related_files(subjects: &[Span], area: &Area<'_>) -> Result<Vec<Arc<Document>>> {
    let own_names: Vec<_> = subjects
        .iter()
        .map(|subject| Finder::new(&subject.what.name))
        .collect();
    let called: Vec<_> = subjects
        .iter()
        .flat_map(called_names)
        .map(Finder::new)
        .collect();
    let is_related = |path: &Path, text: &str| {
        let Some(language) = Language::of(path) else {
            return false;
        };
        let is_used = |name| whole_words(name, text).next().is_some();
        let may_be_declared =
            |name| whole_words(name, text).any(|at| language.may_declare_after(&text[..at]));
        own_names.iter().any(is_used) || called.iter().any(may_be_declared)
    };
    let names = own_names.iter().chain(&called);
    let mut paths = files_where(area, names, is_code, is_related)?.ordinary;
    let home = &subjects[0].document.name;
    paths.sort_by_cached_key(|path| {
        Reverse(common_prefix_length(&area.files.workspace.name(path), home))
    });
    Document::load_all(area, &paths[..paths.len().min(MAX_PARSED_FILES)])
}

fn common_prefix_length(one: &str, other: &str) -> usize {
    let pairs = one.bytes().zip(other.bytes());
    pairs.take_while(|(a, b)| a == b).count()
}

/// Returns the first few declarations that use `subject`. Each span's `line` is that of the use, so
/// that shortening the span keeps the use in sight.
fn callers(subject: &Span, documents: &[Arc<Document>]) -> Vec<Span> {
    let name = &subject.what.name;
    let finder = Finder::new(name);
    let mut callers = Vec::new();
    'search: for document in documents {
        for at in whole_words(&finder, &document.text) {
            let after = &document.text[at + name.len()..];
            let is_call = after.starts_with(['(', '<']) || after.starts_with("::<");
            if subject.what.is_callable() && !is_call {
                continue;
            }
            let line = document.line_at(at);
            if is_comment_or_import(document.line(line)) {
                continue;
            }
            let mut caller = document.around(line);
            if caller.what.name == *name || caller.what.kind == Kind::Impl {
                continue;
            }
            caller.what.line = line;
            callers.push(caller);
            if callers.len() == MAX_USES {
                break 'search;
            }
        }
    }
    callers.dedup_by(|later, earlier| later.overlaps(earlier));
    callers.truncate(MAX_NEIGHBOURS);
    callers
}

fn is_comment_or_import(line: &str) -> bool {
    ["//", "#", "/*", "* ", "use ", "import ", "from "]
        .iter()
        .any(|start| line.trim_start().starts_with(start))
}

/// Returns the definitions of the first few functions that `subject` calls.
fn callees(subject: &Span, documents: &[Arc<Document>]) -> Vec<Span> {
    let is_own_file = |document: &&Arc<Document>| document.name == subject.document.name;
    let mut callees = Vec::new();
    for name in called_names(subject) {
        // A name surely means a function only if that is its one definition, either in the
        // subject's own file or, failing that, anywhere.
        let mut definitions = first_two_definitions(name, documents.iter().filter(is_own_file));
        if definitions.is_empty() {
            definitions = first_two_definitions(name, documents.iter());
        }
        if let Ok([callee]) = <[Span; 1]>::try_from(definitions)
            && !callee.overlaps(subject)
        {
            callees.push(callee);
        }
        if callees.len() == MAX_NEIGHBOURS {
            break;
        }
    }
    callees
}

/// Returns up to two functions called `name`, which is enough to tell whether there is only one.
fn first_two_definitions<'d>(
    name: &str,
    documents: impl Iterator<Item = &'d Arc<Document>>,
) -> Vec<Span> {
    let mut found = Vec::new();
    for document in documents {
        for declaration in document.declarations.iter().flatten() {
            if declaration.name == name && declaration.is_definition && declaration.is_callable() {
                found.push(document.span_of(declaration));
                if found.len() == 2 {
                    return found;
                }
            }
        }
    }
    found
}

/// Returns the distinct names that stand before a `(` in `span`, in order. Very short names and the
/// span's own are left out.
fn called_names(span: &Span) -> Vec<&str> {
    let text = span.text();
    let mut names = Vec::new();
    for (at, _) in text.match_indices('(') {
        let name = text[..at]
            .rsplit(|c| !is_name_char(c))
            .next()
            .unwrap_or_default();
        let is_new = name != span.what.name && !names.contains(&name);
        if is_new && name.len() > 2 && names.len() < MAX_CALLED_NAMES {
            names.push(name);
        }
    }
    names
}

/// Shortens the spans until together they fit in `room` characters, and drops any that still do
/// not. Earlier spans get a larger share.
fn fit_in_budget(found: Vec<Evidence>, mut room: usize) -> Vec<Evidence> {
    let count = found.len();
    let mut kept = Vec::new();
    for (index, mut evidence) in found.into_iter().enumerate() {
        let span = &mut evidence.span;
        let overhead = OVERHEAD_CHARS
            + text::chars(&span.document.name)
            + text::chars(&span.what.name)
            + text::chars(&evidence.why);
        // A span may take about twice an even share of what is left, and always a third of it.
        let spans_left = count - index;
        let share = if spans_left == 1 {
            room
        } else {
            (room * 2 / (spans_left + 1).min(6)).max(room.min(MIN_SHARE_CHARS))
        };
        if json_chars(span.text()) + overhead > share {
            let (first, last) = span.what.lines;
            span.what.lines = lines_that_fit(span, overhead, share);
            evidence.why += &format!("; part of lines {first}-{last}");
        }
        if let Some(left) = room.checked_sub(json_chars(span.text()) + overhead) {
            room = left.saturating_sub(REMARK_CHARS);
            kept.push(evidence);
        }
    }
    kept
}

/// Returns as many lines of `span` as fit in `share` characters together with its `overhead`. They
/// grow outwards from the span's key line, by two lines below it for each line above.
///
/// The whole span must be too large for `share`, because that is what ends the growth.
fn lines_that_fit(span: &Span, overhead: usize, share: usize) -> (usize, usize) {
    let (top, bottom) = span.what.lines;
    let key = span.what.line;
    let mut first = key;
    let mut last = key;
    let mut used = json_chars(span.document.line(key)) + overhead;
    loop {
        let grows_upwards = first > top && (last == bottom || (key - first) * 2 <= last - key);
        let next = if grows_upwards { first - 1 } else { last + 1 };
        // The quotes around the text have been counted with the key line.
        used += json_chars(span.document.line(next)) - "\"\"".len();
        if used + REMARK_CHARS > share {
            return (first, last);
        }
        first = first.min(next);
        last = last.max(next);
    }
}

/// Returns the length of `text` as a JSON string, with its quotes and escapes.
fn json_chars(text: &str) -> usize {
    text::chars(&quoted(text))
}
