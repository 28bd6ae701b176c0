//! Makes the text of a report, which has only what tells a model something and fits the budget.
//!
//! Each program becomes one [`Piece`], with its result or error, its logs and its changes in a
//! fixed order. If the pieces are too large together, the full text is stored and the budget is
//! divided among them.

use super::{
    abridging::{Abridger, Store},
    changed::saved_entries,
    clip::{self, DEFAULT_CHARS, FullCopy, Piece},
    layout::Layout,
    outcome::{Outcome, Outcomes},
};
use crate::base::{
    error::{Code, Failure, Position},
    text,
    value::Value,
};

/// A result that is longer than this is not searched for the receipts and notices that it repeats.
const MAX_COMPARED_CHARS: usize = 100_000;
/// Clients cut a reply that has more bytes than this. See [`client_excess`].
const MAX_BYTES: usize = 40_000;
/// Clients also cut a reply that has more lines than this.
const MAX_LINES: usize = 1800;
/// If the saved files' names take more bytes than this, the `saved:` line names only the first
/// [`FEW_SAVED_NAMES`], and counts the rest.
const MAX_SAVED_BYTES: usize = 800;
const FEW_SAVED_NAMES: usize = 10;

/// The text of a report.
pub struct Rendered {
    /// The text for the whole request.
    pub text: String,
    /// The part of that text for each program that ran.
    pub programs: Vec<RenderedProgram>,
}

/// The text for one program.
pub struct RenderedProgram {
    pub text: String,
    /// Whether anything was left out of `text`.
    pub is_clipped: bool,
}

/// The programs of a request, laid out but not yet cut to a budget.
struct Draft<'o> {
    outcomes: &'o Outcomes,
    /// One piece for each program that ran.
    pieces: Vec<Piece>,
    /// For each piece, whether abridging has already left something out of it.
    is_abridged: Vec<bool>,
}

/// What to do with a notice that a program's logs, receipts or result already show.
#[derive(Clone, Copy, PartialEq)]
enum RepeatedNotices {
    /// Leave it out. This is safe only if nothing is clipped.
    Omit,
    /// Show it anyway, because the other copy may be clipped.
    Show,
}

/// Makes the text for `outcomes` in at most `budget` chars. `store` is given each text that has to
/// be shortened, and returns where it can be read in full.
pub fn render(outcomes: &Outcomes, budget: usize, store: Store<'_>) -> Rendered {
    let abridger = Abridger::new(store);
    let mut draft = Draft::new(outcomes, &abridger);
    let sizes = draft.sizes();
    let total = draft.framing_size() + sizes.iter().sum::<usize>();
    if total <= budget {
        let unclipped = draft.assemble(&sizes, None);
        if client_excess(&unclipped.text, budget) < 1.0 {
            return unclipped;
        }
    }

    tracing::debug!(chars = total, budget, "clipping the report");
    let file = store(&draft.whole());
    draft.show_repeated_notices(&abridger);
    draft.clip(budget, file.as_deref())
}

impl<'o> Draft<'o> {
    /// Lays out each program on the assumption that nothing will be clipped.
    fn new(outcomes: &'o Outcomes, abridger: &Abridger<'_>) -> Self {
        let mut pieces = Vec::new();
        let mut is_abridged = Vec::new();
        for (_, outcome) in outcomes.programs() {
            pieces.push(lay_out_program(outcome, RepeatedNotices::Omit, abridger));
            is_abridged.push(abridger.has_abridged.take());
        }
        Self {
            outcomes,
            pieces,
            is_abridged,
        }
    }

    /// Lays the programs out again with all of their notices, if they have any.
    fn show_repeated_notices(&mut self, abridger: &Abridger<'_>) {
        let mut programs = self.outcomes.programs();
        if programs.all(|(_, outcome)| outcome.notices.is_empty()) {
            return;
        }
        self.pieces.clear();
        for (_, outcome) in self.outcomes.programs() {
            let piece = lay_out_program(outcome, RepeatedNotices::Show, abridger);
            self.pieces.push(piece);
        }
    }

    fn sizes(&self) -> Vec<usize> {
        self.pieces.iter().map(|piece| piece.size).collect()
    }

    /// Returns the text of the report with nothing clipped.
    fn whole(&self) -> String {
        let texts = self.pieces.iter().map(|piece| (piece.size, piece.whole()));
        join_programs(self.outcomes, texts)
    }

    /// Returns the chars that a batch's own lines take, apart from the texts of its programs.
    fn framing_size(&self) -> usize {
        let empty_texts = self.pieces.iter().map(|piece| (piece.size, String::new()));
        text::chars(&join_programs(self.outcomes, empty_texts))
    }

