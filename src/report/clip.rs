//! Fits text into a budget of chars, in such a way that one large part does not hide the others.
//!
//! Text is built as a tree of [`Piece`]s. A piece that is too large for its room divides the room
//! among its parts: small parts stay whole, and large ones are cut to equal shares. If there are
//! too many parts for that, some are left out. A marker stands wherever something is missing.

use std::{collections::BTreeMap, ops::Range};

use super::digest;
use crate::base::text;

/// The budget for the text of a report, unless a setting or the request changes it.
pub const DEFAULT_CHARS: usize = 32_000;
/// Output with more bytes than this is cut like any other text, because ranking its lines would
/// take too long.
const MAX_DIGESTED_BYTES: usize = 8 << 20;
/// The least room that is worth giving to a part. With less it would be nearly all marker, so some
/// of the parts are left out instead.
const MIN_ROOM: usize = 160;

/// A text, or a group of smaller pieces, that knows its size and can be cut to any other.
pub struct Piece {
    /// The length of the whole piece in chars.
    pub size: usize,
    /// The number of line breaks in the whole piece.
    pub newlines: usize,
    /// Whether this is or contains an error. Errors are shown in preference to their siblings.
    is_error: bool,
    content: Content,
}

enum Content {
    /// Plain text, which is cut in the middle.
    Text(String),
    /// A command's output, which is cut by ranking its lines.
    Output(String),
    Group(Group),
}

/// A sequence of parts, such as the items of an array, with the text around and between them.
struct Group {
    open: String,
    separator: &'static str,
    close: &'static str,
    /// What a marker calls one part, such as "item".
    noun: &'static str,
    parts: Box<Parts>,
}

/// The parts of a group.
///
/// A result may have millions of small values, and a [`Piece`] for each would take too much memory.
/// A small part is shown whole or not at all, so only its text is kept.
#[derive(Default)]
struct Parts {
    /// The texts of all the small parts, one after another.
    small_texts: String,
    /// For every part, the offset in `small_texts` at which it ends. A large part is empty there.
    ends: Vec<usize>,
    /// The parts that are large or are errors, by their index.
    large: BTreeMap<usize, Piece>,
}

/// One stretch of a clipped group: a single part that is shown, or a run of parts that are not.
struct Segment {
    indexes: Range<usize>,
    /// The marker that stands for the parts, if they are left out.
    marker: Option<Piece>,
}

/// Says where the reader can find the unclipped text, so that markers can point there.
#[derive(Clone, Copy)]
pub struct FullCopy<'f> {
    /// The name of the place that holds the full text, if it was stored.
    pub file: Option<&'f str>,
    /// How many lines of that file come before the piece that is being written.
    pub lines_above: usize,
}

impl<'f> FullCopy<'f> {
    /// Says that the full text is stored nowhere.
    pub const NONE: Self = Self::at(None);

    /// Says that the full text starts at the top of `file`.
    pub const fn at(file: Option<&'f str>) -> Self {
        Self {
            file,
            lines_above: 0,
        }
    }

    /// Returns the end of a marker, such as "; all in FILE", or nothing if there is no copy.
    ///
    /// `first_missing_line` counts within the piece. If that line has another number in the file,
    /// the hint gives that number too.
    pub(super) fn hint(self, first_missing_line: Option<usize>) -> String {
        let Some(file) = self.file else {
            return String::new();
        };
        match first_missing_line {
            Some(line) if self.lines_above > 0 => {
                format!(
                    "; all in {file}, there from line {}",
                    line + self.lines_above
                )
            }
            _ => format!("; all in {file}"),
        }
    }
}

