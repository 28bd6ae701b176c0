//! Commands, jobs and confinement.
