"""The stack that scripts/stripe-interop.sh has started."""

import json
import os
from pathlib import Path

import pytest
import stripe


@pytest.fixture(scope="session")
def stack():
    return json.loads(Path(os.environ["SAGASHOP_DATA_DIR"], "stack.json").read_text())


def official_client(url, key):
    return stripe.StripeClient(key, base_addresses={"api": url}, max_network_retries=2).v1


@pytest.fixture
def localstripe(stack):
    return official_client(stack["provider_url"], stack["provider_key"])


@pytest.fixture
def sandbox(stack):
    return official_client(stack["service_urls"]["provider"][0], stack["provider_key"])


@pytest.fixture
def sandbox_with_wrong_key(stack):
    return official_client(stack["service_urls"]["provider"][0], "sk_test_wrong")
