import { redirectFetch } from "./redirect.js";

export default async function () {
  // That spelling of 0 is rehit's own, and is not meant for the commands that the agent runs.
  if (process.env.npm_config_fetch_retries === "00") delete process.env.npm_config_fetch_retries;
  redirectFetch();
  return {};
}
