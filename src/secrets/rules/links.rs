//! Reads the *link* between a secret's name and its value.
//!
//! One reader serves every format, because the text may be a fragment of a file, a log or a search
//! hit. It starts at a name, and steps over whatever can link a name to its value. That covers all
//! of these:
//!
//! ```text
//! token = "…"           "token": "…"          password …          --token …
//! <token>…</token>      set("token", "…")     token: Bearer …     name: TOKEN
//! tokens: ["…", "…"]    token: str = "…"      TOKEN=${OTHER:-…}   value: …
//! TOKEN --value …       token = Some("…")     setToken("…")       token <- "…"
//! ```

use std::ops::Range;

use super::{names, readings::is_quote, records, values::is_token_byte};

/// The most bytes between a name and its value.
const MAX_LINK_BYTES: usize = 200;
/// The words that can stand between a name and its value, in lower case.
const LINKING_WORDS: [&str; 7] = [
    "value", "default", "bearer", "basic", "token", "string", "is",
];
/// The most of those in one link.
const MAX_LINKING_WORDS: usize = 3;
/// The most bytes in the name of a type or of a function that stands before a value.
const MAX_TYPE_BYTES: usize = 32;

/// What stands between a name and its value.
pub struct Link {
    /// Where the link starts. That is before the name if a record has its value first.
    pub start: usize,
    /// Where the value starts, after any opening quote.
    pub value_start: usize,
    /// Whether only spaces stand there, as in `.netrc`. That is how prose looks too.
    pub is_only_spaces: bool,
    /// Whether a quote opens the value.
    pub is_quoted: bool,
    /// Whether the value is the first item of a list.
    pub opens_list: bool,
    /// Whether the value is the default in `${NAME:-…}`.
    pub is_in_braces: bool,
}

/// Reads what follows the name at `name`. Returns `None` unless that leads to a value.
pub fn link_after(text: &str, name: &Range<usize>) -> Option<Link> {
    let bytes = text.as_bytes();
    let before = &text[..name.start];
    let word = &text[name.clone()];
    let is_in_path = before.ends_with("::") || text[name.end..].starts_with("::");
    let is_file = before.ends_with('/')
        && (word.contains('.') || text[name.end..].starts_with('"'))
        && !text[name.end..].starts_with("\" --");
    let start = match records::value_label_end(text, name) {
        Some(end) => end,
        None if is_in_path || is_file || is_in_arn(before) => return None,
        None => default_of_hcl_variable(text, name).unwrap_or(name.end),
    };
    let limit = bytes.len().min(start + MAX_LINK_BYTES);
    let mut reader = LinkReader {
        last_mark: WORD,
        is_only_spaces: true,
        is_after_flag: word.starts_with("--"),
        is_netrc_password: word == "password" && !before.ends_with([',', ';', '|']),
        is_variable: word.contains('_') && names::is_upper_snake_case(word),
        is_setter: is_setter(word),
        is_tag: before.ends_with(['<', ':']),
        ..LinkReader::default()
    };
    let mut at = start;
    while at < limit
        && let Some(length) = reader.step(&bytes[at..], bytes[at - 1])
    {
        at += length;
        if reader.words > MAX_LINKING_WORDS {
            return None;
        }
    }
    // In `set("token", value)`, only a literal can be a secret.
    if reader.last_mark == b',' {
        return None;
    }
    // In `f("a password"),g("…")`, what follows the closing quote is code.
    let is_apart = bytes[start..at].iter().any(|byte| !is_quote(*byte));
    let is_linked = is_apart && at < limit && (reader.is_assigned || reader.is_only_spaces);
    (is_linked && !reader.needs_linking_word).then_some(Link {
        start,
        value_start: at,
        is_only_spaces: reader.is_only_spaces,
        is_quoted: reader.is_in_quotes,
        opens_list: reader.opens_list,
        is_in_braces: before.ends_with("${") || text[start..at].contains("${"),
    })
}

/// Whether the text `before` a name ends with an account, as in `arn:aws:…:123456789012:secret:…`.
fn is_in_arn(before: &str) -> bool {
    let account = before
        .strip_suffix(':')
        .and_then(|it| it.as_bytes().last_chunk::<12>());
    account.is_some_and(|digits| digits.iter().all(u8::is_ascii_digit))
}

