// Findings: one in its conversation, and a cause that stands for many.

// A row of a diff, as mockserver/support/diffs.py writes it.
const DIFF_ROWS = {
  "- ": {
    spec: "del",
    marks: ["[-", "-]"],
    words: /\[-(.*?)-\]/,
    escaped: /(\[)\\(?=-)|(-)\\(?=\])/g,
  },
  "+ ": {
    spec: "ins",
    marks: ["{+", "+}"],
    words: /\{\+(.*?)\+\}/,
    escaped: /(\{)\\(?=\+)|(\+)\\(?=\})/g,
  },
};
const DIFF_ROWS_SHOWN = 40;

function diffRow(run, text) {
  const sign = text.slice(0, 2);
  const row = DIFF_ROWS[sign];
  if (!row) return el("div", withCuts(run, text || " "));
  const parts = text
    .slice(2)
    .split(row.words)
    .map((part) => part.replace(row.escaped, "$1$2"));
  return el(
    row.spec,
    el("span", sign),
    el(
      "span",
      parts.map((s, i) => (i % 2 ? el("mark", withCuts(run, s)) : withCuts(run, s))),
    ),
  );
}

// Whether a finding's message has this id, and not just a longer one that holds it.
function names(finding, id) {
  if (!id || id.length < 4) return false;
  const around = finding.message.split(id);
  return around.slice(1).some((after, at) => !/^\w/.test(after) && !/\w$/.test(around[at]));
}

const withCode = (text) => picking(text, /`([^`]+)`/, (code) => el("code", code));
const firstLine = (finding) => finding.message.split("\n", 1)[0];

// A row of any length. What is folded must not end inside a marked change.
function foldedRow(run, key, text) {
  const closed = (shown) => {
    const [opening, closing] = DIFF_ROWS[shown.slice(0, 2)]?.marks ?? [];
    const isOpen = opening && shown.lastIndexOf(opening) > shown.lastIndexOf(closing);
    return diffRow(run, isOpen ? shown + closing : shown);
  };
  return long(run, "div.row", key, text, closed);
}

function diff(run, key, text) {
  const row = (each, at) => foldedRow(run, `${key}/${at}`, each);
  return el("pre.diff", some(key, text.split("\n"), DIFF_ROWS_SHOWN, "line", row));
}

function explanation(run, key, finding, isShownAbove = false) {
  const rest = finding.message
    .slice(firstLine(finding).length)
    .replace(/^\s*\n/, "")
    .trimEnd();
  const isDiff = rest && finding.check.startsWith("replay.");
  const first = long(run, "p.words", `${key}/first`, firstLine(finding));
  if (isDiff && isShownAbove)
    return [first, el("p.muted", "The difference is shown above, with its cause.")];
  return [
    first,
    isDiff ? diff(run, `${key}/diff`, rest) : rest && long(run, "pre", `${key}/rest`, rest),
    finding.proof &&
      el("p.proof", el("b", `Proof (${finding.proof}) `), withCode(finding.proof_text)),
    words.blame[finding.blame] && el("p.muted", words.blame[finding.blame]),
    finding.hint && el("p.fix", el("b", "Fix "), withCode(finding.hint)),
  ];
}

function findingCard(run, finding) {
  const times = finding.count > 1 && el("span.muted", `seen ${finding.count} times`);
  const head = el("p.title", tag(finding.kind, finding.kind), el("code", finding.check), times);
  // A report of one run opens with both the cause and the run.
  const isShownAbove =
    runs.length === 1 && report.causes.some((cause) => cause.finding.message === finding.message);
  return el(
    `div.finding.${finding.kind}`,
    head,
    explanation(run, finding.key, finding, isShownAbove),
  );
}

// A cause starts open only if that leaves the next ones on the first screen.
function startsOpen(index) {
  const { causes } = report;
  const lines = ({ finding }) =>
    [finding.message, finding.proof_text, finding.hint]
      .flatMap((text) => text.split("\n"))
      .reduce((sum, row) => sum + Math.ceil(row.length / 110), 0);
  const upToIt = causes.slice(0, index + 1).reduce((sum, cause) => sum + lines(cause), 0);
  return causes.length === 1 || (upToIt < 14 && (index === 0 || causes.length <= 3));
}

function causeCard(cause, index) {
  const key = `cause ${index + 1}`;
  const where = [
    cause.site && `at ${cause.site}`,
    cause.when.length && `when ${cause.when.join(" and ")}`,
  ];
  const title = el(
    "h3.title",
    tag(cause.severity, cause.severity),
    el("code", cause.check),
    where.map((text) => text && el("span.where", text)),
  );
  const head = [
    el("span.rank", String(index + 1)),
    title,
    el("span.count.muted", plural(cause.runs.length, "run")),
    el("span.gist.muted", firstLine(cause.finding).slice(0, 300)),
  ];
  const seenIn = unique([cause.example, ...cause.runs]);
  const body = () => [
    explanation(runs[cause.example], key, cause.finding),
    el("p.links", el("span.muted", "Seen in"), some(`${key}/runs`, seenIn, 4, "run", runLink)),
  ];
  return disclosure(`details.cause.${cause.severity}`, key, head, body, startsOpen(index));
}
