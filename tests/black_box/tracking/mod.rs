//! Commands as part of the transaction.

mod checkpoints;
mod coverage;
mod crashes;
mod limits;
mod listing;
mod methods;
mod properties;
mod scenes;
mod undoing;
