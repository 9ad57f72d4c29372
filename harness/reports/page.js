"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const { runs, counts, words } = report;
const STATUSES = ["failed", "warned", "passed", "skipped"];
const UNSAFE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

// Building blocks. Strings only ever become text nodes.

const visible = (text) =>
  text.replace(UNSAFE, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

const set = Object.assign;
const said = (text) =>
  text.trim() ? set(el("div.said", text), { dir: "auto" }) : el("div.said.muted", "(empty)");
const prose = (text) => text.split(/`([^`]+)`/).map((s, i) => (i % 2 ? el("code", s) : s));
const link = (index) => set(el("a", runs[index].name), { href: `#run-${index}` });

function lazy(spec, summary, fill) {
  const node = el(spec, el("summary", summary));
  node.addEventListener("toggle", () => node.append(fill()), { once: true });
  return node;
}

function some(items, limit, draw) {
  const shown = items.slice(0, limit).map(draw);
  if (items.length <= limit) return shown;
  const more = el("button.more", `${items.length - limit} more`);
  more.onclick = () => more.replaceWith(...some(items.slice(limit), 1000, draw));
  return [...shown, more];
}

function command(text) {
  const code = el("code", text);
  const copy = el("button", "Copy");
  copy.onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(code.textContent).then(() => (copy.textContent = "Copied"));
  };
  return el("div.command", code, copy);
}

// Findings

function explanation(finding) {
  const [first, ...rest] = finding.message.trimEnd().split("\n");
  const row = (text) => el({ "+": "ins", "-": "del" }[text[0]] ?? "span", text + "\n");
  return [
    el("p", first),
    rest.length && el("pre", rest.map(row)),
    words.blame[finding.blame] && el("p.muted", words.blame[finding.blame]),
    finding.hint && el("p.fix", el("b", "Fix "), prose(finding.hint)),
  ];
}

function pin(finding) {
  const kind = finding.allowed ? "allowed" : finding.severity;
  const times = finding.count > 1 && el("span.muted", `seen ${finding.count} times`);
  const head = el("h4", el("span.badge", kind), el("code", finding.check), times);
  return el(`div.finding.${kind}`, head, explanation(finding));
}

function causeCard(cause) {
  const head = el(
    "h3",
    el("span.badge", cause.severity),
    el("code", cause.check),
    cause.site && el("span.muted", cause.site),
    cause.when.length && el("span.muted", `when ${cause.when.join(" and ")}`),
  );
  const others = cause.runs.filter((index) => index !== cause.example);
  const seen = el("p.links", el("span.muted", `Seen in ${plural(cause.runs.length, "run")}`));
  seen.append(...some([cause.example, ...others], 8, link));
  return el(`article.finding.${cause.severity}`, head, explanation(cause.finding), seen);
}

// Raw requests. Each is stored as what it changes in an earlier one, counted in code points.

function bodyOf(run, step) {
  const byNumber = new Map(run.timeline.map((each) => [each.request, each]));
  const chain = [];
  for (let at = step; at; at = byNumber.get(at.raw.base)) chain.unshift(at.raw);
  const apply = (body, { head, text, tail }) =>
    body.slice(0, head).concat(Array.from(text), body.slice(body.length - tail));
  return chain.reduce(apply, []).join("");
}

// By tokens, since JSON.parse would round large numbers.
function indented(json) {
  if (!/^[[{]/.test(json)) return json;
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.max(0, Math.min(depth, 30)));
  return json.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[[\]{},:]/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newline();
    if (token === "}" || token === "]") return depth--, newline() + token;
    return token === "," ? "," + newline() : token === ":" ? ": " : token;
  });
}

function rawRequest(run, step) {
  if (!step.raw) return el("p.muted", "This request's body was left out to keep the report small.");
  return el("pre", step.endpoint + "\n\n" + indented(bodyOf(run, step)));
}

// A conversation, between three lifelines: tools, app and model.

const call = ({ name, arguments: text }) => el("div.said.code", el("b", name), `(${text})`);
const tag = (text, kind = "muted") => el(`span.tag.${kind}`, text);
const arrow = (kind, label, ...body) => el(`div.arrow.${kind}`, el("div.label", label), body);

