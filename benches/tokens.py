"""Tokens (o200k_base) for the tool's definition, beside the filesystem MCP server's. Needs npm and node."""

import json
import subprocess
import sys

from common import Mcp, figure, workspace
from peer_tools import driver, filesystem_server, print_versions, supernova_server


def definitions(server: Mcp) -> str:
    """The parts of a server's tools that a model is given."""
    with server:
        tools = server.request("tools/list")["tools"]
    given = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    return json.dumps(given, separators=(",", ":"), ensure_ascii=False)


def main() -> bool:
    print_versions("@modelcontextprotocol/server-filesystem", "gpt-tokenizer")
    with workspace() as where:
        texts = [definitions(supernova_server(where)), definitions(filesystem_server(where))]
    counted = subprocess.run(
        driver("count_tokens.mjs"), input=json.dumps(texts), capture_output=True, text=True, check=True
    )
    ours, theirs = json.loads(counted.stdout)
    return figure("tool definition, in tokens", ours, "", 640, f"the filesystem server's take {theirs:,}")


if __name__ == "__main__":
    sys.exit(not main())
