import {
  Activity,
  BookOpen,
  CalendarClock,
  Database,
  Eraser,
  FileDown,
  FileUp,
  Flag,
  type IconNode,
  MonitorSmartphone,
  Scale,
  ScrollText,
  Settings2,
  Users,
  Webhook,
} from "lucide";
import type { ComponentType } from "preact";
import { AuditScreen } from "./compliance/audit.js";
import { ErasuresScreen } from "./compliance/erasures.js";
import { ExportsScreen } from "./compliance/exports.js";
import { HoldsScreen } from "./compliance/holds.js";
import { ImportsScreen } from "./integrations/imports.js";
import { WebhooksScreen } from "./integrations/webhooks.js";
import { OverviewScreen } from "./overview/overview.js";
import { ReportsScreen } from "./people/reports.js";
import { SessionsScreen } from "./people/sessions.js";
import { SettingsScreen } from "./people/settings.js";
import { UsersScreen } from "./people/users.js";
import { ReferenceScreen } from "./reference/reference.js";
import { RetentionScreen } from "./retention/retention.js";
import { StorageScreen } from "./retention/storage.js";

export interface Screen {
  /** The first part of its address. The others are its `path`. */
  id: string;
  title: string;
  icon: IconNode;
  /** Who sees it; by default everyone. The server decides what each may do. */
  roles?: string[];
  View: ComponentType<{ path: string[] }>;
}

const admin = ["admin"];
const compliance = ["compliance"];
const both = [...admin, ...compliance];

/** The menu. A role starts on the first screen that it sees. */
export const sections: Record<string, Screen[]> = {
  Deployment: [{ id: "overview", title: "Overview", icon: Activity, roles: admin, View: OverviewScreen }],
  Compliance: [
    { id: "holds", title: "Legal holds", icon: Scale, roles: compliance, View: HoldsScreen },
    { id: "exports", title: "Exports", icon: FileDown, roles: compliance, View: ExportsScreen },
    { id: "erasures", title: "Erasures", icon: Eraser, roles: compliance, View: ErasuresScreen },
    { id: "audit", title: "Audit log", icon: ScrollText, roles: compliance, View: AuditScreen },
  ],
  Data: [
    { id: "storage", title: "Storage", icon: Database, roles: both, View: StorageScreen },
    { id: "retention", title: "Retention", icon: CalendarClock, roles: both, View: RetentionScreen },
    { id: "imports", title: "Imports", icon: FileUp, roles: admin, View: ImportsScreen },
  ],
  Workspace: [
    { id: "users", title: "Users", icon: Users, roles: admin, View: UsersScreen },
    { id: "sessions", title: "Sessions", icon: MonitorSmartphone, roles: admin, View: SessionsScreen },
    { id: "reports", title: "Reports", icon: Flag, roles: admin, View: ReportsScreen },
    { id: "settings", title: "Settings", icon: Settings2, roles: admin, View: SettingsScreen },
  ],
  Developers: [
    { id: "webhooks", title: "Webhooks", icon: Webhook, roles: admin, View: WebhooksScreen },
    { id: "api", title: "API reference", icon: BookOpen, View: ReferenceScreen },
  ],
};
