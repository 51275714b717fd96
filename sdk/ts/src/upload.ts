import type { Client } from "./client.js";
import { asError, blamesEdge } from "./errors.js";
import type { FileInfo } from "./types.js";
import { backoff, sleep } from "./wait.js";

export interface UploadOptions {
  /** By default, the name of a `File`. */
  name?: string;
  /** The channel that it is for. In a cluster, that decides the region in which it is stored. */
  channelId?: string;
  /** Told how many bytes the server has stored. */
  onProgress?: (stored: number, size: number) => void;
  signal?: AbortSignal;
}

// Parts grow and shrink to take about a second each, so that progress moves on any link.
const partMs = 1000;
const minPartBytes = 256 << 10;
const maxPartBytes = 16 << 20;
/** It keeps the largest file within the server's limit on the requests of one upload. */
const maxParts = 3000;
const patienceMs = 5 * 60_000;
const maxBackoffMs = 5000;

const tus = { "Tus-Resumable": "1.0.0" } as const;
const offsetOf = (response: Response) => Number(response.headers.get("Upload-Offset"));

export async function upload(client: Client, file: Blob, options: UploadOptions): Promise<FileInfo> {
  const { signal, channelId, onProgress, name = (file as Partial<File>).name ?? "file" } = options;
  const filename = btoa(String.fromCharCode(...new TextEncoder().encode(name)));
  const created = await client.fetch("POST /v1/uploads", {
    query: { channel_id: channelId },
    header: { ...tus, "Upload-Length": file.size, "Upload-Metadata": `filename ${filename}` },
    signal,
  });
  const path = { id: created.headers.get("Location")?.split("/").pop() ?? "" };

  const least = Math.max(minPartBytes, Math.ceil(file.size / maxParts));
  let partBytes = least;
  let movedAt = Date.now();
  for (let offset = 0, failures = 0; offset < file.size; ) {
    try {
      if (failures) offset = offsetOf(await client.fetch("HEAD /v1/uploads/{id}", { path, header: tus, signal }));
      const began = Date.now();
      const body = file.slice(offset, offset + partBytes, "application/offset+octet-stream");
      const header = { ...tus, "Upload-Offset": offset };
      if (body.size) offset = offsetOf(await client.fetch("PATCH /v1/uploads/{id}", { path, header, body, signal }));
      movedAt = Date.now();
      failures = 0;
      partBytes = Math.max(least, Math.min(maxPartBytes, movedAt - began < partMs ? partBytes * 2 : partBytes >> 1));
      onProgress?.(offset, file.size);
    } catch (thrown) {
      // A conflict means that an earlier try stored more than it was seen to.
      const resumes = blamesEdge(asError(thrown)) || asError(thrown).code === "conflict";
      if (signal?.aborted || !resumes || Date.now() - movedAt > patienceMs) {
        // Left alone, it would count against the user's unsent uploads for a day.
        client.fetch("DELETE /v1/uploads/{id}", { path, header: tus }).catch(() => {});
        throw thrown;
      }
      await sleep(backoff(failures++, maxBackoffMs), signal);
    }
  }
  return client.call("GET /v1/files/{id}/info", { path, signal });
}
