import { useState } from "preact/hooks";
import { formatFigure, type Sample } from "./samples.js";

interface ChartProps {
  title: string;
  about: string;
  unit?: string;
  samples: Sample[];
  measure: Exclude<keyof Sample, "at">;
}

const minSpanMs = 30_000;

/** The least of 1, 2, 5, 10, 20 and so on that is no less than a value. */
function ceilingOf(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

const ago = (ms: number) => (ms < 120_000 ? `${Math.round(ms / 1000)} s ago` : `${Math.round(ms / 60_000)} min ago`);

/** One measure over time. Pointing at it reads off an earlier value. */
export function Chart({ title, about, unit = "", samples, measure }: ChartProps) {
  const [pointedAt, point] = useState<number>();
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.max(end - (samples[0]?.at ?? 0), minSpanMs);
  const known = samples.flatMap(({ at, [measure]: value }) => (value === undefined ? [] : { at, value }));
  const highest = Math.max(0, ...known.map(({ value }) => value));
  const top = ceilingOf(highest);
  const points = known.map(({ at, value }) => ({
    at,
    value,
    x: 100 - ((end - at) * 100) / span,
    y: 100 - (value * 100) / top,
  }));
  const distance = ({ x }: { x: number }) => Math.abs(x - (pointedAt ?? 100));
  const shown = points.toSorted((a, b) => distance(a) - distance(b))[0];
  const line = points.map(({ x, y }) => `${x},${y}`).join(" ");

  return (
    <section class="card chart">
      <div>
        <div class="row">
          <h2 class="grow">{title}</h2>
          {shown && shown.at < end && <span class="soft small">{ago(end - shown.at)}</span>}
        </div>
        <p class="reading">
          <strong>{shown ? formatFigure(shown.value) : "–"}</strong> <span class="soft small">{shown && unit}</span>
        </p>
      </div>
      <div class="plot">
        <span aria-hidden="true">{top.toLocaleString()}</span>
        <svg
          role="img"
          aria-label={`${title} since ${ago(span)}: at most ${formatFigure(highest)} ${unit}`}
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          onPointerMove={({ clientX, currentTarget }) => {
            const { left, width } = currentTarget.getBoundingClientRect();
            point(((clientX - left) * 100) / width);
          }}
          onPointerLeave={() => point(undefined)}
        >
          <path class="grid" d="M0 0H100M0 50H100M0 100H100" />
          {shown && (
            <>
              <polygon points={`${points[0]?.x},100 ${line} ${points.at(-1)?.x},100`} />
              <polyline points={line} />
              <path class="dot" d={`M${shown.x} ${shown.y}h0`} />
            </>
          )}
        </svg>
        <span aria-hidden="true">{ago(span)}</span>
      </div>
      <p class="soft small">{about}</p>
    </section>
  );
}
