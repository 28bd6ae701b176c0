//! `help://`

use std::collections::BTreeMap;

use tokio::task::JoinSet;

use crate::{
    base::{
        deadline::Deadline,
        error::{Result, fail},
        text,
    },
    downstream::{self, Server, Servers},
};

/// The MCP tool's description.
pub const REFERENCE: &str = include_str!("../../../REFERENCE.md");
pub const MANUAL: &str = include_str!("../../../docs/commands.md");
/// Clients cut a description at 2,048 bytes.
const MAX_DESCRIPTION_BYTES: usize = 2000;

/// The reference, and as many of the `servers`' names as fit.
pub fn description<'s>(servers: impl Iterator<Item = &'s String> + Clone) -> String {
    let with = |count| {
        format!(
            "{REFERENCE}await tools.server.tool(args) calls other MCP servers ({}); read(\"help://tools\") lists tools\n",
            text::some_of(servers.clone(), count)
        )
    };
    let counts = (0..=servers.clone().count()).rev().filter(|_| servers.clone().next().is_some());
    counts.map(with).find(|text| text.len() <= MAX_DESCRIPTION_BYTES).unwrap_or_else(|| REFERENCE.into())
}

pub fn page(name: &str) -> Result<&'static str> {
    if !name.is_empty() {
        fail!(
            NotFound,
            "help://{name} cannot be read this way. The pages are help://, help://tools and help://tools/server/tool, each read by itself"
        );
    }
    Ok(MANUAL)
}

/// `page` is what follows `help://tools`.
pub async fn tools(page: &str, servers: &Servers, deadline: &Deadline) -> Result<String> {
    match page.trim_matches('/').split_once('/').ok_or(page.trim_matches('/')) {
        Ok((server, tool)) => {
            let server = servers.find(server)?;
            Ok(downstream::signature(&server.name, &server.tool(tool, deadline).await?))
        }
        Err("") if servers.all().next().is_none() => {
            Ok("There are no tools: supernova's config has no mcpServers.".into())
        }
        Err("") => {
            // One server that never starts must not hide the others.
            let (patience, mut listing) =
                (Deadline::after(deadline.remaining() / 2, Default::default()), JoinSet::new());
            for (index, server) in servers.all().enumerate() {
                let (server, patience) = (server.clone(), patience.clone());
                listing.spawn(async move {
                    (
                        index,
                        list(&server, &patience)
                            .await
                            .unwrap_or_else(|failure| format!("{}: unavailable: {failure}", server.name)),
                    )
                });
            }
            let lists: BTreeMap<_, _> = deadline.within(listing.join_all()).await?.into_iter().collect();
            let lists: Vec<_> = lists.into_values().collect();
            Ok(lists.join("\n") + "\nFor a signature, read help://tools/server/tool")
        }
        Err(server) => list(&servers.find(server)?, deadline).await,
    }
}

async fn list(server: &std::sync::Arc<Server>, deadline: &Deadline) -> Result<String> {
    let lines = server.tools(deadline).await?.into_iter().map(|tool| {
        let about = tool.description.as_deref().unwrap_or_default().trim();
        format!(
            "\n {}: {}",
            tool.name,
            text::shorten(about.lines().next().and_then(|line| line.split(". ").next()).unwrap_or_default(), 100)
        )
    });
    Ok(server.name.clone() + &lines.collect::<String>())
}
