"""Tokens (o200k_base) for the tool's definition and for whole jobs, beside the filesystem MCP server plus a plain shell.

No live model takes part: both sides of each job are scripts (token_jobs.py), whose calls really run, on fresh copies.
Each turn is charged the tool definitions, the task, all earlier calls and results, and its own calls. A last turn reads
the last results. Reasoning, prose, a system prompt and prompt caching are left out. Needs npm and node.

With --show, prints every call and result.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from common import Mcp, Workspace, figure, workspace
from peer_tools import driver, filesystem_server, print_versions, supernova_server
from token_jobs import JOBS, Agent, Job, Script, copy_code

AIM_PERCENT = 70
SHELL = {
    "name": "shell",
    "description": "Run a bash command in the workspace. Returns its output, and its exit code if that is not 0.",
    "inputSchema": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}


class Cost(NamedTuple):
    turns: int
    conversation: int
    definitions: int

    @property
    def total(self) -> int:
        return self.conversation + self.definitions


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def count(texts: list[str]) -> list[int]:
    return json.loads(
        subprocess.run(
            driver("count_tokens.mjs"), input=json.dumps(texts), capture_output=True, text=True, check=True
        ).stdout
    )


def definitions(server: Mcp) -> list[dict[str, Any]]:
    """The parts of a server's tools that a model is given."""
    with server:
        return [{key: tool[key] for key in SHELL} for tool in server.request("tools/list")["tools"]]


def call(server: Mcp, where: Workspace, tool: str, arguments: dict[str, Any]) -> str:
    """What a model is shown of a call, whether or not it succeeds."""
    if tool != SHELL["name"]:
        return "\n".join(
            part["text"] for part in server.request("tools/call", name=tool, arguments=arguments)["content"]
        )
    done = subprocess.run(
        ["bash", "-c", arguments["command"]],
        cwd=where.root,
        env=where.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return done.stdout + (f"exit code {done.returncode}" if done.returncode else "")


def files(root: Path) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def play(job: Job, script: Script) -> tuple[Agent, dict[Path, bytes]]:
    """Does one side of a job on a fresh copy, checks its outcome, and gives the files that it leaves."""
    with workspace() as where:
        copy_code(where)
        check = job.prepare(where)
        with (supernova_server if script is job.ours else filesystem_server)(where) as server:
            agent = Agent(lambda tool, arguments: call(server, where, tool, arguments))
            script(agent)
        assert check(agent.seen), f"{script.__name__} has the wrong outcome:\n{agent.seen[-2000:]}"
        return agent, files(where.root)


def transcript(agent: Agent) -> list[str]:
    """The calls and then the results of each turn."""
    return [
        text
        for calls, results in agent.turns
        for text in ("\n".join(tool + compact(arguments) for tool, arguments in calls), "\n".join(results))
    ]


def cost(job: Job, agent: Agent, definition_tokens: int) -> Cost:
    history, *rest = count([job.task, *transcript(agent)])
    charged = 0
    for calls, results in zip(rest[::2], rest[1::2]):
        charged += history + calls
        history += calls + results
    turns = len(agent.turns) + 1
    return Cost(turns, charged + history, turns * definition_tokens)


def saving(name: str, ours: int, theirs: int, note: str = "") -> float:
    percent = 100 * (1 - ours / theirs)
    figure(name, percent, "%", detail=f"{ours:,} tokens, baseline {theirs:,}{note}{', LOST' if ours > theirs else ''}")
    return percent


def main(show: bool = False) -> bool:
    print_versions("@modelcontextprotocol/server-filesystem", "gpt-tokenizer")
    with workspace() as where:
        tools, peer_tools = definitions(supernova_server(where)), definitions(filesystem_server(where))
    our_tokens, peer_tokens, baseline_tokens = count(
        [compact(tools), compact(peer_tools), compact([*peer_tools, SHELL])]
    )
    small = figure("tool definition, in tokens", our_tokens, "", 640)
    figure(
        "  against the filesystem server",
        our_tokens / peer_tokens,
        "x",
        detail=f"its {len(peer_tools)} tools take {peer_tokens:,}",
    )

    costs = []
    for job in JOBS:
        (agent, left), (baseline, expected) = play(job, job.ours), play(job, job.baseline)
        assert left == expected, f"{job.name}: the two sides leave different files"
        if show:
            print(job.task, *transcript(agent), *transcript(baseline), sep="\n\n")
        ours, theirs = cost(job, agent, our_tokens), cost(job, baseline, baseline_tokens)
        saving(f"saving, {job.name}", ours.total, theirs.total, f", {ours.turns} turns against {theirs.turns}")
        saving("  without tool definitions", ours.conversation, theirs.conversation)
        costs.append((ours, theirs))

    ours, theirs = (Cost(*map(sum, zip(*side))) for side in zip(*costs))
    percent = saving("saving, all jobs", ours.total, theirs.total)
    saving("  without tool definitions", ours.conversation, theirs.conversation)
    # An aim is reported, but does not fail the run as a limit does.
    print(
        f"The aim of {AIM_PERCENT}% fewer tokens is {'met' if percent >= AIM_PERCENT else 'MISSED'}. No live model took part."
    )
    return small


if __name__ == "__main__":
    sys.exit(not main("--show" in sys.argv[1:]))
