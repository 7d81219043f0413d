// Sends a form to the JSON API. `ui/form.rs` lists the attributes.
import { become, on } from "./regions.js";

/** Lists follow a change within this time. */
const LAG_MS = 2000;

function request(form) {
  const body = {};
  let address = form.dataset.api;
  for (const field of form.elements) {
    if (!field.name || field.disabled || (field.type === "radio" && !field.checked)) continue;
    const text = field.value.trim();
    if (address.includes(`{${field.name}}`)) {
      address = address.replace(`{${field.name}}`, encodeURIComponent(text));
    } else if ("list" in field.dataset) {
      const parts = field.type === "checkbox" && !field.checked ? [] : text.split(",").map((part) => part.trim());
      if (text) (body[field.name] ??= []).push(...parts.filter(Boolean));
    } else if (text) {
      const path = field.name.split(".");
      const name = path.pop();
      const value = field.type === "checkbox" ? field.checked : "json" in field.dataset ? JSON.parse(text) : text;
      path.reduce((parent, key) => (parent[key] ??= {}), body)[name] = value;
    }
  }
  const headers = { "content-type": "application/json" };
  return fetch(address, { method: "POST", headers, body: JSON.stringify(body) });
}

on("submit", "form[data-api]", async (form, event) => {
  event.preventDefault();
  const [button, output] = [event.submitter ?? form.querySelector("button"), form.querySelector("output")];
  const tell = (text, tone) => Object.assign(output, { textContent: text, className: tone });
  if (button.disabled) return;
  button.disabled = true;
  tell("", "");
  try {
    const reply = await request(form);
    if (reply.ok && reply.headers.get("content-type")?.startsWith("text/html")) return become(await reply.text(), "answer");
    const answer = await reply.json().catch(() => ({}));
    if (!reply.ok) throw new Error(answer.error?.message ?? `the server answered ${reply.status}`);
    if (form.dataset.show) {
      tell(answer[form.dataset.show], "shown");
      button.disabled = false;
    } else if (form.dataset.then) {
      location.assign(form.dataset.then.replace("{id}", answer.id));
    } else if ("next" in form.dataset) {
      become(await (await fetch(location.href)).text(), form.dataset.next);
    } else {
      tell("Recorded.", "good");
      setTimeout(() => location.reload(), "lags" in form.dataset ? LAG_MS : 0);
    }
  } catch (error) {
    tell(`Not done: ${error.message}.`, "bad");
    button.disabled = false;
  }
});

on("input", "input[data-code]", (input) => {
  const caret = input.selectionStart;
  input.value = input.value.toUpperCase().replace(/[ -]/g, "_");
  input.setSelectionRange(caret, caret);
});

on("change", "form[data-auto]", (form) => form.requestSubmit());
