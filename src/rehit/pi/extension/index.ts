// Routes Pi's model requests through a rehit gateway, and sends the system prompt and tools there only once.
// `rehit pi install` writes this folder, and replaces its .ts files when it is run again.
import { createHmac } from "node:crypto";
import { appendFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { route } from "./gateway.ts";
import { type Held, send, type Turn } from "./sender.ts";
import { type Install, readJson, readSettings } from "./settings.ts";

const MODEL_PATH = /(\/messages|\/chat\/completions|\/responses|:(stream)?generateContent)$/i;

export default function (pi: ExtensionAPI) {
  const folder = dirname(fileURLToPath(import.meta.url));
  const install: Install = readJson(join(folder, "install.json"));
  const settings = readSettings(folder);
  const providers = new Map<string, string>();
  const gateways = new Map<string, Held>();
  let turns = 0;

  // The hook names the provider, and leaves the payload whole: it could not resend after a refusal, and Pi would take
  // a changed prompt for a reason to start a new message thread. So the work is done as the request leaves.
  pi.on("before_provider_request", (_event, { model }) => {
    if (model && URL.canParse(model.baseUrl)) providers.set(new URL(model.baseUrl).origin, model.provider);
  });

  const direct = globalThis.fetch;
  const throughGateway: typeof fetch = async (input, init) => {
    const url = typeof init?.body === "string" && !(input instanceof Request) ? URL.parse(String(input)) : null;
    const provider = url && MODEL_PATH.test(url.pathname) && providers.get(url.origin);
    if (!url || !init || !provider) return direct(input, init);

    const base = await route(install, folder, url.origin, provider);
    const receiver = `${provider} ${base}`; // Each provider has a key, and so a scope, of its own.
    if (!gateways.has(receiver)) gateways.set(receiver, new Map());
    const number = ++turns;
    const whyInFull = !settings.enabled ? "disabled" : number % settings.interval === 0 ? "forced" : "";
    const post = (outgoing: RequestInit) => direct(base + url.pathname + url.search, withToken(outgoing, base));
    const turn = await send(post, init, gateways.get(receiver)!, whyInFull);
    await record(number, turn);
    return turn.response;
  };
  globalThis.fetch = throughGateway;
  pi.on("session_shutdown", () => {
    providers.clear(); // Another extension may have wrapped our fetch, which then only passes requests on.
    if (globalThis.fetch === throughGateway) globalThis.fetch = direct;
  });

  function withToken(init: RequestInit, base: string): RequestInit {
    const token = process.env.REHIT_CLIENT_TOKEN;
    if (token && base.startsWith(`${install.gateway}/`)) (init.headers as Headers).set("x-rehit-token", token);
    return init;
  }

  async function record(turn: number, { prompt, sent, reason }: Turn) {
    const hash = prompt && createHmac("sha256", install.key).update(prompt).digest("hex").slice(0, 24);
    const deduped = reason === "unchanged" || reason === "edited";
    const line = JSON.stringify({ turn, length: prompt.length, hash, deduped, reason, sent });
    await appendFile(join(folder, "dedup-stats.jsonl"), `${line}\n`).catch(() => {}); // Never at a reply's cost.
  }
}
