"""Every form of every command at a large size and at a tenth of it, with pings going beside it.

Name some forms to run only those: python3 benches/scaling.py [NAME]...
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from common import BINARY, Mcp, Workspace, figure, workspace

# The server is killed past this.
MEMORY_CAP_MB = 2000
# Below these, a ratio would compare noise.
FLOOR_SECONDS, FLOOR_MB = 0.03, 8
MB = 1_000_000
TOOL_SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "isearch")]
    hits = {"hits": [{"path": "code.py", "line": 1}]}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "t", "version": "1"}},
        "tools/list": {"tools": tools},
        "tools/call": {"content": [], "structuredContent": params.get("arguments") if params.get("name") == "echo" else hits},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""

Files = Callable[[int], dict[str, str]]


def lines(size: int, ending: str = "\n") -> str:
    return "".join(f"line {number:09} of it{ending}" for number in range(size // 20))


def text(size: int) -> dict[str, str]:
    return {"f": lines(size)}


def code(size: int) -> dict[str, str]:
    return {"code.py": "".join(f"def step{n:07}(value):\n    return helper(value) + {n}\n" for n in range(size // 54))}


def records(size: int) -> dict[str, str]:
    return {"d.json": json.dumps({f"k{n}": {"id": n, "tags": ["a", "b"]} for n in range(size // 45)})}


def many(size: int) -> dict[str, str]:
    return {f"d{n // 100}/{n}.py": f"def name{n}():\n    pass\n" + "# padding\n" * 98 for n in range(size // 1000)}


def hunks(size: int) -> dict[str, str]:
    misnumbered = (f"@@ -1 +1 @@\n-line {n:09} of it\n+LINE {n}\n" for n in range(0, size // 20, 10))
    return {"f": lines(size), "p": "".join(misnumbered)}


@dataclass
class Form:
    """`size` is the bytes that it handles when large, which the program knows as `data.size`."""

    name: str
    size: int
    code: str
    files: Files = field(default=lambda size: {})
    # The error that it is meant to end with.
    fails: str = ""
    # What a syntax tree takes is not held to the size of its source.
    parses: bool = False


NUMBERED = "n => `line ${String(n * 10).padStart(9, '0')} of it`"
POLL = "await bash({sessionId: job.sessionId, action: 'poll', until: 'exit'})"
FORMS = [
    Form("read", 60 * MB, "(await read('f')).length", text),
    Form("read base64", 40 * MB, "(await read('f', 'base64')).length", text),
    Form("read window", 60 * MB, "(await read('f', 2, data.size / 40)).length", text),
    Form("read window view", 8 * MB, "(await read('f', {offset: 2, resolve: true})).lines", text),
    Form("read paths", 10 * MB, "(await read(await read({glob: '*.py'}))).length", many),
    Form("read folder", 4 * MB, "(await read('.')).length", lambda size: {f"{n:099}": "" for n in range(size // 100)}),
    Form("read json", 20 * MB, "Object.keys(await read('d.json', {json: true})).length", records),
    Form(
        "read selectors",
        20 * MB,
        "(await read('d.json', {json: Array.from({length: data.size / 1000}, (_, n) => `.k${n}.id`)})).length",
        records,
    ),
    Form("read missing key", 20 * MB, "await read('d.json', {json: '.nope'})", records, "has no key"),
    Form("read glob", 40 * MB, "(await read({glob: '**/*.py'})).length", many),
    Form("read grep", 40 * MB, "(await read({grep: /def /, context: 1})).length", many),
    Form("read grep, one file", 60 * MB, "(await read({grep: /00 of/})).length", text),
    Form("read grep, look-behind", 40 * MB, "(await read({grep: /(?<!x)def /, filesOnly: true})).length", many),
    Form("read grep, across lines", 30 * MB, "(await read({grep: /00 of it\\nline/})).length", text),
    Form("read lines by colon", 60 * MB, "(await read(`f:2-${data.size / 40}`)).length", text),
    Form("read names", 40 * MB, "(await read(['name7', 'name8', 'name9'])).length", many),
    Form("read folder outline", 20 * MB, "(await read('.', {outline: true})).items.length", many),
    Form(
        "read YAML",
        5 * MB,
        "await read('a.yml', {json: '[7]'})",
        lambda size: {"a.yml": "- key: a value\n" * (size // 15)},
        parses=True,
    ),
    Form(
        "read TOML",
        2 * MB,
        "await read('a.toml', {json: '.t[7]'})",
        lambda size: {"a.toml": "[[t]]\nkey = 12\n" * (size // 15)},
        parses=True,
    ),
    Form(
        "read JSON Lines",
        20 * MB,
        "await read('a.jsonl', {json: '[7]'})",
        lambda size: {"a.jsonl": '{"key": "a value"}\n' * (size // 19)},
    ),
    Form("read symbol", 40 * MB, "(await read('name7')).status", many),
    Form("read question", 40 * MB, "(await read('where is the padding')).status", many),
    Form("read evidence", 40 * MB, "(await read({query: 'name7', evidence: true})).spans.length", many),
    Form("read outline", 2 * MB, "(await read('code.py', {outline: true})).lineCount", code, parses=True),
    Form("read about", 2 * MB, "(await read('code.py', {about: 'helper value'})).length", code, parses=True),
    Form("read indexed", 2 * MB, "(await read({query: 'x', indexed: true})).status", code, parses=True),
    Form(
        "read headings",
        5 * MB,
        "(await read('a.md', {outline: true})).lineCount",
        lambda size: {"a.md": "## A title\n\nSome *words* that stand in it for a while.\n\n" * (size // 55)},
        parses=True,
    ),
    Form("write", 60 * MB, "await write('f', 'line\\n'.repeat(data.size / 5))"),
    Form("write base64", 40 * MB, "await write('f', 'AAAA'.repeat(data.size / 4), 'base64')"),
    Form("write append", 60 * MB, "await write('f', 'x\\n', {append: true})", text),
    Form("write, checked as JSON", 20 * MB, "await write('e.json', await read('d.json'))", records),
    Form("write, checked as YAML", 5 * MB, "await write('a.yml', '- key: a value\\n'.repeat(data.size / 15))"),
    Form(
        "write, checked as TOML",
        2 * MB,
        "await write('a.toml', '[[t]]\\nkey = 12\\n'.repeat(data.size / 15))",
        parses=True,
    ),
    Form(
        "write an object",
        5 * MB,
        "await write(Object.fromEntries(Array.from({length: data.size / 20}, (_, n) => [`k${n}`, n])), 'out.json')",
        fails="the path comes first",
    ),
    Form("edit", 60 * MB, "await edit('f', 'line 000000007', 'x')", text),
    Form("edit code", 2 * MB, "await edit(await read('step0000007'), 'def step(): pass')", code, parses=True),
    Form("edit, no match", 60 * MB, "await edit('f', 'line 7 of it', 'x')", text, "is not in"),
    Form("edit all", 20 * MB, "await edit('f', 'a', 'b', {all: true})", lambda size: {"f": "a" * size}),
    Form(
        "edit all, CRLF",
        20 * MB,
        "await edit('f', 'it\\n', 'a\\nb\\n', {all: true})",
        lambda size: {"f": lines(size, "\r\n")},
    ),
    Form(
        "edit edits",
        20 * MB,
        f"await edit('f', Array.from({{length: data.size / 200}}, (_, n) => ({{oldText: ({NUMBERED})(n), newText: 'x'}})))",
        text,
    ),
    Form(
        "edit view", 8 * MB, "const v = await read('f', {offset: 2, resolve: true}); await edit(v, v.text + 'x')", text
    ),
    Form("edit patch", 20 * MB, "await edit({path: 'f', patch: await read('p')})", hunks),
    Form("edit regex", 20 * MB, "await edit('f', /(\\d+) of/g, '<$1>')", text),
    Form("edit glob", 5 * MB, "await edit({glob: '*.py', oldText: 'pass', newText: '...'})", many),
    Form(
        "edit Begin Patch",
        20 * MB,
        "await edit({patch: '*** Update File: f\\n' + (await read('p')).replaceAll(' -1 +1 @@', '')})",
        hunks,
    ),
    Form(
        "edit folder",
        5 * MB,
        "await edit({path: 'a', moveTo: 'b'}); await edit({path: 'b', remove: true})",
        lambda size: {f"a/{n}": "x" * 1000 for n in range(size // 1000)},
    ),
    Form("edit moveTo", 60 * MB, "await edit({path: 'f', moveTo: 'g'})", text),
    Form("edit remove", 60 * MB, "await edit({path: 'f', remove: true})", text),
    Form(
        "checkpoint",
        5 * MB,
        "await edit(async () => { for (const f of await read({glob: '*.py'})) await edit(f, 'pass', '...') }, {verify: 'true'})",
        many,
    ),
    Form(
        "preview", 10 * MB, "(await edit(() => edit('f', '00 of', 'x', {all: true}), {keep: false})).diff.length", text
    ),
    Form("bash output", 19 * MB // 10, "(await bash('cat f')).length", text),
    Form("tag", 19 * MB // 10, "await $`cat ${'f'}`.text()", text),
    Form("bash failure", 19 * MB // 10, "await bash('sed s/.*/f:1/ f; false')", text, "exited with code 1"),
    Form("bash flood", 200 * MB, "await bash(`head -c ${data.size} /dev/zero`)", fails="too much"),
    Form("bash input", 60 * MB, "await bash('wc -c', {input: 'x'.repeat(data.size)})"),
    Form("bash changes", 10 * MB, "await bash('rm -r d*')", many),
    Form("job output", 60 * MB, f"const job = await bash('cat f', {{background: true}}); ({POLL}).cursor", text),
    Form(
        "job input",
        60 * MB,
        "const job = await bash('wc -c', {background: true});"
        f"await bash({{sessionId: job.sessionId, action: 'write', input: 'x'.repeat(data.size), eof: true}}); {POLL}",
    ),
    Form("tool", 10 * MB, "(await tools.own.echo({rows: Array(data.size / 20).fill('x'.repeat(17))})).rows.length"),
    Form(
        "tool, records",
        10 * MB,
        "const rows = Array.from({length: data.size / 40}, (_, id) => ({id, name: 'a name of some length'}));"
        "(await tools.own.echo({rows})).rows.length",
    ),
    Form("result, text", 60 * MB, "'é line\\n'.repeat(data.size / 8)"),
    Form("result, numbers", 40 * MB, "Array.from({length: data.size / 8}, (_, n) => 1e6 + n)"),
    Form(
        "result, records",
        20 * MB,
        "Array.from({length: data.size / 40}, (_, id) => ({id, name: 'a name of some length'}))",
    ),
    Form("log", 60 * MB, "console.log('é line\\n'.repeat(data.size / 8))"),
    Form("error", 60 * MB, "throw new Error('é line\\n'.repeat(data.size / 8))", fails="é line"),
]


@dataclass
class Cost:
    seconds: float
    megabytes: float
    longest_ping_ms: float
    text: str


def peak_mb(server: Mcp) -> float:
    return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def with_pings(server: Mcp, **arguments: object) -> Cost:
    before, start, longest, reply = peak_mb(server), time.perf_counter(), 0.0, None
    server.send({"id": "call", "method": "tools/call", "params": {"name": "supernova", "arguments": arguments}})
    while reply is None:
        time.sleep(0.003)
        sent = time.perf_counter()
        server.send({"id": "ping", "method": "ping"})
        while (message := json.loads(server.output.readline()))["id"] != "ping":
            reply = message["result"]
        longest = max(longest, time.perf_counter() - sent)
        if peak_mb(server) > MEMORY_CAP_MB:
            server.process.kill()
            sys.exit(f"the server passed {MEMORY_CAP_MB} MB on {arguments}")
    said = ("failed: " if reply.get("isError") else "") + reply["content"][0]["text"]
    return Cost(time.perf_counter() - start, peak_mb(server) - before, longest * 1000, said)


def server_in(where: Workspace, files: dict[str, str]) -> Mcp:
    for name, content in files.items():
        (where.root / name).parent.mkdir(exist_ok=True)
        (where.root / name).write_bytes(content.encode())
    config = where.root.parent / "config.json"
    tools = {"own": {"command": sys.executable, "args": ["-c", TOOL_SERVER]}}
    config.write_text(json.dumps({"mcpServers": tools, "maxHeapMb": 2000}))
    server = Mcp([BINARY, "mcp", "--config", str(config)], where)
    server.call("supernova", code="await read('help://tools'); await bash('true')")
    return server


def run(form: Form, size: int, timeout_ms: int = 600_000) -> Cost:
    with workspace() as where, server_in(where, form.files(size)) as server:
        return with_pings(server, code=form.code, data={"size": size}, timeoutMs=timeout_ms)


@dataclass
class Scaling:
    """Time and memory are those of the large call over the small one's. Lateness is past a deadline halfway."""

    form: Form
    time: float
    memory: float
    memory_per_byte: float
    ping_ms: float
    late_ms: float


