//! `--protect`, `--hide`, `--mask-secrets` and `--guard`. Every secret here is made up.

mod hidden;
mod properties;
mod protected;
mod runnable;
mod secrets;
