//! The host's half of `edit(async () => {…}, {verify})`.

use std::sync::Arc;

use crate::{
    base::{
        error::{Result, fail},
        sync::blocking,
        value::Value,
    },
    commands::{
        bash::{command_line::CommandLine, running::expect_success},
        call::{Access, Call, Effect, Task, work},
        open_checkpoint::{Checkpoint, CheckpointOptions},
        options::Options,
        scope::Scope,
    },
};

pub fn begin(args: Vec<Value>) -> Result<Call> {
    let mut options = Options::new("edit", args, &[])?;
    options.only(&["verify"])?;
    let verify = options.take("verify").map(CommandLine::for_verify).transpose()?;
    let verifies = verify.is_some();
    let task = Task::new(Access::Barrier, Effect::Other, work(async move |scope| check_start(verifies, &scope)));
    Ok(Call::new("checkpoint", Task { opens: Some(CheckpointOptions { verify }), ..task }))
}

fn check_start(verifies: bool, scope: &Scope) -> Result<Value> {
    if scope.checkpoint.is_some() {
        fail!(
            Denied,
            "a checkpoint cannot start inside another. Make those changes directly: they belong to the outer one"
        );
    }
    if verifies && scope.shell.policy.is_off() && !scope.dry_run {
        fail!(Denied, "verify needs the shell, but supernova was started with --shell off");
    }
    Ok(Value::Undefined)
}

pub fn discard(checkpoint: Arc<Checkpoint>) -> Call {
    let run = async move |scope: Scope| {
        checkpoint.forget(&scope.notes);
        Ok(Value::Undefined)
    };
    Call::new("discard", Task::new(Access::Barrier, Effect::Other, work(run)))
}

pub fn commit(checkpoint: Arc<Checkpoint>) -> Call {
    let target = match &checkpoint.options.verify {
        Some(verify) => format!("commit, verify: {}", verify.label()),
        None => "commit".into(),
    };
    let run = async move |scope: Scope| {
        publish_and_verify(&checkpoint, scope.clone()).await.inspect_err(|_| checkpoint.forget(&scope.notes))?;
        Ok(Value::Undefined)
    };
    Call::new(target, Task::new(Access::Barrier, Effect::ChangesFiles, work(run)))
}

async fn publish_and_verify(checkpoint: &Checkpoint, mut scope: Scope) -> Result<()> {
    if let Some(label) = checkpoint.options.verify.as_ref().map(CommandLine::label).filter(|_| scope.dry_run) {
        scope.notes.add(format!("note: verify (`{label}`) was skipped, because this is a dry run"));
    }
    let verify = checkpoint.options.verify.as_ref().filter(|_| !scope.dry_run);
    let (files, on_trial) = (checkpoint.files.clone(), verify.is_some());
    let published = blocking(move || files.publish_layer(on_trial)).await?;
    let Some(command) = verify else { return Ok(()) };

    // From here on, the files are those on disk.
    scope.files.layers.pop();
    let verdict = expect_success(command, &scope).await;
    blocking(move || match (verdict, published) {
        (Ok(_), published) => published.map_or(Ok(()), |published| scope.files.keep(published)),
        (Err(failure), published) => match published.map_or(Ok(()), |published| scope.files.put_back(published)) {
            Ok(()) => Err(failure.prefixed("verify failed, so the checkpoint's changes were put back")),
            Err(uncertain) => Err(uncertain.prefixed("verify failed").and(format!("\n{failure}"))),
        },
    })
    .await
}
