// The API's own description of its inputs, from which the forms are made.

import { get, read } from "./http.js";

export async function loadSchema(signal) {
  // Without a key, the schema would bring up the browser's own prompt instead of the page's.
  await get("defaults", signal);
  const { body: document } = await read("openapi.json", signal);
  const { schemas } = document.components;
  const named = (reference) => schemas[reference.split("/").pop()];
  const job = named(
    document.paths["/v1/jobs"].post.requestBody.content["application/json"].schema.$ref,
  );
  const fieldsOf = (property) => named(choicesOf(property).find((one) => one.$ref).$ref).properties;
  const options = document.paths["/v1/graphs"].post.parameters;
  return {
    job: job.properties,
    params: fieldsOf(job.properties.params),
    experiment: fieldsOf(job.properties.experiment),
    upload: Object.fromEntries(
      options.map(({ name, description, schema }) => [name, { description, ...schema }]),
    ),
  };
}

export const choicesOf = (property) => property.anyOf ?? [property];
