// One run: its conversations between three lifelines (tools, app, model), and how it ended.

const keyOf = (run) => `run ${run.key}`;

// A raw request is stored as what it changes in an earlier one, counted in code points.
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
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[[\]{},:]/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + newline());
    if (token === "}" || token === "]") return (depth--, newline() + token);
    return token === "," ? "," + newline() : token === ":" ? ": " : token;
  });
}

function rawRequest(key, run, step) {
  const body = () =>
    step.raw
      ? el("pre.json", step.endpoint + "\n\n", withCuts(run, indented(bodyOf(run, step))))
      : el("p.muted", "This request's body was left out to keep the report small.");
  return disclosure("details.raw", `${key}/raw`, "Raw request", body);
}

const said = (run, key, text) =>
  text.trim() ? long(run, "div.said", key, text) : el("div.said.muted", "(empty)");

const arrow = (kind, route, label, ...body) =>
  el(`div.arrow.${kind}`, el("div.label", label, el("span.route", route)), body);

// A call or a result with its id, marked if a finding names that.
function identified(id, findings, ...body) {
  const finding = findings.find((each) => names(each, id));
  const note = el(
    "div.id",
    el(finding ? "mark" : "span", id),
    finding && tag(finding.check, finding.kind),
  );
  return el(finding ? `div.call.named.${finding.kind}` : "div.call", body, id && note);
}

function calls(run, key, list, findings) {
  return list.map(({ id, name, arguments: given }, at) => {
    const draw = (text) => [el("b", name), withCuts(run, text)];
    return identified(id, findings, long(run, "div.said.json", `${key}/call ${at}`, `(${given})`, draw));
  });
}

function resultArrow(run, key, { tool, call_id, text, is_error }, findings) {
  const body = identified(call_id, findings, said(run, key, text));
  const label = [el("b", tool || "Result"), is_error && tag("error", "error")];
  return arrow(is_error ? "result.failed" : "result", "tool → app", label, body);
}

function message(run, key, { role, text, calls: list }, findings) {
  const body = list ? [text && said(run, key, text), calls(run, key, list, findings)] : said(run, key, text);
  return el(`div.message.${role}`, el("span.role", role), el("div", body));
}

function requestArrow(key, run, step, findings) {
  const results = step.sent.filter((m) => m.role === "tool").length;
  const offered =
    step.tools.length > 3 ? plural(step.tools.length, "tool") : step.tools.join(", ") || "no tools";
  const notes = dotted([
    step.seconds != null && `at ${step.seconds.toFixed(1)} s`,
    step.repeats && `repeats request ${step.repeats}`,
    results && `sends ${plural(results, "result")}`,
    step.dialect ? `offers ${offered}` : step.endpoint,
    step.stream && "streamed",
    step.sent_cut && `${plural(step.sent_cut, "earlier message")} only in the raw request`,
  ]);
  const fresh = step.repeats ? [] : step.sent.filter((m) => m.role !== "tool");
  return arrow(
    "ask",
    "app → model",
    [el("b", `Request ${step.request}`), el("span.notes", notes)],
    fresh.map((each, at) => message(run, `${key}/sent ${at}`, each, findings)),
    "raw" in step && rawRequest(key, run, step),
  );
}

// Where a text begins to quote a miss, which its finding shows better. The API's error does so, and
// the exception that the app's client makes of that.
const missIn = (text, finding) =>
  finding.check === "replay.miss" ? text.indexOf(firstLine(finding).slice(0, 30)) : -1;

function withoutMiss(text, findings) {
  const at = findings.map((each) => missIn(text, each)).find((index) => index >= 0);
  return at === undefined ? text : text.slice(0, at) + "…";
}