/// Whether `name` is that of a method which is given a value, as `db.setPassword` and `.token` are.
fn is_setter(name: &str) -> bool {
    let method = name.rsplit('.').next().unwrap_or(name);
    let is_noun = || ["password", "token", "secret", "apiKey", "api_key"].contains(&method);
    method.starts_with("set") || method.starts_with("with") || (method != name && is_noun())
}

/// Stands for a name or a linking word in [`LinkReader::last_mark`].
const WORD: u8 = b'a';

/// What has been seen so far between a name and its value.
#[derive(Default)]
struct LinkReader {
    /// The last thing that was not white space.
    last_mark: u8,
    /// How many linking words there have been.
    words: usize,
    is_assigned: bool,
    is_only_spaces: bool,
    opens_list: bool,
    /// Whether the name is a flag such as `--token`, whose value may be the next item of a list.
    is_after_flag: bool,
    /// Whether the name is that of `.netrc`, where a line break is as good as a space.
    is_netrc_password: bool,
    /// Whether the value may stand in brackets after the name.
    is_setter: bool,
    /// Whether the name may be that of a tag, as in `<token>` or `<ns:token>`.
    is_tag: bool,
    /// Whether the name is a variable's, whose value may be the next argument on a line of its own.
    is_variable: bool,
    /// Whether the last step was over an opening quote.
    is_in_quotes: bool,
    /// After a line break that ends a statement, only a field such as `value` continues the link.
    needs_linking_word: bool,
}

impl LinkReader {
    /// Returns how many bytes at the start of `rest` belong to the link, or `None` if the link ends
    /// there. `previous` is the byte before `rest`.
    fn step(&mut self, rest: &[u8], previous: u8) -> Option<usize> {
        if self.last_mark == b':'
            && let Some(length) = type_before_sign(rest)
        {
            self.last_mark = WORD;
            return Some(length);
        }
        if let Some(length) = linking_word(rest).or_else(|| shell_default(rest)) {
            self.last_mark = WORD;
            self.words += 1;
            self.is_in_quotes = false;
            self.needs_linking_word = false;
            return Some(length);
        }
        if self.is_in_quotes {
            return None;
        }
        if self.is_assigned
            && let Some(length) =
                preamble(rest, previous).or_else(|| lead_of_string(rest, self.last_mark))
        {
            self.last_mark = b'|';
            return Some(length);
        }
        // Inside a JSON string, quotes and line breaks are escaped.
        let (byte, mut length) = match *rest {
            [b'\\', b'n', ..] => (b'\n', 2),
            // A backslash joins two lines of a script.
            [b'\\', b'\n', ..] => (b' ', 2),
            [b'\\', quote, ..] if is_quote(quote) => (quote, 2),
            _ => (rest[0], 1),
        };
        let is_before_space = rest.get(1).is_some_and(u8::is_ascii_whitespace);
        let is_before_quote = rest.get(1).copied().is_some_and(is_quote);
        let is_yaml_block = is_before_space || rest.get(1) == Some(&b'-');
        let follows_mark = previous == self.last_mark;
        match byte {
            b' ' | b'\t' | b'\r' => return Some(length),
            b'\n' => {
                // Only after these marks can the value itself stand on the next line.
                let goes_on = self.is_after_flag
                    || (self.is_netrc_password && self.is_only_spaces)
                    || (self.is_variable && self.last_mark == b',')
                    || b":|>-[(".contains(&self.last_mark);
                self.needs_linking_word |= !goes_on;
                return Some(length + line_prefix(&rest[length..]));
            }
            _ if is_quote(byte) => {
                let closes_name = self.last_mark == WORD && names::is_name_byte(previous);
                self.is_in_quotes = !closes_name;
                if rest.starts_with(&[byte; 3]) {
                    length = 3;
                }
            }
            // Only the first of several signs belongs to the link, since a value may start with
            // one.
            b'=' | b':' if self.is_assigned && self.last_mark == b'=' => return None,
            // Only `=>` and YAML's `>` and `>-` have this char after the sign.
            b'>' if self.is_assigned && previous == b' ' && !is_yaml_block => return None,
            // This is a comparison or a redirection.
            b'>' if self.last_mark == WORD && self.is_only_spaces && !self.is_tag => return None,
            b'=' | b':' | b'>' => self.is_assigned = true,
            // Make's `TOKEN ?= …`, and the shell's `TOKEN=$'…'`
            b'?' | b'$' if rest.starts_with(b"?=") || rest.starts_with(b"$'") => {}
            // `setToken("…")`
            b'(' if self.is_setter && !self.is_assigned && is_before_quote => {
                self.is_assigned = true;
            }
            // C's `token[] = …`, Markdown's `**Token:** …`, and `user[token]=…` in a form
            b'[' if !self.is_assigned && rest.starts_with(b"[] =") => length = 2,
            b'*' if rest.starts_with(b"** ") || rest.starts_with(b"**:") => length = 2,
            b'%' if rest.starts_with(b"%5D=") => length = 3,
            // A row of a table in HTML
            b'<' if rest.starts_with(b"</td><td>") || rest.starts_with(b"</th><td>") => {
                self.is_assigned = true;
                length = "</td><td>".len();
            }
            // R's `token <- …`
            b'<' if rest.starts_with(b"<- ") => {
                self.is_assigned = true;
                length = 2;
            }
            // `env["TOKEN"] = …`
            b']' if is_quote(self.last_mark) => {}
            // `set("token", "…")`
            b',' if is_quote(self.last_mark) && !self.is_assigned => self.is_assigned = true,
            // `tokens: [`
            b'[' if self.is_assigned && opens_list(rest) => self.opens_list = true,
            // YAML's `|-` and `>-`
            b'-' if follows_mark && b"|>".contains(&previous) && is_before_space => {}
            // `${TOKEN:-…}`
            b'-' if follows_mark && previous == b':' => {}
            // `--name TOKEN --type Secure --value …`
            b'-' if !self.is_assigned && !self.is_after_flag && rest.starts_with(b"--") => {
                length = value_flag_end(rest)?;
                self.is_assigned = true;
            }
            // An item of a list in YAML
            b'-' if self.is_assigned && is_before_space => self.opens_list = true,
            b'-' if self.is_after_flag && is_before_space => self.is_assigned = true,
            // YAML's `token: |`
            b'|' if self.is_assigned && is_yaml_block => {}
            // `token = (`, with the value on the next line
            b'(' if self.is_assigned && is_before_space => {}
            // In `env.TOKEN || "…"`, only a literal counts, as after a comma.
            b'|' | b'?' if !self.is_assigned && rest.starts_with(&[byte, byte, b' ']) => {
                self.is_assigned = true;
                self.is_only_spaces = false;
                self.last_mark = b',';
                return Some(2);
            }
            // `<name>token</name><value>`, and `<key>token</key><string>`
            b'<' if !self.is_assigned => {
                let mut tags = [&b"</name>"[..], b"</key>"].into_iter();
                length = match tags.find(|tag| rest.starts_with(tag)) {
                    Some(tag) => tag.len(),
                    None if self.last_mark == b'<' => 1,
                    None => return None,
                };
                self.needs_linking_word = true;
            }
            _ => return None,
        }
        self.last_mark = byte;
        self.is_only_spaces &= is_quote(byte);
        Some(length)
    }
}

