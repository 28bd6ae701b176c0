//! `bash(command)`: a command that the program waits for.

use super::{
    command_line::CommandLine,
    running::{Ran, expect_success, run_to_end, shell_call},
};
use crate::{
    base::{error::Result, value::fields},
    commands::{
        call::{Call, Effect},
        form::{Form, Trigger},
        options::Options,
    },
};

pub const FORM: Form = Form {
    name: "a command in the foreground",
    trigger: Trigger::Otherwise,
    options: &["command", "args", "cwd", "env", "input", "timeoutMs", "timeout", "parallel", "pty", "check"],
    parse,
    listing: None,
};

fn parse(options: &mut Options) -> Result<Call> {
    if options.flag("pty")? {
        return Err(options.invalid("pty needs background:true, since only a job has a terminal"));
    }
    let (line, must_succeed) = (CommandLine::parse(options)?, options.flag_or("check", true)?);
    shell_call(line.label(), options, Effect::ChangesFiles, async move |scope| {
        if must_succeed {
            let Ran { stdout, stderr, .. } = expect_success(&line, &scope).await?;
            return Ok((stdout + &stderr).into());
        }
        let ran = run_to_end(&line, &scope).await?;
        if ran.code != 0 {
            scope.notes.add_all(ran.denials(&scope).await?);
        }
        Ok(fields!["exitCode" => ran.code, "stdout" => ran.stdout, "stderr" => ran.stderr].into())
    })
}
