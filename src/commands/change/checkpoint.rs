//! The host's half of `edit(async () => {…}, {verify})`.

use std::sync::Arc;

use crate::{
    base::{
        error::{Code, Result, fail},
        sync::blocking,
        value::Value,
    },
    commands::{
        Scope,
        args::Options,
        bash::foreground::Run,
        notes::{Changes, Notes},
    },
    workspace::Files,
};

#[derive(Clone)]
pub struct Verify(Run);

pub struct Checkpoint {
    /// The program's files, with this checkpoint's overlay on top.
    pub files: Files,
    verify: Option<Verify>,
    notes_before: Changes,
}

impl Verify {
    pub fn parse(args: Vec<Value>) -> Result<Option<Self>> {
        let mut options = Options::new("edit", args, &[])?;
        options.only(&["verify"])?;
        let Some(verify) = options.take("verify") else { return Ok(None) };
        let mut options = Options::new("verify", vec![verify], &["command"])?;
        options.only(&["command", "args", "cwd", "env", "timeoutMs"])?;
        Ok(Some(Self(Run::parse(&mut options)?.for_verify())))
    }
}

impl Checkpoint {
    pub fn new(verify: Option<Verify>, files: &Files, notes: &Notes) -> Self {
        Self { files: files.with_layer(), verify, notes_before: notes.changes() }
    }

    pub fn verify_label(&self) -> Option<String> {
        self.verify.as_ref().map(|verify| verify.0.label())
    }

    /// Takes back what the report would have said of its changes.
    pub fn forget(&self, notes: &Notes) {
        notes.rewind(self.notes_before.clone());
    }
}

pub fn check_start(verify: Option<&Verify>, scope: &Scope) -> Result<Value> {
    if scope.checkpoint.is_some() {
        fail!(
            Denied,
            "a checkpoint cannot start inside another. Make those changes directly: they belong to the outer one"
        );
    }
    if verify.is_some() && scope.shell.policy.is_off() && !scope.dry_run {
        fail!(Denied, "verify needs the shell, but supernova was started with --shell off");
    }
    Ok(Value::Undefined)
}

fn open(scope: &Scope) -> Result<Arc<Checkpoint>> {
    scope.checkpoint.clone().ok_or_else(|| Code::Internal.because("no checkpoint is open"))
}

pub fn discard(scope: &Scope) -> Result<Value> {
    open(scope)?.forget(&scope.notes);
    Ok(Value::Undefined)
}

pub async fn commit(scope: Scope) -> Result<Value> {
    let checkpoint = open(&scope)?;
    publish_and_verify(&checkpoint, scope.clone()).await.inspect_err(|_| checkpoint.forget(&scope.notes))?;
    Ok(Value::Undefined)
}

async fn publish_and_verify(checkpoint: &Checkpoint, mut scope: Scope) -> Result<()> {
    if let Some(label) = checkpoint.verify_label().filter(|_| scope.dry_run) {
        scope.notes.add(format!("note: verify (`{label}`) was skipped, because this is a dry run"));
    }
    let verify = checkpoint.verify.as_ref().filter(|_| !scope.dry_run);
    let (files, on_trial) = (checkpoint.files.clone(), verify.is_some());
    let published = blocking(move || files.publish_layer(on_trial)).await?;
    let Some(Verify(command)) = verify else { return Ok(()) };

    // From here on, the files are those on disk.
    scope.files.layers.pop();
    let verdict = command.expect_success(&scope).await;
    blocking(move || match (verdict, published) {
        (Ok(_), published) => published.map_or(Ok(()), |published| scope.files.keep(published)),
        (Err(failure), published) => match published.map_or(Ok(()), |published| scope.files.put_back(published)) {
            Ok(()) => Err(failure.prefixed("verify failed, so the checkpoint's changes were put back")),
            Err(uncertain) => Err(uncertain.prefixed("verify failed").and(format!("\n{failure}"))),
        },
    })
    .await
}
