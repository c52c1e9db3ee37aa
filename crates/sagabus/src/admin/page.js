/** @typedef {{id: string, name: string, status: string, updated_at: string, state: string}} Saga */
/** @typedef {{at: string, kind: string, type: string, detail: string | null}} Entry */
/** @typedef {{id: string, correlation_id: string, kind: string, type: string, due: string | null, attempts: number, error: string | null}} Task */
/** @typedef {Node | string} Cell */

const PAGE_SIZE = 25;
const NO_SAGA = "00000000-0000-0000-0000-000000000000";
const token = new URLSearchParams(location.hash.slice(1)).get("token");
const form = /** @type {HTMLFormElement} */ (document.getElementById("find"));

/** @param {string} path @param {object} [body] */
async function api(path, body) {
  const headers = {
    "content-type": "application/json",
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const request = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
  const response = await fetch(new URL(`api/${path}`, import.meta.url), request);
  if (response.status === 401)
    throw new Error("Open this page with #token=… at the end of its address.");
  if (!response.ok) {
    const isProblem = response.headers.get("content-type")?.includes("json");
    throw new Error(isProblem ? (await response.json()).detail : await response.text());
  }
  return response.json();
}

/** Runs an action, and shows what goes wrong. @param {() => Promise<unknown>} action */
async function attempt(action) {
  const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));
  problem.hidden = true;
  await action().catch((error) =>
    Object.assign(problem, { hidden: false, textContent: error.message }),
  );
}

/** Strings become text, never markup. @param {string} tag @param {Cell[]} children */
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** @param {string} id @param {Cell[]} children */
const show = (id, ...children) => document.getElementById(id)?.replaceChildren(...children);
/** @param {string} label @param {() => Promise<unknown>} action */
const button = (label, action) =>
  Object.assign(element("button", label), { onclick: () => attempt(action) });
/** @param {string} iso */
const time = (iso) => `${iso.slice(0, 23).replace("T", " ")} UTC`;
/** @param {string} id */
const link = (id) => (id === NO_SAGA ? "" : button(id, () => showSaga(id)));

/** @param {string[]} headings @param {Cell[][]} rows */
function table(headings, rows) {
  /** @param {string} tag @param {Cell[]} cells */
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  return rows.length
    ? element("table", row("th", headings), ...rows.map((cells) => row("td", cells)))
    : element("p", "None.");
}

/** @param {string} [before] */
async function listSagas(before) {
  const typed = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  const query = new URLSearchParams(typed.filter(([, value]) => value));
  query.set("limit", String(PAGE_SIZE));
  if (before) query.set("before", before);
  /** @type {Saga[]} */
  const sagas = await api(`sagas?${query}`);
  const rows = sagas.map((saga) => [link(saga.id), saga.name, saga.status, time(saga.updated_at)]);
  const more =
    sagas.length === PAGE_SIZE ? button("Next page", () => listSagas(sagas.at(-1)?.id)) : "";
  show("sagas", table(["Id", "Name", "Status", "Last change"], rows), more);
  const id = query.get("id");
  if (id) await showSaga(id);
}

/** @param {string} id */
async function showSaga(id) {
  /** @type {{states: Saga[], history: Entry[], tasks: Task[]}} */
  const { states, history, tasks } = await api(`sagas/${encodeURIComponent(id)}`);
  /** @param {Task} task */
  const pending = (task) => [
    task.kind,
    task.type,
    task.due ? time(task.due) : "when retried",
    task.error ?? "",
  ];
  /** @param {Entry} entry */
  const past = (entry) => [
    time(entry.at),
    entry.kind,
    entry.type,
    element("pre", entry.detail ?? ""),
  ];
  show(
    "detail",
    element("h2", id),
    ...states.flatMap((saga) => [
      element("h3", `${saga.name}: ${saga.status}`),
      element("pre", JSON.stringify(JSON.parse(saga.state), null, 2)),
    ]),
    element("h3", "Timers, calls and retries"),
    table(["Kind", "Type", "Due", "Last error"], tasks.map(pending)),
    element("h3", "History"),
    table(["Time", "What", "Type", "Detail"], history.map(past)),
  );
  document.getElementById("detail")?.scrollIntoView();
}

/** @param {string} label @param {string} action @param {object} selection */
const act = (label, action, selection) =>
  button(label, () => api(`failed/${action}`, selection).then(listFailed));

async function listFailed() {
  /** @type {[{cause: string, count: number}[], (Task & {body: string})[]]} */
  const [groups, failed] = await Promise.all([
    api("failed/groups"),
    api(`failed?limit=${PAGE_SIZE}`),
  ]);
  const causes = groups.map(({ cause, count }) => [
    cause,
    String(count),
    element("span", act("Retry all", "retry", { cause }), act("Discard all", "discard", { cause })),
  ]);
  const messages = failed.map(({ id, correlation_id, kind, type, attempts, error, body }) => [
    link(correlation_id),
    type,
    String(attempts),
    element("details", element("summary", error ?? ""), element("pre", body)),
    element(
      "span",
      act("Retry", "retry", { id }),
      ["timer", "call"].includes(kind) ? "" : act("Discard", "discard", { id }),
    ),
  ]);
  const oldest = failed.length ? table(["Saga", "Type", "Attempts", "Error", ""], messages) : "";
  show("failed", table(["Cause", "Count", ""], causes), oldest);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(() => listSagas());
});
attempt(() => Promise.all([listSagas(), listFailed()]));
