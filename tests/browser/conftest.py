"""scripts/test-browser.sh starts the stack that these tests share."""

from collections.abc import Iterator

import pytest

from driver import Browser
from shop import Shop


@pytest.fixture
def shop() -> Iterator[Shop]:
    shop = Shop()
    yield shop
    shop.stop_faults()


@pytest.fixture(scope="session")
def chromium() -> Iterator[Browser]:
    browser = Browser(Shop().url)
    yield browser
    browser.chrome.quit()


@pytest.fixture
def guest(chromium: Browser) -> Iterator[Browser]:
    yield chromium
    chromium.open("/sign-in")
    chromium.chrome.execute_script("localStorage.clear()")
    assert chromium.complaints() == []


@pytest.fixture
def operator(guest: Browser, shop: Shop) -> Browser:
    guest.open(f"/sign-in#token={shop.token}")
    guest.sees("#services", "Ready")
    return guest
