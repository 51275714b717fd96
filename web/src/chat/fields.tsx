import { useId } from "preact/hooks";
import { Field } from "../shared/controls.js";
import { useStore } from "../shared/hooks.js";
import { useServices } from "./context.js";

interface Props {
  value: string;
  onChange: (value: string) => void;
}

export function TextField({
  label,
  value,
  onChange,
  ...input
}: Props & { label: string; required?: boolean; maxLength: number }) {
  return (
    <Field label={label}>
      {(props) => (
        <input {...props} {...input} dir="auto" value={value} onInput={(e) => onChange(e.currentTarget.value)} />
      )}
    </Field>
  );
}

/** Users need no signing up, so there is no list of them all: this suggests those whom the page has come across. */
export function PeopleField({
  label,
  hint,
  value,
  onChange,
  required,
}: Props & { label: string; hint: string; required?: boolean }) {
  const { chat, me } = useServices();
  const list = useId();
  const known = [...useStore(chat.users).values()].filter((user) => user.id !== me);
  const earlier = /^.*,\s*/.exec(value)?.[0] ?? "";
  return (
    <Field label={label} hint={hint}>
      {(props) => (
        <>
          <input
            {...props}
            list={list}
            required={required}
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            value={value}
            onInput={(e) => onChange(e.currentTarget.value)}
          />
          <datalist id={list}>
            {known.map((user) => (
              <option key={user.id} value={earlier + user.id}>
                {user.name}
              </option>
            ))}
          </datalist>
        </>
      )}
    </Field>
  );
}

/** Reads a {@link PeopleField}. What matches the name or id of exactly one known user, in any case, stands for them. */
export function usePeopleReader(): (text: string) => string[] {
  const { chat } = useServices();
  const idOf = (typed: string) => {
    const users = chat.users.get();
    if (users.has(typed)) return typed;
    const matches = [...users.values()].filter(({ id, name }) =>
      [id, name].some((text) => text?.toLowerCase() === typed.toLowerCase()),
    );
    if (matches.length > 1)
      throw new Error(
        `several people are called ${typed}; give one of their ids: ${matches.map(({ id }) => id).join(", ")}`,
      );
    return matches[0]?.id ?? typed;
  };
  return (text) =>
    text
      .split(/[,;\n]/)
      .map((part) => part.trim().replace(/^@/, ""))
      .filter(Boolean)
      .map(idOf);
}

const lifetimes: Record<string, string> = {
  never: "Never",
  "5m": "5 minutes",
  "1h": "1 hour",
  "1d": "1 day",
  "7d": "7 days",
  "90d": "90 days",
};

export const lifetimeText = (duration: string) => lifetimes[duration] ?? duration;

export function LifetimeField({ value, onChange }: Props) {
  return (
    <Field label="Messages disappear after">
      {(props) => (
        <select {...props} value={value} onChange={(e) => onChange(e.currentTarget.value)}>
          {[...new Set([...Object.keys(lifetimes), value])].map((duration) => (
            <option key={duration} value={duration}>
              {lifetimeText(duration)}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}
