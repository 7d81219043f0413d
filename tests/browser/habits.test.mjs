// The address, the keyboard, copying, charts, themes and time zones.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { demo, eventually, launch, shows, visit } from "./support.mjs";

let browser, server;
before(async () => ([browser, server] = await Promise.all([launch(), demo()])));
after(() => Promise.all([browser.close(), server.stop()]));

const habit = (name, steps, options) => test(name, () => visit(browser, server, steps, options));
const query = (page) => Object.fromEntries(new URL(page.url()).searchParams);

habit("filters are suggested, and live in the address with the range", async (page) => {
  await page.goto("/runs");
  await page.keyboard.press("f");
  await page.keyboard.type("agent=");
  await page.locator('#filters option[value="agent=help-agent"]').waitFor({ state: "attached" });
  await page.keyboard.type("help-agent");
  await page.keyboard.press("Enter");
  await page.waitForURL(/agent=help-agent/);
  await page.getByRole("link", { name: "Went wrong" }).click();
  await page.waitForURL(/status=/);
  await page.getByRole("link", { name: "24h" }).click();
  await page.waitForURL(/from=/);
  assert.deepEqual(query(page), {
    agent: "help-agent",
    status: "failed,timed_out,unknown_after_side_effect",
    from: "24h",
  });

  await page.reload();
  const rows = await page.locator("tbody tr").allInnerTexts();
  assert.ok(rows.length > 0 && rows.every((row) => /help-agent/.test(row) && /Failed|Timed out/.test(row)), `${rows}`);
  await page.getByRole("link", { name: "agent=help-agent" }).click();
  await page.waitForURL((url) => !url.searchParams.has("agent"));
  await page.getByRole("link", { name: "Map" }).click();
  await page.waitForURL("/map?from=24h");
});

habit("a mistaken filter is explained, and can be removed", async (page) => {
  await page.goto("/runs?status=borken");
  await shows(page.getByRole("alert"), "status must be one of");
  await page.getByRole("link", { name: "status=borken" }).click();
  await page.locator("tbody tr").first().waitFor();
});

habit("j, k, Enter and Esc move through a list and a waterfall", async (page) => {
  await page.goto("/runs?paused=true&agent=refund-agent&status=completed");
  const second = await page.locator("a.primary").nth(1).getAttribute("href");
  for (const key of "jjjk") await page.keyboard.press(key);
  assert.equal(new URL(page.url()).hash, `#runs-${second.split("/").pop()}`);
  await page.keyboard.press("Enter");
  await page.waitForURL(second);

  await page.locator(".waterfall a.primary").first().click();
  await shows(page.locator("#details"), "invoke_agent");
  await page.keyboard.press("j");
  await shows(page.locator("#details"), "chat ", "input tokens");
  const selected = query(page).span;
  await page.reload();
  await shows(page.locator("#details"), selected);
  await page.keyboard.press("Escape");
  await shows(page.locator("#details"), "Where it went");
  assert.deepEqual(query(page), {});
  await page.keyboard.press("Escape");
  await page.waitForURL("/runs");
});

habit("Ctrl-K searches by any id, and by a person's raw one", async (page) => {
  const { run, action } = server.incident("An execution despite denial");
  const { conversation_id: conversation, task_id: task } = await server.api(`/runs/${run}`);
  const person = "jane@example.com";
  await server.api("/events", { event_name: "agent.run.admitted", run_id: "hers", task_type: "sought", actor: person });
  await eventually(async () => assert.equal((await server.api("/runs?task_type=sought")).runs.length, 1));
  const search = async (id, address) => {
    await page.goto("/objectives");
    await page.keyboard.press("Control+k");
    await page.keyboard.type(` ${id} `);
    await page.keyboard.press("Enter");
    await page.waitForURL(address);
  };
  await search(run, `/runs/${run}`);
  await search(action, `/actions/${action}`);
  await search(conversation, `/conversations/${conversation}`);
  // In the demo, a task's id is also its idempotency key.
  await search(task, /\/search/);
  await shows(page.locator("main"), `Task ${task}`, `Idempotency key ${task}`);
  await search(person, /\/runs\?person=p_/);
  await shows(page.locator("tbody"), "sought");
  await search("nothing-has-this", /\/search/);
  await shows(page.locator("main"), "Nothing has this id");
});

