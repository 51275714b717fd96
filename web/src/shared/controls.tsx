import type { IconNode } from "lucide";
import { type ComponentChildren, type ComponentProps, h } from "preact";
import { useId } from "preact/hooks";

/** Draws one of Lucide's icons, which is decoration: its meaning must be in text beside it. */
export function Icon({ of, size = 18 }: { of: IconNode; size?: number }) {
  return (
    <svg
      class="icon"
      width={size}
      height={size}
      viewBox="0 0 24 24"
      fill="none"
      stroke="currentColor"
      stroke-width="2"
      stroke-linecap="round"
      stroke-linejoin="round"
      aria-hidden="true"
    >
      {of.map(([tag, attributes]) => h(tag, attributes))}
    </svg>
  );
}

type ButtonProps = Omit<ComponentProps<"button">, "icon">;

export function Button({
  kind,
  icon,
  children,
  ...rest
}: ButtonProps & { kind?: "primary" | "danger"; icon?: IconNode }) {
  return (
    <button type="button" class={`button ${kind ?? ""}`} {...rest}>
      {icon && <Icon of={icon} size={16} />}
      {children}
    </button>
  );
}

export function IconButton({ icon, label, ...rest }: ButtonProps & { icon: IconNode; label: string }) {
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} {...rest}>
      <Icon of={icon} />
    </button>
  );
}

interface FieldProps {
  label: string;
  hint?: string;
  /** Draws the control, which must take these props. */
  children: (props: { id: string; class: string; "aria-describedby"?: string }) => ComponentChildren;
}

export function Field({ label, hint, children }: FieldProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, class: "input", "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <p id={`${id}-hint`} class="soft small">
          {hint}
        </p>
      )}
    </div>
  );
}

interface CheckProps {
  label: string;
  hint?: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}

export function Check({ label, hint, checked, onChange }: CheckProps) {
  return (
    <label class="check">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.currentTarget.checked)} />
      <span>
        {label}
        {hint && <span class="soft small">{hint}</span>}
      </span>
    </label>
  );
}
