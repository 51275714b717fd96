import type { Channel, Member, Readable } from "@dunlin-im/client";
import { createContext } from "preact";
import { useContext } from "preact/hooks";

/** The channel that is on the screen. */
export interface Room {
  channel: Channel;
  members: Readable<readonly Member[]>;
  memberIds: readonly string[];
  /** The user is a member, and it is not archived. */
  writable: boolean;
}

export const RoomContext = createContext<Room | undefined>(undefined);

export function useRoom(): Room {
  const room = useContext(RoomContext);
  if (!room) throw new Error("no channel is on the screen");
  return room;
}
