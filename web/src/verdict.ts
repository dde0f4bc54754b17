// What the page opens on: how the job ended, its main figures, and the findings.
import type { Device, Run, Severity } from "./data";
import { type Child, h, set } from "./dom";
import { capital, count, milliseconds, percent, plural, seconds, size } from "./format";
import { mainDevice } from "./memory";
import { timeParts } from "./places";
import { track } from "./table";

const SIGNS = { moderate: "●", high: "▲", critical: "✕" };
const MOST_DEVICE_TILES = 8;

export function badge(severity: Severity): HTMLElement {
  const sign = set(h("span", SIGNS[severity]), { "aria-hidden": "true" });
  return h(`span.badge.${severity}`, sign, capital(severity));
}

export function tile(label: string, value: string, ...details: Child[]): HTMLElement {
  return h("div.tile", h("div.label", label), h("div.value", value), ...details);
}

export const runName = (run: Run): string => run.runs[0].name ?? "";
const on = (device: string) => (device === "total" ? "" : ` on ${device}`);

function headline(run: Run): string {
  const first = run.findings[0];
  if (first && first.severity !== "moderate") return first.title;
  const [name = "", device] = mainDevice(run) ?? [];
  const site = device?.at_peak?.[0];
  if (device) {
    const share = site ? site.resident_bytes / device.peak_bytes : 0;
    const holder = site && share >= 0.1 ? `, ${percent(share)} of it held by ${site.place}` : "";
    return `Peak ${size(device.peak_bytes)}${Object.keys(run.devices).length > 1 ? on(name) : ""}${holder}`;
  }
  const total = run.runs[0].steps_total_ms;
  if (run.counts.steps && total)
    return `${plural(run.counts.steps, "step")} in ${milliseconds(total)}`;
  if (run.gpu?.window_ms)
    return `The GPU was busy ${percent(run.gpu.busy_ms / run.gpu.window_ms)} of the time`;
  return first?.title ?? runName(run);
}

function ending(run: Run): string {
  const time = run.duration_s === undefined ? "" : seconds(run.duration_s);
  const who = run.pid ? `Process ${run.pid}` : "The job";
  const cause = run.cause ? ` ${run.cause}` : "";
  if (run.outcome?.text)
    return `${who} ${run.outcome.text}${run.pid ? "" : ` after ${time}`}.${cause}`;
  if (run.is_recorded && !time) return "Nothing in this input is intact.";
  if (run.is_recorded)
    return run.is_finished
      ? `Recorded for ${time}.`
      : `${who} was still running when the capture stops, at ${time}.${cause}`;
  const { rank } = run.runs[0];
  const files = run.counts.inputs ?? 1;
  return [
    run.inputs[0]?.format,
    files > 1 && plural(files, "file"),
    rank !== undefined && `rank ${rank}`,
    time,
  ]
    .filter(Boolean)
    .join(" · ");
}

function deviceTile([name, device]: [string, Device]): HTMLElement {
  const { peak_bytes, limit_bytes, limit_source, reserved_peak_bytes, utilization_percent } =
    device;
  const share = limit_bytes ? peak_bytes / limit_bytes : 0;
  const notes = [
    limit_bytes && `${percent(share)} of ${size(limit_bytes)} (${limit_source ?? "limit"})`,
    reserved_peak_bytes && `${size(reserved_peak_bytes)} reserved`,
    utilization_percent !== undefined && `${utilization_percent}% utilised`,
  ];
  return tile(
    `Peak${on(name)}`,
    size(peak_bytes),
    share > 0 && track([[share >= 0.9 ? "critical" : "accent", share]]),
    h("div.hint", notes.filter(Boolean).join(" · ")),
  );
}

function tiles(run: Run): Child[] {
  const { time, gpu, leaks, patterns, counts } = run;
  const [phase] = [...(run.runs[0].phases ?? [])].sort((a, b) => b.count - a.count);
  const cpu = time?.cpu_s;
  const shares = cpu
    ? timeParts(time)
        .slice(0, 3)
        .map(([kind, s]): [string, number] => [kind, s / cpu])
    : [];
  const died = run.processes?.filter(({ outcome }) =>
    ["signaled", "oom_killed"].includes(outcome.kind),
  );
  const leak = leaks?.[0];
  return [
    ...Object.entries(run.devices).slice(0, MOST_DEVICE_TILES).map(deviceTile),
    !!cpu &&
      tile(
        "CPU time",
        seconds(cpu),
        track(shares),
        h(
          "div.hint",
          shares
            .map(([kind, share]) => `${percent(share)} ${kind === "python" ? "Python" : kind}`)
            .join(" · "),
        ),
      ),
    !!gpu?.window_ms &&
      tile(
        "GPU busy",
        percent(gpu.busy_ms / gpu.window_ms),
        track([["accent", gpu.busy_ms / gpu.window_ms]]),
        h("div.hint", `${milliseconds(gpu.busy_ms)} of ${milliseconds(gpu.window_ms)}`),
      ),
    phase?.p50_ms !== undefined &&
      tile(
        `Median ${phase.phase ?? ""} step`,
        milliseconds(phase.p50_ms),
        h("div.hint", plural(phase.count, "step")),
      ),
    leak?.bytes_per_s !== undefined &&
      tile("Fastest leak", `${size(leak.bytes_per_s)}/s`, h("div.hint", leak.place)),
    !run.is_recorded &&
      !!patterns?.allocations &&
      patterns.median_bytes !== undefined &&
      tile(
        "Allocations",
        count(patterns.allocations),
        h("div.hint", `median ${size(patterns.median_bytes)}`),
      ),
    (counts.processes ?? 0) > 1 &&
      tile(
        "Processes",
        count(counts.processes ?? 0),
        h("div.hint", died?.length ? `${count(died.length)} killed` : "Shared pages count once"),
      ),
  ];
}

export function notes(texts: string[]): Child {
  return texts.length > 0 && h("ul.notes", ...texts.map((text) => h("li", capital(text))));
}

export function verdict(run: Run): HTMLElement {
  const damage = run.inputs.flatMap(({ path = "", damage }) =>
    damage.map(({ offset, what }) => `damage in ${path} at byte ${offset}: ${what}`),
  );
  const findings = run.findings.map(({ severity, title, evidence, advice }) =>
    h(
      `article.finding.${severity}`,
      h("h3", title, badge(severity)),
      h("p", evidence),
      h("p.advice", advice),
    ),
  );
  const isGrave = run.severity !== undefined && run.severity !== "moderate";
  return set(
    h(
      "div.verdict",
      h("p.eyebrow", h("code", run.command ?? runName(run))),
      h("h1", headline(run)),
      h(
        "p.ending",
        isGrave && run.severity && badge(run.severity),
        !isGrave && !findings.length && h("span.badge.healthy", "✓ No findings"),
        ending(run),
      ),
      h("div.tiles", ...tiles(run)),
      findings.length > 0 &&
        set(h("div.findings", ...findings), { role: "region", "aria-label": "Findings" }),
      notes([...run.notices, ...damage.slice(0, 10)]),
    ),
    { id: "verdict" },
  );
}
