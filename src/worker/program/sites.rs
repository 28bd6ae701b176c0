//! The places in a program where the engine can fail.

use oxc_span::Span;

/// A place where the engine can fail. It reports some offset `within` it.
pub struct Site {
    pub within: Span,
    pub kind: Kind,
}

pub enum Kind {
    /// A failed command is `blamed` on its `await`, anything else on the function's `name`.
    Call {
        callee: Span,
        name: u32,
        blamed: u32,
    },
    New {
        callee: Span,
    },
    Super,
    /// A call within `a?.b()`, which has no position of its own.
    Chain(Span),
    Member {
        object: Span,
        computed: bool,
    },
    Name {
        declared: bool,
        interpolated: bool,
    },
    Destructured {
        value: Span,
    },
    Iterated,
}
