// Command upload measures the memory that one large upload adds to the server, sent in
// one request and by tus, at one size and at ten times that. It reads each file back,
// and prints a Markdown table. It needs Linux, and disk for the larger size.
//
//	go run ./upload -bin PATH_TO_DUNLIN [-cluster]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	growth = 10
	user   = "uploader"
)

// method is one way to upload.
type method struct {
	name   string
	upload func(ctx context.Context, t *target.Target, client *dunlin.Client, content io.Reader, size int64) (protocol.File, error)
}

func methods() []method {
	return []method{
		{"one request", post},
		{"one request, of unknown length", func(ctx context.Context, t *target.Target, client *dunlin.Client, content io.Reader, _ int64) (protocol.File, error) {
			return post(ctx, t, client, content, -1)
		}},
		{"tus", func(ctx context.Context, _ *target.Target, client *dunlin.Client, content io.Reader, size int64) (protocol.File, error) {
			return client.Upload(ctx, content, dunlin.UploadOptions{Size: size})
		}},
	}
}

func main() { command.Main("upload", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	options := target.Options{Files: true}
	flags := flag.NewFlagSet("upload", flag.ExitOnError)
	options.Register(flags)
	flags.BoolVar(&options.Cluster, "cluster", false, "measure a local cluster on S3, not an embedded server")
	mebibytes := flags.Int64("mib", 1024, "the smaller file's size, in MiB")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 || *mebibytes < 1 {
		return errors.New("there are no arguments but flags, and -mib must be above zero")
	}
	largest := growth * *mebibytes
	options.Env = append(options.Env, fmt.Sprintf("DUNLIN_MAX_FILE_SIZE=%dMiB", largest), fmt.Sprintf("DUNLIN_MAX_UNSENT_SIZE=%dMiB", 2*largest))

	fmt.Fprintln(out, "| upload | size | added memory | up | down |\n| --- | --- | --- | --- | --- |")
	for _, size := range []int64{*mebibytes << 20, largest << 20} {
		for _, m := range methods() {
			// Each has new servers, whose memory no earlier upload has grown.
			if err := target.Run(ctx, options, func(ctx context.Context, t *target.Target) error { return measure(ctx, t, m, size, out) }); err != nil {
				return fmt.Errorf("%s, %d MiB: %w", m.name, size>>20, err)
			}
		}
	}
	return nil
}

func measure(ctx context.Context, t *target.Target, m method, size int64, out io.Writer) error {
	client, err := t.Client(user, protocol.RoleMember, 0)
	if err != nil {
		return err
	}
	// A new SeaweedFS takes many seconds over its first write.
	if len(t.EdgeNodes) > 0 {
		if _, err := client.Upload(ctx, strings.NewReader("first"), dunlin.UploadOptions{}); err != nil {
			return err
		}
	}
	servers := slices.Concat(t.Cores, t.EdgeNodes)
	before, err := resetPeaks(servers)
	if err != nil {
		return err
	}
	sent, began := crc32.NewIEEE(), time.Now()
	file, err := m.upload(ctx, t, client, io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent), size)
	if err != nil {
		return err
	}
	up := time.Since(began)
	peak, err := sumOfPeaks(servers)
	if err != nil {
		return err
	}

	received, began := crc32.NewIEEE(), time.Now()
	content, err := client.Download(ctx, file.ID, dunlin.DownloadOptions{})
	if err != nil {
		return err
	}
	defer content.Close()
	if n, err := io.Copy(received, content); err != nil || n != size || received.Sum32() != sent.Sum32() {
		return errors.Join(fmt.Errorf("the file came back changed, as %d bytes", n), err)
	}
	rate := func(took time.Duration) float64 { return float64(size) / 1e6 / took.Seconds() }
	_, err = fmt.Fprintf(out, "| %s | %d MiB | %.1f MB | %.0f MB/s | %.0f MB/s |\n", m.name, size>>20, float64(peak-before)/1e6, rate(up), rate(time.Since(began)))
	return err
}

func post(ctx context.Context, t *target.Target, _ *dunlin.Client, content io.Reader, size int64) (file protocol.File, _ error) {
	token, err := t.Token(user)
	if err != nil {
		return file, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.Edges[0]+protocol.FilesPath, content)
	if err != nil {
		return file, err
	}
	request.ContentLength = size
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return file, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusCreated {
		return file, errors.Join(fmt.Errorf("the server answered %d: %s", response.StatusCode, body), err)
	}
	err = protocol.Unmarshal(body, &file)
	return file, err
}
