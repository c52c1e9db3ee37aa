import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from driver import Browser
from shop import Shop


def test_retrying_a_failed_refund_settles_the_order(operator: Browser, shop: Shop) -> None:
    # While order hears nothing it cannot confirm, so the cancel is sure to come after the charge.
    shop.pause("order")
    order = shop.place(shop.product(), "pm_sandbox_refund_fails", deadline_seconds=600)
    operator.until(lambda: "PaymentSucceeded" in str(shop.call("GET", f"/api/orders/{order}/history")))
    shop.call("POST", f"/api/orders/{order}/cancel")
    shop.stop_faults()

    operator.sees("#unsettled", "Needs an operator")
    operator.sees("#failures h3", "refund")
    operator.click("#failures [id^=retry-]")
    operator.sees("#failures", "Nothing waits for you")

    operator.open(f"/orders/{order}")
    operator.sees("h1", "on request Settled")
    operator.sees("#steps .standing", "Refunded")


def test_the_audit_runs_from_its_button(operator: Browser) -> None:
    operator.click("#run-audit")
    operator.sees("#audit", "All six guarantees hold")


def test_lab_faults_start_and_stop(operator: Browser, shop: Shop) -> None:
    operator.click("#pause-inventory")
    operator.sees("#faults", "inventory is paused")
    operator.type("[name=delay_ms]", "250" + Keys.ENTER)
    operator.sees("#faults", "250 ms slower")

    operator.click("#pause-inventory")
    operator.type("[name=delay_ms]", "0" + Keys.ENTER)
    operator.until(lambda: shop.call("GET", "/api/lab/faults")["items"] == [])


def test_an_edit_does_not_overwrite_a_newer_one(operator: Browser, shop: Shop) -> None:
    sku = shop.product()
    operator.open(f"/operations/products?q={sku}")
    operator.click(f"#edit-{sku}")
    operator.type("#editor [name=price]", "19.99")
    shop.call("PUT", f"/api/products/{sku}", {"name": "Theirs", "price": 1000})
    operator.click("#editor .primary")
    operator.sees("#editor output", "someone else has changed this product")

    operator.click("#editor [formmethod=dialog]")
    operator.click(f"#edit-{sku}")
    operator.type("#editor [name=price]", "19.99" + Keys.ENTER)
    operator.sees("#products", "Theirs$19.99")


def test_a_product_is_created_and_restocked(operator: Browser, shop: Shop) -> None:
    operator.open("/operations/products?q=teapot")
    operator.type("#open input", "TEAPOT-1" + Keys.ENTER)
    operator.type("#editor [name=name]", "Teapot")
    operator.type("#editor [name=price]", "5" + Keys.ENTER)
    operator.click("#restock-TEAPOT-1")
    operator.type("#receipt input", "7" + Keys.ENTER)
    operator.sees("#products", "Teapot$5.007")
    assert shop.call("GET", "/api/stock/TEAPOT-1")["available"] == 7


@pytest.fixture
def other_port(tmp_path: Path) -> Iterator[str]:
    (tmp_path / "index.html").write_text("<title>Another site</title>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_port_cannot_act_as_the_operator(operator: Browser, shop: Shop, other_port: str) -> None:
    before = shop.call("GET", "/api/audit")["started_at"]
    operator.chrome.get(other_port)
    assert operator.chrome.get_cookies() == []
    assert operator.chrome.execute_script("return localStorage.length") == 0

    operator.chrome.execute_script(
        """const form = Object.assign(document.createElement("form"), {method: "post", action: arguments[0]});
        document.body.appendChild(form).submit()""",
        f"{shop.url}/api/audit",
    )
    operator.sees("body", "Unauthorized")
    assert shop.call("GET", "/api/audit")["started_at"] == before
