#!/usr/bin/env bash
# Checks both ends of payment against Stripe code that others wrote: the saga against localstripe,
# and the official Python client against the sandbox. Arguments go to pytest.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need curl
need_python --requirement tests/interop/requirements.txt

port=$(free_port)
export SAGASHOP_PROVIDER_URL=http://127.0.0.1:$port SAGASHOP_PROVIDER_KEY=sk_test_interop
python tests/interop/serve_localstripe.py "$port" &
eventually curl --silent "$SAGASHOP_PROVIDER_URL"

# Payment now talks to localstripe. The sandbox still runs, under the same key.
start_stack --lab
eventually operator /readyz
pytest --quiet -p no:cacheprovider tests/interop "$@"
