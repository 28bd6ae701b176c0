//! The methods of `Array`, and sets made from arrays.

pub mod callbacks;
pub mod copying;
pub mod items;
pub mod predicate;
pub mod searching;
pub mod sets;
