import pytest
from selenium.webdriver import Keys

from driver import Browser
from shop import Shop


def add_to_basket(guest: Browser, shop: Shop, sku: str) -> None:
    guest.until(lambda: shop.call("GET", f"/api/products?q={sku}")["items"])
    guest.open("/")
    guest.type("#query", sku)
    guest.until(lambda: len(guest.texts("#results li")) == 1)
    guest.click(f"[data-add={sku}]")


def test_a_double_click_buys_once(guest: Browser, shop: Shop) -> None:
    name = '<b>Bold</b> & "quoted"'
    sku = shop.product(name)
    add_to_basket(guest, shop, sku)
    guest.click(f"[data-add={sku}]")
    assert guest.texts("#basket .name") == [name]
    guest.sees("#place", "$20.00")
    guest.click("[value=orchestration]")
    guest.chrome.execute_script("arguments[0].click(); arguments[0].click()", guest.find("#place"))

    guest.sees("h1", "Confirmed Settled")
    guest.sees("#steps .standing", "Sold")
    assert [(order["saga"], order["total"]) for order in shop.orders_of(sku)] == [("orchestration", 2000)]


def test_a_reload_after_a_lost_answer_buys_once(guest: Browser, shop: Shop) -> None:
    sku = shop.product()
    add_to_basket(guest, shop, sku)
    guest.chrome.execute_script(
        """const send = fetch;
        window.fetch = (...request) => send(...request).then(() => Promise.reject(new TypeError("lost")));"""
    )
    guest.click("#place")
    guest.until(lambda: shop.orders_of(sku))

    guest.open("/")
    guest.click("#place")
    guest.sees("h1", "Confirmed Settled")
    assert len(shop.orders_of(sku)) == 1


def test_a_changed_price_is_shown_before_it_is_charged(guest: Browser, shop: Shop) -> None:
    sku = shop.product()
    add_to_basket(guest, shop, sku)
    shop.call("PUT", f"/api/products/{sku}", {"name": "Dearer", "price": 1250})
    guest.click("#place")
    guest.sees("#toast", "A price has changed")
    assert shop.orders_of(sku) == []

    guest.sees("#place", "$12.50")
    guest.click("#place")
    guest.sees(".receipt", "$12.50")


def test_a_compensation_appears_live_and_can_be_replayed(guest: Browser, shop: Shop) -> None:
    shop.pause("payment")
    guest.open(f"/orders/{shop.place(shop.product(), 'pm_card_visa_chargeDeclined')}")
    guest.sees("#steps .standing", "Reserved")
    assert guest.texts(".step.compensation") == []

    shop.stop_faults()
    guest.sees(".step.compensation", "StockReleased")
    guest.sees("h1", "card declined Settled")
    guest.sees("#steps .standing", "Put back")

    guest.click(".step.failure")
    guest.sees("#steps pre", '"type": "PaymentDeclined"')
    guest.find("#replay").send_keys(Keys.ARROW_LEFT * 20)
    guest.sees("#steps section", "Step 1 of")
    guest.sees("#steps .standing", "Pending")
    guest.click("#replay")
    guest.sees("#steps .standing", "Put back")


def test_a_pending_order_can_be_cancelled(guest: Browser, shop: Shop) -> None:
    shop.pause("payment")
    guest.open(f"/orders/{shop.place(shop.product(), 'pm_card_visa')}")
    guest.click("#cancel")
    guest.sees("h1", "Cancelled on request")


def test_timers_and_retries_are_told_apart(guest: Browser, shop: Shop) -> None:
    guest.open(f"/orders/{shop.place(shop.product(), 'pm_sandbox_flaky')}")
    guest.sees(".step.retry", "ConfirmIntent")

    shop.pause("payment")
    guest.open(f"/orders/{shop.place(shop.product(), 'pm_card_visa', deadline_seconds=1)}")
    guest.sees(".step.timer", "Deadline")
    guest.sees(".step.duplicate", "OrderCancelled again")


def test_one_case_runs_in_three_styles(guest: Browser) -> None:
    guest.open("/compare")
    guest.click("[value*=chargeDeclined]")
    guest.click("#cases button")
    guest.until(lambda: guest.texts(".step.compensation .label").count("StockReleased") == 3)
    assert guest.texts(".columns h2") == ["choreography", "orchestration", "parallel"]


def test_the_docs_show_the_routes(guest: Browser) -> None:
    guest.open("/docs")
    guest.click("#operations-orders-place_order button")
    guest.sees("#operations-orders-place_order", "pm_card_visa")


@pytest.mark.parametrize("path", ["/operations", "/operations/products", "/sign-in#token=wrong"])
def test_a_guest_is_asked_to_sign_in(guest: Browser, path: str) -> None:
    guest.open(path)
    guest.sees("h1", "Sign in")
    guest.type("#token", "wrong" + Keys.ENTER)
    guest.sees("#toast", "not the operator token")
