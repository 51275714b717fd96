package fcm

import (
	"fmt"

	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/protocol"
)

// message is the part of FCM's Message that is used. An FCM token can be an Android
// device's or an Apple one's, so the badge is given both ways.
type message struct {
	Token        string `json:"token"`
	Notification struct {
		Title string `json:"title"`
		Body  string `json:"body"`
	} `json:"notification"`
	Data    protocol.PushedMessage `json:"data"`
	Android struct {
		Priority     string `json:"priority"`
		TTL          string `json:"ttl"`
		Notification struct {
			Count uint64 `json:"notification_count"`
			// Tag keeps one notification for each channel, since Android makes its badge from
			// the counts of all those on show.
			Tag string `json:"tag"`
		} `json:"notification"`
	} `json:"android"`
	APNs struct {
		Payload struct {
			APS struct {
				Badge    uint64 `json:"badge"`
				Sound    string `json:"sound"`
				ThreadID string `json:"thread-id"`
			} `json:"aps"`
		} `json:"payload"`
	} `json:"apns"`
}

func encode(token string, push protocol.Push) ([]byte, error) {
	m := message{Token: token, Data: push.Data}
	m.Notification.Title, m.Notification.Body = push.Title, push.Body
	m.Android.Priority, m.Android.TTL = "HIGH", fmt.Sprintf("%.0fs", provider.Lifetime.Seconds())
	m.Android.Notification.Count, m.Android.Notification.Tag = push.Data.ChannelBadge, push.Data.ChannelID+"@"+push.Data.Workspace
	aps := &m.APNs.Payload.APS
	aps.Badge, aps.Sound, aps.ThreadID = push.Badge, "default", push.Data.ChannelID
	return protocol.Marshal(struct {
		Message message `json:"message"`
	}{m})
}
