import { Info, TriangleAlert } from "lucide";
import type { ComponentChildren } from "preact";
import { Icon } from "../../shared/controls.js";
import type { Loaded } from "../../shared/hooks.js";
import { Problem, Spinner } from "../../shared/states.js";

interface Titled {
  title?: string;
  /** What it is for, in a sentence. */
  about?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

function Heading({ as: Tag, title, about, actions }: Titled & { as: "h1" | "h2" }) {
  return (
    <div class="heading">
      <div>
        <Tag dir="auto">{title}</Tag>
        {about && <p class="soft">{about}</p>}
      </div>
      {actions && <div class="actions">{actions}</div>}
    </div>
  );
}

export function Page({ children, ...heading }: Titled & { title: string }) {
  return (
    <div class="page">
      <Heading as="h1" {...heading} />
      {children}
    </div>
  );
}

export function Card({ children, ...heading }: Titled) {
  return (
    <section class="card">
      {heading.title && <Heading as="h2" {...heading} />}
      {children}
    </section>
  );
}

/** Draws what has loaded. A failure to refresh it is shown above it. */
export function Await<T>({ of, children }: { of: Loaded<T>; children: (value: T) => ComponentChildren }) {
  return (
    <>
      <Problem error={of.error} retry={of.reload} />
      {of.value !== undefined ? children(of.value) : !of.error && <Spinner />}
    </>
  );
}

export type Tone = "good" | "warning" | "danger" | "busy" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`status ${tone}`}>{children}</span>;
}

export function Note({ warns, children }: { warns?: boolean; children: ComponentChildren }) {
  return (
    <div class={`note ${warns ? "warning" : ""}`}>
      <Icon of={warns ? TriangleAlert : Info} size={16} />
      <p>{children}</p>
    </div>
  );
}

/** Named values. One that is missing is left out. */
export function Facts({ of, figures }: { of: Record<string, ComponentChildren>; figures?: boolean }) {
  return (
    <dl class={figures ? "figures" : "facts"}>
      {Object.entries(of)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{typeof value === "number" ? value.toLocaleString() : value}</dd>
          </div>
        ))}
    </dl>
  );
}
