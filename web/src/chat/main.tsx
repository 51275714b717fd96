import { mount } from "../shared/mount.js";
import { App } from "./app.js";
import "./sidebar.css";
import "./layout.css";
import "./messages.css";
import "./content.css";
import "./composer.css";

mount(App);
// Without it, as over plain HTTP, the page only cannot load offline or show pushes.
navigator.serviceWorker?.register("/sw.js").catch(() => {});
