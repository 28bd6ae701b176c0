//! `bash`: commands, jobs, the processes that they leave, and their confinement.

mod colour;
mod confinement;
mod denials;
mod doctor;
mod floods;
mod foreground;
mod jobs;
mod ownership;
mod places;
mod scripts;
mod terminal;
mod timeouts;
