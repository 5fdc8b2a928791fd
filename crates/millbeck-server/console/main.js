// The frame around the pages, and the choice of page by the address.

import { fill, html } from "./dom.js";
import { icon, sourceIcon } from "./icons.js";
import * as live from "./live.js";
import { editorPage } from "./pages/editor.js";
import { flowPage } from "./pages/flow.js";
import { queryPage } from "./pages/query.js";
import { sourcePage } from "./pages/source.js";
import { queryAddress, sourceAddress } from "./parts.js";
import { acceptDroppedFiles, chooseFile } from "./upload.js";

/** @type {Map<string, Page>} */
const PAGES = new Map([
  ["editor", editorPage],
  ["query", queryPage],
  ["source", sourcePage],
]);
const THEME_KEY = "millbeck.theme";

const content = html("main");
const links = html("nav", { "aria-label": "Pages" });
const about = html("span");
const outage = html("div", { class: "outage", role: "alert", hidden: true });
let visit = new AbortController();

function showPage() {
  visit.abort();
  visit = new AbortController();
  const [, name = "", argument = ""] = location.hash.split("/");
  const root = html("div", { class: "page" });
  content.replaceChildren(root);
  (PAGES.get(name) ?? flowPage)(root, visit.signal, decoded(argument));
  drawLinks();
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function drawLinks() {
  const here = location.hash.startsWith("#/editor") ? "#/editor" : location.hash || "#/";
  /** @type {(href: string, mark: Node, text: string) => HTMLElement} */
  const link = (href, mark, text) =>
    html("a", { href, title: text, "aria-current": href === here ? "page" : null }, mark, html("span", {}, text));
  const { sources = [], queries = [] } = live.current() ?? {};
  fill(
    links,
    link("#/", icon("flow"), "Flow"),
    link("#/editor", icon("editor"), "Editor"),
    sources.length > 0 && html("h2", {}, "Streams and tables"),
    ...sources.map((source) => link(sourceAddress(source.name), sourceIcon(source), source.name)),
    queries.length > 0 && html("h2", {}, "Queries"),
    ...queries.map((query) =>
      link(queryAddress(query.id), html("i", { class: `dot ${query.state.toLowerCase()}` }), query.id),
    ),
  );
}

/** @param {string | null} theme */
function setTheme(theme) {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.theme = theme ?? preferred;
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem(THEME_KEY, theme);
  setTheme(theme);
}

const uploadButton = html("button", { class: "plain", click: chooseFile }, icon("upload"), "Stream from a file");
setTheme(localStorage.getItem(THEME_KEY));
document.body.append(
  html(
    "aside",
    {},
    html("a", { class: "brand", href: "#/" }, html("img", { src: "logo.svg", alt: "" }), "Millbeck"),
    links,
    uploadButton,
    html(
      "footer",
      {},
      about,
      html("button", { class: "plain", "aria-label": "Switch theme", click: switchTheme }, icon("theme")),
    ),
  ),
  content,
  outage,
);
live.watch((overview) => {
  about.textContent = `${overview.version} · ${overview.log}`;
  uploadButton.hidden = overview.isReadOnly;
  drawLinks();
});
live.start((failure) => {
  outage.hidden = failure === null;
  outage.textContent = failure === null ? "" : `The server does not answer (${failure}). Trying again…`;
});
acceptDroppedFiles();
addEventListener("hashchange", showPage);
showPage();
