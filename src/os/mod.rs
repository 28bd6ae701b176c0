//! Everything that supernova needs from the operating system beyond POSIX.
//!
//! The `linux` and `macos` folders export the same names, and this module re-exports whichever one
//! is compiled. So the rest of the crate calls `os::confine` or `os::descendants` without asking
//! which system it runs on. Where a system lacks a feature, its version does nothing or says so.
//!
//! The files beside this one are shared by both systems. `limits` describes how commands are to be
//! confined, `attempt` describes a system call that has been paused, and `family`, `files`,
//! `environment` and `stdout` hold code that is the same on both. `seatbelt_profile` is used only
//! on macOS, but lives here so that its tests run on Linux too.
//!
//! The main callers are `shell`, which confines and watches commands, `worker`, which seals itself,
//! `ipc`, which starts helper processes, and `workspace`, for its file operations.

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
#[cfg(feature = "executable")]
mod stdout;

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(target_os = "macos")]
pub use self::macos::*;
#[cfg(feature = "executable")]
pub use self::stdout::Stdout;
pub use self::{
    attempt::*,
    environment::*,
    family::{PROCESS_FILES, process_of},
    files::*,
    limits::*,
};

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("supernova runs on Linux and macOS. On Windows, use WSL");
