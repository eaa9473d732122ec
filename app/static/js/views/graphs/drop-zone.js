import { icon, writing } from "../../components/index.js";
import { h } from "../../dom.js";

/** Calls `onFiles` with the files that are dropped or chosen. */
export function dropZone(onFiles, look, prompt = "Drop your files here") {
  const take = (files) => files.length && !input.disabled && onFiles([...files]);
  const hover = (over) => (event) => {
    zone.classList.toggle("over", over);
    if (event.type === "drop") take(event.dataTransfer.files);
  };
  function onchange({ target }) {
    take(target.files);
    // So that choosing the same file again, once it is corrected, counts as a change.
    target.value = "";
  }
  const input = writing(h("input.unseen", { type: "file", multiple: true, onchange }));
  const zone = h(
    "label.drop-zone",
    { class: look, ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    input,
    icon("upload"),
    h(
      "span",
      h("strong", `${prompt}, or `, h("span.link", "choose files")),
      h(
        "small",
        "A table of payments, or edges with any nodes and a list of known bad ids. ",
        "CSV, Parquet, Excel, JSON, NPZ, GraphML, GEXF or GML, or an archive of them.",
      ),
    ),
  );
  return zone;
}
