#!/bin/sh
# The embedded model fixes a copy of examples/demo. Run it with `make demo`.
set -eu
repo=$(mktemp -d)/latency
cp -R "$(dirname "$0")/demo" "$repo"
cd "$repo"
git init -q
git add .
git -c user.name=Demo -c user.email=demo@localhost commit -q -m "Start with a failing test"

quartet run "mean crashes on an empty list. Check for an empty list first and return 0.0." \
    --accept "python -m pytest -q" --source CHANGELOG.md --branch fix-mean \
    --model local/HuggingFaceTB/SmolLM2-1.7B-Instruct --timeout 5m

git --no-pager diff HEAD fix-mean
quartet verify fix-mean
echo "The repository is in $repo"
