#!/usr/bin/env bash
# Checks the website's scripts and style sheets, its browser tests, and the scripts that run them.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need shellcheck
need_python --requirement tests/browser/requirements.txt ruff mypy types-requests
if ! command -v biome >/dev/null || ! command -v tsc >/dev/null; then
    tools=$target/javascript
    if [ ! -x "$tools/bin/biome" ]; then
        command -v micromamba >/dev/null || fail "install biome and tsc, or micromamba to fetch them"
        quietly micromamba create --yes --prefix "$tools" --channel conda-forge biome=2 typescript
    fi
    export CONDA_PREFIX=$tools PATH=$tools/bin:$PATH
fi

(cd services/web && biome ci --error-on-warnings && tsc --project jsconfig.json)
(cd tests/browser && ruff check --no-cache && ruff format --no-cache --check && mypy --cache-dir "$target/mypy" .)
shellcheck --external-sources scripts/{lint-website,test-browser,test-openapi,measure-search}.sh
say "clean"
