//! Fitting text into a budget so that one large part hides no other.

use crate::text;

/// A sibling with less room than this would be all marker, so some are left out instead.
const LEAST_ROOM: usize = 160;

/// Text in parts that know their size in chars.
pub struct Piece {
    pub size: usize,
    shape: Shape,
}

enum Shape {
    Text(String),
    Group { open: String, separator: &'static str, close: &'static str, noun: &'static str, parts: Vec<Piece> },
}

impl Piece {
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { size: text::chars(&text), shape: Shape::Text(text) }
    }

    /// `noun` names the parts in a marker.
    pub fn group(
        open: impl Into<String>,
        separator: &'static str,
        close: &'static str,
        noun: &'static str,
        parts: Vec<Self>,
    ) -> Self {
        let open = open.into();
        let size = text::chars(&open)
            + close.len()
            + separator.len() * parts.len().saturating_sub(1)
            + parts.iter().map(|part| part.size).sum::<usize>();
        Self { size, shape: Shape::Group { open, separator, close, noun, parts } }
    }

    pub fn lines(noun: &'static str, parts: Vec<Self>) -> Self {
        Self::group("", "\n", "", noun, parts)
    }

    /// Between a `label` and an ending that stay when this is cut.
    pub fn framed(self, label: impl Into<String>, close: &'static str) -> Self {
        Self::group(label, "", close, "", vec![self])
    }

    pub fn whole(&self) -> String {
        self.within(usize::MAX, "")
    }

    /// At most `room` chars. `kept_at` says in each marker where the whole text is.
    pub fn within(&self, room: usize, kept_at: &str) -> String {
        let mut output = String::new();
        self.write(room, kept_at, &mut output);
        output
    }

    fn write(&self, room: usize, kept_at: &str, output: &mut String) {
        let (open, separator, close, noun, parts) = match &self.shape {
            Shape::Text(text) if self.size <= room => return output.push_str(text),
            Shape::Text(text) => return output.push_str(&cut(text, room, kept_at)),
            Shape::Group { open, separator, close, noun, parts } => (open, *separator, *close, noun, &parts[..]),
        };
        let frame = text::chars(open) + close.len();
        if self.size > room && room < frame + LEAST_ROOM / 2 {
            return output.push_str(&cut(&self.whole(), room, kept_at));
        }
        let marker = |missing: usize| Self::text(text::clip_marker(&text::count(missing, noun), kept_at));
        let (first, last) = if self.size <= room {
            (parts.len(), 0)
        } else {
            ends_that_fit(parts, separator.len(), room - frame, marker(parts.len()).size)
        };
        let gap = (first + last < parts.len()).then(|| marker(parts.len() - first - last));
        let shown: Vec<_> = parts[..first].iter().chain(&gap).chain(&parts[parts.len() - last..]).collect();
        let rooms = if self.size <= room {
            Vec::new()
        } else {
            share(
                &shown.iter().map(|part| part.size).collect::<Vec<_>>(),
                room.saturating_sub(frame + separator.len() * (shown.len() - 1)),
            )
        };
        output.push_str(open);
        for (index, part) in shown.into_iter().enumerate() {
            output.push_str(if index > 0 { separator } else { "" });
            part.write(rooms.get(index).copied().unwrap_or(usize::MAX), kept_at, output);
        }
        output.push_str(close);
    }
}

/// How many of the first and of the last `parts` can each have a useful share of `room`.
fn ends_that_fit(parts: &[Piece], separator: usize, room: usize, marker: usize) -> (usize, usize) {
    let cost = |part: &Piece| part.size.min(LEAST_ROOM) + separator;
    if parts.len() == 1 || parts.iter().map(cost).sum::<usize>() <= room {
        return (parts.len(), 0);
    }
    // When some must go anyway, those that stay are better whole.
    let cost = |part: &Piece| part.size.min((room / 40).max(LEAST_ROOM)) + separator;
    let (mut first, mut last, mut left) = (0, 0, room.saturating_sub(marker));
    while first + last < parts.len() {
        let from_start = first <= last * 2;
        let Some(rest) = left.checked_sub(cost(&parts[if from_start { first } else { parts.len() - 1 - last }])) else {
            break;
        };
        left = rest;
        *(if from_start { &mut first } else { &mut last }) += 1;
    }
    (first, last)
}

/// Divides `room`: the small get all that they need, and the large share the rest equally.
pub fn share(sizes: &[usize], mut room: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by_key(|index| sizes[*index]);
    let mut rooms = vec![0; sizes.len()];
    for (served, index) in order.into_iter().enumerate() {
        rooms[index] = sizes[index].min(room / (sizes.len() - served));
        room -= rooms[index];
    }
    rooms
}

/// The head and tail of `text` around a marker, in at most `room` chars. Cuts prefer line ends.
pub fn cut(text: &str, room: usize, kept_at: &str) -> String {
    let (size, lines) = (text::chars(text), text::line_count(text));
    let marker = |missing: usize, first: usize, last: usize| {
        let place = if lines > 1 { format!(", lines {first}-{last}") } else { String::new() };
        text::clip_marker(&text::count(missing, "char"), &format!("{place}{kept_at}"))
    };
    let Some(spare) = room.checked_sub(text::chars(&marker(size, lines, lines)) + 1) else {
        return if room == 0 { String::new() } else { format!("{}…", text::head(text, room - 1)) };
    };
    let (head, tail) = (text::head(text, spare * 3 / 5), text::tail(text, spare * 2 / 5));
    let head = head.rfind('\n').filter(|at| *at > head.len() * 3 / 4).map_or(head, |at| &head[..=at]);
    let tail = tail.find('\n').filter(|at| *at < tail.len() / 4).map_or(tail, |at| &tail[at + 1..]);
    let before_tail = &text[..text.len() - tail.len()];
    let marker = marker(
        size.saturating_sub(text::chars(head) + text::chars(tail)),
        text::newlines(head) + 1,
        text::line_count(before_tail),
    );
    format!("{head}{marker}{}{tail}", if before_tail.ends_with('\n') { "\n" } else { "" })
}
