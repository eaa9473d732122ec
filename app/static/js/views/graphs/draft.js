// An upload: the files are read in a dry run, corrected until the preview is right, then stored.

import { upload } from "../../api/index.js";
import {
  button, card, disclosure, errorNotice, labelled, linkButton, notice, progressBar, toast, unfold,
} from "../../components/index.js";
import { fill, h, keepingFocus, present, refresh } from "../../dom.js";
import { percent } from "../../format.js";
import { path, to, withQuery } from "../../urls.js";
import { speakOf } from "../../vocabulary.js";
import { remediesIn } from "../../wording.js";
import { dropZone } from "./drop-zone.js";
import { fileList, sheetList, withFiles } from "./files.js";
import { blindChoice, isList, optionsForm, roleChoice } from "./options.js";
import { previewOf, previewOfAddition, previewOfRefusal } from "./preview.js";

// A preview sends the files in full, so larger ones are previewed only on request.
const PREVIEW_BYTES = 200e6;
const ABOUT_PARTS = ["wrong_files", "no_edge_columns", "no_id_column", "unknown_node"];

export class Draft {
  #entries = [];
  #options = {};
  /** The last preview of these files that succeeded, as {graph, options}. */
  #accepted = null;
  #mayBeStale = false;
  #sending = new AbortController();
  #name = h("input", { maxlength: 200, autocomplete: "off" });
  #parts = {
    list: h("div.stack"),
    files: h("div.stack"),
    options: h("div"),
    state: h("div.stack", { "aria-live": "polite" }),
    preview: h("div.stack"),
  };

  /** `endings()` gives the buttons that store it, as [label, what to do with the graph, look]. */
  constructor(page, properties, parent, endings) {
    Object.assign(this, { page, properties, parent, endings, actions: h("div.row") });
    const { files, options, state, preview } = this.#parts;
    this.#drawActions();
    const settings = disclosure("Reading options", false, options);
    this.content = h("fieldset.stack", card({}, files, settings), state, preview);
    this.#setOptions({});
  }

  #drawActions() {
    const control = ([label, then, look]) => button(label, () => this.#store(then), look);
    refresh(this.actions, this.endings().map(control));
  }

  async add(files) {
    if (!this.content.disabled) this.#setFiles(await withFiles(this.#entries, files));
  }

  #setFiles(entries) {
    const isKept = ({ file }) => entries.some((entry) => entry.file === file);
    const isNamesake = ({ file }) => entries.some((entry) => entry.file.name === file.name);
    // Corrections go with their files, or else if they do not fit what has replaced those.
    if (!this.#entries.some(isNamesake)) this.#setOptions({});
    this.#mayBeStale =
      !this.#entries.every(isKept) && present(Object.values(this.#options)).length > 0;
    [this.#entries, this.#accepted] = [entries, null];
    const { files, list, preview } = this.#parts;
    const add = (added) => this.add(added);
    const content = entries.length
      ? h(
          "div.columns",
          h("div.stack", list, labelled("Name", this.#name)),
          dropZone(add, "slim", "Drop further or corrected files here"),
        )
      : dropZone(add);
    if (!entries.length || !files.contains(list)) fill(files, content);
    this.actions.hidden = !entries.length;
    this.#drawFiles();
    fill(preview);
    this.#changed();
  }

  #drawFiles(graph, sheets = graph?.profile.sheets ?? []) {
    const { list } = this.#parts;
    const profile = this.parent ? null : graph?.profile;
    const onChange = (entries) => this.#setFiles(entries);
    const onSheets = (chosen) => this.#correct({ ...this.#options, sheets: chosen });
    const content = [
      fileList(this.#entries, profile, onChange),
      sheetList(sheets, this.#options.sheets, onSheets),
    ];
    keepingFocus(list, () => fill(list, content));
    this.#name.placeholder = this.parent?.name ?? graph?.name ?? "After the files";
  }

  #setOptions(options) {
    this.#options = options;
    const onChange = (changes) => {
      this.#options = { ...this.#options, ...changes };
      this.#changed();
    };
    const inherited = this.parent?.profile.options;
    fill(this.#parts.options, optionsForm(this.properties, options, onChange, inherited));
  }

  #correct(options, undoIfRefused) {
    this.#setOptions(options);
    this.#changed(undoIfRefused);
  }

  #changed(undoIfRefused) {
    const { state, preview } = this.#parts;
    this.#sending.abort();
    preview.ariaBusy = null;
    const size = this.#entries.reduce((sum, { file }) => sum + file.size, 0);
    if (!this.#entries.length) return fill(state);
    if (size <= PREVIEW_BYTES) return this.#preview(undoIfRefused);
    const text = "A preview sends these large files once more. Storing shows the same findings.";
    const offer = button("Preview", () => this.#preview(undoIfRefused));
    return fill(state, notice("info", null, h("p", text), h("div.row", offer)));
  }

  async #preview(undoIfRefused) {
    const options = this.#options;
    const graph = await this.#send({ dry_run: true }, undoIfRefused);
    if (!graph) return;
    this.#mayBeStale = false;
    this.#accepted = { graph, options };
    this.#drawFiles(graph);
    this.#drawPreview();
  }

  #drawPreview() {
    const { graph, options } = this.#accepted;
    const onRole = (change) => this.#correct(change(this.#options), true);
    speakOf(graph.profile);
    this.#drawActions();
    const content = this.parent
      ? previewOfAddition(graph, this.parent)
      : previewOf(graph, (column) => roleChoice(column, graph.profile, options, onRole));
    keepingFocus(this.#parts.preview, () => fill(this.#parts.preview, content));
  }

  async #store(then) {
    // The service may finish a request that is broken off, so nothing may change or repeat it.
    if (this.content.disabled) return;
    this.content.disabled = true;
    const graph = await this.#send({ name: this.#name.value.trim() || this.parent?.name });
    if (graph) await then(graph);
    else this.content.disabled = false;
  }

  /** Resolves to the graph, or to null if it was refused or a later request took over. */
  async #send(extra, undoIfRefused) {
    const { state, preview } = this.#parts;
    this.#sending.abort();
    this.#sending = new AbortController();
    const signal = AbortSignal.any([this.page.signal, this.#sending.signal]);
    const onProgress = (fraction) => signal.aborted || refresh(state, progress(fraction));
    const route = this.parent ? path`graphs/${this.parent.id}/append` : "graphs";
    const form = formOf(this.#entries, { ...this.#options, ...extra });
    onProgress(0);
    preview.ariaBusy = "true";
    try {
      const graph = await upload(route, form, onProgress, signal);
      fill(state);
      return graph;
    } catch (error) {
      if (!signal.aborted) this.#refused(error, undoIfRefused);
      return null;
    } finally {
      if (!signal.aborted) preview.ariaBusy = null;
    }
  }

  #refused(error, undo) {
    if (error.code === "not_latest") return fill(this.#parts.state, this.#laterVersion(error));
    const [tried, before] = [this.#options, this.#accepted?.options];
    if (this.#mayBeStale && error.status === 422) {
      this.#mayBeStale = false;
      toast(new Error(`Your corrections were dropped, as they did not fit. ${error.message}`));
      return this.#correct({});
    }
    const remedies = remediesIn(error.message).map((remedy) => this.#remedyButton(remedy, tried));
    if (undo) {
      this.#setOptions(before);
      this.#drawPreview();
    } else if (before && before !== tried) {
      remedies.push(button("Undo the change", () => this.#correct(before)));
    } else if (present(Object.values(tried)).length) {
      remedies.push(button("Forget all corrections", () => this.#correct({})));
    }
    if (!undo) this.#drawRefused(error.tables ?? []);
    const inDoubt = !undo && this.#entries.length > 1 && ABOUT_PARTS.includes(error.code);
    fill(
      this.#parts.state,
      errorNotice(
        undo ? "That change was refused, so all is as before" : "These files could not be read",
        error,
        inDoubt && h("p", "If a file was mistaken for another, say what it holds in its menu."),
        remedies.length > 0 && h("div.row", remedies),
      ),
    );
    return this.#parts.state.scrollIntoView({ block: "nearest" });
  }

  #drawRefused(tables) {
    const { preview } = this.#parts;
    const onRole = (change) => this.#correct(change(this.#options));
    const role = (name, title) => blindChoice(name, title, this.#options, onRole);
    this.#drawFiles(null, present(tables.map(({ sheet }) => sheet)));
    keepingFocus(preview, () => fill(preview, previewOfRefusal(tables, role)));
  }

  #laterVersion({ message }) {
    const [onto] = message.match(/g_[0-9a-f]{16}/);
    const address = withQuery(to.upload(), { ...Object.fromEntries(this.page.query), onto });
    return notice(
      "bad",
      "This graph has a later version",
      h("p", "What is added here would lack that version's rows. Nothing was stored."),
      h(
        "div.row",
        linkButton("Go to the latest version", address, "primary"),
        button("Start a branch", () => this.#correct({ ...this.#options, branch: true })),
      ),
    );
  }

  #remedyButton({ label, name, value }, tried) {
    return button(label, () => {
      if (value) {
        const given = isList(this.properties[name]) ? [...(tried[name] ?? []), value] : value;
        return this.#correct({ ...tried, [name]: given });
      }
      const control = this.#parts.options.querySelector(`[name=${name}]`);
      unfold(control);
      return control.focus();
    });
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
