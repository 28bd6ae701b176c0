//! Finds the password on the command line of a program that is known to take one, as in
//! `mysql -u root -p…`.
//!
//! A flag such as `-p` means something else to most programs, so the search starts at a program's
//! name. A long flag such as `--password` is a secret's name, and is left to `assignments`.

use std::ops::Range;

use super::{
    addresses::is_password,
    names::{self, Evidence},
    passwords::looks_like_password,
    word_filter::WordFilter,
};

/// How far after a program's name its password is looked for.
const MAX_COMMAND_BYTES: usize = 1024;
/// Programs that only pass a text on. A secret's name among their arguments is a pattern or a file.
const FILTERS: &str = "awk cat cut egrep grep head jq perl rg sed sort tail tee tr wc xargs yq";

/// How a program takes a password.
#[derive(Clone, Copy)]
enum Syntax {
    /// Straight after this flag. With a space between, the next word is something else.
    Attached(&'static str),
    /// As the argument of one of these flags.
    Argument(&'static [&'static str]),
    /// As the last of this many arguments, of which one is one of these subcommands.
    Last(&'static str, usize),
    /// As the last argument, if the flag `-b` is given.
    Batch,
    /// As the last argument, which it prints into a pipe to a program that reads a password.
    Piped,
    /// The same, after the subcommand `set`.
    Setting(&'static [&'static str]),
    /// As a here-string, for a program that reads a password.
    HereString,
    /// After a user's name and this separator, in the argument of one of these flags.
    Login(&'static [&'static str], char),
    /// In quotes after this word, as in SQL.
    Quoted(&'static str),
    /// As `user/password`, in an argument of its own.
    Oracle,
}

/// The starts of programs' names. `mysql` stands for `mysqldump` too.
const PROGRAMS: [(&[&str], Syntax); 17] = [
    (&["mysql", "mariadb", "7z"], Syntax::Attached("-p")),
    (
        &["login", "mongo", "sshpass", "cqlsh"],
        Syntax::Argument(&["-p"]),
    ),
    (
        &["sqlcmd", "mosquitto_pub", "mosquitto_sub", "zip", "unzip"],
        Syntax::Argument(&["-P"]),
    ),
    (&["redis-cli", "valkey-cli"], Syntax::Argument(&["-a"])),
    (&["ssh-keygen"], Syntax::Argument(&["-N", "-P"])),
    (&["ldap"], Syntax::Argument(&["-w"])),
    (&["secret"], Syntax::Setting(&["--body", "-b", "--value"])),
    (
        &["rabbitmqctl"],
        Syntax::Last("add_user change_password", 3),
    ),
    (&["htpasswd", "mosquitto_passwd"], Syntax::Batch),
    (&["echo", "printf"], Syntax::Piped),
    (&["<<<"], Syntax::HereString),
    (
        &["curl"],
        Syntax::Login(&["-u", "-U", "--user", "--proxy-user"], ':'),
    ),
    (&["smbclient"], Syntax::Login(&["-U", "--user"], '%')),
    (&["lftp"], Syntax::Login(&["-u"], ',')),
    (&["openssl"], Syntax::Login(&OPENSSL_FLAGS, ':')),
    (&["sqlplus", "sqlldr", "expdp", "impdp"], Syntax::Oracle),
    (&["IDENTIFIED"], Syntax::Quoted("BY")),
];
const OPENSSL_FLAGS: [&str; 4] = ["-pass", "-passin", "-passout", "-password"];

static PROGRAM_FILTER: WordFilter = {
    let mut filter = WordFilter::EMPTY;
    let mut rows = PROGRAMS.as_slice();
    while let [(names, _), rest @ ..] = rows {
        filter = filter.with(names);
        rows = rest;
    }
    filter
};

/// Returns the place of each program's name in `text`, in order, with its row.
fn programs_in(text: &str) -> Vec<(Range<usize>, usize)> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    for at in PROGRAM_FILTER.places(bytes) {
        for (row, (names, _)) in PROGRAMS.iter().enumerate() {
            for name in names.iter().map(|name| name.as_bytes()) {
                // Comparing one byte first spares most calls of `memcmp`.
                if name[0] == bytes[at] && bytes[at..].starts_with(name) {
                    found.push((at..at + name.len(), row));
                }
            }
        }
    }
    found
}

