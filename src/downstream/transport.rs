//! A server's process and pipes. It runs under a reaper, so it ends with supernova whatever happens.
//!
//! OutputCleaner on stdout is passed over, and a reply that is too large or unreadable fails its own call alone.

use std::{
    io,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use regex::Regex;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::settings::{ServerEntry, Site};
use crate::{
    base::{
        blocking::blocking_if_bulky,
        error::{Failure, Result},
        limits::MAX_FILE_BYTES,
        sync::lock,
        text,
    },
    shell::{Confinement, Launch, Process, Reaper, Stream},
    workspace::paths,
};

/// The JSON-RPC code of the error that stands in for an oversized reply.
pub const TOO_LARGE: i32 = -32_413;
const KEPT_STDERR: usize = 1500;
/// Of each end of an oversized line, where its id may be.
const KEPT_ENDS: usize = 200;
/// For a server to end by itself once its input is closed.
const GRACE: Duration = Duration::from_millis(200);

/// The end of what a server has written besides protocol.
#[derive(Clone, Default)]
pub struct Stderr(Arc<Mutex<Vec<u8>>>);

impl Stderr {
    fn push(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        kept.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_STDERR)..]);
        let surplus = kept.len().saturating_sub(KEPT_STDERR);
        kept.drain(..surplus);
    }

    /// For the end of an error message.
    pub fn quote(&self) -> String {
        let text = String::from_utf8_lossy(&lock(&self.0)).into_owned();
        if text.trim().is_empty() {
            String::new()
        } else {
            format!("\nIts stderr ends:\n{}", crate::base::control_codes::clean(text.trim()))
        }
    }
}

/// Dropping it ends the server.
pub struct Life {
    closed: CancellationToken,
    ending: watch::Receiver<Option<String>>,
}

impl Life {
    pub fn is_open(&self) -> bool {
        !self.closed.is_cancelled()
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Ends the server if it has not ended, and says how it did. Its stderr is then whole.
    pub async fn epitaph(&self) -> String {
        self.close();
        self.ending.clone().wait_for(Option::is_some).await.ok().and_then(|how| how.clone()).unwrap_or_default()
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        self.close();
    }
}

pub struct Pipes {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    incoming: mpsc::Receiver<ServerJsonRpcMessage>,
}

pub async fn start(settings: &ServerEntry, site: &Site, stderr: Stderr) -> Result<(Pipes, Life)> {
    let streams = || {
        io::Result::Ok((
            Stream::to_command()?,
            Stream::from_command()?,
            Stream::from_command()?,
            Reaper::start(&site.executable, &Confinement::default())?,
        ))
    };
    let ((input, their_input), (output, their_output), (errors, their_errors), reaper) =
        streams().map_err(|error| Failure::io("make its pipes", error))?;
    let env = settings.env.iter().map(|(name, value)| (name.clone(), value.into()));
    let env = env.chain([("PWD".into(), site.root.clone().into())]).collect();
    let program = paths::expand_home(settings.command.as_ref()).display().to_string();
    let launch = Launch {
        program: program.into(),
        args: settings.args.clone(),
        cwd: site.root.clone(),
        env,
        on_terminal: false,
    };
    let process = reaper.run(launch, [their_input, their_output, their_errors]).await?;

    let ((outgoing, mut to_write), (to_client, incoming), (ended, ending)) =
        (mpsc::unbounded_channel::<Vec<u8>>(), mpsc::channel(16), watch::channel(None));
    let closed = CancellationToken::new();
    let life = Life { closed: closed.clone(), ending };
    tokio::spawn(async move {
        let writing = async move {
            while let Some(line) = to_write.recv().await
                && input.write_all(&line).await.is_ok()
            {}
        };
        let noting = async {
            let mut buffer = Vec::new();
            loop {
                stderr.push(errors.read(&mut buffer).await);
            }
        };
        tokio::select! {
            biased;
            () = read_messages(&output, &to_client, &stderr) => {}
            () = closed.cancelled() => {}
            () = writing => {}
            never = noting => never,
        }
        closed.cancel();
        let how = finish(process).await;
        errors.drain(&mut Vec::new(), |bytes| stderr.push(bytes));
        ended.send(Some(how))
    });
    Ok((Pipes { outgoing, incoming }, life))
}

async fn finish(mut process: Process) -> String {
    match tokio::time::timeout(GRACE, process.ended()).await {
        Ok(exit) => exit.map_or("it was killed".into(), |exit| format!("it exited with code {}", exit.code)),
        Err(_) => {
            process.stop().await;
            "it closed its pipe".into()
        }
    }
}

/// Returns at the end of the stream, or at a lost reply that no call can be matched to.
async fn read_messages(output: &Stream, to_client: &mpsc::Sender<ServerJsonRpcMessage>, stderr: &Stderr) {
    let (mut buffer, mut line, mut is_oversized) = (Vec::new(), Vec::new(), false);
    while output.read_or_end(&mut buffer).await {
        for part in buffer.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(part);
            is_oversized |= line.len() > MAX_FILE_BYTES;
            if is_oversized && line.len() > 2 * KEPT_ENDS {
                line = [&line[..KEPT_ENDS], &line[line.len() - KEPT_ENDS..]].concat();
            }
            if !part.ends_with(b"\n") {
                continue;
            }
            let (line, was_oversized) = (std::mem::take(&mut line), std::mem::take(&mut is_oversized));
            let parsing = blocking_if_bulky(line.len(), move || Ok((message(&line, was_oversized), line)));
            let Ok((message, line)) = parsing.await else { return };
            match message {
                Some(message) => _ = to_client.send(message).await,
                None if was_oversized && line.starts_with(b"{") => {
                    return stderr.push(b"\n(a message on its stdout was too large to read)");
                }
                None => stderr.push(&line),
            }
        }
    }
}

/// The message on a line, or an error for the call that the line was meant to answer.
fn message(line: &[u8], is_oversized: bool) -> Option<ServerJsonRpcMessage> {
    // An id stands before the result or after it, never inside it.
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\A\{[^{]*?"id" ?: ?([0-9]+)|"id" ?: ?([0-9]+)[^{}]*\}\s*\z"#).expect("a valid pattern")
    });
    let line = String::from_utf8_lossy(line);
    // A banner without a line ending runs into the next message.
    let json = &line[line.find('{')?..];
    let (code, problem) = match serde_json::from_str(json) {
        _ if is_oversized => {
            (TOO_LARGE, format!("its reply is over the limit of {} MiB. Ask for less", MAX_FILE_BYTES >> 20))
        }
        Ok(message) => return Some(message),
        Err(error)
            if json.len() == line.len()
                && json.contains("\"jsonrpc\"")
                && !text::head(json, KEPT_ENDS).contains("\"method\"") =>
        {
            (-32_700, format!("its reply cannot be read: {error}"))
        }
        Err(_) => return None,
    };
    let id: u64 = ID.captures(json)?.extract::<1>().1[0].parse().ok()?;
    serde_json::from_value(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": problem}})).ok()
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(
            crate::ipc::channel::json_line(&message)
                .and_then(|line| self.outgoing.send(line).map_err(|_| io::ErrorKind::BrokenPipe.into())),
        )
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
