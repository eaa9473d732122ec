// Files up and down.

import { h } from "../dom.js";
import { withQuery } from "../urls.js";
import { refusal, request, unreachable, withKey } from "./http.js";
import { authorization, currentKey } from "./key.js";

const KEEP_BLOB_MS = 60_000;

/** Posts a form. XMLHttpRequest, because fetch cannot report an upload's progress. */
export const upload = (route, form, onProgress, signal) =>
  withKey(
    () =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted();
        const xhr = new XMLHttpRequest();
        xhr.open("POST", `v1/${route}`);
        for (const header of Object.entries(authorization())) xhr.setRequestHeader(...header);
        xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
        xhr.onload = () =>
          xhr.status < 400
            ? resolve(xhr.responseText)
            : reject(refusal(xhr.status, xhr.responseText));
        xhr.onerror = () => reject(brokenUpload());
        xhr.onabort = () => reject(signal.reason);
        signal.addEventListener("abort", () => xhr.abort());
        xhr.send(form);
      }),
  ).then(JSON.parse);

// Browsers refuse to send a file that has changed since it was picked, and do not say so.
const brokenUpload = () =>
  Object.assign(unreachable(), {
    message:
      "The upload broke off. Check that the service runs, and if you have edited a file " +
      "since choosing it, choose it again.",
  });

/** The service names the file, unless it sends no name. */
export async function download(route, query, fallback) {
  const address = withQuery(`v1/${route}`, query);
  // A link streams to disk but cannot carry a key. It would also fail in silence, so ask first.
  const read = (response) => (currentKey() ? response.blob() : response.body.cancel());
  const { body, headers } = await request(address, { read });
  const href = body ? URL.createObjectURL(body) : address;
  if (body) setTimeout(URL.revokeObjectURL, KEEP_BLOB_MS, href);
  const disposition = headers.get("Content-Disposition") ?? "";
  const [, encoded] = /filename\*=utf-8''([^;]+)/i.exec(disposition) ?? [];
  const [, plain] = /filename="([^"]+)"/.exec(disposition) ?? [];
  h("a", { href, download: encoded ? decodeURIComponent(encoded) : (plain ?? fallback) }).click();
}
