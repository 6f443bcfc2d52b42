// Keeps a list current by fetching its own page again. Without script the page is complete.
"use strict";

const PAUSE_MS = 2000;
const RECHECK_MS = 30000; // A warning about the ledger can come with no new verdict.
const control = document.getElementById("following");
const wanted = control.querySelector("input");
const news = control.querySelector("[role=status]");

const rowsOf = (page) => [...page.querySelectorAll("tr[id]")];

const seen = new Set(rowsOf(document).map((row) => row.id));
const count = { arrived: 0, exact: true };

function tell(words) {
  if (news.textContent !== words) news.textContent = words;
}

function adopt(page) {
  const arrived = rowsOf(page).map((row) => row.id).filter((id) => !seen.has(id));
  for (const id of arrived) seen.add(id);
  count.arrived += arrived.length;
  // With every row new, still more may have come, and gone on to the next page.
  if (arrived.length && arrived.length === rowsOf(page).length && page.querySelector("[rel=next]")) count.exact = false;
  const focused = document.activeElement;
  const place = focused.closest("tr[id]")?.id ?? focused.closest("[data-live]")?.id;

  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    // What has not changed is left alone, so that a selection in it stays.
    if (old.textContent !== fresh.textContent) old.replaceWith(fresh);
  }
  if (!focused.isConnected) {
    const links = [...(document.getElementById(place)?.querySelectorAll("a") ?? [])];
    const same = links.find((link) => link.textContent === focused.textContent);
    (same ?? document.getElementById("main")).focus({ preventScroll: true });
  }
  for (const id of arrived) document.getElementById(id).classList.add("arrived");
  tell(count.arrived ? `${count.arrived}${count.exact ? "" : " or more"} new` : "");
}

async function read(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(15000) });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

let shown = { latest: null, at: 0 };

async function follow() {
  if (wanted.checked && !document.hidden) {
    try {
      const latest = await read("/console/verdicts/latest");
      if (latest !== shown.latest || Date.now() - shown.at > RECHECK_MS) {
        const page = await read(location.href);
        adopt(new DOMParser().parseFromString(page, "text/html"));
        shown = { latest, at: Date.now() };
      }
    } catch {
      shown.latest = null;
      tell("No answer from Troth: this list may be out of date.");
    }
  }
  setTimeout(follow, PAUSE_MS);
}

control.hidden = false;
setTimeout(follow, PAUSE_MS);