/// Returns the password of each command in `text`.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // No word is read twice for one row, however often the program is named.
    let mut done = [0; PROGRAMS.len()];
    for (name, row) in programs_in(text) {
        if name.start < done[row] {
            continue;
        }
        let Some(start) = arguments_start(text, &name) else {
            continue;
        };
        let words = arguments(text, start);
        let passwords = match PROGRAMS[row].1 {
            Syntax::Piped => piped(text, &words),
            Syntax::HereString => here_string(text, name.start, &words),
            syntax => Vec::from_iter(password_among(text, &words, syntax)),
        };
        done[row] = passwords.last().or(words.last()).map_or(0, |last| last.end);
        found.extend(passwords);
    }
    found
}

/// Returns where the arguments of the program at `name` start, unless the word is something else.
fn arguments_start(text: &str, name: &Range<usize>) -> Option<usize> {
    let before = &text[..name.start];
    let is_in_word = before.ends_with(char::is_alphanumeric) && !before.ends_with("\\n");
    // In `cc -I/usr/include/mysql -pthread`, the name is a folder's.
    let is_folder = before
        .strip_suffix('/')
        .is_some_and(|path| !path.ends_with("bin") && !path.ends_with('.'));
    if is_in_word || is_folder {
        return None;
    }
    let rest = text[name.end..].trim_start_matches(|c: char| c.is_ascii_lowercase());
    let rest = rest.strip_prefix(".exe").unwrap_or(rest);
    rest.starts_with([' ', '"', '\''])
        .then_some(text.len() - rest.len())
}

/// Returns the passwords that `echo` prints, given its `words`, if a pipe follows those.
fn piped(text: &str, words: &[Range<usize>]) -> Vec<Range<usize>> {
    // A bar that has no space before it is part of an unquoted word.
    let split = words.iter().find_map(|word| {
        let bar = text[word.clone()].find('|')?;
        let is_quoted = unquoted(text, word.clone()) != *word;
        (!is_quoted).then_some(word.start..word.start + bar)
    });
    let Some(printed) = split.or(words.last().cloned()) else {
        return Vec::new();
    };
    // Apart from a flag or a format, any other word would be printed too.
    let mut earlier = words.iter().take_while(|word| word.start < printed.start);
    let is_alone = earlier.all(|word| text[unquoted(text, word.clone())].starts_with(['-', '%']));
    let after = text[printed.end..].trim_start_matches([' ', '\\', '\r', '\n']);
    match after.strip_prefix('|') {
        Some(reader) if is_alone => {
            let reader = reader.trim_start_matches([' ', '\\', '\r', '\n']);
            let words = arguments(text, text.len() - reader.len());
            let words: Vec<_> = words.into_iter().map(|word| &text[word]).collect();
            passwords_in_input(text, printed, &words)
        }
        _ => Vec::new(),
    }
}

/// Returns the passwords in the first of the `words` after the `<<<` at the offset `sign`.
fn here_string(text: &str, sign: usize, words: &[Range<usize>]) -> Vec<Range<usize>> {
    let Some(input) = words.first() else {
        return Vec::new();
    };
    let before = &text[text.ceil_char_boundary(sign.saturating_sub(MAX_COMMAND_BYTES))..sign];
    let reader = before.rsplit(['\n', ';', '&', '|', '(', '<']).next();
    let reader: Vec<_> = reader.unwrap_or_default().split_whitespace().collect();
    passwords_in_input(text, input.clone(), &reader)
}

