//! What stands for a file's content.

use std::{
    fmt,
    io::{self, Read},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Passes exactly `size` bytes of `input` to `take`, a part at a time, and gives their hash.
    pub fn of_stream(
        mut input: impl Read,
        size: u64,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (mut hasher, mut left) = (Sha256::new(), size);
        let mut buffer = vec![0; size.min(256 * 1024) as usize];
        while left > 0 {
            let length = left.min(buffer.len() as u64) as usize;
            let part = &mut buffer[..length];
            input.read_exact(part)?;
            hasher.update(&*part);
            take(part)?;
            left -= length as u64;
        }
        Ok(Self(hasher.finalize().into()))
    }

    pub fn parse(digits: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = u8::from_str_radix(digits.get(2 * index..2 * index + 2)?, 16).ok()?;
        }
        Some(Self(bytes))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for byte in self.0 {
            write!(f, "{byte:02x}")?;
        }
        Ok(())
    }
}
