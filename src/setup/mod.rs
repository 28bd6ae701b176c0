//! `supernova setup`: this executable's entry in a client's settings. The rest of the file stays byte for byte.

mod clients;
mod json_text;
mod registration;
mod settings_file;
mod toml_text;

pub use self::{clients::Client, registration::Registration};
