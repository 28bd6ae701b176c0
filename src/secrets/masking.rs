//! Masks the output of one request.
//!
//! A request is masked with the secrets that all requests share, and with the parts of secrets that
//! only it has seen, such as the start of one at the end of a chunk of a job's output.
//!
//! Searching a whole workspace for `.env` files takes time, so a request waits for that only if it
//! has something to show. The search is repeated only after the request may have changed files, or
//! has run for a while.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use super::{
    cleared::Cleared,
    known::{Secrets, may_hold_secrets},
    learning::{self, each_text},
    marker,
    mask::Mask,
    outcomes::mask_outcomes,
    quoted_files,
    rules::{
        passwords::looks_like_password,
        values::{MIN_RANDOM_BYTES, counts_along, is_unmistakable},
    },
    secret_set::{Secret, SharedSet},
};
use crate::{
    base::{
        blocking::blocking,
        error::{Code, Failure, Result},
        log::OrLog,
        sync::lock,
        threads,
        value::Value,
    },
    report::{Outcome, Outcomes},
};

/// How long a search for secrets counts as current if the request itself has changed nothing. A job
/// or a person may make a file with secrets at any time.
const MAX_SEARCH_AGE: Duration = Duration::from_millis(50);

/// The masking of one request. Clones share what they learn.
#[derive(Clone, Default)]
pub struct Masking {
    /// This is `None` if secrets are not masked, and then no method changes anything.
    secrets: Option<Arc<Secrets>>,
    own: Arc<Own>,
}

/// What only one request knows.
struct Own {
    secrets: SharedSet,
    cleared: Cleared,
    /// When the request began, or when it may last have changed the workspace.
    stale_since: Mutex<Instant>,
}

impl Default for Own {
    fn default() -> Self {
        Self {
            secrets: SharedSet::default(),
            cleared: Cleared::default(),
            stale_since: Instant::now().into(),
        }
    }
}

impl Masking {
    /// Starts the masking of a request. With `None`, nothing is masked.
    pub fn new(secrets: Option<Arc<Secrets>>) -> Self {
        Self {
            secrets,
            own: Arc::default(),
        }
    }

    /// Reads the secrets that are quick to find, before the request can remove their files.
    ///
    /// The search of the rest then goes on while the program is compiled, so that the report seldom
    /// waits for it. It is put off if the program `may_run_commands`, which would outdate it.
    pub async fn begin(&self, may_run_commands: bool) {
        let Some(secrets) = self.secrets.clone() else {
            return;
        };
        let since = *lock(&self.own.stale_since);
        let (top_is_done, waiting_for_top) = oneshot::channel::<()>();
        threads::start(move || {
            secrets.make_room();
            secrets.refresh_top(since);
            drop(top_is_done);
            // The first search is the only one that can be slow, so it always starts early.
            if !may_run_commands || !secrets.has_searched() {
                secrets.refresh(since);
            }
        });
        // Nothing is sent, so this ends when the sender is dropped.
        let _ = waiting_for_top.await;
    }

    /// Says that a call may have made a file with secrets.
    pub fn mark_stale(&self) {
        *lock(&self.own.stale_since) = Instant::now();
    }

    /// Looks for secrets that have come into the workspace, unless that has been done just now, and
    /// since [`Self::mark_stale`].
    pub async fn refreshed(&self) -> &Self {
        let stale_since = *lock(&self.own.stale_since);
        let recently = Instant::now().checked_sub(MAX_SEARCH_AGE);
        let since = stale_since.max(recently.unwrap_or(stale_since));
        if self
            .secrets
            .as_ref()
            .is_some_and(|secrets| !secrets.is_fresh(since))
        {
            self.on_pool(move |secrets| secrets.refresh(since)).await;
        }
        self
    }

    /// Like [`Self::refreshed`], if the `reply` to a call is large enough to hold a secret.
    pub async fn refresh_for(&self, reply: &Result<Value>) {
        if reply.as_ref().map_or(true, may_show_secret) {
            self.refreshed().await;
        }
    }

