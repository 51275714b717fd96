import type { paths } from "./schema.js";

type Method = "get" | "head" | "post" | "put" | "patch" | "delete" | "options";

/** Each operation of the OpenAPI file, as `"METHOD /path"`. */
export type Route = {
  [Path in keyof paths]: {
    [M in Method]: paths[Path] extends Record<M, object> ? `${Uppercase<M>} ${Path}` : never;
  }[Method];
}[keyof paths];

type Operation<R extends Route> = R extends `${infer M} ${infer Path extends keyof paths}`
  ? paths[Path][Lowercase<M> & Method]
  : never;

type BodyOf<Content> = Content extends { "application/json": infer Json } ? Json : Blob | FormData;

type Body<Op> = Op extends { requestBody: { content: infer Content } }
  ? { body: BodyOf<Content> }
  : Op extends { requestBody?: never }
    ? { body?: never }
    : Op extends { requestBody?: { content: infer Content } }
      ? { body?: BodyOf<Content> }
      : never;

/** What a route takes: its `path`, `query` and `header` parameters, and its `body`. */
export type Request<R extends Route> =
  Operation<R> extends { parameters: infer Parameters }
    ? Omit<Parameters, "cookie"> & Body<Operation<R>> & { signal?: AbortSignal }
    : never;

/** The request can be left out if nothing in it is required. */
export type Arguments<R extends Route> = object extends Request<R> ? [request?: Request<R>] : [request: Request<R>];

type JsonOf<Response> = Response extends { content: { "application/json": infer Json } } ? Json : undefined;

/** What a route's success holds. */
export type Answer<R extends Route> =
  Operation<R> extends { responses: infer Responses }
    ? JsonOf<Responses[keyof Responses & (200 | 201 | 202 | 204)]>
    : never;

/** The routes that give a list in pages. */
export type PagedRoute = { [R in Route]: Answer<R> extends { has_more: boolean } ? R : never }[Route];

type Values = Record<string, string | number | boolean | readonly string[] | undefined>;

/** Any route's request. */
export interface AnyRequest {
  path?: Values;
  query?: Values;
  header?: Values;
  body?: unknown;
  signal?: AbortSignal;
}

/** The POST routes that can be repeated with no second effect. Every other method can be. */
const repeatablePosts = /^POST \/v1\/(messages|search|profiles|.*\/(receipts|members|links))$/;

export function isRepeatable(route: string): boolean {
  return !route.startsWith("POST") || repeatablePosts.test(route);
}

export function pairsOf(values: Values = {}): [string, string][] {
  return Object.entries(values).flatMap(([name, value]) =>
    [value ?? []].flat().map((one): [string, string] => [name, String(one)]),
  );
}

/** Fills in a path's parameters, and adds the query. */
export function targetOf(template: string, request: AnyRequest): string {
  const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = String(request.path?.[name] ?? "");
    // A URL drops these segments however they are escaped, and would then name another route.
    if (/^\.{0,2}$/.test(value)) throw new TypeError(`${name} in ${template} cannot be "${value}"`);
    return encodeURIComponent(value);
  });
  const query = pairsOf(request.query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return query.length ? `${path}?${query.join("&")}` : path;
}
