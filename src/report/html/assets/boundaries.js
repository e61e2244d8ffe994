// Leaves the boundaries and the language that were asked for, and groups the candidates by their gravest standing.
"use strict";

(() => {
  const all = document.getElementById("candidates");
  const candidates = [...all.children];
  const groups = [...document.querySelectorAll(".group")];

  function whoStopped(candidate) {
    const sums = new Map();
    for (const { dataset } of candidate.querySelectorAll("dd:not([hidden]) [data-stopper]")) {
      sums.set(dataset.stopper, (sums.get(dataset.stopper) ?? 0) + Number(dataset.cases));
    }
    const parts = [...sums].map(([stopper, cases]) => `${cases} ${stopper}`);
    return parts.length ? `Contained: ${parts.join(", ")}. ` : "";
  }

  keepInAddress(document.querySelector(".filters"), (values) => {
    const required = values.getAll("require");
    for (const candidate of candidates) {
      candidate.hidden = values.has("language") && values.get("language") !== candidate.dataset.language;
      for (const part of candidate.querySelectorAll("[data-boundary]")) {
        part.hidden = required.length > 0 && !required.includes(part.dataset.boundary);
      }
      candidate.querySelector(".stopped").textContent = whoStopped(candidate);
      const standings = [...candidate.querySelectorAll(".standing:not([hidden])")].map((it) => it.dataset.standing);
      const gravest = groups.findLast((group) => standings.includes(group.dataset.standing));
      (required.length ? gravest.querySelector(".folds") : all).append(candidate);
    }
    const count = (parent) => parent.querySelectorAll(".candidate:not([hidden])").length;
    for (const group of groups) group.hidden = count(group) === 0;
    document.getElementById("shown").value = required.length
      ? groups.map((group) => `${count(group)} ${group.dataset.standing}`).join(", ")
      : counted(count(all), "candidate");
  });
})();
