//! Judges whether a name is a secret's.
//!
//! Masking too much is harmful as well, because it hides ordinary text from the model. So the words
//! that usually mean a secret come with lists of those that take the meaning away again.

use std::ops::Range;

use super::word_filter::WordFilter;

/// These words mark a secret anywhere in a name, even as the end of a word, as in `PGPASSWORD`.
const STRONG_WORDS: &str = "SECRET SECRETS TOKEN PASSWORD PASSWORDS PASSWD PASSPHRASE APIKEY \
    SECRETKEY ACCESSKEY PRIVATEKEY AUTHKEY DBPASS REQUIREPASS STOREPASS KEYPASS SSHPASS \
    SMTPPASS MASTERAUTH PSK DOCKERCONFIGJSON";
/// These words mark a secret as the last word of a name. Elsewhere, as in `AUTH_HEADER`, they are
/// only a hint.
const WEAK_WORDS: &str = "KEY KEYS TOKENS PASS PW PWD CREDENTIAL CREDENTIALS CREDS AUTH \
    AUTHORIZATION PAT DSN COOKIE SALT WEBHOOK SIG";
/// One of these words before `KEY` says that the key is a secret.
const SECRET_KEYS: &str = "API ACCESS PRIVATE PRIV SIGNING ENCRYPTION MASTER LICENSE APP AUTH \
    ACCOUNT ADMIN SERVICE CLIENT CONSUMER SUBSCRIPTION DEPLOY HMAC JWT";
/// One of these says that it is not.
const HARMLESS_KEYS: &str = "PUBLIC PUB PUBLISHABLE PRIMARY FOREIGN PARTITION SORT CACHE CONFIG \
    PROJECT ROUTING OBJECT HASH RANGE ROW LOOKUP IDEMPOTENCY RESTORE WEBSOCKET HOST ISSUE SITE \
    CHANGE MD SHA";
/// One of these says that it may be a name under which code keeps something.
const LOOKUP_KEYS: &str = "STORAGE LOCALSTORAGE STATE SETTINGS PREFERENCES TRANSLATION METADATA \
    CONTEXT QUERY INDEX UNIQUE GROUP SHARD QUEUE LOCK FLAG FEATURE THEME";
/// One of these words before `TOKEN` says that the token is a place in a list, a version or a
/// count.
const HARMLESS_TOKENS: &str = "PAGE PAGINATION NEXT CONTINUATION STARTING FORWARD BACKWARD \
    SEQUENCE SYNC LOCK CHANGE REQUEST IDEMPOTENCY MAX KEY";
/// These last words change nothing about the words before them, as in `client-key-data`.
const NEUTRAL_WORDS: &str = "DATA BASE VALUE STRING HEX B PROD PRODUCTION DEV TEST STAGING OLD NEW";
/// A name that ends in one of these words, as `KEY_FILE` does, only says something about a secret.
const METADATA_WORDS: &str = "FILE PATH DIR SOCK HOST DOMAIN PORT USER USERNAME NAME TYPE METHOD \
    PROVIDER ALGORITHM TTL EXPIRY EXPIRATION IN MS SECONDS MINUTES HOURS DAYS TIMEOUT LIMIT LENGTH \
    ID IDS HASH DIGEST CHECKSUM SHA FINGERPRINT ARN VERSION ADDRESS ENABLED REQUIRED PREFIX FIELD \
    REGEX RE PATTERN CHARS FORMAT ISSUER AUDIENCE \
    SIZE COUNT MODE AT TIME DATE USEC MESSAGE LABEL ERROR UUID GUID ETAG SUPPORTED ALG ALPHABET \
    CHARSET POLICY BUTTON TITLE ICON";
/// A name that ends in one of these words holds an address, which is seldom secret itself.
const ADDRESS_WORDS: &str = "URL URI ENDPOINT";
/// A name with one of these endings is a file's, as in a list of checksums.
const FILE_ENDINGS: &str = "c cc cpp css go h hpp html java js json jsx map md mjs pem php png py \
    pyc pyi rb rs rst sh svg toml ts tsx txt xml yaml yml";

/// Every strong or weak word holds one of these, and so does `Bearer`.
const STEMS: [&str; 17] = [
    "secret",
    "token",
    "pass",
    "key",
    "pw",
    "cred",
    "auth",
    "pat",
    "dsn",
    "cookie",
    "salt",
    "webhook",
    "sig",
    "bearer",
    "jwt",
    "psk",
    "dockerconfig",
];
/// A longer run of name chars is not taken for a name.
const MAX_NAME_BYTES: usize = 80;
/// The length of 256 bits in base64.
const MIN_ACCESS_KEY_BYTES: usize = 44;

static STEM_FILTER: WordFilter = WordFilter::EMPTY.with(&STEMS);

/// The places of secrets in a text, each with the name that its marker shows.
pub type Found<'t> = Vec<(Range<usize>, &'t str)>;

/// How strongly a name suggests that its value is a secret.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Evidence {
    None,
    /// A word in the middle of the name suggests it, as in `AUTH_HEADER`.
    Hint,
    /// The name ends in a word that has harmless uses too, as in `STRIPE_KEY` or `STORAGE_KEY`.
    Weak,
    /// The name leaves no doubt, as in `DB_PASSWORD`.
    Strong,
}

/// Whether `byte` can be part of a name.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-')
}

