package dunlin

import (
	"context"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

const devicesPath = "/v1/devices"

// PushInfo returns the providers that the server is set up for, and its VAPID public key.
func (c *Client) PushInfo(ctx context.Context) (protocol.PushInfo, error) {
	return call[protocol.PushInfo](ctx, c, request{method: http.MethodGet, path: "/v1/push"})
}

// RegisterDevice asks for pushes to one of the caller's devices. Call it at every start
// of the app, and whenever the provider gives a new token.
func (c *Client) RegisterDevice(ctx context.Context, device string, req protocol.RegisterDeviceRequest) (protocol.Device, error) {
	return callItem[protocol.Device](ctx, c, devicesPath, device, request{method: http.MethodPut, body: req})
}

// UnregisterDevice ends a device's pushes. Call it at sign-out.
func (c *Client) UnregisterDevice(ctx context.Context, device string) error {
	_, err := callItem[protocol.DeviceList](ctx, c, devicesPath, device, request{method: http.MethodDelete})
	return err
}

// Devices lists the caller's devices that get pushes.
func (c *Client) Devices(ctx context.Context) ([]protocol.Device, error) {
	list, err := call[protocol.DeviceList](ctx, c, request{method: http.MethodGet, path: devicesPath})
	return list.Devices, err
}
