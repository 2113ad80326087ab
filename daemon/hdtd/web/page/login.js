// Signing in with the token, which the daemon swaps for a cookie that scripts cannot read.

import { fetchJson } from "./dom.js";

const [form, signOut] = ["login", "sign-out"].map((id) => document.getElementById(id));

export function askForToken() {
  document.body.classList.add("locked");
  signOut.hidden = true;
  form.hidden = false;
  form.token.focus();
}

form.addEventListener("submit", async (submission) => {
  submission.preventDefault();
  const response = await fetch("api/session", { method: "POST", body: form.token.value }).catch(() => null);
  if (response?.ok) return location.reload();
  const fault = response?.status === 401 ? "That is not this daemon’s token." : await response?.text();
  form.querySelector(".fault").textContent = fault ?? "The daemon does not answer.";
  form.token.select();
});

signOut.addEventListener("click", () => fetch("api/session", { method: "DELETE" }).then(() => location.reload()));
fetchJson("api/session").then(({ signed_in: signedIn }) => (signOut.hidden = !signedIn), () => {});
