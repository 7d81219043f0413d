// The keyboard.

const find = (selector) => document.querySelector(selector);

function move(step) {
  const rows = [...document.querySelectorAll("main a.primary")].filter((row) => row.checkVisibility());
  const current = rows.includes(document.activeElement) ? document.activeElement : find("a.primary[aria-current]");
  const row = rows[current ? rows.indexOf(current) + step : 0];
  if (!row) return;
  row.focus();
  if (row.dataset.select) row.click();
  else if (row.id) history.replaceState(null, "", `#${row.id}`);
}

function escape(isTyping) {
  if (find(":popover-open")) return;
  if (isTyping) return document.activeElement.blur();
  (find("[data-escape]") ?? find(".trail a:last-of-type"))?.click();
}

function focus(selector) {
  find(selector)?.focus();
  find(selector)?.select();
}

/** Presses the button that the selected row has for a key. A key that is held down decides only one row. */
function press({ key, repeat }) {
  if (!repeat && !find(":popover-open")) document.activeElement.closest("tr")?.querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
}

const PLAIN_KEYS = {
  a: press,
  r: press,
  j: () => move(1),
  k: () => move(-1),
  f: () => focus("#filter"),
  "/": () => focus("#search"),
  "?": () => find("#keys")?.togglePopover(),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  const isCommand = event.ctrlKey || event.metaKey;
  if (event.key === "Escape") {
    escape(isTyping);
  } else if (isCommand && event.key === "k") {
    event.preventDefault();
    focus("#search");
  } else if (isCommand && event.key === "Enter" && isTyping) {
    event.target.form?.requestSubmit();
  } else if (!isCommand && !event.altKey && !isTyping && Object.hasOwn(PLAIN_KEYS, event.key)) {
    event.preventDefault();
    PLAIN_KEYS[event.key](event);
  }
});
