const TOAST_MS = 6000;
let toastTimer = 0;

/**
 * The element that the page is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (element instanceof type) return element;
  throw new Error(`the page has no ${selector}`);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} name
 */
export function field(form, name) {
  return /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
}

/** @param {string} text */
export function toast(text) {
  const element = find("#toast", HTMLElement);
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_MS);
}

/**
 * Handles clicks on whatever matches, now or after a live update.
 * @param {string} selector
 * @param {(data: Record<string, string>) => unknown} act gets the element's `data-` attributes
 */
export function onClick(selector, act) {
  document.addEventListener("click", (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement || element instanceof SVGElement) {
      attempt(element, () => act(/** @type {Record<string, string>} */ (element.dataset)));
    }
  });
}

/**
 * @param {HTMLFormElement} form
 * @param {() => unknown} act
 */
export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    if (event.submitter?.getAttribute("formmethod") === "dialog") return;
    event.preventDefault();
    attempt(form, act);
  });
}

/**
 * Runs one action of an element at a time, and shows why it failed.
 * @param {Element} element
 * @param {() => unknown} act
 */
async function attempt(element, act) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await act();
  } catch (error) {
    const text = error instanceof Error ? error.message : String(error);
    const output = element.querySelector("output");
    if (output) output.textContent = text;
    else toast(text);
  } finally {
    element.ariaBusy = null;
  }
}
