import { call, Problem } from "./api.js";

const RECONNECT_MS = 1000;

/**
 * Follows a feed of server-sent events until it ends. Each event replaces the element of its id.
 * It rejects only if the feed is refused.
 * @param {string} path
 * @param {() => void} onChange
 */
export async function follow(path, onChange = () => {}) {
  for (;;) {
    // A browser has few connections to a site, so a hidden tab gives its own up.
    while (document.hidden) await new Promise(whenVisibilityChanges);
    const hidden = new AbortController();
    const giveUp = () => hidden.abort();
    whenVisibilityChanges(giveUp);
    try {
      for await (const { name, data } of events(path, hidden.signal)) {
        document.body.classList.remove("stale");
        if (name === "end") return;
        // A button that is replaced while it is pressed loses its click.
        while (document.querySelector("button:active, a:active, summary:active")) await pause(50);
        replace(data);
        onChange();
      }
    } catch (error) {
      if (error instanceof Problem && error.status < 500) throw error;
    } finally {
      document.removeEventListener("visibilitychange", giveUp);
    }
    if (hidden.signal.aborted) continue;
    document.body.classList.add("stale");
    await pause(RECONNECT_MS);
  }
}

/** @param {number} ms */
function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** @param {(event: Event) => void} act */
function whenVisibilityChanges(act) {
  document.addEventListener("visibilitychange", act, { once: true });
}

/**
 * By `fetch`, because an EventSource cannot send the operator's token.
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function* events(path, signal) {
  const { body } = await call("GET", path, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const data = valuesOf("data: ", block);
      if (data) yield { name: valuesOf("event: ", block), data };
    }
  }
}

/**
 * @param {string} prefix
 * @param {string} block
 */
function valuesOf(prefix, block) {
  const lines = block.split("\n").filter((line) => line.startsWith(prefix));
  return lines.map((line) => line.slice(prefix.length)).join("\n");
}

/**
 * Keeps the focus, the sideways scroll and whatever was unfolded.
 * @param {string} html which the server has escaped
 */
function replace(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const fresh = template.content.firstElementChild;
  const old = fresh && document.getElementById(fresh.id);
  if (!fresh || !old) return;

  const focused = old.querySelector(":focus");
  const unfolded = Array.from(old.querySelectorAll("details[open]"), ({ id }) => id);
  const scrolled = scrollers(old).map(({ scrollLeft }) => scrollLeft);
  old.replaceWith(fresh);
  for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
  for (const [index, element] of scrollers(fresh).entries()) element.scrollLeft = scrolled[index];
  if (focused) twinOf(focused, fresh)?.focus({ preventScroll: true });
}

/**
 * @param {Element} element
 * @param {Element} within
 */
function twinOf(element, within) {
  const alike = Array.from(within.querySelectorAll(element.localName));
  const twin = alike.find((other) =>
    element.id ? other.id === element.id : other.isEqualNode(element),
  );
  return twin instanceof HTMLElement || twin instanceof SVGElement ? twin : undefined;
}

/** @param {Element} part */
function scrollers(part) {
  return [part, ...part.querySelectorAll(".scrolls")];
}
