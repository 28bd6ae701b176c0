//! Finds the declaration of a name such as `Type::method`.
//!
//! A text search narrows the files down to those that may declare the name, and only those are
//! parsed. If none of them declares it, the files that have no parser are searched for a line
//! that looks like a declaration.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use memchr::memmem::Finder;

use super::{
    document::{Document, Span, is_code, is_markdown, is_minified},
    guess::{Likeness, guess},
};
use crate::{
    base::{error::Result, sync::lock, text::is_name_char},
    search::{
        files::{
            area::{Area, Gap},
            content::{Content, Visited},
        },
        syntax::{declarations::Declaration, kind::Kind, language::Language},
    },
};

/// The most files that are parsed for one symbol. With more, the answer is incomplete.
const MAX_PARSED_FILES: usize = 500;
/// The most occurrences of a name that are looked at in one file that has no parser.
const MAX_MENTIONS: usize = 2000;
/// The characters that may end the name of a method in Ruby.
const RUBY_SUFFIXES: [char; 3] = ['!', '?', '='];

/// A name to look for, perhaps qualified by the types or modules that hold it.
pub struct Symbol {
    /// The last part of the query, without a Ruby suffix such as `?`.
    pub name: String,
    /// The parts before the name, outermost first.
    owners: Vec<String>,
    /// The query as it was written. It keeps the `?` or `!` that ends a name in Ruby, and the `::`
    /// that may be part of a name in a shell script.
    spelled: String,
}

/// The declarations that fit a symbol best, all equally well.
#[derive(Default)]
pub struct Matches {
    pub spans: Vec<Span>,
    /// Whether a limit may have hidden other declarations.
    pub incomplete: bool,
}

/// The files that [`files_where`] has selected. Both lists are sorted.
pub struct SelectedFiles {
    pub ordinary: Vec<PathBuf>,
    pub minified: Vec<PathBuf>,
}

/// Returns the offsets at which `finder`'s needle stands in `text` as a whole word.
pub fn whole_words<'t>(finder: &'t Finder<'_>, text: &'t str) -> impl Iterator<Item = usize> + 't {
    finder.find_iter(text.as_bytes()).filter(|at| {
        !text[..*at].ends_with(is_name_char)
            && !text[at + finder.needle().len()..].starts_with(is_name_char)
    })
}

/// Selects the files of `area` that pass both tests. A file is read only if its path passes, and
/// its text must hold one of `names` in order to pass.
pub fn files_where<'n>(
    area: &Area<'_>,
    names: impl IntoIterator<Item = &'n Finder<'n>>,
    wants_path: impl Fn(&Path) -> bool + Sync,
    wants_text: impl Fn(&Path, &str) -> bool + Sync,
) -> Result<SelectedFiles> {
    let ordinary = Mutex::new(BTreeSet::new());
    let minified = Mutex::new(BTreeSet::new());
    let names = Vec::from_iter(names);
    let has_name = |lines: &[u8]| names.iter().any(|name| name.find(lines).is_some());
    let visit = &|file: Visited<'_>, buffer: &mut Vec<u8>| {
        if !wants_path(file.path) {
            return Ok(());
        }
        match file.content_if(buffer, Some(&has_name))? {
            Content::Text(text) if wants_text(file.path, &text) => {
                let list = if is_minified(&text) {
                    &minified
                } else {
                    &ordinary
                };
                lock(list).insert(file.path.to_owned());
            }
            Content::Stream(_) if is_code(file.path) => file.leave_out(Gap::TooLarge),
            _ => {}
        }
        Ok(())
    };
    area.visit(|| {
        let mut buffer = Vec::new();
        move |file: Visited<'_>| visit(file, &mut buffer)
    })?;
    Ok(SelectedFiles {
        ordinary: std::mem::take(&mut *lock(&ordinary)).into_iter().collect(),
        minified: std::mem::take(&mut *lock(&minified)).into_iter().collect(),
    })
}

impl Symbol {
    /// Returns `None` if `query` is not of the form `name`, `Type::name` or `Type.name`.
    pub fn parse(query: &str) -> Option<Self> {
        let spelled = query.trim().trim_end_matches("()");
        // The `#` is a separator in Ruby's `Type#name`, but not in JavaScript's `Type.#name`.
        let query = match spelled.split_once('#') {
            Some((owner, name)) if owner.ends_with(is_name_char) => format!("{owner}.{name}"),
            _ => spelled.into(),
        };
        let query = query.strip_suffix(RUBY_SUFFIXES).unwrap_or(&query);
        let mut parts: Vec<String> = query
            .split("::")
            .flat_map(|part| part.split('.'))
            .filter(|part| *part != "prototype")
            .map(Into::into)
            .collect();
        for part in &parts {
            // A private member starts with `#` in JavaScript, and a destructor with `~` in C++.
            let name = part.trim_start_matches(['#', '~']);
            if name.is_empty() || !name.chars().all(is_name_char) {
                return None;
            }
        }
        Some(Self {
            name: parts.pop()?,
            owners: parts,
            spelled: spelled.into(),
        })
    }

