"""The running stack's API, as the operator."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import requests


class Shop:
    def __init__(self) -> None:
        stack = json.loads(Path(os.environ["SAGASHOP_DATA_DIR"], "stack.json").read_text())
        self.url: str = stack["url"]
        self.token: str = stack["operator_token"]

    def call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"}
        response = requests.request(method, self.url + path, json=body, headers=headers, timeout=30)
        response.raise_for_status()
        return response.json()

    def product(self, name: str = "Test product") -> str:
        """A new product that costs $10.00, with ten in stock."""
        sku = f"T{uuid.uuid4().hex[:12]}"
        self.call("PUT", f"/api/products/{sku}", {"name": name, "price": 1000})
        self.call("POST", f"/api/stock/{sku}/receipts", {"quantity": 10})
        return sku

    def place(self, sku: str, card: str, **more: object) -> str:
        order = {"items": [{"sku": sku, "quantity": 1}], "payment_method": card, **more}
        return str(self.call("POST", "/api/orders", order)["id"])

    def orders_of(self, sku: str) -> list[Any]:
        orders = self.call("GET", "/api/orders")["items"]
        return [order for order in orders if order["items"][0]["sku"] == sku]

    def pause(self, service: str) -> None:
        self.call("POST", "/api/lab/faults", {"kind": "paused-consumer", "service": service})

    def stop_faults(self) -> None:
        self.call("DELETE", "/api/lab/faults")
