//! Tells the values that look random, but that say by their form that they are no secrets.

/// The starts of some hashes, and of SSH's public keys.
const PREFIXES: [&str; 10] = [
    "sha1-",
    "sha256-",
    "sha256:",
    "sha256=",
    "pbkdf2",
    "sha384-",
    "sha512-",
    "AAAAB3NzaC1",
    "AAAAC3NzaC1",
    "AAAAE2VjZHNh",
];
/// The short names of schemes for hashing passwords. `$9$` is left out, since it is reversible.
const SHORT_SCHEMES: &str = "1 2 2a 2b 2x 2y 3 5 6 7 8 y gy H P S";
/// Any longer name holds one of these.
const SCHEME_WORDS: [&str; 11] = [
    "crypt", "sha", "md5", "kdf", "argon", "scram", "apr1", "p5k2", "pkcs", "nthash", "blake",
];
/// No hash with such a name is shorter.
const MIN_HASH_BYTES: usize = 20;
/// Nor is the name of a scheme any longer than this.
const MAX_SCHEME_BYTES: usize = 32;

/// Whether `value` says itself that it is a hash, a public key, or an address on a blockchain.
pub fn is_hash(value: &str) -> bool {
    // These are an address, and how MySQL and PostgreSQL store a password.
    let is_marked_hex = [("0x", 40), ("*", 40), ("md5", 32)]
        .into_iter()
        .filter_map(|(mark, digits)| value.strip_prefix(mark).filter(|hex| hex.len() == digits))
        .any(is_hex);
    // A file of users has a name before each hash.
    let after_user = value.find(":$").map_or(value, |at| &value[at + 1..]);
    is_marked_hex
        || PREFIXES.iter().any(|start| value.starts_with(start))
        || starts_with_scheme(after_user)
}

/// Whether `value` starts as a password's hash does, with `$2b$`, `{SSHA}` or `pbkdf2_sha256$`.
fn starts_with_scheme(value: &str) -> bool {
    let rest = value.strip_prefix(['$', '{']).unwrap_or(value);
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let length = rest.bytes().take(MAX_SCHEME_BYTES).take_while(is_name);
    let (scheme, fields) = rest.split_at(length.count());
    let is_closed = if value.starts_with('{') {
        fields.starts_with('}')
    } else {
        fields.starts_with(['$', ':', ','])
    };
    if value.starts_with('$') && fields.starts_with('$') && scheme.len() <= 2 {
        return SHORT_SCHEMES.split(' ').any(|short| short == scheme);
    }
    // A password may start like that by chance, but then it has other symbols too.
    let is_in_hash = |byte: u8| byte.is_ascii_alphanumeric() || b"$./+=,:-_}".contains(&byte);
    if !is_closed || value.len() < MIN_HASH_BYTES || !fields.bytes().all(is_in_hash) {
        return false;
    }
    let scheme = scheme.to_ascii_lowercase();
    SCHEME_WORDS.iter().any(|word| scheme.contains(word))
}

/// Whether `value` is a UUID, after any prefix.
pub fn ends_with_uuid(value: &str) -> bool {
    let end = value.len().checked_sub(36).and_then(|at| value.get(at..));
    end.is_some_and(|end| end.split('-').all(is_hex) && end.contains('-'))
}

/// Whether `value` has as many hex digits as a SHA-1 or a SHA-256 hash, and nothing else.
pub fn is_hash_sized(value: &str) -> bool {
    is_hex(value) && matches!(value.len(), 40 | 64)
}

/// Whether `value` has only hex digits.
pub fn is_hex(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_hexdigit())
}