function replyArrow(run, key, { reply, error, fault, lost }, findings) {
  const notes = [
    fault && `fault: ${fault}`,
    lost && "the app had stopped waiting",
    reply && !reply.complete && "broke off",
    reply?.finish && reply.finish !== "stop" && `finish: ${reply.finish}`,
  ];
  const tags = notes.map((note) => note && tag(note, "warning"));
  const answer = (kind, title, body) => arrow(kind, "model → app", [el("b", title), tags], body);
  if (error) {
    const isMiss = findings.some((each) => missIn(error.message, each) >= 0);
    const body = isMiss
      ? el("div.said.muted", "The cassette does not have this request.")
      : said(run, key, error.message);
    return answer("answer.error", `HTTP ${error.status}`, body);
  }
  if (!reply) return null;
  const count = reply.calls.length;
  const text = reply.refusal ?? reply.text ?? "";
  const title = reply.refusal ? "Refusal" : count ? plural(count, "call") : "Reply";
  return answer("answer", title, [
    (text || !count) && said(run, key, text),
    calls(run, key, reply.calls, findings),
  ]);
}

// Who speaks, as far as the run has more than one of a kind.

const serverOf = (step) => dotted([step.provider, step.model, words.forms[step.dialect]]);

function speakersIn(run) {
  const several = (of) => unique(run.timeline.map(of).filter(Boolean)).length > 1;
  const [users, turns, servers] = [(s) => s.user, (s) => s.turn, serverOf].map(several);
  return (step) => ({
    user: users && step.user && `User ${step.user}`,
    turn: turns && step.turn && `Turn ${step.turn}`,
    agent: step.agent && run.agents.length > 1 && `Agent ${step.agent}`,
    server: servers && serverOf(step),
  });
}

function agentList(run) {
  const agent = ({ system, own_part, tools }, at) => [
    el("dt", `Agent ${at + 1}`),
    el(
      "dd",
      el("div.gist", system.startsWith(own_part) ? system || "No system prompt" : `… ${own_part}`),
      el("code.muted", tools.join(", ") || "no tools"),
    ),
  ];
  return run.agents?.length > 1 && el("dl.agents", run.agents.map(agent));
}

function exchange(run, step, changed, findings) {
  const key = `${keyOf(run)}/${step.request}`;
  const results = step.repeats ? [] : step.sent.filter((m) => m.role === "tool");
  const node = el(
    "div.step",
    results.map((each, at) => resultArrow(run, `${key}/result ${at}`, each, findings)),
    changed && el("p.speakers", el("span", changed)),
    requestArrow(key, run, step, findings),
    replyArrow(run, key, step, findings),
    findings.filter((finding) => finding.request === step.request).map((each) => findingCard(run, each)),
  );
  node.dataset.request = step.request;
  return node;
}

// A long stretch in which nothing is found and nobody else speaks is folded.
function sequence(run, steps, findings, speakers) {
  const changes = steps.map((step, at) => {
    const before = at ? speakers(steps[at - 1]) : {};
    return dotted(
      Object.entries(speakers(step)).map(([kind, name]) => name !== before[kind] && name),
    );
  });
  const matters = (step, at) =>
    changes[at] ||
    findings.some(
      (f) => f.request === step.request || step.reply?.calls.some((c) => names(f, c.id)),
    );
  const marked = steps.map(matters);
  const draw = (at) => exchange(run, steps[at], changes[at], findings);
  const rows = [];
  let folded = [];
  steps.forEach((step, at) => {
    const isFar = at > 1 && at < steps.length - 1 && !marked.slice(at - 1, at + 2).some(Boolean);
    if (steps.length > 12 && isFar) return folded.push(at);
    const key = `${keyOf(run)}/before ${step.request}`;
    if (folded.some((each) => isAddressed(run, steps[each]))) view.open[key] = true;
    rows.push(some(key, folded, 0, "request", draw), draw(at));
    folded = [];
  });
  const lanes = el(
    "div.lanes",
    ["Tools", "App", "Model"].map((name) => el("span", name)),
  );
  return el("div.sequence", set(lanes, { ariaHidden: true }), el("div.steps", rows));
}