    /// Returns the unqualified name as it was written, such as `#count` or `empty?`.
    pub fn word(&self) -> &str {
        &self.spelled[self.spelled.rfind(&self.name).unwrap_or(0)..]
    }

    /// Returns the qualifier directly before the name, such as the `Type` of `module::Type::name`.
    pub fn owner(&self) -> Option<&str> {
        self.owners.last().map(String::as_str)
    }

    /// Scores how well `declaration`, in the file named `file`, fits this symbol. A higher score is
    /// a better fit, and 0 is none at all.
    pub fn fit(&self, declaration: &Declaration, file: &str) -> u8 {
        /// The symbol's qualifiers are the declaration's innermost owners, in order.
        const EXACT_OWNERS: u8 = 4;
        /// Each qualifier is among the declaration's owners, or in the path of its file.
        const LOOSE_OWNERS: u8 = 2;
        const DEFINITION: u8 = 1;
        /// Both the query and the declaration have the same Ruby suffix, as in `empty?`.
        const SAME_SUFFIX: u8 = 4;

        // What looked like a qualifier is part of the name, as in a shell function `log::info`.
        if declaration.name == self.spelled && !self.owners.is_empty() {
            return EXACT_OWNERS + DEFINITION;
        }
        let name = declaration.name.trim_start_matches('#');
        let has_same_suffix = name != self.name
            && self.spelled.ends_with(name)
            && name.trim_end_matches(RUBY_SUFFIXES) == self.name;
        let has_name = declaration.name == self.name || name == self.name || has_same_suffix;
        if !has_name || declaration.kind == Kind::Impl {
            return 0;
        }
        // A module is often a file or a folder.
        let is_owner_or_in_path = |owner: &String| {
            declaration.owners.contains(owner)
                || matches!(owner.as_str(), "crate" | "self")
                || file.split(['/', '.']).any(|step| step == owner)
        };
        let mut score = if declaration.owners.ends_with(&self.owners) {
            EXACT_OWNERS
        } else if self.owners.iter().all(is_owner_or_in_path) {
            LOOSE_OWNERS
        } else {
            return 0;
        };
        let is_stub = file.ends_with(".pyi") || file.ends_with(".d.ts");
        if declaration.is_definition && !is_stub {
            score += DEFINITION;
        }
        if has_same_suffix {
            score += SAME_SUFFIX;
        }
        score
    }

    /// Finds the declarations in `area` that fit this symbol best.
    pub fn find(&self, area: &Area<'_>) -> Result<Matches> {
        Ok(Self::find_all(&[self], area)?.pop().unwrap_or_default())
    }

    /// Does what [`Self::find`] does for each of `symbols`, in one scan that parses no file twice.
    pub fn find_all(symbols: &[&Self], area: &Area<'_>) -> Result<Vec<Matches>> {
        if symbols.is_empty() {
            return Ok(Vec::new());
        }
        let searches: Vec<_> = symbols.iter().map(|symbol| Search::new(symbol)).collect();
        let may_declare_any = |path: &Path, text: &str| {
            // Every search must see every file, so this does not stop at the first that wants it.
            let mut is_wanted = false;
            for search in &searches {
                is_wanted |= search.look_at(path, text);
            }
            is_wanted
        };
        let names = searches.iter().map(|search| &search.finder);
        let minified = files_where(area, names, is_code, may_declare_any)?.minified;

        let mut parsed = BTreeSet::new();
        for search in &searches {
            let candidates = lock(&search.candidates);
            let ordinary = candidates
                .iter()
                .filter(|path| minified.binary_search(path).is_err());
            parsed.extend(ordinary.take(MAX_PARSED_FILES).cloned());
        }
        let parsed: Vec<_> = parsed.into_iter().collect();
        let scan = Scan {
            documents: Document::load_all(area, &parsed)?,
            parsed,
            minified,
        };
        searches
            .iter()
            .map(|search| search.conclude(&scan, area))
            .collect()
    }
}

/// The files that may declare any of the symbols in one call. The lists of paths are sorted.
struct Scan {
    /// The files that were chosen for parsing.
    parsed: Vec<PathBuf>,
    /// Those of `parsed` that could be read.
    documents: Vec<Arc<Document>>,
    /// The files that were not parsed because they are minified.
    minified: Vec<PathBuf>,
}

impl Scan {
    /// Whether a candidate file went unparsed only because there were too many.
    fn was_over_limit(&self, path: &PathBuf) -> bool {
        self.parsed.binary_search(path).is_err() && self.minified.binary_search(path).is_err()
    }
}

