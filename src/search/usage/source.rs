//! Parses a file that holds a name, and keeps what `refactor/` needs to know about it.
//!
//! The syntax tree itself is not held, because trees are large and many files may hold the name.

use std::{
    collections::HashSet,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    hyphens,
    markup::{self, Part},
    mention::{Mention, Role},
    reader::Reader,
};
use crate::{
    base::{
        deadline::Deadline,
        error::Result,
        text::{self, is_name_char},
    },
    search::{
        files::content::searchable,
        query::document::is_minified,
        syntax::{
            declarations::Declaration,
            language::{Language, tree_bytes},
            trees::Parsed,
        },
    },
    workspace::Files,
};

/// The names that a scan looks for.
#[derive(Clone)]
pub struct Words {
    /// The name whose occurrences are wanted.
    pub old: String,
    /// The name that a rename is to give it. This is looked for too, in case it is taken.
    pub new: Option<String>,
}

/// A file, with its declarations and its mentions of the [`Words`]. Ranges are bytes of `text`.
pub struct Source {
    pub path: PathBuf,
    /// The name under which results show the file.
    pub name: String,
    /// The decoded text without a BOM. If the file's lines end in CR alone, they end in LF here.
    pub text: Arc<str>,
    /// The language in which the file was parsed, or `None` if it was not.
    pub language: Option<&'static Language>,
    pub declarations: Vec<Declaration>,
    /// For each declaration, the names of the types from which it derives.
    pub bases: Vec<Vec<Range<usize>>>,
    /// The file's import statements.
    pub imports: Vec<Range<usize>>,
    /// The mentions of the old name, in order.
    pub mentions: Vec<Mention>,
    /// The mentions of the new name, in order.
    pub mentions_of_new: Vec<Mention>,
    /// The roles of the mentions of the old name that a pattern takes from a value.
    destructured: HashSet<Role>,
    /// The indexes of the mentions of the old name that are declarations.
    declaring: Vec<usize>,
    line_starts: Vec<usize>,
}

/// Returns the offsets at which `word` stands in `text` as a whole word.
///
/// A word counts after `$`, which may be a sigil or part of a longer name, as only the grammar can
/// tell. It also counts after `\n` or `\t` in a string, though those end in a letter.
pub fn word_offsets(word: &str, text: &str) -> Vec<usize> {
    let is_whole = |at: &usize| {
        let before = &text[..*at];
        let after = &text[at + word.len()..];
        let continues_name =
            before.ends_with(|c| is_name_char(c) && c != '$') && word.starts_with(is_name_char);
        let follows_escape = before.ends_with("\\n") || before.ends_with("\\t");
        (!continues_name || follows_escape) && !after.starts_with(is_name_char)
    };
    memchr::memmem::find_iter(text.as_bytes(), word)
        .filter(is_whole)
        .collect()
}

/// Like [`word_offsets`] for the `text` of the file `path`, in whose language a `$` may end a name.
pub fn offsets_in_file(word: &str, path: &Path, text: &str) -> Vec<usize> {
    let mut offsets = word_offsets(word, text);
    if Language::of(path).is_some_and(|language| language.name_rules.ends_at_dollar) {
        // A zero may stand before the width in a format, as in `{:0width$}`.
        let starts_name = |at: &usize| {
            let before = text[..*at].strip_suffix('0').unwrap_or(&text[..*at]);
            !before.ends_with(|c| is_name_char(c) && c != '$')
        };
        let needle = format!("{word}$");
        offsets.extend(memchr::memmem::find_iter(text.as_bytes(), &needle).filter(starts_name));
        offsets.sort_unstable();
    }
    offsets
}

/// Returns a file's text as searches and language servers see it, or `None` if it is binary.
pub fn text_of(path: &Path, files: &Files) -> Result<Option<Arc<str>>> {
    let bytes = files.bytes(path)?;
    let Ok(text) = searchable(path, &bytes) else {
        return Ok(None);
    };
    Ok(Some(text::with_lf_endings(&text).into()))
}

/// Returns the mentions of `word` in any of its spellings, in order. `reader` has the file `path`.
fn mentions_of(
    word: &str,
    path: &Path,
    reader: &Reader<'_>,
    deadline: &Deadline,
) -> Result<Vec<Mention>> {
    let places = hyphens::places(word, path, reader.text).into_iter();
    let mut mentions: Vec<_> = places
        .filter_map(|it| reader.hyphenated_mention(it))
        .collect();
    let offsets = offsets_in_file(word, path, reader.text);
    mentions.extend(reader.mentions(word, &offsets, deadline)?);
    mentions.sort_by_key(|mention| mention.at);
    // A tag such as `<card>` is found in both ways, and only the first knows that it is code.
    mentions.dedup_by_key(|mention| mention.at);
    Ok(mentions)
}

impl Source {
    /// Makes a source without parsing it, in which every occurrence of `word` has the same `role`.
    fn unparsed(path: &Path, text: Arc<str>, word: &str, role: &Role, files: &Files) -> Self {
        let mention = |at| Mention {
            at,
            role: role.clone(),
            is_shorthand: false,
            is_destructured: false,
            is_called: None,
            holder: None,
            subject: None,
        };
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        Self {
            path: path.into(),
            name: files.workspace.name(path),
            language: None,
            declarations: Vec::new(),
            bases: Vec::new(),
            imports: Vec::new(),
            mentions: offsets_in_file(word, path, &text)
                .into_iter()
                .map(mention)
                .collect(),
            mentions_of_new: Vec::new(),
            destructured: HashSet::new(),
            declaring: Vec::new(),
            line_starts: [0].into_iter().chain(line_ends).collect(),
            text,
        }
    }

