"""Headless Chromium, and the few things that a person does with it."""

import shutil
from collections.abc import Callable
from typing import TypeVar

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

# Only a test that is failing waits this long.
PATIENCE_SECONDS = 60

T = TypeVar("T")


class Browser:
    def __init__(self, site: str) -> None:
        options = ChromeOptions()
        options.binary_location = shutil.which("chromium") or "chromium"
        # Chromium's sandbox cannot run as root, which is what CI is.
        for flag in ["headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,1100"]:
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.site = site
        self.chrome = Chrome(options, ChromeService(shutil.which("chromedriver")))

    def open(self, path: str) -> None:
        self.chrome.get(self.site + path)

    def until(self, check: Callable[[], T], what: str = "") -> T:
        """Live updates replace elements at any moment, so an error means "try again"."""
        wait = WebDriverWait(self.chrome, PATIENCE_SECONDS, 0.05, [WebDriverException])
        return wait.until(lambda _: check(), what)

    def find(self, selector: str) -> WebElement:
        return self.until(lambda: self.chrome.find_element(By.CSS_SELECTOR, selector), selector)

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown, all read at one moment."""
        texts: list[str] = self.chrome.execute_script(
            """return [...document.querySelectorAll(arguments[0])]
                .filter(element => element.checkVisibility()).map(element => element.textContent)""",
            selector,
        )
        return texts

    def sees(self, selector: str, text: str) -> None:
        self.until(lambda: any(text in shown for shown in self.texts(selector)), f"{text} in {selector}")

    def click(self, selector: str) -> None:
        def try_to() -> bool:
            self.chrome.find_element(By.CSS_SELECTOR, selector).click()
            return True

        self.until(try_to, selector)

    def type(self, selector: str, text: str) -> None:
        field = self.find(selector)
        self.until(field.is_displayed, selector)
        field.clear()
        field.send_keys(text)

    def complaints(self) -> list[str]:
        """Script errors and breaches of the content security policy. A 4xx answer is neither."""
        log = self.chrome.execute("getLog", {"type": "browser"})["value"]
        return [line["message"] for line in log if line["level"] == "SEVERE" and line["source"] != "network"]
