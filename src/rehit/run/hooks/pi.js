import { redirectFetch } from "./redirect.js";

export default function (pi) {
  // Every extension has loaded by then, so this sees a request before another that wraps fetch takes it elsewhere.
  pi.on("session_start", () => redirectFetch());
}
