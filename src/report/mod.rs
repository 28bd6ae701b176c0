//! What a request came to: whole as data, and within a budget as text for a model.

mod clip;
mod layout;
mod logs;
mod render;

use serde::{Deserialize, Serialize};

pub use self::{layout::literal, logs::Logs, render::source_excerpt};
use crate::base::{
    control_codes::Noise,
    error::{Code, Failure, Result, fail},
    value::{Value, fields},
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Error,
}

#[derive(Serialize, Deserialize)]
pub struct Image {
    pub mime_type: String,
    /// Base64.
    pub data: String,
}

#[derive(Default)]
pub struct ImageBudget {
    count: usize,
    bytes: usize,
}

impl ImageBudget {
    pub fn spend(&mut self, image: &Image) -> Result<()> {
        self.count += 1;
        self.bytes += image.data.len() / 4 * 3;
        if self.count > 16 || self.bytes > 20 << 20 {
            fail!(
                Budget,
                "a request can return at most 16 images, and 20 MiB of them. Return the rest in another call"
            );
        }
        Ok(())
    }
}

/// One call in the trace. Times are from the start of the request.
pub struct Traced {
    pub command: &'static str,
    pub target: String,
    pub ok: bool,
    pub start_ms: f64,
    pub end_ms: f64,
}

/// What one program did.
#[derive(Default)]
pub struct Outcome {
    pub result: Value,
    pub error: Option<Failure>,
    /// The line of the source that the error points at.
    pub error_line: Option<String>,
    pub returns: bool,
    pub logs: Logs,
    pub images: Vec<Image>,
    pub saved: Vec<String>,
    pub receipts: Vec<String>,
    /// Lines that must be seen, unless the result shows them already: `check:` warnings and notes.
    pub notices: Vec<String>,
    pub noise: Noise,
    pub trace: Vec<Traced>,
    pub wall_ms: f64,
}

pub enum Outcomes {
    Single(Box<Outcome>),
    /// An entry that did not run is `None`.
    Batch {
        entries: Vec<Option<Outcome>>,
        stopped: Option<Failure>,
    },
}

/// The answer to a request.
pub struct Report {
    pub(crate) outcomes: Outcomes,
    /// What a dry run would have changed.
    pub(crate) diff: Option<String>,
    pub(crate) ran_out_of_time: bool,
    rendered: render::Rendered,
    wall_ms: f64,
}

impl Report {
    /// `keep` is offered the whole text if it must be clipped, and answers with where it can be read.
    pub(crate) fn new(
        outcomes: Outcomes,
        diff: Option<String>,
        wall_ms: f64,
        budget: usize,
        keep: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        Self { rendered: render::render(&outcomes, budget, keep), outcomes, diff, ran_out_of_time: false, wall_ms }
    }

    pub(crate) fn refusal(failure: Failure, budget: usize) -> Self {
        Self::new(
            Outcomes::Single(Box::new(Outcome { error: Some(failure), ..Outcome::default() })),
            None,
            0.0,
            budget,
            &|_| None,
        )
    }

    /// Whether every program ran and succeeded.
    pub fn ok(&self) -> bool {
        self.failure().is_none()
    }

    /// What a model would be shown.
    pub fn text(&self) -> &str {
        &self.rendered.text
    }

    /// The whole report, as `supernova run --json` prints it.
    pub fn to_json(&self) -> String {
        let mut report = match &self.outcomes {
            Outcomes::Single(outcome) => outcome.fields(&self.rendered.entries[0]),
            Outcomes::Batch { entries, stopped } => {
                let indexes = |wanted: fn(&Option<Outcome>) -> bool| {
                    Value::list((0..entries.len()).filter(|index| wanted(&entries[*index])))
                };
                let programs = self
                    .programs()
                    .zip(&self.rendered.entries)
                    .map(|((index, outcome), shown)| [fields!["index" => index], outcome.fields(shown)].concat());
                let saved: std::collections::BTreeSet<_> =
                    self.programs().flat_map(|(_, outcome)| &outcome.saved).collect();
                fields![
                    "ok" => self.ok(),
                    "text" => self.text(),
                    "saved" => Value::list(saved),
                    "programs" => Value::list(programs),
                    "failedPrograms" => indexes(|entry| entry.as_ref().is_some_and(|outcome| outcome.error.is_some())),
                    "notRunPrograms" => indexes(Option::is_none),
                    "stopped" => stopped.as_ref().map(|failure| failure.code.name()),
                    "wallMs" => self.wall_ms,
                ]
            }
        };
        report.extend(self.diff.iter().flat_map(|diff| fields!["diff" => diff]));
        Value::Record(report).to_json()
    }

    /// The programs that ran, with their indexes.
    pub(crate) fn programs(&self) -> impl Iterator<Item = (usize, &Outcome)> {
        self.outcomes.programs()
    }

    /// What stopped the batch, or else the first error.
    pub(crate) fn failure(&self) -> Option<Code> {
        let stopped = if let Outcomes::Batch { stopped, .. } = &self.outcomes { stopped.as_ref() } else { None };
        stopped.or_else(|| self.programs().find_map(|(_, outcome)| outcome.error.as_ref())).map(|failure| failure.code)
    }
}

impl Outcomes {
    fn programs(&self) -> impl Iterator<Item = (usize, &Outcome)> {
        let (single, entries) = match self {
            Self::Single(outcome) => (Some(&**outcome), &[][..]),
            Self::Batch { entries, .. } => (None, &entries[..]),
        };
        let entries = entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.as_ref()?)));
        single.into_iter().enumerate().chain(entries)
    }
}

impl Outcome {
    fn fields(&self, shown: &render::Shown) -> crate::base::value::Fields {
        let error = self.error.as_ref().map(|error| fields!["code" => error.code.name(), "message" => &error.message, "line" => error.position.map(|at| at.line), "column" => error.position.map(|at| at.column)]);
        let trace = self.trace.iter().map(|call| fields!["command" => call.command, "target" => &call.target, "ok" => call.ok, "startMs" => call.start_ms, "endMs" => call.end_ms]);
        fields![
            "ok" => self.error.is_none(),
            "text" => &shown.text,
            "result" => Value::Json(self.result.to_json()),
            "logs" => Value::list(self.logs.kept()),
            "error" => error,
            "saved" => Value::list(&self.saved),
            "images" => Value::list(self.images.iter().map(|image| fields!["mimeType" => &image.mime_type, "data" => &image.data])),
            "truncated" => fields!["text" => shown.clipped, "logs" => self.logs.is_truncated()],
            "wallMs" => self.wall_ms,
            "trace" => Value::list(trace),
        ]
    }
}
