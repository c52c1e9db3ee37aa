"""The saga, against localstripe. What moved is read from localstripe's own ledger."""

import time

import pytest
import requests

STYLES = ["choreography", "orchestration", "parallel"]


@pytest.fixture
def shop(stack):
    def call(method, path, body=None):
        token = {"Authorization": f"Bearer {stack['operator_token']}"}
        answer = requests.request(method, stack["url"] + path, json=body, headers=token, timeout=30)
        answer.raise_for_status()
        return answer.json()

    return call


def until(check):
    deadline = time.monotonic() + 60
    while not (found := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def place(shop, card, style):
    items = [{"sku": "MUG", "quantity": 1}]
    return shop("POST", "/api/orders", {"items": items, "payment_method": card, "saga": style})


def settled(shop, order):
    path = f"/api/orders/{order['id']}"
    until(lambda: shop("GET", path)["settlement"] == "done")
    return shop("GET", path)


def intents_of(localstripe, order):
    intents = localstripe.payment_intents.list({"limit": 100})
    return [intent for intent in intents if intent.metadata["order_id"] == order["id"]]


@pytest.mark.parametrize("style", STYLES)
def test_a_good_card_is_charged_once(shop, localstripe, style):
    order = settled(shop, place(shop, "pm_card_visa", style))
    assert order["status"] == "confirmed"
    [intent] = intents_of(localstripe, order)
    assert (intent.status, intent.amount) == ("succeeded", order["total"])


@pytest.mark.parametrize("style", STYLES)
def test_a_declined_card_cancels_the_order_and_its_intent(shop, localstripe, style):
    order = settled(shop, place(shop, "pm_card_chargeCustomerFail", style))
    assert order["reason"] == "payment_declined"
    assert [intent.status for intent in intents_of(localstripe, order)] == ["canceled"]


def test_an_unknown_card_is_declined(shop, localstripe):
    order = settled(shop, place(shop, "pm_unknown", "choreography"))
    assert (order["reason"], intents_of(localstripe, order)) == ("payment_declined", [])


def test_a_cancel_after_the_charge_is_refunded_once(shop, localstripe):
    # With inventory paused, a parallel order is charged and stays pending.
    shop("POST", "/api/lab/faults", {"kind": "paused-consumer", "service": "inventory"})
    try:
        until(lambda: any(it["problems"] for it in shop("GET", "/api/status")["items"]))
        order = place(shop, "pm_card_visa", "parallel")
        until(lambda: any(it.status == "succeeded" for it in intents_of(localstripe, order)))
        shop("POST", f"/api/orders/{order['id']}/cancel")
    finally:
        shop("DELETE", "/api/lab/faults")

    assert settled(shop, order)["reason"] == "customer_request"
    [intent] = intents_of(localstripe, order)
    refunds = localstripe.refunds.list({"payment_intent": intent.id})
    assert [(it.status, it.amount) for it in refunds] == [("succeeded", order["total"])]
