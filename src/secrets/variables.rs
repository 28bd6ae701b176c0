//! Decides which values of a variable are secrets, and where each is masked.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use super::{
    dotenv,
    rules::{
        self, hashes,
        names::{self, Evidence},
        passwords::looks_like_password,
        values,
    },
    secret_set::{Reach, Secret},
};
use crate::base::text;

/// A value with this many chars is masked everywhere, even if it does not look random.
const MIN_CHARS_EVERYWHERE: usize = 16;
/// The values of switches, in lower case.
const SWITCHES: &str = "true false yes no on off none null nil undefined 0 1";

/// Returns the secrets in the text of a `.env` file that lies in `folder`.
pub fn secrets_in_dotenv(text: &str, folder: &Path) -> Vec<Secret> {
    let assignments = dotenv::assignments(text);
    let mut secrets = Vec::new();
    let mut first_values = HashMap::new();
    let mut repeated = HashSet::new();
    for (name, readings) in &assignments {
        let count_before = secrets.len();
        for value in readings {
            secrets.extend(secrets_in_variable(name, value, folder));
        }
        if secrets.len() > count_before && *first_values.entry(name).or_insert(readings) != readings
        {
            repeated.insert(name);
        }
    }
    // If a file gives one name several values, which of them is first may change with any edit.
    for secret in &mut secrets {
        secret.is_first = !repeated.contains(&secret.name);
    }
    secrets
}

/// Returns the secrets in one variable. A relative path in its value starts at `folder`.
///
/// If the name suggests a secret, these are the value, its lines and its comma-separated items.
/// Whatever the name, they include any password or key inside the value, such as a URL or a
/// connection string may have.
pub fn secrets_in_variable(name: &str, value: &str, folder: &Path) -> Vec<Secret> {
    let value = value.trim();
    let mut secrets = Vec::new();
    if let Some(whole) = judge(name, value, folder) {
        secrets.push(whole);
        for part in parts_of(value) {
            secrets.extend(judge(name, part, folder));
        }
    }
    for range in rules::passwords_in_addresses(value) {
        if is_distinctive(&value[range.clone()]) {
            secrets.push(Secret::new(name, &value[range]));
        }
    }
    for (inner_name, inner_value) in dotenv::pairs(value) {
        if !inner_value.contains("://") {
            secrets.extend(judge(inner_name, inner_value, folder));
        }
    }
    for secret in &mut secrets {
        secret.is_first = true;
    }
    secrets
}

/// Returns the parts of a secret value that may be shown by themselves.
fn parts_of(value: &str) -> Vec<&str> {
    let mut parts = Vec::from_iter(value.strip_prefix("Bearer "));
    let is_json = value.starts_with(['{', '[']);
    if !is_json && value.contains(['\n', ',']) {
        let items = value.split(['\n', ',']).map(str::trim);
        // The BEGIN and END lines of a key are the same for everyone.
        parts.extend(items.filter(|item| !item.starts_with("-----")));
    }
    parts
}

/// Returns `value` as a secret, if it is one under this `name`.
fn judge(name: &str, value: &str, folder: &Path) -> Option<Secret> {
    let evidence = names::evidence_in(name);
    if evidence == Evidence::None || is_exempt(value, folder) {
        return None;
    }
    let reach = match evidence {
        _ if values::looks_random(value) => Reach::Everywhere,
        Evidence::Strong if looks_like_password(value) => Reach::Everywhere,
        Evidence::None | Evidence::Hint => return None,
        // A setting such as `STORAGE_KEY=user_preferences` names something that code uses too.
        Evidence::Weak if names::is_lookup_key(name) && is_identifier(value) => Reach::AtItsName,
        _ if is_distinctive(value) => Reach::Everywhere,
        _ => Reach::AtItsName,
    };
    Some(Secret {
        reach,
        ..Secret::new(name, value)
    })
}

/// Whether `value` is unlikely to appear in a text by chance.
fn is_distinctive(value: &str) -> bool {
    text::chars(value) >= MIN_CHARS_EVERYWHERE || values::looks_random(value)
}

/// Whether `value` is made of words in the way that code spells a name.
fn is_identifier(value: &str) -> bool {
    let has_several_words = value.contains(['_', '.', ':']) || value.contains(char::is_uppercase);
    has_several_words
        && value
            .chars()
            .all(|c| c.is_alphabetic() || "_.:".contains(c))
}

/// Whether `value` stays unmasked whatever its variable is called.
fn is_exempt(value: &str, folder: &Path) -> bool {
    let is_switch = SWITCHES
        .split(' ')
        .any(|switch| value.eq_ignore_ascii_case(switch));
    // A password may start with `$` too, so the rest must be written like a variable.
    let is_reference = value
        .strip_prefix('$')
        .is_some_and(|name| names::is_upper_snake_case(name) && !values::looks_random(name));
    value.is_empty()
        || is_switch
        || is_reference
        || values::is_placeholder(value)
        || hashes::is_hash(value)
        || (value.contains(['/', '.']) && folder.join(value).exists())
}