function conversations(run, findings) {
  const groups = groupBy(run.timeline, (step) => step.conversation);
  const speakers = speakersIn(run);
  return groups.map(([count, steps]) => {
    const draw = () => sequence(run, steps, findings, speakers);
    if (groups.length === 1) return draw();
    const key = `${keyOf(run)}/conversation ${count}`;
    if (steps.some((step) => isAddressed(run, step))) view.open[key] = true;
    const every = (kind) =>
      unique(steps.map((step) => speakers(step)[kind]).filter(Boolean)).join(", ");
    const notes = dotted([every("user"), every("agent"), plural(steps.length, "request")]);
    const title = el("b", count ? `Conversation ${count}` : "Side requests");
    const open =
      groups.length <= 3 || findings.some((f) => steps.some((s) => s.request === f.request));
    return disclosure("details.conversation", key, [title, el("span.muted", notes)], draw, open);
  });
}

function ending(run, key, outcome, findings) {
  const { kind, output } = outcome;
  const [summary, trace] = [outcome.summary, outcome.trace].map((s) => withoutMiss(s, findings));
  const title = words.endings[kind];
  const isNew = trace && !findings.some((finding) => finding.message.includes(trace.trim()));
  return [
    title && el("p.ending", el("b", title), summary && !trace.includes(summary) && `: ${summary}`),
    title && isNew && el("pre", withCuts(run, trace)),
    output &&
      disclosure("details.output", `${key}/output`, "The app's output", () =>
        el("pre", withCuts(run, output)),
      ),
  ];
}

function runBody(run) {
  const findings = [
    ...run.findings.map((finding) => ({ ...finding, kind: finding.severity })),
    ...run.allowed.map((finding) => ({ ...finding, kind: "allowed" })),
  ].map((finding, at) => ({ ...finding, key: `${keyOf(run)}/finding ${at}` }));
  const requests = new Set(run.timeline.map((step) => step.request));
  const servers = unique(run.timeline.map(serverOf).filter(Boolean));
  const test = run.test && run.test.id !== run.name && `in ${run.test.id}`;
  const unwatched = run.unwatched_tools.length && `not watched: ${run.unwatched_tools.join(", ")}`;
  return [
    el("p.about.muted", dotted([test, servers.length === 1 && servers[0], unwatched])),
    run.skipped &&
      el(
        "p.words",
        el("b", verdictOf(run) === "xfailed" ? "Not counted: " : "Skipped, and so not tested: "),
        run.skipped,
      ),
    findings.filter((finding) => !requests.has(finding.request)).map((each) => findingCard(run, each)),
    agentList(run),
    conversations(run, findings),
    run.outcome && ending(run, keyOf(run), run.outcome, findings),
    run.command && command(run),
  ];
}

// The status, or pytest's word for it where that says more.
function verdictOf({ status, test }) {
  const finer = { failed: "error", skipped: "xfailed", passed: "xpassed", warned: "xpassed" }[
    status
  ];
  return test?.outcome === finer ? finer : status;
}

function gistOf({ findings, allowed, skipped, ok, test }) {
  const checks = unique(findings.map((finding) => finding.check));
  return dotted([
    checks.join(", "),
    checks.includes("test.failed") && test?.reason,
    ok && ["failed", "error"].includes(test?.outcome) && "its test failed in another run",
    skipped,
    test?.reruns && `after ${plural(test.reruns, "rerun")}`,
    allowed.length && `${allowed.length} allowed`,
  ]);
}

function runRow(run, open) {
  const head = [
    tag(verdictOf(run), run.status),
    el("bdi.name", run.title),
    el("span.gist.muted", gistOf(run)),
    el("span.count.muted", plural(run.timeline.length, "request")),
  ];
  return set(
    disclosure(`details.run.${run.status}`, keyOf(run), head, () => runBody(run), open),
    { run },
  );
}
