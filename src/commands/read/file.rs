//! `read`

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use encoding_rs::Encoding;

use super::{
    find::{self, Find},
    help,
};
use crate::{
    base::{
        error::{Code, Result, fail},
        json::{self, Selector},
        limits::MAX_FILE_BYTES,
        sync::lock,
        text,
        value::Value,
    },
    commands::{
        args::{Bytes, Options},
        notes::Notes,
        view_origins,
    },
    edit_text::encoding::Codec,
    workspace::{Files, PathKind, paths::Last},
};

const OPTIONS: [&str; 8] = ["path", "offset", "limit", "complete", "encoding", "json", "selector", "resolve"];
/// For all the files of one call, which are held in memory together.
const MAX_TOTAL_BYTES: usize = 4 * MAX_FILE_BYTES;
/// A window view of a larger file does not keep the rest of it.
const MAX_ORIGIN_BYTES: u64 = 8 << 20;

pub struct Read {
    paths: OneOrMany<String>,
    form: Form,
}

enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

enum Form {
    /// A lone string: a file or folder, or else a query.
    Bare,
    Find(Find),
    /// Text, an image or a folder, whichever is there.
    Whole(Bytes),
    Lines {
        offset: usize,
        limit: usize,
        complete: bool,
        as_view: bool,
        encoding: Option<&'static Encoding>,
    },
    Json {
        selectors: OneOrMany<Selector>,
        encoding: Option<&'static Encoding>,
    },
}

impl<T> OneOrMany<T> {
    fn values(&self, mut value: impl FnMut(&T) -> Result<Value>) -> Result<Value> {
        match self {
            Self::One(one) => value(one),
            Self::Many(many) => many.iter().map(value).collect::<Result<_>>().map(Value::List),
        }
    }

    fn take(options: &mut Options, name: &str, parse: impl Fn(String) -> Result<T>) -> Result<Self> {
        if matches!(options.peek(name), Some(Value::List(_))) {
            return options.texts(name)?.into_iter().flatten().map(parse).collect::<Result<_>>().map(Self::Many);
        }
        options.required_text(name).and_then(parse).map(Self::One)
    }
}

impl Read {
    pub fn parse(args: Vec<Value>) -> Result<Self> {
        // As in Node: read(path, "utf8").
        let positional = if matches!(args.get(1), Some(Value::Text(label)) if label.parse::<f64>().is_err()) {
            &["path", "encoding"][..]
        } else {
            &["path", "offset", "limit"]
        };
        let is_bare = matches!(&args[..], [Value::Text(_), rest @ ..] if rest.iter().all(Value::is_absent));
        let mut options = Options::new("read", args, positional)?;
        options.only(&[&OPTIONS[..], &find::OPTIONS].concat())?;
        let form = match Find::parse(&mut options)? {
            Some(find) => Form::Find(find),
            None if is_bare => Form::Bare,
            None => Form::parse(&mut options)?,
        };
        let paths = match &form {
            Form::Find(Find::Search { label, .. }) => OneOrMany::One(label.clone()),
            _ => OneOrMany::take(&mut options, "path", Ok)?,
        };
        Ok(Self { paths, form })
    }

    pub fn target(&self) -> String {
        match &self.paths {
            OneOrMany::One(path) => path.clone(),
            OneOrMany::Many(paths) => text::some_of(paths, 8),
        }
    }

    pub fn run(self, files: &Files, notes: &Notes) -> Result<Value> {
        let mut total = 0;
        let outcome = self.paths.values(|path| {
            files.deadline.check()?;
            let value = self.form.read(path, files, notes)?;
            let content = value.as_text().or_else(|| value.get("text").or(value.get("data"))?.as_text());
            content.inspect(|text| lock(&notes.cleaner).note_file(text));
            total += if let Value::Json(json) = &value { json.len() } else { content.map_or(0, str::len) };
            if total > MAX_TOTAL_BYTES {
                fail!(
                    TooLarge,
                    "the files up to {path} are over {} MiB together. Read fewer at once",
                    MAX_TOTAL_BYTES >> 20
                );
            }
            Ok(value)
        });
        let is_many = matches!(self.paths, OneOrMany::Many(_));
        outcome.map_err(|failure| {
            if is_many && failure.code != Code::TooLarge {
                failure.and(
                    "\nOne failure rejects the whole array. To keep the rest, use Promise.allSettled(paths.map(read))",
                )
            } else {
                failure
            }
        })
    }
}

impl Form {
    fn parse(options: &mut Options) -> Result<Self> {
        let bytes = options.encoding()?;
        let Bytes::Text(encoding) = bytes else {
            return options.only_with("encoding:\"base64\"", &["path"]).map(|()| Self::Whole(bytes));
        };
        let whole_json = matches!(options.peek("json"), Some(Value::Bool(_))) && options.flag("json")?;
        let selector = ["json", "selector"].into_iter().find(|name| options.has(name));
        if whole_json || selector.is_some() {
            let name = selector.unwrap_or("json");
            options.only_with(name, &["path", name, "encoding"])?;
            let selectors = if selector.is_some() {
                OneOrMany::take(options, name, |selector| Selector::parse(&selector))?
            } else {
                OneOrMany::One(Selector::parse(".")?)
            };
            return Ok(Self::Json { selectors, encoding });
        }
        let (offset, limit, complete, as_view) = (
            options.count("offset", 1)?,
            options.count("limit", 0)?,
            options.flag("complete")?,
            options.flag("resolve")?,
        );
        Ok(if offset.or(limit).is_some() || as_view {
            Self::Lines { offset: offset.unwrap_or(1), limit: limit.unwrap_or(usize::MAX), complete, as_view, encoding }
        } else {
            Self::Whole(bytes)
        })
    }