/// Returns the passwords in the `input` of the command whose words are `reader`.
fn passwords_in_input(text: &str, input: Range<usize>, reader: &[&str]) -> Vec<Range<usize>> {
    let mut programs = reader.iter().filter(|word| **word != "sudo");
    let program = programs.next().copied().unwrap_or_default();
    let is_filter = FILTERS.split(' ').any(|filter| filter == program);
    let asks_for_password = |word: &&str| {
        // With `--password=…`, the input is something else.
        let names_input = word.contains("stdin") || word.ends_with("-fd");
        let is_program = word.ends_with("passwd") && !word.contains("etc/");
        (word.contains("pass") && names_input) || is_program || *word == "--with-token"
    };
    let is_certain =
        reader.starts_with(&["sudo", "-S"]) || (!is_filter && reader.iter().any(asks_for_password));
    let suggests_secret = |word: &&str| {
        matches!(*word, "login" | "kinit") || names::evidence_in(word) >= Evidence::Weak
    };
    if !is_certain && (is_filter || !reader.iter().any(suggests_secret)) {
        return Vec::new();
    }
    let takes_logins = reader.iter().any(|word| word.ends_with("chpasswd"));
    let input = unquoted(text, input);
    let mut found = Vec::new();
    let mut start = input.start;
    // `passwd` wants the password twice.
    for line in text[input].split("\\n") {
        let login = line.split_once(':').filter(|_| takes_logins);
        let password = login.map_or(line, |(_, password)| password);
        // A shorter word is an answer, such as `yes`.
        let is_secret = password.len() > 3
            && is_password("", password)
            && ((is_certain && !password.contains(' ')) || looks_like_password(password));
        let end = start + line.len();
        if is_secret {
            found.push(end - password.len()..end);
        }
        start = end + "\\n".len();
    }
    found
}

/// If `count` of the `words` are neither flags nor redirections, returns the last of those.
fn last_operand(text: &str, words: &[Range<usize>], count: usize) -> Option<Range<usize>> {
    let is_redirection = |word: &Range<usize>| {
        let word = text[word.clone()].trim_start_matches(['1', '2']);
        word.starts_with('>')
    };
    // A small number is the value of a flag, such as the cost of a hash.
    let is_operand = |word: &&Range<usize>| {
        let word = &text[unquoted(text, (*word).clone())];
        !word.starts_with('-') && word.parse::<u8>().is_err()
    };
    let own = words.iter().take_while(|word| !is_redirection(word));
    let operands: Vec<_> = own.filter(is_operand).cloned().collect();
    operands.last().filter(|_| operands.len() == count).cloned()
}

/// Returns the arguments that follow a program's name, which ends at the offset `start`. They may
/// be written as for a shell, or as a list of strings.
fn arguments(text: &str, start: usize) -> Vec<Range<usize>> {
    let limit = text.floor_char_boundary(start + MAX_COMMAND_BYTES);
    let bytes = &text.as_bytes()[..limit];
    let is_list = matches!(bytes[start..], [b'"' | b'\'', b',', ..]);
    let mut words = Vec::new();
    let mut at = start + usize::from(is_list);
    loop {
        match bytes[at..] {
            [b' ' | b'\t', ..] => at += 1,
            [b',' | b'\r' | b'\n', ..] if is_list => at += 1,
            [b'\\', b'\n', ..] => at += 2,
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'|' | b'&' | b';' | b']' | b'#', ..] => return words,
            _ => match word_length(&bytes[at..]) {
                0 => return words,
                // In a list of strings, any other word is a variable.
                length if is_list && !matches!(bytes[at], b'"' | b'\'' | b'\\' | b'-') => {
                    words.push(at + length..at + length);
                    at += length;
                }
                length => {
                    words.push(at..at + length);
                    at += length;
                }
            },
        }
    }
}

/// Returns the length of the word that `rest` starts with, in which quotes may enclose spaces.
fn word_length(rest: &[u8]) -> usize {
    let mut at = 0;
    loop {
        match rest[at..] {
            [] | [b' ' | b'\t' | b'\r' | b'\n' | b'`', ..] | [b'\\', b'n', ..] => return at,
            [b';' | b')'] | [b';' | b')', b' ' | b'\r' | b'\n', ..] => return at,
            [quote @ (b'"' | b'\''), ..] => {
                // A quote in the middle of a word closes a string that holds the whole command.
                let opens = at == 0 || b"pPauUw=:/%,\\".contains(&rest[at - 1]);
                let mut inside = rest[at + 1..].iter().take_while(|byte| **byte != b'\n');
                let starts_well = !matches!(rest.get(at + 1), Some(b',' | b' ' | b']' | b')'));
                match inside.position(|byte| *byte == quote) {
                    Some(length) if opens && starts_well => at += length + 2,
                    _ => return at,
                }
                // Only a host may follow, as in `user/"password"@host`.
                if rest.get(at) != Some(&b'@') {
                    return at;
                }
            }
            _ => at += 1,
        }
    }
}

