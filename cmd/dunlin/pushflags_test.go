package main

import (
	"os"
	"strings"
	"testing"
)

func TestBadPushAndWebhookFlagsNameTheCause(t *testing.T) {
	inFreshFolder(t)
	check(t, os.WriteFile("junk", []byte("junk"), 0o600))
	for flags, want := range map[string]string{
		"--apns-topic app": "APNs needs all of",
		"--apns-key junk --apns-key-id k --apns-team-id t --apns-topic app": "read the APNs key",
		"--fcm-credentials junk":            "service account",
		"--fcm-credentials missing":         "--fcm-credentials",
		"--fcm-url localhost":               "--fcm-url",
		"--webpush-contact ops@example.com": "mailto:",
		"--webhook-allow-network 10.0.0.1":  "--webhook-allow-network",
	} {
		if status, _, stderr := invoke(t, "", "serve --listen 127.0.0.1:0 "+flags); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d: %s", flags, status, stderr)
		}
	}
}
