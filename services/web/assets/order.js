import { call } from "./api.js";
import { find, onClick } from "./dom.js";
import { follow } from "./live.js";

const STEP_MS = 1800;

/** The step that is shown. Infinity keeps up with the saga. */
let chosen = Number.POSITIVE_INFINITY;
let player = 0;

const last = () => find("#steps", HTMLElement).children.length - 1;
const current = () => Math.min(chosen, last());

function show() {
  for (const [index, step] of document.querySelectorAll("#diagram .step").entries()) {
    step.classList.toggle("current", index === current());
  }
  for (const [index, caption] of document.querySelectorAll("#steps > section").entries()) {
    caption.toggleAttribute("hidden", index !== current());
  }
  find("#replay", HTMLElement).textContent = player ? "Pause" : "Replay";
}

/** @param {number} index */
function go(index, keepPlaying = false) {
  chosen = index >= last() ? Number.POSITIVE_INFINITY : Math.max(index, 0);
  clearTimeout(player);
  player = keepPlaying && index < last() ? setTimeout(() => go(index + 1, true), STEP_MS) : 0;
  show();
  document.querySelector(".step.current")?.scrollIntoView({ block: "nearest" });
}

onClick("#replay", () => (player ? go(current()) : go(current() < last() ? current() : 0, true)));
onClick("#back", () => go(current() - 1));
onClick("#forward", () => go(current() + 1));
onClick("#diagram .step", ({ step }) => {
  go(Number(step));
  document.querySelector("#steps > :not([hidden]) details")?.setAttribute("open", "");
});
onClick("#cancel", ({ post }) => call("POST", post));

addEventListener("keydown", ({ key, altKey, metaKey }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && !altKey && !metaKey) go(current() + by);
});

show();
follow(`${location.pathname}/live`, show);
