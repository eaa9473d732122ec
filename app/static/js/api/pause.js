/** Resolves after `ms`, but not while the tab is hidden. Rejects once `signal` is aborted. */
export async function pause(ms, signal) {
  await until(signal, (done) => setTimeout(done, ms));
  while (document.hidden) {
    await until(signal, (done, finished) =>
      document.addEventListener("visibilitychange", done, { signal: finished }),
    );
  }
}

function until(signal, start) {
  signal.throwIfAborted();
  const finished = new AbortController();
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason), { signal: finished.signal });
    start(resolve, finished.signal);
  }).finally(() => finished.abort());
}
