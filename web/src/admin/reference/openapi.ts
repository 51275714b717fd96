import { type Loaded, useLoad } from "../../shared/hooks.js";

// The parts of OpenAPI 3.1 that the server's description uses.

export interface Schema {
  $ref?: string;
  type?: string | string[];
  format?: string;
  description?: string;
  enum?: string[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
}

export interface Parameter {
  name: string;
  in: string;
  description?: string;
  required?: boolean;
  schema?: Schema;
}

export type Content = Record<string, { schema?: Schema }>;

interface Declared {
  operationId: string;
  summary: string;
  description?: string;
  security?: unknown[];
  parameters?: (Parameter | { $ref: string })[];
  requestBody?: { content: Content };
  responses: Record<string, { description: string; content?: Content }>;
}

export interface Description {
  info: { description: string };
  paths: Record<string, Record<string, Declared>>;
  components: { schemas: Record<string, Schema>; parameters: Record<string, Parameter> };
}

export interface Operation extends Declared {
  method: string;
  path: string;
}

export function useDescription(): Loaded<Description> {
  return useLoad(async (signal) => {
    const response = await fetch("/openapi.json", { signal });
    if (!response.ok) throw new Error(`the API’s description could not be loaded (status ${response.status})`);
    return response.json();
  }, []);
}

const methods = ["get", "post", "put", "patch", "delete", "head", "options"];

export function operationsOf(description?: Description): Operation[] {
  return Object.entries(description?.paths ?? {}).flatMap(([path, declared]) =>
    methods.flatMap((method) => (declared[method] ? { ...declared[method], method: method.toUpperCase(), path } : [])),
  );
}

export const nameOf = (reference: string) => reference.slice(reference.lastIndexOf("/") + 1);

export function resolve(api: Description, schema: Schema): Schema {
  return schema.$ref ? { ...api.components.schemas[nameOf(schema.$ref)], ...schema } : schema;
}

export function parametersOf(api: Description, { parameters = [] }: Operation): Parameter[] {
  return parameters.flatMap((each) => ("$ref" in each ? (api.components.parameters[nameOf(each.$ref)] ?? []) : each));
}

/** The schema of an array's items or a map's values. */
export function elementOf({ items, additionalProperties: values }: Schema): Schema | undefined {
  return items ?? (typeof values === "object" && Object.keys(values).length ? values : undefined);
}

export function typeOf(schema: Schema): string {
  if (schema.$ref) return nameOf(schema.$ref);
  const element = elementOf(schema);
  if (element) return schema.items ? `${typeOf(element)}[]` : `map of ${typeOf(element)}`;
  return schema.format === "binary" ? "bytes" : [schema.type ?? "any"].flat().join(" or ");
}
