//! Changing several files at once, and taking that back.

pub mod history;
pub mod notices;
pub mod placing;
pub mod planning;
pub mod publish;
pub mod recovery;
pub mod rescue;
pub mod roll_back;
pub mod trial;
pub mod undo;
