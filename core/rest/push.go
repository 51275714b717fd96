package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/core/push"
	"github.com/dunlin-im/dunlin/protocol"
)

// PushServices is what these routes call. It is set before any request arrives.
type PushServices struct{ Push *push.Service }

func pushRoutes() []route {
	const device = "/v1/devices/{device}"
	return []route{
		bodiless(
			operation{id: "getPushInfo", method: http.MethodGet, path: "/v1/push", summary: "Read the push providers and the VAPID public key"},
			func(c *call) (*protocol.PushInfo, error) { return c.Push.Info(c.ctx) },
		),
		bodiless(
			operation{id: "listDevices", method: http.MethodGet, path: "/v1/devices", summary: "List the caller's devices that get pushes"},
			func(c *call) (*protocol.DeviceList, error) { return c.Push.Devices(c.ctx, c.caller.Identity) },
		),
		withBody(
			operation{id: "registerDevice", method: http.MethodPut, path: device, summary: "Register one of the caller's devices for push"},
			func(c *call, request *protocol.RegisterDeviceRequest) (*protocol.Device, error) {
				who, _ := c.request.Context().Value(originKey{}).(origin)
				return c.Push.Register(c.ctx, who.Bearer, c.request.PathValue("device"), request)
			},
		),
		bodiless(
			operation{id: "unregisterDevice", method: http.MethodDelete, path: device, summary: "End a device's pushes, and list those that remain"},
			func(c *call) (*protocol.DeviceList, error) {
				return c.Push.Unregister(c.ctx, c.caller.Identity, c.request.PathValue("device"))
			},
		),
	}
}
