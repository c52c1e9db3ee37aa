// What the operator's pages share: the feed, signing out, and buttons that name their own request.

import { call, Problem, TOKEN } from "./api.js";
import { onClick, toast } from "./dom.js";
import { follow } from "./live.js";

function signOut() {
  localStorage.removeItem(TOKEN);
  location.replace("/sign-in");
}

onClick("#sign-out", signOut);

onClick("[data-post], [data-delete]", async (button) => {
  if (button.confirm && !confirm(button.confirm)) return;
  await call(button.post ? "POST" : "DELETE", button.post ?? button.delete, { body: button.body });
  if (button.done) toast(button.done);
});

follow(`${location.pathname}/live${location.search}`).catch((error) => {
  if (error instanceof Problem && error.status === 401) signOut();
  else toast(error.message);
});
