// The options of an upload, as a form and as corrections to single columns.

import { choicesOf } from "../../api/schema.js";
import { fieldGrid, schemaField, select } from "../../components/fields.js";

const SINGLE_ROLES = { nodes: ["id", "label", "split"], edges: ["source", "target", "weight"] };
const ROLE_TITLES = {
  id: "Node id",
  label: "Label",
  split: "Split",
  source: "Edge source",
  target: "Edge target",
  weight: "Edge weight",
  feature: "Feature",
  category: "Feature, as a category",
  ignored: "Left out",
};

export const roleTitle = (role) => ROLE_TITLES[role] ?? role;

/** `onChange` gets the one option that changed. */
export function optionsForm(properties, options, onChange) {
  const fields = Object.entries(properties)
    .filter(([name]) => name !== "name" && name !== "dry_run")
    .map(([name, property]) => {
      const field = schemaField(name, property, { value: options[name] });
      const isList = choicesOf(property).some(({ type }) => type === "array");
      const read = () =>
        isList
          ? field
              .read()
              ?.split(",")
              .map((entry) => entry.trim())
              .filter(Boolean)
          : field.read();
      field.control.addEventListener("change", () => onChange({ [name]: read() }));
      return field;
    });
  return fieldGrid(fields);
}

/** A choice of role for one column. `onChange` gets a function from options to new options. */
export function roleChoice(column, profile, options, onChange) {
  const forced = options.categorical_columns?.includes(column.name);
  const current = forced && column.role === "feature" ? "category" : column.role;
  // feature_columns must name every feature, which is possible only if all are listed.
  const canBeFeature =
    column.role === "feature" ||
    options.ignore_columns?.includes(column.name) ||
    profile.columns.length === profile.column_count;
  const featureRoles =
    column.table === "nodes" ? [...(canBeFeature ? ["feature"] : []), "category"] : [];
  const roles = [...new Set([...SINGLE_ROLES[column.table], ...featureRoles, "ignored", current])];
  const onchange = ({ target }) =>
    onChange((latest) => withRole(latest, column, target.value, profile));
  const attributes = { "aria-label": `Role of ${column.name} in the ${column.table}`, onchange };
  return select(
    attributes,
    roles.map((role) => [role, roleTitle(role)]),
    current,
  );
}

function withRole(options, { name, table, role: earlier }, role, profile) {
  const next = { ...options };
  for (const list of ["ignore_columns", "categorical_columns", "feature_columns"]) {
    next[list] = next[list]?.filter((other) => other !== name);
  }
  for (const single of SINGLE_ROLES[table]) {
    if (next[`${single}_column`] === name) delete next[`${single}_column`];
  }
  const add = (list) => (next[list] = [...(next[list] ?? []), name]);
  if (SINGLE_ROLES[table].includes(role)) return { ...next, [`${role}_column`]: name };
  if (role === "ignored") return { ...next, ignore_columns: add("ignore_columns") };
  if (role === "category") add("categorical_columns");
  const leftOutByGuess = earlier !== "feature" && !options.ignore_columns?.includes(name);
  if (role === "feature" && leftOutByGuess) {
    next.feature_columns ??= profile.columns
      .filter((other) => other.role === "feature")
      .map((other) => other.name);
  }
  if (next.feature_columns) add("feature_columns");
  return next;
}
