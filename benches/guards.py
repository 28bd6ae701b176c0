"""What --guard and --hide cost real commands, against the same commands with no guard and no tracking."""

import sys

from common import Workspace, figure, workspace
from tracking import SUITE, add_suite, best_times, fill

GUARD, HIDE = ["--guard"], ["--hide", ".env"]


def cost(where: Workspace, name: str, command: str, flags: list[str], at_most: float | None = None) -> bool:
    ours, theirs = best_times(where, [flags, ["--track", "off"]], command)
    return figure(f"{name} under {flags[0]}", ours / theirs, "x", at_most, f"{ours:.4f} s against {theirs:.4f} s")


def main() -> bool:
    with workspace() as where:
        add_suite(where)
        (where.root / ".env").write_text("API_TOKEN=made-up-value-1\n")
        is_met = cost(where, "a pytest suite (toolz)", SUITE, GUARD, 1.05)
        cost(where, "a pytest suite (toolz)", SUITE, HIDE)
        fill(where, 10_000)
        for flags in (GUARD, HIDE):
            cost(where, "rg over 10,000 files", "rg -c 'file 77' d*", flags)
            cost(where, "true, among 10,000 files", "true", flags)
        return is_met


if __name__ == "__main__":
    sys.exit(not main())
