import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Copyable } from "../kit/text.js";
import {
  type Content,
  type Description,
  elementOf,
  type Operation,
  parametersOf,
  resolve,
  type Schema,
  typeOf,
} from "./openapi.js";

/** Draws its content only while open: schemas are many, and some contain themselves. */
export function Disclosure(props: { class: string; summary: ComponentChildren; children: () => ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <details class={props.class} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {open && props.children()}
    </details>
  );
}

export function OperationDetails({ api, operation }: { api: Description; operation: Operation }) {
  const parameters = parametersOf(api, operation);
  return (
    <div class="stack">
      <p>
        {operation.description} {operation.security ? "It takes a bearer token." : "It needs no token."}
      </p>
      <Copyable label="the example" text={exampleOf(api, operation)} />
      {parameters.length > 0 && (
        <div>
          <h3>Parameters</h3>
          <ul class="bare-list schema">
            {parameters.map(({ name, in: place, schema, description, required }) => (
              <Property key={name} {...{ api, name, required, place }} schema={{ ...schema, description }} />
            ))}
          </ul>
        </div>
      )}
      <Bodies api={api} title="Request" content={operation.requestBody?.content} />
      {Object.entries(operation.responses).map(([status, { description, content }]) =>
        status === "default" ? (
          <Disclosure key={status} class="nested" summary="If it is refused">
            {() => <Bodies api={api} title="Error" content={content} />}
          </Disclosure>
        ) : (
          <Bodies key={status} api={api} title={`${status} ${description}`} content={content ?? { "no body": {} }} />
        ),
      )}
    </div>
  );
}

function Bodies({ api, title, content = {} }: { api: Description; title: string; content?: Content }) {
  return (
    <>
      {Object.entries(content).map(([mediaType, { schema = {} }]) => (
        <div key={mediaType}>
          <h3>
            {title} <span class="soft small">{mediaType}</span>
          </h3>
          <Properties api={api} schema={resolve(api, schema)} />
        </div>
      ))}
    </>
  );
}

function Properties({ api, schema: { properties, required } }: { api: Description; schema: Schema }) {
  if (!properties) return null;
  const needs = (name: string) => required?.includes(name) ?? false;
  return (
    <ul class="bare-list schema">
      {Object.entries(properties)
        .sort(([a], [b]) => Number(needs(b)) - Number(needs(a)))
        .map(([name, schema]) => (
          <Property key={name} api={api} name={name} schema={schema} required={needs(name)} />
        ))}
    </ul>
  );
}

interface PropertyProps {
  api: Description;
  name: string;
  schema: Schema;
  required?: boolean;
  place?: string;
}

function Property({ api, name, schema, required, place }: PropertyProps) {
  const element = elementOf(schema) ?? schema;
  const inner = resolve(api, element);
  return (
    <li>
      <p>
        <code>{name}</code>{" "}
        <span class="soft small">
          {[typeOf(schema), place && `in ${place}`, required && "required"].filter(Boolean).join(" · ")}
        </span>
      </p>
      <div>
        <p>{schema.description}</p>
        {inner.enum && <p class="soft small">One of: {inner.enum.join(", ")}</p>}
        {inner.properties && (
          <Disclosure class="nested" summary={`Fields of ${typeOf(element)}`}>
            {() => <Properties api={api} schema={inner} />}
          </Disclosure>
        )}
      </div>
    </li>
  );
}

/** A value with only the required fields. */
function placeholderOf(api: Description, reference: Schema): unknown {
  const { enum: values, type, properties = {}, required = [] } = resolve(api, reference);
  const simple: Record<string, unknown> = { string: "...", integer: 0, number: 0, boolean: false, array: [] };
  const fields = () => required.map((name) => [name, placeholderOf(api, properties[name] ?? {})]);
  return values?.[0] ?? simple[String(type)] ?? Object.fromEntries(fields());
}

function exampleOf(api: Description, operation: Operation): string {
  const { method, path, security, requestBody } = operation;
  const target = location.origin + path.replace(/\{(\w+)\}/g, (_, name: string) => name.toUpperCase());
  const required = parametersOf(api, operation).filter((each) => each.required);
  const query = required.filter((each) => each.in === "query").map(({ name }) => `${name}=...`);
  const lines = [
    `curl ${method === "HEAD" ? "-I " : method === "GET" ? "" : `-X ${method} `}"${target}${query.length ? "?" : ""}${query.join("&")}"`,
    ...required.filter((each) => each.in === "header").map(({ name }) => `-H "${name}: ..."`),
  ];
  if (security) lines.push(`-H "Authorization: Bearer $DUNLIN_TOKEN"`);
  const [mediaType, { schema = {} } = {}] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  if (mediaType === "application/json") lines.push(`--json '${JSON.stringify(placeholderOf(api, schema))}'`);
  else if (mediaType) lines.push(`-H "Content-Type: ${mediaType}" --data-binary @FILE`);
  return lines.join(" \\\n  ");
}
