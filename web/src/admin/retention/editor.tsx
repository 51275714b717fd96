import type { Schemas } from "@dunlin-im/client";
import { useId, useState } from "preact/hooks";
import { Button } from "../../shared/controls.js";
import { useApi } from "../api.js";
import { Note } from "../kit/page.js";
import {
  formatSetting,
  inUnits,
  type Setting,
  secondsOf,
  settingNames,
  settings,
  type Terms,
  type Unit,
  units,
} from "./durations.js";
import { type Change, PreviewDialog } from "./preview.js";
import { Timeline } from "./timeline.js";

/** One setting as it is being typed. */
interface Choice {
  count: string;
  unit: Unit | "never" | "inherit";
}

function choiceOf(duration?: string): Choice {
  if (!duration || duration === "never") return { count: "", unit: duration ? "never" : "inherit" };
  const { count, unit } = inUnits(secondsOf(duration));
  return { count: String(count), unit };
}

/** What a choice sets, if anything. */
function durationOf({ count, unit }: Choice): string | undefined {
  if (unit === "inherit") return undefined;
  return unit === "never" ? unit : `${Math.abs(Number(count)).toFixed(0)}${unit}`;
}

interface EditorProps {
  level: Pick<Change, "kind" | "channel_id">;
  /** The level in words, such as "the whole workspace". */
  name: string;
  own: Schemas["Retention"];
  terms: Terms;
  inherited: Terms;
  onSaved: () => void;
}

export function Editor({ level, name, own, terms, inherited, onSaved }: EditorProps) {
  const isAdmin = useApi().claims.role === "admin";
  const [edits, setEdits] = useState<Partial<Record<Setting, Choice>>>({});
  const [previewing, setPreviewing] = useState(false);

  const change: Change = { ...level };
  const draft = { ...terms };
  const changed = settingNames.filter((setting) => {
    const edit = edits[setting];
    return edit && durationOf(edit) !== durationOf(choiceOf(own[setting]));
  });
  for (const setting of changed) {
    const duration = durationOf(edits[setting] ?? choiceOf());
    if (duration) change[setting] = duration;
    else change.inherit = [...(change.inherit ?? []), setting];
    draft[setting] = duration ?? inherited[setting];
  }
  // The longest minimum that applies counts.
  if (secondsOf(inherited.keep_at_least) > secondsOf(draft.keep_at_least))
    draft.keep_at_least = inherited.keep_at_least;
  const deleteAfter = secondsOf(draft.delete_after);
  const contradicts = deleteAfter > 0 && deleteAfter < secondsOf(draft.keep_at_least);

  const preview = (event: Event) => {
    event.preventDefault();
    setPreviewing(true);
  };
  return (
    <>
      <form class="stack" onSubmit={preview}>
        <Timeline terms={draft} label="Timeline" />
        <div class="fields">
          {settingNames.map((setting) => (
            <DurationField
              key={setting}
              setting={setting}
              choice={edits[setting] ?? choiceOf(own[setting])}
              fallback={`${level.kind || level.channel_id ? "Inherit" : "Default"}: ${formatSetting(setting, inherited[setting]).toLowerCase()}`}
              disabled={!isAdmin && setting !== "keep_at_least"}
              onChange={(choice) => setEdits({ ...edits, [setting]: choice })}
            />
          ))}
        </div>
        {contradicts && <Note warns>Messages cannot be deleted sooner than they must be kept.</Note>}
        <div class="actions">
          <Button type="submit" kind="primary" disabled={!changed.length || contradicts}>
            Preview the change
          </Button>
          {changed.length > 0 && <Button onClick={() => setEdits({})}>Discard</Button>}
          <p class="soft small">
            {isAdmin
              ? "Nothing changes until you confirm. Only the compliance role can lower “Keep at least”."
              : "Your role can change only “Keep at least”. Nothing changes until you confirm."}
          </p>
        </div>
      </form>
      {previewing && (
        <PreviewDialog
          change={change}
          name={name}
          before={terms}
          onSaved={onSaved}
          onClose={() => setPreviewing(false)}
        />
      )}
    </>
  );
}

interface DurationProps {
  setting: Setting;
  choice: Choice;
  /** Says what applies if this level sets nothing. */
  fallback: string;
  disabled: boolean;
  onChange: (choice: Choice) => void;
}

function DurationField({ setting, choice, fallback, disabled, onChange }: DurationProps) {
  const { label, never, hint } = settings[setting];
  const hintId = useId();
  return (
    <fieldset class="field" disabled={disabled} aria-describedby={hintId}>
      <legend>{label}</legend>
      <div class="row duration">
        {choice.unit in units && (
          <input
            class="input"
            type="number"
            aria-label="Amount"
            required
            min={1}
            max={99_999_999}
            value={choice.count}
            onInput={(event) => onChange({ ...choice, count: event.currentTarget.value })}
          />
        )}
        <select
          class="input"
          aria-label="Unit"
          value={choice.unit}
          onChange={(event) => onChange({ count: choice.count, unit: event.currentTarget.value as Choice["unit"] })}
        >
          <option value="inherit">{fallback}</option>
          <option value="never">{never}</option>
          {Object.entries(units).map(([unit, { name }]) => (
            <option key={unit} value={unit}>
              {name}s
            </option>
          ))}
        </select>
      </div>
      <p id={hintId} class="soft small">
        {hint}
      </p>
    </fieldset>
  );
}
