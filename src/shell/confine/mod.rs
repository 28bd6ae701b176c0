//! Decides what commands may do, and explains it when they are refused.
//!
//! `policy` compares the user's flags with what the kernel can enforce, once at start-up, and gives
//! each reaper the limits to apply to itself. `grants` works out the paths that stay writable under
//! those limits, with the list in `tool_folders`. The kernel does the enforcing, through
//! `os::confine`. What the kernel cannot refuse, `boundary` does in the tracker.
//!
//! Landlock cannot deny a path inside a writable folder. So on Linux, the paths named by
//! `--protect` and `--hide` are enforced by `guard_filter`, which runs in the tracker and judges
//! each paused system call. It asks `autorun_filter` about the guard that is on by default, and
//! that keeps `removed_files` in case it refuses their replacements.
//!
//! After a command has run, `commands/bash` calls `denial` for the notes that tell the agent what
//! was refused, and which flag would allow it.

mod autorun_filter;
pub mod boundary;
pub mod denial;
pub mod grants;
pub mod guard_filter;
pub mod policy;
pub mod refusal;
mod removed_files;
pub mod tool_folders;
