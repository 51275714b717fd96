package rest

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// restricted is the one gate of every route under /v1/admin: it lets in only the given
// roles. [call.permit] enforces it, and records each refusal.
func restricted(r route, roles ...protocol.Role) route {
	r.roles = roles
	return r
}

func roleList(roles []protocol.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, " or ")
}

func adminRoutes() []route {
	const settings, regions = "/v1/admin/settings", "/v1/admin/regions"
	return []route{
		restricted(bodiless(
			operation{id: "getSettings", method: http.MethodGet, path: settings, summary: "Read the workspace's settings"},
			func(c *call) (*protocol.Settings, error) { return c.caller.Settings, nil },
		), protocol.RoleAdmin),
		restricted(withBody(
			operation{id: "updateSettings", method: http.MethodPatch, path: settings, summary: "Change the workspace's settings"},
			func(c *call, update *protocol.SettingsUpdate) (*protocol.Settings, error) {
				return c.workspace.UpdateSettings(c.ctx, update)
			},
		), protocol.RoleAdmin),
		restricted(bodiless(
			operation{id: "getRegions", method: http.MethodGet, path: regions, summary: "Read the workspace's home and allowed regions"},
			func(c *call) (*protocol.Placement, error) { return &c.workspace.Record().Placement, nil },
		), protocol.RoleAdmin),
		restricted(withBody(
			operation{id: "setRegions", method: http.MethodPut, path: regions, summary: "Set the workspace's home and allowed regions"},
			func(c *call, wanted *protocol.Placement) (*protocol.Placement, error) {
				placement, err := c.workspace.SetPlacement(c.ctx, wanted)
				if err == nil { // a new region needs to know who is disabled, and the policy
					err = cmp.Or(c.People.Review(c.ctx, c.caller.Workspace), c.Region.SpreadPolicy(c.ctx, c.workspace))
				}
				return placement, err
			},
		), protocol.RoleAdmin),
		restricted(bodiless(
			operation{id: "getStatus", method: http.MethodGet, path: "/v1/admin/status", summary: "Describe the deployment's nodes and shards, to an admin of the default workspace"},
			status,
		), protocol.RoleAdmin),
	}
}

// status is about every tenant's servers, so only the operator's own workspace sees it.
func status(c *call) (*protocol.Status, error) {
	if c.caller.Workspace != protocol.DefaultWorkspace {
		return nil, protocol.Errorf(protocol.CodeForbidden, "only an admin of the workspace %q may see the deployment", protocol.DefaultWorkspace)
	}
	return c.Status(c.ctx), nil
}