/// Returns the length of what `rest` starts with, if that only announces a value: YAML's anchors,
/// tags, comments and `|+`, or the first line of a long string. `previous` is the byte before it.
fn preamble(rest: &[u8], previous: u8) -> Option<usize> {
    if !rest[0].is_ascii_punctuation() {
        return None;
    }
    let line = rest[..rest.len().min(MAX_LINK_BYTES)]
        .split(|byte| *byte == b'\n')
        .next()?;
    let word = line.split(u8::is_ascii_whitespace).next()?;
    let after_word = line[word.len()..].trim_ascii();
    let has_value_after = !after_word.is_empty() && !after_word.starts_with(b"#");
    match word {
        b"#" if previous == b' ' => Some(line.len()),
        b"|+" | b">+" | b"\"\"\"" | b"'''" if after_word.is_empty() => Some(word.len()),
        [b'<', b'<', ..] if after_word.is_empty() && word.len() < 12 => Some(word.len()),
        [b'&', ..] | [b'!', b'!', ..] if previous == b' ' && has_value_after => Some(word.len()),
        _ => None,
    }
}

/// Returns the length of the type that `rest` starts with, if a value is assigned after that, as in
/// `token: Optional[str] = "…"`.
fn type_before_sign(rest: &[u8]) -> Option<usize> {
    let is_in_type = |byte: &&u8| byte.is_ascii_alphabetic() || b" &'<>[]?|._".contains(byte);
    let length = rest
        .iter()
        .take(MAX_TYPE_BYTES)
        .take_while(is_in_type)
        .count();
    (length > 1 && rest[length - 1..].starts_with(b" = ")).then_some(length)
}

