// Every page of the demo: axe in both themes, and the width of a phone.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import axe from "axe-core";

import { demo, launch, serve, visit } from "./support.mjs";

let browser, server, paths;
before(async () => {
  [browser, server] = await Promise.all([launch(), demo()]);
  const [twice, denied, loop] = ["A double refund", "An execution despite denial", "A loop"].map(server.incident);
  const first = async (list, query) => (await server.api(`/${list}?${query}&limit=1`))[list][0];
  const [paused, helped] = [await first("runs", "status=continued"), await first("runs", "documents=2..")];
  const [duplicate, drop] = [
    await first("alerts", "rule=duplicate_effect"),
    await first("alerts", "rule=success_drop"),
  ];
  const { spans } = await server.api(`/runs/${loop.run}`);
  await server.api("/silences", { rule: "tool_loops" });
  await server.api("/stops", { agent: "carrier-agent" });
  await server.api("/events", { event_name: "agent.action.receipt", idempotency_key: "stray", receipt: "confirmed" });
  paths = [
    ...["/", "/connect", "/search?q=nothing", "/search?q=ticket-2201", "/runs?limit=10", "/runs?status=wrong"],
    ...[
      `/runs/${twice.run}`,
      `/runs/${loop.run}?span=${spans[1].span_id}`,
      `/runs/${helped.id}`,
      `/actions/${denied.action}`,
    ],
    ...[`/tasks/${paused.task_id}`, `/conversations/${paused.conversation_id}`],
    ...[
      "/effects",
      "/effects/unconfirmed",
      "/receipts/unmatched",
      "/actions?limit=10",
      "/evidence",
      `/evidence/${twice.action}`,
    ],
    ...[
      "/alerts",
      `/alerts/${duplicate.id}`,
      `/alerts/${drop.id}`,
      "/alerts/rules",
      "/silences",
      "/stops",
      "/objectives",
    ],
    ...["/questions", "/questions/distributions", "/questions/success", "/questions/cost-per-success?every=1d", "/map"],
    ...["/compare", "/compare?baseline.agent_version=2.3.0&candidate.agent_version=2.4.0"],
    ...[`/compare/runs?baseline=${loop.run}&candidate=${twice.run}`, "/sql?sql=select id, status from runs limit 3"],
    ...["/telemetry", "/telemetry/contract", "/telemetry/sampling"],
  ];
  // So that a page which is added to the navigation is tested too.
  const links = (await (await fetch(server.url)).text())
    .match(/<nav class="places".*?<\/nav>/s)[0]
    .matchAll(/href="([^"]+)"/g);
  const isNew = (path) => paths.every((known) => known.split("?")[0] !== path);
  paths.push(...[...links].map(([, path]) => path).filter(isNew));
});
after(() => Promise.all([browser.close(), server.stop()]));

async function faults(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
  return violations.map(
    ({ id, nodes }) => `${page.url()}: ${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`,
  );
}

for (const colorScheme of ["light", "dark"]) {
  test(`axe finds no fault in the ${colorScheme} theme`, async (t) => {
    const found = [];
    const everyPage = async (page) => {
      for (const path of paths) {
        assert.equal((await page.goto(path)).status(), 200, path);
        found.push(...(await faults(page)));
      }
      await page.goto("/effects");
      await page.getByRole("button", { name: "Settle" }).first().click();
      found.push(...(await faults(page)));
      for (const path of ["/runs/none", "/nowhere"]) {
        assert.equal((await page.goto(path)).status(), 404);
        found.push(...(await faults(page)));
      }
    };
    await visit(browser, server, everyPage, { colorScheme, refusals: 2 });

    const empty = await serve(t);
    const withNoRuns = async (page) => {
      await page.goto("/");
      found.push(...(await faults(page)));
    };
    await visit(browser, empty, withNoRuns, { colorScheme });
    assert.deepEqual(found, []);
  });
}

test("no page is wider than a phone, and a run's columns fit a laptop", async () => {
  const overflow = (element) => element.scrollWidth - element.clientWidth;
  const onPhone = async (page) => {
    for (const path of paths) {
      await page.goto(path);
      assert.equal(await page.locator("html").evaluate(overflow), 0, path);
    }
  };
  await visit(browser, server, onPhone, { viewport: { width: 375, height: 740 }, hasTouch: true });
  const onLaptop = async (page) => {
    await page.goto("/runs?finding!=(none)");
    assert.equal(await page.getByRole("group", { name: "Runs" }).evaluate(overflow), 0);
  };
  await visit(browser, server, onLaptop, { viewport: { width: 1280, height: 720 } });
});

test("every question answers, and a bar leads to as many runs as it counts", () =>
  visit(browser, server, async (page) => {
    for (const { name, asks } of (await server.api("/questions")).questions) {
      await page.goto(`/questions/${name}`);
      assert.equal(await page.locator("h1").innerText(), asks);
      assert.ok((await page.locator(".bars a, .empty").count()) > 0, name);
    }
    await page.goto(`/questions/terminal-states?to=${new Date(Date.now() - 3_600_000).toISOString()}`);
    const bar = page.locator(".bars a", { hasText: "Denied" });
    const [counted] = (await bar.locator(".note").innerText()).split(" / ");
    await bar.click();
    await page.waitForURL(/\/runs/);
    assert.equal(await page.locator(".chart .value").first().innerText(), counted);
  }));
