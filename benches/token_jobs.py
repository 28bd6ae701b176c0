"""Everyday jobs on undici's code, each scripted for supernova and for the filesystem server plus a shell.

A script may use only its task and the results of its earlier turns, which `Agent.find` and `Agent.saw` check. Both sides
look before they change anything. The baseline takes the shell wherever that is shorter than a filesystem tool.
The log is generated, and the bug and the stale report are planted.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from common import Workspace
from engine import write_inputs
from source import PACKAGES, sources

Call = tuple[str, dict[str, Any]]
# Whether the outcome is right, given all the results that a side has seen.
Check = Callable[[str], bool]


class Agent:
    """Makes calls in a model's place, and records them."""

    def __init__(self, call: Callable[[str, dict[str, Any]], str]) -> None:
        self.call = call
        self.turns: list[tuple[tuple[Call, ...], list[str]]] = []

    def turn(self, *calls: Call) -> None:
        self.turns.append((calls, [self.call(*call) for call in calls]))

    def program(self, code: str) -> None:
        self.turn(("supernova", {"code": code}))

    def shell(self, command: str) -> None:
        self.turn(("shell", {"command": command}))

    @property
    def seen(self) -> str:
        return "\n".join(result for _, results in self.turns for result in results)

    def find(self, pattern: str) -> str:
        match = re.search(pattern, self.seen)
        assert match, f"{pattern} is not in what was seen:\n{self.seen[-2000:]}"
        return match[1]

    def saw(self, *texts: str) -> None:
        for text in texts:
            self.find(f"({re.escape(text)})")


Script = Callable[[Agent], None]


class Job(NamedTuple):
    name: str
    task: str
    prepare: Callable[[Workspace], Check]
    ours: Script
    baseline: Script


def copy_code(where: Workspace) -> None:
    shutil.copytree(sources(next(package for package in PACKAGES if package.name == "undici")), where.root / "lib")


def code(where: Workspace) -> dict[str, str]:
    return {str(path.relative_to(where.root)): path.read_text() for path in sorted(where.root.glob("lib/**/*.js"))}


def shows(facts: list[str]) -> Check:
    """A question is answered when each fact has been seen, as it is or as JSON spells it."""
    assert facts
    return lambda seen: all(fact.strip() in seen or json.dumps(fact.strip())[1:-1] in seen for fact in facts)


def prepare_orient(where: Workspace) -> Check:
    texts = code(where)
    classes = [
        found
        for path, text in texts.items()
        if path.startswith("lib/dispatcher/")
        for found in re.findall(r"(?m)^class \w+(?: extends \w+)?", text)
    ]
    methods = re.findall(r"(?m)^  (\w+) \(", texts["lib/dispatcher/dispatcher.js"])
    return shows(
        [path.name for path in (where.root / "lib").iterdir()] + classes + [f"{method} (" for method in methods]
    )


ROOT_CLASS = r"(lib/[\w/.-]+):class \w+ extends EventEmitter"


def orient_ours(agent: Agent) -> None:
    agent.program(
        "return [await read('lib'),(await read({grep:/^class /,path:'lib/dispatcher'})).map(h=>h.path+':'+h.text).join('\\n')]"
    )
    agent.program(
        f"return (await read('{agent.find(ROOT_CLASS)}',{{outline:true}})).items.filter(i=>i.depth).map(i=>i.signature)"
    )


def orient_baseline(agent: Agent) -> None:
    agent.shell("ls -p lib; grep -r '^class ' lib/dispatcher")
    agent.shell(f"grep -E '^  \\w.*\\(.*\\{{$' {agent.find(ROOT_CLASS)}")


def prepare_trace(where: Workspace) -> Check:
    texts = code(where)
    bodies = [
        re.findall(rf"(?ms)^function {name} .*?^}}", texts["lib/core/util.js"])[0]
        for name in ("parseOrigin", "parseURL")
    ]
    uses = [
        fact
        for path, text in texts.items()
        for line in text.splitlines()
        if "parseOrigin" in line
        for fact in (path, line)
    ]
    return shows("\n".join(bodies).splitlines() + uses)


