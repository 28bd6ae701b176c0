"""The cost of a checkpoint against a plain loop, its growth with the files, and the memory of a line window."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from common import BINARY, Workspace, figure, workspace

FILES_PER_FOLDER = 100
CHECKPOINT = f"""await edit(async () => {{
  for (let n = 0; n < data.count; n++) await write(`${{Math.floor(n / {FILES_PER_FOLDER})}}/${{n}}.txt`, data.text);
}})"""


def content(version: int) -> str:
    return f"version {version} of a line in a source file\n" * 30


def populate(where: Workspace, count: int) -> list[Path]:
    paths = [where.root / str(n // FILES_PER_FOLDER) / f"{n}.txt" for n in range(count)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(content(0))
    return paths


def plain_loop(paths: list[Path], text: str) -> None:
    for path in paths:
        temp = f"{path}.tmp"
        descriptor = os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
        os.write(descriptor, text.encode())
        os.fsync(descriptor)
        os.close(descriptor)
        os.rename(temp, path)


def checkpoint(where: Workspace, count: int, text: str) -> None:
    config = where.root.parent / "limits.json"
    config.write_text(f'{{"maxHostCalls": {count + 10}}}')
    report = where.run(CHECKPOINT, "--config", str(config), data={"count": count, "text": text}, timeoutMs=600_000)
    assert len(report["saved"]) == count


def seconds(action: Callable[[], None]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_times(count: int, repeats: int) -> tuple[float, float]:
    """Of the plain loop and of a whole `supernova run`, taking turns on the same files."""
    with workspace() as where:
        paths = populate(where, count)
        rounds = [
            (seconds(lambda: plain_loop(paths, content(1))), seconds(lambda: checkpoint(where, count, content(2))))
            for _ in range(repeats)
        ]
    plain, ours = zip(*rounds)
    return statistics.median(plain), statistics.median(ours)


def window_megabytes() -> float:
    """The peak memory of the largest process that reads the last lines of a 1 GB file."""
    line, lines_per_block, blocks = "x" * 99 + "\n", 10_000, 1_000
    with workspace() as where:
        with open(where.root / "big.log", "w") as log:
            log.writelines(line * lines_per_block for _ in range(blocks))
        code = f'return read("big.log", {lines_per_block * blocks - 9}, 10)'
        run = subprocess.Popen(
            [BINARY, "run", "--code", code], cwd=where.root, env=where.env, stdout=subprocess.PIPE, text=True
        )
        assert run.stdout and run.stdout.read().split() == [line.strip()] * 10
        return os.wait4(run.pid, 0)[2].ru_maxrss * 1024 / 1e6


def main() -> bool:
    # First, because a child's peak counts what this process held when it forked.
    met = figure("line window at the end of a 1 GB file", window_megabytes(), " MB", 50)
    plain, ours = median_times(1_000, repeats=3)
    met &= figure(
        "1,000-file checkpoint, against a plain loop", ours / plain, "x", 3, f"{ours:.2f} s and {plain:.2f} s"
    )
    plain_large, ours_large = median_times(10_000, repeats=1)
    met &= figure(
        "cost of a file at 10,000, against 1,000",
        ours_large / ours / 10,
        "x",
        1.5,
        f"{ours_large:.2f} s; the plain loop {plain_large:.2f} s",
    )
    return met


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
