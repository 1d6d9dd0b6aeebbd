// Put the page together, and show the tab that the address names.
import { getJson } from "./api.js";
import { TABS } from "./tabs.js";

for (const place of document.querySelectorAll("[data-part]")) {
  place.replaceWith(document.querySelector(`template#${place.dataset.part}`).content.cloneNode(true));
}
const setup = await getJson("api/setup");
document.querySelector("#max-side").textContent = setup.max_side;

const buttons = [...document.querySelectorAll("[role=tab]")];
const tabs = new Map();

function show(name) {
  for (const button of buttons) {
    const section = document.getElementById(button.getAttribute("aria-controls"));
    section.hidden = section.id !== name;
    button.setAttribute("aria-selected", !section.hidden);
  }
  for (const tab of tabs.values()) tab.player.video.pause();
  if (!tabs.has(name)) tabs.set(name, new TABS[name](document.getElementById(name), setup));
  tabs.get(name).player.play();
  history.replaceState(null, "", `?tab=${name}`);
}

for (const button of buttons) button.onclick = () => show(button.getAttribute("aria-controls"));
const asked = new URLSearchParams(location.search).get("tab");
show(Object.hasOwn(TABS, asked) ? asked : "animate");
