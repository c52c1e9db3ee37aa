#!/usr/bin/env bash
# Lints and type-checks everything that is not Rust: JavaScript, CSS, Python, shell and workflows.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need shellcheck
need_python --requirement tests/browser/requirements.txt --requirement tests/interop/requirements.txt \
    ruff mypy types-requests pika types-pika opentelemetry-proto types-protobuf
if ! command -v biome >/dev/null || ! command -v tsc >/dev/null; then
    tools=$target/javascript
    if [ ! -x "$tools/bin/biome" ]; then
        command -v micromamba >/dev/null || fail "install biome and tsc, or micromamba to fetch them"
        quietly micromamba create --yes --prefix "$tools" --channel conda-forge biome=2 typescript
    fi
    export CONDA_PREFIX=$tools PATH=$tools/bin:$PATH
fi

if ! command -v actionlint >/dev/null; then
    [ -x "$target/actionlint/bin/actionlint" ] ||
        quietly micromamba create --yes --prefix "$target/actionlint" --channel conda-forge actionlint
    PATH=$PATH:$target/actionlint/bin
fi

biome ci --error-on-warnings
tsc --project jsconfig.json
ruff check --no-cache
ruff format --no-cache --check --exclude '*.md'
mypy --strict --cache-dir "$target/mypy" examples/subscriber.py scripts/stand-ins/jaeger.py
shellcheck --external-sources .ci/run docker/*.sh scripts/*.sh scripts/stand-ins/*.sh
actionlint
say "clean"
