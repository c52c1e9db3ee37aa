import "./operator.js";
import { call } from "./api.js";
import { find, onSubmit } from "./dom.js";

// Lab mode's dials. Zero stops the fault.
for (const form of document.forms) {
  onSubmit(form, () => {
    const { name, valueAsNumber: amount } = find("input", HTMLInputElement, form);
    const kind = form.dataset.fault;
    return amount
      ? call("POST", "/api/lab/faults", { body: JSON.stringify({ kind, [name]: amount }) })
      : call("DELETE", `/api/lab/faults?kind=${kind}`);
  });
}
