//! `read(path)` returns a whole file as text, as base64 or as an image, or the names in a folder.

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{each::each_path, help};
use crate::{
    base::{error::Result, value::Value},
    commands::{
        call::Call,
        form::{Form, Trigger},
        options::{ContentFormat, Options},
    },
    edit_text::encoding,
    workspace::{Files, PathKind},
};

/// The form that is used when no other form's trigger matches.
pub const FORM: Form = Form {
    name: "a path",
    trigger: Trigger::Otherwise,
    // `offset` and `limit` select another form, and so never get here. They are listed so that the
    // error for an unknown option offers them.
    options: &["path", "encoding", "complete", "resolve", "offset", "limit"],
    parse,
    listing: None,
};

fn parse(options: &mut Options) -> Result<Call> {
    let wanted = options.encoding()?;
    if let ContentFormat::Base64 = wanted {
        options.only_with("encoding:\"base64\"", &["path"])?;
    }
    // These are accepted but change nothing. A whole file is always complete, and `resolve:true`
    // would have selected another form.
    options.flag("complete")?;
    options.flag("resolve")?;
    each_path(options, move |input, files, _| {
        match (help::page(input)?, wanted) {
            (Some(page), ContentFormat::Text(None)) => Ok(page.into()),
            (Some(_), _) => Err(help::wrong_options()),
            (None, _) => read(&files.resolve_for_reading(input)?, wanted, files),
        }
    })
}

/// Reads the file or folder at the real path `path`. A file is marked as read.
///
/// If no encoding is `wanted` in particular, a picture is returned as an image rather than as text.
pub fn read(path: &Path, wanted: ContentFormat, files: &Files) -> Result<Value> {
    let bytes = match (files.kind(path)?, wanted) {
        (PathKind::Folder, ContentFormat::Text(_)) => return Ok(Value::list(files.list(path)?)),
        (PathKind::File, _) => files.bytes_of_file(path)?,
        // This fails, and says what is there instead.
        _ => files.bytes(path)?,
    };
    let value = match (wanted, image_type(&bytes)) {
        (ContentFormat::Base64, _) => STANDARD.encode(&bytes).into(),
        (ContentFormat::Text(None), Some(mime_type)) => {
            Value::image(mime_type, STANDARD.encode(&bytes))
        }
        (ContentFormat::Text(encoding), _) => {
            encoding::decode(&bytes, encoding, &files.workspace.name(path))?.into()
        }
    };
    files.mark_as_read(path, &bytes);
    Ok(value)
}

/// Returns the MIME type of `bytes` if they are a PNG, JPEG, GIF or WebP image.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    use image::ImageFormat::{Gif, Jpeg, Png, WebP};
    let format = image::guess_format(bytes).ok()?;
    if !matches!(format, Png | Jpeg | Gif | WebP) {
        return None;
    }
    // Some signatures are plain ASCII, so a text file may begin with one, such as "GIF89a". Unlike
    // an image, text has no NUL bytes.
    if bytes[0].is_ascii() && !bytes.contains(&0) {
        return None;
    }
    Some(format.to_mime_type())
}
