import { Search } from "lucide";
import type { ComponentChildren, ComponentProps } from "preact";
import { useState } from "preact/hooks";
import { Button, Field } from "../../shared/controls.js";
import { FormDialog } from "../../shared/dialog.js";
import { toast } from "../../shared/states.js";

interface Control<Value extends string = string> {
  label: string;
  hint?: string;
  value: Value;
  onChange: (value: Value) => void;
}

type Limits = Pick<ComponentProps<"input">, "required" | "placeholder" | "min" | "max" | "maxLength">;

export function TextField({
  label,
  hint,
  value,
  onChange,
  type = "text",
  ...limits
}: Control & Limits & { type?: "text" | "url" | "date" | "datetime-local" | "number" | "search" }) {
  return (
    <Field label={label} hint={hint}>
      {(props) => (
        <input
          {...props}
          {...limits}
          type={type as "text"}
          value={value}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}

export function SelectField<Value extends string>({
  label,
  hint,
  value,
  onChange,
  options,
}: Control<Value> & { options: (readonly [value: Value, label: string])[] }) {
  return (
    <Field label={label} hint={hint}>
      {(props) => (
        <select {...props} value={value} onChange={(event) => onChange(event.currentTarget.value as Value)}>
          {options.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

/** Takes one id, and acts on it when it is submitted. */
export function Lookup({ label, value, onChange, action }: Control & { action: string }) {
  const [typed, setTyped] = useState(value);
  const submit = (event: Event) => {
    event.preventDefault();
    onChange(typed.trim());
  };
  return (
    <form class="lookup" onSubmit={submit}>
      <TextField label={label} value={typed} onChange={setTyped} />
      <Button type="submit" icon={Search}>
        {action}
      </Button>
    </form>
  );
}

/** A form's values, with a setter for each. */
export function useDraft<T extends object>(initial: T) {
  const [draft, setDraft] = useState(initial);
  const set =
    <Key extends keyof T>(key: Key) =>
    (value: T[Key]) =>
      setDraft((old) => ({ ...old, [key]: value }));
  return [draft, set] as const;
}

type OpenerProps = Pick<ComponentProps<typeof Button>, "kind" | "icon"> & { label: string };

/** A button with the dialog that it opens, which starts afresh each time. */
export function Opener({
  label,
  children,
  ...look
}: OpenerProps & { children: (close: () => void) => ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button {...look} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </Button>
      {open && children(() => setOpen(false))}
    </>
  );
}

interface ConfirmProps extends OpenerProps {
  title: string;
  /** The label of the button that goes ahead. */
  action: string;
  onConfirm: () => Promise<unknown>;
  /** What the user is told afterwards. */
  done: string;
  /** Says what will happen. */
  children: ComponentChildren;
}

/** A button for an act that must be confirmed. */
export function Confirm({ title, action, onConfirm, done, children, ...opener }: ConfirmProps) {
  return (
    <Opener {...opener}>
      {(close) => (
        <FormDialog
          title={title}
          action={action}
          danger
          onClose={close}
          onSubmit={() => onConfirm().then(() => toast(done))}
        >
          {children}
        </FormDialog>
      )}
    </Opener>
  );
}
