// The list of runs, and the reader's place in the page.
//
// The address has what another reader needs: the filter, a run and a request in it. The history's
// entry has the rest: what is open, the scroll and the focus. The page is drawn from those two.

const view = { filter: "", status: "", run: "", request: "", open: {} };
const IN_ADDRESS = ["filter", "status", "run", "request"];
const TOP = 24; // what is this far down the screen is being read
const main = document.getElementById("report");
const controls = () => [...main.querySelectorAll("a, button, input, summary")];
const worstFirst = STATUSES.flatMap((status) => runs.filter((run) => run.status === status));
let rows = [];

function addressOf(place) {
  return (
    "#" +
    new URLSearchParams(IN_ADDRESS.filter((key) => place[key]).map((key) => [key, place[key]]))
  );
}

const isAddressed = (run, step) => run.key === view.run && String(step.request) === view.request;

// The filter

const folded = (text) => text.normalize("NFKC").toLowerCase();
const hasStatus = (run, status) =>
  status === "allowed" ? run.allowed.length : [run.status, ""].includes(status);
const searchable = new Map();

// What happened in a run. The tools that it only offered are left out, as is its command.
function searchableText(run) {
  const callTexts = (list = []) => list.flatMap((call) => Object.values(call));
  const stepTexts = ({ sent, reply, error, fault, provider, model }) => [
    sent.map((each) => [each.text, each.tool, each.call_id, callTexts(each.calls)]),
    [reply?.text, reply?.refusal, callTexts(reply?.calls), error?.message],
    [fault, provider, model],
  ];
  const { outcome, test } = run;
  const parts = [
    [run.name, run.title, run.status, run.family, run.skipped, test?.outcome, test?.reason],
    [...run.findings, ...run.allowed].map(({ check, message }) => [check, message]),
    [outcome?.summary, outcome?.trace, outcome?.output],
    run.timeline.map(stepTexts),
  ];
  return parts.flat(Infinity).filter(Boolean).join("\n");
}

function holds(run, term) {
  if (!searchable.has(run)) searchable.set(run, folded(searchableText(run)));
  return searchable.get(run).includes(term);
}

function applyFilter() {
  const terms = folded(view.filter).split(/\s+/).filter(Boolean);
  for (const row of rows) {
    row.hidden = !(hasStatus(row.run, view.status) && terms.every((term) => holds(row.run, term)));
  }
  const inName = ({ run }) =>
    terms.filter((term) => folded(`${run.title}\n${run.name}`).includes(term)).length;
  const list = main.querySelector(".runs > .card");
  const ordered = [...rows].sort((one, other) => inName(other) - inName(one));
  if (ordered.some((row, at) => row !== list.children[at])) list.replaceChildren(...ordered);
  for (const button of main.querySelectorAll(".filter button"))
    button.ariaPressed = button.value === view.status;
  const shown = rows.filter((row) => !row.hidden).length;
  main.querySelector(".shown").textContent = shown ? `${number(shown)} shown` : "No run matches";
}

function runList() {
  const change = (choice) => {
    set(view, choice);
    applyFilter();
    remember();
  };
  const search = set(el("input"), {
    type: "search",
    value: view.filter,
    placeholder: "Filter by name, check or text",
    ariaLabel: "Filter the runs",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    oninput: () => change({ filter: search.value }),
  });
  const buttons = ["", ...STATUSES, "allowed"].map((status) => {
    const count = runs.filter((run) => hasStatus(run, status)).length;
    const button = el("button", `${status || "all"} ${number(count)}`);
    return count && set(button, { value: status, onclick: () => change({ status }) });
  });
  const shown = set(el("span.shown.muted"), { role: "status" });
  rows = worstFirst.map((run) => runRow(run, runs.length === 1));
  return section("runs", "Runs", el("div.filter", search, buttons, shown), el("div.card", rows));
}

// The place

const stepsOf = (row) => [...(row?.querySelectorAll(".step") ?? [])];

function reachesInto(node, from, to) {
  const { top, bottom } = node.getBoundingClientRect();
  return top < to && bottom > from;
}

// The reader's run is the one just opened, else an open one on the screen, else the last that was.
function remember(toggled = null) {
  const open = rows.filter((row) => row.open && !row.hidden);
  const last = open.filter((row) => row.run.key === view.run);
  const row =
    open.find((each) => each.contains(toggled)) ??
    [...last, ...open].find((each) => reachesInto(each, TOP, innerHeight)) ??
    last[0];
  const step = stepsOf(row).find((each) => reachesInto(each, TOP, TOP + 1));
  set(view, { run: row?.run.key ?? "", request: step?.dataset.request ?? "" });
  const state = {
    open: view.open,
    scroll: scrollY,
    focus: controls().indexOf(document.activeElement),
  };
  history.replaceState(state, "", addressOf(view));
}

function show() {
  const address = new URLSearchParams(location.hash.slice(1));
  const { state } = history;
  for (const key of IN_ADDRESS) view[key] = address.get(key) ?? "";
  const run = runs.find((each) => each.key === view.run);
  view.open = state?.open ?? { ...view.open, ...(run && { [keyOf(run)]: true }) };
  const isGone = view.run && !run;
  const notice =
    isGone && el("p.finding.warning", "This report has no run named ", el("bdi", view.run), ".");
  main.replaceChildren(
    el("div", header(), notice, causeList(), allowedList(), gaps(), familyTable(), runList()),
  );
  applyFilter();
  if (state) {
    controls()[state.focus]?.focus({ preventScroll: true });
    return scrollTo(0, state.scroll);
  }
  const row = rows.find((each) => each.run === run);
  const step = stepsOf(row).find((each) => each.dataset.request === view.request);
  const list = (view.filter || view.status) && main.querySelector(".runs");
  (isGone ? main : step || row || list || main).scrollIntoView();
  (row?.firstChild ?? main.querySelector('.filter [aria-pressed="true"]:not([value=""])'))?.focus({
    preventScroll: true,
  });
}

main.onclick = (event) => {
  const target = event.target.closest("a");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  remember();
  history.pushState(null, "", target.href);
  show();
};
let scrolling; // browsers limit how often the address may change
onscroll = () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(remember, 150);
};
onpopstate = show;
history.scrollRestoration = "manual";
document.title = dotted([headline(), report.app && visible(report.app), "tooldrill"]);
show();