impl Piece {
    /// Makes a piece of plain text. When it is cut, its start and its end stay.
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            size: text::chars(&text),
            newlines: text::newlines(&text),
            is_error: false,
            content: Content::Text(text),
        }
    }

    /// Makes a piece of a command's output. When it is cut, the lines about failures stay.
    pub fn output(text: &str) -> Self {
        Self {
            size: text::chars(text),
            newlines: text::newlines(text),
            is_error: false,
            content: Content::Output(text.into()),
        }
    }

    /// Joins `members` with `separator`, between `open` and `close`.
    ///
    /// `noun` is what a marker calls the members that are left out. `separator` and `close` must be
    /// ASCII.
    pub fn group(
        open: impl Into<String>,
        separator: &'static str,
        close: &'static str,
        noun: &'static str,
        members: impl IntoIterator<Item = Self>,
    ) -> Self {
        let open = open.into();
        let mut parts = Box::<Parts>::default();
        let mut size = text::chars(&open) + close.len();
        let mut newlines = text::newlines(&open);
        let mut is_error = false;
        for member in members {
            size += member.size;
            newlines += member.newlines;
            is_error |= member.is_error;
            parts.push(member);
        }
        let separators = parts.len().saturating_sub(1);
        Self {
            size: size + separator.len() * separators,
            newlines: newlines + text::newlines(separator) * separators,
            is_error,
            content: Content::Group(Group {
                open,
                separator,
                close,
                noun,
                parts,
            }),
        }
    }

    /// Puts each of `parts` on a line of its own. `noun` is as for [`Self::group`].
    pub fn lines(noun: &'static str, parts: impl IntoIterator<Item = Self>) -> Self {
        Self::group("", "\n", "", noun, parts)
    }

    /// Puts this piece between `label` and `close`, both of which stay when it is cut.
    pub fn framed(self, label: impl Into<String>, close: &'static str) -> Self {
        Self::group(label, "", close, "", [self])
    }

    /// Marks this piece as an error, so that it is shown even when many of its siblings are not.
    pub fn into_error(self) -> Self {
        Self {
            is_error: true,
            ..self
        }
    }

    /// Returns the text with nothing left out.
    pub fn whole(&self) -> String {
        self.within(usize::MAX, FullCopy::NONE)
    }

    /// Returns the text, cut to at most `room` chars.
    pub fn within(&self, room: usize, full_copy: FullCopy<'_>) -> String {
        let mut output = String::with_capacity(self.size.min(room));
        self.write(room, full_copy, &mut output);
        output
    }

    /// Appends the text to `output`, cut to at most `room` chars.
    fn write(&self, room: usize, full_copy: FullCopy<'_>, output: &mut String) {
        if self.size <= room {
            self.write_whole(output);
            return;
        }
        match &self.content {
            Content::Text(text) => output.push_str(&cut(text, room, full_copy)),
            Content::Output(text) => output.push_str(&cut_output(text, room, full_copy)),
            // There is too little room to divide among the parts, so the group is cut as one text.
            Content::Group(group) if room < group.frame_size() + MIN_ROOM / 2 => {
                output.push_str(&cut(&self.whole(), room, full_copy));
            }
            Content::Group(group) => group.write_clipped(room, full_copy, output),
        }
    }

    fn write_whole(&self, output: &mut String) {
        match &self.content {
            Content::Text(text) | Content::Output(text) => output.push_str(text),
            Content::Group(group) => group.write_whole(output),
        }
    }
}

impl Group {
    /// Returns the chars that the opening and the closing text take.
    fn frame_size(&self) -> usize {
        text::chars(&self.open) + self.close.len()
    }

    fn write_whole(&self, output: &mut String) {
        output.push_str(&self.open);
        for index in 0..self.parts.len() {
            if index > 0 {
                output.push_str(self.separator);
            }
            self.parts.write(index, usize::MAX, FullCopy::NONE, output);
        }
        output.push_str(self.close);
    }

    /// Chooses the parts to show, divides `room` among them and the markers, and writes them.
    fn write_clipped(&self, room: usize, mut full_copy: FullCopy<'_>, output: &mut String) {
        let inner_room = room - self.frame_size();
        let segments = self.segments(inner_room, &full_copy.hint(None));
        let sizes: Vec<_> = segments
            .iter()
            .map(|segment| match &segment.marker {
                Some(marker) => marker.size,
                None => self.parts.size(segment.indexes.start),
            })
            .collect();
        let separators_size = self.separator.len() * segments.len().saturating_sub(1);
        let rooms = share(&sizes, inner_room.saturating_sub(separators_size));

        output.push_str(&self.open);
        full_copy.lines_above += text::newlines(&self.open);
        for (position, (segment, room)) in segments.into_iter().zip(rooms).enumerate() {
            let Segment { indexes, marker } = segment;
            if position > 0 {
                output.push_str(self.separator);
            }
            match marker {
                Some(marker) => marker.write(room, full_copy, output),
                None => self.parts.write(indexes.start, room, full_copy, output),
            }
            // The full copy has all the lines of these parts, however few were written here.
            full_copy.lines_above += indexes.len() * text::newlines(self.separator);
            full_copy.lines_above += self.parts.newlines(indexes);
        }
        output.push_str(self.close);
    }

