// The section on a job's ranks: a heat map of rank by time, and tables that compare them.
import type { Excess, Heat, Host, Job, Rank, Run, Straggler } from "./data";
import { type Section, type Tab, chooser, colour, fill, h, set, tabbed, whenSized } from "./dom";
import { count, milliseconds, percent, seconds, size } from "./format";
import { placeColumn } from "./places";
import { type Column, bar, figure, name, tableOf, text } from "./table";

const FULL = 1000;
const TALLEST_ROW = 24;
const USUAL_HEIGHT = 384;
const LABEL_HEIGHT = 18;

const nanoseconds = (time: number) => seconds(time / 1e9);
const KINDS = {
  cpu: { title: "Memory", format: size },
  gpu: { title: "GPU memory", format: size },
  step: { title: "Step time", format: nanoseconds },
  collective: { title: "In collectives", format: nanoseconds },
};

function paint(canvas: HTMLCanvasElement, rows: number[][]): void {
  const context = canvas.getContext("2d");
  if (!context) return;
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.fillStyle = colour("accent");
  rows.forEach((row, y) => {
    row.forEach((cell, x) => {
      context.globalAlpha = cell && 0.06 + (0.94 * cell) / FULL;
      context.fillRect(x, y, 1, 1);
    });
  });
}

// No rank gets less than a pixel, so that one among thousands still shows.
function heatMap(heat: Heat, { kind, highest, rows }: Heat["maps"][number]): HTMLElement {
  const { title, format } = KINDS[kind];
  const columns = rows[0]?.length ?? 1;
  const rowHeight = Math.max(1, Math.min(TALLEST_ROW, Math.floor(USUAL_HEIGHT / rows.length)));
  const canvas = set(document.createElement("canvas"), {
    width: columns,
    height: rows.length,
    style: `height: ${rowHeight * rows.length}px`,
    role: "img",
    "aria-label": `${title} of each rank over time`,
  });
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(LABEL_HEIGHT / rowHeight)));
  const labels = heat.names.flatMap((label, y) =>
    y % stride ? [] : set(h("span.hint", label), { style: `top: ${(y + 0.5) * rowHeight}px` }),
  );
  const scale = ["0", h("i.heat-scale"), format(highest)];
  const reading = set(h("span.hint", ...scale), { role: "status" });
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const x = Math.min(Math.floor((offsetX / canvas.clientWidth) * columns), columns - 1);
    const y = Math.min(Math.floor(offsetY / rowHeight), rows.length - 1);
    const cell = rows[y]?.[x];
    const value = cell ? `~${format((cell / FULL) * highest)}` : "nothing";
    fill(
      reading,
      `${heat.names[y] ?? ""} at ${seconds((x / columns) * heat.duration_s)}: ${value}`,
    );
  });
  canvas.addEventListener("pointerleave", () => fill(reading, ...scale));
  whenSized(canvas, () => {
    paint(canvas, rows);
  });
  const foot = [h("span.hint", "0 s"), reading, h("span.hint", seconds(heat.duration_s))];
  return h("div.heat", h("div.heat-names", ...labels), canvas, h("div.heat-foot", ...foot));
}

function heatMaps(heat: Heat): HTMLElement {
  const body = h("div");
  const titles = heat.maps.map(({ kind }) => KINDS[kind].title);
  const choice = chooser("Heat map", titles, (index) => {
    const map = heat.maps[index];
    fill(body, map && heatMap(heat, map));
  });
  const title = titles.length > 1 ? "By rank and time" : `${titles[0] ?? ""} by rank and time`;
  return h("div", h("div.subhead", h("h3", title), choice), body);
}

function remarks(job: Job, rank: Rank): string | undefined {
  const { outcome, leak } = rank;
  const all = [
    rank.name === job.first_death?.name &&
      (job.first_death.was_stopped ? "stopped first" : "failed first"),
    outcome?.exit_code !== 0 && outcome?.text,
    leak && `leaks at ${leak.place}`,
    rank.name === job.lagging?.name && "lags",
  ];
  return all.filter(Boolean).join(", ") || undefined;
}

const rankColumns = (job: Job): Column<Rank>[] => [
  name("Rank", (row) => row.name),
  text("Host", (row) => row.host),
  text("Remarks", (row) => remarks(job, row)),
  bar("Peak", (row) => row.peak_bytes, size),
  bar("GPU peak", (row) => row.gpu_peak_bytes, size),
  figure("Median step", (row) => row.step_ms, milliseconds),
  bar("In collectives", (row) => row.collective_ms, milliseconds),
  figure("Late steps", (row) => row.straggler_steps, count),
];

const hostColumns: Column<Host>[] = [
  name("Host", (row) => row.name),
  figure("Ranks", (row) => row.ranks.length || undefined, count),
  bar("Peak", (row) => row.peak_bytes, size),
  figure("At", (row) => row.peak_at_s, seconds),
  figure("Limit", (row) => row.limit_bytes, size),
  figure("Used", (row) => row.limit_bytes && (row.peak_bytes ?? 0) / row.limit_bytes, percent),
];

const stragglerColumns: Column<Straggler>[] = [
  name("Step", (row) => row.step ?? "step"),
  figure("Number", (row) => row.number, String),
  figure("Median", (row) => row.median_ms, milliseconds),
  figure("In collectives", (row) => row.collective_ms, milliseconds),
  text("Straggler", (row) => row.name ?? "none"),
  bar("By", (row) => row.lag_ms, milliseconds),
  text("Because it", (row) => row.name && row.basis.replace("_", " ")),
];

function excessTab(run: Run, job: Job, side: "cpu" | "gpu"): Tab {
  const worst = job.worst[side];
  const columns: Column<Excess>[] = [
    placeColumn(run),
    figure(`Held by ${worst?.name ?? ""}`, (row) => row.bytes, size),
    figure("Median of the others", (row) => row.median_bytes, size),
    bar("Excess", (row) => row.bytes - row.median_bytes, size),
  ];
  return [side === "gpu" ? "Fullest GPU" : "Fullest rank", tableOf(worst?.lines, columns)];
}

export function rankSection(run: Run): Section | undefined {
  const { jobs, heat } = run;
  if (!jobs || !heat) return undefined;
  const [job] = jobs;
  return tabbed(
    "Ranks",
    [
      ["Each rank", tableOf(job.ranks, rankColumns(job), heat.rank_count)],
      ["Hosts", tableOf(job.hosts, hostColumns)],
      excessTab(run, job, "cpu"),
      excessTab(run, job, "gpu"),
      ["Stragglers", tableOf(job.stragglers, stragglerColumns)],
    ],
    heat.maps.length > 0 && heatMaps(heat),
  );
}
