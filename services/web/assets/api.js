// The operator's token is kept in local storage, which no other site or port can read or send.
export const TOKEN = "operator-token";

/** An RFC 9457 problem document. */
export class Problem extends Error {
  /** @param {{status: number, detail: string, field?: string}} document */
  constructor({ status, detail, field }) {
    super(detail);
    this.status = status;
    this.field = field;
  }
}

/**
 * Calls this site, as the operator if signed in, and throws a Problem unless it succeeds.
 * @param {string} method
 * @param {string} path
 * @param {{body?: string, headers?: Record<string, string>, signal?: AbortSignal}} options
 */
export async function call(method, path, { headers: own, ...options } = {}) {
  const headers = new Headers({ "Content-Type": "application/json" });
  const token = localStorage.getItem(TOKEN);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  for (const [name, value] of Object.entries(own ?? {})) headers.set(name, value);
  const response = await fetch(path, { method, headers, cache: "no-store", ...options });
  if (!response.ok) throw new Problem(await response.json());
  return response;
}

/** @type {Map<string, string>} */
const keys = new Map();
const UNANSWERED = "unanswered";

/**
 * Posts with an idempotency key that lasts until `startAfresh`, so that a double click takes effect
 * once. Until it is answered, the key also outlasts a reload, as the basket does.
 * @param {string} path
 * @param {unknown} request
 */
export async function postOnce(path, request) {
  const body = JSON.stringify(request);
  const name = path + body;
  const unanswered = JSON.parse(localStorage.getItem(UNANSWERED) ?? "{}");
  const key = keys.get(name) ?? unanswered[name] ?? randomHex();
  keys.set(name, key);
  localStorage.setItem(UNANSWERED, JSON.stringify({ [name]: key }));
  const response = await call("POST", path, { body, headers: { "Idempotency-Key": key } });
  const answer = await response.json();
  localStorage.removeItem(UNANSWERED);
  return answer;
}

/** From now on, the same request means another order or receipt. */
export function startAfresh() {
  keys.clear();
}

// The back button can bring a page back with its memory intact.
addEventListener("pageshow", startAfresh);

/** Not `crypto.randomUUID`, which plain HTTP has on localhost only. */
function randomHex() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
