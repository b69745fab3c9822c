// The place on the page lives in the fragment of its URL, so that back, reload and bookmarks keep it.

const KEPT_BETWEEN_VIEWS = ["period", "placement", "images"];

export const here = () => new URLSearchParams(location.hash.slice(1));

// This place with some changes. An array repeats its name, and an empty value removes it.
export function changed(changes, place = here()) {
  for (const [name, value] of Object.entries(changes)) {
    place.delete(name);
    for (const each of [value].flat()) if (each) place.append(name, each);
  }
  return `#${place}`;
}

export function linkTo(view, details = {}) {
  const kept = [...here()].filter(([name]) => KEPT_BETWEEN_VIEWS.includes(name));
  return changed({ view, ...details }, new URLSearchParams(kept));
}

export function go(link) {
  if (link === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = link;
}