    /// Cuts the report to `budget` chars, and further until clients would not cut it again. `file`
    /// is where the full text was stored.
    fn clip(&self, budget: usize, file: Option<&str>) -> Rendered {
        let sizes = self.sizes();
        let framing = self.framing_size();
        let mut room = budget;
        loop {
            let shares = clip::share(&sizes, room.saturating_sub(framing));
            let mut rendered = self.assemble(&shares, file);
            if framing > room {
                rendered.text = clip::cut(&rendered.text, room, FullCopy::at(file));
            }
            let excess = client_excess(&rendered.text, budget);
            if excess < 1.0 {
                return rendered;
            }
            // Shrink the room in proportion, and by a little more so that the next try is likely to
            // fit.
            let used = text::chars(&rendered.text).min(room);
            room = (used as f64 / excess * 0.97) as usize;
        }
    }

    /// Cuts each program's piece to its entry in `rooms`, and joins the results. `file` is where
    /// the full text was stored.
    fn assemble(&self, rooms: &[usize], file: Option<&str>) -> Rendered {
        // In a batch, two lines start before each program's text. One is the line with its index.
        // The other is the heading, or the last line of the program before.
        let lines_between = match self.outcomes {
            Outcomes::Single(_) => 0,
            Outcomes::Batch { .. } => 2,
        };
        let mut lines_above = lines_between;
        let mut programs = Vec::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            let room = rooms[index];
            programs.push(RenderedProgram {
                text: piece.within(room, FullCopy { file, lines_above }),
                is_clipped: piece.size > room || self.is_abridged[index],
            });
            lines_above += piece.newlines + lines_between;
        }
        let texts = programs
            .iter()
            .map(|program| (text::chars(&program.text), program.text.clone()));
        Rendered {
            text: join_programs(self.outcomes, texts),
            programs,
        }
    }
}

/// Returns the ratio of the size of `text` to what clients accept, so that a text below 1.0 fits.
///
/// The limits of clients do not apply if the `budget` has been raised above the default.
fn client_excess(text: &str, budget: usize) -> f64 {
    if budget > DEFAULT_CHARS {
        return 0.0;
    }
    let by_bytes = text.len() as f64 / MAX_BYTES as f64;
    let by_lines = text::line_count(text) as f64 / MAX_LINES as f64;
    by_bytes.max(by_lines)
}

/// Joins the `texts` of the programs that ran, each of which comes with its length in chars.
///
/// A single program's text stands alone. A batch gets a heading, and above each text a line with
/// the program's index and that length.
fn join_programs(outcomes: &Outcomes, texts: impl Iterator<Item = (usize, String)>) -> String {
    let Outcomes::Batch {
        entries, stopped, ..
    } = outcomes
    else {
        return texts.map(|(_, text)| text).collect();
    };
    let count = format!("{}/{}", outcomes.programs().count(), entries.len());
    let failed = outcomes
        .programs()
        .filter(|(_, outcome)| outcome.error.is_some())
        .count();
    let mut joined = if let Some(reason) = stopped {
        format!("error: programs stopped: {} {count}", reason.code.name())
    } else if failed > 0 {
        format!("error: programs {count} - {failed} failed")
    } else {
        format!("ok: programs {count}")
    };
    for ((index, _), (length, text)) in outcomes.programs().zip(texts) {
        joined += &format!("\n[{index}] {length}\n");
        joined += &text;
    }
    joined
}

/// Lays out everything that is shown of one program.
///
/// After a success, the order is logs, receipts, result, changed files and notices. After a
/// failure, it is the error, changed files, notices and logs.
fn lay_out_program(outcome: &Outcome, repeated: RepeatedNotices, abridger: &Abridger<'_>) -> Piece {
    let layout = Layout {
        cleaner: &outcome.cleaner,
        listings: &outcome.listings,
        matches: &outcome.matches,
        abridger: Some(abridger),
    };
    let mut logs = log_lines(outcome, &layout);
    let (mut parts, already_shown) = match &outcome.error {
        Some(error) => (
            error_parts(outcome, error, &layout, abridger),
            String::new(),
        ),
        None => success_parts(outcome, logs.take(), &layout),
    };
    if !outcome.saved.is_empty() {
        parts.push(saved_line(&saved_entries(&outcome.saved)));
    }
    parts.extend(outcome.changed.lines().into_iter().map(Piece::text));

    let mut notices = Vec::new();
    for notice in &outcome.notices {
        if repeated == RepeatedNotices::Show || !notice.is_shown_in(&already_shown) {
            notices.push(Piece::text(notice.to_string()));
        }
    }
    if !notices.is_empty() {
        parts.push(Piece::lines("note", notices));
    }
    // The logs are still here only if the program failed.
    if let Some(logs) = logs {
        parts.push(logs);
    }

    if !parts.is_empty() {
        Piece::lines("part", parts)
    } else if outcome.returns {
        Piece::text("undefined")
    } else {
        Piece::text("(no result: add a `return` to see a value)")
    }
}

