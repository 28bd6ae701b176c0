//! Finds the places in a text at which one of a list of words may start.
//!
//! A library's searcher for many words would take a twentieth of a short run to build. This one is
//! built by the compiler, and looks at the first three bytes of each word in either case.

/// For each first and second byte, one bit for each third byte that some word has after them.
pub struct WordFilter([[u32; 32]; 32]);

/// Returns a number below 32 that is the same for both cases of a letter.
const fn fold(byte: u8) -> usize {
    (byte % 32) as usize
}

impl WordFilter {
    /// The filter that has no words.
    pub const EMPTY: Self = Self([[0; 32]; 32]);

    /// Adds `words`, each of which must have at least two bytes.
    pub const fn with(mut self, mut words: &[&str]) -> Self {
        while let [word, rest @ ..] = words {
            let word = word.as_bytes();
            let thirds = match word {
                [_, _, third, ..] => 1 << fold(*third),
                _ => u32::MAX,
            };
            self.0[fold(word[0])][fold(word[1])] |= thirds;
            words = rest;
        }
        self
    }

    /// Returns in order each offset in `text` at which a word starts, and a few others.
    pub fn places(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let may_start = |[first, second, third]: &[u8; 3]| {
            self.0[fold(*first)][fold(*second)] & (1 << fold(*third)) != 0
        };
        let windows = text.array_windows().enumerate();
        let places = windows.filter_map(move |(at, window)| may_start(window).then_some(at));
        // A word of two bytes may end the text.
        places.chain(text.len().checked_sub(2))
    }
}
