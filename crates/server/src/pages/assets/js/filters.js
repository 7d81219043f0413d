// Suggestions for a filter: the page has the names and the fixed words, and a label's values are asked for.
import { on } from "./regions.js";

const asked = new Set();

on("input", "input[data-suggest]", async (input, event) => {
  const [, name, operator, value] = input.value.match(/^\s*(\w+)\s*(!?=)(.*)$/) ?? [];
  const wasPicked = !event.inputType || event.inputType === "insertReplacementText";
  if (wasPicked && value && input.id === "filter") return input.form.requestSubmit();
  const start = `${name}${operator}`;
  if (!name || asked.has(input.list.id + start)) return;
  asked.add(input.list.id + start);
  try {
    const address = new URL(input.dataset.suggest, location);
    address.searchParams.set("name", name);
    const known = new Set([...input.list.options].map((option) => option.value));
    for (const value of await (await fetch(address)).json()) {
      if (!known.has(start + value)) input.list.append(new Option("", start + value));
    }
  } catch {
    asked.delete(input.list.id + start);
  }
});
