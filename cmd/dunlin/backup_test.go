package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// besideServer returns a client of the server that last used the data folder.
func besideServer(t *testing.T, user string, role protocol.Role) *dunlin.Client {
	client, err := connectionFlags{signerFlags: signerFlags{Data: defaultData}}.connect(user, role)
	check(t, err)
	return client
}

func moveAllToCold(t *testing.T) {
	succeed(t, "", "retention set --cold-after 1us")
	succeed(t, "", "tiering run")
}

func loseDataFolder(t *testing.T, stop func() string) {
	stop()
	check(t, os.RemoveAll(defaultData))
}

func awaitInRestored(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// hookInbox is a webhook's receiver that drops repeats by their id, as the docs advise.
type hookInbox struct {
	mu    sync.Mutex
	texts map[string]string
}

func (in *hookInbox) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var payload protocol.WebhookPayload
	body, err := io.ReadAll(r.Body)
	in.mu.Lock()
	defer in.mu.Unlock()
	id := r.Header.Get("webhook-id")
	if _, repeat := in.texts[id]; !repeat && err == nil && protocol.Unmarshal(body, &payload) == nil {
		in.texts[id] = payload.Data.Text
	}
}

func (in *hookInbox) has(text string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, got := range in.texts {
		if got == text {
			return true
		}
	}
	return false
}

func TestRestoreBringsBackALiveServer(t *testing.T) {
	inFreshFolder(t)
	t.Setenv("DUNLIN_RATE_LIMIT", "0")
	t.Setenv("DUNLIN_WEBHOOK_ALLOW_NETWORK", "127.0.0.1/32")
	inbox := &hookInbox{texts: make(map[string]string)}
	receiver := httptest.NewServer(inbox)
	t.Cleanup(receiver.Close)
	_, stop := serve(t)
	ctx, ann := t.Context(), besideServer(t, "ann", protocol.RoleMember)
	_, err := besideServer(t, "root", protocol.RoleAdmin).CreateWebhook(ctx, protocol.WebhookSettings{URL: receiver.URL})
	check(t, err)
	check(t, os.WriteFile("plan.txt", []byte("the file's bytes"), 0o600))
	check(t, os.MkdirAll(defaultData+"/acme/users", 0o700))
	check(t, os.WriteFile(defaultData+"/acme/users/ops@example.com.key", []byte("account"), 0o600))
	succeed(t, "", "send -u ann @bob cold heron --file plan.txt")
	succeed(t, "", "send --workspace other -u cat @dan another tenant")
	moveAllToCold(t)
	succeed(t, "", "send -u bob @ann hot")
	succeed(t, "", "hold create --matter early --user bob")
	bobs := strings.TrimSpace(succeed(t, "", "token bob"))
	reads := []string{"history @ann --all --json --token " + bobs, "history --workspace other -u dan @cat --json", "hold list --json"}
	var before []string
	for _, read := range reads {
		before = append(before, succeed(t, "", read))
	}

	busy, err := ann.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"eve"}})
	check(t, err)
	const early, all = 5, 40
	send := func(from, to int) {
		for i := from; i < to; i++ {
			if _, err := ann.Send(ctx, protocol.SendRequest{ChannelID: busy.ID, Text: fmt.Sprint(i)}); err != nil {
				t.Error(err)
			}
		}
	}
	send(0, early)
	var meanwhile sync.WaitGroup
	meanwhile.Go(func() { send(early, all-1) })
	meanwhile.Go(func() {
		if status, _, stderr := invoke(t, "", "tiering run"); status != 0 {
			t.Error(stderr)
		}
	})
	status, _, stderr := invoke(t, "", "backup --out copy")
	if meanwhile.Wait(); status != 0 {
		t.Fatal(stderr)
	}
	send(all-1, all)
	awaitInRestored(t, "the webhook has all", func() bool { return inbox.has(fmt.Sprint(all - 1)) })
	conn, err := ann.Connect(ctx, dunlin.Options{Transport: dunlin.WebSocket})
	check(t, err)
	position := conn.Position()
	conn.Close()
	wantFailure(t, "backup --out copy", "not empty")
	wantFailure(t, "restore copy", "not empty")

	loseDataFolder(t, stop)
	check(t, os.Mkdir(defaultData, 0o755))
	succeed(t, "", "restore copy")
	if info, err := os.Stat(defaultData); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != 0o700) {
		t.Errorf("data folder: %v, %v", info, err)
	}
	if key, err := os.ReadFile(defaultData + "/acme/users/ops@example.com.key"); string(key) != "account" {
		t.Errorf("the ACME key is %q: %v", key, err)
	}
	serve(t)
	for i, read := range reads {
		if got := succeed(t, "", read); got != before[i] || got == "" {
			t.Errorf("dunlin %s printed %s, want %s", read, got, before[i])
		}
	}
	ann = besideServer(t, "ann", protocol.RoleMember)
	var first protocol.Message
	firstLine, _, _ := strings.Cut(before[0], "\n")
	check(t, protocol.Unmarshal([]byte(firstLine), &first))
	file, err := ann.Download(ctx, first.Files[0].ID, dunlin.DownloadOptions{})
	check(t, err)
	defer file.Close()
	if content, err := io.ReadAll(file); string(content) != "the file's bytes" {
		t.Errorf("the file has %q: %v", content, err)
	}
	page, err := ann.MessagePage(ctx, busy.ID, dunlin.MessageQuery{Page: dunlin.Page{Limit: all}})
	check(t, err)
	slices.Reverse(page.Messages)
	for i, message := range page.Messages {
		if message.Text != fmt.Sprint(i) || message.Seq != page.Messages[0].Seq+uint64(i) {
			t.Errorf("message %d is %+v", i, message)
		}
	}
	if count := len(page.Messages); count < early || count >= all {
		t.Errorf("%d messages are back, want from %d to %d", count, early, all-1)
	}

	// The next message takes a seq that the device, the webhook and the old index have seen.
	conn, err = ann.Connect(ctx, dunlin.Options{Transport: dunlin.WebSocket, Resume: position})
	check(t, err)
	defer conn.Close()
	succeed(t, "", "send -u eve @ann reused")
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for reset, arrived := false, false; !arrived; {
		update, err := conn.Next(waiting)
		check(t, err)
		event, _ := update.(dunlin.Event)
		if reset, arrived = reset || update == (dunlin.Reset{}), event.Text == "reused"; arrived && !reset {
			t.Error("the device was not told to reset")
		}
	}
	awaitInRestored(t, "the webhook has the new message", func() bool { return inbox.has("reused") })
	for _, word := range []string{"heron", "reused"} {
		awaitInRestored(t, "search finds "+word, func() bool { return strings.Contains(succeed(t, "", "search --json -u ann "+word), `"text"`) })
	}
}

