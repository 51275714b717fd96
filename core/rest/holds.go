package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/core/holds"
	"github.com/dunlin-im/dunlin/protocol"
)

func (c *call) holds() holds.Holds { return holds.Holds{Region: c.Region, Workspace: c.workspace} }

func (c *call) matter() string { return c.request.PathValue("matter") }

func holdRoutes() []route {
	const all, one = "/v1/admin/holds", "/v1/admin/holds/{matter}"
	routes := []route{
		withBody(
			operation{id: "createHold", method: http.MethodPost, path: all, summary: "Place a legal hold", creates: true},
			func(c *call, request *protocol.HoldRequest) (*protocol.Hold, error) {
				hold, created, err := c.holds().Create(c.ctx, c.caller.User, request)
				if created {
					c.status = http.StatusCreated
				}
				return hold, err
			},
		),
		bodiless(
			operation{id: "listHolds", method: http.MethodGet, path: all, parameters: paged(), summary: "List the holds, in force and released"},
			func(c *call) (*protocol.HoldPage, error) {
				page, err := c.page()
				if err != nil {
					return nil, err
				}
				return c.holds().List(c.ctx, page)
			},
		),
		bodiless(
			operation{id: "getHold", method: http.MethodGet, path: one, summary: "Read a matter's hold: the one in force, or else the last"},
			func(c *call) (*protocol.Hold, error) { return c.holds().Find(c.ctx, c.matter()) },
		),
		withBody(
			operation{id: "amendHold", method: http.MethodPatch, path: one, summary: "Change what a hold covers"},
			func(c *call, amendment *protocol.HoldAmendment) (*protocol.Hold, error) {
				return c.holds().Amend(c.ctx, c.matter(), amendment)
			},
		),
		bodiless(
			operation{id: "releaseHold", method: http.MethodPost, path: one + "/release", summary: "Release a hold, so that what it deferred goes ahead"},
			func(c *call) (*protocol.Hold, error) { return c.holds().Release(c.ctx, c.caller.User, c.matter()) },
		),
	}
	for i, r := range routes {
		routes[i] = restricted(r, protocol.RoleCompliance)
	}
	return routes
}