habit(
  "a copy button copies the whole id",
  async (page) => {
    const { run } = server.incident("A loop");
    await page.goto("/runs?finding=tool_loop");
    await page.locator(`[data-copy="${run}"]`).click();
    await eventually(async () => assert.equal(await page.evaluate(() => navigator.clipboard.readText()), run));
    assert.match(page.url(), /finding=tool_loop$/);
  },
  { permissions: ["clipboard-read", "clipboard-write"] },
);

habit("a chart has tooltips and release marks, zooms on a drag, and leads to its runs on a click", async (page) => {
  await page.goto("/");
  const chart = page.getByRole("img", { name: "Task success, over time" });
  await shows(page.locator("figure", { has: chart }), "2.4.0");
  const { x, y, width, height } = await chart.locator(".period").first().boundingBox();
  const whole = (await chart.locator(".period").count()) * width;
  const [from, to] = await chart.evaluate(({ dataset }) => [Number(dataset.from), Number(dataset.to)]);
  await page.mouse.move(x + whole / 4, y + height / 2);
  await shows(page.locator(".tip"), /Success \d+\.\d%/);
  await page.mouse.down();
  await page.mouse.move(x + whole / 2, y + height / 2, { steps: 4 });
  await page.mouse.up();
  await page.waitForURL(/to=/);
  const shares = [query(page).from, query(page).to].map((time) => ((Date.parse(time) - from) / (to - from)).toFixed(2));
  assert.deepEqual(shares, ["0.25", "0.50"]);

  await page.getByRole("img", { name: "Runs, over time" }).locator(".period[data-href]").nth(3).click();
  await page.waitForURL(/\/runs\?.*from=.*to=/);
  const started = Date.parse(await page.locator("tbody time").first().getAttribute("datetime"));
  assert.ok(Date.parse(query(page).from) <= started && started < Date.parse(query(page).to));
});

habit(
  "the theme and the time zone can be switched, and are remembered",
  async (page) => {
    await page.goto(`/runs/${server.incident("A loop").run}`);
    const time = page.locator(".lead time");
    const utc = new Date(await time.getAttribute("datetime"));
    const clock = (hours) => new Date(utc.getTime() + hours * 3_600_000).toISOString().slice(11, 19);
    const isDark = () =>
      page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]) < 128);
    await shows(time, clock(5.5));
    assert.equal(await isDark(), true);
    await page.locator("#zone").click();
    await page.locator("#theme").click();
    await page.reload();
    await shows(time, clock(0));
    assert.equal(await isDark(), false);
  },
  { timezoneId: "Asia/Kolkata", colorScheme: "dark" },
);

habit("the list of runs is live until it is paused", async (page) => {
  const admit = (id) =>
    server.api("/events", { event_name: "agent.run.admitted", run_id: id, task_type: id, agent: "live" });
  await page.goto("/runs?agent=live");
  await admit("first_one");
  await shows(page.locator("#results"), "first_one");
  await page.getByRole("link", { name: "Live", exact: true }).click();
  await page.waitForURL(/paused/);
  await admit("second_one");
  await page.waitForTimeout(5000);
  assert.doesNotMatch(await page.locator("#results").innerText(), /second_one/);
  await page.getByRole("link", { name: "Paused" }).click();
  await shows(page.locator("#results"), "second_one");
});

habit("SQL runs an example and a typed query, and explains a mistake", async (page) => {
  const { run } = server.incident("A double refund");
  await page.goto("/sql");
  await page.locator(".menu a").first().click();
  await page.getByRole("group", { name: "The result" }).waitFor();
  const ask = async (sql) => {
    await page.getByRole("textbox", { name: "The query" }).fill(sql);
    await page.keyboard.press("Control+Enter");
  };
  await ask("select nothing from runs");
  await shows(page.getByRole("alert"), "nothing");
  await ask("select id from runs where array_has(findings, 'duplicate_effect')");
  await page.getByRole("group", { name: "The result" }).getByRole("link").click();
  await page.waitForURL(`/runs/${run}`);
});

habit("two cohorts are compared from what is typed", async (page) => {
  await page.goto("/compare");
  await page.getByLabel("Baseline").fill("index_version=41");
  await page.getByLabel("Candidate").fill("index_version=42");
  await page.getByLabel("For both").fill("agent=help-agent from=30d");
  await page.getByRole("button", { name: "Compare" }).click();
  await shows(page.locator("main"), /Regression in .*task success/);
  const asked = { "baseline.index_version": "41", "candidate.index_version": "42", agent: "help-agent", from: "30d" };
  assert.deepEqual(query(page), asked);
});