    /// Splits the parts into those that are shown in `room` and runs of those that are not. Each
    /// marker ends with `hint`.
    fn segments(&self, room: usize, hint: &str) -> Vec<Segment> {
        // No real marker has larger numbers than this one, so none is wider.
        let count = self.parts.len();
        let widest_marker = self.marker(count..count + count.max(1), hint);
        let is_shown = self.choose_parts(room, widest_marker.size + self.separator.len());

        let mut segments = Vec::new();
        let mut start = 0;
        for run in is_shown.chunk_by(|a, b| !a && !b) {
            let indexes = start..start + run.len();
            start = indexes.end;
            let marker = (!run[0]).then(|| self.marker(indexes.clone(), hint));
            segments.push(Segment { indexes, marker });
        }
        segments
    }

    /// Makes the marker for the `missing` parts. For an array, it also gives their indexes.
    fn marker(&self, missing: Range<usize>, hint: &str) -> Piece {
        let is_array = self.separator == "," && self.noun == "item";
        let detail = if is_array {
            format!(", {}-{}{hint}", missing.start, missing.end - 1)
        } else {
            hint.to_owned()
        };
        let amount = text::count(missing.len(), self.noun);
        Piece::text(text::clip_marker(&amount, &detail))
    }

    /// Returns, for each part, whether it is shown.
    ///
    /// All are shown if each can have a useful share of `room`. Otherwise errors are chosen first,
    /// and then parts from both ends. `marker_cost` is the room that each gap takes.
    fn choose_parts(&self, room: usize, marker_cost: usize) -> Vec<bool> {
        let parts = &self.parts;
        let count = parts.len();
        let separator = self.separator.len();
        // Each part needs at least one char, so the sum can stop after `room + 1` of them.
        let min_total: usize = (0..count)
            .take(room + 1)
            .map(|index| parts.size(index).min(MIN_ROOM) + separator)
            .sum();
        if count == 1 || min_total <= room {
            return vec![true; count];
        }

        // Some parts must go anyway, and those that stay are more useful whole. So each may claim
        // up to a 40th of the room, rather than only the minimum.
        let max_claim = (room / 40).max(MIN_ROOM);
        let cost = |index: usize| parts.size(index).min(max_claim) + separator;
        let mut is_shown = vec![false; count];
        let mut left = room.saturating_sub(marker_cost);

        // Errors may take up to half of the room. Each splits a gap in two, and so also costs
        // another marker.
        for (&index, _) in parts.large.iter().filter(|(_, part)| part.is_error) {
            let error_cost = cost(index) + marker_cost;
            if left < error_cost + room / 2 {
                break;
            }
            left -= error_cost;
            is_shown[index] = true;
        }

        // The rest goes to the two ends, with two parts from the start for each from the end.
        let mut from_start = 0;
        let mut from_end = 0;
        while from_start + from_end < count {
            let index = if from_start <= 2 * from_end {
                from_start += 1;
                from_start - 1
            } else {
                from_end += 1;
                count - from_end
            };
            if is_shown[index] {
                continue;
            }
            let Some(rest) = left.checked_sub(cost(index)) else {
                break;
            };
            left = rest;
            is_shown[index] = true;
        }
        is_shown
    }
}

impl Parts {
    fn push(&mut self, part: Piece) {
        if part.size <= MIN_ROOM && !part.is_error {
            part.write_whole(&mut self.small_texts);
        } else {
            self.large.insert(self.ends.len(), part);
        }
        self.ends.push(self.small_texts.len());
    }

    fn len(&self) -> usize {
        self.ends.len()
    }

    /// Returns the joined texts of the small parts among `indexes`.
    fn small_text(&self, indexes: Range<usize>) -> &str {
        let start_of = |index: usize| if index == 0 { 0 } else { self.ends[index - 1] };
        &self.small_texts[start_of(indexes.start)..start_of(indexes.end)]
    }

    /// Returns the length of one part in chars.
    fn size(&self, index: usize) -> usize {
        match self.large.get(&index) {
            Some(part) => part.size,
            None => text::chars(self.small_text(index..index + 1)),
        }
    }

