const PAUSE = 5000;

function isInUse() {
  return document.hidden || String(getSelection()) || document.querySelector("main :focus-visible");
}

async function refresh() {
  // Not location.href: fetch refuses an address that holds a password.
  const response = await fetch(location.origin + location.pathname + location.search);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const shown = document.querySelector("main");
  const open = shown.querySelector("details[open]");
  const same = open && fresh.querySelector(`#${CSS.escape(open.id)}`);
  if (same) for (const each of fresh.querySelectorAll("details")) each.open = each === same;
  shown.replaceWith(fresh);
}

async function tick() {
  const started = Date.now();
  if (!isInUse()) {
    const works = await refresh().then(() => true, () => false);
    const status = document.querySelector(".status");
    status.textContent = works ? "Live" : "Not updating";
    status.classList.toggle("stale", !works);
  }
  // A large ledger is read less often, so that an open tab costs little.
  setTimeout(tick, Math.max(PAUSE, 15 * (Date.now() - started)));
}

setTimeout(tick, PAUSE);
