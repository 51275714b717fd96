import { mount } from "../shared/mount.js";
import { Console } from "./console.js";
import "./console.css";
import "./kit/kit.css";
import "./kit/table.css";
import "./overview/overview.css";
import "./retention/retention.css";
import "./reference/reference.css";

mount(Console);