/// Returns the length of what `rest` starts with, if that only leads up to a string. It may be a
/// prefix, as in `b"…"`, or a conversion, as in `String::from("…")`.
fn lead_of_string(rest: &[u8], last_mark: u8) -> Option<usize> {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphabetic() || b"_.:".contains(byte);
    let name = rest
        .iter()
        .take(MAX_TYPE_BYTES)
        .take_while(is_in_name)
        .count();
    let (length, quote) = match (rest, &rest[name..]) {
        ([b'b' | b'r' | b'u' | b'N' | b'@', quote, ..], _) if is_quote(*quote) => (1, *quote),
        // After a comma, a call is just another argument.
        (_, [b'(', quote, ..]) if name > 0 && is_quote(*quote) && last_mark != b',' => {
            (name + 1, *quote)
        }
        _ => return None,
    };
    // A password may start like that by chance, but it seldom has the closing quote too.
    let string = rest[length + 1..].iter().take(MAX_LINK_BYTES);
    let mut line = string.take_while(|byte| **byte != b'\n');
    let is_closed = line.clone().count() == MAX_LINK_BYTES || line.any(|byte| *byte == quote);
    is_closed.then_some(length)
}

/// Returns where the flag `--value` ends, if it is among the flags that `rest` starts with.
fn value_flag_end(rest: &[u8]) -> Option<usize> {
    const FLAG: &[u8] = b"--value";
    let rest = &rest[..rest.len().min(MAX_LINK_BYTES)];
    let start = memchr::memmem::find(rest, FLAG)?;
    let is_one_command = !rest[..start].iter().any(|byte| b"\n;&|".contains(byte));
    is_one_command.then_some(start + FLAG.len())
}

/// Returns the length of what a diff, a search or a receipt has put at the start of a `line`.
fn line_prefix(line: &[u8]) -> usize {
    let digits = line.iter().take(9).take_while(|byte| byte.is_ascii_digit());
    let digits = digits.count();
    match line[digits..] {
        [b'+', b' ' | b'\t', ..] | [b'-', b' ', b' ', ..] if digits == 0 => 1,
        [b'|' | b':' | b'-', b' ' | b'\t', ..] if digits > 0 => digits + 1,
        _ => 0,
    }
}

/// Whether the `[` that `rest` starts with opens a list, and is not the first char of a password.
fn opens_list(rest: &[u8]) -> bool {
    let item = rest[1..].iter().take(MAX_LINK_BYTES);
    let length = item.take_while(|byte| is_token_byte(**byte)).count();
    let next = rest.get(1 + length);
    next.is_some_and(|next| b",] \r\n\"'".contains(next))
}

/// Returns the length of the linking word that `rest` starts with, if it does.
fn linking_word(rest: &[u8]) -> Option<usize> {
    let length = rest
        .iter()
        .take(10)
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count();
    let is_whole_word = b" =:>(\"'\\".contains(rest.get(length)?);
    let is_listed = |word: &&str| word.as_bytes().eq_ignore_ascii_case(&rest[..length]);
    // In `auth=token=…`, the second name is read by itself.
    let is_name = rest[..=length].eq_ignore_ascii_case(b"token=");
    (is_whole_word && !is_name && LINKING_WORDS.iter().any(is_listed)).then_some(length)
}

/// Returns the length of the `${NAME:-` that `rest` starts with, if it does.
fn shell_default(rest: &[u8]) -> Option<usize> {
    let after_brace = rest.strip_prefix(b"${")?;
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let name = after_brace.iter().take(80).take_while(is_name).count();
    let operator = [&b":-"[..], b":=", b"-", b":"]
        .into_iter()
        .find(|operator| after_brace[name..].starts_with(operator))?;
    Some("${".len() + name + operator.len())
}

/// For the name in HCL's `variable "name" { … default = … }`, returns where `default` stands.
fn default_of_hcl_variable(text: &str, name: &Range<usize>) -> Option<usize> {
    if !text[..name.start].ends_with("variable \"") {
        return None;
    }
    let block = &text[name.end..text.floor_char_boundary(name.end + 4 * MAX_LINK_BYTES)];
    let block = block.split("\n}").next()?;
    let is_setting = |at: &usize| block[at + "default".len()..].trim_start().starts_with('=');
    let mut places = block.match_indices("default").map(|(at, _)| at);
    Some(name.end + places.find(is_setting)?)
}
