//! Asks a language server the questions of one call: where names lead, which edits a move needs,
//! and what problems files have.
//!
//! A server that is still loading or indexing gives incomplete answers. Questions therefore wait
//! until the server is idle, and are asked again if it became busy in the meantime.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use lsp_types::{
    Diagnostic, DocumentChangeOperation, DocumentChanges, GotoDefinitionResponse, OneOf, Position,
    Range, TextEdit, Url, WorkspaceEdit, error_codes,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;

use super::{
    mirror::{Mirror, document, uri},
    rpc::{Published, Reply, ServerStatus},
    server::Server,
};
use crate::base::{
    deadline::Deadline,
    error::{Code, Failure, Result, fail},
    note::Note,
    text,
};

/// The most requests that are under way at once. rust-analyzer and clangd use a thread for each.
const MAX_IN_FLIGHT: usize = 64;
/// How long to wait before repeating questions that a busy server did not answer properly.
const RETRY_AFTER: Duration = Duration::from_millis(20);
/// A server whose diagnostics carry no version is taken to have finished once it has published
/// nothing for this long.
const QUIET_PERIOD: Duration = Duration::from_millis(700);

/// One call's exclusive use of a language server.
pub struct Session {
    server: Arc<Server>,
    mirror: OwnedMutexGuard<Mirror>,
    deadline: Deadline,
    /// Reasons why the answers may be incomplete, which the caller adds to its report.
    pub notes: Vec<Note>,
}

/// What to look up about the name at a position.
#[derive(Clone, Copy)]
pub enum Question {
    Definition,
    Declaration,
    Implementation,
}

/// A location that a server gave as an answer.
pub struct Place {
    /// This is empty if the location is not in a file, as for a library built into the server.
    pub path: PathBuf,
    pub range: Range,
}

impl Question {
    /// Returns the JSON pointer to the capability that a server needs for this question, and the
    /// method that asks it.
    fn capability_and_method(self) -> (&'static str, &'static str) {
        match self {
            Self::Definition => ("/definitionProvider", "textDocument/definition"),
            Self::Declaration => ("/declarationProvider", "textDocument/declaration"),
            Self::Implementation => ("/implementationProvider", "textDocument/implementation"),
        }
    }
}

/// Returns the path of a `file:` URL, or an empty path for any other URL.
fn path_of(url: &Url) -> PathBuf {
    url.to_file_path().unwrap_or_default()
}

impl Session {
    /// Starts a session with a server whose `mirror` is already up to date.
    pub(super) fn new(
        server: Arc<Server>,
        mirror: OwnedMutexGuard<Mirror>,
        deadline: Deadline,
    ) -> Self {
        Self {
            server,
            mirror,
            deadline,
            notes: Vec::new(),
        }
    }

    /// Returns the name by which messages call the server.
    pub fn name(&self) -> &str {
        &self.server.rpc.name
    }

    /// Gives the server the text of a file. This must be done before asking about that file.
    pub fn show(&mut self, path: &Path, text: &Arc<str>) {
        self.mirror.show(&self.server.rpc, path, text);
    }

    /// Gives the server a text that a file might get, to learn what it would make of that.
    pub fn show_draft(&mut self, path: &Path, text: &Arc<str>) {
        self.mirror.show_draft(&self.server.rpc, path, text);
    }

    /// Returns the files in which earlier calls have found errors. The caller may update them.
    pub fn files_with_errors(&mut self) -> &mut BTreeSet<PathBuf> {
        &mut self.mirror.files_with_errors
    }

    /// Whether the server supports `question`.
    pub fn answers(&self, question: Question) -> bool {
        let (capability, method) = question.capability_and_method();
        self.server.offers(capability, method)
    }

