//! A value as a compact literal: no quotes on plain keys, no escapes in multi-line strings.

use std::borrow::Cow;

use super::clip::Piece;
use crate::base::{
    control_codes::OutputCleaner,
    value::{Value, number_text, quoted},
};

/// Shows values of one shape, such as search hits, and gives `None` for any other. Going by the shape keeps
/// them compact after a program's `filter` or `slice`.
pub type Listing = fn(&Value) -> Option<Piece>;

pub struct Layout<'a> {
    pub cleaner: &'a OutputCleaner,
    pub listings: &'a [Listing],
}

impl Layout<'_> {
    /// At the top, a string stands as it is.
    pub fn of(&self, value: &Value) -> Piece {
        match value {
            Value::Text(text) => Piece::text(self.cleaner.clean(text)),
            Value::Json(json) if json.starts_with('"') => Piece::text(json.as_str()),
            other => self.listing(other).unwrap_or_else(|| self.nested(other)),
        }
    }

    fn listing(&self, value: &Value) -> Option<Piece> {
        self.listings.iter().find_map(|listing| listing(value))
    }

    fn nested(&self, value: &Value) -> Piece {
        if let Some(listing) = self.listing(value) {
            return listing.framed("`", "`");
        }
        match value {
            Value::Text(text) => string(&self.cleaner.clean(text)),
            Value::List(items) => Piece::group("[", ",", "]", "item", items.iter().map(|item| self.nested(item))),
            Value::Record(fields) | Value::View(fields) => {
                let present = fields.iter().filter(|(_, value)| !matches!(value, Value::Undefined));
                let parts = present.map(|(name, value)| self.nested(value).framed(format!("{}:", key(name)), ""));
                let record = Piece::group("{", ",", "}", "field", parts);
                let is_rejection = value.get("status").and_then(Value::as_text) == Some("rejected");
                if is_rejection || value.exactly(["name", "message"]).is_some() { record.into_error() } else { record }
            }
            Value::Undefined => Piece::text("undefined"),
            Value::Number(number) => Piece::text(number_text(*number)),
            Value::Regex(label) | Value::Opaque(label) => Piece::text(label),
            Value::Null | Value::Bool(_) | Value::Json(_) | Value::Printed(_) => Piece::text(value.to_json()),
        }
    }
}

fn string(text: &str) -> Piece {
    if text.trim_end_matches(['\r', '\n']).contains('\n') {
        Piece::text(text).framed("`", "`")
    } else {
        Piece::text(quoted(text))
    }
}

fn key(name: &str) -> Cow<'_, str> {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'));
    if is_plain { name.into() } else { quoted(name).into() }
}
