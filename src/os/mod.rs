//! The one seam for what is not POSIX. A port to another system adds a sibling of `linux`.

mod attempt;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
pub use self::{attempt::*, limits::*};
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(not(target_os = "linux"))]
compile_error!("supernova runs on Linux only so far; a port provides the functions of src/os/linux");
