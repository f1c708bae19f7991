// Reads config.json, which is the user's, and install.json, which `rehit pi install` writes.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

export type Settings = { enabled: boolean; interval: number };
export type Install = { gateway: string; command: string[]; mounts: Record<string, string>; key: string };

/** Takes what Pi takes in its own files: a byte order mark, line comments and trailing commas. */
export function readJson(path: string) {
  const text = readFileSync(path, "utf8")
    .replace(/("(?:\\.|[^"\\])*")|\/\/.*/g, "$1")
    .replace(/("(?:\\.|[^"\\])*")|,(?=\s*[}\]])/g, "$1");
  return JSON.parse(text.trim() || "{}");
}

export function readSettings(folder: string): Settings {
  const path = join(folder, "config.json");
  try {
    const { enabled = true, force_interval = 0, force_on_change = true } = existsSync(path) ? readJson(path) : {};
    if (!isOn("force_on_change", force_on_change)) {
      throw new Error("force_on_change cannot be false, since the model would then get a stale prompt");
    }
    if (!/^\d+(\.0+)?$/.test(force_interval)) throw new Error("force_interval must be a whole number, 0 or more");
    return { enabled: isOn("enabled", enabled), interval: Number(force_interval) };
  } catch (error) {
    console.error(`rehit: ${path}: ${(error as Error).message}. Prompts are sent in full.`);
    return { enabled: false, interval: 0 };
  }
}

function isOn(name: string, value: unknown): boolean {
  if (!/^(true|false|1|0)$/i.test(String(value))) throw new Error(`${name} must be true or false`);
  return /true|1/i.test(String(value));
}
