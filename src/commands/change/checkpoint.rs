//! Begins and ends a checkpoint, which is `edit(async () => {…}, {verify, keep})`.
//!
//! The worker runs the callback. It sends [`begin`] first, and afterwards either [`commit`] if the
//! callback returned or [`discard`] if it threw. What the host holds in between is a
//! [`Checkpoint`].

use std::sync::Arc;

use crate::{
    base::{
        blocking::{blocking, bug},
        control_codes,
        error::{Failure, Result, fail},
        note::Note,
        text,
        value::{Value, fields},
    },
    commands::{
        bash::{
            command_line::CommandLine,
            running::{Finished, expect_success},
        },
        call::{Access, Call, Effect, Plan, Task, work},
        open_checkpoint::{Checkpoint, CheckpointOptions},
        options::Options,
        scope::Scope,
    },
};

/// How much of the end of a successful `verify`'s output the program is given.
const VERIFIED_CHARS: usize = 200;

/// Parses the options of a checkpoint, and returns the call that opens it.
pub fn begin(args: Vec<Value>) -> Result<Call> {
    let mut options = Options::new("edit", args, &[])?;
    options.only(&["verify", "keep"])?;
    let verify = options
        .take("verify")
        .map(CommandLine::for_verify)
        .transpose()?;
    let keeps = options.flag_or("keep", true)?;
    let options = CheckpointOptions { verify, keeps };

    // The task itself only checks. The caller opens the checkpoint once the task has succeeded.
    let opens = Some(options.clone());
    let check = async move |scope| check_start(&options, &scope);
    let task = Task {
        opens,
        ..Task::new(Access::Barrier, Effect::Other, work(check))
    };
    Ok(Call::new("checkpoint", task))
}

/// Fails if a checkpoint with these `options` could not work, before its callback has run.
fn check_start(options: &CheckpointOptions, scope: &Scope) -> Result<Value> {
    if scope.checkpoint.is_some() {
        fail!(
            Denied,
            "a checkpoint cannot start inside another. Make those changes directly: they belong \
             to the outer one"
        );
    }
    let verifies = options.verify.is_some() && !scope.transaction.is_dry_run();
    if verifies && scope.shell.policy.is_off() {
        fail!(
            Denied,
            "verify needs the shell, but supernova was started with --shell off"
        );
    }
    if verifies && !options.keeps && scope.shell.tracking.is_off() {
        fail!(
            Denied,
            "keep:false must put back what verify changes, but supernova was started with \
             --track off"
        );
    }
    Ok(Value::Undefined)
}

/// Returns the call that rolls back the open checkpoint, because its callback has failed.
pub fn discard(_: Vec<Value>) -> Result<Call> {
    let run = async move |scope: Scope| {
        open_checkpoint(&scope)?
            .put_back(&scope.notes)
            .await
            .map_err(|uncertain| uncertain.prefixed("the checkpoint's callback failed"))?;
        Ok(Value::Undefined)
    };
    let task = Task::new(Access::Barrier, Effect::ChangesFiles, work(run));
    Ok(Call::new("discard", task))
}

/// Returns the call that ends the open checkpoint, once its callback has succeeded. The call
/// resolves to the fields that the checkpoint's value has beside `ok` and `value`.
pub fn commit(_: Vec<Value>) -> Result<Call> {
    // The trace names the checkpoint's `verify`, which cannot be known until there is a scope.
    let prepare = async |scope: Scope| Ok(commit_call(open_checkpoint(&scope)?));
    Ok(Call::planned("commit", Plan::NeedsParsing(work(prepare))))
}

/// Returns the checkpoint that a call of `commit` or `discard` belongs to.
fn open_checkpoint(scope: &Scope) -> Result<Arc<Checkpoint>> {
    scope
        .checkpoint
        .clone()
        .ok_or_else(|| bug("a checkpoint ended that had not begun"))
}

/// Makes the call that commits `checkpoint`, or rolls it back if it fails or is only a preview.
fn commit_call(checkpoint: Arc<Checkpoint>) -> Call {
    let target = match &checkpoint.options.verify {
        Some(verify) => format!("commit, verify: {}", verify.label()),
        None => "commit".into(),
    };
    let run = async move |scope: Scope| match verify_and_commit(&checkpoint, &scope).await {
        Ok(answer) => {
            if !checkpoint.options.keeps {
                checkpoint.put_back(&scope.notes).await?;
            }
            Ok(answer)
        }
        Err(error) => match checkpoint.put_back(&scope.notes).await {
            Ok(()) => Err(error.after_roll_back()),
            Err(uncertain) => Err(error.after_failed_roll_back(uncertain)),
        },
    };
    let task = Task::new(Access::Barrier, Effect::ChangesFiles, work(run));
    Call::new(target, task)
}

