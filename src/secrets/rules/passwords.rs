//! Judges whether a short value is a generated password, or else a name, an expression or a
//! template.
//!
//! As in `values`, two explanations are given a cost in bits. Here the one by words knows code too:
//! which symbol follows which, and how long runs of capitals or digits are. That tells `R1TI/HH[`
//! from `cmd["prompt"]`, although both have few chars and several symbols.

use super::{
    hashes::is_hash,
    values::{self, MAX_WEIGHED_BYTES, MIN_RANDOM_BYTES, is_token_byte, kind},
};

/// The symbols, in the order of their rows and columns in [`NEXT_CHAR_BITS`].
const SYMBOLS: &[u8; 32] = b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~";
/// The bits that the kind of a char costs, as a hex digit. There is a row for what comes before it.
/// The columns are a small letter, a capital, a digit, the end of the value, and each symbol. They
/// were counted in 80,000 values that real packages assign to names.
const NEXT_CHAR_BITS: [&[u8; 36]; 42] = [
    b"135f8f76a9f6dbcfa855ddbdb848db676efc", // The start
    b"0776c8edcc998ca997aaac9ccf999faddb9f", // a
    b"0696f9ffff989feb87a9cabcffbcaf6cfeaf", // aa
    b"1494c7ddfd757fda7478ba99bc799f5add9f", // aaa
    b"0367faffcdbabfcb9adaeabafedb9faeadcf", // A
    b"5075f8fbcca79fdb87a8fb99ffa99f6cbcaf", // AA
    b"4174f7eded886ef98698dcbafe998f3afc9e", // AAA
    b"5514c7bad9786eb764557aa9aba94f6bac5f", // 0
    b"6413c7cb8c886a784383a9cacbf99d7bbd9d", // 00
    b"6513b6bb9b795b8733658ba8eb869e6bcc7e", // 000
    b"15363788bb638896978bbb3b8965998b9b9b", // !
    b"248397a98d992bb794759998baa7397a8b8e", // "
    b"15378757cc7caccac95cacc998a86c8c2aac", // #
    b"1466d7979a857d8bd85dddbdbb888d7a29dd", // $
    b"1436979979737bbbb87b999996697bb96b4b", // %
    b"13838587b36668bbb7b9b999bb5b89bb98bb", // &
    b"1583a9aaac993ad78575caabb9a82a7d9bbf", // '
    b"155483b8c83638ef788bbafe8e77dc7b7aff", // (
    b"6df0b8ebec994ab7c5855c7a7d767fd96a6f", // )
    b"25547685897642798547898757747b885799", // *
    b"3625b595bb65383878569b5867656b88885b", // +
    b"144a64b9ad695dad87abaadbdda1ad8a7d9d", // ,
    b"1429f9999faacabf4bbdfcc7afaa8fbf7cdf", // -
    b"0446f99abf9cb9afd65efdffdfbbaf5cacff", // .
    b"1455f7a88f7878cbb63bb9c9ba76978a6acc", // /
    b"2323a78a9f99aabd8b43f9bfbca88dd56dfb", // :
    b"0668a6aadd8a9d8dadaa5aaddda3ada88ddd", // ;
    b"217789c99747aacccc3cc9779a76cc7a6ccc", // <
    b"144873d87a58a9ab799ada33db579bd75add", // =
    b"45719699a77446d7b777d5659d758d75397d", // >
    b"357365768876599b9254975979548b8b988b", // ?
    b"164772879873b96b798bbbbbb96768bb6bbb", // @
    b"2437c2c9cb27fbbf87a7cccbb867576c7bff", // [
    b"0678b3e8eb8788ae976aeece9e7479ea899e", // \
    b"9cd1f8f9dc973766c5776b7a8b566ba9896f", // ]
    b"3437867587837a77645aa87887428a6857a7", // ^
    b"0368fbfbbfc99cfdc9ddffdacfbcaf6dbdcf", // _
    b"349187d4dda94bb6937889ddd98559458b96", // `
    b"144493e4ee48eabce8aceececb97ce9a494e", // {
    b"1464757688657bbb87789897bb64b67b626b", // |
    b"49b2c4a8a9583bc684565966a8856e84893e", // }
    b"145885888888868866288888846688888888", // ~
];
const END_COLUMN: usize = 3;
const FIRST_SYMBOL_COLUMN: usize = 4;
const FIRST_SYMBOL_ROW: usize = 10;
/// What one char of a password costs, including its share of the length.
const DICE_BITS: f32 = 7.0;
/// The symbols that most generators add to letters and digits.
const USUAL_SYMBOLS: &[u8] = b"!@#$%^&*";
const CODE_MARKS: [&str; 10] = ["&&", "${", "{{", "{0:", "$(", "#{", "%(", "()", "%s", "%d"];
/// By how many bits a value must be more like a password where names or prose are common.
pub const DOUBT_BITS: f32 = 10.0;

/// Like [`values::looks_random`], for a value that stands where a password is expected.
pub fn looks_like_password(value: &str) -> bool {
    values::looks_random(value) || likeness(value) >= 0.0
}

