// Findings: one in its conversation, and a cause that stands for many.

// A row of a diff, as mockserver/support/diffs.py writes it.
const DIFF_ROWS = {
  "- ": { spec: "del", words: /\[-(.*?)-\]/, escaped: /(\[)\\(?=-)|(-)\\(?=\])/g },
  "+ ": { spec: "ins", words: /\{\+(.*?)\+\}/, escaped: /(\{)\\(?=\+)|(\+)\\(?=\})/g },
};

function diffRow(text) {
  const sign = text.slice(0, 2);
  const row = DIFF_ROWS[sign];
  if (!row) return el("div", text || " ");
  const parts = text
    .slice(2)
    .split(row.words)
    .map((part) => part.replace(row.escaped, "$1$2"));
  return el(
    row.spec,
    el("span", sign),
    el(
      "span",
      parts.map((s, i) => (i % 2 ? el("mark", s) : s)),
    ),
  );
}

// Whether a finding's message has this id, and not just a longer one that holds it.
function names(finding, id) {
  if (!id || id.length < 4) return false;
  const around = finding.message.split(id);
  return around.slice(1).some((after, at) => !/^\w/.test(after) && !/\w$/.test(around[at]));
}

const firstLine = (finding) => finding.message.split("\n", 1)[0];

function explanation(key, finding) {
  const rest = finding.message
    .slice(firstLine(finding).length)
    .replace(/^\s*\n/, "")
    .trimEnd();
  const isDiff = finding.check.startsWith("replay.");
  const hint = picking(finding.hint, /`([^`]+)`/, (code) => el("code", code));
  return [
    long("p.words", `${key}/first`, firstLine(finding)),
    rest &&
      (isDiff ? el("pre.diff", rest.split("\n").map(diffRow)) : long("pre", `${key}/rest`, rest)),
    words.blame[finding.blame] && el("p.muted", words.blame[finding.blame]),
    finding.hint && el("p.fix", el("b", "Fix "), hint),
  ];
}

function findingCard(finding) {
  const times = finding.count > 1 && el("span.muted", `seen ${finding.count} times`);
  const head = el("p.title", tag(finding.kind, finding.kind), el("code", finding.check), times);
  return el(`div.finding.${finding.kind}`, head, explanation(finding.key, finding));
}

// A cause starts open only if that leaves the next ones on the first screen.
function startsOpen(index) {
  const { causes } = report;
  const lines = (cause) =>
    cause.finding.message.length / 110 + cause.finding.message.split("\n").length;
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
    explanation(key, cause.finding),
    el("p.links", el("span.muted", "Seen in"), some(`${key}/runs`, seenIn, 4, "run", runLink)),
  ];
  return disclosure(`details.cause.${cause.severity}`, key, head, body, startsOpen(index));
}
