// Sends a client's model requests through the proxy of `rehit run`, which passes each on to the host it was meant for.
const MODEL_PATH = /(\/messages|\/chat\/completions|\/responses|:(stream)?(generateContent|rawPredict))$/i;

export function redirectFetch() {
  const lookup = process.env.RUN_BY_REHIT;
  const direct = globalThis.fetch;
  if (!lookup || direct.redirectsToRehit) return;
  const standIns = new Map([[new URL(lookup).origin, new URL(lookup).origin]]);

  async function standInFor(origin) {
    if (!standIns.has(origin)) {
      // With no answer, as in a sandbox that cannot reach the proxy, the request goes direct.
      const answer = await direct(`${lookup}?origin=${encodeURIComponent(origin)}`).catch(() => null);
      standIns.set(origin, answer?.ok ? await answer.text() : origin);
    }
    return standIns.get(origin);
  }

  async function redirected(input, init) {
    const request = input instanceof Request ? input : null;
    const target = request?.url ?? String(input);
    if (!isModelCall(target, init, request)) return direct(input, init);
    const url = new URL(target);
    const through = (await standInFor(url.origin)) + url.pathname + url.search;
    return direct(request ? new Request(through, request) : through, init);
  }

  globalThis.fetch = Object.assign(redirected, direct, { redirectsToRehit: true });
}

function isModelCall(target, init, request) {
  if ((init?.method ?? request?.method)?.toUpperCase() !== "POST" || !URL.canParse(target)) return false;
  // An AWS signature covers the host and the body.
  const signed = new Headers(init?.headers ?? request?.headers).get("authorization")?.startsWith("AWS4-");
  // MCP servers take JSON-RPC on a path that also ends in /messages.
  const rpc = typeof init?.body === "string" && init.body.includes('"jsonrpc":"2.0"');
  return MODEL_PATH.test(new URL(target).pathname) && !signed && !rpc;
}
