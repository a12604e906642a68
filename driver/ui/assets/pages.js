// Each page names the data that it needs, as paths under api/, and draws it.
import {
  badge, byteMeasures, bytes, column, count, dollars, duration, figures, h, href, link, memory, meter, metricFigures,
  numbers, pager, problem, section, stageBadges, stageColor, stageHref, table, title, took, when,
} from "./parts.js";
import {graph} from "./graph.js";
import {timeline} from "./timeline.js";

// page gives the page for a route: {path, query, post}.
export function page(route) {
  const [app, kind, id] = route.path;
  if (!app) return {needs: ["apps", "workers"], draw: home};
  const base = `apps/${encodeURIComponent(app)}`, query = "?" + new URLSearchParams(route.query);
  const item = `${base}/${kind}/${encodeURIComponent(id)}`;
  const [draw, ...needs] =
    kind === "jobs" ? [jobPage, base, item, `${item}/timeline`] :
    kind === "stages" ? [stagePage, base, item + query] :
    kind === "logs" ? [logPage, base, `${base}/logs${query}`] : [appPage, base + query];
  return {
    needs,
    draw(overview, ...data) {
      const {crumbs = [], content} = draw(route, app, overview, ...data);
      const settled = overview.summary.state !== "running";
      return {crumbs: [link([app], overview.summary.app.name || app), ...crumbs], content, settled};
    },
  };
}

const costOf = summary => dollars(summary.totals.usage.dollars) + (summary.app.emulated ? " (emulated)" : "");
const byteColumns = (rows, metrics) => byteMeasures
  .filter(([key]) => rows.some(row => metrics(row)?.[key]))
  .map(([key, text]) => numbers(text, row => bytes(metrics(row)?.[key])));
const totalFigures = t => [
  ["Stages", t.stages && count(t.stages)], ["Tasks", count(t.tasks)], ["Failed attempts", t.failedTasks && count(t.failedTasks)],
  ...metricFigures(t.metrics),
];

function home({master, stack, apps}, workers) {
  const list = (rows, empty) => table(rows, empty,
    column("Application", s => link([s.app.id], s.app.name || s.app.id)),
    column("ID", s => h("span.mono.dim", s.app.id)),
    column("State", s => badge(s.state)),
    column("Started", s => when(s.started)),
    numbers("Duration", s => duration((s.state === "running" ? Date.now() : Date.parse(s.updated)) - Date.parse(s.started))),
    numbers("Jobs", s => count(s.totals.jobs) + (s.totals.failedJobs ? ` (${count(s.totals.failedJobs)} failed)` : "")),
    numbers("Tasks", s => count(s.totals.tasks)),
    numbers("Read", s => bytes(s.totals.metrics.input)),
    stack && numbers("Estimated cost", s => s.totals.usage && costOf(s)));
  return {crumbs: [link([], master)], content: [
    section("Running applications", "", list(apps.filter(s => s.state === "running"), "Nothing is running.")),
    stack && section("Workers", "", table(workers, "There are none. Functions start when a job needs them.",
      column("Worker", w => h("span.mono", w.id)),
      column("Host", w => w.host),
      column("Platform", w => w.platform),
      column("Application", w => w.app && link([w.app], w.app)),
      numbers("Cores", w => w.cores),
      numbers("Memory", w => memory(w.memory)),
      numbers("Last heard", w => when(w.heartbeat)))),
    section("Past applications", "", list(apps.filter(s => s.state !== "running"), "None yet. Run one with mayfly submit.")),
  ]};
}

