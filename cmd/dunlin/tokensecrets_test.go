package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// This follows the steps in docs/secrets.md, while a backend sends without pause.
func TestTheTokenSecretRotatesUnderTraffic(t *testing.T) {
	for name, given := range map[string]bool{"in the data folder": false, "in files of its own": true} {
		t.Run(name, func(t *testing.T) {
			inFreshFolder(t)
			current := filepath.Join(defaultData, "token-secret")
			if given {
				current = "secret"
				check(t, os.WriteFile(current, []byte(strings.Repeat("old ", 10)), 0o600))
				t.Setenv("DUNLIN_TOKEN_SECRET_FILE", current)
				t.Setenv("DUNLIN_PREVIOUS_TOKEN_SECRET_FILE", current+"-previous")
			}
			rotateTokenSecret(t, current, current+"-previous")
		})
	}
}

func rotateTokenSecret(t *testing.T, current, previous string) {
	t.Setenv("DUNLIN_RATE_LIMIT", "0")
	url, stop := serve(t)
	ctx := t.Context()
	issue := func(args string) string { return strings.TrimSpace(succeed(t, "", "token "+args)) }
	as := func(token string) *dunlin.Client {
		client, err := dunlin.New(dunlin.Config{URL: url, Token: token})
		check(t, err)
		return client
	}
	oldAlice, oldBackup := as(issue("alice")), as(issue("me --backup"))
	_, oldCode, _ := strings.Cut(issue("carol --link"), "#/sign-in/")
	dm, err := oldAlice.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"bob"}})
	check(t, err)
	file, err := oldAlice.Upload(ctx, strings.NewReader("attached"), dunlin.UploadOptions{Name: "a.txt"})
	check(t, err)
	fileLink, err := oldAlice.FileLink(ctx, file.ID, time.Hour)
	check(t, err)
	bob, err := as(issue("bob")).Connect(ctx, dunlin.Options{})
	check(t, err)
	defer bob.Close()

	var (
		backend atomic.Pointer[dunlin.Client]
		sent    atomic.Int64
		sender  sync.WaitGroup
	)
	backend.Store(oldAlice)
	sending, stopSending := context.WithCancel(ctx)
	defer sender.Wait()
	defer stopSending()
	sender.Go(func() {
		for pace := time.Tick(5 * time.Millisecond); sending.Err() == nil; <-pace {
			if _, err := backend.Load().Send(context.WithoutCancel(ctx), protocol.SendRequest{ChannelID: dm.ID, Text: "on"}); err != nil {
				t.Errorf("a send failed: %v", err)
			}
			sent.Add(1)
		}
	})
	awaitSends := func() {
		before := sent.Load()
		linktest.Await(t, "more is sent", func() bool { return sent.Load() > before+3 })
	}

	awaitSends()
	old, err := os.ReadFile(current)
	check(t, err)
	check(t, os.WriteFile(previous, old, 0o600))
	check(t, os.WriteFile(current, []byte("half written"), 0o600))
	if _, err := as(wronglySigned(t)).Channel(ctx, dm.ID); !protocol.HasCode(err, protocol.CodeInvalidToken) {
		t.Errorf("a token signed with a secret that is too short: %v", err)
	}
	awaitSends()
	check(t, os.WriteFile(current, []byte(strings.Repeat("new ", 10)), 0o600))
	newAlice := as(issue("alice"))
	_, err = newAlice.Channel(ctx, dm.ID)
	check(t, err)
	awaitSends()
	carol, err := as("").SignIn(ctx, oldCode)
	check(t, err)
	_, err = as(carol).ChannelPage(ctx, dunlin.Page{})
	check(t, err)
	backup, err := oldBackup.Backup(ctx, dunlin.BackupOptions{})
	check(t, err)
	_, err = io.Copy(io.Discard, backup)
	check(t, err)
	check(t, backup.Close())

	backend.Store(newAlice)
	awaitSends()
	check(t, os.Remove(previous))
	linktest.Await(t, "the old secret is refused", func() bool {
		awaitSends()
		_, err := oldAlice.Channel(ctx, dm.ID)
		return protocol.HasCode(err, protocol.CodeInvalidToken)
	})
	if _, err := oldBackup.Backup(ctx, dunlin.BackupOptions{}); !protocol.HasCode(err, protocol.CodeInvalidToken) {
		t.Errorf("a backup with the old secret: %v", err)
	}
	response, err := http.Get(fileLink.URL)
	check(t, err)
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("a link to a file, from before the rotation: %s", response.Status)
	}

	stopSending()
	sender.Wait()
	waiting, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	unheard := sent.Load()
	for event, err := range bob.Events(waiting) {
		if check(t, err); event.Type == protocol.TypeMessage {
			if unheard--; unheard == 0 {
				break
			}
		}
	}
	if status := bob.Status(); unheard != 0 || status.Connects != 1 {
		t.Errorf("bob lacks %d messages, with the status %+v", unheard, status)
	}
	bob.Close()
	if log := stop(); !strings.Contains(log, "loaded new token secrets") || strings.Contains(log, "new new") {
		t.Errorf("the log is %s", log)
	}
}

func wronglySigned(t *testing.T) string {
	signed, err := token.Sign([]byte("half written"), protocol.Identity{User: "alice"}, time.Now().Add(time.Hour))
	check(t, err)
	return signed
}

func TestAPreviousTokenSecretMustBeLongToo(t *testing.T) {
	inFreshFolder(t)
	wantFailure(t, "serve --listen=127.0.0.1:0 --previous-token-secret=short", "previous token secret has 5 bytes")
}
