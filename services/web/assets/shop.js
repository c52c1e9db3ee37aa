import { call, Problem, postOnce } from "./api.js";
import * as basket from "./basket.js";
import { field, find, onClick, onSubmit, toast } from "./dom.js";

const checkout = find("#checkout", HTMLFormElement);
const query = find("#query", HTMLInputElement);
const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

query.addEventListener("input", async () => {
  const asked = query.value;
  const path = `/?${new URLSearchParams({ q: asked })}`;
  const html = await (await call("GET", path)).text();
  if (query.value !== asked) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  find("#results", HTMLElement).replaceWith(find("#results", HTMLElement, page));
  history.replaceState(null, "", path);
});

onClick("[data-add]", ({ add: sku, name, price }) => {
  basket.put({ sku, name, price: Number(price), quantity: basket.quantityOf(sku) + 1 });
  showBasket();
});

onSubmit(checkout, async () => {
  try {
    const order = await postOnce("/api/orders", {
      items: basket.lines().map(({ sku, quantity }) => ({ sku, quantity })),
      payment_method: field(checkout, "card").value,
      saga: field(checkout, "saga").value,
      deadline_seconds: field(checkout, "deadline").valueAsNumber,
      expected_total: basket.total(),
    });
    basket.empty();
    showBasket();
    location.assign(`/orders/${order.id}`);
  } catch (error) {
    if (!(error instanceof Problem && error.field === "expected_total")) throw error;
    await updatePrices();
    toast("A price has changed, so nothing was ordered. The basket has the new total.");
  }
});

addEventListener("pageshow", showBasket);
addEventListener("storage", showBasket);

async function updatePrices() {
  for (const line of basket.lines()) {
    const { price } = await (await call("GET", `/api/products/${line.sku}`)).json();
    basket.put({ ...line, price });
  }
  showBasket();
}

function showBasket() {
  find("#basket", HTMLElement).replaceChildren(...basket.lines().map(row));
  showTotal();
}

function showTotal() {
  const total = basket.total();
  for (const element of document.querySelectorAll(".total")) {
    element.textContent = total ? ` · ${dollars.format(total / 100)}` : "";
  }
  find("#place", HTMLButtonElement).disabled = !total;
}

/** @param {basket.Line} line */
function row(line) {
  const row = document.importNode(find("#line", HTMLTemplateElement).content, true);
  find(".name", HTMLElement, row).textContent = line.name;
  find(".amount", HTMLElement, row).textContent = `× ${dollars.format(line.price / 100)}`;

  const quantity = find("input", HTMLInputElement, row);
  quantity.valueAsNumber = line.quantity;
  quantity.ariaLabel = `Quantity of ${line.name}`;
  quantity.addEventListener("input", () => {
    if (quantity.validity.valid) basket.put({ ...line, quantity: quantity.valueAsNumber });
    showTotal();
  });

  const remove = find("button", HTMLButtonElement, row);
  remove.ariaLabel = `Remove ${line.name}`;
  remove.addEventListener("click", () => {
    basket.put({ ...line, quantity: 0 });
    showBasket();
  });
  return row;
}