/// Returns by how many bits `value` is more like a generated password than like code.
///
/// The weights of the signs were fitted to random passwords, and to the values in real packages.
pub fn likeness(value: &str) -> f32 {
    let bytes = &value.as_bytes()[..value.len().min(MAX_WEIGHED_BYTES)];
    let count = |is_counted: fn(&u8) -> bool| bytes.iter().filter(|it| is_counted(it)).count();
    let is_word = bytes.len() >= MIN_RANDOM_BYTES
        && value.bytes().all(|byte| byte.is_ascii_graphic())
        && count(u8::is_ascii_alphabetic) > 0
        && 4 * count(u8::is_ascii_alphanumeric) >= bytes.len();
    if !is_word {
        return f32::MIN;
    }
    let is_minified =
        value.trim_end_matches('=').matches('=').count() > 1 && value.contains([',', ';']);
    if is_minified || is_hash(value) || values::is_filler(value) || values::is_pattern(value) {
        return f32::MIN;
    }

    // A capital at the start is no sign of chance.
    let has_one_case =
        count(u8::is_ascii_lowercase) == 0 || !bytes[1..].iter().any(u8::is_ascii_uppercase);
    let is_alphanumeric = count(u8::is_ascii_punctuation) == 0 && count(u8::is_ascii_digit) > 0;
    let rare_symbols = count(|it| it.is_ascii_punctuation() && !USUAL_SYMBOLS.contains(it));
    let distinct = bytes.iter().fold(0_u128, |seen, byte| seen | 1 << byte);
    // A long password has some chars twice by chance.
    let repeats = bytes.len() - distinct.count_ones() as usize;
    let signs = [
        (usize::from(values::has_telling_word(value)), 12.0),
        (usize::from(has_one_case && !is_alphanumeric), 6.0),
        (usize::from(is_spelled_like_name(value)), 6.0),
        (usize::from(is_expression(value)), 12.0),
        (repeats.saturating_sub(bytes.len().pow(2) / 140), 2.0),
        (rare_symbols, 1.0),
    ];
    let doubt: f32 = signs.iter().map(|(count, bits)| *count as f32 * bits).sum();
    bits_as_code(bytes) - DICE_BITS * bytes.len() as f32 - doubt
}

/// Returns what `value`, which is printable ASCII, costs as code.
fn bits_as_code(value: &[u8]) -> f32 {
    let mut bits = 0.0;
    let mut row = 0;
    let mut previous = b' ';
    for &byte in value {
        let column = match kind(byte) {
            'a' => 0,
            'A' => 1,
            '0' => 2,
            _ => FIRST_SYMBOL_COLUMN + SYMBOLS.partition_point(|symbol| *symbol < byte),
        };
        bits += values::hex_bits(NEXT_CHAR_BITS[row][column]);
        bits += match (kind(previous), kind(byte)) {
            (_, ' ') => 0.0,
            (_, '0') => 10_f32.log2(),
            ('a', 'a') | ('A', _) => values::letter_pair_bits(previous, byte),
            _ => 26_f32.log2(),
        };
        // Letters and digits have a row each for the first, the second and any later one of a run.
        row = match column {
            FIRST_SYMBOL_COLUMN.. => FIRST_SYMBOL_ROW + column - FIRST_SYMBOL_COLUMN,
            _ if kind(previous) == kind(byte) => (row + 1).min(3 * column + 3),
            _ => 3 * column + 1,
        };
        previous = byte;
    }
    bits + values::hex_bits(NEXT_CHAR_BITS[row][END_COLUMN])
}

/// Whether `value` keeps to the spelling of names such as `utf8ToBase64` and `db.newHash`.
fn is_spelled_like_name(value: &str) -> bool {
    let is_odd = |pair: &[u8]| matches!([kind(pair[0]), kind(pair[1])], ['A', 'A'] | ['0', 'a']);
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    !value.starts_with(char::is_numeric)
        && value.bytes().all(is_name_byte)
        && !value.as_bytes().windows(2).any(is_odd)
}

/// Whether `value` has the form of a variable, a template, or a call such as `md5(a1)`.
fn is_expression(value: &str) -> bool {
    let name = value.strip_prefix(['$', '%']);
    let is_variable = name.is_some_and(|it| it.trim_end_matches('%').bytes().all(is_token_byte));
    let arguments = value.trim_start_matches(|c: char| c.is_alphanumeric() || "_.$".contains(c));
    let arguments = arguments.trim_end_matches([',', ';']);
    let is_call = matches!(arguments.as_bytes(), [b'(', .., b')'] | [b'[', .., b']']);
    is_variable || is_call || CODE_MARKS.iter().any(|mark| value.contains(mark))
}

/// Returns the password for an app that `rest` starts with, if it has one. Google and Apple issue
/// those as four groups of four small letters.
pub fn app_password(rest: &str) -> Option<&str> {
    let (password, after) = rest.split_at_checked("abcd efgh ijkl mnop".len())?;
    let is_group = |group: &str| group.len() == 4 && group.bytes().all(|it| kind(it) == 'a');
    let has_shape = password.split([' ', '-']).all(is_group)
        && !after.starts_with(|next: char| next.is_alphanumeric() || "-_".contains(next));
    // Without the separators, real words still spell far more cheaply than dice.
    let is_random = || values::randomness(&password.replace([' ', '-'], "")) >= 0.0;
    (has_shape && is_random()).then_some(password)
}

/// Whether `value` meets the usual rules for a password, by its length and its kinds of char.
pub fn is_mixed(value: &str) -> bool {
    let has = |wanted: &char| value.bytes().any(|byte| kind(byte) == *wanted);
    value.len() >= MIN_RANDOM_BYTES && ['a', 'A', '0', ' '].iter().all(has)
}
