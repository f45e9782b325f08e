// Errors, warnings and what is going on. Each topic replaces only its own lines.

import { element } from "./dom.js";

const topics = new Map();
const activities = new Map();

export function tell(topic, { errors = [], warnings = [] } = {}) {
  topics.set(topic, [...errors.map((text) => `error: ${text}`), ...warnings.map((text) => `warning: ${text}`)]);
  const lines = [...new Set([...topics.values()].flat())];
  const box = element("messages");
  if (lines.join("") === box.textContent) return; // or a screen reader would repeat them at every preview
  const paragraph = (line) => Object.assign(document.createElement("p"), { textContent: line, className: line.split(":")[0] });
  box.replaceChildren(...lines.map(paragraph));
}

export const tellError = (topic, error) => tell(topic, { errors: [error.message] });

export function forgetMessages() {
  for (const topic of topics.keys()) tell(topic);
}

/** Say what a topic is busy with, or with no text that it is done. */
export function setActivity(topic, text = "") {
  activities.set(topic, text);
  element("activity").textContent = [...activities.values()].find(Boolean) ?? "";
}
