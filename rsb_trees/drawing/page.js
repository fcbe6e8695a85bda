"use strict";
const byId = id => document.getElementById(id), all = selector => [...document.querySelectorAll(selector)];
const runs = JSON.parse(byId("runs").textContent);
const nodes = all(".node"), rows = all("#variables tbody tr"), claims = all(".claim"), choosers = all("#results button");
const STRIP_LENGTH = 21;
let run = null, now = 0;

const lastTick = () => run.ticks.length - 1;
const nameOf = tick => tick ? `Tick ${tick}` : "The start";

function choose(chosen) {
  claims.forEach((claim, place) => claim.hidden = place !== chosen);
  choosers.forEach((button, place) => button.ariaCurrent = place === chosen);
  run = runs[chosen];
  document.body.classList.toggle("has-run", Boolean(run));
  byId("player").hidden = !run;
  if (!run) return showStatuses({});
  byId("slider").max = lastTick();
  byId("loop").hidden = run.loop === null;
  byId("ending").textContent = run.loop === null ? ""
    : run.loop === lastTick() ? `Tick ${run.loop} repeats for ever` : `Ticks ${run.loop} to ${lastTick()} repeat for ever`;
  goTo(0);
}

function goTo(tick) {
  byId("slider").value = now = Math.max(0, Math.min(tick, lastTick()));
  byId("first").disabled = byId("back").disabled = now === 0;
  byId("last").disabled = now === lastTick();
  byId("next").disabled = now === lastTick() && run.loop === null;
  byId("now").textContent = remarks().join(" ");
  showStrip();
  showStatuses(run.ticks[now].statuses);
  showVariables();
}

function forward(ticks) {
  goTo(now === lastTick() && run.loop !== null ? run.loop : now + ticks);
}

function remarks() {
  const tick = run.ticks[now];
  return [
    now ? `Tick ${now} of ${lastTick()}.` : "The start.",
    tick.fails && "It fails.",
    now && !tick.fails && !tick.statuses[0] && "The tree is not ticked, because tick_prerequisite is false.",
    now === run.loop && "The loop starts here.",
    now === lastTick() && run.loop !== null && `${nameOf(run.loop)} comes next.`,
    tick.choices && `Chosen: ${tick.choices}.`,
  ].filter(Boolean);
}

function showStatus(element, status) {
  if (status) element.dataset.status = status;
  else delete element.dataset.status;
}

function showStrip() {
  const first = Math.max(0, Math.min(now - (STRIP_LENGTH >> 1), run.ticks.length - STRIP_LENGTH));
  byId("strip").replaceChildren(...run.ticks.slice(first, first + STRIP_LENGTH).map(({statuses}, offset) => {
    const tick = first + offset, button = document.createElement("button");
    Object.assign(button, {textContent: tick || "start", ariaCurrent: tick === now, tabIndex: -1, onclick: () => goTo(tick)});
    button.title = statuses[0] ? `${nameOf(tick)}: ${statuses[0]}` : nameOf(tick);
    button.classList.toggle("in-loop", run.loop !== null && tick >= run.loop);
    button.classList.toggle("loop-start", tick === run.loop);
    showStatus(button, statuses[0]);
    return button;
  }));
}

function showStatuses(statuses) {
  byId("tree").classList.toggle("only-ticked", Boolean(run) && byId("only-ticked").checked);
  nodes.forEach((node, place) => {
    if (node.dataset.status === statuses[place]) return;
    showStatus(node, statuses[place]);
    node.lastElementChild.textContent = statuses[place] ?? "";
  });
}

function showLayout() {
  byId("tree").classList.toggle("outline", byId("outline").checked);
}

function showVariables() {
  const before = {}, {changes, fails} = run.ticks[now], wanted = byId("filter").value.toLowerCase();
  for (const tick of run.ticks.slice(0, now)) Object.assign(before, tick.changes);
  rows.forEach((row, place) => {
    const [name, earlier, later] = row.cells, isChanged = now > 0 && place in changes;
    earlier.textContent = before[place] ?? "";
    later.textContent = fails ? "" : changes[place] ?? before[place];
    row.classList.toggle("changed", isChanged);
    row.hidden = (byId("only-changed").checked && !isChanged) || !name.textContent.toLowerCase().includes(wanted);
  });
}

function goToNextChange(place) {
  const changes = run.ticks.flatMap((tick, number) => number && place in tick.changes ? [number] : []);
  goTo(changes.find(tick => tick > now) ?? changes[0] ?? now);
}

const moves = {
  first: () => goTo(0),
  back: event => goTo(now - (event.shiftKey ? 10 : 1)),
  next: event => forward(event.shiftKey ? 10 : 1),
  last: () => goTo(lastTick()),
  loop: () => goTo(run.loop ?? now),
};
const keys = {Home: moves.first, ArrowLeft: moves.back, ArrowRight: moves.next, End: moves.last, l: moves.loop, L: moves.loop};
for (const [id, move] of Object.entries(moves)) byId(id).onclick = move;
document.onkeydown = event => {
  const isForBrowser = event.altKey || event.ctrlKey || event.metaKey || event.target === byId("filter");
  if (!run || isForBrowser || !keys[event.key]) return;
  event.preventDefault();
  keys[event.key](event);
};

const parents = all("button.node");
parents.forEach(node => node.onclick = () => node.ariaExpanded = node.ariaExpanded === "false");
byId("fold").onclick = () => parents.forEach((node, place) => node.ariaExpanded = place === 0);
byId("unfold").onclick = () => parents.forEach(node => node.ariaExpanded = true);
byId("outline").oninput = showLayout;
byId("slider").oninput = event => goTo(event.target.valueAsNumber);
for (const id of ["only-ticked", "only-changed", "filter"]) byId(id).oninput = () => goTo(now);
rows.forEach((row, place) => row.querySelector("button").onclick = () => goToNextChange(place));
choosers.forEach((button, place) => button.onclick = () => choose(place));

const opening = Math.max(0, runs.findIndex(Boolean));
choose(opening);
choosers[opening]?.scrollIntoView({block: "nearest"});
byId("outline").checked = byId("tree").scrollWidth > byId("tree").clientWidth;
showLayout();
