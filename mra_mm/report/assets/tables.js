// The tables.
const PAGE_ROWS = 25,
  CONFUSED_ROWS = 10;

const row = (tag, cells) =>
  html("tr", {}, ...cells.map((cell) => (cell.tagName === tag.toUpperCase() ? cell : html(tag, {}, cell))));
const table = (header, body, attributes = {}) =>
  html("div", { class: "scroll" }, html("table", attributes, html("thead", {}, row("th", header)), body));
const classCell = (run, label) => {
  const name = run.classes.name[label],
    button = html("button", {}, name);
  button.addEventListener("click", () => showClass(name));
  return html("td", { title: name }, swatch(colours[run.classes.group[label]]), run.samples ? button : name);
};
// Old runs keep no digest of their data, so there its name decides.
const scoredRuns = runs.filter((run) => run.scored),
  setOf = (run) => (scoredRuns.every((each) => each.samples) ? run.samples.data : run.scored_data);
const sameSet = new Set(scoredRuns.map(setOf).filter(Boolean)).size < 2;

function scoreTable() {
  const titles = [...new Set(runs.flatMap((run) => Object.keys(run.scores)))];
  const best = (title) =>
    (title === "ECE" ? smallest : largest)(runs.map((run) => run.scores[title]).filter((v) => v != null));
  const line = (name, cell) =>
    row("td", [name, ...titles.map((title) => fill(cell(title), { "data-title": title }, []))]);
  const small = (text) => (text ? html("small", {}, text) : "");
  const rows = runs.map((run) =>
    line(html("td", {}, swatch(run.colour), run.name), (title) => {
      const value = run.scores[title],
        ends = run.samples?.intervals[run.keys[title]];
      const marks = runs.length > 1 && sameSet && value === best(title) ? { class: "best" } : {};
      return html("td", marks, percent(value), small(ends && range(ends)));
    }),
  );
  for (const run of runs.filter((each) => each.differences))
    rows.push(
      line(`${run.name} minus ${runs[0].name}`, (title) => {
        const [change, ...ends] = run.differences[run.keys[title]] ?? [];
        return html("td", {}, signed(change), small(ends.length && range(ends, signed)));
      }),
    );
  for (const run of runs.slice(0, sameSet ? 1 : undefined).filter((each) => each.samples))
    rows.push(
      line(sameSet ? "classes, samples" : `classes, samples of ${run.name}`, (title) => {
        const own = run.samples.support[run.keys[title]];
        return html("td", {}, small(own ? `${whole(own.classes)}, ${whole(own.samples)}` : "–"));
      }),
    );
  const note =
    "In percent. Below a score is its 95% interval, from resampling the images. It leaves out the spread over seeds. " +
    "A difference whose interval holds 0 may be chance.";
  const body = table(["run", ...titles], html("tbody", {}, ...rows), { id: "scores" });
  return card("Scores", note, body, html("p", {}, groupWords(runs[0])));
}

function groupWords({ groups, classes, confusion }) {
  const parts = groups.map((name, group) => {
    const own = classes.count.filter((_, label) => classes.group[label] === group);
    const key = confusion ? name : `${name} (AP${name[0]})`;
    return own.length && `${key}, ${range([smallest(own), largest(own)], whole)}`;
  });
  const words = confusion
    ? "Mean class accuracy counts each class the same. ECE is the mean gap between confidence and accuracy."
    : "AP is the area under a class's curve of precision and recall, averaged over the classes.";
  return `The groups are classes by their training images: ${parts.filter(Boolean).reverse().join("; ")}. ${words}`;
}

function mostConfused(run) {
  if (!run.confusion) return null;
  const tested = [];
  for (const [truth, , images] of run.confusion) tested[truth] = (tested[truth] ?? 0) + images;
  const pairs = run.confusion
    .filter(([truth, guess]) => truth !== guess)
    .sort((a, b) => b[2] - a[2] || tested[a[0]] - tested[b[0]]);
  const rows = pairs
    .slice(0, CONFUSED_ROWS)
    .map(([truth, guess, images]) =>
      row("td", [classCell(run, truth), classCell(run, guess), `${images} of ${tested[truth]}`]),
    );
  const body = table(["true class", "taken for", "images"], html("tbody", {}, ...rows), { class: "confused" });
  return card(titled("Most confused", run), rows.length ? "The commonest mistakes." : "No mistakes.", body);
}

