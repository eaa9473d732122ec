// A browser may forbid storage. The dashboard then works on, and forgets when it is reloaded.

export function recall(area, name) {
  try {
    return window[area].getItem(`steadygraph.${name}`);
  } catch {
    return null;
  }
}

export function remember(area, name, value) {
  try {
    if (value) window[area].setItem(`steadygraph.${name}`, value);
    else window[area].removeItem(`steadygraph.${name}`);
  } catch {
    // Nothing depends on it.
  }
}
