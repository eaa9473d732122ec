// All the parts that views are built from.

export * from "./access.js";
export * from "./buttons.js";
export * from "./dialog.js";
export * from "./fields.js";
export * from "./icons.js";
export * from "./layout.js";
export * from "./marks.js";
export * from "./more.js";
export * from "./paged.js";
export * from "./states.js";
export * from "./table.js";
