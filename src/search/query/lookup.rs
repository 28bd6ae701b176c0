//! One answer for a symbol or a question, or an honest account of why there is none.

use super::{document::Span, question::Question, symbol::Symbol};
use crate::{base::error::Result, search::files::area::Area};

const SUGGESTIONS: usize = 5;
/// Scores this close to the best are its equals.
const EQUAL: f64 = 0.97;
/// Less of the question than this is no answer to it.
const LEAST_COVERAGE: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Found,
    Ambiguous,
    Incomplete,
    NotFound,
}

/// With `Found` there is one span. With `NotFound` they are merely the nearest.
pub fn look_up(query: &str, area: &Area<'_>) -> Result<(Status, Vec<Span>)> {
    let symbol = Symbol::parse(query);
    if let Some(symbol) = &symbol {
        let matches = symbol.find(area)?;
        match matches.spans.len() {
            _ if matches.incomplete => return Ok((Status::Incomplete, matches.spans)),
            1 => return Ok((Status::Found, matches.spans)),
            2.. => return Ok((Status::Ambiguous, matches.spans)),
            0 => {}
        }
    }
    let ranked = Question::new(query).search(area)?;
    let (best, coverage) = ranked.first().map_or((0.0, 0.0), |best| (best.score, best.coverage));
    let equals = ranked.iter().take_while(|other| other.score >= best * EQUAL).count();
    let (status, kept) = match equals {
        // Something with another name is never the symbol that was asked for.
        _ if symbol.is_some() || coverage < LEAST_COVERAGE => {
            (Status::NotFound, ranked.iter().take(3).take_while(|near| near.coverage >= LEAST_COVERAGE).count())
        }
        1 => (Status::Found, 1),
        _ => (Status::Ambiguous, equals.min(SUGGESTIONS)),
    };
    Ok((status, ranked.into_iter().take(kept).map(|ranked| ranked.span).collect()))
}