    /// Asks `question` about each of `positions`, and returns the places for each, in the same
    /// order. A list is empty if the server cannot tell.
    pub async fn locate(
        &mut self,
        question: Question,
        positions: &[(&Path, Position)],
    ) -> Result<Vec<Vec<Place>>> {
        let (_, method) = question.capability_and_method();
        let params = positions
            .iter()
            .map(|(path, position)| json!({"textDocument": document(path), "position": position}));
        let replies = self.ask_all(method, params.collect()).await?;
        if let Some(error) = replies.iter().find_map(|reply| reply.as_ref().err()) {
            // Those places are then judged by syntax, which calls them unsure if it cannot tell.
            tracing::debug!(
                name = self.name(),
                error.code,
                "a server refused a question"
            );
        }
        Ok(replies.into_iter().map(places_in).collect())
    }

    /// Returns the edits, by file, that keep imports working when `from` is moved to `to`.
    pub async fn edits_for_move(
        &mut self,
        from: &Path,
        to: &Path,
    ) -> Result<BTreeMap<PathBuf, Vec<TextEdit>>> {
        const METHOD: &str = "workspace/willRenameFiles";
        const CAPABILITY: &str = "/workspace/fileOperations/willRename";
        let name = self.name();
        if !self.server.offers(CAPABILITY, METHOD) {
            fail!(
                Unavailable,
                "the language server {name} cannot mend imports"
            );
        }
        if !self.server.known.follows_moves && from.parent() != to.parent() {
            fail!(
                Unavailable,
                "{name} mends imports only when a file gets a new name in its own folder"
            );
        }
        let params = json!({"files": [{"oldUri": uri(from), "newUri": uri(to)}]});
        let mut replies = self.ask_all(METHOD, vec![params]).await?;
        // A server answers with null if no file needs an edit.
        let edit: Option<WorkspaceEdit> = match replies.pop() {
            Some(reply) => self.parse_reply(reply)?,
            None => None,
        };
        edits_by_file(edit.unwrap_or_default(), self.name())
    }

    /// Returns the problems that the server finds in each of `texts`, in the same order.
    pub async fn diagnostics(
        &mut self,
        texts: &[(PathBuf, Arc<str>)],
    ) -> Result<Vec<Vec<Diagnostic>>> {
        const METHOD: &str = "textDocument/diagnostic";
        if let Some(caveat) = self.server.known.caveat {
            self.notes.push(Note::info(caveat));
        }
        if !self.server.offers("/diagnosticProvider", METHOD) {
            return self.published_diagnostics(texts).await;
        }
        for (path, text) in texts {
            self.show(path, text);
        }
        let params = texts
            .iter()
            .map(|(path, _)| json!({"textDocument": document(path)}));
        let replies = self.ask_all(METHOD, params.collect()).await?;
        replies
            .into_iter()
            .map(|reply| self.parse_reply(reply.map(|report| report["items"].clone())))
            .collect()
    }

    /// Gets diagnostics from a server that cannot be asked for them, and only publishes them.
    ///
    /// Opening a file is the one event after which every server publishes, so each file is closed
    /// and opened again.
    async fn published_diagnostics(
        &mut self,
        texts: &[(PathBuf, Arc<str>)],
    ) -> Result<Vec<Vec<Diagnostic>>> {
        for (path, _) in texts {
            self.mirror.close(&self.server.rpc, path);
        }
        // Closing a file can make the server publish too, which must not be taken for the answer.
        // Those messages have arrived by the time that the server refuses this made-up request.
        self.ask_all("supernova/barrier", vec![json!({})]).await?;

        let awaited = texts
            .iter()
            .map(|(path, _)| (path.clone(), Published::default()));
        self.replace_published(awaited.collect());
        let mut versions = Vec::new();
        for (path, text) in texts {
            versions.push((path, self.mirror.show(&self.server.rpc, path, text)));
        }
        self.wait_until(|status| {
            let mut versions = versions.iter();
            versions.all(|(path, version)| has_published(status, path, *version))
        })
        .await?;
        self.wait_out_unversioned_diagnostics().await?;

        let mut published = self.replace_published(HashMap::new());
        let mut diagnostics = Vec::new();
        for (path, _) in texts {
            let latest = published.remove(path).and_then(|file| file.latest);
            diagnostics.push(latest.map(|latest| latest.diagnostics).unwrap_or_default());
        }
        Ok(diagnostics)
    }

