// An upload: the files are read in a dry run, corrected until the preview is right, then stored.

import { upload } from "../../api/files.js";
import { loadSchema } from "../../api/schema.js";
import { button } from "../../components/buttons.js";
import { labelled } from "../../components/fields.js";
import { card, disclosure, pageHeader } from "../../components/layout.js";
import { errorNotice, notice, progressBar, warnings } from "../../components/states.js";
import { fill, h, keepingFocus, refresh } from "../../dom.js";
import { percent } from "../../format.js";
import { navigate } from "../../router.js";
import { to } from "../../urls.js";
import { submitJob } from "../jobs/parts.js";
import { dropZone } from "./drop-zone.js";
import { fileList, withFiles } from "./files.js";
import { optionsForm, roleChoice } from "./options.js";
import { classesCard, columnsCard, defaultKind, profileStats } from "./profile.js";

// A preview sends the files in full, so larger ones are previewed only on request.
const PREVIEW_BYTES = 200e6;
const REMEDIES = {
  unknown_node: [
    ["Drop those edges", { unknown_nodes: "drop" }],
    ["Create those nodes", { unknown_nodes: "create" }],
  ],
};

let handedOver = [];

export function startUpload(files) {
  handedOver = files;
  navigate(to.upload());
}

export async function uploadView(page) {
  const draft = new Draft(page, (await loadSchema(page.signal)).upload);
  await draft.add(handedOver.splice(0));
  return draft.content;
}

class Draft {
  #entries = [];
  #options = {};
  #sending = new AbortController();
  #name = h("input", { maxlength: 200, autocomplete: "off" });
  #parts = {
    actions: h("div.row"),
    files: h("div.stack"),
    options: h("div"),
    state: h("div.stack"),
    preview: h("div.stack"),
  };

  constructor(page, properties) {
    Object.assign(this, { page, properties });
    const { actions, files, options, state, preview } = this.#parts;
    this.settings = disclosure("Reading options", false, options);
    this.content = [
      pageHeader({ trail: [["Graphs", to.graphs()]], title: "New graph", actions }),
      card({}, files, this.settings),
      state,
      preview,
    ];
    this.#drawOptions();
  }

  async add(files) {
    this.#setFiles(await withFiles(this.#entries, files));
  }

  #setFiles(entries) {
    this.#entries = entries;
    const add = (files) => this.add(files);
    const zone = entries.length
      ? dropZone(add, "slim", "Drop further or corrected files here")
      : dropZone(add);
    const chosen = h(
      "div.stack",
      fileList(entries, (changed) => this.#setFiles(changed)),
      labelled("Name", this.#name),
    );
    keepingFocus(this.#parts.files, () =>
      fill(this.#parts.files, entries.length ? h("div.columns", chosen, zone) : zone),
    );
    fill(this.#parts.preview);
    fill(
      this.#parts.actions,
      entries.length > 0 && [
        button("Store only", () => this.#store(false)),
        button("Store and find suspect nodes", () => this.#store(true), "primary"),
      ],
    );
    this.#changed();
  }

  #drawOptions() {
    const onChange = (changes) => {
      Object.assign(this.#options, changes);
      this.#changed();
    };
    fill(this.#parts.options, optionsForm(this.properties, this.#options, onChange));
  }

  #correct(options) {
    this.#options = options;
    this.#drawOptions();
    this.#changed();
  }

  #changed() {
    this.#sending.abort();
    this.#parts.preview.ariaBusy = null;
    const size = this.#entries.reduce((sum, { file }) => sum + file.size, 0);
    if (!this.#entries.length) return fill(this.#parts.state);
    if (size <= PREVIEW_BYTES) return this.#preview();
    const text =
      "A preview sends these large files once more. Storing them shows the same findings.";
    return fill(
      this.#parts.state,
      notice(
        "info",
        null,
        h("p", text),
        h(
          "div.row",
          button("Preview", () => this.#preview()),
        ),
      ),
    );
  }

  async #preview() {
    const graph = await this.#send({ dry_run: true });
    if (!graph) return;
    const { profile } = graph;
    const role = (column) =>
      roleChoice(column, profile, this.#options, (change) => this.#correct(change(this.#options)));
    const unlabelled =
      !profile.labelled &&
      notice(
        "info",
        "No labels were found",
        h(
          "p",
          "Suspect nodes can be found without them. If a column holds classes, set its role to Label.",
        ),
      );
    this.#name.placeholder = graph.name;
    keepingFocus(this.#parts.preview, () =>
      fill(
        this.#parts.preview,
        profileStats(profile),
        warnings(graph.warnings),
        unlabelled,
        columnsCard(profile, role),
        classesCard(profile),
      ),
    );
  }

  async #store(thenRun) {
    const graph = await this.#send({ name: this.#name.value.trim() || null });
    if (!graph) return;
    try {
      if (thenRun) return await submitJob({ graph_id: graph.id, kind: defaultKind(graph.profile) });
    } catch (error) {
      // The graph is stored, and a second click here would store it again.
      navigate(to.graph(graph.id));
      throw error;
    }
    navigate(to.graph(graph.id));
  }

  /** Resolves to the graph, or to null if it was refused or a later request took over. */
  async #send(extra) {
    const { state, preview } = this.#parts;
    this.#sending.abort();
    this.#sending = new AbortController();
    const signal = AbortSignal.any([this.page.signal, this.#sending.signal]);
    const onProgress = (fraction) => signal.aborted || refresh(state, progress(fraction));
    onProgress(0);
    preview.ariaBusy = "true";
    try {
      const graph = await upload(
        "graphs",
        formOf(this.#entries, { ...this.#options, ...extra }),
        onProgress,
        signal,
      );
      fill(state);
      return graph;
    } catch (error) {
      if (!signal.aborted) this.#refused(error);
      return null;
    } finally {
      if (!signal.aborted) preview.ariaBusy = null;
    }
  }

  #refused(error) {
    const remedies = (REMEDIES[error.code] ?? []).map(([label, changes]) =>
      button(label, () => this.#correct({ ...this.#options, ...changes })),
    );
    const mentioned = Object.keys(this.properties).some(
      (name) => name.includes("_") && error.message.includes(name),
    );
    const settings = button("Open the reading options", () => {
      this.settings.open = true;
      this.settings.querySelector("input").focus();
    });
    const actions = h("div.row", remedies, mentioned && !remedies.length && settings);
    fill(
      this.#parts.state,
      errorNotice("These files could not be read", error, actions.firstChild && actions),
    );
    this.#parts.state.scrollIntoView({ block: "nearest" });
  }
}

function formOf(entries, options) {
  const form = new FormData();
  for (const [name, values] of Object.entries(options)) {
    for (const value of [values ?? []].flat()) form.append(name, value);
  }
  for (const { field, file } of entries) form.append(field, file);
  return form;
}

const progress = (fraction) =>
  fraction < 1
    ? h(
        "div.upload-progress",
        h("span", `Uploading, ${percent(fraction, 0)}`),
        progressBar(fraction, "Upload"),
      )
    : h("div.upload-progress", h("span", "Reading the files…"), progressBar(null, "Reading"));
