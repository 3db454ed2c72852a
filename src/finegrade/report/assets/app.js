// The page: totals, then the list of tasks beside the one that is open.

const index = data("index");
const MAX_CURVES = 500;
const TONES = { failed: "bad", incomplete: "warn", "best missed": "warn", "best picked": "good" };
const statusBadge = ({ status }) => status !== "judged" && badge(status, TONES[status]);
const byHash = new Map(index.tasks.map((task) => [`#${task.place}`, task]));
const openTask = () => byHash.get(location.hash) ?? index.tasks[0];

function runTiles(tasks) {
  const having = (status) => tasks.filter((task) => task.status === status).length;
  return h(".tiles", [
    tile("Results", count(tasks.length), `${count(tasks.filter((task) => task.warned).length)} with warnings`),
    tile("Failed", count(having("failed")), `${count(having("incomplete"))} incomplete`),
    usageTiles(index.usage),
  ]);
}

function failuresCard(tasks) {
  const causes = [...Map.groupBy(tasks.filter((t) => t.status === "failed"), (task) => task.glimpse)];
  const link = (task) => h("a", { href: `#${task.place}` }, clip(task.name, 40));
  const draw = ([cause, failed]) =>
    h("p.notice.bad", cause, h("small", failed.slice(0, 8).map(link), failed.length > 8 && `and ${count(failed.length - 8)} more`));
  return causes.length && card("Failures", null, paged(causes, draw, 3));
}

function curvesCard(tasks) {
  const runs = tasks.filter((task) => task.curve);
  const curves = runs.slice(0, MAX_CURVES).map(({ curve, name }) => ({ ...curve, name, tone: toneOf(curve.label) }));
  const hint = [
    runs.length > MAX_CURVES && `the first ${MAX_CURVES} `,
    curves.some((curve) => known(curve.label)) && [badge("succeeded", "good"), " ", badge("failed", "bad")],
  ];
  return runs.length > 1 && card("Progress of all runs", hint, progressChart(curves, 1200));
}

function listView(tasks) {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search tasks", oninput: refresh });
  const tests = {
    ...Object.fromEntries(tasks.map(({ status }) => [status, (task) => task.status === status])),
    ...(tasks.some((task) => task.warned) && { "with warnings": (task) => task.warned }),
  };
  const filter = h("select", { "aria-label": "Show", onchange: refresh }, ["all", ...Object.keys(tests)].map((name) => h("option", name)));
  const rows = h(".rows");
  const draw = (task) =>
    h("a.task", { href: `#${task.place}` }, task === openTask() && { "aria-current": "true" },
      h("span.row", h("b.glimpse", task.name), statusBadge(task), known(task.reward) && fixed(task.reward)),
      task.glimpse && h("small.glimpse", task.glimpse));
  function refresh() {
    const words = search.value.toLowerCase();
    const found = tasks.filter(tests[filter.value] ?? Boolean)
      .filter((task) => `${task.name} ${task.glimpse}`.toLowerCase().includes(words));
    rows.replaceChildren(...(found.length ? paged(found, draw) : [h("p.hint", "No task matches.")]));
  }
  refresh();
  return h("nav.card", h(".controls", search, filter), rows);
}

function tasksView(tasks) {
  const detail = h("article.card");
  const view = h(tasks.length > 1 ? ".split" : "", tasks.length > 1 && listView(tasks), detail);
  function open() {
    const task = openTask();
    const body = guarded(taskView, data(`record-${task.place}`));
    detail.replaceChildren(h("h2", task.name, " ", statusBadge(task)), h("", body));
    view.querySelector("[aria-current]")?.removeAttribute("aria-current");
    view.querySelector(`.task[href="#${task.place}"]`)?.setAttribute("aria-current", "true");
  }
  addEventListener("hashchange", () => {
    open();
    const { top } = detail.getBoundingClientRect();
    if (top < 0 || top > innerHeight * 0.7) detail.scrollIntoView();
  });
  open();
  return view;
}

const { tasks, evaluations, settings } = index;
document.body.append(
  h("header", h("h1", "finegrade ", h("span", "report")), h("p.hint", clip(settings.join("; "), 400))),
  h("main",
    evaluations.map((place) => guarded(evaluationView, data(`record-${place}`))),
    !evaluations.length && tasks.length > 1 && runTiles(tasks),
    failuresCard(tasks.length > 1 ? tasks : []),
    curvesCard(tasks),
    tasks.length ? tasksView(tasks) : !evaluations.length && h("p", "There are no records."),
  ),
);
