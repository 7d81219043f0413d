// Hostile text stays text: from senders, from the config, from captured content and from the address.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { TIMED_OUT, eventually, launch, runWithWrite, serve, shows, visit } from "./support.mjs";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

const HOSTILE = `"'></textarea></title><img id=planted src=x onerror=alert(1)>`;
const ODD_ID = "a/b#c=d+e";

// The filter would turn such a name into a digest, unless the config vouches for it.
const CONFIG = `names = ['''${HOSTILE}''']
[alerts]
every = "1s"
owner = '''${HOSTILE}'''
runbook = "javascript:alert(1)"
[alerts.rules.everything]
title = '''${HOSTILE}'''
where = { task_id = "${ODD_ID}" }
`;

test("hostile text is shown as it is, and nothing comes of it", async (t) => {
  const server = await serve(t, CONFIG);
  await server.api("/content/grants", {
    fields: ["summary"],
    environment: "(none)",
    task_type: "t",
    purpose: "test",
    expires: "1h",
  });
  await server.api("/content/readers", { me: true });
  const names = {
    task_type: HOSTILE,
    agent: HOSTILE,
    agent_version: HOSTILE,
    task_id: ODD_ID,
    conversation_id: ODD_ID,
  };
  const events = runWithWrite("r", [...TIMED_OUT, ["decided", { decision: "allow", rule: HOSTILE }]], names);
  Object.assign(events[1], { tool: HOSTILE });
  await server.api("/events", [
    ...events,
    { event_name: "agent.release", agent: HOSTILE, agent_version: HOSTILE },
    { event_name: "agent.run.admitted", run_id: "captured", task_type: "t", summary: HOSTILE },
  ]);
  const alert = await eventually(async () => (await server.api("/alerts?rule=everything")).alerts[0].id);

  const [text, odd] = [HOSTILE, ODD_ID].map(encodeURIComponent);
  const sql = encodeURIComponent(`select '${HOSTILE.replaceAll("'", "''")}' as "<img id=planted>"`);
  const showingIt = [
    ...["/", "/runs", "/runs/r", "/runs/captured/content", "/actions/r-action", "/evidence/r-action", "/effects"],
    ...[`/tasks/${odd}`, `/conversations/${odd}`, "/alerts", `/alerts/${alert}`, "/alerts/rules", "/map", "/compare"],
    ...["/questions/success?group_by=agent", `/runs?${text}=x`, `/runs?from=${text}`, `/sql?sql=${sql}`],
    "/compare/runs?baseline=r&candidate=captured",
  ];
  const others = [
    `/search?q=${text}`,
    `/runs?agent=${text}`,
    `/compare?both=${text}`,
    `/runs/r?span=${text}&line=${text}`,
  ];
  const steps = async (page) => {
    for (const path of [...showingIt, ...others]) {
      await page.goto(path);
      assert.equal(
        await page
          .locator('#planted, [onerror], [style]:not(.tip), style, script:not([src]), [href^="javascript"]')
          .count(),
        0,
        path,
      );
      const [shown, wanted] = [await page.locator("main").textContent(), HOSTILE.slice(0, 40)];
      if (showingIt.includes(path)) assert.ok(shown.includes(wanted), `${path}: ${shown.slice(0, 500)}`);
    }
    await page.goto("/map");
    await page.locator(".map-node.kind-agent").hover();
    await shows(page.locator(".tip"), HOSTILE);
    await page.goto("/runs/r");
    await page.locator(".lead").getByRole("link", { name: ODD_ID }).first().click();
    await shows(page.locator("main"), "Attempt 1");
    await page.goto(`/evidence/${text}`);
    await shows(page.locator("h1"), "Not found");
  };
  await visit(browser, server, steps, { refusals: 1 });
});
