import { Download, SearchX } from "lucide";
import { useState } from "preact/hooks";
import { Icon } from "../../shared/controls.js";
import { counted } from "../../shared/format.js";
import { Empty } from "../../shared/states.js";
import { TextField } from "../kit/forms.js";
import { Await, Card, Page } from "../kit/page.js";
import { type Description, operationsOf, useDescription } from "./openapi.js";
import { Disclosure, OperationDetails } from "./operation.js";

/** A route is under the first topic that matches its path. */
const topics: [title: string, paths: RegExp][] = [
  ["Messages and threads", /^\/v1\/(messages|threads|search|channels\/\{id\}\/(messages|threads|pins|events))/],
  ["Channels and members", /^\/v1\/(public-)?channels/],
  ["People and devices", /^\/v1\/(users|profiles|blocks|reports|devices|push)/],
  ["Compliance", /\/(holds|exports|erasures|audit)/],
  ["Files", /^(\/v1)?\/(files|uploads)/],
  ["Retention and storage", /^\/v1\/admin\/(retention|tiering)/],
  ["Imports", /^\/v1\/admin\/imports/],
  ["Webhooks", /^\/v1\/admin\/(webhooks|send-hook)/],
  ["Administration", /^\/v1\/admin\//],
  ["The server", /^/],
];

export function ReferenceScreen() {
  const description = useDescription();
  const [query, setQuery] = useState("");
  return (
    <Page
      title="API reference"
      about={description.value?.info.description}
      actions={
        <a class="button" href="/openapi.json" download>
          <Icon of={Download} size={16} /> OpenAPI file
        </a>
      }
    >
      <div class="lookup">
        <TextField label="Find a route" type="search" value={query} onChange={setQuery} />
      </div>
      <Await of={description}>{(api) => <Routes api={api} query={query} />}</Await>
    </Page>
  );
}

function Routes({ api, query }: { api: Description; query: string }) {
  const words = query.toLowerCase().split(/\s+/);
  const found = operationsOf(api).filter(({ method, path, summary, operationId }) =>
    words.every((word) => `${method} ${path} ${summary} ${operationId}`.toLowerCase().includes(word)),
  );
  return (
    <>
      <p class="unseen" role="status">
        {counted(found.length, "route")}
      </p>
      {topics.map((topic) => {
        const operations = found.filter(({ path }) => topics.find(([, paths]) => paths.test(path)) === topic);
        if (!operations.length) return null;
        return (
          <Card key={topic[0]} title={topic[0]}>
            <div>
              {operations.map((operation) => (
                <Disclosure
                  key={operation.operationId}
                  class="operation"
                  summary={
                    <>
                      <span class={`method ${operation.method.toLowerCase()}`}>{operation.method}</span>
                      <span class="path">{operation.path}</span>
                      <span class="soft">{operation.summary}</span>
                    </>
                  }
                >
                  {() => <OperationDetails api={api} operation={operation} />}
                </Disclosure>
              ))}
            </div>
          </Card>
        );
      })}
      {!found.length && (
        <Card>
          <Empty icon={SearchX} title="No route matches">
            <p class="soft">Try fewer words, or a part of a path.</p>
          </Empty>
        </Card>
      )}
    </>
  );
}