    fn read(&self, input: &str, files: &Files, notes: &Notes) -> Result<Value> {
        let path = match (self, input.strip_prefix("help://")) {
            (Self::Find(find), _) => return find.run(input, files, notes),
            (_, Some(page)) => return self.of_help(help::page(page)?),
            _ => files.resolve_for_reading(input)?,
        };
        match self {
            Self::Bare
                if find::may_be_query(input)
                    && files.kind(&path)? == PathKind::Missing
                    && files.resolve(input, Last::Keep)? == path =>
            {
                let mut answer = Find::query(input)?.run(input, files, notes)?;
                // It may have been a slip for a file's name after all.
                if let Value::View(fields) = &mut answer
                    && let Some((_, hint)) = fields.iter_mut().find(|(name, _)| name == "hint")
                    && let near @ [_, ..] = &files.near_paths(&path)[..]
                {
                    let near = text::did_you_mean(near);
                    *hint = format!("{} Otherwise, {}", near.trim_start(), hint.as_text().unwrap_or_default()).into();
                }
                Ok(answer)
            }
            Self::Bare if find::may_be_member(input) && files.kind(&path)? == PathKind::Missing => {
                Err(files.missing(&path).and(format!("\nFor a symbol, use read({{query:{input:?}}})")))
            }
            Self::Bare | Self::Find(_) => Self::Whole(Bytes::Text(None)).read(input, files, notes),
            Self::Whole(Bytes::Text(_)) if files.kind(&path)? == PathKind::Folder => files.list(&path).map(Value::list),
            Self::Whole(bytes) => whole(&path, *bytes, files),
            Self::Lines { offset, limit, complete, as_view, encoding } => {
                let window = files.window(&path, *offset, *limit, *encoding)?;
                if *complete && !window.is_whole_file {
                    fail!(
                        InvalidArgument,
                        "complete:true was asked for, but offset and limit leave out part of {input}. Drop them to read it whole"
                    );
                }
                if !as_view {
                    return Ok(window.text.into());
                }
                let file = (window.file_size <= MAX_ORIGIN_BYTES).then(|| files.text(&path, *encoding).ok()).flatten();
                Ok(view_origins::of_window(
                    &files.workspace.name(&path),
                    *offset,
                    &window,
                    file.as_deref(),
                    *encoding,
                    notes,
                ))
            }
            Self::Json { selectors, encoding } => {
                let text = decoded(&path, &files.bytes(&path)?, *encoding, files)?;
                let text = json::validate(&text).map_or_else(|_| json::without_comments(&text), Into::into);
                let document = json::validate(&text).map_err(|error| {
                    let advice = if text.lines().next().is_some_and(|first| json::validate(first).is_ok()) {
                        ". For JSON lines, read the text and JSON.parse each line"
                    } else {
                        ""
                    };
                    Code::InvalidJson.because(format!(
                        "{input} is not JSON: {}{advice}\n{}",
                        json::problem(&error, &text),
                        text::numbered(&text, error.line(), error.line(), 200)
                    ))
                })?;
                selectors.values(|selector| selector.select(document, input).map(Value::Json))
            }
        }
    }

    fn of_help(&self, page: &str) -> Result<Value> {
        match *self {
            Self::Bare | Self::Whole(Bytes::Text(None)) => Ok(page.into()),
            Self::Lines { offset, limit, complete: false, as_view: false, encoding: None } => {
                Ok(page[text::line_range(page, offset, offset.saturating_add(limit) - 1)].into())
            }
            _ => fail!(InvalidArgument, "read: help:// takes only offset and limit"),
        }
    }
}

fn decoded(path: &Path, bytes: &[u8], encoding: Option<&'static Encoding>, files: &Files) -> Result<String> {
    Codec::detect(bytes, encoding)
        .decode(bytes, &files.workspace.name(path))
        .inspect(|_| files.mark_as_read(path, bytes))
}

fn whole(path: &Path, wanted: Bytes, files: &Files) -> Result<Value> {
    let bytes = files.bytes(path)?;
    let base64 = || {
        files.mark_as_read(path, &bytes);
        STANDARD.encode(&bytes)
    };
    match (wanted, image_type(&bytes)) {
        (Bytes::Base64, _) => Ok(base64().into()),
        (Bytes::Text(None), Some(mime_type)) => Ok(Value::image(mime_type, base64())),
        (Bytes::Text(encoding), _) => decoded(path, &bytes, encoding, files).map(Into::into),
    }
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    use image::ImageFormat::{Gif, Jpeg, Png, WebP};
    // A text may well begin with "GIF89a", but has no NUL.
    image::guess_format(bytes)
        .ok()
        .filter(|format| matches!(format, Png | Jpeg | Gif | WebP) && (bytes.contains(&0) || !bytes[0].is_ascii()))
        .map(|format| format.to_mime_type())
}
