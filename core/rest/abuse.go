package rest

import (
	"cmp"
	"net/http"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

var resolvedParameter = parameter{"resolved", "query", "boolean", "The resolved reports, in place of the open ones."}

func abuseRoutes() []route {
	const blocks = "/v1/blocks"
	setBlock := func(blocked bool) func(*call) (*protocol.Block, error) {
		return func(c *call) (*protocol.Block, error) {
			return c.People.SetBlock(c.ctx, c.caller, protocol.Block{UserID: c.request.PathValue("user_id"), Blocked: blocked})
		}
	}
	return []route{
		bodiless(operation{
			id: "listBlocks", method: http.MethodGet, path: blocks, parameters: pageParameters(protocol.DefaultPageItems),
			summary: "List the users whom the caller blocks",
		}, peoplePage((*people.Service).Blocks)),
		bodiless(operation{
			id: "block", method: http.MethodPut, path: blocks + "/{user_id}", summary: "Block a user from the caller's DM and presence",
		}, setBlock(true)),
		bodiless(operation{id: "unblock", method: http.MethodDelete, path: blocks + "/{user_id}", summary: "Unblock a user"}, setBlock(false)),
		withBody(operation{
			id: "report", method: http.MethodPost, path: "/v1/reports", creates: true,
			summary: "Report a user or a message, or get the caller's open report of it",
		}, func(c *call, request *protocol.ReportRequest) (*protocol.Report, error) {
			report, created, err := c.People.Report(c.ctx, c.caller, request)
			if created {
				c.status = http.StatusCreated
			}
			return report, err
		}),
	}
}

func moderationRoutes() []route {
	const reports = "/v1/admin/reports"
	return []route{
		bodiless(operation{
			id: "listReports", audit: auditDisclosure, method: http.MethodGet, path: reports, parameters: append(pageParameters(protocol.DefaultPageItems), resolvedParameter),
			summary: "List the open reports, oldest first",
		}, func(c *call) (*protocol.ReportPage, error) {
			page, pageErr := c.page()
			resolved, resolvedErr := orZero(optional(c, resolvedParameter, parseBool))
			if err := cmp.Or(pageErr, resolvedErr); err != nil {
				return nil, err
			}
			return c.People.Reports(c.ctx, c.caller, resolved, page)
		}),
		withBody(operation{
			id: "resolveReport", method: http.MethodPost, path: reports + "/{id}/resolve", summary: "Close a report",
		}, func(c *call, request *protocol.ResolveRequest) (*protocol.Report, error) {
			return c.People.Resolve(c.ctx, c.caller, c.request.PathValue("id"), request)
		}),
	}
}