    /// Like [`Self::refreshed`], if there is anything in `outcomes` that could be a secret.
    pub async fn refresh_for_report(&self, outcomes: &Outcomes) {
        let Some(secrets) = &self.secrets else { return };
        let programs = || outcomes.programs().map(|(_, outcome)| outcome);
        let shows_text = |outcome: &Outcome| {
            outcome.error.is_some()
                || !outcome.receipts.is_empty()
                || may_show_secret(&outcome.result)
        };
        if programs().any(shows_text) {
            self.refreshed().await;
        }
        // In a large workspace, the search does not wait to come across a new file.
        let changed =
            programs().flat_map(|outcome| outcome.saved.iter().chain(&outcome.changed.files));
        let paths = changed.map(|file| secrets.root.join(&file.path));
        let new_files: Vec<_> = paths.filter(|path| may_hold_secrets(path)).collect();
        if !new_files.is_empty() {
            self.on_pool(|secrets| secrets.add_files(new_files.into_iter()))
                .await;
        }
    }

    /// Does blocking `work` on another thread, if secrets are masked.
    async fn on_pool(&self, work: impl FnOnce(&Arc<Secrets>) + Send + 'static) {
        if let Some(secrets) = self.secrets.clone() {
            let working = blocking(move || {
                work(&secrets);
                Ok(())
            });
            working.await.or_log("look for new secrets");
        }
    }