func TestRestoreRepeatsWhatTheLedgerHas(t *testing.T) {
	const erased = "zanzibarquokka"
	inFreshFolder(t)
	t.Setenv("DUNLIN_SEARCH", "false") // no backup has the index
	_, stop := serve(t)
	check(t, os.WriteFile("secret.txt", []byte(erased), 0o600))
	succeed(t, "", "send -u eve @bob --file secret.txt "+strings.Repeat(erased+",", 40))
	moveAllToCold(t)
	succeed(t, "", "send -u eve @bob "+erased)
	succeed(t, "", "send -u bob @eve stays")
	succeed(t, "", "send -u held @cat evidence")
	succeed(t, "", "hold create --matter old --user eve")
	succeed(t, "", "backup --out copy")
	if found := filesHoldingIn(t, "copy", erased); len(found[".parquet"]) == 0 || len(found) < 2 {
		t.Fatalf("the backup has the word only in %q, so its absence would prove little", found)
	}
	succeed(t, "", "hold release old")
	succeed(t, "", "erase --user eve --yes")
	succeed(t, "", "erase --user bob --dry-run")
	wantPrinted(t, "erase --user held --yes", "destroyed 1 ")
	succeed(t, "", "hold create --matter late --user held")
	succeed(t, "", "retention set --workspace other --keep-at-least 3y")

	loseDataFolder(t, stop)
	check(t, os.Rename(defaultData+"-ledger", "moved"))
	wantFailure(t, "restore copy", "--without-ledger")
	wantPrinted(t, "restore copy --without-ledger --data forgetful", "was not read")
	if len(filesHoldingIn(t, "forgetful", erased)) == 0 || len(filesHoldingIn(t, "moved", erased)) > 0 {
		t.Error("the word is not in what was restored without the ledger, or is in the ledger")
	}
	wantPrinted(t, "restore copy --ledger moved", "6 entries", "kept by the legal hold late 1 ")
	if left := filesHolding(t, erased); len(left) > 0 {
		t.Errorf("before the server starts, the word is in %q", left)
	}
	_, stop = serve(t)
	if history := succeed(t, "", "history -u bob @eve") + succeed(t, "", "history -u cat @held"); strings.Count(history, "\n") != 1 || !strings.Contains(history, "stays") {
		t.Errorf("members see %q", history)
	}
	wantPrinted(t, "hold list --released", "late in force", "old released")
	wantPrinted(t, "retention show --workspace other", "keep-at-least 3y")
	wantPrinted(t, "erase --user eve --status", "destroyed 2 ", "done")

	// The restored server goes on with the same ledger, so the same backup stays good.
	succeed(t, "", "hold create --matter later --all")
	wantPrinted(t, "restore copy --ledger moved --check", "is whole", "7 entries")
	check(t, os.RemoveAll("moved"))
	wantFailure(t, "erase --user bob --yes", "the erasure was not begun")
	wantFailure(t, "hold create --matter last --all", "a restore would undo it")
	wantFailure(t, "backup --out next", "--new-ledger")
	succeed(t, "", "backup --out next --new-ledger")
	succeed(t, "", "hold create --matter last --all")
	if log := stop(); !strings.Contains(log, "the ledger is not there") {
		t.Errorf("the log does not name the cause: %s", log)
	}
}