function appPage(route, app, {summary, now, prices, warnings, jobs, executors}) {
  const {totals} = summary, {usage} = totals;
  const kill = () => confirm("Kill this application and all its jobs?") && route.post(`apps/${encodeURIComponent(app)}/kill`);
  return {content: [
    title(summary.app.name || app, badge(summary.state),
      h("span.dim", `${app} on ${summary.app.master}, started ${when(summary.started)}`),
      link([app, "logs"], "Logs"),
      summary.state === "running" && !summary.app.master.startsWith("local") && h("button.danger", {onclick: kill}, "Kill")),
    problem(summary.failure),
    figures(["Duration", duration(now)], ["Jobs", count(totals.jobs)], ...totalFigures(totals), ["Estimated cost", usage && costOf(summary)]),
    warnings.length > 0 && h("section.warning", warnings.map(w => h("p", h("span.dim", `After ${duration(w.at)}: `), w.message))),
    section("Jobs", "", table(jobs.rows, "No job has started.",
      column("Job", j => link([app, "jobs", j.id], `${j.id} · ${j.name}`)),
      column("State", j => badge(j.state)),
      jobs.rows.some(j => j.pool) && column("Pool", j => j.pool),
      numbers("Started after", j => duration(j.start)),
      numbers("Duration", took),
      numbers("Stages", j => count(j.totals.stages)),
      numbers("Tasks", j => count(j.totals.tasks)),
      byteColumns(jobs.rows, j => j.totals.metrics)), pager(jobs, "jobs", route)),
    usage && section("Cost", `an estimate at ${prices}${summary.app.emulated ? "; this stack is emulated, so nothing is billed" : ""}`,
      table([usage], "",
        column("Total", u => dollars(u.dollars)),
        numbers("Lambda GB-seconds", u => u.gbSeconds.toFixed(1)),
        Object.entries({
          invocations: "Invocations", s3Reads: "S3 reads", s3Writes: "S3 writes and lists", sqs: "SQS requests",
          dynamoReads: "DynamoDB reads", dynamoWrites: "DynamoDB writes",
        }).map(([key, label]) => numbers(label, u => count(u.requests[key]))))),
    section("Executors", "", table(executors.rows, "None has started.",
      column("Executor", x => h("span.mono", x.id)),
      column("State", x => badge(x.state === "succeeded" ? "ended" : x.state)),
      numbers("Cores", x => x.cores),
      numbers("Memory", x => memory(x.memory)),
      numbers("Started after", x => duration(x.start)),
      numbers("Lifetime", took),
      numbers("Tasks", x => count(x.tasks)),
      column("Busy", x => meter(x.busy, (x.end - x.start) * x.cores)),
      executors.rows.some(x => x.message) && column("Failure", x => h("span", {title: x.message ?? ""}, x.message))),
    pager(executors, "executors", route)),
  ]};
}

// withoutStack leaves out of a message the stack that the list of failures shows below it.
const withoutStack = (message = "", failures) =>
  failures.reduce((text, {first}) => first.stack ? text.replace(`\n${first.stack.trimEnd()}`, "") : text, message);

function failureList(app, failures) {
  return failures.length > 0 && section("Failed tasks", "", failures.map(({first, message, count: times}) => h("div.failure",
    h("p", link([app, "stages", first.stage], `Stage ${first.stage}`), `, task ${first.partition}.${first.attempt ?? 0}`,
      first.executor && ` on executor ${first.executor}`, times > 1 && `, and ${count(times - 1)} more like it`, " · ",
      link([app, "logs"], "Logs", {stage: first.stage, task: first.partition})),
    h("pre.message", message),
    first.stack && h("pre.stack", first.stack))));
}

function jobPage(route, app, overview, job, line) {
  const counters = Object.entries(job.counters ?? {});
  const omitted = job.omitted ? `the first ${count(job.omitted)} stages are left out` : "";
  const quantile = (stage, i) => stage.done ? duration(stage.spread.duration[i]) : "–";
  return {crumbs: [link(route.path, `Job ${job.id}`)], content: [
    title(job.name || `Job ${job.id}`, badge(job.state), link([app, "logs"], "Logs")),
    problem(withoutStack(job.message, job.failures)),
    figures(["Duration", took(job)], ["Planning", job.planning && duration(job.planning)], ...totalFigures(job.totals)),
    failureList(app, job.failures),
    job.stages.length > 0 && section("Stage graph", omitted, graph(app, job.stages)),
    section("Timeline", "drag to zoom; red tasks failed, and grey ones were superseded" + (line.omitted ? `; the ${count(line.omitted)} shortest are left out` : ""),
      timeline(app, job, line)),
    section("Stages", omitted, table(job.stages, "No stage has run.",
      column("Stage", s => [h("span.swatch", {style: {background: stageColor(s.id)}}), h("a", {href: stageHref(app, s)}, `${s.id} · ${s.name}`)]),
      column("State", s => stageBadges(s).reverse()),
      column("Tasks", s => [meter(s.done, s.partitions), `${count(s.done)} of ${count(s.partitions)}`]),
      job.stages.some(s => s.failed) && numbers("Failed attempts", s => s.failed ? count(s.failed) : "–"),
      numbers("Duration", took),
      numbers("Median task", s => quantile(s, 2)),
      numbers("Slowest", s => quantile(s, 4)),
      byteColumns(job.stages, s => s.metrics))),
    counters.length > 0 && section("Counters", "", table(counters, "", column("Counter", ([name]) => name), numbers("Total", ([, n]) => count(n)))),
  ]};
}

