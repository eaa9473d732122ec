// All that the views need to talk to the service.

export * from "./files.js";
export * from "./http.js";
export * from "./key.js";
export * from "./lookups.js";
export * from "./pause.js";
export * from "./poll.js";
export * from "./schema.js";
