//! Finds all the files that hold a name, in one scan.
//!
//! The same scan notes which types derive from which. A type that never mentions the name can still
//! link two that do, so this is read from every file, with a regex in place of a parser.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use regex::Regex;

use super::{
    hyphens,
    source::{Source, Words, offsets_in_file},
};
use crate::{
    base::{
        error::{Result, fail},
        limits::{MAX_ENTRIES, MAX_FILE_BYTES},
        sync::lock,
        text::{self, is_name_char},
        threads::Backlog,
    },
    search::{
        files::{
            area::{Area, Gap},
            content::{Content, Visited},
        },
        syntax::language::Language,
    },
    workspace::Files,
};

/// Matches the text from a type's name to its body: `(Base):` in Python, or `extends Base {` or
/// `: Base {` in other languages. Its group leaves out Python's type parameters.
static AFTER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\[[^\n]*?\])?(\([^:]*?\):|[ \t\r\n<][^{};]+\{|:[ \t][^{};#]+\{)")
        .expect("a valid pattern")
});

/// How far [`AFTER_NAME`] looks. Limits are kept out of the pattern, which they would make slow.
const MAX_HEADER_BYTES: usize = 10_000;
/// With more chars than this before its brace, a match of [`AFTER_NAME`] is taken to be prose.
const MAX_CHARS_TO_BRACE: usize = 402;
/// The keywords of [`TYPE_NAME`] after which bases are looked for.
const DERIVING_KEYWORDS: [&str; 3] = ["class", "interface", "struct"];

/// Matches the keyword and the name of a type's declaration, whether or not that has bases.
static TYPE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:class|interface|struct|trait|protocol|type|record)[ \t]+[\w$]+")
        .expect("a valid pattern")
});

/// Every occurrence of a name in an area.
pub struct Occurrences {
    pub words: Words,
    /// The files that hold the old name or the new one, sorted by file name.
    pub sources: Vec<Arc<Source>>,
    /// The types that have bases, from all files and not only from `sources`.
    pub headers: Vec<TypeHeader>,
    pub type_files: TypeFiles,
}

/// For the name of each type, the files that seem to declare it.
type TypeFiles = BTreeMap<String, BTreeSet<Arc<PathBuf>>>;

/// A rough reading of the line that declares a type. It may name too many bases, which only costs
/// a closer look later.
pub struct TypeHeader {
    pub path: Arc<PathBuf>,
    pub name: String,
    pub bases: Vec<String>,
}

impl Occurrences {
    /// Scans `area` for `words`, and parses each file that holds one of them.
    pub fn take(words: Words, area: &Area<'_>) -> Result<Self> {
        let scan = Scan {
            words: &words,
            files: area.files,
            texts: Mutex::default(),
            headers: Mutex::default(),
            type_files: Mutex::default(),
            count: AtomicUsize::new(0),
        };
        area.visit(|| {
            let scan = &scan;
            let mut buffer = Vec::new();
            move |file: Visited<'_>| match file.content(&mut buffer)? {
                Content::Text(text) => scan.add_file(file.path, &text),
                Content::Stream(_) => {
                    file.leave_out(Gap::TooLarge);
                    Ok(())
                }
                Content::None => Ok(()),
            }
        })?;
        let texts = std::mem::take(&mut *lock(&scan.texts));
        let headers = std::mem::take(&mut *lock(&scan.headers));
        let type_files = std::mem::take(&mut *lock(&scan.type_files));
        Ok(Self {
            sources: parse_all(texts, &words, area.files)?,
            words,
            headers,
            type_files,
        })
    }

    /// Adds to `types` all the types that derive from them, judging by names alone.
    pub fn with_descendants<'n>(&'n self, mut types: BTreeSet<&'n str>) -> BTreeSet<&'n str> {
        loop {
            let count = types.len();
            for header in &self.headers {
                if header
                    .bases
                    .iter()
                    .any(|base| types.contains(base.as_str()))
                {
                    types.insert(&header.name);
                }
            }
            if types.len() == count {
                return types;
            }
        }
    }

    /// Adds to `types` all the types from which they derive, judging by names alone.
    pub fn with_ancestors<'n>(&'n self, mut types: BTreeSet<&'n str>) -> BTreeSet<&'n str> {
        loop {
            let count = types.len();
            for header in &self.headers {
                if types.contains(header.name.as_str()) {
                    types.extend(header.bases.iter().map(String::as_str));
                }
            }
            if types.len() == count {
                return types;
            }
        }
    }
}

