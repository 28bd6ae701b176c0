"""What a command costs over spawning it directly, and the memory that a flood of output takes."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

from common import BINARY, Mcp, figure, workspace

ROUNDS = 20
COMMANDS_A_ROUND = 25
FLOOD_BYTES = 200_000_000
FLOOD = f"yes 'a line of output from a long build' | head -c {FLOOD_BYTES}"

# Timed inside the program, so that each sample is the whole wait for one `await`.
TIMED = f"""
const times = [];
for (let i = 0; i < {COMMANDS_A_ROUND}; i++) {{
  const start = performance.now();
  await bash("true");
  times.push(performance.now() - start);
}}
return JSON.stringify(times);
"""
FLOODS = {
    "a command": "return bash(flood).catch(e => e.message.match(/Its (\\d+) bytes/)[1])",
    "a job": """const {sessionId} = await bash(flood, {background: true});
        return (await bash({sessionId, action: "poll", until: "exit"})).cursor""",
}


def spawn_ms(bash: str, env: dict[bytes, bytes]) -> float:
    start = time.perf_counter()
    os.waitpid(os.posix_spawn(bash, ["bash", "-c", "true"], env), 0)
    return (time.perf_counter() - start) * 1000


def overhead() -> bool:
    bash = shutil.which("bash") or "/bin/bash"
    direct: list[float] = []
    through: list[float] = []
    with workspace() as where, Mcp([BINARY, "mcp"], where) as server:
        env = {os.fsencode(name): os.fsencode(value) for name, value in where.env.items()}
        server.call("supernova", code=TIMED)
        # Interleaved, so that a change in the machine's load falls on both.
        for _ in range(ROUNDS):
            direct += [spawn_ms(bash, env) for _ in range(COMMANDS_A_ROUND)]
            through += json.loads(server.call("supernova", code=TIMED))
    ours, theirs = statistics.median(through), statistics.median(direct)
    return figure('bash("true") over a direct spawn', ours / theirs, "x", 2, f"{ours:.2f} ms against {theirs:.2f} ms")


def memory_mb(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith(field)) * 1024 / 1e6


def growth(name: str, code: str) -> bool:
    """The server's peak over its size at rest. Output goes straight to it, past its helper processes."""
    with workspace() as where, Mcp([BINARY, "mcp"], where) as server:
        server.call("supernova", code='return bash("echo")')
        before = memory_mb(server.process.pid, "VmRSS")
        passed = int(server.call("supernova", code=f"const flood = {json.dumps(FLOOD)}; {code}"))
        assert passed == FLOOD_BYTES, passed
        peak = memory_mb(server.process.pid, "VmHWM")
    return figure(f"memory growth, 200 MB from {name}", peak - before, " MB", 50, f"from {before:.0f} MB")


def main() -> bool:
    return all([overhead(), *(growth(name, code) for name, code in FLOODS.items())])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
