"use strict";

// The server draws everything. This script fetches the page again and patches what has changed, says when that has
// stopped working, gives times in the browser's zone, and sends the session's token with each request.

const tickMillis = 2000;
const timeoutMillis = 12000;
const patienceMillis = 4000; // A node that has not answered for this long may be hung.

// The session is in storage that belongs to one scheme, host and port. A cookie would go to every port of the host,
// and so to any server that a user runs there.
const sessionKey = "skerry session " + new URL(document.baseURI).pathname;

let drawnAt = Date.now(); // This is when the content last came from the server.
let dueAt = 0; // This is when it may be fetched again.
let askedAt = 0; // This is when the request that is under way began.
let hasFailed = false;
let isPointerDown = false;
let lastRefresh = 0;

function session() {
  try {
    return localStorage.getItem(sessionKey);
  } catch {
    return null; // The browser allows no storage.
  }
}

async function request(address, { token = session(), ...options } = {}) {
  const headers = token ? { Authorization: "Bearer " + token } : {};
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(timeoutMillis), ...options });
  if (response.status === 401 && token && token === session()) {
    localStorage.removeItem(sessionKey);
    say("You are signed out. Run skerry web for a new link.", "bad");
  }
  return response;
}

function say(text, tone) {
  const message = document.getElementById("message");
  message.textContent = text.charAt(0).toUpperCase() + text.slice(1).replaceAll("`", "");
  message.className = "banner " + tone;
  message.hidden = false;
  clearTimeout(message.timer);
  message.timer = setTimeout(() => (message.hidden = true), tone === "bad" ? 30000 : 5000);
}

function localizeTimes(root) {
  const now = new Date();
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    const format = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    if (time.toDateString() !== now.toDateString() || element.matches(".dated")) {
      format.day = "numeric";
      format.month = "short";
    }
    if (time.getFullYear() !== now.getFullYear()) {
      format.year = "numeric";
    }
    element.textContent = (format.day ? "" : "today ") + time.toLocaleString([], format);
    element.title = time.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
}

// patch makes a node like a fresh one and keeps what it can of it, so that the focus and what was typed stay.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) {
    return;
  }
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") {
      continue;
    }
    if (!fresh.hasAttribute(name)) {
      node.removeAttribute(name);
    } else if (node.getAttribute(name) !== fresh.getAttribute(name)) {
      node.setAttribute(name, fresh.getAttribute(name));
    }
  }
  patchChildren(node, fresh);
}

function patchChildren(parent, fresh) {
  const keyOf = (node) => node.nodeName + "#" + (node.id ?? "");
  const unused = new Map([...parent.childNodes].map((child) => [keyOf(child), []]));
  parent.childNodes.forEach((child) => unused.get(keyOf(child)).push(child));
  const children = [...fresh.childNodes].map((freshChild) => {
    const child = unused.get(keyOf(freshChild))?.shift();
    if (child) {
      patch(child, freshChild);
    }
    return child ?? freshChild;
  });
  [...unused.values()].flat().forEach((child) => child.remove());
  let place = parent.firstChild;
  for (const child of children) {
    if (child === place) {
      place = place.nextSibling;
    } else {
      parent.insertBefore(child, place);
    }
  }
}

function draw(fresh) {
  const isAtEnd = (output) => output.scrollHeight - output.scrollTop - output.clientHeight < 8;
  const outputs = () => [...document.querySelectorAll("[data-follow]")];
  const scrolledBack = outputs().filter((output) => !isAtEnd(output));
  const focused = document.activeElement;
  localizeTimes(fresh);
  document.title = fresh.title;
  for (const selector of ["#menu", "main"]) {
    patch(document.querySelector(selector), fresh.querySelector(selector));
  }
  if (focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true }); // It has moved.
  }
  for (const output of outputs().filter((output) => !scrolledBack.includes(output))) {
    output.scrollTop = output.scrollHeight;
  }
  drawnAt = Date.now();
}

const isSelecting = () => !getSelection().isCollapsed;

async function refresh() {
  const number = ++lastRefresh;
  const response = await request(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.querySelector("main") || !fresh.querySelector("#menu")) {
    throw new Error("a proxy has answered in the node's place");
  }
  // The server asks for longer pauses while pages cost it much.
  dueAt = Date.now() + Number(response.headers.get("Skerry-Pause") ?? 0);
  if (number === lastRefresh && !isPointerDown && !isSelecting()) {
    draw(fresh);
  }
}

