// Addresses, of the API and of the dashboard's own views.

/** Lists repeat their name; null and undefined are left out. */
export function withQuery(address, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().filter((value) => value != null).map((value) => [name, value]),
  );
  return pairs.length ? `${address}?${new URLSearchParams(pairs)}` : address;
}

/** A template tag that encodes what is put in: path`jobs/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export const to = {
  graphs: (query) => withQuery("#/graphs", query),
  upload: () => "#/graphs/new",
  graph: (id) => path`#/graphs/${id}`,
  jobs: (query) => withQuery("#/jobs", query),
  newJob: (query) => withQuery("#/jobs/new", query),
  compare: (ids) => withQuery("#/jobs/compare", { job: ids }),
  job: (id, tab, query) => withQuery(tab ? path`#/jobs/${id}/${tab}` : path`#/jobs/${id}`, query),
  // A node's id goes in the query, where "." and ".." are not special.
  node: (jobId, id, query) => withQuery(path`#/jobs/${jobId}/node`, { id, ...query }),
  streams: (query) => withQuery("#/streams", query),
  stream: (name, tab = "alerts") => path`#/streams/${name}/${tab}`,
  models: (query) => withQuery("#/models", query),
  model: (id, query) => withQuery(path`#/models/${id}`, query),
};
