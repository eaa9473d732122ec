import { askForKey, onKeyForgotten } from "./api/key.js";
import { iconButton } from "./components/buttons.js";
import { fill } from "./dom.js";
import { reload, startRouter } from "./router.js";
import { onShortcut } from "./shortcuts.js";
import { toggleTheme } from "./theme.js";
import { graphView } from "./views/graphs/graph.js";
import { graphsView } from "./views/graphs/list.js";
import { uploadView } from "./views/graphs/upload.js";
import { homeView } from "./views/home.js";
import { compareView } from "./views/jobs/compare.js";
import { jobView } from "./views/jobs/job.js";
import { jobsView } from "./views/jobs/list.js";
import { newJobView } from "./views/jobs/new.js";
import { modelsView } from "./views/models/list.js";
import { modelView } from "./views/models/model.js";
import { nodeView } from "./views/node/node.js";
import { streamsView } from "./views/streams/list.js";
import { streamView } from "./views/streams/stream.js";

fill(
  document.querySelector("#tools"),
  iconButton("key", "API key", async () => (await askForKey()) && reload()),
  iconButton("theme", "Switch between light and dark", toggleTheme),
);

onKeyForgotten(reload);

document.querySelector("#skip")
  .addEventListener("click", () => document.querySelector("main").focus());

addEventListener("keydown", onShortcut);

// A file dropped beside a drop zone would replace the dashboard.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

startRouter([
  ["", homeView],
  ["graphs", graphsView],
  ["graphs/new", uploadView],
  ["graphs/:id", graphView],
  ["jobs", jobsView],
  ["jobs/new", newJobView],
  ["jobs/compare", compareView],
  ["jobs/:id/node", nodeView],
  ["jobs/:id/:tab", jobView],
  ["jobs/:id", jobView],
  ["streams", streamsView],
  ["streams/:name/:tab", streamView],
  ["models", modelsView],
  ["models/:id", modelView],
]);
