//go:build cluster && linux

package deploytest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
)

const (
	dockerfile = "../docker/Dockerfile"
	// dockerGrace is what docker stop allows by default.
	dockerGrace = 10 * time.Second
)

// after returns the rest of each line of a file that starts with a pattern. There must be one.
func after(t *testing.T, path, pattern string) (rests []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`(.*)$`).FindAllStringSubmatch(read(t, path), -1) {
		rests = append(rests, match[1])
	}
	if rests == nil {
		t.Fatalf("no line of %s starts with %s", path, pattern)
	}
	return rests
}

func TestOneServer(t *testing.T) {
	binary := build(t)
	t.Run("the image", func(t *testing.T) { testImage(t, binary) })
	t.Run("the systemd unit", func(t *testing.T) { testUnit(t, binary) })
}

func testImage(t *testing.T, binary string) {
	var args, healthCheck []string
	check(t, json.Unmarshal([]byte(after(t, dockerfile, "CMD ")[0]), &args))
	check(t, json.Unmarshal([]byte(after(t, dockerfile, "HEALTHCHECK .* CMD ")[0]), &healthCheck))
	volume, host := t.TempDir(), newNetwork()()
	local := strings.NewReplacer(after(t, dockerfile, "VOLUME ")[0], volume, "0.0.0.0", host, "127.0.0.1", host).Replace
	command := process.Command{Name: "image", Path: binary, Args: args, Env: after(t, dockerfile, "ENV "), WorkDir: local(after(t, dockerfile, "WORKDIR ")[1])}
	ops, path, _ := strings.Cut(strings.TrimPrefix(local(healthCheck[len(healthCheck)-1]), "http://"), "/")
	server := container{start(t, command, local), ops, dockerGrace}
	server.awaitProbe(t, "/"+path)
	useServer(t, server, host, volume)
}

func testUnit(t *testing.T, binary string) {
	const unit = "../systemd/dunlin@.service"
	root, host := t.TempDir(), newNetwork()()
	state := filepath.Join(root, after(t, unit, "StateDirectory=")[0])
	check(t, os.Mkdir(state, 0o700))
	local := strings.NewReplacer("/usr/local/bin/dunlin", binary, "/etc/dunlin", root, "/var/lib", root, "/var/tmp", root, "%i", "serve", "127.0.0.1", host).Replace

	// It only warns of an unknown key, so any output fails.
	instance := filepath.Join(root, "dunlin@serve.service")
	write(t, instance, local(read(t, unit)))
	check(t, os.Chmod(instance, 0o644))
	if said, err := exec.CommandContext(bounded(t), "systemd-analyze", "verify", "--recursive-errors=no", instance).CombinedOutput(); err != nil || strings.Contains(string(said), "dunlin") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, said)
	}

	write(t, filepath.Join(root, "serve.toml"), local(read(t, "../systemd/serve.toml")))
	words := strings.Fields(local(after(t, unit, "ExecStart=")[0]))
	command := process.Command{Name: "unit", Path: words[0], Args: words[1:], Env: after(t, unit, "Environment="), WorkDir: local(after(t, unit, "WorkingDirectory=")[0])}
	server := container{start(t, command, local), host + ":7422", must(time.ParseDuration(after(t, unit, "TimeoutStopSec=")[0] + "s"))(t)}
	server.awaitProbe(t, "/readyz")
	useServer(t, server, host, state)
}

// useServer chats and takes a backup. The data and the ledger must then both be under kept, the one
// folder that outlasts the process.
func useServer(t *testing.T, server container, host, kept string) {
	secrets := must(filepath.Glob(filepath.Join(kept, "*", "token-secret")))(t)
	if len(secrets) != 1 {
		t.Fatalf("%s has the token secrets %v, want one", kept, secrets)
	}
	front{url: "http://" + host + ":7420", secret: strings.TrimSpace(read(t, secrets[0]))}.chatThrough(t)
	backup := exec.CommandContext(bounded(t), server.Command.Path, "backup", "--out", t.TempDir())
	backup.Dir, backup.Env = server.Command.WorkDir, server.Command.Env
	check(t, process.Run(backup))
	if ledgers := must(filepath.Glob(filepath.Join(kept, "*-ledger")))(t); len(ledgers) != 1 {
		t.Errorf("%s has the ledgers %v, want one", kept, ledgers)
	}
	server.terminate(t)
}

func TestReleasesAndImagesKnowTheirVersion(t *testing.T) {
	flags := func(path string) string { return after(t, path, `\s*go build .*-ldflags "`)[0] }
	fromImage, _, _ := strings.Cut(flags(dockerfile), `$VERSION"`)
	fromRelease, _, _ := strings.Cut(flags("../release.sh"), `$version"`)
	if fromImage != fromRelease {
		t.Fatalf("the image is linked with %q, and a release with %q", fromImage, fromRelease)
	}
	t.Setenv("CGO_ENABLED", "0")
	if got := output(t, "go", "run", "-ldflags", fromRelease+"v1.2.3", "../../cmd/dunlin", "--version"); got != "v1.2.3\n" {
		t.Errorf("the version is %q", got)
	}
}