    /// Counts the line breaks inside the parts at `indexes`.
    fn newlines(&self, indexes: Range<usize>) -> usize {
        let in_large: usize = self
            .large
            .range(indexes.clone())
            .map(|(_, part)| part.newlines)
            .sum();
        text::newlines(self.small_text(indexes)) + in_large
    }

    /// Appends one part to `output`, cut to at most `room` chars.
    fn write(&self, index: usize, room: usize, full_copy: FullCopy<'_>, output: &mut String) {
        let small = self.small_text(index..index + 1);
        match self.large.get(&index) {
            Some(part) => part.write(room, full_copy, output),
            // A text never has more chars than bytes, so this one fits without being measured.
            None if small.len() <= room => output.push_str(small),
            None => Piece::text(small).write(room, full_copy, output),
        }
    }
}

/// Divides `room` among things of the given `sizes`, and returns the share of each. The small ones
/// get all that they need, and the large ones share the rest equally.
pub fn share(sizes: &[usize], mut room: usize) -> Vec<usize> {
    let mut smallest_first: Vec<_> = (0..sizes.len()).collect();
    smallest_first.sort_by_key(|index| sizes[*index]);
    let mut shares = vec![0; sizes.len()];
    for (served, index) in smallest_first.into_iter().enumerate() {
        let equal_share = room / (sizes.len() - served);
        shares[index] = sizes[index].min(equal_share);
        room -= shares[index];
    }
    shares
}

/// Cuts a command's `output` to `room` chars by ranking its lines, or else like any other text.
fn cut_output(output: &str, room: usize, full_copy: FullCopy<'_>) -> String {
    // If there is a full copy, markers number the lines as that does.
    let lines_above = match full_copy.file {
        Some(_) => full_copy.lines_above,
        None => 0,
    };
    let marker = |missing: Range<usize>, hint: &str| {
        let first = lines_above + missing.start + 1;
        let last = lines_above + missing.end;
        let amount = text::count(missing.len(), "line");
        text::clip_marker(&amount, &format!(", {first}-{last}{hint}"))
    };
    if output.len() <= MAX_DIGESTED_BYTES
        && let Some(digest) = digest::cut(output, room, &full_copy.hint(None), marker)
    {
        return digest;
    }
    cut(output, room, full_copy)
}

/// Cuts `text` to at most `room` chars, keeping its start and its end with a marker between them.
/// The cuts move to the end of a line if one is near.
pub fn cut(text: &str, room: usize, full_copy: FullCopy<'_>) -> String {
    let size = text::chars(text);
    let lines = text::line_count(text);
    let marker = |missing_chars: usize, first_line: usize, last_line: usize| {
        let detail = if lines > 1 {
            let hint = full_copy.hint(Some(first_line));
            format!(", lines {first_line}-{last_line}{hint}")
        } else {
            full_copy.hint(None)
        };
        text::clip_marker(&text::count(missing_chars, "char"), &detail)
    };
    if room == 0 {
        return String::new();
    }
    // Room is set aside for the widest possible marker and a line break after it.
    let marker_room = text::chars(&marker(size, lines, lines)) + 1;
    let Some(spare) = room.checked_sub(marker_room) else {
        return format!("{}…", text::head(text, room - 1));
    };

    let head = without_partial_last_line(text::head(text, spare * 3 / 5));
    let tail = without_partial_first_line(text::tail(text, spare * 2 / 5));
    let before_tail = &text[..text.len() - tail.len()];
    let marker = marker(
        size.saturating_sub(text::chars(head) + text::chars(tail)),
        text::newlines(head) + 1,
        text::line_count(before_tail),
    );
    let line_break = if before_tail.ends_with('\n') {
        "\n"
    } else {
        ""
    };
    format!("{head}{marker}{line_break}{tail}")
}

/// Drops what follows the last line break in `head`, unless that is a quarter of it or more.
fn without_partial_last_line(head: &str) -> &str {
    match head.rfind('\n') {
        Some(at) if at > head.len() * 3 / 4 => &head[..=at],
        _ => head,
    }
}

/// Drops everything up to the first line break in `tail`, unless that is a quarter of it or more.
fn without_partial_first_line(tail: &str) -> &str {
    match tail.find('\n') {
        Some(at) if at < tail.len() / 4 => &tail[at + 1..],
        _ => tail,
    }
}
