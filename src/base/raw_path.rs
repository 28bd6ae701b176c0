//! Paths in messages between processes. Serde's own form for a path refuses one that is not UTF-8.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<S: Serializer>(path: &Path, output: S) -> std::result::Result<S::Ok, S::Error> {
    path.as_os_str().serialize(output)
}

pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<PathBuf, D::Error> {
    OsString::deserialize(input).map(PathBuf::from)
}
