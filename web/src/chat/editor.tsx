import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useStore } from "../shared/hooks.js";
import { useServices } from "./context.js";
import type { Draft } from "./draft.js";
import { Avatar, useNames } from "./people.js";

interface Props {
  draft: Draft;
  label: string;
  memberIds: readonly string[];
  focused: boolean;
  onSubmit: () => void;
  onInput?: () => void;
  onEscape?: () => void;
}

const maxSuggestions = 6;
/** Safari ends a composition before the key that ends it is reported, which then has only this code to show for it. */
const composingKeyCode = 229;

/** A growing text box that suggests mentions. Enter submits, except with Shift, on a touch screen, or while composing. */
export function Editor({ draft, label, memberIds, focused, onSubmit, onInput, onEscape }: Props) {
  const { me } = useServices();
  const { text } = useStore(draft);
  const box = useRef<HTMLTextAreaElement>(null);
  const list = useId();
  /** What follows the @ before the caret, while there are suggestions to make. */
  const [typed, setTyped] = useState<string>();
  const [chosen, setChosen] = useState(0);
  const nameOf = useNames(typed === undefined ? [] : memberIds);
  const matches = (id: string) =>
    typed !== undefined && `${id} ${nameOf(id)}`.toLowerCase().includes(typed.toLowerCase());
  const suggestions = memberIds.filter((id) => id !== me && matches(id)).slice(0, maxSuggestions);

  useLayoutEffect(() => {
    if (!focused) return;
    box.current?.focus();
    box.current?.setSelectionRange(text.length, text.length);
  }, [draft]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element || CSS.supports("field-sizing", "content")) return;
    element.style.height = "auto";
    element.style.height = `${element.scrollHeight}px`;
  }, [text]);

  const pick = (id: string) => {
    const element = box.current;
    if (!element || typed === undefined) return;
    element.setRangeText(
      `${draft.label(id, nameOf(id))} `,
      element.selectionStart - typed.length - 1,
      element.selectionStart,
      "end",
    );
    draft.patch({ text: element.value });
    setTyped(undefined);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || event.keyCode === composingKeyCode) return;
    const { key } = event;
    const suggestion = suggestions[chosen];
    if (suggestion && (key === "Enter" || key === "Tab")) pick(suggestion);
    else if (suggestion && (key === "ArrowDown" || key === "ArrowUp"))
      setChosen((chosen + (key === "ArrowDown" ? 1 : suggestions.length - 1)) % suggestions.length);
    else if (suggestion && key === "Escape") setTyped(undefined);
    else if (key === "Escape" && onEscape) onEscape();
    else if (key === "Enter" && !event.shiftKey && !matchMedia("(pointer: coarse)").matches) onSubmit();
    else {
      if (/^(Arrow|Home|End)/.test(key)) setTyped(undefined);
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  };

  return (
    <div class="editor grow">
      {suggestions.length > 0 && (
        <div id={list} class="suggestions" role="listbox" aria-label="People to mention">
          {suggestions.map((id, i) => (
            <div
              key={id}
              id={list + i}
              class="row"
              role="option"
              tabIndex={-1}
              aria-selected={i === chosen}
              onMouseDown={(event) => {
                event.preventDefault(); // which leaves the focus in the box
                pick(id);
              }}
            >
              <Avatar id={id} small />
              <bdi class="clip">{nameOf(id)}</bdi>
              {nameOf(id) !== id && <span class="soft small clip">{id}</span>}
            </div>
          ))}
        </div>
      )}
      <textarea
        ref={box}
        rows={1}
        dir="auto"
        aria-label={label}
        placeholder={label}
        value={text}
        aria-autocomplete="list"
        aria-controls={suggestions.length ? list : undefined}
        aria-activedescendant={suggestions.length ? list + chosen : undefined}
        onKeyDown={onKeyDown}
        onBlur={() => setTyped(undefined)}
        onClick={() => setTyped(undefined)}
        onInput={({ currentTarget: { value, selectionStart } }) => {
          draft.patch({ text: value });
          setTyped(/(?:^|[\s(])@([^\s@]{0,40})$/.exec(value.slice(0, selectionStart))?.[1]);
          setChosen(0);
          onInput?.();
        }}
      />
    </div>
  );
}
