package rest

import (
	"cmp"
	"net/http"

	"github.com/dunlin-im/dunlin/core/retention"
	"github.com/dunlin-im/dunlin/protocol"
)

var (
	termsKindParameter    = parameter{"kind", "query", "string", "Give the terms of this kind of channel."}
	termsChannelParameter = parameter{"channel_id", "query", "string", "Give the terms of this channel."}
)

func (c *call) retention() retention.Retention {
	return retention.Retention{Region: c.Region, Workspace: c.workspace}
}

func retentionRoutes() []route {
	const path = "/v1/admin/retention"
	routes := []route{
		bodiless(operation{
			id: "getRetention", method: http.MethodGet, path: path, parameters: []parameter{termsKindParameter, termsChannelParameter},
			summary: "Read the retention settings",
		}, func(c *call) (*protocol.RetentionSettings, error) {
			kind, kindErr := orZero(optional(c, termsKindParameter, parseText))
			channelID, channelErr := orZero(optional(c, termsChannelParameter, parseText))
			if err := cmp.Or(kindErr, channelErr); err != nil {
				return nil, err
			}
			return c.retention().Settings(c.ctx, protocol.Kind(kind), channelID)
		}),
		withBody(
			operation{id: "changeRetention", method: http.MethodPatch, path: path, summary: "Change the retention of the workspace, a kind of channel or one channel"},
			func(c *call, change *protocol.RetentionChange) (*protocol.RetentionSettings, error) {
				return c.retention().Change(c.ctx, c.caller.Role, change)
			},
		),
		withBody(
			operation{id: "previewRetention", audit: auditNoChange, method: http.MethodPost, path: path + "/preview", summary: "Count what a change of retention would move or destroy"},
			func(c *call, change *protocol.RetentionChange) (*protocol.RetentionPreview, error) {
				return c.retention().Preview(c.ctx, change)
			},
		),
		bodiless(
			operation{id: "getStorage", method: http.MethodGet, path: path + "/storage", summary: "Count messages and bytes by region and tier, and what is due"},
			func(c *call) (*protocol.StorageReport, error) { return c.retention().Storage(c.ctx), nil },
		),
	}
	for i, r := range routes {
		routes[i] = restricted(r, protocol.RoleAdmin, protocol.RoleCompliance)
	}
	return routes
}
