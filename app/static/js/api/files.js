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

export async function download(route, query, filename) {
  let href = withQuery(`v1/${route}`, query);
  // A link streams to disk but cannot carry a key.
  if (currentKey()) {
    const { body } = await request(href, { read: (response) => response.blob() });
    href = URL.createObjectURL(body);
    setTimeout(URL.revokeObjectURL, KEEP_BLOB_MS, href);
  } else {
    // A link would fail in silence, so see first that the answer begins well.
    await request(href, { read: (response) => response.body.cancel() });
  }
  h("a", { href, download: filename }).click();
}
