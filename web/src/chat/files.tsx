import type { Client, FileInfo, Schemas } from "@dunlin-im/client";
import { Download, FileText } from "lucide";
import { useState } from "preact/hooks";
import { Icon } from "../shared/controls.js";
import { formatBytes } from "../shared/format.js";
import { useLoad } from "../shared/hooks.js";
import { attempt } from "../shared/states.js";
import { useServices } from "./context.js";

const previewWidth = 360;
const previewHeight = 260;
const linkLife = "4h";

async function download(client: Client, file: FileInfo): Promise<void> {
  const { url } = await client.fileLink(file.id);
  Object.assign(document.createElement("a"), { href: url, download: file.name }).click();
}

export function Attachment({ file }: { file: FileInfo }) {
  const { client } = useServices();
  const [broken, setBroken] = useState(false);
  const previews = !broken && (file.has_thumbnail || /^(video|audio)\//.test(file.content_type));
  const link = useLoad(async () => (previews ? client.fileLink(file.id, linkLife) : undefined), [file.id]);
  if (previews && !link.error) return <Preview file={file} link={link.value} onError={() => setBroken(true)} />;
  return (
    <button type="button" class="file row" onClick={() => attempt(download(client, file))}>
      <Icon of={FileText} size={24} />
      <span class="grow">
        <span class="unseen">Download </span>
        <strong class="clip">
          <bdi>{file.name}</bdi>
        </strong>
        <span class="soft small">{formatBytes(file.size)}</span>
      </span>
      <Icon of={Download} />
    </button>
  );
}

/** It has its final size before it loads, so that the history does not shift. */
function Preview({ file, link, onError }: { file: FileInfo; link?: Schemas["FileLink"]; onError: () => void }) {
  const { name, content_type, width = previewWidth, height = previewHeight } = file;
  if (!file.has_thumbnail) {
    const Player = content_type.startsWith("video/") ? "video" : "audio";
    return <Player class="player" controls preload="metadata" src={link?.url} aria-label={name} onError={onError} />;
  }
  const scale = Math.min(1, previewWidth / width, previewHeight / height);
  const size = {
    width: `${Math.max(width * scale, 32)}px`,
    aspectRatio: `${Math.max(width * scale, 32)} / ${Math.max(height * scale, 32)}`,
  };
  return (
    <a class="picture" style={size} href={link?.url} target="_blank" rel="noopener noreferrer">
      {link && <img src={link.thumbnail_url} alt={name} loading="lazy" onError={onError} />}
    </a>
  );
}
