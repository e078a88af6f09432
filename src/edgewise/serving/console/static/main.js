import { competence, entity } from "./lookups.js";
import { card, count, empty, field, h, quiet, request, show, toast } from "./parts.js";
import { queue } from "./queue.js";
import { releases } from "./releases.js";

const views = { queue, entity, competence, releases };

function login() {
  const token = field("Token", { type: "password", class: "grow", pattern: "\\s*[!-~]+\\s*", required: "" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", token.value.trim());
    route();
  };
  const hint = sessionStorage.getItem("token") ? "That token is not valid." : "Your verdicts are recorded under its name.";
  const form = h("form", { class: "bar", onsubmit }, token, h("button", { class: "primary" }, "Sign in"));
  return h("div", { class: "login" }, card(h("h2", {}, "Sign in with your token"), form, quiet(hint)));
}

async function route() {
  const [asked, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(views, asked) ? asked : "queue";
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  const view = h("div");
  show(document.getElementById("view"), view);
  document.onkeydown = null;
  try {
    const release = await (await request("/v1/release")).json();
    const serving = `${release.name} · version ${release.version} · ${release.model} · journal at ${count(release.journal.position)}`;
    show(document.getElementById("serving"), serving);
    await views[name](view, release, Object.fromEntries(new URLSearchParams(query)));
  } catch (error) {
    show(view, error.status === 401 ? login() : card(empty(error.message)));
  }
}

addEventListener("hashchange", route);
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, "error"));
route();
