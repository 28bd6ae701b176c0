//! The forms that read one path, or each of an array of them.

use crate::{
    base::{
        error::{Code, Result, fail},
        limits::MAX_FILE_BYTES,
        sync::lock,
        text,
        value::Value,
    },
    commands::{call::Call, notes::Notes, options::Options},
    workspace::Files,
};

/// For all the files of one call, which are held in memory together.
const MAX_TOTAL_BYTES: usize = 4 * MAX_FILE_BYTES;
const ADVICE: &str = "\nOne failure rejects the whole array. To keep the rest, use Promise.allSettled(paths.map(read))";

pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    pub fn take(options: &mut Options, name: &str, parse: impl Fn(String) -> Result<T>) -> Result<Self> {
        if !matches!(options.peek(name), Some(Value::List(_))) {
            return Ok(Self::One(parse(options.required_text(name)?)?));
        }
        let texts = options.texts(name)?.unwrap_or_default();
        Ok(Self::Many(texts.into_iter().map(parse).collect::<Result<_>>()?))
    }

    pub fn values(&self, mut value: impl FnMut(&T) -> Result<Value>) -> Result<Value> {
        match self {
            Self::One(one) => value(one),
            Self::Many(many) => Ok(Value::List(many.iter().map(value).collect::<Result<_>>()?)),
        }
    }
}

/// Takes `path` from the options. `read` is given each as the program spelled it.
pub fn each_path(
    options: &mut Options,
    read: impl Fn(&str, &Files, &Notes) -> Result<Value> + Send + 'static,
) -> Result<Call> {
    let paths = OneOrMany::take(options, "path", Ok)?;
    let (target, advice) = match &paths {
        OneOrMany::One(path) => (path.clone(), ""),
        OneOrMany::Many(paths) => (text::some_of(paths, 8), ADVICE),
    };
    Ok(Call::reading(target, move |files, notes| {
        let mut total = 0;
        let values = paths.values(|path| {
            files.deadline.check()?;
            let value = read(path, files, notes)?;
            total += note_content(&value, notes);
            if total > MAX_TOTAL_BYTES {
                let limit = MAX_TOTAL_BYTES >> 20;
                fail!(TooLarge, "the files up to {path} are over {limit} MiB together. Read fewer at once");
            }
            Ok(value)
        });
        values.map_err(|failure| if failure.code == Code::TooLarge { failure } else { failure.and(advice) })
    }))
}

/// Returns its size.
fn note_content(value: &Value, notes: &Notes) -> usize {
    let content = value.get("text").or(value.get("data")).unwrap_or(value);
    match content {
        Value::Text(text) => {
            lock(&notes.cleaner).note_file(text);
            text.len()
        }
        Value::Json(json) => json.len(),
        _ => 0,
    }
}