// Each of the first run's classes, with its score in every run that has a class of that name.
function classColumns() {
  const [first] = runs,
    { name, count, group } = first.classes;
  const aligned = ({ classes }, values) => {
    if (name.every((own, label) => own === classes.name[label])) return values;
    const byName = new Map(classes.name.map((own, label) => [own, values[label]]));
    return name.map((own) => byName.get(own));
  };
  const title = (run) => (runs.length > 1 ? run.name : `${run.score_name}, %`);
  const scores = runs.map((run) => aligned(run, run.classes.score)),
    own = first.samples?.by_class;
  const changes = () => scores[1].map((score, at) => (score == null || scores[0][at] == null ? null : score - scores[0][at]));
  const columns = [
    { title: "class", values: name, show: (_, label) => classCell(first, label) },
    { title: "images", values: count, show: whole, minor: runs.length > 1 },
    { title: "group", values: group, show: (index) => first.groups[index], minor: true },
    ...runs.map((run, index) => ({ title: title(run), values: scores[index], show: percent })),
    runs.length === 2 && sameSet && { title: "difference", values: changes(), show: signed },
    runs.length === 1 &&
      own && {
        title: "95% interval",
        values: own.interval.map((ends) => ends?.[1]),
        show: (high, label) => (high == null ? "–" : range(own.interval[label])),
        minor: true,
      },
    own && sameSet && { title: "samples", values: own.tested, show: whole, minor: true },
    ...runs.map(
      (run) =>
        run.classes.box && {
          title: titled("box AP", run),
          values: aligned(run, run.classes.box),
          show: percent,
          minor: true,
        },
    ),
  ];
  return columns.filter(Boolean);
}

function classTable() {
  const columns = classColumns(),
    names = columns[0].values,
    body = html("tbody"),
    status = html("span");
  const search = html("input", { type: "search", placeholder: "Find a class", "aria-label": "Find a class" });
  const rank = (minor) => (minor ? { class: "minor" } : {}); // a narrow window hides those
  const [previous, next] = ["Previous", "Next"].map((text) => html("button", {}, text));
  const header = columns.map(({ title, minor }) => html("th", rank(minor), html("button", {}, title)));
  const collator = new Intl.Collator("en", { numeric: true });
  let order = [...runs[0].byCount],
    start = 0;

  function show(from) {
    const wanted = search.value.trim().toLowerCase();
    const found = order.filter((label) => names[label].toLowerCase().includes(wanted));
    const shown = found.slice((start = from), from + PAGE_ROWS);
    body.replaceChildren(
      ...shown.map((label) =>
        row(
          "td",
          columns.map(({ values, show, minor }, index) =>
            index ? html("td", rank(minor), show(values[label], label)) : show(values[label], label),
          ),
        ),
      ),
    );
    status.textContent = shown.length
      ? `${whole(from + 1)} to ${whole(from + shown.length)} of ${whole(found.length)}`
      : "No class";
    previous.disabled = from === 0;
    next.disabled = from + PAGE_ROWS >= found.length;
  }

  function sortBy(index) {
    const { values } = columns[index],
      sign = header[index].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const compare = index ? (a, b) => a - b : collator.compare;
    for (const cell of header) cell.removeAttribute("aria-sort");
    header[index].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // A class without a score goes last either way.
    order.sort((a, b) => (values[a] == null) - (values[b] == null) || sign * compare(values[a], values[b]) || 0);
    show(0);
  }

  for (const [index, cell] of header.entries()) cell.addEventListener("click", () => sortBy(index));
  search.addEventListener("input", () => show(0));
  previous.addEventListener("click", () => show(start - PAGE_ROWS));
  next.addEventListener("click", () => show(start + PAGE_ROWS));
  show(0);
  const controls = html("div", { class: "controls" }, search, previous, next, status);
  return card("Classes", `Click a heading to sort${runs[0].samples ? ", or a class to see its mistakes" : ""}.`, controls, table(header, body, { id: "classes" }));
}
