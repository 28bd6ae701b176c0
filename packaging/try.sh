#!/usr/bin/env bash
# Installs each package in dist/ outside the checkout, and has it take back what a command did.
set -euo pipefail
dist=$(cd "$(dirname "$0")/../dist" && pwd)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
export XDG_STATE_HOME=$place/state XDG_CONFIG_HOME=$place/config
cd "$place"
mkdir project tarball
python3 -m venv wheel

try() {
  local name=$1 program=$place/$2 started=$SECONDS
  shift 2
  "$@" >/dev/null
  echo "$name: installed in $((SECONDS - started)) s"
  echo kept >project/file
  "$program" run --root project --code 'await bash("rm file")'
  "$program" undo --root project
  test "$(cat project/file)" = kept
}

try tarball tarball/supernova tar -xzf "$dist"/supernova-*.tar.gz -C tarball --strip-components 1
try wheel wheel/bin/supernova wheel/bin/pip install --quiet --no-index "$dist"/supernova-*.whl
try npm npm/bin/supernova npm install --global --offline --prefix npm "$dist"/supernova-*.tgz
