"use strict";

// The server draws everything. This only fetches the page again, unless the tab is hidden or text is selected.
async function refresh() {
  if (!document.hidden && getSelection().isCollapsed) {
    const text = await fetch(location.href).then((r) => (r.ok ? r.text() : "")).catch(() => "");
    const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    const shown = document.querySelector("main");
    document.getElementById("stale").hidden = fresh !== null;
    if (fresh && !fresh.isEqualNode(shown)) {
      shown.replaceWith(fresh);
    }
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