HELPER = r"url = (\w+)\(url\)"


def trace_ours(agent: Agent) -> None:
    agent.program(
        "return (await read('parseOrigin')).text+(await read({grep:/\\bparseOrigin\\b/})).map(h=>`${h.path}:${h.line}:${h.text}`).join('\\n')"
    )
    agent.program(f"return (await read('{agent.find(HELPER)}')).text")


def trace_baseline(agent: Agent) -> None:
    agent.shell("grep -rh -A15 'function parseOrigin' lib; grep -rnw parseOrigin lib")
    path = agent.find(r"(\S+):\d+:function parseOrigin")
    agent.shell(f"sed -n '/^function {agent.find(HELPER)} /,/^}}/p' {path}")


def prepare_rename(where: Workspace) -> Check:
    expected = {path: re.sub(r"\bgetSocketInfo\b", "describeSocket", text) for path, text in code(where).items()}
    return lambda _: code(where) == expected


def rename_ours(agent: Agent) -> None:
    agent.program(
        "return (await read({grep:/\\b(getSocketInfo|describeSocket)\\b/})).map(h=>h.path+':'+h.text).join('\\n')"
    )
    agent.saw("function getSocketInfo")
    # Each edit reports a file that no longer parses.
    agent.program(
        "for(const p of new Set((await read({grep:/\\bgetSocketInfo\\b/})).map(h=>h.path)))await edit(p,'getSocketInfo','describeSocket',{all:true,word:true})"
    )


def rename_baseline(agent: Agent) -> None:
    agent.shell("grep -rwE 'getSocketInfo|describeSocket' lib")
    agent.saw("function getSocketInfo")
    agent.shell(
        "for f in $(grep -rlw getSocketInfo lib); do sed -i 's/\\bgetSocketInfo\\b/describeSocket/g' $f && node --check $f && echo $f; done"
    )


TEST = """const { test } = require('node:test')
const { equal, throws } = require('node:assert/strict')
const util = require('./lib/core/util')

test('parseOrigin', () => throws(() => util.parseOrigin('http://example.com/a')))
test('bodyLength', () => equal(util.bodyLength(Buffer.from('abc')), 3))
test('parseKeepAliveTimeout', () => equal(util.parseKeepAliveTimeout('timeout=5'), 5000))
test('headerNameToString', () => equal(util.headerNameToString('Content-Type'), 'content-type'))
"""
RUN_TESTS = "node --test-reporter=spec test.js"
FAILED_TEST = r"✖ (\w+)"


def prepare_fix(where: Workspace) -> Check:
    original, util = code(where), where.root / "lib/core/util.js"
    util.write_text(util.read_text().replace("parseInt(m[1], 10) * 1000", "parseInt(m[1], 10) * 100"))
    (where.root / "test.js").write_text(TEST)

    def passes() -> bool:
        return subprocess.run(RUN_TESTS.split(), cwd=where.root, capture_output=True, check=False).returncode == 0

    assert not passes()
    return lambda seen: "fail 0" in seen and code(where) == original and passes()


def fix_ours(agent: Agent) -> None:
    agent.program(f"return bash(\"{RUN_TESTS} | grep -v '^ *at '\")")
    agent.program(f"return read('{agent.find(FAILED_TEST)}')")
    agent.saw("5000", "* 100 :")
    path = agent.find(r"(lib/[\w/]+\.js)")
    agent.program(f"await edit('{path}','* 100 :','* 1000 :');return bash('{RUN_TESTS} | tail -8')")


def fix_baseline(agent: Agent) -> None:
    agent.shell(f"{RUN_TESTS} | grep -v '^ *at '")
    agent.shell(f"grep -rn -A8 'function {agent.find(FAILED_TEST)}' lib")
    agent.saw("5000")
    path, line = agent.find(r"(\S+):\d+:function"), agent.find(r"-(\d+)-.*\* 100 :")
    agent.shell(f"sed -i '{line}s/100 /1000 /' {path} && {RUN_TESTS} | tail -8")


