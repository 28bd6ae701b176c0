//! One occurrence of a name.

use std::ops::Range;

pub struct Mention {
    pub at: usize,
    pub role: Role,
    /// It stands for both a key and a variable, as in `{name}`.
    pub is_shorthand: bool,
    /// The type that it declares a member of, or reaches through `self`.
    pub holder: Option<Holder>,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    /// In a comment, a string, or a file of another language.
    Prose,
    /// It may be code, but the grammar cannot read it: a macro's body, or a component's markup.
    Unread,
    /// The name of the declaration with this index.
    Declaration(usize),
    /// In this import statement.
    Import(Range<usize>),
    /// After a dot, and what stands before that if it is one word.
    Member(String),
    /// No variable: a field, a key, a keyword argument or a label.
    Key,
    /// A parameter or a local, where it is bound or used, and the code for which that holds.
    Local(Range<usize>),
    /// A variable that the file binds at its top, without declaring it.
    Bound,
    Bare,
}

#[derive(Clone, PartialEq)]
pub struct Holder {
    pub name: String,
    /// The index of the type's own declaration, if the mention is inside that.
    pub declaration: Option<usize>,
}

impl Role {
    pub fn is_code(&self) -> bool {
        !matches!(self, Self::Prose | Self::Unread)
    }
}
