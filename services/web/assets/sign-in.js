import { call, Problem, TOKEN } from "./api.js";
import { find, onSubmit } from "./dom.js";

const form = find("#sign-in", HTMLFormElement);
const input = find("#token", HTMLInputElement);

onSubmit(form, async () => {
  const token = input.value.trim();
  try {
    // Tried before it is kept, so that a link with a wrong token signs nobody out.
    await call("GET", "/api/audit", { headers: { Authorization: `Bearer ${token}` } });
  } catch (error) {
    throw error instanceof Problem ? new Error("That is not the operator token.") : error;
  }
  localStorage.setItem(TOKEN, token);
  location.replace("/operations");
});

function useLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  input.value = token;
  form.requestSubmit();
}

addEventListener("hashchange", useLink);
useLink();
