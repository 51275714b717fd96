import { useEffect, useState } from "preact/hooks";
import { Field } from "../../shared/controls.js";
import { useLoad } from "../../shared/hooks.js";
import { useApi } from "../api.js";
import { SelectField } from "./forms.js";

/** Reads ids as people type or paste them. One that holds a separator goes in double quotes, with its own doubled. */
export function parseIds(text: string): string[] {
  const found = text.matchAll(/"((?:[^"\n]|"")+)"|[^\s,;][^,;\t\r\n]*/g);
  return [...new Set([...found].map(([plain, quoted]) => quoted?.replaceAll('""', '"') ?? plain.trim()))];
}

/** The inverse of `parseIds`. */
export function formatIds(ids: string[] = []): string {
  return ids.map((id) => (/[,;"]|^\s|\s$/.test(id) ? `"${id.replaceAll('"', '""')}"` : id)).join(", ");
}

/** A channel's id holds no space, and people write it with a #. */
export function parseChannelIds(text: string): string[] {
  return parseIds(text.replace(/[\s#]+/g, ","));
}

interface IdsProps {
  label: string;
  value: string;
  onChange: (text: string) => void;
}

function IdsField({ label, hint, value, onChange }: IdsProps & { hint: string }) {
  return (
    <Field label={label} hint={hint}>
      {(props) => (
        <textarea
          {...props}
          rows={1}
          value={value}
          autocapitalize="off"
          spellcheck={false}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}

const typingPauseMs = 300;
/** The most that one request for profiles takes. */
const maxProfiles = 256;

/** Says who each id is. Any text is a valid id, so this is all that shows a mistyped one. */
export function WhoIs({ ids }: { ids: string[] }) {
  const api = useApi();
  const [settled, settle] = useState(ids);
  useEffect(() => {
    const timer = setTimeout(() => settle(ids), typingPauseMs);
    return () => clearTimeout(timer);
  }, [formatIds(ids)]);
  const { value = [] } = useLoad(
    async (signal) => {
      const body = { user_ids: settled.slice(0, maxProfiles) };
      return settled.length ? (await api.call("POST /v1/profiles", { body, signal })).users : [];
    },
    [settled],
  );
  if (!ids.length) return null;
  const names = new Map(value.map((user) => [user.id, `(${user.name ?? "no profile name: check the spelling"})`]));
  return (
    <ul class="chips bare-list" aria-label="Users named">
      {ids.map((id) => (
        <li key={id}>
          <bdi>{id}</bdi> <bdi class="soft">{names.get(id)}</bdi>
        </li>
      ))}
    </ul>
  );
}

export function UsersField(props: IdsProps) {
  return (
    <div class="field">
      <IdsField {...props} hint="User ids, with commas or new lines between them." />
      <WhoIs ids={parseIds(props.value)} />
    </div>
  );
}

/** Offers the public channels by name, since their ids may be generated. */
export function ChannelPicker({ label, onPick }: { label: string; onPick: (id: string) => void }) {
  const api = useApi();
  const { value } = useLoad((signal) => api.call("GET /v1/public-channels", { query: { limit: 1000 }, signal }), []);
  if (!value?.channels.length) return null;
  const options = value.channels
    .map(({ id, name }) => [id, name && name !== id ? `${name} (${id})` : id] as const)
    .sort(([, a], [, b]) => a.localeCompare(b));
  return <SelectField label={label} value="" onChange={onPick} options={[["", "Choose…"], ...options]} />;
}

export function ChannelsField({
  hint = "A channel’s id is in its address in the chat.",
  ...props
}: IdsProps & { hint?: string }) {
  const add = (id: string) => props.onChange(formatIds(parseChannelIds(`${props.value},${id}`)));
  return (
    <div class="fields">
      <IdsField {...props} hint={hint} />
      <ChannelPicker label="Add a public channel" onPick={add} />
    </div>
  );
}
