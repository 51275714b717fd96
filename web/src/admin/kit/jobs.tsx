import type { Schemas } from "@dunlin-im/client";
import { explain } from "../../shared/format.js";
import type { Loaded } from "../../shared/hooks.js";
import { useRefresh } from "../api.js";
import { Badge, type Tone } from "./page.js";
import { spoken } from "./text.js";

type Job = Pick<Schemas["TieringRun"], "state" | "progress" | "error">;

export const isActive = ({ state }: Job) => state === "queued" || state === "running";

/** Keeps a list of jobs fresh: closely while one is active, and otherwise for what others start. */
export function useJobRefresh(list: Loaded<unknown>, jobs: Job[] = []): void {
  useRefresh(list, jobs.some(isActive) ? 1000 : 15_000);
}

const tones: Record<Job["state"], Tone> = {
  queued: "busy",
  running: "busy",
  deferred: "warning",
  done: "good",
  failed: "danger",
  cancelled: "plain",
};

export function JobState({ job }: { job: Job }) {
  const { stage = "", done, total } = job.progress;
  return (
    <div class="job" aria-live="polite">
      <Badge tone={tones[job.state]}>{spoken(job.state)}</Badge>
      {job.state === "running" && (
        <div aria-live="off">
          <progress aria-label="Progress" {...(total > 0 && { max: total, value: done })} />
          <span class="aside">
            {spoken(stage)} {done.toLocaleString()}
            {total > 0 && ` of ${total.toLocaleString()}`}
          </span>
        </div>
      )}
      {job.error && <span class="aside">{explain(job.error.detail)}</span>}
    </div>
  );
}