function stagePage(route, app, overview, {stage, failures, tasks}) {
  const measures = [["duration", "Duration", duration], ["records", "Records out", count], ...byteMeasures.map(m => [...m, bytes])]
    .filter(([key]) => stage.spread[key]?.[4] > 0);
  const sorter = (by, text) => link(route.path, text + (by === (route.query.by ?? "") ? " ▾" : ""), {by});
  return {crumbs: [link([app, "jobs", stage.job], `Job ${stage.job}`), link(route.path, `Stage ${stage.id}`)], content: [
    title(`Stage ${stage.id} · ${stage.name}`, stageBadges(stage), link([app, "logs"], "Logs", stage.batch ? {} : {stage: stage.id})),
    problem(withoutStack(stage.message, failures)),
    figures(["Duration", took(stage)], ["Tasks", `${count(stage.done)} of ${count(stage.partitions)}`], ["Running", stage.running && count(stage.running)],
      ["Failed attempts", stage.failed && count(stage.failed)], ["Retries of the stage", stage.attempt], ...metricFigures(stage.metrics)),
    failureList(app, failures),
    stage.operators && section("Operators", "", h("pre", stage.operators.join("\n"))),
    section("Skew", "over the tasks that succeeded", table(measures, "None has yet.",
      column("Measure", ([, label]) => label),
      ["Least", "25%", "Median", "75%", "Most"].map((label, i) => numbers(label, ([key, , format]) => format(stage.spread[key][i]))),
      numbers("Most ÷ median", ([key]) => stage.spread[key][2] ? `${(stage.spread[key][4] / stage.spread[key][2]).toFixed(1)}×` : "–"))),
    section("Tasks", "", table(tasks.rows, "None has started.",
      stage.batch && column("Batch", t => t.stage),
      column(sorter("", "Task"), t => `${t.partition}.${t.attempt ?? 0}`),
      column("State", t => [badge(t.state), t.speculative && badge("speculative")]),
      column("Executor", t => h("span.mono", t.executor)),
      numbers(sorter("duration", "Duration"), t => [stage.done > 0 && meter(t.end - t.start, stage.spread.duration[4]), h("span.cell", took(t))]),
      numbers(sorter("records", "Records out"), t => count(t.records)),
      byteMeasures.filter(([key]) => stage.metrics[key]).map(([key, text]) => numbers(sorter(key, text), t => bytes(t.metrics?.[key]))),
      numbers("", t => link([app, "logs"], "Logs", {stage: t.stage, task: t.partition}))), pager(tasks, "tasks", route)),
  ]};
}

function logPage({path, query}, app, overview, {lines, total, dropped}) {
  const field = (name, label) => h("label", label, h("input", {
    type: "number", min: 0, placeholder: "any", value: query[name] ?? "",
    onchange: event => { location.hash = href(path, {...query, [name]: event.target.value}); },
  }));
  const note = total > lines.length || dropped ? `the last ${count(lines.length)} of ${count(total + dropped)} lines; mayfly logs prints all` : "";
  return {crumbs: [link(path, "Logs")], content: [
    title("Logs", "", h("div.filter", field("stage", "Stage"), field("task", "Task"))),
    section("What tasks logged and printed", note, lines.length
      ? h("div.log.mono", lines.map(l => [h("span.dim", when(l.time).slice(11)), h("span.dim", l.source), h("pre", l.text)]))
      : h("p.dim", "Nothing so far.")),
  ]};
}