/// Returns the next run of name chars that could be a secret's name, starting at the offset `from`.
/// Most names are ruled out this way, far more quickly than by [`evidence_in`].
pub fn next_candidate(text: &str, mut from: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    loop {
        let rest = bytes.get(from..)?;
        let mut places = STEM_FILTER.places(rest);
        let stem = from + places.find(|at| starts_with_stem(&rest[*at..]))?;
        let is_name = |byte: &&u8| is_name_byte(**byte);
        let before = bytes[from..stem].iter().rev().take_while(is_name).count();
        let end = stem + bytes[stem..].iter().take_while(is_name).count();
        let mut start = stem - before;
        // In a JSON string, the `n` of an escaped line break is not part of the name after it.
        if start < stem && text[..start].ends_with('\\') {
            start += 1;
        }
        if end - start <= MAX_NAME_BYTES {
            return Some(start..end);
        }
        from = end;
    }
}

/// Whether `text` starts with a stem, in one of the three ways in which names spell a word.
fn starts_with_stem(text: &[u8]) -> bool {
    let mut starts = STEMS.iter().filter_map(|stem| {
        let start = text.get(..stem.len())?;
        start.eq_ignore_ascii_case(stem.as_bytes()).then_some(start)
    });
    starts.any(|word| {
        word[1..].iter().all(u8::is_ascii_lowercase) || word.iter().all(u8::is_ascii_uppercase)
    })
}

/// Splits a name into upper-case words. `api_key` and `apiKey` both give `API` and `KEY`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_uppercase).collect()
}

/// Whether `word` is in `list`, whose words are separated by spaces.
fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Judges a name.
pub fn evidence_in(name: &str) -> Evidence {
    let lower_case = name.to_lowercase();
    // `PWD` alone is the shell's working directory, whereas `DB_PWD` is a password.
    if name == "PWD" || !STEMS.iter().any(|stem| lower_case.contains(stem)) {
        return Evidence::None;
    }
    let mut words = words(name);
    while words
        .pop_if(|last| is_listed(last, NEUTRAL_WORDS))
        .is_some()
    {}
    let (before_last, last) = match &words[..] {
        [] => return Evidence::None,
        [last] => ("", last.as_str()),
        [.., before_last, last] => (before_last.as_str(), last.as_str()),
    };
    let is_strong = |word: &String| STRONG_WORDS.split(' ').any(|end| word.ends_with(end));
    let is_secret_key =
        |pair: &[String]| matches!(&*pair[1], "KEY" | "KEYS") && is_listed(&pair[0], SECRET_KEYS);
    match last {
        // Vault's `secret_id` is a password.
        "ID" if before_last == "SECRET" => Evidence::Weak,
        "KEY" | "KEYS" if is_listed(before_last, HARMLESS_KEYS) => Evidence::None,
        "TOKEN" | "TOKENS" if is_listed(before_last, HARMLESS_TOKENS) => Evidence::None,
        "PASS" | "PW" | "PWD" if !before_last.is_empty() => Evidence::Strong,
        "JWT" => Evidence::Weak,
        _ if is_listed(last, METADATA_WORDS) => Evidence::None,
        _ if is_listed(last, ADDRESS_WORDS) => {
            if words.iter().any(|word| is_listed(word, "SECRET WEBHOOK")) {
                Evidence::Strong
            } else {
                Evidence::None
            }
        }
        _ if words.iter().any(is_strong) || words.windows(2).any(is_secret_key) => Evidence::Strong,
        _ if is_listed(last, WEAK_WORDS) => Evidence::Weak,
        _ if words.iter().any(|word| is_listed(word, WEAK_WORDS)) => Evidence::Hint,
        _ => Evidence::None,
    }
}

/// Like [`evidence_in`], with the names that mean a secret only if they are given such a `value`.
pub fn evidence_with(name: &str, value: &str) -> Evidence {
    let is = |word: &str| name.eq_ignore_ascii_case(word);
    // `pwd` may be a folder too.
    let is_password = (is("pass") || is("pwd")) && !value.starts_with(['/', '~', '.']);
    // Azure calls its access keys primary and secondary.
    let is_access_key = value.len() >= MIN_ACCESS_KEY_BYTES
        && value.ends_with('=')
        && words(name).ends_with(&["PRIMARY".into(), "KEY".into()]);
    if is_password || is_access_key {
        return Evidence::Strong;
    }
    evidence_in(name)
}

/// Whether `name` is like `STORAGE_KEY`, which may be a secret's, but is more often a setting's.
pub fn is_lookup_key(name: &str) -> bool {
    matches!(&words(name)[..], [.., kind, last] if last == "KEY" && is_listed(kind, LOOKUP_KEYS))
}

/// Whether `name` is that of a file.
pub fn is_file(name: &str) -> bool {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending);
    ending.is_some_and(|ending| is_listed(ending, FILE_ENDINGS))
}

/// Whether `name` is that of a signature or of one hash's salt, which are stored for anyone to see.
pub fn is_public(name: &str) -> bool {
    let words = words(name);
    !is_upper_snake_case(name) && (words == ["SALT"] || words.ends_with(&["SIG".into()]))
}

/// Whether `word` says that a value is only a fact about a secret, as `id` and `file` do.
pub fn is_metadata(word: &str) -> bool {
    is_listed(&word.to_uppercase(), METADATA_WORDS)
}

/// Whether `name` has only capitals, digits and underscores, as is usual for a variable.
pub fn is_upper_snake_case(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}
