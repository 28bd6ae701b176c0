//! The variables of a `.env` file. Loaders disagree on quotes, escapes and comments, so each reading counts.

use crate::base::text;

const EXAMPLES: [&str; 7] = ["example", "examples", "sample", "template", "tmpl", "tpl", "dist"];

/// `.env`, `.env.local`, `prod.env` and `.envrc`, but not `.env.example`.
pub fn is_dotenv(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_named_so =
        name.ends_with(".env") || [".env.", ".env-", ".env_", ".envrc"].iter().any(|it| name.starts_with(it));
    is_named_so && !name.split(['.', '-', '_']).any(|word| EXAMPLES.contains(&word))
}

/// Names and values. One that is commented out may still be valid.
pub fn variables(file: &str) -> Vec<(String, String)> {
    let (file, mut found, mut start) = (text::with_lf_endings(file).replace("\r\n", "\n"), Vec::new(), 0);
    for line in file.split_inclusive('\n') {
        let line_start = start;
        start += line.len();
        let Some((before, _)) = line.split_once('=') else { continue };
        let name = before.trim().trim_start_matches('#').trim_start();
        let name = name.strip_prefix("export ").unwrap_or(name).trim_start();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
            continue;
        }
        let rest = file[line_start + before.len() + 1..].trim_start_matches([' ', '\t']);
        found.extend(readings(rest).into_iter().map(|value| (name.to_owned(), value)));
    }
    found
}

/// Of the value at the start of `rest`, which may go on over several lines if it is in quotes.
fn readings(rest: &str) -> Vec<String> {
    let line = rest.lines().next().unwrap_or_default();
    let Some(quote) = line.chars().next().filter(|first| "\"'`".contains(*first)) else {
        let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with([' ', '\t']));
        let value = comment.map_or(line, |(at, _)| &line[..at]);
        return vec![value.into(), value.split('#').next().unwrap_or(value).into()];
    };
    let (inside, mut is_escaped) = (&rest[1..], false);
    let end = inside.find(|c: char| {
        let ends = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped && quote == '"';
        ends
    });
    let raw = end.map_or(&line[1..], |end| &inside[..end]);
    let as_in_a_shell = raw.replace("\\\"", "\"").replace("\\$", "$").replace("\\\\", "\\");
    vec![raw.into(), as_in_a_shell.replace("\\n", "\n"), as_in_a_shell]
}