/// A scan in progress. The walk's threads all add to it.
struct Scan<'s> {
    words: &'s Words,
    files: &'s Files,
    /// The files that hold one of the words.
    texts: Mutex<Vec<(PathBuf, Arc<str>)>>,
    headers: Mutex<Vec<TypeHeader>>,
    type_files: Mutex<TypeFiles>,
    /// The number of occurrences of the old name so far.
    count: AtomicUsize,
}

impl Scan<'_> {
    fn add_file(&self, path: &Path, text: &str) -> Result<()> {
        let Words { old, new } = self.words;
        let language = Language::of(path);
        if language.is_some_and(|language| !language.name_rules.bases.is_empty()) {
            self.add_types(&Arc::new(path.to_owned()), text)?;
        }
        let count_of = |word: &str| {
            offsets_in_file(word, path, text).len() + hyphens::places(word, path, text).len()
        };
        let count = count_of(old);
        // The new name matters only in code, where it may clash.
        let has_new_name =
            || language.is_some() && new.as_ref().is_some_and(|new| count_of(new) > 0);
        if count == 0 && !has_new_name() {
            return Ok(());
        }
        if self.count.fetch_add(count, Relaxed) + count > MAX_ENTRIES {
            fail!(
                TooLarge,
                "{old} stands in more than {MAX_ENTRIES} places. Use {{grep}} and edit with a glob"
            );
        }
        self.files.take_memory(text.len().min(MAX_FILE_BYTES))?;
        lock(&self.texts).push((path.into(), text.into()));
        Ok(())
    }

    /// Notes the types that `text` seems to declare, and their bases.
    fn add_types(&self, path: &Arc<PathBuf>, text: &str) -> Result<()> {
        let mut start = 0;
        while let Some(found) = TYPE_NAME.find_at(text, start) {
            self.files.deadline.check()?;
            let (keyword, rest) = found.as_str().split_once([' ', '\t']).unwrap_or_default();
            let name = rest.trim_start();
            // This may be prose just before a real declaration, or the name may be a second
            // keyword, as in `record class`. So the search goes on from the name.
            start = found.end() - name.len();
            lock(&self.type_files)
                .entry(name.into())
                .or_default()
                .insert(path.clone());
            if !DERIVING_KEYWORDS.contains(&keyword) {
                continue;
            }
            let bases = bases_in(&text[found.end()..], path);
            if !bases.is_empty() {
                lock(&self.headers).push(TypeHeader {
                    path: path.clone(),
                    name: name.into(),
                    bases,
                });
            }
        }
        Ok(())
    }
}

/// Parses `texts` on every core, and returns them sorted by file name. The walk does not parse
/// them, because it gives all the files of a small folder to one thread.
fn parse_all(
    mut texts: Vec<(PathBuf, Arc<str>)>,
    words: &Words,
    files: &Files,
) -> Result<Vec<Arc<Source>>> {
    // The last job is taken first, and no thread should be left with a large one at the end.
    texts.sort_by_key(|(_, text)| text.len());
    let sources = Mutex::new(Vec::new());
    Backlog::work_through(texts, || {
        |(path, text): (PathBuf, _), _: &_| {
            let source = Source::parse(&path, text, words, files)?;
            lock(&sources).push(Arc::new(source));
            Ok(())
        }
    })?;
    let mut sources = std::mem::take(&mut *lock(&sources));
    sources.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(sources)
}

/// Returns what seem to be the bases of a type in the file `path`, from the text `after` its name.
fn bases_in(after: &str, path: &Path) -> Vec<String> {
    const KEYWORDS: [&str; 6] = [
        "extends",
        "implements",
        "public",
        "private",
        "protected",
        "virtual",
    ];
    let near = &after[..after.floor_char_boundary(MAX_HEADER_BYTES)];
    let Some(found) = AFTER_NAME.captures(near) else {
        return Vec::new();
    };
    let clause = &found[1];
    // What follows the colon in Python is the body.
    let is_python = Language::of(path).is_some_and(|language| language.nests_by_indentation);
    if !clause.starts_with('(') && (is_python || text::chars(clause) > MAX_CHARS_TO_BRACE) {
        return Vec::new();
    }
    without_type_arguments(clause)
        .split(|c| !is_name_char(c))
        .filter(|word| !word.is_empty() && !KEYWORDS.contains(word))
        .map(Into::into)
        .collect()
}

/// Blanks out whatever stands in `<…>` or `[…]`, since the `T` of `Base<T>` is not a base.
fn without_type_arguments(text: &str) -> String {
    let mut outside = String::with_capacity(text.len());
    let mut depth = 0;
    for c in text.chars() {
        match c {
            '<' | '[' => depth += 1,
            '>' | ']' => depth -= 1,
            _ => {}
        }
        outside.push(if depth > 0 { ' ' } else { c });
    }
    outside
}