    /// Sets the files whose published diagnostics are collected, and returns what was collected.
    fn replace_published(
        &self,
        mut published: HashMap<PathBuf, Published>,
    ) -> HashMap<PathBuf, Published> {
        let status = self.server.rpc.status();
        status.send_modify(|status| mem::swap(&mut status.published, &mut published));
        published
    }

    /// Diagnostics without a version may not be the final ones for the text that we sent. While any
    /// file has such diagnostics, this waits for more, until the server has gone quiet.
    async fn wait_out_unversioned_diagnostics(&mut self) -> Result<()> {
        while has_unversioned_diagnostics(&self.server.rpc.status().borrow()) {
            let seen = publication_count(&self.server.rpc.status().borrow());
            let next = self.wait_until(|status| publication_count(status) > seen);
            let Ok(waited) = tokio::time::timeout(QUIET_PERIOD, next).await else {
                self.notes.push(Note::info(format!(
                    "{} does not say when it has checked a file, so some problems may be missing",
                    self.name()
                )));
                break;
            };
            waited?;
        }
        Ok(())
    }

    /// Parses a reply that the call cannot do without. An error reply is a failure.
    fn parse_reply<T: DeserializeOwned>(&self, reply: Reply) -> Result<T> {
        let failed = |why: &str| {
            Code::Unavailable.because(format!(
                "the language server {} failed: {}",
                self.name(),
                text::shorten(why, 400)
            ))
        };
        let answer = reply.map_err(|error| failed(&error.message))?;
        serde_json::from_value(answer).map_err(|error| failed(&error.to_string()))
    }

    /// Sends a request for each item of `params`, and returns the replies in the same order.
    async fn ask_all(&mut self, method: &str, params: Vec<Value>) -> Result<Vec<Reply>> {
        let mut replies = Vec::new();
        for batch in params.chunks(MAX_IN_FLIGHT) {
            replies.extend(self.ask_batch(method, batch).await?);
        }
        let project_error = self.server.rpc.status().borrow().project_error.clone();
        if let Some(error) = project_error {
            self.notes.push(Note::info(format!(
                "{} may not know the whole project: {}",
                self.name(),
                text::shorten(error.trim(), 300)
            )));
        }
        Ok(replies)
    }

    /// Sends a batch of requests together, once the server is idle. The whole batch is repeated if
    /// the server took up other work meanwhile, or cancelled any of the requests.
    async fn ask_batch(&self, method: &str, batch: &[Value]) -> Result<Vec<Reply>> {
        let rpc = &self.server.rpc;
        loop {
            self.wait_until(|status| self.is_idle(status)).await?;
            let requests: Vec<_> = batch
                .iter()
                .map(|params| rpc.request(method, params))
                .collect();
            let mut replies = Vec::new();
            for request in requests {
                replies.push(self.within_deadline(request.reply()).await??);
            }
            if self.is_idle(&rpc.status().borrow()) && !replies.iter().any(was_cancelled) {
                return Ok(replies);
            }
            self.within_deadline(tokio::time::sleep(RETRY_AFTER))
                .await?;
        }
    }

    /// Whether the server has loaded the project and has no work in progress.
    fn is_idle(&self, status: &ServerStatus) -> bool {
        status.work.is_empty() && (status.is_quiescent || !self.server.known.reports_status)
    }

    /// Waits until the server's status meets `condition`. Fails if the server ends first.
    async fn wait_until(&self, condition: impl Fn(&ServerStatus) -> bool) -> Result<()> {
        let rpc = &self.server.rpc;
        let mut status = rpc.status().subscribe();
        let waiting = async {
            // This cannot fail, because `rpc` holds the sender.
            let _ = status.wait_for(condition).await;
        };
        self.within_deadline(rpc.while_alive(waiting)).await?
    }

