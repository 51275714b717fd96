package main

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

// inFreshFolder gives a test its own working folder and no DUNLIN_* variables.
func inFreshFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "DUNLIN_") {
			t.Setenv(name, "") // which restores it afterwards
			check(t, os.Unsetenv(name))
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func invoke(t *testing.T, stdin, args string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(t.Context(), strings.Fields(args), console{strings.NewReader(stdin), &out, &errs})
	return status, out.String(), errs.String()
}

func succeed(t *testing.T, stdin, args string) string {
	t.Helper()
	status, stdout, stderr := invoke(t, stdin, args)
	if status != 0 {
		t.Fatalf("dunlin %s: status %d: %s", args, status, stderr)
	}
	return stdout
}

func wantFailure(t *testing.T, args, cause string) {
	t.Helper()
	if status, _, stderr := invoke(t, "", args); status == 0 || !strings.Contains(stderr, cause) {
		t.Errorf("dunlin %s: status %d: %q, want %q named", args, status, stderr, cause)
	}
}

// serve runs a server until stop, which returns its log.
func serve(t *testing.T) (url string, stop func() (log string)) {
	ctx, cancel := context.WithCancel(t.Context())
	welcome, out := io.Pipe()
	var log strings.Builder
	status := make(chan int, 1)
	go func() {
		defer out.Close()
		status <- run(ctx, []string{"serve", "--listen=127.0.0.1:0", "--log-level=debug", "--log-format=json"}, console{out: out, err: &log})
	}()
	stop = sync.OnceValue(func() string {
		cancel()
		_, _ = io.Copy(io.Discard, welcome)
		if got := <-status; got != 0 {
			t.Errorf("serve ended with status %d: %s", got, log.String())
		}
		return log.String()
	})
	t.Cleanup(func() { stop() })
	for lines := bufio.NewScanner(welcome); lines.Scan(); {
		if url, ok := strings.CutPrefix(lines.Text(), "Dunlin is listening on "); ok {
			return url, stop
		}
	}
	t.Fatal("serve did not say where it listens")
	return "", nil
}

func TestCommandsBesideAServerNeedNoSetup(t *testing.T) {
	inFreshFolder(t)
	wantFailure(t, "token alice", "dunlin serve")
	url, stop := serve(t)
	wantFailure(t, "serve --listen=127.0.0.1:0", "another server is already using ./dunlin-data")

	succeed(t, "", "send -u alice @bob private words")
	succeed(t, "two\nlines \x1b[31m\n", "send -u bob @alice")
	succeed(t, "by chat\n", "chat @bob -u alice")
	wantFailure(t, "history -u eve @alice", "not a channel that you are in")
	bobs := strings.TrimSpace(succeed(t, "", "token bob --ttl 2d"))
	printed := succeed(t, "", "history @alice -n 2 --data nowhere --url "+url+" --token "+bobs)
	if !regexp.MustCompile(`^.* bob: two.+lines .+31m\n.* alice: by chat\n$`).MatchString(printed) || strings.Contains(printed, "\x1b") {
		t.Errorf("history printed %q", printed)
	}

	log := stop()
	for line := range strings.Lines(log) {
		if !protocol.RawJSON(line).IsValid() || strings.Contains(line, "private words") || strings.Contains(line, bobs) {
			t.Errorf("log line %q", line)
		}
	}
	if info, err := os.Stat(defaultData); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != 0o700) {
		t.Errorf("data folder: %v, %v", info, err)
	}

	serve(t)
	var texts []string
	for line := range strings.Lines(succeed(t, "", "history @alice --all --json --token "+bobs)) {
		var message protocol.Message
		check(t, protocol.Unmarshal([]byte(line), &message))
		texts = append(texts, message.Text)
	}
	if want := []string{"private words", "two\nlines \x1b[31m", "by chat"}; !slices.Equal(texts, want) {
		t.Errorf("after a restart, history is %q, want %q", texts, want)
	}
}

func TestServeRefusesUnsafeSettings(t *testing.T) {
	inFreshFolder(t)
	const serve = "serve --listen=127.0.0.1:0 "
	wantFailure(t, serve+"--token-secret=short", "32 or more")
	wantFailure(t, serve+"--token-issuer=me", "--jwks-url")
	wantFailure(t, serve+"--rate-limit=-1", "--rate-limit")
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	inFreshFolder(t)
	parse := func(config string, args ...string) (*serveCommand, error) {
		path := filepath.Join(t.TempDir(), "dunlin.toml")
		check(t, os.WriteFile(path, []byte(config), 0o600))
		t.Setenv("DUNLIN_CONFIG", path)
		var parsed commands
		_, err := parse(newParser(&parsed, console{}), append([]string{"serve"}, args...))
		return &parsed.Serve, err
	}
	t.Setenv("DUNLIN_LISTEN", "variable:1")
	t.Setenv("DUNLIN_DATA", "variable")
	got, err := parse("\ufeffdata = 'file'\r\nlisten = 'file:1'\r\n\r\nRate_Limit = 5\r\nlog-level = 'warn'\r\nbehind-tls-proxy = true\r\nallow-origin = ['https://a.example', 'https://b.example']", "--data=flag")
	check(t, err)
	if got.Data != "flag" || got.Listen != "variable:1" || got.RateLimit != 5 || got.LogLevel != slog.LevelWarn || !got.BehindTLSProxy || len(got.AllowOrigin) != 2 {
		t.Errorf("parsed %+v", got)
	}
	for config, cause := range map[string]string{
		"lisen = 'x'":                    `unknown key "lisen"`,
		"\nlisten = ":                    "line 2",
		"rate-limit = 'many'":            "rate-limit",
		"rate-limit = 1\nrate_limit = 2": "twice",
	} {
		if _, err := parse(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, want %q named", config, err, cause)
		}
	}
}

func TestDocsNameEveryServerFlag(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	check(t, err)
	var docs []byte
	for _, page := range pages {
		text, err := os.ReadFile(page)
		check(t, err)
		docs = append(docs, text...)
	}
	for _, command := range newParser(new(commands), console{}).Model.Leaves(true) {
		for _, flag := range command.Flags {
			if flagNamed(command.Flags, configFlag) != nil && !flag.Hidden && !strings.Contains(string(docs), "`--"+flag.Name+"`") {
				t.Errorf("no page of the docs names --%s", flag.Name)
			}
		}
	}
}

func TestEveryCommandCanRun(t *testing.T) {
	for _, command := range newParser(new(commands), console{}).Model.Leaves(false) {
		if _, runs := reflect.TypeAssert[runner](command.Target.Addr()); !runs {
			t.Errorf("dunlin %s is not a runner", command.Path())
		}
	}
}
