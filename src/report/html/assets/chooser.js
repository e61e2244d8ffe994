// Leaves what bears on the reader's needs. `Fit::narrow` does the same for the Markdown pages.
"use strict";

(() => {
  // Addresses that name boundaries belong to the other chooser.
  if (location.hash.includes("require=")) return location.replace(`boundaries.html${location.hash}`);

  const words = (text) => text.split(" ").filter(Boolean);
  const shown = (parent, selector) => [...parent.querySelectorAll(`${selector}:not([hidden])`)];
  const fits = [...document.querySelectorAll(".fit")];

  function narrow(fit, hasAny, asksNoMore) {
    const bears = ({ dataset }) => asksNoMore(words(dataset.needs)) && hasAny(words(dataset.languages));
    for (const item of fit.querySelectorAll(".items li")) item.hidden = !bears(item);
    for (const section of fit.querySelectorAll("section")) section.hidden = !shown(section, "li").length;
    const wider = [];
    for (const grant of fit.querySelectorAll("figure")) {
      const needs = words(grant.dataset.needs);
      grant.hidden = !bears(grant) || wider.some((all) => needs.every((need) => all.includes(need)));
      if (!grant.hidden) wider.push(needs);
    }
    const held = [...fit.querySelectorAll("[data-count]")].filter((it) => bears(it) && !hasAny(words(it.dataset.escaped)));
    const stopped = held.reduce((sum, it) => sum + Number(it.dataset.count), 0);
    const decided = stopped + shown(fit, ".through [data-own]").length;
    fit.querySelector(".score").textContent = `Stopped ${stopped} of ${decided}.`;
    const impacts = shown(fit, "section").map((it) => `${it.querySelector("h4").textContent} (${shown(it, "li").length})`);
    const through = impacts.length ? `Gets through: ${impacts.join(", ")}.` : "Nothing got through.";
    const blocked = counted(shown(fit, ".blocked li").length, "allowed task");
    fit.querySelector(".gist").textContent = `${through} Blocks ${blocked}.`;
  }

  const form = document.querySelector(".filters");
  keepInAddress(form, (values) => {
    const [languages, needs] = [values.getAll("language"), values.getAll("need")];
    const hasAny = (own) => own.some((it) => !languages.length || languages.includes(it));
    const asksNoMore = (own) => !values.size || own.every((it) => needs.includes(it));
    for (const fit of fits) {
      fit.hidden = !languages.every((it) => words(fit.dataset.languages).includes(it));
      if (!fit.hidden) narrow(fit, hasAny, asksNoMore);
    }
    const sorted = (filters) => [...new URLSearchParams(filters)].sort().join();
    for (const preset of form.querySelectorAll(".presets a")) {
      preset.ariaCurrent = sorted(preset.hash.slice(1)) === sorted(values) ? "true" : null;
    }
    const others = fits.filter((fit) => fit.hidden).map((fit) => fit.querySelector("strong").textContent);
    document.getElementById("others").textContent = others.length ? `These lack one of the languages: ${others.join(", ")}.` : "";
    document.getElementById("shown").value = `${fits.length - others.length} of ${fits.length} sandboxes`;
  });
  // On a phone the boxes would push the answer out of sight.
  if (matchMedia("(max-width: 44rem)").matches) form.querySelector("details").open = false;
})();
