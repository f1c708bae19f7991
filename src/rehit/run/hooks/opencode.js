import { redirectFetch } from "./redirect.js";

export default async function () {
  redirectFetch();
  return {};
}
