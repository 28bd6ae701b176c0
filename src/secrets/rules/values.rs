//! Judges whether a value looks random, or is plainly no secret.
//!
//! A value looks random if throwing dice explains it better than spelling words does. Both
//! explanations are given a cost in bits, and the cheaper one wins. This tells `Zq7vKx9Lm2Pw` from
//! `utf8ToBase64`, although both mix capitals, small letters and digits.

use super::hashes::{ends_with_uuid, is_hash};

/// A shorter value never looks random.
pub const MIN_RANDOM_BYTES: usize = 8;
/// The same for a value of digits alone, which is usually a time or a count.
const MIN_RANDOM_DIGITS: usize = 16;
/// The same for a value of letters alone, which may be an abbreviation.
const MIN_RANDOM_LETTERS: usize = 12;
/// The same for one that may be a word in another language.
const MIN_RANDOM_WORD: usize = 16;
/// By how many bits dice must be the cheaper explanation.
const RANDOM_MARGIN: f32 = 3.0;
/// Only the start of a value is weighed, so that judging takes constant time.
pub const MAX_WEIGHED_BYTES: usize = 120;

/// The bits that a letter costs after another, as a hex digit. There is a row for each first letter
/// and a column for each second one. They were counted in the words of Python's standard library
/// and of C headers.
const LETTER_PAIR_BITS: [&[u8; 26]; 26] = [
    b"a545a8595a7343c5b342667769", // a
    b"3756387936827737c44638aa58", // b
    b"395838934c447828b563599a7b", // c
    b"4775276927a57747b54657896b", // d
    b"484365696b945385733486757a", // e
    b"4a76338a2cb48737a4554bab5c", // f
    b"487829543ab56457c346488a88", // g
    b"278829993c976739c554589c6a", // h
    b"5645555caa8442369543a5c7c6", // i
    b"3867288c5c575725c84c388c7c", // j
    b"487617683c95755796366a5677", // k
    b"3875277a3a839837c855579c4b", // l
    b"25872aac3c875733a85747bb7b", // m
    b"4843363849778647a93366997a", // n
    b"664476696a644254a35545589a", // o
    b"397738854c938834a3545a8a5c", // p
    b"6cc79c9c8cc6989895590ccc9c", // q
    b"386527693b665547c544678a5c", // r
    b"594827753a7677448832497a6b", // s
    b"396728942ca67847c345597a59", // t
    b"5446466c5ca34374c33399c8cb", // u
    b"2999188b2b977946c989a96aaa", // v
    b"276638742ca68437c4478968cb", // w
    b"473635873aa66862c86278a569", // x
    b"665647794a854352c533975767", // y
    b"3c8917973cc767489899899966", // z
];

/// Parts of templates, of calls and of regular expressions, which a random value seldom holds.
const CODE_MARKS: [&str; 18] = [
    "${", "{{", "$(", "#{", "%(", "{0", "(?", "()", "[^", "a-z", "A-Z", "0-9", "\\", "://", "=>",
    "->", "&&", "||",
];
const TELLING_WORDS: [&str; 6] = ["pass", "pwd", "key", "token", "secret", "auth"];
/// A value that starts with one of these words asks the reader to fill something in.
const PLACEHOLDER_WORDS: [&str; 12] = [
    "your",
    "changeme",
    "change me",
    "change this",
    "replace",
    "placeholder",
    "todo",
    "tbd",
    "redacted",
    "example",
    "dummy",
    "xxx",
];

/// Returns how much likelier `value` is as random chars than as words, in bits. The result is
/// negative for words.
pub fn randomness(value: &str) -> f32 {
    let value = value.trim_end_matches('=').as_bytes();
    let value = &value[..value.len().min(MAX_WEIGHED_BYTES)];
    let mut last_three = [b' '; 3];
    let mut as_words = 0.0;
    for byte in value {
        last_three = [last_three[1], last_three[2], *byte];
        as_words += bits_in_words(last_three[1], *byte) + bits_for_restlessness(last_three);
    }
    as_words - bits_as_dice(value)
}

/// Returns one char for all small letters, one for capitals, one for digits, and one for the rest.
pub fn kind(byte: u8) -> char {
    match byte {
        b'a'..=b'z' => 'a',
        b'A'..=b'Z' => 'A',
        b'0'..=b'9' => '0',
        _ => ' ',
    }
}

/// Returns the extra cost of three chars that change their kind more often than names do.
fn bits_for_restlessness(chars: [u8; 3]) -> f32 {
    match chars.map(kind) {
        ['A', 'A', 'a'] | ['a', 'A', 'A'] => 3.5,
        ['A' | '0', 'a', 'A'] | ['0', 'a' | 'A', '0'] | ['a', 'A', '0'] | ['A', 'a', '0'] => 2.5,
        [' ', 'a', 'A'] | ['a', 'A', ' '] | ['A', 'a', ' '] => 2.0,
        _ => 0.0,
    }
}