def measure(form: Form) -> Scaling:
    small, large = run(form, form.size // 10), run(form, form.size)
    for cost in (small, large):
        assert form.fails in cost.text and cost.text.startswith("failed: ") == bool(form.fails), cost.text[:300]
    halfway_ms = max(int(large.seconds * 500), 1)
    cut = run(form, form.size, halfway_ms)
    scaling = Scaling(
        form,
        large.seconds / max(small.seconds, FLOOR_SECONDS),
        large.megabytes / max(small.megabytes, FLOOR_MB),
        large.megabytes * 2**20 / max(form.size, FLOOR_MB * MB),
        max(cost.longest_ping_ms for cost in (small, large, cut)),
        cut.seconds * 1000 - halfway_ms if "deadline" in cut.text[:300] else 0,
    )
    print(
        f"  {form.name:24}{large.seconds:6.2f} s {scaling.time:5.1f}x {large.megabytes:6.0f} MB {scaling.memory:5.1f}x"
        f" {scaling.memory_per_byte:5.1f} a byte  ping {scaling.ping_ms:4.0f} ms  late {scaling.late_ms:4.0f} ms",
        flush=True,
    )
    return scaling


def crowd() -> bool:
    """Eight programs at once, each of which reads four files of 60 MB."""
    with workspace() as where, server_in(where, dict.fromkeys("abcd", lines(60 * MB))) as server:
        cost = with_pings(server, programs=[{}] * 8, parallel=True, code="(await read([...'abcd'])).length")
    assert not cost.text.startswith("failed"), cost.text[:300]
    return figure(
        "memory for 8 reads of 240 MB at once", cost.megabytes, " MB", 1200, f"ping {cost.longest_ping_ms:.0f} ms"
    )


def main(names: list[str]) -> bool:
    results = [measure(form) for form in FORMS if not names or form.name in names]

    def worst(title: str, value: Callable[[Scaling], float], unit: str, at_most: float | None) -> bool:
        result = max(results, key=value)
        return figure(title, value(result), unit, at_most, result.form.name)

    met = [
        worst("time for ten times the input", lambda it: it.time, "x", 15),
        worst("memory for ten times the input", lambda it: it.memory, "x", 15),
        worst("memory for each byte handled", lambda it: it.memory_per_byte * (not it.form.parses), "x", 10),
        worst("the same, where a file is parsed", lambda it: it.memory_per_byte * it.form.parses, "x", 10),
        worst("the longest wait of a ping", lambda it: it.ping_ms, " ms", 100),
        worst("the latest answer after a deadline", lambda it: it.late_ms, " ms", 100),
        bool(names) or crowd(),
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
