"use strict";
// The token travels only in a header. A link may carry it after "#", which no browser sends.

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;
const [main, form, field, refusal, link] = ["main", "form", "#token", "#refusal", "#link"].map(
  (selector) => document.querySelector(selector),
);

function remember(text) {
  const token = text.match(/"token"\s*:\s*"(\w+)"/)?.[1] ?? text.trim();
  sessionStorage.setItem("token", encodeURIComponent(token));
}

function say(state, text) {
  document.body.className = state;
  link.textContent = text;
}

function show(fresh) {
  // Swapping would end a selection, or a sideways scroll.
  if (!getSelection().isCollapsed && main.contains(getSelection().anchorNode)) return;
  const scrolled = [...main.querySelectorAll("section div")].map((box) => box.scrollLeft);
  main.replaceChildren(...fresh.childNodes);
  main.querySelectorAll("section div").forEach((box, i) => (box.scrollLeft = scrolled[i] ?? 0));
}

async function refresh() {
  const token = sessionStorage.getItem("token");
  if (!token && !form.hidden) return;
  try {
    const response = await fetch(location.pathname, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.status === 401) {
      sessionStorage.removeItem("token");
      main.replaceChildren();
      form.hidden = false;
      refusal.textContent = "That is not this server's token.";
      return say("", "");
    }
    if (!response.ok) throw new Error(response.statusText);
    show(new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main"));
    form.hidden = true;
    say("live", "Live");
  } catch {
    say("lost", "No answer; trying again");
  }
}

function readLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  remember(token);
  history.replaceState(null, "", location.pathname);
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  remember(field.value);
  form.reset();
  refresh();
});
addEventListener("hashchange", readLink);
readLink();
keepFresh();