    /// Calls `use_mask` with the mask for all that is known now, unless secrets are not masked.
    pub(super) fn with_mask<T>(&self, use_mask: impl FnOnce(&Mask<'_>) -> T) -> Option<T> {
        let secrets = self.secrets.as_ref()?;
        let sets = [&*secrets.variables, &self.own.secrets, &secrets.learned].map(SharedSet::get);
        Some(use_mask(&Mask {
            sets: sets.each_ref().map(Arc::as_ref),
            tagger: &secrets.tagger,
            cleared: &self.own.cleared,
        }))
    }

    /// Masks `text` in place. Returns whether it held a secret.
    pub fn mask(&self, text: &mut String) -> bool {
        let masked = self.with_mask(|mask| match mask.apply(text) {
            Cow::Owned(masked) => Some(masked),
            Cow::Borrowed(_) => None,
        });
        masked.flatten().map(|masked| *text = masked).is_some()
    }

    /// Returns `text` with its secrets masked.
    pub fn masked(&self, mut text: String) -> String {
        self.mask(&mut text);
        text
    }

    /// Like [`Self::mask`], and also masks the secrets of any `.env` file that the `diff` changes.
    pub fn mask_diff(&self, diff: &mut String) -> bool {
        const BINARY_PATCH: &str = "\nGIT binary patch\n";
        const NEXT_FILE: &str = "\ndiff --git ";
        if let Some(secrets) = &self.secrets {
            learning::from_diff(diff, secrets);
        }
        if !diff.contains(BINARY_PATCH) {
            return self.mask(diff);
        }
        // A binary patch is compressed, so whatever looks like a secret in it is only chance.
        let whole = std::mem::take(diff);
        let mut rest = whole.as_str();
        let mut is_masked = false;
        while !rest.is_empty() {
            let (text, after) = rest.split_at(rest.find(BINARY_PATCH).unwrap_or(rest.len()));
            let (patch, after) = after.split_at(after.find(NEXT_FILE).unwrap_or(after.len()));
            let mut text = text.to_owned();
            is_masked |= self.mask(&mut text);
            diff.extend([text.as_str(), patch]);
            rest = after;
        }
        is_masked
    }

    /// Learns the secrets that a program's `source` may write to a `.env` file.
    pub fn learn_from_source(&self, source: &str) {
        if let Some(secrets) = &self.secrets {
            for secret in learning::in_source(source, &secrets.root) {
                let is_known = secrets.variables.get().variables().contains(&secret.name);
                let is_first = secret.is_first && !is_known;
                let secret = Secret { is_first, ..secret };
                self.own.secrets.change(|set| set.add(secret));
            }
        }
    }

    /// Learns the secrets in a text of which only a part may be shown.
    pub fn learn_from_text(&self, text: &str) {
        if let Some(secrets) = &self.secrets {
            for (range, name) in learning::from_text(text, secrets) {
                // A short password is masked without its name too, but only in this request.
                let value = &text[range];
                if looks_like_password(value) && !counts_along(value) && !is_unmistakable(value) {
                    self.own
                        .secrets
                        .change(|set| set.add(Secret::new(name, value)));
                }
            }
        }
    }

    /// Learns the secrets in the `reply` that a program gets from a call. `target` is the call's
    /// path or command. Returns names that must be passed to [`Self::learn_from_files`].
    pub fn learn_from_reply(&self, reply: &Result<Value>, target: &str) -> BTreeSet<String> {
        let Some(secrets) = &self.secrets else {
            return BTreeSet::new();
        };
        let (reply, target) = as_value(reply, target);
        // A job's output arrives in pieces, which may start or end in the middle of a secret.
        let is_from_job = reply.get("sessionId").is_some();
        if is_from_job && let Some(output) = reply.get("output").and_then(Value::as_text) {
            let parts = &self.own.secrets;
            parts.change(|parts| learning::add_cut_variables(output, secrets, parts));
        }
        learning::from_reply(&reply, target, secrets, &self.own.cleared);
        quoted_files::names(&reply, target)
    }

    /// Learns the parts of secrets that the rules cannot see in a piece of a job's `output` alone.
    /// `before` is the end of the earlier output, and `may_go_on` says that the job still runs.
    pub fn learn_from_job(&self, before: &str, output: &str, may_go_on: bool) {
        if self.secrets.is_some() && !output.is_empty() {
            let parts = &self.own.secrets;
            parts.change(|parts| learning::add_cut_findings(before, output, may_go_on, parts));
        }
    }

    /// Learns the secrets in the files that a reply may have quoted from. Their `names` start from
    /// `cwd`. This blocks.
    pub fn learn_from_files(&self, names: &BTreeSet<String>, cwd: &Path) {
        for text in quoted_files::read(names, cwd) {
            if !self.own.cleared.contains(&text) {
                self.learn_from_text(&text);
            }
        }
    }

    /// Learns the secrets in the files from which a `command` may have quoted in its `output`. This
    /// is needed where a reply does not tell the command, or the `cwd` in which it ran.
    pub async fn learn_from_command(&self, command: &str, cwd: &Path, output: &str) {
        if self.secrets.is_none() {
            return;
        }
        let names = quoted_files::names_for_text(output, command);
        if !names.is_empty() {
            let masking = self.clone();
            let cwd = cwd.to_owned();
            self.on_pool(move |_| masking.learn_from_files(&names, &cwd))
                .await;
        }
    }

    /// Returns the refusal for a call that passes on `args`, if those hold the marker of a secret.
    ///
    /// A model that copies text it was shown would otherwise overwrite the secret with its marker.
    pub fn refusal_of_marker(&self, args: &[Value]) -> Option<Failure> {
        let mut found = None;
        for arg in args {
            each_text(arg, "", &mut |_, text| {
                if found.is_none() {
                    let is_real = |marker| self.with_mask(|mask| mask.could_have_shown(marker));
                    let mut markers = marker::find(text).map(|(_, marker)| marker);
                    let first = markers.find(|marker| is_real(*marker) == Some(true));
                    found = first.map(|marker| marker.to_string());
                }
            });
        }
        Some(Code::InvalidArgument.because(format!(
            "{} stands for a secret, and means it only in an edit of a file that holds it. \
             Programs and commands get the real value: read it and pass it on without returning \
             it. --no-mask-secrets shows it",
            found?
        )))
    }

    /// Masks everything in a request's outcomes. This must be done before the report is laid out,
    /// so that no cut can fall inside a secret.
    pub fn mask_outcomes(&self, outcomes: &mut Outcomes) {
        self.with_mask(|mask| mask_outcomes(outcomes, mask));
    }
}

/// Returns what a `reply` shows, with the path or command that it came from.
fn as_value<'r>(reply: &'r Result<Value>, target: &'r str) -> (Cow<'r, Value>, &'r str) {
    match reply {
        Ok(value) => (Cow::Borrowed(value), target),
        // A failed `verify` names its command only in the first line of its message.
        Err(failure) => (
            Cow::Owned(Value::Text(failure.message.clone())),
            failure.message.lines().next().unwrap_or(target),
        ),
    }
}

/// Whether `value` holds a text or a number that is long enough to be a secret, or to name one.
fn may_show_secret(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.abs() >= 1e15,
        Value::BigInt(_) => true,
        Value::List(items) => items.iter().any(may_show_secret),
        Value::Record(fields) | Value::View(fields) => !fields.is_empty(),
        Value::Undefined | Value::Null | Value::Bool(_) => false,
        Value::Text(text)
        | Value::Json(text)
        | Value::Printed(text)
        | Value::Regex(text)
        | Value::Opaque(text) => text.len() >= MIN_RANDOM_BYTES,
    }
}
