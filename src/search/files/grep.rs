//! `glob` and `grep`.

use std::{collections::BTreeMap, io, sync::Mutex};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::{
    area::Area,
    content::{Content, Visited, legacy_tolerant},
};
use crate::base::{
    deadline::Deadline,
    error::{Code, Failure, Result, fail},
    limits::{MAX_ENTRIES, MAX_FILE_BYTES},
    sync::lock,
    text,
};

/// A longer text is searched in parts, so that the deadline can end it.
const UNINTERRUPTED_BYTES: usize = 1 << 20;

pub fn glob(area: &Area<'_>) -> Result<Vec<String>> {
    let names = Mutex::new(Vec::new());
    area.visit(|| {
        |file: Visited<'_>| {
            let (name, mut names) = (file.name(), lock(&names));
            names.push(name);
            if names.len() > MAX_ENTRIES {
                fail!(TooLarge, "more than {MAX_ENTRIES} files match. Narrow the glob, or pass path");
            }
            Ok(())
        }
    })?;
    let mut names = std::mem::take(&mut *lock(&names));
    names.sort_unstable();
    Ok(names)
}

pub struct Grep {
    matcher: RegexMatcher,
    pub context: Option<usize>,
    pub limit: Option<usize>,
}

/// One file's hits.
#[derive(Default)]
pub struct Hits {
    pub numbers: Vec<usize>,
    /// The hits' lines and their context, by number.
    pub lines: BTreeMap<usize, String>,
    bytes: usize,
}

#[derive(Default)]
struct Found {
    files: BTreeMap<String, Hits>,
    count: usize,
    bytes: usize,
}

impl Grep {
    pub fn new(pattern: &str, literal: bool, ignore_case: bool) -> Result<Self> {
        let mut builder = RegexMatcherBuilder::new();
        builder
            .fixed_strings(literal)
            .case_insensitive(ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'));
        let matcher = builder.build(pattern).map_err(invalid_pattern)?;
        Ok(Self { matcher, context: None, limit: None })
    }

    /// The hits by file, and whether the limit left any out.
    pub fn run(&self, area: &Area<'_>) -> Result<(BTreeMap<String, Hits>, bool)> {
        // One more than can be returned shows that there are more.
        let enough = self.limit.unwrap_or(usize::MAX).min(MAX_ENTRIES) + 1;
        let (found, context) = (Mutex::new(Found::default()), self.context.unwrap_or(0));
        area.visit(|| {
            let mut builder = SearcherBuilder::new();
            builder.before_context(context).after_context(context).heap_limit(Some(3 * MAX_FILE_BYTES));
            let (mut searcher, matcher, mut buffer, found) =
                (builder.build(), self.matcher.clone(), Vec::new(), &found);
            move |file: Visited<'_>| {
                let mut sink = Collector { hits: Hits::default(), enough, context, deadline: &area.files.deadline };
                let searched = match file.content(&mut buffer)? {
                    Content::Text(text) if text.len() > UNINTERRUPTED_BYTES => {
                        searcher.search_reader(&matcher, Interruptible(text.as_bytes(), sink.deadline), &mut sink)
                    }
                    Content::Text(text) => searcher.search_slice(&matcher, text.as_bytes(), &mut sink),
                    Content::Stream(input) => {
                        searcher.search_reader(&matcher, Interruptible(input, sink.deadline), &mut sink)
                    }
                    Content::None => Ok(()),
                };
                area.files.deadline.check()?;
                searched.map_err(|error| {
                    Code::TooLarge.because(format!(
                        "{} cannot be searched ({error}). Leave it out with a glob such as \"!name\"",
                        file.name()
                    ))
                })?;
                if sink.hits.numbers.is_empty() {
                    Ok(())
                } else {
                    lock(found).add(
                        file.name(),
                        sink.hits,
                        enough,
                        self.limit.is_some_and(|limit| limit <= MAX_ENTRIES),
                    )
                }
            }
        })?;
        let Found { mut files, count, .. } = std::mem::take(&mut *lock(&found));
        let surplus = count.saturating_sub(enough - 1);
        if let Some(mut last) = files.last_entry() {
            let numbers = &mut last.get_mut().numbers;
            numbers.truncate(numbers.len() - surplus);
        }
        Ok((files, surplus > 0))
    }
}

fn invalid_pattern(error: grep_regex::Error) -> Failure {
    let advice = if matches!(error.kind(), grep_regex::ErrorKind::NotAllowed(_)) {
        "grep matches within one line: search for one of the lines, with context"
    } else {
        "It is a Rust regex, without look-around or back-references. To search for plain text, pass literal:true"
    };
    let error = error.to_string();
    let reason = error.rsplit("error: ").next().unwrap_or(&error);
    Code::InvalidArgument.because(format!("grep: the pattern is not valid: {reason}. {advice}"))
}

impl Found {
    /// With a limit, files are dropped from the end of the order once those before them suffice.
    fn add(&mut self, name: String, hits: Hits, enough: usize, has_limit: bool) -> Result<()> {
        (self.count, self.bytes) = (self.count + hits.numbers.len(), self.bytes + hits.bytes);
        self.files.insert(name, hits);
        while let Some(last) = self.files.last_entry().filter(|last| self.count - last.get().numbers.len() >= enough) {
            let dropped = last.remove();
            (self.count, self.bytes) = (self.count - dropped.numbers.len(), self.bytes - dropped.bytes);
        }
        if (!has_limit && self.count > MAX_ENTRIES) || self.bytes > MAX_FILE_BYTES {
            fail!(
                TooLarge,
                "there are more than {MAX_ENTRIES} hits, or {} MiB of them. Narrow the pattern, or pass path, glob or limit",
                MAX_FILE_BYTES >> 20
            );
        }
        Ok(())
    }
}

struct Collector<'s> {
    hits: Hits,
    enough: usize,
    context: usize,
    deadline: &'s Deadline,
}

impl Collector<'_> {
    fn keep(&mut self, number: Option<u64>, line: &[u8], copies: usize) -> io::Result<bool> {
        self.hits.bytes = self.hits.bytes.saturating_add((line.len() + 32).saturating_mul(copies));
        self.hits.lines.insert(number.unwrap_or(0) as usize, text::without_line_ending(&legacy_tolerant(line)).into());
        Ok(self.hits.numbers.len() < self.enough.saturating_add(self.context) && self.hits.bytes <= MAX_FILE_BYTES)
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, hit: &SinkMatch<'_>) -> io::Result<bool> {
        self.hits.numbers.push(hit.line_number().unwrap_or(0) as usize);
        // A hit is repeated in the context of each hit near it.
        let near = self.hits.numbers.len()
            - self.hits.numbers.partition_point(|number| {
                number.saturating_add(self.context) < hit.line_number().unwrap_or(0) as usize
            });
        self.keep(hit.line_number(), hit.bytes(), 2 * near - 1)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        self.keep(line.line_number(), line.bytes(), 1)
    }
}

/// Ends a long stream at the deadline.
struct Interruptible<'s, R>(R, &'s Deadline);

impl<R: io::Read> io::Read for Interruptible<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_due() { Ok(0) } else { self.0.read(buffer) }
    }
}
