package protocol

// MaxDevices bounds the devices that one user has registered for push. One more ends
// the registration that was renewed longest ago.
const MaxDevices = 20

// PushProvider names the service that carries a push to a device.
type PushProvider string

// The providers.
const (
	ProviderAPNs    PushProvider = "apns"
	ProviderFCM     PushProvider = "fcm"
	ProviderWebPush PushProvider = "webpush"
)

// PushAddress is where a provider finds a device.
type PushAddress struct {
	Provider     PushProvider      `json:"provider" enum:"apns,fcm,webpush"`
	Token        string            `json:"token,omitzero" doc:"For apns, the device token in hexadecimal; for fcm, the registration token."`
	Subscription *PushSubscription `json:"subscription,omitzero" doc:"For webpush: the browser's PushSubscription, as JSON."`
}

// PushSubscription is what a browser's PushSubscription.toJSON returns.
type PushSubscription struct {
	Endpoint       string               `json:"endpoint"`
	ExpirationTime *float64             `json:"expirationTime,omitzero" doc:"Ignored."`
	Keys           PushSubscriptionKeys `json:"keys"`
}

// PushSubscriptionKeys are what a push to a browser is encrypted with, in base64url.
type PushSubscriptionKeys struct {
	P256DH string `json:"p256dh"`
	Auth   string `json:"auth"`
}

// RegisterDeviceRequest asks for pushes to one of the caller's devices.
type RegisterDeviceRequest struct {
	PushAddress
	HideText bool `json:"hide_text,omitzero" doc:"Leave the text of messages out of this device's pushes."`
}

// Device is a registration for push. Its token is never given back.
type Device struct {
	Device       string       `json:"device"`
	Provider     PushProvider `json:"provider" enum:"apns,fcm,webpush"`
	HideText     bool         `json:"hide_text"`
	RegisteredAt TS           `json:"registered_at" doc:"When it was last registered."`
}

// DeviceList is all of a user's devices that get pushes.
type DeviceList struct {
	Devices []Device `json:"devices"`
}

// PushInfo is what an app needs to know before it registers a device.
type PushInfo struct {
	Providers      []PushProvider `json:"providers" doc:"Those that this server is set up for."`
	VAPIDPublicKey string         `json:"vapid_public_key" doc:"The applicationServerKey for a browser's subscription, in base64url."`
}

// PushedMessage says which message a push is about, and for whom. Every field is a
// string, as FCM requires.
type PushedMessage struct {
	Workspace   string `json:"workspace"`
	RecipientID string `json:"recipient_id"`
	ChannelID   string `json:"channel_id"`
	TS          TS     `json:"ts"`
	ThreadTS    TS     `json:"thread_ts,omitzero"`
	UserID      string `json:"user_id"`
	// ChannelBadge is this channel's part of the badge.
	ChannelBadge uint64 `json:"channel_badge,string"`
}

// Push is a notification. A browser's service worker gets it in this form.
type Push struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	// Badge is the recipient's total over all their channels.
	Badge uint64        `json:"badge"`
	Data  PushedMessage `json:"data"`
}