/// Returns the first password among the `words` of a command.
fn password_among(text: &str, words: &[Range<usize>], syntax: Syntax) -> Option<Range<usize>> {
    let has_flag = |word: Range<usize>, letter: char| {
        let letters = text[unquoted(text, word)].strip_prefix('-');
        letters.is_some_and(|it| !it.starts_with('-') && it.len() <= 4 && it.contains(letter))
    };
    words.iter().enumerate().find_map(|(index, word)| {
        let word = unquoted(text, word.clone());
        let argument_of = |flag: &str| match text[word.clone()].strip_prefix(flag)? {
            "" => words.get(index + 1).cloned(),
            rest if flag.len() == 2 => Some(word.end - rest.len()..word.end),
            rest => Some(word.end - rest.strip_prefix('=')?.len()..word.end),
        };
        let password = match syntax {
            Syntax::Attached(flag) => argument_of(flag).filter(|it| it.end == word.end)?,
            // What is attached may be the rest of a longer flag, as in `-port`.
            Syntax::Setting(_) if &text[unquoted(text, words[0].clone())] != "set" => return None,
            Syntax::Argument(flags) | Syntax::Setting(flags) => flags
                .iter()
                .find_map(|flag| argument_of(flag))
                .filter(|it| {
                    let argument = &text[it.clone()];
                    let is_flag = it.end == word.end && argument.chars().all(char::is_lowercase);
                    !is_flag && !argument.starts_with('-')
                })?,
            Syntax::Last(verbs, count) if verbs.split(' ').any(|it| *it == text[word.clone()]) => {
                last_operand(text, words, count)?
            }
            Syntax::Batch if has_flag(word.clone(), 'b') => {
                let prints = words.iter().any(|word| has_flag(word.clone(), 'n'));
                last_operand(text, words, if prints { 2 } else { 3 })?
            }
            Syntax::Last(..) | Syntax::Batch | Syntax::Piped | Syntax::HereString => return None,
            Syntax::Login(flags, separator) => {
                let login = unquoted(text, flags.iter().find_map(|flag| argument_of(flag))?);
                let (user, _) = text[login.clone()].split_once(separator)?;
                // These say where a password is, and the colon of `${USER:-me}` separates nothing.
                if matches!(user, "env" | "file" | "fd") || user.matches(['{', '}']).count() == 1 {
                    return None;
                }
                login.start + user.len() + 1..login.end
            }
            Syntax::Quoted(lead) => {
                argument_of(lead).filter(|it| text[it.start..].starts_with(['\'', '"']))?
            }
            Syntax::Oracle => oracle_password(text, word)?,
        };
        let password = unquoted(text, password);
        let value = &text[password.clone()];
        let may_be_ports = matches!(syntax, Syntax::Argument(_)) || value.contains(':');
        (is_password("", value) && !(may_be_ports && is_ports(value))).then_some(password)
    })
}

/// Returns the password in a `word` such as `user/password@host` or `userid=user/password`.
fn oracle_password(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let (user, rest) = text[word.clone()].split_once('/')?;
    let name = user.strip_prefix("userid=").unwrap_or(user);
    let password = rest.rsplit_once('@').map_or(rest, |(password, _)| password);
    let start = word.start + user.len() + 1;
    let is_name = !name.is_empty() && !name.contains(['@', '=', '.']);
    is_name.then_some(start..start + password.len())
}

/// Returns `word` without the quotes around it, which may be escaped.
fn unquoted(text: &str, word: Range<usize>) -> Range<usize> {
    for quote in ["\"", "'", "\\\""] {
        let opened = text[word.clone()].strip_prefix(quote);
        if opened.is_some_and(|rest| rest.ends_with(quote)) {
            return word.start + quote.len()..word.end - quote.len();
        }
    }
    word
}

/// Whether `value` is a port or maps one, as in `docker run --name mongo -p 27017:27017`.
fn is_ports(value: &str) -> bool {
    let last = value.rsplit(':').next().unwrap_or(value);
    last.trim_end_matches("/tcp").parse::<u16>().is_ok()
}