def prepare_log(where: Workspace) -> Check:
    write_inputs(where, 46_000, "deploy")
    rows = [line.split() for line in (where.root / "log.txt").read_text().splitlines()]
    counts = [
        *Counter(row[1] for row in rows).items(),
        *Counter(row[2] for row in rows if row[1] == "ERROR").most_common(3),
    ]
    return lambda seen: all(re.search(rf"\b{key}\W+{n}\b|\b{n} {key}\b", seen) for key, n in counts)


def log_ours(agent: Agent) -> None:
    agent.program("return read('log.txt',1,3)")
    agent.saw("Z INFO svc")
    agent.program(
        "const a={},e={};for(const l of (await read('log.txt')).trim().split('\\n')){const [,v,s]=l.split(' ');a[v]=(a[v]||0)+1;if(v=='ERROR')e[s]=(e[s]||0)+1}"
        "return [a,Object.entries(e).sort((x,y)=>y[1]-x[1]).slice(0,3)]"
    )


def log_baseline(agent: Agent) -> None:
    agent.shell("head -3 log.txt")
    agent.saw("Z INFO svc")
    agent.shell(
        "cut -d' ' -f2 log.txt | sort | uniq -c; awk '$2==\"ERROR\"{print $3}' log.txt | sort | uniq -c | sort -rn | head -3"
    )


def prepare_report(where: Workspace) -> Check:
    def report(counts: dict[str, int]) -> str:
        return (
            json.dumps(
                {
                    "package": "undici",
                    "totalLines": sum(counts.values()),
                    "files": [{"path": path, "lines": n} for path, n in counts.items()],
                },
                indent=2,
            )
            + "\n"
        )

    counts, path = {name: text.count("\n") for name, text in code(where).items()}, where.root / "report.json"
    path.write_text(report({name: n + 3 * (i % 7 == 0) for i, (name, n) in enumerate(counts.items())}))
    return lambda seen: path.read_text() == report(counts) and str(sum(counts.values())) in seen


def report_ours(agent: Agent) -> None:
    agent.program("return read('report.json',1,12)")
    agent.saw("totalLines", "files", "path", "lines")
    agent.program(
        "const r=await read('report.json',{json:true});r.totalLines=0;for(const f of r.files)r.totalLines+=f.lines=(await read(f.path)).split('\\n').length-1;"
        "await write('report.json',JSON.stringify(r,null,2)+'\\n',{replace:true});return r.totalLines"
    )


def report_baseline(agent: Agent) -> None:
    agent.shell("head -12 report.json")
    agent.saw("totalLines", "files", "path", "lines")
    agent.shell(
        "node -e \"const r=require('./report.json');r.totalLines=0;for(const f of r.files)r.totalLines+=f.lines=fs.readFileSync(f.path,'utf8').split('\\n').length-1;"
        "fs.writeFileSync('report.json',JSON.stringify(r,null,2)+'\\n');console.log(r.totalLines)\""
    )


JOBS = [
    Job(
        "orient",
        "What is in lib? Which classes are in lib/dispatcher, what does each extend, and what methods has their root class?",
        prepare_orient,
        orient_ours,
        orient_baseline,
    ),
    Job(
        "trace a symbol",
        "Where is the function parseOrigin in lib used, and what does it reject, counting what it calls?",
        prepare_trace,
        trace_ours,
        trace_baseline,
    ),
    Job(
        "rename across files",
        "Rename getSocketInfo to describeSocket throughout lib. Every file must still parse.",
        prepare_rename,
        rename_ours,
        rename_baseline,
    ),
    Job("fix a failing test", f"`{RUN_TESTS}` fails. Fix the bug in lib.", prepare_fix, fix_ours, fix_baseline),
    Job(
        "summarise a log",
        "How many lines of each level has log.txt, and which three services have the most at level ERROR?",
        prepare_log,
        log_ours,
        log_baseline,
    ),
    Job(
        "update a JSON report",
        "Bring the line counts in report.json up to date, and tell me the new total.",
        prepare_report,
        report_ours,
        report_baseline,
    ),
]
