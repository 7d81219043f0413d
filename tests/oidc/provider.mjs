// A certified OpenID provider on loopback, with its own login form. Usage: node provider.mjs PORT SERVER_URL
import process from "node:process";

import Provider from "oidc-provider";

const [port, server] = process.argv.slice(2);
const registered = { redirect_uris: [`${server}/sign-in/callback`], backchannel_logout_uri: `${server}/sign-out/oidc` };

const accounts = {
  operator: { groups: ["staff", "sre"], email: "Operator@acme.example", email_verified: true },
  reader: { groups: ["staff"], email: "reader@zeta.example", email_verified: true },
  unverified: { groups: [], email: "unverified@zeta.example", email_verified: false },
};

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { client_id: "confidential", client_secret: "a secret: with+signs", ...registered },
    { client_id: "public", token_endpoint_auth_method: "none", backchannel_logout_session_required: true, ...registered },
  ],
  features: { backchannelLogout: { enabled: true } },
  // The server under test is on loopback.
  fetch: (url, options) => globalThis.fetch(url, { ...options, dispatcher: undefined }),
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
});

provider.listen(Number(port), "127.0.0.1");
