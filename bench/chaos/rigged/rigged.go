// Package rigged builds a dunlin whose clock can be set wrong, and if asked with planted
// faults. It hands the compiler changed copies of the source, through go build -overlay,
// so the product's own code has no trace of either.
package rigged

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dunlin-im/dunlin/deploy/process"
)

const (
	module   = "github.com/dunlin-im/dunlin"
	program  = "./cmd/dunlin"
	hookPath = "internal/chaoshook"
)

var (
	//go:embed hook/hook.go
	hookSource []byte

	clockReads    = regexp.MustCompile(`\btime\.(Now|Since|Until)\b`)
	packageClause = regexp.MustCompile(`(?m)^package \w+`)
)

// Build builds the source in root into dir, and returns the program's path.
func Build(ctx context.Context, root, dir string, plants []Plant) (string, error) {
	changed, err := changeSources(ctx, root, plants)
	if err != nil {
		return "", err
	}
	changed[filepath.Join(root, hookPath, "hook.go")] = hookSource
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range changed {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".overlay"))
		if err := os.WriteFile(overlay.Replace[path], source, 0o600); err != nil {
			return "", err
		}
	}
	listing, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "dunlin")
	if err := os.WriteFile(overlayFile, listing, 0o600); err != nil {
		return "", err
	}
	return binary, process.Run(goCommand(ctx, root, "build", "-overlay", overlayFile, "-ldflags=-w", "-o", binary, program))
}

// changeSources returns the files that differ, by path. Every line keeps its number.
func changeSources(ctx context.Context, root string, plants []Plant) (map[string][]byte, error) {
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	paths, err := goCommand(ctx, root, "list", "-deps", "-f", ownFiles, program).Output()
	if err != nil {
		return nil, fmt.Errorf("list the sources in %s: %w", root, err)
	}
	changed := map[string][]byte{}
	for line := range strings.Lines(string(paths)) {
		path := strings.TrimSuffix(line, "\n")
		original, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		source := original
		for _, plant := range plants {
			if path == filepath.Join(root, plant.file) {
				if source, err = plant.apply(source); err != nil {
					return nil, err
				}
			}
		}
		if clockReads.Match(source) {
			source = append(clockReads.ReplaceAll(source, []byte("chaoshook.$1")), "\nvar _ time.Time\n"...)
		}
		if !bytes.Equal(source, original) {
			end := packageClause.FindIndex(source)[1]
			changed[path] = fmt.Appendf(nil, "%s; import chaoshook %q%s\nvar _ = chaoshook.Now\n", source[:end], module+"/"+hookPath, source[end:])
		}
	}
	for _, plant := range plants {
		if changed[filepath.Join(root, plant.file)] == nil {
			return nil, fmt.Errorf("the plant %s needs the file %s", plant.Guarantee, plant.file)
		}
	}
	return changed, nil
}

func goCommand(ctx context.Context, root string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "go", arguments...)
	command.Dir, command.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	return command
}
