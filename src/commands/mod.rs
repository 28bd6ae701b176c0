//! The commands. Each turns its loose arguments into a typed form once, and then runs that.

mod access;
mod args;
mod bash;
mod change;
mod notes;
mod read;
mod tools;
mod view_origins;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::{
    access::Access,
    change::checkpoint::Checkpoint,
    notes::Notes,
    read::help::{MANUAL, REFERENCE, description},
};
use self::{
    bash::foreground::Bash,
    change::{
        checkpoint::{self, Verify},
        edit::Edit,
        write::Write,
    },
    read::{file::Read, help},
    tools::ToolCall,
};
use crate::{
    base::{deadline::Deadline, error::Result, sync::blocking, value::Value},
    downstream::Servers,
    shell::Shell,
    workspace::{Files, paths::Last},
};

/// Which command a guest calls.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verb {
    Read,
    Write,
    Edit,
    Bash,
    /// The arguments are the server, the tool and the tool's own.
    Tool,
    Begin,
    Commit,
    Discard,
}

pub enum Command {
    Read(Read),
    Write(Write),
    Edit(Edit),
    Bash(Bash),
    Tool(ToolCall),
    /// What follows `help://tools`.
    ToolHelp(String),
    Begin(Option<Verify>),
    Commit,
    Discard,
}

/// What a call runs in.
#[derive(Clone)]
pub struct Scope {
    /// Its stop is the request's, so that a change under way finishes when only the program has failed.
    pub files: Files,
    pub shell: Arc<Shell>,
    pub servers: Arc<Servers>,
    pub notes: Arc<Notes>,
    /// Also comes when the program ends.
    pub deadline: Deadline,
    pub dry_run: bool,
    /// The open checkpoint, if the call belongs to it.
    pub checkpoint: Option<Arc<Checkpoint>>,
}

impl Verb {
    /// As the trace names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Edit | Self::Begin | Self::Commit | Self::Discard => "edit",
            Self::Bash => "bash",
            Self::Tool => "tools",
        }
    }
}

impl Command {
    pub fn parse(verb: Verb, args: Vec<Value>) -> Result<Self> {
        let tools_page = |first: &Value| {
            Some(
                first
                    .as_text()
                    .or_else(|| {
                        first.get("path").filter(|_| matches!(first, Value::Record(only) if only.len() == 1))?.as_text()
                    })?
                    .strip_prefix("help://tools")?
                    .to_owned(),
            )
        };
        match verb {
            Verb::Read if args.iter().any(|options| options.get("indexed") == Some(&Value::Bool(true))) => {
                ToolCall::indexed(args).map(Self::Tool)
            }
            Verb::Read
                if let [first] = &args[..]
                    && let Some(page) = tools_page(first) =>
            {
                Ok(Self::ToolHelp(page))
            }
            Verb::Read => Read::parse(args).map(Self::Read),
            Verb::Write => Write::parse(args).map(Self::Write),
            Verb::Edit => Edit::parse(args).map(Self::Edit),
            Verb::Bash => Bash::parse(args).map(Self::Bash),
            Verb::Begin => Verify::parse(args).map(Self::Begin),
            Verb::Commit => Ok(Self::Commit),
            Verb::Discard => Ok(Self::Discard),
            Verb::Tool => ToolCall::parse(args).map(Self::Tool),
        }
    }

    /// What the trace says that it worked on.
    pub fn target(&self, checkpoint: Option<&Checkpoint>) -> String {
        match self {
            Self::Read(read) => read.target(),
            Self::Write(write) => write.path.clone(),
            Self::Edit(edit) => edit.target().into(),
            Self::Bash(bash) => bash.target(),
            Self::Tool(call) => call.target(),
            Self::ToolHelp(page) => format!("help://tools{page}"),
            Self::Begin(_) => "checkpoint".into(),
            Self::Commit => checkpoint
                .and_then(Checkpoint::verify_label)
                .map_or("commit".into(), |verify| format!("commit, verify: {verify}")),
            Self::Discard => "discard".into(),
        }
    }

    /// `None` while that depends on a tool that is yet to be found.
    pub fn access(&self, files: &Files) -> Option<Access> {
        let change = |path: Option<&str>| {
            path.and_then(|path| files.resolve(path, Last::Follow).ok()).map_or(Access::ChangeAny, Access::Change)
        };
        Some(match self {
            Self::Read(_) | Self::ToolHelp(_) => Access::Read,
            Self::Write(write) => change(Some(&write.path)),
            Self::Edit(edit) => change(edit.only_file()),
            Self::Tool(call) => call.access()?,
            Self::Bash(bash) if bash.parallel => Access::Read,
            Self::Bash(_) | Self::Begin(_) | Self::Commit | Self::Discard => Access::Barrier,
        })
    }

    /// What must be done, once, before [`Self::access`] can answer.
    pub fn preparation(&self, scope: &Scope) -> Option<impl Future<Output = Result<()>> + use<>> {
        if let Self::Tool(call) = self { call.find(scope) } else { None }
    }

    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Read(_) | Self::ToolHelp(_))
            || matches!(self, Self::Tool(call) if matches!(call.access(), Some(Access::Read)))
    }

    pub fn changes_files(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Edit(_) | Self::Commit)
    }

    pub async fn run(self, scope: Scope) -> Result<Value> {
        match self {
            Self::Read(read) => {
                blocking(move || read.run(&Files { deadline: scope.deadline, ..scope.files }, &scope.notes)).await
            }
            Self::Write(write) => blocking(move || write.run(&scope.files, &scope.notes)).await,
            Self::Edit(edit) => blocking(move || edit.run(&scope.files, &scope.notes)).await,
            Self::Bash(bash) => bash.run(&scope).await,
            Self::Tool(call) => call.run(scope).await,
            Self::ToolHelp(page) => help::tools(&page, &scope.servers, &scope.deadline).await.map(Into::into),
            Self::Begin(verify) => checkpoint::check_start(verify.as_ref(), &scope),
            Self::Commit => checkpoint::commit(scope).await,
            Self::Discard => checkpoint::discard(&scope),
        }
    }
}
