// Tooltips, and dragging over a chart to zoom in.
import { on } from "./regions.js";
import { format } from "./times.js";

const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true, ariaHidden: "true" });

/** Each line is a name and, after a tab, its value. */
function fillTip({ tip: text, from, to }) {
  const period = [from, to].filter(Boolean).map((time) => format(new Date(Number(time)), "minute"));
  const lines = [period.join(" – "), ...text.split("\n")].filter(Boolean);
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  tip.replaceChildren(
    ...lines.flatMap((line) => {
      const [name, value] = line.split("\t");
      return value === undefined ? [element("strong", name)] : [element("span", name), element("b", value)];
    }),
  );
}

document.addEventListener("pointermove", (event) => {
  const target = event.target.closest?.("[data-tip]");
  tip.hidden = !target;
  if (!target) return;
  // A form may have replaced the body.
  if (!tip.isConnected) document.body.append(tip);
  fillTip(target.dataset);
  const place = (at, size, room) => Math.max(4, at + 14 + size > room ? at - 14 - size : at + 14);
  tip.style.left = `${place(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${place(event.clientY, tip.offsetHeight, innerHeight)}px`;
});
document.addEventListener("scroll", () => (tip.hidden = true), true);

/** A shorter drag is a click. */
const LEAST_DRAG_PX = 6;

on("pointerdown", "svg[data-zoom]", (chart, down) => {
  if (down.button !== 0) return;
  const box = chart.getBoundingClientRect();
  const share = (event) => Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  const ends = (event) => [share(down), share(event)].sort((a, b) => a - b);
  const brush = chart.appendChild(document.createElementNS(chart.namespaceURI, "rect"));
  brush.classList.add("brush");
  const dragging = new AbortController();
  const listen = (type, handle) => document.addEventListener(type, handle, { signal: dragging.signal });
  const finish = () => {
    dragging.abort();
    brush.remove();
  };

  listen("pointermove", (event) => {
    const [left, right] = ends(event);
    const geometry = { x: `${100 * left}%`, width: `${100 * (right - left)}%`, height: "100%" };
    Object.entries(geometry).forEach(([name, value]) => brush.setAttribute(name, value));
  });
  listen("pointercancel", finish);
  listen("pointerup", (event) => {
    finish();
    if (Math.abs(event.clientX - down.clientX) < LEAST_DRAG_PX) {
      // A tap shows the tooltip, and leads nowhere.
      if (down.target.dataset.href && down.pointerType === "mouse") location.assign(down.target.dataset.href);
      return;
    }
    const [from, to] = [Number(chart.dataset.from), Number(chart.dataset.to)];
    const [left, right] = ends(event).map((end) => (from + end * (to - from)) / 1000);
    const time = (seconds) => new Date(1000 * seconds).toISOString().replace(".000", "");
    const address = new URL(location);
    address.hash = "";
    address.searchParams.delete("cursor");
    address.searchParams.set("from", time(Math.floor(left)));
    address.searchParams.set("to", time(Math.ceil(right)));
    location.assign(address);
  });
});
