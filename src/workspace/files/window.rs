//! Some lines of a file of any size, in constant memory.

use std::{io::Read, path::Path};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use sha2::{Digest, Sha256};

use super::program_files::Files;
use crate::{
    base::{
        error::{Failure, Result, fail},
        limits::MAX_FILE_BYTES,
    },
    edit_text::encoding::Codec,
    workspace::disk::hash::Hash,
};

/// Even, so that no UTF-16 unit lies across two chunks.
const CHUNK: u64 = 256 * 1024;

pub struct Window {
    pub text: String,
    pub is_whole_file: bool,
    pub file_size: u64,
}

/// The offset just past each line end in `chunk`.
fn line_ends(chunk: &[u8], encoding: &'static Encoding) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'\n', chunk).filter_map(move |at| match encoding {
        wide if wide == UTF_16LE => (at % 2 == 0 && chunk.get(at + 1) == Some(&0)).then_some(at + 2),
        wide if wide == UTF_16BE => (at % 2 == 1 && chunk[at - 1] == 0).then_some(at + 1),
        _ => Some(at + 1),
    })
}

impl Files {
    /// `limit` lines from line `offset`, which counts from 1.
    pub fn window(&self, path: &Path, offset: usize, limit: usize, label: Option<&'static Encoding>) -> Result<Window> {
        let name = self.workspace.name(path);
        let (mut input, size) = self.open(path)?;
        // A file that could be overwritten is hashed to its end, to tell later whether it has changed.
        let mut hasher = (size <= MAX_FILE_BYTES as u64).then(Sha256::new);
        let (mut to_skip, mut to_take) = (offset - 1, limit);
        let (mut codec, mut chunk, mut taken, mut left_out) = (None, Vec::new(), Vec::new(), false);
        let mut skipped_bytes = 0;
        loop {
            chunk.clear();
            input
                .by_ref()
                .take(CHUNK)
                .read_to_end(&mut chunk)
                .map_err(|error| Failure::io(format!("read {name}"), error))?;
            if let Some(hasher) = &mut hasher {
                hasher.update(&chunk);
            }
            let bom = if codec.is_none() { codec.insert(Codec::detect(&chunk, label)).bom().len() } else { 0 };
            let (body, encoding) = (&chunk[bom..], codec.as_ref().map_or(encoding_rs::UTF_8, |codec| codec.encoding));
            let mut ends = line_ends(body, encoding);
            let mut pass = |lines: &mut usize, from: usize| {
                let mut passed = from;
                while *lines > 0 {
                    let Some(end) = ends.next() else { return body.len() };
                    (passed, *lines) = (end, *lines - 1);
                }
                passed
            };
            let start = pass(&mut to_skip, 0);
            let end = pass(&mut to_take, start);
            taken.extend_from_slice(&body[start..end]);
            skipped_bytes += bom + start;
            left_out |= end - start < body.len();
            if taken.len() > MAX_FILE_BYTES {
                fail!(
                    TooLarge,
                    "those lines of {name} are over the limit of {} MiB. Pass a smaller limit, or use bash",
                    MAX_FILE_BYTES >> 20
                );
            }
            if chunk.len() < CHUNK as usize || (to_skip == 0 && to_take == 0 && left_out && hasher.is_none()) {
                break;
            }
            self.deadline.check()?;
        }
        let text = codec.unwrap_or(Codec::UTF_8).decode_part(&taken, skipped_bytes, size, &name)?;
        if let Some(hasher) = hasher {
            self.note_read(path, Hash(hasher.finalize().into()));
        }
        Ok(Window { text, is_whole_file: !left_out, file_size: size })
    }
}
