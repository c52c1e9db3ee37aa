#!/usr/bin/env bash
# Drives the website in headless Chromium, on a stack of its own. Arguments go to pytest.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need chromium chromedriver:chromium-driver
need_python --requirement tests/browser/requirements.txt
start_stack --lab
pytest -q -p no:cacheprovider tests/browser "$@"
