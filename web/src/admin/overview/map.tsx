import type { Schemas } from "@dunlin-im/client";
import { Archive, Cpu, Globe, type IconNode, RadioTower } from "lucide";
import { Icon } from "../../shared/controls.js";
import { counted } from "../../shared/format.js";
import { Badge, type Tone } from "../kit/page.js";
import { spoken } from "../kit/text.js";
import { formatFigure, type Reading, type Shard, trafficOf } from "./samples.js";

type Node = Schemas["NodeStatus"];

interface Readings {
  before?: Reading;
  now: Reading;
}

const lanes: { role: Node["role"]; title: string; icon: IconNode }[] = [
  { role: "edge", title: "Edges", icon: RadioTower },
  { role: "core", title: "Cores", icon: Cpu },
  { role: "tiering", title: "Tiering", icon: Archive },
];

const tones: Record<Node["state"], Tone> = {
  serving: "good",
  starting: "busy",
  draining: "warning",
  unreachable: "danger",
};

/** History is written in batches, so some lag is by design. */
const behindMs = 5000;

export function DeploymentMap(readings: Readings) {
  const regions = [...new Set(readings.now.status.nodes.map((node) => node.region))].sort();
  return (
    <>
      {regions.map((region) => (
        <Region key={region} region={region} {...readings} />
      ))}
    </>
  );
}

function Region({ region, ...readings }: Readings & { region?: string }) {
  const { status } = readings.now;
  const nodes = status.nodes.filter((node) => node.region === region).sort((a, b) => a.name.localeCompare(b.name));
  const shards = status.shards.filter((shard) => shard.region === region);
  const embedded = nodes.some((node) => node.role === "embedded");
  const [tone, health] = healthOf(nodes, shards);
  return (
    <section class="card">
      <div class="actions">
        <Icon of={Globe} />
        <h2>{region ? `Region ${region}` : "No region"}</h2>
        <span class="soft small grow">{embedded ? "One process" : counted(nodes.length, "node")}</span>
        <Badge tone={tone}>{health}</Badge>
      </div>
      <div class="lanes">
        {lanes.map(({ role, title, icon }) => {
          const here = nodes.filter((node) => node.role === role || node.role === "embedded");
          return (
            <div key={role} class="lane">
              <h3>
                <Icon of={icon} size={14} /> {title}
              </h3>
              {here.map((node) => (
                <div key={node.name} class="node">
                  <div class="row">
                    <strong class="grow">{node.name}</strong>
                    <Badge tone={tones[node.state]}>{spoken(node.state)}</Badge>
                  </div>
                  {role === "edge" && <p class="soft small">{counted(node.sessions, "session")}</p>}
                  {role === "core" && <CoreLoad name={node.name} {...readings} />}
                  {role === "tiering" && <p class="soft small">Moves old messages, and runs exports</p>}
                  {node.address && <p class="soft small">{node.address}</p>}
                </div>
              ))}
              {!here.length && <p class="soft small">None in this region</p>}
            </div>
          );
        })}
      </div>
    </section>
  );
}

function healthOf(nodes: Node[], shards: Shard[]): [Tone, string] {
  const unowned = shards.filter((shard) => !shard.owner).length;
  const behind = shards.filter((shard) => shard.lag_ms > behindMs).length;
  const idle = nodes.filter((node) => node.state !== "serving").length;
  if (!shards.length && nodes.some((node) => node.role === "core")) return ["danger", "No core answers"];
  if (unowned) return ["danger", `${counted(unowned, "shard")} without an owner`];
  if (idle) return ["warning", `${counted(idle, "node")} not serving`];
  return behind ? ["warning", `${counted(behind, "shard")} behind`] : ["good", "Healthy"];
}

/** A square for each of a core's shards, which lights up when it has committed. */
function CoreLoad({ name, before, now }: Readings & { name: string }) {
  const ownedIn = (reading?: Reading) => reading?.status.shards.filter((shard) => shard.owner === name) ?? [];
  const shards = ownedIn(now);
  const earlier = new Map(ownedIn(before).map(({ shard, messages }) => [shard, messages]));
  const { perSecond = 0, latencyMs } = trafficOf(before, now, name);
  return (
    <>
      <p class="soft small">
        {counted(shards.length, "shard")} · {formatFigure(perSecond)} messages/s
        {latencyMs !== undefined && ` · ${formatFigure(latencyMs)} ms`}
      </p>
      <div class="shards" aria-hidden="true">
        {shards.map(({ shard, messages, lag_ms }) => (
          <span
            key={shard}
            class={lag_ms > behindMs ? "behind" : messages > (earlier.get(shard) ?? messages) ? "active" : ""}
            title={`Shard ${shard}: ${counted(messages, "message")}, ${lag_ms} ms of lag`}
          />
        ))}
      </div>
    </>
  );
}
