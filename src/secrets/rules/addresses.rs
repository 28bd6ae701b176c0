//! Finds the password in an address, such as `postgres://me:…@db/app`, or in a connection string,
//! and the signature by which an address grants access.

use std::ops::Range;

use memchr::memmem;

use super::{
    hashes::is_hex,
    names::{self, Evidence},
    passwords::looks_like_password,
    values,
};

/// How far after the scheme the `@` of a login is looked for.
const MAX_LOGIN_BYTES: usize = 2048;
/// How far the other end of a password is looked for, in an address that has no scheme.
const MAX_FIELD_BYTES: usize = 256;
/// A login without a colon is a token only if it is too long to be a user's name.
const MIN_TOKEN_BYTES: usize = 16;
/// An address of these kinds names a peer by its public key.
const PEER_SCHEMES: [&str; 2] = ["enode://", "enrtree://"];
/// What documentation puts in the place of a password.
const STAND_INS: &str = "password passwd pass pwd pw p secret token bar x-oauth-basic none null \
    true false";
/// The fields by which a connection string is known, in lower case.
const CONNECTION_FIELDS: [&str; 10] = [
    "server=",
    "data source=",
    "host=",
    "database=",
    "dbname=",
    "dsn=",
    "uid=",
    "user id=",
    "user=",
    "username=",
];

/// Returns the password of each `://user:password@`, and the token of each `://token@`.
pub fn passwords_in_addresses(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // PHP escapes each slash in JSON.
    for start in ends_of(text, "://").chain(ends_of(text, r":\/\/")) {
        let Some(login) = login_at(&text[start..]) else {
            continue;
        };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let is_token = user.len() >= MIN_TOKEN_BYTES && !user.contains('/');
        let is_public_key = PEER_SCHEMES.iter().any(|it| text[..start].ends_with(it));
        if is_token && !is_public_key && values::looks_random(user) {
            found.push(start..start + user.len());
        }
        // In `docker://alpine:3.19@sha256:…`, the `@` comes before a digest.
        let is_image = text[start + login.len()..].starts_with("@sha256:");
        if is_password(user, password) && !is_image {
            found.push(start + user.len() + 1..start + login.len());
        }
    }
    found.extend(passwords_after_user_flag(text));
    found.extend(passwords_in_pgpass(text));
    found.extend(passwords_without_scheme(text));
    found.extend(passwords_in_connection_strings(text));
    found
}

/// Returns the signature of each presigned address, as in `&X-Amz-Signature=…` or Azure's `&sig=…`.
pub fn signatures(text: &str) -> impl Iterator<Item = Range<usize>> {
    let starts = ends_of(text, "ignature=").chain(ends_of(text, "sig="));
    starts.filter_map(|start| {
        let is_in_name = |c: char| c.is_ascii_alphabetic() || c == '-';
        let before = text[..start - 1].trim_end_matches(is_in_name);
        let is_in_base64 = |c: char| c.is_ascii_alphanumeric() || "+/%-_~".contains(c);
        let after = text[start..].trim_start_matches(is_in_base64);
        let after = after.trim_start_matches('=');
        // HTML and JSON escape the `&`, and a token of Azure's may stand without its address.
        let marks = ["?", "&", "&amp;", "\\u0026"];
        let is_in_query = marks.iter().any(|it| before.ends_with(it)) || after.starts_with("&s");
        let value = &text[start..text.len() - after.len()];
        let is_secret =
            is_in_query && value.len() >= MIN_TOKEN_BYTES && values::looks_random(value);
        is_secret.then_some(start..start + value.len())
    })
}

/// Returns the offset after each `needle` in `text`.
fn ends_of<'t>(text: &'t str, needle: &'t str) -> impl Iterator<Item = usize> {
    memmem::find_iter(text.as_bytes(), needle).map(|start| start + needle.len())
}

