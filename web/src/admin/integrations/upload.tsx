import { useEffect, useMemo, useState } from "preact/hooks";
import { Check, Field } from "../../shared/controls.js";
import { FormDialog } from "../../shared/dialog.js";
import { formatBytes } from "../../shared/format.js";
import { hashOf } from "../../shared/hooks.js";
import { type Api, useApi } from "../api.js";
import { useDraft } from "../kit/forms.js";
import { Note } from "../kit/page.js";

interface Upload {
  archive?: File;
  userMap?: File;
  downloadFiles: boolean;
}

async function startImport(api: Api, upload: Upload, signal: AbortSignal, onProgress: (sent: number) => void) {
  const { archive, userMap, downloadFiles } = upload;
  if (!archive?.size) throw new Error("that archive is empty");
  const { id, part_bytes: partBytes } = await api.call("POST /v1/admin/imports/uploads", { signal });
  const path = { upload_id: id };
  try {
    // The map goes first, so that a fault in it is found before a long upload.
    if (userMap) await api.call("PUT /v1/admin/imports/uploads/{upload_id}/user-map", { path, body: userMap, signal });
    for (let part = 0; part * partBytes < archive.size; part++) {
      const body = archive.slice(part * partBytes, (part + 1) * partBytes);
      await api.call("PUT /v1/admin/imports/uploads/{upload_id}/parts/{part}", {
        path: { ...path, part: String(part) },
        body,
        signal,
      });
      onProgress(part * partBytes + body.size);
    }
  } catch (error) {
    api.call("DELETE /v1/admin/imports/uploads/{upload_id}", { path }).catch(() => {}); // it expires in any case
    throw error;
  }
  await api.call("POST /v1/admin/imports", { body: { ...path, size: archive.size, download_files: downloadFiles } });
}

/** Closing it abandons an upload that is under way. */
export function UploadDialog({ onStarted, onClose }: { onStarted: () => void; onClose: () => void }) {
  const api = useApi();
  const [upload, set] = useDraft<Upload>({ downloadFiles: false });
  const [sent, setSent] = useState<number>();
  const uploading = sent !== undefined;
  const closed = useMemo(() => new AbortController(), []);
  useEffect(() => () => closed.abort(), []);
  useEffect(() => {
    const warn = (event: Event) => uploading && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [uploading]);

  const submit = () => {
    setSent(0);
    return startImport(api, upload, closed.signal, setSent)
      .then(onStarted)
      .finally(() => setSent(undefined));
  };
  const picker = (name: "archive" | "userMap", accept: string) => (props: object) => (
    <input
      {...props}
      type="file"
      accept={accept}
      required={name === "archive"}
      disabled={uploading}
      onChange={(event) => set(name)(event.currentTarget.files?.[0])}
    />
  );
  const size = upload.archive?.size ?? 0;
  return (
    <FormDialog title="Import from Slack" action="Upload and import" onSubmit={submit} onClose={onClose}>
      <Field label="Slack export" hint="The zip, as Slack gave it to you.">
        {picker("archive", ".zip")}
      </Field>
      <Field
        label="User map (optional)"
        hint="A CSV of each person’s Slack id or email, and then their id here. Without it they keep Slack’s ids."
      >
        {picker("userMap", ".csv,.tsv,.txt")}
      </Field>
      <Check
        label="Fetch attached files from Slack"
        hint="An export holds only links to them. They cannot be added later."
        checked={upload.downloadFiles}
        onChange={set("downloadFiles")}
      />
      <Note>
        <a href={hashOf("retention")}>Retention</a> counts from each message’s own date, so old ones can expire as they
        arrive.
      </Note>
      {uploading && (
        <div>
          <progress aria-label="Upload" max={size} value={sent} />
          <p class="aside">
            {formatBytes(sent)} of {formatBytes(size)} sent. Keep this open until the upload ends.
          </p>
        </div>
      )}
    </FormDialog>
  );
}
