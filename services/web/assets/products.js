import "./operator.js";
import { call, Problem, postOnce, startAfresh } from "./api.js";
import { field, find, onClick, onSubmit, toast } from "./dom.js";

const opener = find("#open", HTMLFormElement);
const editor = find("#editor form", HTMLFormElement);
const receipt = find("#receipt form", HTMLFormElement);

/** The product in the open dialog. */
let sku = "";
/**
 * Makes the save fail if someone else has saved since the editor was opened.
 * @type {Record<string, string>}
 */
let precondition = {};

onClick("[data-edit]", (button) => edit(button.edit));
onSubmit(opener, () => edit(field(opener, "sku").value.trim()));
onClick("[data-restock]", ({ restock }) => {
  startAfresh();
  open(receipt, "Restock", restock);
});

onSubmit(editor, async () => {
  const body = JSON.stringify({
    name: field(editor, "name").value,
    description: field(editor, "description").value,
    price: Math.round(field(editor, "price").valueAsNumber * 100),
    retired: field(editor, "retired").checked,
  });
  await call("PUT", productPath(sku), { body, headers: precondition });
  close(editor, `${sku} is saved.`);
});

onSubmit(receipt, async () => {
  const quantity = field(receipt, "quantity").valueAsNumber;
  const stock = await postOnce(`/api/stock/${sku}/receipts`, { quantity });
  close(receipt, `${sku} now has ${stock.available} available.`);
});

/**
 * Reads from the owner, because the catalogue may be a moment behind.
 * @param {string} wanted
 */
async function edit(wanted) {
  try {
    const response = await call("GET", productPath(wanted));
    const product = await response.json();
    precondition = { "If-Match": response.headers.get("ETag") ?? "" };
    open(editor, "Edit", wanted);
    field(editor, "name").value = product.name;
    field(editor, "description").value = product.description;
    field(editor, "price").value = (product.price / 100).toFixed(2);
    field(editor, "retired").checked = product.retired;
  } catch (error) {
    if (!(error instanceof Problem && error.status === 404)) throw error;
    precondition = { "If-None-Match": "*" };
    open(editor, "Create", wanted);
  }
}

/** @param {string} sku */
function productPath(sku) {
  return `/api/products/${encodeURIComponent(sku)}`;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} verb
 * @param {string} chosen
 */
function open(form, verb, chosen) {
  sku = chosen;
  form.reset();
  find("output", HTMLElement, form).textContent = "";
  find("h2", HTMLElement, form).textContent = `${verb} ${sku}`;
  form.closest("dialog")?.showModal();
}

/**
 * @param {HTMLFormElement} form
 * @param {string} news
 */
function close(form, news) {
  form.closest("dialog")?.close();
  toast(news);
}