/// Why a checkpoint's changes cannot stand. The final message also depends on whether they could
/// then be rolled back.
enum CommitError {
    /// The `verify` command failed, or could not run.
    Verify(Failure),
    /// The changes could not be put on disk, committed or previewed.
    Other(Failure),
}

impl CommitError {
    /// Returns the failure to give once the changes have been rolled back.
    fn after_roll_back(self) -> Failure {
        match self {
            Self::Verify(failure) => {
                failure.prefixed("verify failed, so the checkpoint's changes were put back")
            }
            Self::Other(failure) => failure,
        }
    }

    /// Returns the failure to give if the roll-back failed too, with the error `uncertain`. That
    /// error matters more, so it comes first.
    fn after_failed_roll_back(self, uncertain: Failure) -> Failure {
        match self {
            Self::Verify(failure) => uncertain
                .prefixed("verify failed")
                .and(format!("\n{failure}")),
            Self::Other(failure) => uncertain.and(format!("\n{failure}")),
        }
    }
}

/// Runs `verify`, and then commits the checkpoint or, for a preview, takes its diff. After an error
/// or a preview, the caller must roll the checkpoint back.
async fn verify_and_commit(checkpoint: &Checkpoint, scope: &Scope) -> Result<Value, CommitError> {
    let verified = run_verify(checkpoint, scope).await?;
    let transaction = checkpoint.transaction.clone();
    let keeps = checkpoint.options.keeps;
    let mut answer = fields!["committed" => keeps];
    if keeps {
        let committing = blocking(move || transaction.commit());
        committing.await.map_err(CommitError::Other)?;
    } else {
        let masking = scope.notes.masking.clone();
        let learn = move |text: &str| masking.learn_from_text(text);
        let previewing = blocking(move || transaction.preview(&learn));
        let diff = previewing.await.map_err(CommitError::Other)?;
        answer.extend(fields!["diff" => diff]);
    }
    if let Some(verified) = verified {
        answer.extend(fields!["verified" => verified]);
    }
    Ok(answer.into())
}

/// Puts the checkpoint's edits on disk and runs its `verify`. Returns the last lines of the output,
/// or `None` if nothing was run.
async fn run_verify(checkpoint: &Checkpoint, scope: &Scope) -> Result<Option<String>, CommitError> {
    let Some(verify) = &checkpoint.options.verify else {
        return Ok(None);
    };
    if scope.transaction.is_dry_run() {
        scope.notes.add(Note::info(format!(
            "verify (`{}`) was skipped, because this is a dry run",
            verify.label()
        )));
        return Ok(None);
    }
    let transaction = checkpoint.transaction.clone();
    let applying = blocking(move || transaction.apply());
    applying.await.map_err(CommitError::Other)?;
    let finished = expect_success(verify, scope).await;
    // The command may have printed a secret from a file that the roll-back is about to remove.
    let masking = &scope.notes.masking;
    masking.mark_stale();
    masking.refreshed().await;
    let finished = finished.map_err(CommitError::Verify)?;
    // The last lines may start in the middle of a secret.
    for stream in [&finished.stdout, &finished.stderr] {
        masking.learn_from_text(text::tail(stream, 100 * VERIFIED_CHARS));
    }
    Ok(Some(last_lines(&finished)))
}

/// Returns as many whole lines from the end of a command's output as fit in [`VERIFIED_CHARS`]. If
/// not even the last line fits, returns the end of that line.
fn last_lines(finished: &Finished) -> String {
    // Cargo prints its results to stdout and only its progress to stderr, and Jest does the
    // opposite. So stderr is left out if only stdout seems to end with a result.
    let ends_with_result = |stream: &str| {
        let end = text::tail(stream.trim_end(), VERIFIED_CHARS);
        end.to_lowercase().contains("pass")
    };
    let output = if ends_with_result(&finished.stdout) && !ends_with_result(&finished.stderr) {
        finished.stdout.clone()
    } else {
        finished.joined_output()
    };
    // Much of the output may be control codes, so far more is cleaned than will be kept.
    let output = control_codes::clean(text::tail(&output, 100 * VERIFIED_CHARS));
    let output = output.trim_end();

    let mut end = text::tail(output, VERIFIED_CHARS);
    let before = &output[..output.len() - end.len()];
    let starts_mid_line = !before.is_empty() && !before.ends_with('\n');
    if starts_mid_line && let Some((_, whole_lines)) = end.split_once('\n') {
        end = whole_lines;
    }
    end.trim_start_matches('\n').into()
}
