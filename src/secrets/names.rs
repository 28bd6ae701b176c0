//! Which variables hold a secret, going by their names and values.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::mask::Secret;
use crate::base::text;

const LEAST_CHARS: usize = 8;

/// These count at the end of a word too, as in `PGPASSWORD`.
const ENDINGS: [&str; 9] =
    ["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "SECRETKEY", "ACCESSKEY", "PRIVATEKEY"];
const WORDS: [&str; 17] = [
    "KEY",
    "KEYS",
    "SECRETS",
    "TOKENS",
    "PASS",
    "PW",
    "PWD",
    "CREDENTIAL",
    "CREDENTIALS",
    "CREDS",
    "AUTH",
    "AUTHORIZATION",
    "PAT",
    "DSN",
    "COOKIE",
    "SALT",
    "WEBHOOK",
];
/// A name that ends so is about a secret, and does not hold one.
const ABOUT: [&str; 19] = [
    "FILE",
    "PATH",
    "DIR",
    "SOCK",
    "HOST",
    "DOMAIN",
    "PORT",
    "USER",
    "USERNAME",
    "NAME",
    "TYPE",
    "METHOD",
    "PROVIDER",
    "ALGORITHM",
    "TTL",
    "EXPIRY",
    "TIMEOUT",
    "LIMIT",
    "LENGTH",
];
const ADDRESSES: [&str; 3] = ["URL", "URI", "ENDPOINT"];

/// In capitals. `apiKey` has two.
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

pub fn suggests_secret(name: &str) -> bool {
    let words = words(name);
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let is_sign = |word: &String| WORDS.contains(&word.as_str()) || ENDINGS.iter().any(|end| word.ends_with(end));
    match words.last().map(String::as_str) {
        _ if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") => false,
        _ if name.to_uppercase().ends_with("PUBLIC_KEY") => false,
        Some(last) if ABOUT.contains(&last) => false,
        Some(last) if ADDRESSES.contains(&last) => has("SECRET") || has("WEBHOOK"),
        _ => words.iter().any(is_sign),
    }
}

fn is_exempt(value: &str) -> bool {
    let is_word = value.chars().all(|c| c.is_lowercase());
    let is_reference = value.starts_with("${") && value.find('}') == Some(value.len() - 1);
    text::chars(value) < LEAST_CHARS || is_word || is_reference || (value.starts_with('/') && Path::new(value).exists())
}

/// The value and its lines, if the name suggests a secret. The password of an address, whatever the name.
pub fn secrets_in(name: &str, value: &str) -> Vec<Secret> {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://[^/:@ ]*:([^/ ]+)@").expect("a valid pattern"));
    let mut values = Vec::new();
    if suggests_secret(name) {
        values.push(value.trim());
        values.extend(value.lines().map(str::trim).filter(|line| !line.starts_with("-----")));
        values.extend(value.trim().strip_prefix("Bearer "));
    }
    if value.contains('@') {
        values.extend(PASSWORD.captures_iter(value).map(|found| found.extract::<1>().1[0]));
    }
    values.into_iter().filter(|value| !is_exempt(value)).map(|value| Secret::new(name, value)).collect()
}
