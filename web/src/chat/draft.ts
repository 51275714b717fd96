import { type Client, type FileInfo, Store } from "@dunlin-im/client";
import { mentionPattern } from "./lex.js";

export interface Upload {
  readonly source: File;
  readonly cancel: AbortController;
  stored: number;
  done?: FileInfo;
  error?: unknown;
}

const escaped = (text: string) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

/** A message being written. Its text shows `@Name` where the message will have `<@id>`. */
export class Draft extends Store<{ text: string; uploads: readonly Upload[] }> {
  /** What each label stands for. */
  readonly #mentions = new Map([
    ["channel", "<!channel>"],
    ["here", "<!here>"],
  ]);

  constructor() {
    super({ text: "", uploads: [] });
  }

  /** Starts from a stored message. */
  static of(text: string, nameOf: (id: string) => string): Draft {
    const draft = new Draft();
    const show = (mention: string) =>
      mention[1] === "@" ? draft.label(mention.slice(2, -1), nameOf(mention.slice(2, -1))) : `@${mention.slice(2, -1)}`;
    const parts = text
      .split(/(```.*?```|`[^`\n]*`)/s)
      .map((part, i) => (i % 2 ? part : part.replace(new RegExp(mentionPattern, "g"), show)));
    draft.patch({ text: parts.join("") });
    return draft;
  }

  /** Gives what to put in the text to mention a user. Of two with one name, the second goes by their id. */
  label(id: string, name: string): string {
    const mention = `<@${id}>`;
    const label = [name, id].find((text) => (this.#mentions.get(text) ?? mention) === mention);
    if (!label) return mention;
    this.#mentions.set(label, mention);
    return `@${label}`;
  }

  /** The text to send. A member's id that was typed in full is a mention too, and nothing inside code is. */
  encode(memberIds: readonly string[]): string {
    const mentions = new Map([...memberIds.map((id) => [id, `<@${id}>`] as const), ...this.#mentions]);
    const labels = [...mentions.keys()]
      .sort((a, b) => b.length - a.length)
      .map(escaped)
      .join("|");
    const pattern = new RegExp(`\`\`\`.*?\`\`\`|\`[^\`\\n]*\`|(?<![\\w</@])@(${labels})(?![\\p{L}\\p{N}_-])`, "gsu");
    return this.get()
      .text.replace(pattern, (whole, label?: string) => mentions.get(label ?? "") ?? whole)
      .replace(/^\s*\n|\s+$/g, "");
  }

  attach(client: Client, channelId: string, files: Iterable<File>): void {
    for (const source of files) {
      const upload: Upload = { source, cancel: new AbortController(), stored: 0 };
      const update = (change: Partial<Upload>) => {
        Object.assign(upload, change);
        this.patch({});
      };
      this.patch({ uploads: [...this.get().uploads, upload] });
      client
        .upload(source, { channelId, signal: upload.cancel.signal, onProgress: (stored) => update({ stored }) })
        .then(
          (done) => update({ done }),
          (error: unknown) => update({ error }),
        );
    }
  }

  detach(client: Client, upload: Upload): void {
    upload.cancel.abort();
    // If this fails, the server deletes it within a day.
    if (upload.done) client.call("DELETE /v1/files/{id}", { path: { id: upload.done.id } }).catch(() => {});
    this.patch({ uploads: this.get().uploads.filter((other) => other !== upload) });
  }
}
