// Making a stream of a file that is dropped on the page, or chosen.

import * as api from "./api.js";
import { fill, html } from "./dom.js";
import { bytes } from "./format.js";
import * as live from "./live.js";
import { callout, quiet, sourceAddress } from "./parts.js";

export function acceptDroppedFiles() {
  /** @type {(event: DragEvent, isOver: boolean) => boolean} */
  const follow = (event, isOver) => {
    const hasFiles = event.dataTransfer?.types.includes("Files") ?? false;
    if (hasFiles) event.preventDefault();
    document.body.classList.toggle("dropping", hasFiles && isOver);
    return hasFiles;
  };
  addEventListener("dragover", (event) => follow(event, true));
  addEventListener("dragleave", (event) => follow(event, event.relatedTarget !== null));
  addEventListener("drop", (event) => {
    if (follow(event, false)) for (const file of event.dataTransfer?.files ?? []) offer(file);
  });
}

export function chooseFile() {
  const input = html("input", { type: "file", change: () => input.files?.[0] && offer(input.files[0]) });
  input.click();
}

/** @param {File} file */
function offer(file) {
  const stem = file.name
    .replace(/\..*/, "")
    .replace(/\W+/g, "_")
    .replace(/^(?=\d)/, "_");
  const name = html("input", { value: stem.toUpperCase(), required: true, spellcheck: "false" });
  const outcome = html("div");
  const create = html("button", { class: "primary" }, "Create stream");
  const close = html("button", { type: "button", click: () => dialog.close() }, "Cancel");

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    create.disabled = true;
    fill(outcome, quiet("Loading…"));
    try {
      const { source, notes } = await api.upload(file, name.value);
      await live.refresh();
      location.hash = sourceAddress(source);
      fill(outcome, callout("good", ...notes.map((note) => html("p", {}, note))));
      create.remove();
      close.textContent = "Done";
    } catch (error) {
      fill(outcome, callout("error", api.messageOf(error)));
      create.disabled = false;
    }
  }

  const dialog = html(
    "dialog",
    { close: () => dialog.remove() },
    html(
      "form",
      { submit },
      html("h2", {}, "New stream from a file"),
      quiet(`${file.name}, ${bytes(file.size)}. Its columns and their types are inferred.`),
      html("label", {}, "Name", name),
      outcome,
      html("div", { class: "actions" }, close, create),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
