import { Pause, Play, ServerOff } from "lucide";
import { useRef, useState } from "preact/hooks";
import { Button } from "../../shared/controls.js";
import { hashOf, useLoad } from "../../shared/hooks.js";
import { Empty } from "../../shared/states.js";
import { useApi, useRefresh } from "../api.js";
import { Await, Card, Note, Page } from "../kit/page.js";
import { Chart } from "./chart.js";
import { DeploymentMap } from "./map.js";
import { type Reading, type Sample, sampleOf } from "./samples.js";

const intervalMs = 2000;
const keptMs = 10 * 60_000;

export function OverviewScreen() {
  if (useApi().claims.ws === "default") return <Deployment />;
  return (
    <Page title="Overview">
      <Card>
        <Empty icon={ServerOff} title="The servers are the operator’s to see">
          <p class="soft">
            Other workspaces may share them, so their map and charts are shown only to admins of the workspace{" "}
            <code>default</code>.
          </p>
          <p>
            For your own workspace, see <a href={hashOf("sessions")}>who is connected</a> and{" "}
            <a href={hashOf("storage")}>what it stores</a>.
          </p>
        </Empty>
      </Card>
    </Page>
  );
}

function Deployment() {
  const api = useApi();
  const [paused, setPaused] = useState(false);
  const latest = useRef<{ before?: Reading; now: Reading; samples: Sample[] }>(undefined);
  const live = useLoad(async (signal) => {
    const status = await api.call("GET /v1/admin/status", { query: { background: true }, signal });
    const now = { status, at: performance.now() };
    const { now: before, samples = [] } = latest.current ?? {};
    const kept = samples.filter(({ at }) => now.at - at < keptMs);
    latest.current = { before, now, samples: [...kept, sampleOf(before, now)] };
    return latest.current;
  }, []);
  useRefresh(live, paused ? undefined : intervalMs);

  return (
    <Page
      title="Overview"
      about="The whole deployment, live. The charts start when you open this page."
      actions={
        <Button icon={paused ? Play : Pause} onClick={() => setPaused(!paused)}>
          {paused ? "Resume" : "Pause"}
        </Button>
      }
    >
      <Await of={live}>
        {({ samples, ...readings }) => (
          <>
            {live.error && <Note warns>These are the last figures that came, and may be out of date.</Note>}
            <div class="charts">
              <Chart title="Sessions" about="Devices connected" samples={samples} measure="sessions" />
              <Chart title="Messages" unit="a second" about="Sent and stored" samples={samples} measure="perSecond" />
              <Chart title="Latency" unit="ms" about="Mean time to commit" samples={samples} measure="latencyMs" />
              <Chart title="Lag" unit="ms" about="Of history, at its worst" samples={samples} measure="lagMs" />
            </div>
            <DeploymentMap {...readings} />
          </>
        )}
      </Await>
    </Page>
  );
}
