// Requests to the public API. Addresses are relative, so a proxy may add a prefix.

import { withQuery } from "../urls.js";
import { askForKey, authorization, currentKey, noteAccess } from "./key.js";
import { pause } from "./pause.js";

const PATIENCE_MS = 60_000;
const LONGEST_RETRY_MS = 5000;
const OUTAGES = [0, 502, 503, 504];
const outage = document.querySelector("#outage");

export class ApiError extends Error {
  constructor(status, code, detail, tables = []) {
    super(detail);
    Object.assign(this, { status, code, tables });
  }
}

export const unreachable = () => new ApiError(0, "unreachable", "The service does not answer.");

/** From a problem document, or from whatever a proxy sent in its place. */
export function refusal(status, body) {
  try {
    const { code, detail, tables } = JSON.parse(body);
    if (typeof detail === "string") return new ApiError(status, code, detail, tables);
  } catch {
    // Not JSON.
  }
  return new ApiError(status, "http_error", `The service answered with status ${status}.`);
}

/** Runs `attempt` again whenever the user answers a 401 with a key. */
export async function withKey(attempt) {
  for (;;) {
    const sent = currentKey();
    try {
      return await attempt();
    } catch (error) {
      if (error.status !== 401) throw error;
      const reason = sent ? "The service does not know that key." : "This service needs a key.";
      if (sent === currentKey() && !(await askForKey(reason))) {
        throw new ApiError(401, error.code, reason);
      }
    }
  }
}

/** One request. Resolves to the response with `body` as `read` makes it. */
export const request = (address, { headers, read = readJson, patience, signal, ...options }) =>
  withKey(async () => {
    const limits = [signal, patience && AbortSignal.timeout(patience)].filter(Boolean);
    try {
      const response = await fetch(address, {
        ...options,
        headers: { ...headers, ...authorization() },
        signal: AbortSignal.any(limits),
        cache: "no-store",
      });
      if (response.status >= 400) throw refusal(response.status, await response.text());
      noteAccess(response.headers);
      return { status: response.status, headers: response.headers, body: await read(response) };
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof ApiError ? error : unreachable();
    }
  });

async function readJson(response) {
  const text = await response.text();
  return text ? JSON.parse(text) : null;
}

/** A read is safe to repeat, so it waits out an outage instead of failing. */
export async function read(address, signal, headers) {
  for (let delay = 500; ; delay = Math.min(2 * delay, LONGEST_RETRY_MS)) {
    try {
      const response = await request(address, { signal, headers, patience: PATIENCE_MS });
      outage.hidden = true;
      return response;
    } catch (error) {
      outage.hidden = !OUTAGES.includes(error.status);
      if (outage.hidden) throw error;
      outage.textContent = `${error.message} Trying again…`;
      await pause(delay, signal);
    }
  }
}

export const get = async (route, signal, query) =>
  (await read(withQuery(`v1/${route}`, query), signal)).body;

/** Like `get`, but null for something that has been deleted. */
export const find = (route, signal, query) =>
  get(route, signal, query).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export async function send(method, route, content) {
  const json = content && {
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(content),
  };
  return (await request(`v1/${route}`, { method, ...json })).body;
}
