import { mount } from "../shared/mount.js";

mount(({ session }) => (
  <main>
    <h1>Signed in as {session.claims.sub}</h1>
  </main>
));
