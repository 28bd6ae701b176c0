"""How many files of real packages the mask changes for anything but a key, a token or a password.

Every changed file is printed unless `masking.json` lists it. That file holds model-labelled judgements.
Then it counts how many random passwords the mask misses.
"""

from __future__ import annotations

import json
import random
import string
import sys
from pathlib import Path

from common import PROJECT, Workspace, figure, workspace
from source import Package, sources

MAX_FILE_BYTES = 1_000_000
BATCH_BYTES = 20_000_000
BATCH_FILES = 1000
# Many of these deal with logins, so they are full of secrets' names.
WHEELS = {
    "ansible": "10.7.0",
    "ansible-lint": "24.12.2",
    "apache-airflow": "2.10.4",
    "asyncssh": "2.19.0",
    "authlib": "1.4.0",
    "azure-identity": "1.19.0",
    "botocore": "1.35.85",
    "django": "5.1.4",
    "django-oauth-toolkit": "3.0.1",
    "google-auth": "2.37.0",
    "kubernetes": "31.0.0",
    "litellm": "1.55.9",
    "mlflow": "2.19.0",
    "moto": "5.0.24",
    "oauthlib": "3.2.2",
    "paramiko": "3.5.0",
    "pymongo": "4.10.1",
    "python-keycloak": "5.1.1",
    "scrapy": "2.12.0",
    "sphinx": "8.1.3",
    "sqlalchemy": "2.0.36",
    "tornado": "6.4.2",
    "werkzeug": "3.1.3",
}
NPM = {
    "@angular/core": "19.0.5",
    "@auth/core": "0.37.4",
    "@nestjs/core": "10.4.15",
    "@octokit/openapi-types": "22.2.0",
    "aws-cdk": "2.173.2",
    "better-auth": "1.1.3",
    "core-js": "3.39.0",
    "eslint": "9.17.0",
    "firebase-admin": "13.0.2",
    "gatsby": "5.14.1",
    "generator-jhipster": "8.7.3",
    "knex": "3.1.0",
    "next": "15.1.2",
    "nodemailer": "6.9.16",
    "npm": "10.9.2",
    "payload": "3.11.0",
    "puppeteer-core": "23.11.1",
    "react-native": "0.74.0",
    "stripe": "17.5.0",
    "twilio": "5.4.0",
    "vuetify": "3.7.6",
    "webpack": "5.97.1",
}
CRATES = {"aws-config": "1.5.11", "cargo": "0.84.0", "openssl": "0.10.68", "rustls": "0.23.20", "sqlx-core": "0.8.2"}
# The rules were never tuned on these. Whoever does that must choose others.
UNSEEN_WHEELS = {
    "azure-cli-core": "2.67.0",
    "celery": "5.4.0",
    "dvc": "3.58.0",
    "flask-security": "5.5.2",
    "hvac": "2.3.0",
    "jupyterhub": "5.2.1",
    "langchain-community": "0.3.13",
    "prefect": "3.1.9",
    "pulumi": "3.144.1",
    "sentry-sdk": "2.19.2",
    "transformers": "4.47.1",
    "twisted": "24.11.0",
    "wagtail": "6.3.1",
}
UNSEEN_NPM = {
    "@keystone-6/core": "6.3.1",
    "@sentry/node": "8.47.0",
    "@strapi/admin": "5.6.0",
    "@supabase/auth-js": "2.67.3",
    "antd": "5.22.7",
    "mongoose": "8.9.2",
    "next-auth": "4.24.11",
    "nuxt": "3.15.0",
    "playwright-core": "1.49.1",
    "serverless": "3.40.0",
    "typeorm": "0.3.20",
}
SETS = {
    "tuned": {"pip": WHEELS, "npm": NPM, "cargo": CRATES},
    "unseen": {"pip": UNSEEN_WHEELS, "npm": UNSEEN_NPM},
}
PASSWORDS = 1000
ALPHABETS = {
    "letters and digits": string.ascii_letters + string.digits,
    "with !@#$%^&*": string.ascii_letters + string.digits + "!@#$%^&*",
    "with any punctuation": string.ascii_letters + string.digits + string.punctuation,
}
READ = "return await Promise.all((await read('paths.json', {json: true})).map(path => read(path).catch(() => 0)))"


def texts(root: Path) -> dict[Path, str]:
    """The files below `root` that are UTF-8 text of a moderate size."""
    found = {}
    for path in sorted(root.rglob("*")):
        if path.is_file() and 0 < path.stat().st_size < MAX_FILE_BYTES:
            try:
                text = path.read_bytes().decode("utf-8-sig")
            except UnicodeDecodeError:
                continue
            if "\0" not in text:
                found[path] = text
    return found


def masked(where: Workspace, files: dict[Path, str]) -> dict[Path, str]:
    """What supernova shows of each file that it does not show as it is."""
    changed = {}
    waiting = list(files.items())
    while waiting:
        batch: list[tuple[Path, str]] = []
        size = 0
        while waiting and size < BATCH_BYTES and len(batch) < BATCH_FILES:
            batch.append(waiting.pop())
            size += len(batch[-1][1])
        (where.root / "paths.json").write_text(json.dumps([str(path) for path, _ in batch]))
        shown = where.run(READ, timeoutMs=600_000)["result"]
        for (path, text), result in zip(batch, shown, strict=True):
            if isinstance(result, str) and result.count("[hidden ") > text.count("[hidden "):
                changed[path] = result
    return changed


def missed_passwords(where: Workspace) -> None:
    """Half are JSON strings, and half stand bare, as in INI. One is missed if four of its chars in a row show."""
    rng = random.Random(7)
    for kind, alphabet in ALPHABETS.items():
        for length in (8, 12, 16, 20):
            passwords = ["".join(rng.choices(alphabet, k=length)) for _ in range(2 * PASSWORDS)]
            texts = [json.dumps({"password": it}) for it in passwords[:PASSWORDS]]
            texts += [f"password = {it}\n" for it in passwords[PASSWORDS:]]
            (where.root / "texts.json").write_text(json.dumps(texts))
            shown = where.run("return read('texts.json', {json: true})")["result"]
            missed = sum(
                "[hidden " not in text or any(password[at : at + 4] in text for at in range(length - 3))
                for password, text in zip(passwords, shown, strict=True)
            )
            figure(f"passwords of {length} chars missed, {kind}", 100 * missed / len(passwords), "%")


def false_changes(where: Workspace, kind: str, packages: list[Package]) -> bool:
    labels = json.loads((PROJECT / "benches/masking.json").read_text())
    total = 0
    changed = 0
    wrong = 0
    for package in packages:
        root = sources(package)
        files = texts(root)
        total += len(files)
        for path, shown in masked(where, files).items():
            name = f"{package.name}/{path.relative_to(root)}"
            changed += 1
            if name not in labels["hold a key, a token or a password"]:
                wrong += 1
                at = shown.find("[hidden ")
                print(f"  {name}: {shown[max(at - 60, 0) : at + 60]!r}")
    detail = f"{wrong} of {total:,} files; {changed - wrong} more hold a real or example secret"
    return figure(f"{kind} files in 1,000 that are changed for anything else", 1000 * wrong / total, "", 1, detail)


def main() -> bool:
    met = []
    with workspace() as where:
        # The machine's own variables must not count.
        where.env = {name: value for name, value in where.env.items() if name.startswith("XDG_")}
        for kind, clients in SETS.items():
            packages = [
                Package(client, name, version, ".", "")
                for client, versions in clients.items()
                for name, version in versions.items()
            ]
            met.append(false_changes(where, kind, packages))
        missed_passwords(where)
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
