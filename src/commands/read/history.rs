//! `read("history://")` lists the requests that changed files, and `read("history://ID")` gives
//! the diff of one.

use crate::{
    base::{blocking::blocking, error::Result, sync::lock, value::Value},
    commands::{
        call::{Access, Call, Effect, Task, work},
        form::{Form, Trigger},
        options::Options,
        scope::Scope,
    },
    history::{PastRequest, Selection},
};

const SCHEME: &str = "history://";

/// The form of `read` that looks at the journal.
pub const FORM: Form = Form {
    name: SCHEME,
    trigger: Trigger::When(is_meant),
    options: &["path"],
    parse,
    listing: None,
};

fn is_meant(options: &Options) -> bool {
    options
        .peek("path")
        .and_then(Value::as_text)
        .is_some_and(|path| path.starts_with(SCHEME))
}

fn parse(options: &mut Options) -> Result<Call> {
    let path = options.required_text("path")?;
    let id = path
        .strip_prefix(SCHEME)
        .filter(|id| !id.is_empty())
        .map(String::from);
    let run = |scope: Scope| blocking(move || read(id, &scope));
    Ok(Call::new(
        path,
        Task::new(Access::Read, Effect::Reads, work(run)),
    ))
}

fn read(id: Option<String>, scope: &Scope) -> Result<Value> {
    let history = scope.transaction.history();
    if id.is_none() {
        let requests = history.list(&[])?;
        return Ok(Value::Printed(
            Value::list(requests.iter().map(PastRequest::fields)).to_json(),
        ));
    }
    let selection = Selection {
        id,
        ..Selection::default()
    };
    let learn = |text: &str| scope.notes.masking.learn_from_text(text);
    let (diff, _) = history.diff(&selection, &learn)?;
    scope.notes.add_all(diff.note);
    lock(&scope.notes.cleaner).note_file(&diff.text);
    Ok(diff.text.into())
}
