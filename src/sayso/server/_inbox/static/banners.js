// The notices above the inbox. No event announces them, so the page asks every few seconds.

import { fetchPart, root } from "./server.js";

const EVERY = 3000;

async function refresh() {
  if (document.hidden) return;
  const shown = document.querySelector("#banners");
  try {
    const fresh = (await fetchPart(`${root}/banners`)).querySelector("#banners");
    if (fresh.innerHTML !== shown.innerHTML) shown.replaceChildren(...fresh.childNodes);
    document.body.classList.remove("signed-out");
  } catch (error) {
    // The sign-in page says why, and shows nothing that the person may no longer see.
    if (error.code === "removed") location.reload();
    else if (error.code === "unauthenticated") document.body.classList.add("signed-out");
  }
}

export async function watchBanners() {
  document.addEventListener("visibilitychange", refresh);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, EVERY));
    await refresh();
  }
}