    /// Runs `work`. If the deadline comes first, the failure says what the server was doing.
    async fn within_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let outcome = self.deadline.within(work).await;
        outcome.map_err(|failure| self.explain_deadline(failure))
    }

    fn explain_deadline(&self, failure: Failure) -> Failure {
        let work = text::some_of(self.server.rpc.status().borrow().work.values(), 3);
        let state = if work.is_empty() {
            "had not answered".into()
        } else {
            format!("was still at work ({work})")
        };
        failure.and(format!(
            " while the language server {} {state}. Nothing was changed. It goes on: try again, or \
             send a larger timeoutMs",
            self.name()
        ))
    }
}

/// Returns the places that a reply names, in any of the protocol's three forms. An error, null or
/// any other reply names none.
fn places_in(reply: Reply) -> Vec<Place> {
    let Ok(answer) = reply else {
        return Vec::new();
    };
    let place = |url: &Url, range| Place {
        path: path_of(url),
        range,
    };
    match serde_json::from_value(answer) {
        Ok(GotoDefinitionResponse::Scalar(location)) => vec![place(&location.uri, location.range)],
        Ok(GotoDefinitionResponse::Array(locations)) => locations
            .iter()
            .map(|location| place(&location.uri, location.range))
            .collect(),
        Ok(GotoDefinitionResponse::Link(links)) => links
            .iter()
            .map(|link| place(&link.target_uri, link.target_selection_range))
            .collect(),
        Err(_) => Vec::new(),
    }
}

/// Groups the text edits of `edit` by file. Fails if the server `name` wants more than text edits.
fn edits_by_file(edit: WorkspaceEdit, name: &str) -> Result<BTreeMap<PathBuf, Vec<TextEdit>>> {
    let operations = match edit.document_changes {
        Some(DocumentChanges::Operations(operations)) => operations,
        Some(DocumentChanges::Edits(edits)) => edits
            .into_iter()
            .map(DocumentChangeOperation::Edit)
            .collect(),
        // `changes` is the older form, which counts only if the newer one is absent.
        None => {
            let changes = edit.changes.unwrap_or_default().into_iter();
            return Ok(changes.map(|(url, edits)| (path_of(&url), edits)).collect());
        }
    };
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for operation in operations {
        let DocumentChangeOperation::Edit(change) = operation else {
            fail!(
                Unavailable,
                "{name} would also make, move or remove other files"
            )
        };
        let path = path_of(&change.text_document.uri);
        let edits = change.edits.into_iter().map(|edit| match edit {
            OneOf::Left(edit) => edit,
            OneOf::Right(annotated) => annotated.text_edit,
        });
        by_file.entry(path).or_default().extend(edits);
    }
    Ok(by_file)
}

/// Whether the server gave up on a request in a way that makes it worth sending again.
fn was_cancelled(reply: &Reply) -> bool {
    let codes = [
        error_codes::CONTENT_MODIFIED,
        error_codes::SERVER_CANCELLED,
        error_codes::REQUEST_CANCELLED,
    ];
    reply
        .as_ref()
        .is_err_and(|error| codes.contains(&error.code))
}

/// Whether the latest diagnostics for `path` are for `version` of its text, or name no version.
fn has_published(status: &ServerStatus, path: &Path, version: i32) -> bool {
    let published = status.published.get(path);
    match published.and_then(|file| file.latest.as_ref()) {
        Some(latest) => latest.version.is_none() || latest.version == Some(version),
        None => false,
    }
}

fn has_unversioned_diagnostics(status: &ServerStatus) -> bool {
    let files = status.published.values();
    files
        .filter_map(|file| file.latest.as_ref())
        .any(|latest| latest.version.is_none())
}

/// Counts how often the server has published diagnostics for the files that are being waited on.
fn publication_count(status: &ServerStatus) -> usize {
    status.published.values().map(|file| file.count).sum()
}
