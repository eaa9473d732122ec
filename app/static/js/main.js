import { askForKey } from "./api/key.js";
import { iconButton } from "./components/buttons.js";
import { fill } from "./dom.js";
import { reload, startRouter } from "./router.js";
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

fill(
  document.querySelector("#tools"),
  iconButton("key", "API key", async () => (await askForKey()) && reload()),
  iconButton("theme", "Switch between light and dark", toggleTheme),
);

document
  .querySelector("#skip")
  .addEventListener("click", () => document.querySelector("main").focus());

// An element offers a one-key shortcut by naming it in aria-keyshortcuts.
addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, select, textarea, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  // A key that is held down must not give verdicts on cases that nobody has seen.
  if (!target || (event.repeat && target.matches("button"))) return;
  event.preventDefault();
  target.focus();
  target.click();
});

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
  ["models", modelsView],
  ["models/:id", modelView],
]);