    /// Finds the mentions of `words` in `text`, which is the content of `path`.
    ///
    /// In a file that is minified or has no parser, they are all [`Role::Prose`]. If the parser
    /// gives up, they are all [`Role::Unparsed`].
    pub fn parse(path: &Path, text: Arc<str>, words: &Words, files: &Files) -> Result<Self> {
        let language = match Language::of(path) {
            Some(language) if !is_minified(&text) => language,
            _ => return Ok(Self::unparsed(path, text, &words.old, &Role::Prose, files)),
        };
        let mut source = Self::unparsed(path, text, &words.old, &Role::Unparsed, files);
        files
            .lease
            .lending(tree_bytes(&source.text), &files.deadline, || {
                source.read_syntax(language, words, &files.deadline)
            })??;
        files.deadline.check()?;
        Ok(source)
    }

    /// Parses the text and fills in what the tree shows. If parsing fails, nothing changes.
    fn read_syntax(
        &mut self,
        language: &'static Language,
        words: &Words,
        deadline: &Deadline,
    ) -> Result<()> {
        let text = &*self.text;
        let Some(parsed) = Parsed::of(&self.path, &self.text, deadline) else {
            return Ok(());
        };
        let Some(declarations) = parsed.declarations(deadline) else {
            return Ok(());
        };
        let reader = Reader {
            text,
            code: &(language.code_in)(text),
            tree: &parsed.tree,
            language,
            declarations,
        };
        self.mentions = mentions_of(&words.old, &self.path, &reader, deadline)?;
        if let Some(new) = &words.new {
            self.mentions_of_new = mentions_of(new, &self.path, &reader, deadline)?;
        }
        for (index, mention) in self.mentions.iter().enumerate() {
            if mention.is_destructured {
                self.destructured.insert(mention.role.clone());
            }
            if matches!(mention.role, Role::Declaration(_)) {
                self.declaring.push(index);
            }
        }
        self.bases = declarations
            .iter()
            .map(|declaration| reader.bases(declaration))
            .collect();
        self.imports = reader.imports();
        self.language = Some(language);
        self.declarations = declarations.to_vec();
        Ok(())
    }

    /// Returns the number of the line that holds the byte at offset `at`, counting from 1.
    pub fn line_at(&self, at: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= at)
    }

    /// Returns the bytes of the line that holds offset `at`, without its line ending.
    pub fn line_around(&self, at: usize) -> Range<usize> {
        let start = self.line_starts[self.line_at(at) - 1];
        start..start + self.text[start..].lines().next().unwrap_or_default().len()
    }

    /// Returns the declarations around offset `at`, innermost first.
    pub fn enclosing(&self, at: usize) -> impl Iterator<Item = &Declaration> {
        self.declarations
            .iter()
            .rev()
            .filter(move |declaration| declaration.bytes.contains(&at))
    }

    /// Whether offset `at` lies inside an import statement.
    pub fn is_in_import(&self, at: usize) -> bool {
        self.imports.iter().any(|import| import.contains(&at))
    }

    /// Returns the text of each import statement.
    pub fn import_statements(&self) -> impl Iterator<Item = &str> {
        self.imports.iter().map(|bytes| &self.text[bytes.clone()])
    }

    /// Whether the file was parsed as a language of this [`Language::family`].
    pub fn is_of(&self, family: &str) -> bool {
        self.language
            .is_some_and(|language| language.family == family)
    }

    /// Whether the language server of `family` can read the file.
    pub fn is_served_by(&self, family: &str) -> bool {
        self.language
            .is_some_and(|language| language.family == family && !language.id.is_empty())
    }

    /// Whether the file is a Vue or Svelte component.
    pub fn is_component(&self) -> bool {
        self.language.is_some_and(|language| language.id.is_empty())
    }

    /// Whether `mention` has the name `word` in the hyphenated spelling of a Vue template.
    pub fn hyphenates(&self, mention: &Mention, word: &str) -> bool {
        !self.text[mention.at..].starts_with(word)
    }

    /// If the `word` with these bytes is both an attribute and a variable in a component's markup,
    /// returns the edit that writes it out with this `key` and `value`.
    pub fn write_out_attribute(
        &self,
        word: Range<usize>,
        key: &str,
        value: &str,
    ) -> Option<(Range<usize>, String)> {
        if markup::part_of(word.clone(), &self.text) != Part::AttributeShorthand {
            return None;
        }
        if self.name.ends_with(".vue") {
            return Some((word, format!("{key}=\"{value}\"")));
        }
        let braces = usize::from(self.text[..word.start].ends_with('{'));
        let bytes = word.start - braces..word.end + braces;
        Some((bytes, format!("{key}={{{value}}}")))
    }

    /// Returns the position of offset `at` as `path:line`, for a message.
    pub fn place_of(&self, at: usize) -> String {
        format!("{}:{}", text::printable(&self.name), self.line_at(at))
    }

    /// Returns the mentions of the old name that are declarations.
    pub fn declaring_mentions(&self) -> impl Iterator<Item = &Mention> {
        self.declaring.iter().map(|index| &self.mentions[*index])
    }

    /// Whether `mention` uses a variable that `const {name} = value` has bound. That variable keeps
    /// its name even if the key is renamed.
    pub fn is_destructured_variable(&self, mention: &Mention) -> bool {
        let variable = match &mention.role {
            _ if mention.is_destructured => return false,
            Role::Member(owner) if owner == "exports" => &Role::Bound,
            role @ (Role::Local(_) | Role::Bound) => role,
            _ => return false,
        };
        self.destructured.contains(variable)
    }

    /// Returns the declaration whose name `mention` is, if it is one.
    pub fn declared_by(&self, mention: &Mention) -> Option<&Declaration> {
        let Role::Declaration(index) = mention.role else {
            return None;
        };
        self.declarations.get(index)
    }
}