function message({ role, text, calls }) {
  const body = calls ? [text && said(text), calls.map(call)] : said(text);
  return el(`div.message.${role}`, el("span.role", role), el("div", body));
}

function requestArrow(step) {
  const results = step.sent.filter((m) => m.role === "tool").length;
  const notes = [
    step.repeats && `repeats ${step.repeats}`,
    results && `sends ${plural(results, "result")}`,
    step.dialect ? `offers ${plural(step.tools.length, "tool")}` : step.endpoint,
    step.stream && "streamed",
    step.sent_cut && `${plural(step.sent_cut, "earlier message")} not shown`,
  ];
  const label = [el("b", `Request ${step.request}`), notes.filter(Boolean).join(" · ")];
  const fresh = step.repeats ? [] : step.sent.filter((m) => m.role !== "tool");
  return set(arrow("ask", label, fresh.map(message)), { title: visible(step.tools.join(", ")) });
}

function replyArrow({ reply, error, fault, lost }) {
  const tags = [
    fault && tag(`fault: ${fault}`, "warning"),
    lost && tag("the app had stopped waiting", "warning"),
    reply && !reply.complete && tag("broke off", "warning"),
    reply?.finish && tag(`finish: ${reply.finish}`),
  ];
  if (error) return arrow("answer.error", [el("b", `HTTP ${error.status}`), tags], said(error.message));
  if (!reply) return null;
  const text = reply.refusal ?? reply.text ?? "";
  const kind = reply.refusal ? "Refusal" : reply.calls.length ? plural(reply.calls.length, "call") : "Text";
  const body = [(text || !reply.calls.length) && said(text), reply.calls.map(call)];
  return arrow("answer", [el("b", kind), tags], body);
}

function exchange(run, step, findings) {
  const results = step.repeats ? [] : step.sent.filter((m) => m.role === "tool");
  const node = el(
    "div.step",
    results.map((m) => arrow("result", [el("b", m.tool || "result"), m.call_id], said(m.text))),
    requestArrow(step),
    "raw" in step && lazy("details.raw", "Raw request", () => rawRequest(run, step)),
    replyArrow(step),
    findings.filter((finding) => finding.request === step.request).map(pin),
  );
  node.dataset.request = step.request;
  return node;
}

// Long stretches with no finding are folded.
function sequence(run, steps, findings) {
  const pinned = new Set(findings.map((finding) => finding.request));
  const near = (at) => steps.slice(Math.max(0, at - 1), at + 2).some((s) => pinned.has(s.request));
  const draw = (step) => exchange(run, step, findings);
  const rows = [];
  let folded = [];
  steps.forEach((step, at) => {
    if (steps.length > 12 && at > 1 && at < steps.length - 1 && !near(at)) return folded.push(step);
    rows.push(some(folded, folded.length > 2 ? 0 : 2, draw), draw(step));
    folded = [];
  });
  const lanes = el("div.lanes", ["Tools", "App", "Model"].map((name) => el("span", name)));
  return el("div.sequence", lanes, el("div.steps", rows));
}

function ending({ kind, summary, trace, output }) {
  const title = words.endings[kind];
  return [
    title && el("div.ending", el("p", el("b", title), summary && `: ${summary}`), trace && el("pre", trace)),
    output && lazy("details.output", "The app's output", () => el("pre", output)),
  ];
}

function runBody(run) {
  const findings = [...run.findings, ...run.allowed.map((f) => ({ ...f, allowed: true }))];
  const numbers = new Set(run.timeline.map((step) => step.request));
  const groups = new Map();
  for (const step of run.timeline) {
    if (!groups.has(step.conversation)) groups.set(step.conversation, []);
    groups.get(step.conversation).push(step);
  }
  const conversation = ([number, steps]) => {
    if (groups.size === 1) return sequence(run, steps, findings);
    const title = `${number ? `Conversation ${number}` : "Side requests"} · ${plural(steps.length, "request")}`;
    const open = groups.size <= 3 || findings.some((f) => steps.some((s) => s.request === f.request));
    return set(lazy("details.conversation", title, () => sequence(run, steps, findings)), { open });
  };
  return el(
    "div.body",
    run.skipped && el("p", el("b", "Skipped, and so not tested: "), run.skipped),
    [...groups].map(conversation),
    findings.filter((finding) => !numbers.has(finding.request)).map(pin),
    run.outcome && ending(run.outcome),
    run.command && command(run.command),
  );
}

