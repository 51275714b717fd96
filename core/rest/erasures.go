package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/protocol"
)

func (c *call) erasures() erasure.Erasures {
	return erasure.Erasures{Jobs: c.Region.Jobs, Workspace: c.workspace, Ledger: c.Region.Ledger}
}

func erasureRoutes() []route {
	const all = "/v1/admin/erasures"
	routes := []route{
		withBody(
			operation{id: "createErasure", method: http.MethodPost, path: all, summary: "Start erasing a user, or counting what that would destroy", creates: true},
			func(c *call, request *protocol.ErasureRequest) (*protocol.Erasure, error) {
				c.status = http.StatusCreated
				return c.erasures().Start(c.ctx, c.caller.User, request)
			},
		),
		bodiless(
			operation{id: "listErasures", method: http.MethodGet, path: all, parameters: paged(), summary: "List the erasures, newest first"},
			func(c *call) (*protocol.ErasurePage, error) {
				page, err := c.page()
				if err != nil {
					return nil, err
				}
				return c.erasures().List(c.ctx, page)
			},
		),
		bodiless(
			operation{id: "getErasure", method: http.MethodGet, path: all + "/{id}", summary: "Read an erasure's progress and report"},
			func(c *call) (*protocol.Erasure, error) { return c.erasures().Get(c.ctx, c.request.PathValue("id")) },
		),
	}
	for i, r := range routes {
		routes[i] = restricted(r, protocol.RoleCompliance)
	}
	return routes
}
