import { Flame, ShieldCheck, Snowflake, Trash2 } from "lucide";
import { Icon } from "../../shared/controls.js";
import { formatAge, secondsOf, type Terms } from "./durations.js";

/** A message's life under some terms. Ages span seconds to years, so they are in order and not to scale. */
export function Timeline({ terms, label }: { terms: Terms; label: string }) {
  const deleted = secondsOf(terms.delete_after) || Infinity;
  const cold = Math.min(secondsOf(terms.cold_after) || Infinity, deleted);
  const kept = secondsOf(terms.keep_at_least);
  const ages = [...new Set([0, cold, kept, deleted, Infinity])].sort((a, b) => a - b);
  const between = (from: number, to: number) => ({ gridColumn: `${ages.indexOf(from) + 1} / ${ages.indexOf(to) + 1}` });
  const stages = [
    { name: "Hot", icon: Flame, from: 0, to: cold },
    { name: "Cold", icon: Snowflake, from: cold, to: deleted },
    { name: "Deleted", icon: Trash2, from: deleted, to: Infinity },
  ].filter(({ from, to }) => from < to);
  const told = stages.map(({ name, to }) => `${name} ${to < Infinity ? `until ${formatAge(to)}` : "for ever"}`);
  if (kept) told.push(`Kept at least ${formatAge(kept)}`);

  return (
    <div class="timeline" role="img" aria-label={`${label}: ${told.join(". ")}.`}>
      {stages.map(({ name, icon, from, to }) => (
        <div key={name} class={`stage ${name.toLowerCase()}`} style={between(from, to)}>
          <Icon of={icon} size={16} />
          {name}
          {to === Infinity && name !== "Deleted" && ", for ever"}
        </div>
      ))}
      {ages.slice(0, -1).map((age, column) => (
        <div key={age} class="age" style={{ gridColumn: `${column + 1}` }}>
          {age ? formatAge(age) : "Sent"}
        </div>
      ))}
      {kept > 0 && (
        <div class="kept" style={between(0, kept)}>
          <Icon of={ShieldCheck} size={14} /> Cannot be destroyed
        </div>
      )}
    </div>
  );
}
