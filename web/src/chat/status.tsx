import { ArrowLeft, WifiOff } from "lucide";
import type { ComponentChildren } from "preact";
import { Icon } from "../shared/controls.js";
import { explain } from "../shared/format.js";
import { useStore } from "../shared/hooks.js";
import { useServices } from "./context.js";

const transports = { webtransport: "WebTransport", websocket: "WebSocket" };

export function ConnectionSign() {
  const { state, transport, error } = useStore(useServices().connection.status);
  const trying = error ? "Offline · reconnecting" : "Connecting";
  const text = transport ? `Connected · ${transports[transport]}` : state === "closed" ? "Disconnected" : trying;
  return <span class={`connection small soft ${state}`}>{text}</span>;
}

/** Says what is wrong with the connection, if anything, and what follows from that. */
function ConnectionBanner() {
  const { state, error, missingRegions, failedChannels } = useStore(useServices().connection.status);
  const text =
    state === "closed"
      ? `${explain(error)} Reload the page to connect again.`
      : error
        ? "You are offline. What you write is kept, and sent when you are back."
        : missingRegions?.length
          ? `Some conversations may be behind: ${missingRegions.join(", ")} is not answering.`
          : failedChannels?.length
            ? "Some conversations are behind: their older messages cannot be read just now."
            : "";
  return (
    <div role="status">
      {text && (
        <p class="banner row small">
          <Icon of={WifiOff} size={16} />
          {text}
        </p>
      )}
    </div>
  );
}

/** The top of a screen. On a phone it leads back to the list of channels. */
export function ScreenHeader({ children }: { children: ComponentChildren }) {
  return (
    <>
      <div class="bar">
        <a class="icon-button back" href="#/" aria-label="All conversations">
          <Icon of={ArrowLeft} />
        </a>
        {children}
      </div>
      <ConnectionBanner />
    </>
  );
}