/// Returns what `byte` costs after `previous`, in a name, a path or a phrase.
fn bits_in_words(previous: u8, byte: u8) -> f32 {
    const FIRST_LETTER: f32 = 4.5;
    if byte == previous {
        return 3.0;
    }
    if byte.is_ascii_alphabetic() && previous.is_ascii_alphabetic() {
        if previous.is_ascii_lowercase() && byte.is_ascii_uppercase() {
            return 3.0 + FIRST_LETTER;
        }
        // Half a bit says that the word goes on.
        return 0.5 + letter_pair_bits(previous, byte);
    }
    match byte {
        b'0'..=b'9' if previous.is_ascii_alphabetic() => 8.0,
        b'0'..=b'9' => 4.0,
        b'a'..=b'z' | b'A'..=b'Z' if previous.is_ascii_digit() => 3.0 + FIRST_LETTER,
        b'a'..=b'z' | b'A'..=b'Z' => FIRST_LETTER,
        b'_' | b'-' | b'.' | b'/' | b' ' => 3.5,
        b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' | b',' | b';' | b':' => 7.5,
        _ => 9.0,
    }
}

/// Returns what the letter `second` costs after the letter `first`, inside a word.
pub fn letter_pair_bits(first: u8, second: u8) -> f32 {
    let index = |letter: u8| usize::from(letter.to_ascii_lowercase() - b'a');
    hex_bits(LETTER_PAIR_BITS[index(first)][index(second)])
}

/// Returns the bits that a hex `digit` in a table stands for.
pub fn hex_bits(digit: u8) -> f32 {
    char::from(digit).to_digit(16).unwrap_or_default() as f32
}

/// Returns what `value` costs if each char was drawn from the smallest usual alphabet that has all.
fn bits_as_dice(value: &[u8]) -> f32 {
    let has = |is_of_kind: fn(&u8) -> bool| value.iter().any(is_of_kind);
    let is_hex = value
        .iter()
        .all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let letters = if is_hex { 6.0 } else { 26.0 };
    let kinds = [
        (has(u8::is_ascii_lowercase), letters),
        (has(u8::is_ascii_uppercase), letters),
        (has(u8::is_ascii_digit), 10.0),
        (has(|byte| b"-_".contains(byte)), 2.0),
        (has(|byte| b"+/".contains(byte)), 2.0),
        (has(|byte| !is_token_byte(*byte) || *byte == b'.'), 12.0),
    ];
    let alphabet: f32 = kinds
        .iter()
        .filter_map(|(is_used, size)| is_used.then_some(size))
        .sum();
    value.len() as f32 * alphabet.max(2.0).log2()
}

/// Whether `byte` can be part of a token that is written without quotes.
pub fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'+' | b'/' | b'=' | b'.' | b'~')
}

/// Whether `value` seems to have been generated, and is neither code nor a hash.
pub fn looks_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let min_bytes = if !bytes.iter().any(u8::is_ascii_alphabetic) {
        MIN_RANDOM_DIGITS
    } else if is_pronounceable(value) {
        MIN_RANDOM_WORD
    } else if !bytes.iter().any(u8::is_ascii_digit) {
        MIN_RANDOM_LETTERS
    } else {
        MIN_RANDOM_BYTES
    };
    if bytes.len() < min_bytes || !bytes.iter().all(u8::is_ascii_graphic) {
        return false;
    }
    let symbols = value.matches(|c: char| c.is_ascii_punctuation()).count();
    let is_list_of_numbers = value.contains(',') && !value.contains(char::is_alphabetic);
    if 5 * symbols > 3 * bytes.len() || is_list_of_numbers || is_hash(value) || is_filler(value) {
        return false;
    }
    let randomness = randomness(value);
    let has_odd_symbols = !bytes.iter().copied().all(is_token_byte);
    if has_odd_symbols && CODE_MARKS.iter().any(|mark| value.contains(mark)) {
        // Two symbols can meet by chance, so a value that is clearly random may hold such a mark.
        return !is_pattern(value)
            && value.matches('\\').count() <= 1
            && randomness >= 5.0 * RANDOM_MARGIN;
    }
    let has = |is_of_kind: fn(&u8) -> bool| bytes.iter().any(is_of_kind);
    let has_both_cases = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase);
    let margin = match (has(u8::is_ascii_digit), symbols > 0) {
        // Rules for passwords ask for all four kinds of char.
        (true, true) if has_odd_symbols && has_both_cases => -RANDOM_MARGIN,
        (false, _) if has_telling_word(value) => 7.0 * RANDOM_MARGIN,
        // Abbreviations and operators make code look more random than words do.
        (false, true) => 4.0 * RANDOM_MARGIN,
        (false, false) => 3.0 * RANDOM_MARGIN,
        _ => RANDOM_MARGIN,
    };
    randomness >= margin || has_random_part(value)
}