func TestARehearsalAddsNothingToALiveServersLedger(t *testing.T) {
	inFreshFolder(t)
	t.Setenv("DUNLIN_SEARCH", "false")
	serve(t)
	succeed(t, "", "backup --out copy")
	t.Setenv("DUNLIN_DATA", "rehearsal")
	succeed(t, "", "restore copy")
	serve(t)
	wantFailure(t, "erase --user ann --yes", "the erasure was not begun")
	wantFailure(t, "backup --out own", "is running")
	succeed(t, "", "backup --out own --new-ledger")
	succeed(t, "", "hold create --matter trial --all")
	succeed(t, "", "hold create --matter real --all --data "+defaultData)
	wantPrinted(t, "restore copy --check", "has 1 entry")

	// One that says what it is has no need of a running server's lock.
	t.Setenv("DUNLIN_DATA", "declared")
	succeed(t, "", "restore copy --rehearsal")
	serve(t)
	wantPrinted(t, "hold list", "real")
	succeed(t, "", "hold release real")
	wantPrinted(t, "restore copy --check", "has 1 entry")
}

func TestBackupAndRestoreRefuse(t *testing.T) {
	inFreshFolder(t)
	t.Setenv("DUNLIN_SEARCH", "false")
	url, _ := serve(t)
	check(t, os.WriteFile("plan.txt", []byte("plan"), 0o600))
	succeed(t, "", "send -u ann @bob --file plan.txt hello")
	remotely := " --data nowhere --url " + url + " --token "
	for _, claims := range []string{"--role admin", "--role compliance", "--role admin --workspace other"} {
		wantFailure(t, "backup --out copy"+remotely+succeed(t, "", "token root "+claims), "no role may take one")
	}
	operators := succeed(t, "", "token ops --backup")
	wantFailure(t, "status"+remotely+operators, "signature")
	wantFailure(t, "backup --out gs://bucket/copy", "neither a folder nor")
	wantFailure(t, "backup --out "+defaultData+"/objects/files/copy", "must be outside")
	wantFailure(t, "serve --listen=127.0.0.1:0 --ledger "+defaultData+"/ledger", "must be outside")
	succeed(t, "", "backup --out copy"+remotely+operators)
	wantPrinted(t, "audit --user ops", "takeBackup")

	var damaged int
	check(t, filepath.WalkDir("copy", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		whole, err := os.ReadFile(path)
		check(t, err)
		flipped := bytes.Clone(whole)
		flipped[len(whole)/2] ^= 1
		check(t, os.WriteFile(path, flipped, 0o600))
		wantFailure(t, "restore copy --check", entry.Name())
		if string(whole) == "plan" { // the last file, so the rest has been written by then
			check(t, os.WriteFile(path, []byte("plans"), 0o600))
			wantFailure(t, "restore copy --data new", entry.Name()+" has changed")
			check(t, os.Remove(path))
			wantFailure(t, "restore copy --check", entry.Name()+" is missing")
		}
		damaged++
		return os.WriteFile(path, whole, 0o600)
	}))
	if left, err := os.ReadDir("new"); err != nil || damaged != 5 || len(left) > 0 {
		t.Errorf("%d files were damaged, and a restore that failed left %v: %v", damaged, left, err)
	}
	manifest, err := os.ReadFile("copy/manifest.json")
	check(t, err)
	check(t, os.WriteFile("copy/manifest.json", bytes.Replace(manifest, []byte(`"version":1`), []byte(`"version":2`), 1), 0o600))
	wantFailure(t, "restore copy --data new", "newer version")
	check(t, os.WriteFile("new/restoring", nil, 0o600))
	wantFailure(t, "serve --listen=127.0.0.1:0 --data new", "has not finished")
}
