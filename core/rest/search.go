package rest

import (
	"net/http"
	"slices"

	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/protocol"
)

// SearchServices is what these routes call. It is set before any request arrives.
type SearchServices struct{ Search *search.Service }

func searchRoutes() []route {
	const reindexPath = "/v1/admin/reindex"
	return []route{
		withBody(
			operation{id: "search", audit: auditDisclosure, method: http.MethodPost, path: "/v1/search", summary: "Find messages that the caller may read"},
			func(c *call, request *protocol.SearchRequest) (*protocol.SearchPage, error) {
				return c.Search.Search(c.ctx, c.caller, c.workspace.Record().Placement.Regions, request)
			},
		),
		restricted(bodiless(
			operation{id: "reindex", method: http.MethodPost, path: reindexPath, summary: "Rebuild the search index, as an admin of the default workspace"},
			func(c *call) (*protocol.ReindexStatus, error) { return reindex(c, true) },
		), protocol.RoleAdmin),
		restricted(bodiless(
			operation{id: "getReindex", method: http.MethodGet, path: reindexPath, summary: "Read the progress of the latest rebuild, as an admin of the default workspace"},
			func(c *call) (*protocol.ReindexStatus, error) { return reindex(c, false) },
		), protocol.RoleAdmin),
	}
}

// reindex concerns every tenant, so it is for those who may see the deployment.
func reindex(c *call, start bool) (*protocol.ReindexStatus, error) {
	deployment, err := status(c)
	if err != nil {
		return nil, err
	}
	var regions []string
	for _, node := range deployment.Nodes {
		if node.Role == protocol.NodeCore || node.Role == protocol.NodeEmbedded {
			regions = append(regions, node.Region)
		}
	}
	slices.Sort(regions)
	return c.Search.Reindex(c.ctx, slices.Compact(regions), start)
}
