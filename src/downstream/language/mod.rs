//! Language servers: finding them, keeping them in step with the files, and asking them.

mod known;
mod mirror;
mod positions;
mod rpc;
mod server;
mod servers;
mod session;
mod settings;

pub use self::{
    positions::Positions,
    servers::{LanguageServers, Unserved},
    session::{Place, Question, Session},
    settings::LanguageSettings,
};