// tick refreshes the page if that is due, and otherwise only makes sure that the node still answers.
async function tick() {
  if (askedAt || document.hidden) {
    return;
  }
  askedAt = Date.now();
  try {
    if (Date.now() >= dueAt && !isSelecting()) {
      await refresh();
    } else if (!(await request("icon.svg", { method: "HEAD", token: null })).ok) {
      dueAt = 0; // That file costs the leader nothing.
    }
    hasFailed = false;
  } catch {
    hasFailed = true;
    dueAt = 0;
  }
  askedAt = 0;
  showFreshness();
}

function showFreshness() {
  const seconds = Math.round((Date.now() - drawnAt) / 1000);
  const age = seconds < 120 ? seconds + " s" : Math.round(seconds / 60) + " min";
  let [tone, word, warning] = ["good", seconds > 5 ? age + " old" : "Live", ""];
  if (hasFailed || (askedAt && Date.now() - askedAt > patienceMillis)) {
    [tone, word, warning] = ["bad", age + " old", "This node does not answer, so the page is out of date."];
  } else if (isSelecting()) {
    [tone, word] = ["wait", "Paused, " + age + " old"];
  } else if (document.querySelector("main[data-no-leader]")) {
    [tone, word] = ["bad", "No leader"];
  }
  const pulse = document.getElementById("pulse");
  pulse.textContent = word;
  pulse.className = "pulse " + tone;
  pulse.hidden = false;
  const stale = document.getElementById("stale");
  if (stale.textContent !== warning) {
    stale.textContent = warning; // A screen reader would repeat it each time it is set.
  }
  stale.hidden = !warning;
  document.body.classList.toggle("stale", warning !== "");
}

// post returns the server's words and where to go next, or throws the refusal.
async function post(address, options) {
  let response;
  try {
    response = await request(address, { method: "POST", ...options });
  } catch {
    throw new Error("This node did not answer, so it is not known whether that was done.");
  }
  const text = (await response.text()).trim();
  if (!response.ok) {
    throw new Error(text);
  }
  return { text, next: response.headers.get("Skerry-Next") };
}

async function act(button) {
  if (button.isBusy) {
    return;
  }
  button.isBusy = true;
  try {
    const { text, next } = await post(button.dataset.post);
    if (next) {
      location.assign(next);
      return;
    }
    button.closest("details")?.removeAttribute("open");
    say(text, "good");
    await refresh();
  } finally {
    button.isBusy = false;
  }
}

// download is for files that need the session, which a plain link cannot send.
async function download(address) {
  const response = await request(address, { signal: null });
  if (!response.ok) {
    throw new Error(await response.text());
  }
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  URL.revokeObjectURL(link.href);
}

async function signInByLink() {
  const token = location.hash.slice(1);
  if (!token || !location.pathname.endsWith("/sign-in")) {
    return;
  }
  history.replaceState(null, "", location.pathname);
  localStorage.setItem(sessionKey, (await post("sign-in", { token })).text);
  location.replace(document.baseURI);
}

const showError = (error) => say(error.message, "bad");

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-post], [data-download], #sign-out");
  if (!target || (target.href && !session())) {
    return;
  }
  event.preventDefault();
  if (target.id === "sign-out") {
    localStorage.removeItem(sessionKey);
    location.reload();
  } else if (target.dataset.post) {
    act(target).catch(showError);
  } else {
    download(target.href ?? target.dataset.download).catch(showError);
  }
});

// This keeps empty fields out of the address, and says in which zone the dates are meant.
document.addEventListener("formdata", ({ formData }) => {
  if (formData.get("since") || formData.get("until")) {
    formData.set("zone", -new Date().getTimezoneOffset());
  }
  [...formData].filter(([, value]) => value === "").forEach(([name]) => formData.delete(name));
}, true);

document.addEventListener("pointerdown", (event) => (isPointerDown = event.button === 0));
for (const name of ["pointerup", "pointercancel", "dragend", "contextmenu", "keydown"]) {
  document.addEventListener(name, () => (isPointerDown = false));
}
document.addEventListener("selectionchange", showFreshness);
document.addEventListener("visibilitychange", tick);
addEventListener("hashchange", () => signInByLink().catch(showError));

localizeTimes(document);
showFreshness();
setInterval(showFreshness, 1000);
setInterval(tick, tickMillis);
signInByLink().catch(showError);
if (session()) {
  tick(); // The browser has asked for this page without the token.
}
