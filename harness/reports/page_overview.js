// What all the runs add up to: the verdict, its causes, and what was allowed or not tested.

const STATUSES = ["failed", "warned", "passed", "skipped"];
const allowed = runs.flatMap((run, index) => run.allowed.map((each) => ({ ...each, index })));
const causeCount = (severity) =>
  report.causes.filter((cause) => cause.severity === severity).length;
const section = (spec, title, ...body) => el(`section.${spec}`, el("h2", title), body);

function headline() {
  const tested = runs.length - counts.skipped;
  const failed = counts.failed && `${number(counts.failed)} of ${plural(tested, "run")} failed`;
  if (!report.complete) return failed ? `Incomplete: ${failed}` : "Incomplete";
  if (failed) return failed;
  if (!report.ok && words.pytest) return "pytest failed";
  if (!tested) return "Nothing was tested";
  if (!report.ok) return "The command failed";
  return `${plural(tested, "run")} passed${counts.warned ? `, ${counts.warned} with warnings` : ""}`;
}

function meter(tally) {
  const parts = STATUSES.filter((status) => tally[status]).map((status) => {
    const part = el(`span.${status}`);
    part.style.flexGrow = tally[status];
    return part;
  });
  return el("div.meter", parts);
}

// As pytest's last line has it.
function testTally() {
  const having = (outcome) => report.tests.filter((test) => test.outcome === outcome).length;
  const parts = ["failed", "passed", "skipped", "xfailed", "xpassed", "error"]
    .filter(having)
    .map((outcome) =>
      outcome === "error" ? plural(having(outcome), outcome) : `${having(outcome)} ${outcome}`,
    );
  return el(
    "p.tests.muted",
    `Of the tests that used a drill: ${parts.map((part) => part.replace(" ", "\u00a0")).join(", ")}`,
  );
}

function startTime() {
  const style = { dateStyle: "medium", timeStyle: "long" };
  const shown = new Date(report.started_at).toLocaleString("en-GB", style);
  return set(el("time.muted", shown), { dateTime: report.started_at });
}

function header() {
  const tally = (status, text) => set(link(text, { status }), { className: status });
  const tallies = STATUSES.map(
    (status) => counts[status] && tally(status, `${number(counts[status])} ${status}`),
  );
  const isNews = report.problem && !(words.pytest && report.problem.includes(words.pytest));
  const providers = unique(runs.flatMap((run) => run.timeline.map((step) => step.provider)));
  return el(
    "header",
    el(
      "div.top",
      el("p.brand", dotted(["tooldrill", providers.filter(Boolean).join(", ")])),
      report.app && set(el("code.app.gist", report.app), { title: report.app }),
      startTime(),
    ),
    el("h1", headline()),
    words.pytest && el("p.pytest", `pytest: ${words.pytest} (exit status ${report.exit_status})`),
    isNews && el("p.problem.finding.error", report.problem),
    meter(report.ok || counts.failed ? counts : { failed: 1 }),
    el(
      "p.tally",
      tallies,
      allowed.length && tally("allowed", `${plural(allowed.length, "finding")} allowed`),
    ),
    report.tests?.length && testTally(),
  );
}

function causeList() {
  const [errors, warnings] = ["error", "warning"].map(causeCount);
  const title = [
    errors && `${plural(errors, "cause")} to fix`,
    warnings && plural(warnings, "warning"),
  ];
  const order = errors + warnings > 1 && el("span.muted", "the worst first");
  const cards = some("causes", report.causes, 20, "cause", causeCard);
  return cards.length && section("causes", [title.filter(Boolean).join(", "), " ", order], cards);
}

function runGroup(key, title, indexes) {
  return el("li", title, el("p.links", some(key, indexes, 4, "run", runLink)));
}

function allowedList() {
  const items = groupBy(allowed, (each) => each.check).map(([check, found]) => {
    const title = el(
      "p.title",
      el("code", check),
      el("span.muted", plural(found.length, "finding")),
      found.some((each) => each.baseline) && tag("in the baseline", "allowed"),
    );
    return runGroup(`allowed ${check}`, title, unique(found.map((each) => each.index)));
  });
  if (words.upkeep) items.push(el("li", el("p.words", words.upkeep)));
  return items.length && section("excused", "Found, and allowed", el("ul.card", items));
}

function gaps() {
  const tools = (title, list) =>
    list.length &&
    el(
      "li",
      el("p", title),
      el(
        "p.links",
        some(`tools ${title}`, list, 20, "tool", (name) => el("code", name)),
      ),
    );
  const skipped = [...runs.keys()].filter((index) => runs[index].status === "skipped");
  const reason = ([text, indexes], at) => runGroup(`skipped ${at}`, el("p.words", text), indexes);
  const reasons = () => el("ul", groupBy(skipped, (index) => runs[index].skipped).map(reason));
  const items = [
    ...report.not_tested.map((sentence) => el("li", el("p.words", sentence))),
    tools("Tools that these runs did not test", report.untested_tools),
    tools(
      "Tools that were not watched, since no function of that name was found",
      report.unwatched_tools,
    ),
    skipped.length &&
      el(
        "li",
        disclosure(
          "details",
          "skipped runs",
          `${plural(skipped.length, "skipped run")}, by reason`,
          reasons,
        ),
      ),
  ];
  return items.some(Boolean) && section("gaps", "Not tested", el("ul.card", items));
}

function familyTable() {
  const rows = Object.entries(report.families).map(([family, tally]) =>
    el(
      "tr",
      set(el("th", family, el("span.muted", words.families[family])), { scope: "row" }),
      el("td", meter(tally)),
      STATUSES.map((s) => el(tally[s] ? `td.${s}` : "td.muted", String(tally[s] || "–"))),
    ),
  );
  const head = el(
    "tr",
    el("th", "family"),
    el("td"),
    STATUSES.map((name) => el("th", name)),
  );
  const table = el("table", el("thead", head), el("tbody", rows));
  return rows.length && section("families", "Drills by family", el("div.card", table));
}