/// Lays out the program's `console` output, or returns `None` if there was none.
fn log_lines(outcome: &Outcome, layout: &Layout<'_>) -> Option<Piece> {
    let lines = outcome.logs.shown();
    if lines.is_empty() {
        return None;
    }
    let pieces = lines.iter().map(|line| layout.text(line));
    Some(Piece::lines("log", pieces))
}

/// Lays out the `error` of a program: its headline, the source that it points at, and its details.
fn error_parts(
    outcome: &Outcome,
    error: &Failure,
    layout: &Layout<'_>,
    abridger: &Abridger<'_>,
) -> Vec<Piece> {
    let (headline, place, details) = error.parts();
    let headline = outcome.cleaner.clean(headline);
    let mut parts = vec![Piece::text(format!("error: {headline}{place}"))];
    if let Some(line) = &outcome.error_line
        && let Some(position) = error.position
    {
        let (excerpt, _) = source_excerpt(line, position);
        parts.push(Piece::text(excerpt.trim_start()));
    }
    if let Some(details) = details.map(str::trim_end) {
        parts.push(match error.code {
            Code::CommandFailed | Code::Timeout => {
                Piece::text(abridger.command_failure(details, &outcome.cleaner))
            }
            _ => layout.text(details),
        });
    }
    parts
}

/// Lays out the `logs`, the receipts and the result of a program that succeeded.
///
/// Also returns their text, in which the caller looks for notices that are already shown. That text
/// lacks whatever is too long to search, and is empty if there is nothing to look for.
fn success_parts(
    outcome: &Outcome,
    logs: Option<Piece>,
    layout: &Layout<'_>,
) -> (Vec<Piece>, String) {
    let has_result = outcome.result != Value::Undefined;
    let result = has_result.then(|| layout.of(&outcome.result));
    // A program that says `return` has chosen what to show, so its receipts are left out.
    let receipts: &[String] = if outcome.returns {
        &[]
    } else {
        &outcome.receipts
    };

    let mut shown = String::new();
    if !outcome.notices.is_empty() || !receipts.is_empty() {
        for piece in logs.iter().chain(&result) {
            if piece.size <= MAX_COMPARED_CHARS {
                shown += &piece.whole();
            }
        }
    }
    let unseen: Vec<_> = receipts
        .iter()
        .map(String::as_str)
        .filter(|receipt| !shown.contains(receipt))
        .collect();
    if unseen.iter().map(|receipt| receipt.len()).sum::<usize>() <= MAX_COMPARED_CHARS {
        shown.extend(unseen.iter().copied());
    }

    let mut parts = Vec::new();
    if let Some(logs) = logs {
        parts.push(logs);
    }
    // The changes were made before the final expression had its value, so their receipts come
    // first.
    if !unseen.is_empty() {
        parts.push(Piece::lines("receipt", unseen.into_iter().map(Piece::text)));
    }
    if let Some(result) = result {
        parts.push(result);
    }
    (parts, shown)
}

/// Lays out the `saved:` line, which names the files that a program wrote.
fn saved_line(saved: &[String]) -> Piece {
    if saved.iter().map(String::len).sum::<usize>() <= MAX_SAVED_BYTES {
        return Piece::group("saved: ", ", ", "", "file", saved.iter().map(Piece::text));
    }
    let names = text::some_of(saved, FEW_SAVED_NAMES);
    Piece::text(format!("saved: {names}"))
}

/// Cuts a `line` of source down to the part around an error at the position `at`.
///
/// Returns that excerpt, and the start of it that lies before the error, by which the caller can
/// line up a caret.
pub fn source_excerpt(line: &str, at: Position) -> (String, String) {
    const CHARS_BEFORE: usize = 80;
    const CHARS_AFTER: usize = 120;

    let before = text::head(line, at.column.saturating_sub(1));
    let near = text::tail(before, CHARS_BEFORE);
    let ellipsis = if near.len() < before.len() { "…" } else { "" };
    let lead = format!("{ellipsis}{near}");
    let after = text::shorten(&line[before.len()..], CHARS_AFTER);
    (format!("{lead}{after}"), lead)
}
