//! The letters after a pattern.

#[derive(Clone, Copy)]
pub struct Flags {
    pub global: bool,
    pub sticky: bool,
    pub indices: bool,
    pub unicode: bool,
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
}

impl Flags {
    pub fn new(letters: &str) -> Self {
        let has = |letter| letters.contains(letter);
        Self {
            global: has('g'),
            sticky: has('y'),
            indices: has('d'),
            unicode: has('u') || has('v'),
            ignore_case: has('i'),
            multiline: has('m'),
            dot_all: has('s'),
        }
    }
}

/// `source` as regress compiles it under these `letters`.
pub fn regress(source: &str, letters: &str) -> Option<regress::Regex> {
    let mut flags = regress::Flags::from(letters);
    flags.unicode = Flags::new(letters).unicode;
    let points: Vec<u32> = if flags.unicode {
        source.chars().map(u32::from).collect()
    } else {
        source.encode_utf16().map(u32::from).collect()
    };
    regress::Regex::from_unicode(points.into_iter(), flags).ok()
}
