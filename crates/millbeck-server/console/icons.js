import { svg } from "./dom.js";

const PATHS = {
  flow: "M2.5 3h4v4h-4zM2.5 13h4v4h-4zM13.5 8h4v4h-4zM6.5 5c4 0 3 5 7 5M6.5 15c4 0 3-5 7-5",
  editor: "M4 6l4 4-4 4M10.5 14.5H16",
  stream: "M2.5 7q1.9-2.4 3.75 0T10 7t3.75 0 3.75 0M2.5 13q1.9-2.4 3.75 0T10 13t3.75 0 3.75 0",
  table: "M3.5 4h13v12h-13zM3.5 8h13M8 8v8",
  query: "M3.5 4.5h13l-5 6v4.5l-3 1.5v-6z",
  upload: "M10 13V4M6.5 7.5L10 4l3.5 3.5M4 13v3h12v-3",
  theme: "M16 11.5A6.5 6.5 0 0 1 8.5 4 6.5 6.5 0 1 0 16 11.5z",
  run: "M6.5 4.5v11l9-5.5z",
  stop: "M5.5 5.5h9v9h-9z",
};

/** @param {keyof typeof PATHS} name */
export const icon = (name) =>
  svg("svg", { class: `icon ${name}`, viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

/** @param {Source} source */
export const sourceIcon = (source) => icon(source.kind === "TABLE" ? "table" : "stream");