/// Returns the password of each `user:password@host`, and of Oracle's `user/password@host`.
fn passwords_without_scheme(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_outside = |c: char| c.is_whitespace() || "\"'`".contains(c);
    let mut done = 0;
    memchr::memchr_iter(b'@', text.as_bytes()).filter_map(move |first| {
        // Each word is read once, however many such signs it has.
        if first < done {
            return None;
        }
        let length = text[first..].find(is_outside);
        done = length.map_or(text.len(), |length| first + length);
        let before = text[..first].rsplit(is_outside).next()?;
        let start = first - before.len();
        let password = password_in_login(&text[start..done])?;
        Some(start + password.start..start + password.end)
    })
}

/// Returns the password in a `word` that has a login, an `@` and a host.
///
/// `actions/checkout@v4` and `mailto:me@example.com` have the same form. So either the word must
/// name a database, or the password must look random.
fn password_in_login(word: &str) -> Option<Range<usize>> {
    let (login, host) = word.rsplit_once('@')?;
    let jdbc_login = login
        .split_once("jdbc:oracle:")
        .and_then(|(_, rest)| rest.split_once(':'));
    let login = jdbc_login.map_or(without_place(login), |(_, login)| login);
    // This is Go's address for MySQL.
    let is_go = host.starts_with("tcp(") || host.starts_with("unix(");
    let (lead, password) = login.split_once(|c| c == ':' || (c == '/' && !is_go))?;
    // The login may be the value of a variable or of a flag.
    let user = lead.rsplit(['=', '(', '/']).next()?;
    if !user.bytes().all(names::is_name_byte) || login.len() > MAX_FIELD_BYTES {
        return None;
    }
    let after_host = host.trim_start_matches(|c: char| c.is_alphanumeric() || "_.-".contains(c));
    let port = after_host.strip_prefix(':').unwrap_or_default();
    let has_port = port.starts_with(char::is_numeric) && !host.starts_with("sha");
    let is_secret = if login[lead.len()..].starts_with(':') {
        let is_login = !password.starts_with("//") && is_password(user, password);
        is_login && (is_go || (has_port && looks_like_password(password)))
    } else {
        let is_database = jdbc_login.is_some()
            || port.starts_with("152")
            || host.starts_with("//")
            || host.starts_with("(DESCRIPTION");
        let version = host.strip_prefix('v').unwrap_or(host);
        let is_whole = after_host
            .chars()
            .next()
            .is_none_or(|c| ":/,;)\\<".contains(c));
        let is_host = has_port || (is_whole && version.starts_with(char::is_alphabetic));
        let is_random =
            !password.contains('/') && !is_hex(password) && values::looks_random(password);
        let is_user = user.starts_with(char::is_alphabetic) && !user.contains('.');
        is_user && is_password(user, password) && (is_database || (is_host && is_random))
    };
    let end = word.len() - host.len() - 1;
    is_secret.then_some(end - password.len()..end)
}

/// Returns `word` without the `path:12:` that a search has put before it, if it has.
fn without_place(word: &str) -> &str {
    let mut parts = word.splitn(3, ':').skip(1);
    let is_number = parts.next().is_some_and(|it| it.parse::<u32>().is_ok());
    parts.next().filter(|_| is_number).unwrap_or(word)
}

/// Returns the password of each `Server=db;Password=…`, `?user=me&password=…` and `host=db
/// password=…`.
fn passwords_in_connection_strings(text: &str) -> impl Iterator<Item = Range<usize>> {
    let labels = ["assword=", "ASSWORD=", "wd=", "PWD="];
    let starts = labels.into_iter().flat_map(|label| ends_of(text, label));
    starts.filter_map(|start| {
        let before = &text[text.ceil_char_boundary(start.saturating_sub(MAX_FIELD_BYTES))..start];
        let label_start = before.rfind([';', '&', ' '])?;
        let label = &before[label_start + 1..];
        if !label.eq_ignore_ascii_case("password=") && !label.eq_ignore_ascii_case("pwd=") {
            return None;
        }
        let fields = before[..=label_start]
            .rsplit(['\n', '"', '\'', '`'])
            .next()?;
        let separator = match fields.trim_end().chars().next_back()? {
            // These are the arguments of a call.
            ',' => return None,
            separator @ (';' | '&') => separator,
            _ => ' ',
        };
        let lower_case = fields.to_lowercase();
        let rest = &text[start..text.floor_char_boundary(start + MAX_FIELD_BYTES)];
        let is_end = |c: char| c == separator || c.is_whitespace() || "\"'`\\".contains(c);
        let password = rest.split(is_end).next()?.split("</").next()?;
        // Minified code has such runs of assignments too.
        let is_code = password.contains(['.', '(', '[', '{']) || password.len() <= 2;
        let is_secret = CONNECTION_FIELDS.iter().any(|it| lower_case.contains(it))
            && (looks_like_password(password) || (!is_code && is_password("", password)));
        is_secret.then_some(start..start + password.len())
    })
}

