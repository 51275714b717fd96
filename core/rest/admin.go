package rest

import (
	"net/http"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// restricted is the one gate of every route under /v1/admin: it lets in only the
// given roles, and records each attempt with its outcome, refusals included.
func restricted(r route, roles ...protocol.Role) route {
	serve := r.serve
	r.roles = roles
	r.serve = func(c *call) (response any, err error) {
		if slices.Contains(roles, c.caller.Role) {
			response, err = serve(c)
		} else {
			err = protocol.Errorf(protocol.CodeForbidden, "this route needs the %s role", roleList(roles))
		}
		outcome := "ok"
		if err != nil {
			outcome = string(protocol.AsError(err).Code)
		}
		c.Logger.Info("admin request", "operation", r.id, "outcome", outcome,
			"workspace", c.caller.Workspace, "user", c.caller.User, "role", c.caller.Role, "from", c.request.RemoteAddr)
		return response, err
	}
	return r
}

func roleList(roles []protocol.Role) string {
	list := string(roles[0])
	for _, role := range roles[1:] {
		list += " or " + string(role)
	}
	return list
}

func adminRoutes() []route {
	const settings = "/v1/admin/settings"
	return []route{
		restricted(bodiless(
			operation{id: "getSettings", method: http.MethodGet, path: settings, summary: "Read the workspace's settings"},
			func(c *call) (*protocol.Settings, error) { return c.caller.Settings, nil },
		), protocol.RoleAdmin),
		restricted(withBody(
			operation{id: "updateSettings", method: http.MethodPatch, path: settings, summary: "Change the workspace's settings"},
			func(c *call, update *protocol.SettingsUpdate) (*protocol.Settings, error) {
				return c.workspace.Update(c.ctx, update)
			},
		), protocol.RoleAdmin),
	}
}
