"""What tracking costs real commands, against the same commands under --track off."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time

from common import BINARY, Mcp, Workspace, figure, workspace

ROUNDS = 11
SUITE_PACKAGE = "toolz==1.0.0"
SUITE = "../venv/bin/python -m pytest -q --doctest-modules toolz"
CRATE = """[package]
name = "sample"
version = "0.1.0"
edition = "2021"

[dependencies]
regex = "1"
"""


def shell(where: Workspace, script: str) -> None:
    subprocess.run(["bash", "-ec", script], cwd=where.root, env=where.env, check=True, capture_output=True)


def seconds(server: Mcp, command: str) -> float:
    start = time.perf_counter()
    server.call("supernova", code="await bash(data.command); return 0", data={"command": command}, timeoutMs=900_000)
    return time.perf_counter() - start


def best_times(where: Workspace, flags: list[list[str]], command: str, reset: str = ":") -> tuple[float, float]:
    """Two servers take turns, and each goes first as often as the other. Noise only adds time, so the best counts."""
    with Mcp([BINARY, "mcp", *flags[0]], where) as first, Mcp([BINARY, "mcp", *flags[1]], where) as second:
        times: dict[Mcp, list[float]] = {first: [], second: []}
        for turn in range(ROUNDS + 1):
            for server in (first, second) if turn % 2 else (second, first):
                shell(where, reset)
                times[server].append(seconds(server, command))
    return min(times[first]), min(times[second])


def against_off(where: Workspace, name: str, command: str, at_most: float | None, reset: str = ":") -> bool:
    ours, theirs = best_times(where, [[], ["--track", "off"]], command, reset)
    return figure(name, ours / theirs, "x", at_most, f"{ours:.3f} s against {theirs:.3f} s")


def add_suite(where: Workspace) -> None:
    shell(
        where,
        f"""python3 -m venv ../venv; ../venv/bin/pip install -q pytest
        ../venv/bin/pip install -q --no-compile --target . {SUITE_PACKAGE}; git init -q; git add -A""",
    )


def test_suite() -> bool:
    with workspace() as where:
        add_suite(where)
        return against_off(where, "a pytest suite (toolz)", SUITE, 1.05)


def cargo_build() -> bool:
    with workspace() as where:
        (where.root / "Cargo.toml").write_text(CRATE)
        shell(where, "mkdir src; echo 'fn main() {}' > src/main.rs; echo /target > .gitignore; cargo fetch -q")
        shell(where, "git init -q; git add -A")
        return against_off(where, "cargo build from nothing (regex)", "cargo build -q --offline", 1.05, "rm -rf target")


def fill(where: Workspace, count: int) -> None:
    for number in range(count):
        folder = where.root / f"d{number // 100}"
        folder.mkdir(exist_ok=True)
        (folder / f"{number}.txt").write_text(f"line of file {number}\n" * 50)


def bulk_changes() -> bool:
    with workspace() as where:
        fill(where, 10_000)
        shell(where, "echo /target > .gitignore; cp -r d1? ..")
        return all(
            [
                against_off(where, "sed -i on 1,000 files", "sed -i s/line/lines/ d2?/*", 5),
                against_off(where, "rm -r of 1,000 files", "rm -r d1?", None, "cp -r ../d1? ."),
                against_off(
                    where, "cp -r of 1,000 into an ignored folder", "mkdir target; cp -r d3? target", 2, "rm -rf target"
                ),
            ]
        )


def by_size(count: int) -> bool:
    """One command that changes one file. A scan's peer is one listing of the same tree with `find`."""
    command = "echo more >> d0/0.txt"
    with workspace() as where:
        fill(where, count)
        with Mcp([BINARY, "mcp", "--track", "scan"], where) as scan, Mcp([BINARY, "mcp"], where) as watch:
            first = seconds(scan, command)
            scans, watches, finds = [], [], []
            for _ in range(ROUNDS):
                scans.append(seconds(scan, command))
                watches.append(seconds(watch, command))
                start = time.perf_counter()
                shell(where, "find . -size +1G")
                finds.append(time.perf_counter() - start)
    scanned, found = statistics.median(scans), statistics.median(finds)
    figure(f"watch, one change among {count:,} files", statistics.median(watches) * 1000, " ms")
    return figure(
        f"scan of {count:,} files, over find", scanned / found, "x", None, f"{scanned:.2f} s; the first {first:.1f} s"
    )


def full_journal() -> bool:
    """One write to a full journal, against one to an empty one."""

    def write_ms(server: Mcp) -> float:
        start = time.perf_counter()
        server.call("supernova", code="await write('f', 'line\\n', {append: true}); return 0")
        return (time.perf_counter() - start) * 1000

    with workspace() as old, workspace() as new, Mcp([BINARY, "mcp"], old) as full, Mcp([BINARY, "mcp"], new) as empty:
        for _ in range(500):
            full.call("supernova", code="for (let i = 0; i < 120; i++) await write('g', `${Math.random()}`)")
        pairs = [(write_ms(full), write_ms(empty)) for _ in range(40)]
    ours, theirs = (statistics.median(side) for side in zip(*pairs))
    return figure(
        "a write after 60,000 others, over the first",
        ours / theirs,
        "x",
        None,
        f"{ours:.1f} ms against {theirs:.1f} ms",
    )


def main() -> bool:
    return all([test_suite(), cargo_build(), bulk_changes(), by_size(10_000), by_size(100_000), full_journal()])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