/// What a scan learns about one symbol. The walk's threads all add to it.
struct Search<'s> {
    symbol: &'s Symbol,
    finder: Finder<'s>,
    /// Whether the name occurs in any file that has a parser.
    is_used_in_code: AtomicBool,
    /// The files that may declare the symbol.
    candidates: Mutex<BTreeSet<PathBuf>>,
}

impl<'s> Search<'s> {
    fn new(symbol: &'s Symbol) -> Self {
        Self {
            symbol,
            finder: Finder::new(&symbol.name),
            is_used_in_code: false.into(),
            candidates: Mutex::default(),
        }
    }

    /// Records what the text of one file shows, and returns whether it may declare the symbol.
    fn look_at(&self, path: &Path, text: &str) -> bool {
        let mut uses = whole_words(&self.finder, text).peekable();
        if uses.peek().is_some() {
            self.is_used_in_code.store(true, Relaxed);
        }
        let is_named_here = |owner: &str| {
            text.contains(owner) || path.to_string_lossy().contains(owner) || owner == "crate"
        };
        let may_declare = Language::of(path)
            .is_some_and(|language| uses.any(|at| language.may_declare_after(&text[..at])))
            && self.symbol.owner().is_none_or(is_named_here);
        if may_declare {
            lock(&self.candidates).insert(path.into());
        }
        may_declare
    }

    /// Picks the best declarations, once every file has been looked at.
    fn conclude(&self, scan: &Scan, area: &Area<'_>) -> Result<Matches> {
        let candidates = std::mem::take(&mut *lock(&self.candidates));
        let mut incomplete = candidates.iter().any(|path| scan.was_over_limit(path));
        let documents = scan
            .documents
            .iter()
            .filter(|document| candidates.contains(document.path()));
        incomplete |= documents
            .clone()
            .any(|document| document.declarations.is_none());
        let spans = best(documents.flat_map(Document::declared), |span| {
            self.symbol.fit(&span.what, &span.document.name)
        });
        let matches = if spans.is_empty() && !incomplete {
            self.guess_in_other_files(area)?
        } else {
            Matches { spans, incomplete }
        };
        // A minified file is worth a note only if the symbol was found nowhere else.
        if matches.spans.is_empty() {
            for path in &scan.minified {
                if candidates.contains(path) {
                    area.leave_out(path, Gap::Minified);
                }
            }
        }
        Ok(matches)
    }

    /// Searches the files that are not in a known programming language for a heading, or for a line
    /// that looks like a declaration.
    fn guess_in_other_files(&self, area: &Area<'_>) -> Result<Matches> {
        let Symbol { name, owners, .. } = self.symbol;
        // If parsed code uses the name, it probably comes from a library. Prose about it, or a key
        // in some settings, is then not its declaration.
        let is_used_in_code = self.is_used_in_code.load(Relaxed);
        let wants_path = |path: &Path| !(is_code(path) || (is_used_in_code && is_prose(path)));
        let has_symbol = |_: &Path, text: &str| {
            whole_words(&self.finder, text).next().is_some()
                && owners.iter().all(|owner| text.contains(owner))
        };
        let paths = files_where(area, [&self.finder], wants_path, has_symbol)?.ordinary;
        let documents = Document::load_all(area, &paths[..paths.len().min(MAX_PARSED_FILES)])?;

        let mut guesses = Vec::new();
        for document in &documents {
            let is_prose = is_prose(document.name.as_ref());
            for at in whole_words(&self.finder, &document.text).take(MAX_MENTIONS) {
                if let Some((likeness, span)) = guess(document, at..at + name.len(), is_prose)
                    && (!is_used_in_code || likeness >= Likeness::Typed)
                {
                    guesses.push((likeness, span));
                }
            }
        }
        let guesses = best(guesses.into_iter(), |(likeness, _)| *likeness as u8 + 1);
        let mut spans: Vec<_> = guesses.into_iter().map(|(_, span)| span).collect();
        spans.dedup_by(|later, earlier| {
            later.overlaps(earlier) && later.what.line == earlier.what.line
        });
        Ok(Matches {
            spans,
            incomplete: paths.len() > MAX_PARSED_FILES,
        })
    }
}

/// Whether `path` is probably documentation. A file without an extension, such as README, counts.
fn is_prose(path: &Path) -> bool {
    match path.extension() {
        Some(extension) => {
            is_markdown(path)
                || ["txt", "rst", "html"]
                    .iter()
                    .any(|known| extension == *known)
        }
        None => true,
    }
}

/// Returns all the items that share the highest `rank`, unless that is 0.
fn best<T>(items: impl Iterator<Item = T>, rank: impl Fn(&T) -> u8) -> Vec<T> {
    let mut items: Vec<_> = items.filter(|item| rank(item) > 0).collect();
    let highest = items.iter().map(&rank).max();
    items.retain(|item| Some(rank(item)) == highest);
    items
}
