"""Renames in real packages, judged by a type checker: python3 benches/refactor.py [LANGUAGE]...

Needs ty, mypy, TypeScript 7's tsc and rust-analyzer on PATH.
"""

import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from common import BINARY, Mcp, Workspace, figure, workspace
from source import Package, sources

RENAMES = 30
TIMED = 8


class Trial(NamedTuple):
    package: Package
    server: list[str]
    checker: list[str]
    added: dict[str, str]


class Method(NamedTuple):
    path: str
    name: str
    qualified: str
    line: int


TSCONFIG = {
    "compilerOptions": {"strict": True, "noEmit": True, "target": "esnext", "module": "preserve", "types": []},
    "include": ["src"],
}
TRIALS = {
    "python": Trial(
        Package("pip", "rich", "13.9.4", ".", "Python"),
        ["ty", "server"],
        ["mypy", "--check-untyped-defs", "--ignore-missing-imports", "--cache-dir=../mypy", "rich"],
        {},
    ),
    "typescript": Trial(
        Package("npm", "rxjs", "7.8.1", ".", "TypeScript"),
        ["tsc", "--lsp", "--stdio"],
        ["tsc", "--pretty", "false"],
        {"tsconfig.json": json.dumps(TSCONFIG)},
    ),
    "rust": Trial(
        Package("cargo", "regex-syntax", "0.8.5", ".", "Rust"),
        ["rust-analyzer"],
        ["cargo", "check", "--quiet", "--all-targets", "--message-format=short"],
        {".gitignore": "target\n"},
    ),
}
ERROR = re.compile(r"^([^\s:(]+)[:(](\d+)[:,].*?\berror\b(.*)", re.MULTILINE)


def errors(trial: Trial, root: Path) -> set[str]:
    done = subprocess.run(trial.checker, cwd=root, capture_output=True, text=True, check=False)
    found = {f"{path}:{line}" for path, line, _ in ERROR.findall(done.stdout + done.stderr)}
    assert found or done.returncode == 0, done.stdout + done.stderr
    return found


def shared_methods(where: Workspace) -> list[Method]:
    """Methods whose name another type has too, in a seeded order."""
    outline = "return (await read('.', {outline: true})).items.filter(item => item.kind == 'method')"
    by_name = defaultdict(list)
    for item in where.run(outline)["result"]:
        if "." in item["qualifiedName"] and not re.match(r"__|constructor|\W", item["name"]):
            by_name[item["name"]].append(Method(item["path"], item["name"], item["qualifiedName"], item["line"]))
    shared = [methods for methods in by_name.values() if len({method.qualified for method in methods}) > 1]
    chooser = random.Random(1)
    # One of each name before a second of any.
    ranked = [
        (rank, chooser.random(), it) for same in shared for rank, it in enumerate(chooser.sample(same, len(same)))
    ]
    return [method for _, _, method in sorted(ranked)]


def rename(server: Mcp, method: Method, old: str, new: str) -> tuple[bool, str]:
    options = {"rename": method.qualified.removesuffix(method.name) + old, "to": new, "path": method.path}
    arguments = {"code": "return edit(data)", "data": options, "timeoutMs": 300_000}
    result = server.request("tools/call", name="supernova", arguments=arguments)
    return not result.get("isError"), result["content"][0]["text"]


def judge(language: str, trial: Trial, where: Workspace, server: Mcp) -> tuple[bool, list[Method]]:
    known, outcomes, renamed = errors(trial, where.root), Counter[str](), list[Method]()
    for method in shared_methods(where):
        is_done, receipt = rename(server, method, method.name, method.name + "_anew")
        if not is_done:
            outcomes["refused"] += 1
            print(f"    {receipt.splitlines()[0][:150]}")
            continue
        broken = errors(trial, where.root) - known
        unsure = receipt.partition(" unsure:\n")[2].partition("\nleft ")[0]
        warnings = f"\n{unsure}\n" + receipt.partition("\ncheck: the rename left")[2]
        is_listed = any(f"\n{place}: " in warnings for place in broken)
        outcomes["listed" if is_listed else "silent" if broken else "whole"] += 1
        if broken and not is_listed:
            print(
                f"    {method.qualified} broke {sorted(broken)[:5]}, and said: {receipt.partition('check:')[2][:200]}"
            )
        server.call("supernova", code="await undo()")
        renamed.append(method)
        if len(renamed) == RENAMES:
            break
    detail = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    return figure(f"{language}: renames that broke in silence", outcomes["silent"], "", 0, detail), renamed


