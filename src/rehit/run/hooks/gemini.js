import { realpathSync } from "node:fs";
import { redirectFetch } from "./redirect.js";

// Every Node program that the agent starts loads this too.
if (/gemini(-cli[\\/].*|\.m?js)?$/.test(realpathSync(process.argv[1]))) redirectFetch();
