import { createSocket } from "node:dgram";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Server } from "./server.js";

/** Another port of the same server, which passes TCP on and swallows UDP, as a strict firewall does. */
export async function firewallBefore(server: Server) {
  const sockets = new Set<Socket>();
  const state = { up: true, answers: true, udpPackets: 0 };
  const tcp = createServer((client) => {
    if (!state.up) return void client.destroy();
    const upstream = connect(Number(new URL(server.url).port), "127.0.0.1");
    client.pipe(upstream);
    upstream.on("data", (data) => state.answers && client.write(data));
    sockets.add(client);
    client.on("error", () => {}).on("close", () => upstream.destroy());
    upstream.on("error", () => {}).on("close", () => client.end());
  });
  await once(tcp.listen(0, "127.0.0.1"), "listening");
  const { port } = tcp.address() as AddressInfo;
  const udp = createSocket("udp4").on("message", () => state.udpPackets++);
  await once(udp.bind(port, "127.0.0.1"), "listening");
  const cut = () => {
    state.up = false;
    for (const socket of sockets) socket.destroy();
  };
  return {
    state,
    link: (user: string) => server.run("token", user, "--link", "--url", `http://127.0.0.1:${port}`),
    cut,
    mend: () => Object.assign(state, { up: true, answers: true }),
    close() {
      cut();
      tcp.close();
      udp.close();
    },
  };
}
