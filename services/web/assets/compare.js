import { postOnce } from "./api.js";
import { find, onSubmit } from "./dom.js";
import { follow } from "./live.js";

const form = find("#cases", HTMLFormElement);

onSubmit(form, async () => {
  const cases = [...form.querySelectorAll("input")];
  const chosen = cases.findIndex(({ checked }) => checked);
  if (chosen < 0) throw new Error("Nothing is for sale.");
  const shown = new URLSearchParams({ case: String(chosen) });
  for (const saga of JSON.parse(form.dataset.styles ?? "[]")) {
    const order = await postOnce("/api/orders", { ...JSON.parse(cases[chosen].value), saga });
    shown.set(saga, order.id);
  }
  location.assign(`/compare?${shown}`);
});

for (const column of document.querySelectorAll("[data-live]")) {
  follow(column.getAttribute("data-live") ?? "");
}
