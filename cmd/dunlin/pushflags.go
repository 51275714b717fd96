package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/push/apns"
	"github.com/dunlin-im/dunlin/core/push/fcm"
)

type pushFlags struct {
	APNsKey    string `name:"apns-key" placeholder:"FILE" group:"Push" help:"The .p8 key from Apple. It needs the next three."`
	APNsKeyID  string `name:"apns-key-id" placeholder:"ID" group:"Push" help:"That key's id."`
	APNsTeamID string `name:"apns-team-id" placeholder:"ID" group:"Push" help:"The id of its team."`
	APNsTopic  string `name:"apns-topic" placeholder:"BUNDLE" group:"Push" help:"The app's bundle id."`
	APNsURL    string `name:"apns-url" default:"https://api.push.apple.com" group:"Push" help:"For development builds of the app, https://api.sandbox.push.apple.com."`

	FCMCredentials string `placeholder:"FILE" group:"Push" help:"The JSON key of a Firebase service account."`
	FCMURL         string `name:"fcm-url" default:"https://fcm.googleapis.com" group:"Push" help:"Where FCM is."`

	WebpushContact      string         `default:"https://github.com/dunlin-im/dunlin" group:"Push" help:"A mailto: or https: URL at which browsers' push services can reach you."`
	WebpushAllowNetwork []netip.Prefix `placeholder:"CIDR" group:"Push" help:"Networks that are not public, but that any user's Web Push endpoint may be in, by http too."`
}

func (f *pushFlags) configurePush(_ context.Context, _ *site, config *core.Config) (err error) {
	if !strings.HasPrefix(f.WebpushContact, "mailto:") && !strings.HasPrefix(f.WebpushContact, "https://") {
		return errors.New("--webpush-contact must start with mailto: or https://")
	}
	config.Push.WebPushContact, config.Push.WebPushRule.Allowed = f.WebpushContact, f.WebpushAllowNetwork

	if f.APNsKey+f.APNsKeyID+f.APNsTeamID+f.APNsTopic != "" {
		if f.APNsKey == "" || f.APNsKeyID == "" || f.APNsTeamID == "" || f.APNsTopic == "" {
			return errors.New("APNs needs all of --apns-key, --apns-key-id, --apns-team-id and --apns-topic")
		}
		config.Push.APNs = &apns.Config{URL: f.APNsURL, KeyID: f.APNsKeyID, TeamID: f.APNsTeamID, Topic: f.APNsTopic}
		if config.Push.APNs.Key, err = os.ReadFile(f.APNsKey); err != nil {
			return fmt.Errorf("--apns-key: %w", err)
		}
	}
	if f.FCMCredentials != "" {
		config.Push.FCM = &fcm.Config{URL: f.FCMURL}
		if config.Push.FCM.Credentials, err = os.ReadFile(f.FCMCredentials); err != nil {
			return fmt.Errorf("--fcm-credentials: %w", err)
		}
	}
	return errors.Join(checkEndpoint("--apns-url", f.APNsURL), checkEndpoint("--fcm-url", f.FCMURL))
}

func checkEndpoint(flag, text string) error {
	if parsed, err := url.Parse(text); err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return fmt.Errorf("%s must be an https or http URL, not %q", flag, text)
	}
	return nil
}