/// Whether `value` is written as one word, and half of its letters are vowels.
fn is_pronounceable(value: &str) -> bool {
    let vowels = value.bytes().filter(|byte| b"aeiouy".contains(byte));
    value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) && 2 * vowels.count() >= value.len()
}

/// Whether `value` is a regular expression, or is full of escapes.
pub fn is_pattern(value: &str) -> bool {
    let has_class =
        ["a-z", "A-Z", "0-9"].iter().any(|it| value.contains(it)) && value.contains('[');
    has_class
        || value.starts_with("(?")
        || value.starts_with("/^")
        || (value.starts_with("/[") && value.contains(']'))
        || value.matches('\\').count() > 2
}

/// Whether `value` is so random that it cannot appear anywhere by chance, as the example
/// `abc123456789` can.
pub fn is_unmistakable(value: &str) -> bool {
    value.len() >= MIN_RANDOM_LETTERS
        && !counts_along(value)
        && looks_random(value)
        && (randomness(value) >= 4.0 * RANDOM_MARGIN || has_random_part(value))
}

/// Whether much of `value` only counts up or down, as in an example.
pub fn counts_along(value: &str) -> bool {
    3 * steps_in_sequence(value) >= value.len()
}

/// Returns how many chars of `value` only count up or down from the one before.
fn steps_in_sequence(value: &str) -> usize {
    let pairs = value.as_bytes().windows(2);
    pairs.filter(|pair| pair[0].abs_diff(pair[1]) == 1).count()
}

/// Whether `value` only lists the chars of an alphabet, in order.
pub fn is_alphabet(value: &str) -> bool {
    10 * steps_in_sequence(value) >= 9 * value.len()
}

/// Whether `value` has a word by which it is likely to name a secret, and not to be one.
pub fn has_telling_word(value: &str) -> bool {
    let lower_case = value.to_ascii_lowercase();
    TELLING_WORDS.iter().any(|word| lower_case.contains(word))
}

/// Whether a long stretch between separators looks random, as in `service-account.Zq7vKx9Lm2PwT4`.
fn has_random_part(value: &str) -> bool {
    // A UUID after a prefix is one stretch.
    let has_uuid = value.len() > 36 && ends_with_uuid(value);
    let mut parts = value.split(['-', '_', '.', ':', '|']);
    let is_random = |part: &str| part.len() >= 16 && randomness(part) >= 4.0 * RANDOM_MARGIN;
    !value.contains('/')
        && ((has_uuid && looks_random(&value[value.len() - 36..])) || parts.any(is_random))
}

/// Whether `value` only fills a space, as `xxxxxxxx`, `0000-0000` and `AQoD....` do.
pub fn is_filler(value: &str) -> bool {
    let count = |filler: u8| {
        let is_same = |byte: &u8| byte.eq_ignore_ascii_case(&filler);
        value.bytes().filter(is_same).count()
    };
    let middle = value.as_bytes().get(value.len() / 2);
    let most = b"x*0"
        .iter()
        .chain(middle)
        .map(|filler| count(*filler))
        .max();
    let mut head = value.as_bytes().windows(3).take(MIN_RANDOM_BYTES);
    let is_elided = head.any(|three| three == b"...");
    is_elided || (value.len() >= 3 && 4 * most.unwrap_or_default() >= 3 * value.len())
}

/// Whether `value` stands where a secret is yet to be put, as `your-key-here` or `<token>` does.
pub fn is_placeholder(value: &str) -> bool {
    let is_wrapped = |(start, end): (&str, &str)| {
        value.len() > 2 && value.starts_with(start) && value.ends_with(end)
    };
    let wrappers = [
        ("<", ">"),
        ("{{", "}}"),
        ("${", "}"),
        ("$(", ")"),
        ("__", "__"),
    ];
    if is_filler(value) || value.ends_with("...") || wrappers.into_iter().any(is_wrapped) {
        return true;
    }
    if looks_random(value) {
        return false;
    }
    let phrase = value.to_lowercase().replace(['-', '_', '[', ']'], " ");
    let phrase = phrase.trim();
    // A placeholder may keep its issuer's prefix, as `sk-your-key` does.
    let without_prefix = match phrase.split_once(' ') {
        Some((prefix, rest)) if prefix.len() <= 4 => rest,
        _ => phrase,
    };
    let starts_with_word = |text: &str, word: &str| {
        text.strip_prefix(word)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    phrase.ends_with(" here")
        || PLACEHOLDER_WORDS
            .iter()
            .any(|word| starts_with_word(phrase, word) || starts_with_word(without_prefix, word))
}
