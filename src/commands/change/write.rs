//! `write`

use std::path::PathBuf;

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use encoding_rs::Encoding;

use super::receipt;
use crate::{
    base::{error::Result, text, value::Value},
    commands::{
        call::Call,
        form::{self, Form, Trigger},
        notes::Notes,
        options::{Bytes, Options, refuse_clipped},
    },
    edit_text::encoding::Codec,
    workspace::{Files, LoadedFile},
};

const FORM: Form = Form {
    name: "write",
    trigger: Trigger::Otherwise,
    options: &["path", "content", "append", "replace", "encoding", "allowReadArtifacts"],
    parse: Write::parse,
    listing: None,
};

struct Write {
    content: Content,
    append: bool,
    replace: bool,
}

enum Content {
    Text(String, Option<&'static Encoding>),
    Raw(Vec<u8>),
}

/// A file's new bytes, and its text before and after where it has any.
struct Written {
    bytes: Vec<u8>,
    texts: Option<(Option<String>, String)>,
}

pub fn parse(args: Vec<Value>) -> Result<Call> {
    let positional: &[_] = match args.get(2) {
        // As in Node: write(path, text, "utf8").
        Some(Value::Text(_)) => &["path", "content", "encoding"],
        _ => &["path", "content"],
    };
    form::choose(&[FORM], Options::new("write", args, positional)?)
}

impl Write {
    fn parse(options: &mut Options) -> Result<Call> {
        let (path, mut content) = (options.required_text("path")?, options.required_text("content")?);
        if !options.flag("allowReadArtifacts")? {
            refuse_clipped("write: content", &content)?;
        }
        let content = match options.encoding()? {
            Bytes::Text(encoding) => Content::Text(content, encoding),
            Bytes::Base64 => {
                content.retain(|c| !c.is_ascii_whitespace());
                Content::Raw(
                    STANDARD_PAD_INDIFFERENT
                        .decode(content)
                        .map_err(|error| options.invalid(format!("content is not base64: {error}")))?,
                )
            }
        };
        let (append, replace) = (options.flag("append")?, options.flag("replace")?);
        if append && replace {
            return Err(options.invalid("append and replace cannot both be true"));
        }
        let write = Self { content, append, replace };
        Ok(Call::changing_file(path, |path, files, notes| write.run(path, files, notes)))
    }

    fn run(self, path: PathBuf, files: &Files, notes: &Notes) -> Result<String> {
        let name = files.workspace.name(&path);
        let (summary, texts) = files.change(std::slice::from_ref(&path), |before| {
            let old = before[0].as_deref();
            let Written { bytes, texts } = self.content.over(old.map(|old| &old.bytes[..]), self.append, &name)?;
            let size = texts.as_ref().map_or_else(
                || text::count(bytes.len(), "byte"),
                |(_, after)| text::count(text::line_count(after), "line"),
            );
            let summary = match old {
                None => format!("created {name} ({size})"),
                Some(old) if *old.bytes == bytes => format!("{name} is unchanged"),
                Some(_) if self.append => format!("appended to {name} (now {size})"),
                Some(old) => {
                    files.check_overwrite(&path, old, self.replace)?;
                    format!("wrote {name} ({size})")
                }
            };
            Ok((vec![LoadedFile::replacing(&before[0], bytes)?], (summary, texts)))
        })?;
        let warning = texts.map(|(before, after)| receipt::check(&name, before.as_deref(), &after, notes));
        Ok(summary + &warning.unwrap_or_default())
    }
}

impl Content {
    fn over(self, old: Option<&[u8]>, append: bool, name: &str) -> Result<Written> {
        let (text, label) = match self {
            Self::Raw(bytes) => {
                return Ok(Written {
                    bytes: [old.filter(|_| append).unwrap_or_default(), &bytes].concat(),
                    texts: None,
                });
            }
            Self::Text(text, label) => (text, label),
        };
        let (codec, before) = match old.filter(|old| !old.is_empty()).map(|old| (Codec::detect(old, label), old)) {
            None => (Codec::fresh(label), None),
            Some((codec, old)) if append => (codec, Some(codec.decode_reversibly(old, name)?)),
            Some((codec, _)) if label.is_some_and(|label| label != codec.encoding) => (Codec::fresh(label), None),
            // Most UTF-8 of even length also decodes as UTF-16, and would then be left without a BOM.
            Some((codec, old)) if codec.is_unmarked_utf16() && !old.contains(&0) => (Codec::fresh(label), None),
            Some((codec, old)) => match codec.decode(old, name) {
                Ok(before) => (codec, Some(before)),
                // Binary has no encoding to keep. Text in an unknown one would be converted unasked.
                Err(_) if label.is_some() || old.contains(&0) => (Codec::fresh(label), None),
                Err(failure) => return Err(failure.and(". To replace it with UTF-8, pass {encoding:\"utf-8\"}")),
            },
        };
        let after =
            format!("{}{}", before.as_deref().filter(|_| append).unwrap_or_default(), codec.without_second_bom(&text));
        Ok(Written { bytes: codec.encode(&after)?, texts: Some((before, after)) })
    }
}
