#!/usr/bin/env bash
# Build the wheel for a cluster into DIR. It asks for neither pyspark nor delta-spark: the cluster has its own.
#   deploy/cluster_wheel.sh DIR
set -euo pipefail

root=$(dirname "$0")/..
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$root/lib" "$root/README.md" "$root/LICENSE" "$copy"
grep -v '# not on clusters$' "$root/pyproject.toml" > "$copy/pyproject.toml"
"${PYTHON:-python3}" -m pip wheel --quiet --no-deps --wheel-dir "${1:?the folder for the wheel}" "$copy"
