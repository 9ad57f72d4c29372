// Building blocks. A string only ever becomes a text node.

const report = JSON.parse(document.getElementById("data").textContent);
const { runs, counts, words } = report;
const UNSAFE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const CUT = /\[\.\.\. (\d+) characters cut \.\.\.\]/;
const SHORT = { characters: 600, lines: 10 };

const set = Object.assign;
const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const dotted = (parts) => parts.filter(Boolean).join(" · ");
const unique = (items) => [...new Set(items)];
const visible = (text) =>
  text.replace(UNSAFE, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

// `pattern` has one group, and `draw` gets what that took.
const picking = (text, pattern, draw) => text.split(pattern).map((s, i) => (i % 2 ? draw(s) : s));
const tag = (text, kind) => el(`span.tag.${kind}`, text);
const link = (text, place) => set(el("a", text), { href: addressOf(place) });
const runLink = (index) => link(el("bdi", runs[index].title), { run: runs[index].key });

function groupBy(items, by) {
  const groups = new Map();
  for (const item of items) {
    const key = by(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups];
}

// Whatever opens has a key, under which `view.open` remembers it.

function disclosure(spec, key, head, fill, open = false) {
  const node = set(el(spec, el("summary", head)), { open: view.open[key] ?? open });
  const fillOnce = () => node.open && node.children.length === 1 && node.append(el("div", fill()));
  let wasOpen = node.open;
  node.ontoggle = () => {
    if (node.open === wasOpen || !node.isConnected) return; // the event also comes for a new node
    view.open[key] = wasOpen = node.open;
    fillOnce();
    if (!node.open) node.scrollIntoView({ block: "nearest" });
    remember(node);
  };
  fillOnce();
  return node;
}

// The first `limit` items, and a button for the rest.
function some(key, items, limit, noun, draw) {
  if (view.open[key] || items.length <= limit + 1) return items.map(draw);
  const more = el("button.more", `Show ${plural(items.length - limit, `more ${noun}`)}`);
  more.onclick = () => {
    view.open[key] = true;
    const rest = items.slice(limit).map((item, at) => draw(item, limit + at));
    more.replaceWith(...rest);
    if (rest[0].tabIndex < 0) rest[0].tabIndex = -1;
    rest[0].focus({ preventScroll: true });
    remember();
  };
  return [...items.slice(0, limit).map(draw), more];
}

// Marks where the report has shortened a text. The app or the model may have written the same words.
function withCuts(run, text) {
  return picking(text, CUT, (count) =>
    run.cuts.includes(Number(count))
      ? el("span.cut", `${plural(Number(count), "character")} left out to keep the report small`)
      : `[... ${count} characters cut ...]`,
  );
}

// A text of any length. Of a long one the start shows, and a button says how much there is.
function long(run, spec, key, text, draw = (shown) => withCuts(run, shown)) {
  const characters = Array.from(text);
  const start = characters.slice(0, SHORT.characters).join("").split("\n", SHORT.lines).join("\n");
  if (text.length - start.length < SHORT.characters / 3) return el(spec, draw(text));
  const button = el("button.more");
  const node = el("div.long", el(spec), button);
  const paint = (whole) => {
    node.firstChild.replaceWith(el(spec, draw(whole ? text : start + "…")));
    button.textContent = whole ? "Show less" : `Show all ${plural(characters.length, "character")}`;
    button.ariaExpanded = whole;
  };
  button.onclick = () => {
    paint((view.open[key] = !view.open[key]));
    if (!view.open[key]) node.scrollIntoView({ block: "nearest" });
    remember();
  };
  paint(Boolean(view.open[key]));
  return node;
}

function command(run) {
  const code = el("code", run.command);
  const button = set(el("button.copy", "Copy"), { ariaLive: "polite" });
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    // A page that is served over plain HTTP, or in a frame, may not use the clipboard.
    const written = navigator.clipboard?.writeText(run.command) ?? Promise.reject();
    const copied = await written.then(
      () => true,
      () => document.execCommand("copy"),
    );
    for (const other of document.querySelectorAll(".copy")) other.textContent = "Copy";
    button.textContent = copied ? "Copied" : "Selected";
  };
  const note = run.put_back && el("p.put-back", run.put_back);
  return el("div.command", el("p.muted", "To repeat this run"), el("div", code, button), note);
}