class LanguageClient:
    """The least that renames with a server alone: it asks, writes the files, and says that they changed."""

    def __init__(self, command: list[str], root: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=root, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.versions = Counter[Path]()
        folders = [{"uri": root.as_uri(), "name": "root"}]
        options = {"checkOnSave": False} if command == ["rust-analyzer"] else None
        self.request("initialize", capabilities={}, workspaceFolders=folders, initializationOptions=options)
        self.send(method="initialized", params={})

    def send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.input.flush()

    def request(self, method: str, **params: Any) -> Any:
        self.send(id=0, method=method, params={"processId": None, "rootUri": None, **params})
        while True:
            length = int(self.output.readline().split(b":")[1])
            while self.output.readline().strip():
                pass
            message = json.loads(self.output.read(length))
            if "method" not in message:
                return message.get("result")
            if "id" in message:
                self.send(id=message["id"], result=None)

    def show(self, path: Path) -> None:
        self.versions[path] += 1
        document, text = {"uri": path.as_uri(), "version": self.versions[path]}, path.read_text()
        if self.versions[path] == 1:
            language = {".py": "python", ".ts": "typescript", ".rs": "rust"}[path.suffix]
            opened = {**document, "languageId": language, "text": text}
            self.send(method="textDocument/didOpen", params={"textDocument": opened})
        else:
            changed = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.send(method="textDocument/didChange", params=changed)

    def rename(self, path: Path, line: int, old: str, new: str) -> bool:
        if path not in self.versions:
            self.show(path)
        found = re.search(rf"\b{old}\b", path.read_text().split("\n")[line - 1])
        position = {"line": line - 1, "character": found.start() if found else 0}
        edit = self.request("textDocument/rename", textDocument={"uri": path.as_uri()}, position=position, newName=new)
        changes = (edit or {}).get("changes") or {
            change["textDocument"]["uri"]: change["edits"] for change in (edit or {}).get("documentChanges", [])
        }
        for uri, edits in changes.items():
            file = Path(uri.removeprefix("file://"))
            lines = file.read_text().split("\n")
            for one in sorted(edits, key=lambda one: -one["range"]["start"]["character"]):
                start, end = one["range"]["start"], one["range"]["end"]
                text = lines[start["line"]]
                lines[start["line"]] = text[: start["character"]] + one["newText"] + text[end["character"] :]
            file.write_text("\n".join(lines))
            self.show(file)
        return bool(changes)


def race(language: str, trial: Trial, methods: list[Method], server: Mcp, copy: Path) -> bool:
    """Each renames a method there and back, three times. The first round warms it up."""
    client = LanguageClient(trial.server, copy)
    first, deadline = methods[0], time.monotonic() + 300
    while not client.rename(copy / first.path, first.line, first.name, "warm"):
        assert time.monotonic() < deadline, "the server renames nothing"
        time.sleep(1)
    client.rename(copy / first.path, first.line, "warm", first.name)
    ours, theirs = [], []
    for method in methods[:TIMED]:
        names = [method.name, method.name + "_anew"]
        for turn in range(6):
            old, new = names[turn % 2], names[1 - turn % 2]
            started = time.perf_counter()
            rename(server, method, old, new)
            between = time.perf_counter()
            client.rename(copy / method.path, method.line, old, new)
            if turn >= 2:
                ours.append(between - started)
                theirs.append(time.perf_counter() - between)
            time.sleep(0.3)
    client.process.kill()
    our_time, their_time = statistics.median(ours), statistics.median(theirs)
    detail = f"{1000 * our_time:.0f} ms against {1000 * their_time:.0f} ms"
    return figure(f"{language}: a warm rename against the server's own", our_time / their_time, "x", 2, detail)


def run(language: str) -> bool:
    trial = TRIALS[language]
    with workspace() as where:
        skipped = shutil.ignore_patterns("dist", "tsconfig*", "*.dist-info", ".cargo-checksum.json")
        shutil.copytree(sources(trial.package), where.root, ignore=skipped, dirs_exist_ok=True)
        for name, text in trial.added.items():
            (where.root / name).write_text(text)
        copy = shutil.copytree(where.root, where.root.with_name("copy"))
        with Mcp([BINARY, "mcp"], where) as server:
            is_sound, renamed = judge(language, trial, where, server)
            return race(language, trial, renamed, server, copy) and is_sound


if __name__ == "__main__":
    results = [run(language) for language in sys.argv[1:] or TRIALS]
    sys.exit(not all(results))
