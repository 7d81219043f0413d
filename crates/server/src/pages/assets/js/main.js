// Pages are whole without any script. These add the habits, and send forms to the API.
import "./charts.js";
import "./filters.js";
import "./forms.js";
import "./keys.js";
import { on, remember } from "./regions.js";
import "./times.js";

on("click", "#theme", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  remember("theme", root.dataset.theme);
});

on("click", "[data-copy]", async (button) => {
  // The clipboard's own interface exists only over HTTPS and on loopback.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(button.dataset.copy);
  } else {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", button.dataset.copy);
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    document.execCommand("copy");
  }
  button.classList.add("done");
  setTimeout(() => button.classList.remove("done"), 1200);
});

on("click", "tr:has(a.primary)", (row, event) => {
  if (event.target.closest("a, button, [popover]") || getSelection().toString()) return;
  const link = row.querySelector("a.primary");
  if (event.ctrlKey || event.metaKey) window.open(link.href);
  else link.click();
});

// The examples for connecting an agent name the default address, and this server may have another.
for (const code of document.querySelectorAll("[data-origin] .code")) {
  const text = code
    .querySelector("code")
    .textContent.replaceAll(code.closest("[data-origin]").dataset.origin, location.origin);
  code.querySelector("code").textContent = code.querySelector("[data-copy]").dataset.copy = text;
}

// On a phone a navigation is a strip, which may be longer than the screen.
for (const here of document.querySelectorAll("nav > [aria-current]")) {
  here.parentElement.scrollLeft = here.offsetLeft - innerWidth / 2;
}