function runRow(run, index) {
  const checks = [...new Set(run.findings.map((finding) => finding.check))].join(", ");
  const head = [
    el("span.badge", run.status),
    el("bdi.name", run.name),
    el("bdi.checks.muted", checks || run.skipped),
    el("span.muted", plural(run.timeline.length, "request")),
  ];
  return set(lazy(`details.run.${run.status}`, head, () => runBody(run)), { id: `run-${index}` });
}

// The scorecard

function meter(tally) {
  const parts = STATUSES.filter((status) => tally[status]).map((status) => {
    const part = set(el(`span.${status}`), { title: `${tally[status]} ${status}` });
    part.style.flexGrow = tally[status];
    return part;
  });
  return el("div.meter", parts);
}

function headline() {
  const tested = runs.length - counts.skipped;
  if (counts.failed) return `${counts.failed} of ${plural(tested, "run")} failed`;
  if (!tested) return "Nothing was tested";
  return `${plural(tested, "run")} passed${counts.warned ? `, ${counts.warned} with warnings` : ""}`;
}

function familyTable() {
  const rows = Object.entries(report.families).map(([family, tally]) =>
    el(
      "tr",
      el("th", family, el("span.muted", words.families[family])),
      el("td", meter(tally)),
      STATUSES.map((s) => el(tally[s] ? `td.${s}` : "td.muted", String(tally[s] || "–"))),
    ),
  );
  const head = el("tr", ["family", "", ...STATUSES].map((name) => el("th", name)));
  return rows.length && el("div.card", el("table", el("thead", head), el("tbody", rows)));
}

// The list of runs, and its filter

const rows = runs.map(runRow);
const search = set(el("input"), { type: "search", placeholder: "Filter by name, check or text" });
const shownCount = set(el("span.muted"), { role: "status" });
const haystacks = [];
const buttons = ["all", ...STATUSES.filter((status) => counts[status])].map((status) =>
  set(el("button", `${status} ${counts[status] ?? runs.length}`), {
    value: status,
    onclick: () => filter(status),
  }),
);
let chosen = "all";

function strings(value) {
  if (typeof value === "string") return value;
  const entries = Object.entries(value ?? {}).filter(([key]) => key !== "raw");
  return entries.map(([, item]) => strings(item)).join("\n");
}

function filter(status = chosen) {
  chosen = status;
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  rows.forEach((row, i) => {
    const has = (term) => (haystacks[i] ??= strings(runs[i]).toLowerCase()).includes(term);
    row.hidden = !(["all", runs[i].status].includes(status) && terms.every(has));
  });
  for (const button of buttons) button.ariaPressed = button.value === status;
  shownCount.textContent = `${rows.filter((row) => !row.hidden).length} shown`;
}

function reveal(hash) {
  const row = rows[/^#run-(\d+)$/.exec(hash)?.[1]];
  if (!row) return;
  if (row.hidden) {
    search.value = "";
    filter("all");
  }
  row.open = true;
  row.scrollIntoView();
}

search.ariaLabel = "Filter the runs";
search.oninput = () => filter();
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", (event) => reveal(event.target.hash));

const worstFirst = STATUSES.map((status) => rows.filter((_, i) => runs[i].status === status));
const tallies = STATUSES.filter((s) => counts[s]).map((s) => el(`span.${s}`, `${counts[s]} ${s}`));
document.title = `${headline()} · tooldrill`;
document.getElementById("report").append(
  el("header", el("p.brand", "tooldrill"), el("h1", headline()), meter(counts), el("p.tally", tallies)),
  el("section", familyTable()),
  el("section", report.untested_tools.length && el("p", `Offered, and never called: ${report.untested_tools.join(", ")}`)),
  el("section.causes", report.causes.length && el("h2", "What to fix"), some(report.causes, 20, causeCard)),
  el("section", el("h2", "Runs"), el("div.filter", search, buttons, shownCount), el("div.card", worstFirst)),
);
filter();
const first = rows.length === 1 ? rows[0] : worstFirst[0][0];
if (first && !location.hash) first.open = true;
reveal(location.hash);
