// Says where a request goes, and starts a local gateway when one is needed.
import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { Install } from "./settings.ts";

const START_MS = 30_000;
const started = new Map<string, Promise<string>>();

/** The URL that stands in for a provider's origin. With no gateway for it, that is the origin itself. */
export async function route(install: Install, folder: string, origin: string, provider: string): Promise<string> {
  if (install.gateway === "local") {
    if (!started.has(origin)) started.set(origin, start(install.command, folder, origin, provider));
    return started.get(origin)!;
  }
  const mount = install.mounts[origin];
  return install.gateway !== "none" && mount ? `${install.gateway}/${mount}` : origin;
}

function start([program, ...args]: string[], folder: string, origin: string, provider: string): Promise<string> {
  // It runs in our folder, because a rehit.toml in the project is not the user's own. Being detached, it outlives
  // a Ctrl-C that Pi survives. It ends when its standard input closes.
  const child = spawn(program, [...args, "--", origin, provider], { cwd: folder, detached: true, windowsHide: true });
  for (const handle of [child, child.stdin, child.stdout, child.stderr]) (handle as Socket).unref();
  let errors = "";
  child.stderr.on("data", (text) => (errors = (errors + text).slice(-500)));
  return new Promise<string>((resolve, reject) => {
    const timer = setTimeout(() => child.kill(), START_MS);
    child.on("error", reject).on("close", () => {
      clearTimeout(timer);
      reject(new Error(errors.trim() || "it ended"));
    });
    createInterface(child.stdout).once("line", (url) => {
      clearTimeout(timer);
      child.on("exit", () => started.delete(origin));
      bypassProxy(new URL(url).host);
      resolve(url);
    });
  }).catch((error) => {
    console.error(`rehit: the gateway did not start, so requests go direct: ${error.message}`);
    return origin;
  });
}

/** Pi would otherwise ask its HTTP proxy for our loopback port. */
function bypassProxy(host: string) {
  const { env } = process;
  const others = env.no_proxy ?? env.NO_PROXY;
  if (others !== "*" && Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name))) {
    env.no_proxy = others ? `${others},${host}` : host;
  }
}
