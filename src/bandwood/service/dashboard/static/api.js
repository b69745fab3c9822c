// Calls to the server. A failure has the answer's status, or none if no answer came.

// The summary is always quick, so it tells whether the server hangs. Other calls may wait for a catalog's update.
const patienceFor = (url) => (url.pathname.includes("/v1/summary/") ? 4000 : 60_000);

export const address = (path) => new URL(path, location.origin + location.pathname); // without any password

async function call(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(patienceFor(url)) });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const get = (path, query = {}) => call(address(`${path}?${new URLSearchParams(query)}`));

export const post = (path, body) =>
  call(address(path), { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