/// Returns the password of each line such as `host:5432:database:user:password`.
fn passwords_in_pgpass(text: &str) -> impl Iterator<Item = Range<usize>> {
    let ends = ends_of(text, ":5432:").chain(ends_of(text, ":*:"));
    ends.filter_map(|start| {
        let rest = &text[start..text.floor_char_boundary(start + MAX_FIELD_BYTES)];
        let line = rest
            .split(|c: char| c.is_whitespace() || c == '\\')
            .next()?;
        let password = line.splitn(3, ':').nth(2)?;
        let end = start + line.len();
        values::looks_random(password).then_some(end - password.len()..end)
    })
}

/// Returns the password of each `-u user:password`, which is how curl takes a login. Other programs
/// have that flag too, so the password must look random.
fn passwords_after_user_flag(text: &str) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text.as_bytes(), "-u").filter_map(|flag| {
        let rest = &text[flag..text.floor_char_boundary(flag + MAX_LOGIN_BYTES)];
        let after_flag = rest.strip_prefix("-u ").or(rest.strip_prefix("-user "))?;
        let login = after_flag.trim_start_matches(['"', '\'']);
        let word = login.split([' ', '\n', '\r', '"', '\'', '\\']).next()?;
        let (user, password) = word.split_once(':')?;
        let start = flag + rest.len() - login.len() + user.len() + 1;
        values::looks_random(password).then_some(start..start + password.len())
    })
}

/// Returns what stands before the `@` in the `address`, which lacks its scheme.
fn login_at(address: &str) -> Option<&str> {
    let bytes = address.as_bytes();
    let mut end = None;
    for (at, byte) in bytes.iter().enumerate().take(MAX_LOGIN_BYTES) {
        match byte {
            // People leave an `@` in a name or a password unescaped, so the last one counts.
            b'@' => end = Some(at),
            b'/' | b'?' | b',' if end.is_some() => break,
            b':' if bytes[at..].starts_with(b"://") => break,
            b'"' | b'\'' | b'`' | b'\\' => break,
            _ if byte.is_ascii_whitespace() || byte.is_ascii_control() => break,
            _ => {}
        }
    }
    Some(&address[..end?])
}

/// Whether what follows `user` and a colon is a password, and neither a port nor a placeholder.
pub fn is_password(user: &str, password: &str) -> bool {
    if password.is_empty() || user.contains(['/', '[', '?', '#']) {
        return false;
    }
    // In `//host:80/a@b`, what looks like a password is a port and a path.
    if let Some((before_slash, _)) = password.split_once(['/', '?'])
        && ((!user.is_empty() && before_slash.parse::<u16>().is_ok())
            || !values::looks_random(password))
    {
        return false;
    }
    let is_variable = password.starts_with(['$', '%', '{', '[', '<', '('])
        || ["#{", "${", "(.", "(?"]
            .iter()
            .any(|mark| password.contains(mark));
    let is_stand_in = STAND_INS
        .split(' ')
        .any(|word| password.eq_ignore_ascii_case(word));
    let is_symbols = !password.contains(char::is_alphanumeric);
    let is_name =
        names::is_upper_snake_case(password) && names::evidence_in(password) > Evidence::Hint;
    let is_plainly_none = is_variable || is_name || is_stand_in || is_symbols;
    values::looks_random(password) || !(is_plainly_none || values::is_placeholder(password))
}
