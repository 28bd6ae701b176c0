//! The one seam for what is not POSIX. `linux` and `macos` offer the same names.

mod attempt;
mod environment;
mod family;
mod files;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
mod seatbelt_profile;

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(target_os = "macos")]
pub use self::macos::*;
pub use self::{attempt::*, environment::*, files::*, limits::*};

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("supernova runs on Linux and macOS. On Windows, use WSL");
