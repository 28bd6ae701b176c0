//! Spots secrets, and parts of secrets, in the data that passes through a request.
//!
//! The search of the workspace in `known.rs` cannot find everything. A program may read a `.env`
//! file or a key from elsewhere, write a new one, pick a value out of a file of settings, or get
//! half of a secret when it polls a job.

use std::path::Path;

use super::{
    cleared::Cleared,
    dotenv::is_dotenv,
    known::{Secrets, lines_of_keys},
    mask::as_assignment,
    rules::{
        self,
        names::{Found, is_upper_snake_case},
        passwords::looks_like_password,
        values,
    },
    secret_set::{EDGE_BYTES, Secret, SecretSet},
    variables::secrets_in_dotenv,
    wide,
};
use crate::base::{text, value::Value};

/// How much at each end of a piece of a job's output is searched for a secret that was cut there.
const CUT_CONTEXT_CHARS: usize = 4096;

/// Learns the secrets that show in the `reply` to a call. `target` is the call's path or command.
pub fn from_reply(reply: &Value, target: &str, secrets: &Secrets, cleared: &Cleared) {
    let reads_dotenv = mentions_dotenv(target);
    each_text(reply, "", &mut |name, text| {
        let text = &*wide::narrowed(text);
        if reads_dotenv {
            // The same command may print code too, whose assignments must not count.
            let lines = text.split_inclusive('\n');
            let assignments: String = lines.filter(|line| sets_variable(line)).collect();
            secrets.add_variables(secrets_in_dotenv(&assignments, &secrets.root));
        }
        let assignment = as_assignment(name, text);
        let searched = assignment.as_ref().map_or(text, |(whole, _)| whole);
        if from_text(searched, secrets).is_empty() {
            cleared.add(searched);
        }
    });
    if let Some(diff) = reply.get("diff").and_then(Value::as_text) {
        from_diff(diff, secrets);
    }
}

/// Learns what the rules find in `text`, so that it is masked when it shows without its context.
/// Returns all that they found, including what could stand elsewhere by chance and is not learned.
pub fn from_text<'t>(text: &'t str, secrets: &Secrets) -> Found<'t> {
    let found = rules::find(text);
    for (range, name) in &found {
        let value = &text[range.clone()];
        if value.contains("-----") {
            lines_of_keys(value).for_each(|line| secrets.learn(line));
        } else if values::is_unmistakable(value) {
            secrets.learn(Secret::new(name, value));
        }
    }
    found
}

/// Learns the secrets in the `.env` files of a diff. Those files may not exist yet, or any more.
pub fn from_diff(diff: &str, secrets: &Secrets) {
    for section in diff.split("diff --git ") {
        let heading = section.lines().next().unwrap_or_default();
        if !mentions_dotenv(heading) {
            continue;
        }
        // This drops the `+`, `-` or space with which each line of a diff starts.
        let text: String = section
            .split_inclusive('\n')
            .filter_map(|line| line.get(1..))
            .collect();
        secrets.add_variables(secrets_in_dotenv(&text, &secrets.root));
    }
}

/// Returns the secrets in the source of a program that may write a `.env` file.
pub fn in_source(source: &str, root: &Path) -> Vec<Secret> {
    if !mentions_dotenv(source) {
        return Vec::new();
    }
    // Breaking the source at quotes and redirections puts each assignment on a line of its own.
    let lines = source
        .replace("\\n", "\n")
        .replace(['"', '\'', '`', '>'], "\n");
    let assignments = lines.lines().filter_map(|line| {
        let name_start = line[..line.find('=')?]
            .rfind(' ')
            .map_or(0, |space| space + 1);
        Some(&line[name_start..]).filter(|assignment| sets_variable(assignment))
    });
    assignments
        .flat_map(|assignment| secrets_in_dotenv(assignment, root))
        .collect()
}

/// Whether `line` has the form `NAME=value` or `export NAME=value`, and holds all of the value.
pub fn sets_variable(line: &str) -> bool {
    let assignment = line.strip_prefix("export ").unwrap_or(line);
    assignment.split_once('=').is_some_and(|(name, value)| {
        let is_open = |quote| value.starts_with(quote) && value.matches(quote).count() == 1;
        is_upper_snake_case(name) && !is_open('"') && !is_open('\'')
    })
}

/// Splits a command or a program into the words that could be paths.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ":;|&<>()\"'`".contains(c))
}

/// Whether any word of `text` is the path of a `.env` file.
fn mentions_dotenv(text: &str) -> bool {
    words(text)
        .filter_map(|word| word.rsplit('/').next())
        .any(|name| !name.contains("process.env") && is_dotenv(name))
}

/// Adds to `parts` what the rules would know for a secret at the edges of a job's `output`, if that
/// was not cut there. `before` is the earlier output, and `may_go_on` says that the job still runs.
pub fn add_cut_findings(before: &str, output: &str, may_go_on: bool, parts: &mut SecretSet) {
    let cut = before.len();
    let joined = [before, text::head(output, CUT_CONTEXT_CHARS)].concat();
    for (range, name) in rules::find(&joined) {
        // A secret after the cut may have its name before it.
        let value = &joined[range.clone()];
        if range.end > cut && (range.start <= cut || looks_like_password(value)) {
            let part = &joined[range.start.max(cut)..range.end];
            parts.add_spelling(part, &Secret::new(name, value).into());
        }
    }
    if may_go_on {
        let joined = [before, text::tail(output, CUT_CONTEXT_CHARS)].concat();
        if let Some((start, name)) = rules::unfinished_secret(&joined) {
            let secret = Secret::new(&name, &joined[start..]);
            parts.add_spelling(&joined[start.max(cut)..], &secret.into());
        }
    }
}

/// Adds to `parts` what may have been cut off a variable's value at the edges of a job's `output`.
///
/// The output may start with the end of a value, end with the start of one, or lie wholly inside
/// one.
pub fn add_cut_variables(output: &str, secrets: &Secrets, parts: &mut SecretSet) {
    for (value, secret) in secrets.variables.get().spellings() {
        let cuts = || (1..value.len()).filter(|at| value.is_char_boundary(*at));
        let longest_suffix = cuts()
            .map(|at| &value[at..])
            .find(|suffix| output.starts_with(suffix));
        let longest_prefix = cuts()
            .rev()
            .map(|at| &value[..at])
            .find(|prefix| output.ends_with(prefix));
        let middle = value.contains(output).then_some(output);
        for part in [longest_suffix, longest_prefix, middle]
            .into_iter()
            .flatten()
        {
            if part.len() >= EDGE_BYTES {
                parts.add_spelling(part, secret);
            }
        }
    }
}

/// Calls `visit` with each text in `value`, at any depth, and with the name of the field that it
/// lies in. `name` is that of `value` itself.
pub fn each_text(value: &Value, name: &str, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::Text(text) | Value::Json(text) | Value::Printed(text) => visit(name, text),
        Value::List(items) => {
            for item in items {
                each_text(item, name, visit);
            }
        }
        Value::Record(fields) | Value::View(fields) => {
            for (name, field) in fields {
                each_text(field, name, visit);
            }
        }
        _ => {}
    }
}
