//! `supernova history` and `supernova undo`

use jiff::tz::TimeZone;

use super::{args::JournalFlags, output, process::Status};
use crate::{
    base::{
        error::{Result, fail},
        text,
        value::{Fields, Value, fields},
    },
    request::open_workspace,
    workspace::{PastRequest, Workspace},
};

const SHELL_NOTE: &str = "undo does not cover what shell commands changed";

fn open(args: &JournalFlags) -> Result<Workspace> {
    let config = args.place.config()?;
    let workspace = open_workspace(&config)?;
    workspace.recover(!config.read_only).into_iter().for_each(output::tell);
    Ok(workspace)
}

fn as_fields(request: &PastRequest) -> Fields {
    fields!["id" => &request.id, "time" => request.time.to_string(), "program" => &request.summary, "files" => Value::list(&request.files), "undone" => request.undone, "problem" => request.problem.as_ref()]
}

pub fn history(args: &JournalFlags) -> Result<Status> {
    let workspace = open(args)?;
    let requests = workspace.history();
    if args.json {
        return output::print(&Value::list(requests.iter().map(as_fields)).to_json()).map(|()| None);
    }
    if requests.is_empty() {
        output::tell(format_args!("no request has changed files in {}", workspace.root.display()));
    }
    for request in &requests {
        let state = request
            .problem
            .as_deref()
            .or(request.undone.then_some("undone"))
            .map(|state| format!("  ({state})"))
            .unwrap_or_default();
        let time = TimeZone::system().to_datetime(request.time).strftime("%F %T");
        output::print(&format!(
            "{}  {time}  {}{state}\n    {}",
            request.id,
            text::some_of(&request.files, 6),
            request.summary
        ))?;
    }
    Ok(None)
}

pub fn undo(id: Option<&str>, args: &JournalFlags) -> Result<Status> {
    let undone = open(args).and_then(|workspace| {
        if workspace.read_only {
            fail!(Denied, "the config sets readOnly, so nothing can be undone");
        }
        workspace.undo(id)
    });
    let status = undone.as_ref().err().map(|failure| failure.code);
    let answer = match undone {
        Ok(request) if args.json => {
            Value::from([fields!["ok" => true], as_fields(&request), fields!["note" => SHELL_NOTE]].concat()).to_json()
        }
        Err(failure) if args.json => Value::from(
            fields!["ok" => false, "error" => fields!["code" => failure.code.name(), "message" => failure.message]],
        )
        .to_json(),
        Ok(request) if request.files.is_empty() => {
            format!("undid {}, which had left no file changed\n{SHELL_NOTE}", request.id)
        }
        Ok(request) => format!("undid {}: restored {}\n{SHELL_NOTE}", request.id, text::some_of(&request.files, 50)),
        Err(failure) => return Err(failure),
    };
    output::print(&answer).map(|()| status)
}
