import { withQuery } from "../urls.js";
import { read } from "./http.js";
import { pause } from "./pause.js";

const INTERVAL_MS = 1000;

/**
 * Calls `onChange` with a resource now and whenever its ETag changes, until that returns false
 * or the user leaves the page. Resolves after the first call.
 */
export async function watch(page, route, query, onChange, interval = INTERVAL_MS) {
  let etag = null;
  async function check() {
    const headers = etag ? { "If-None-Match": etag } : {};
    const response = await read(withQuery(`v1/${route}`, query), page.signal, headers);
    if (response.status === 304) return true;
    etag = response.headers.get("ETag");
    return (await onChange(response.body)) !== false;
  }
  async function follow() {
    do await pause(interval, page.signal);
    while (await check());
  }
  if (await check()) follow().catch(page.fail);
}
