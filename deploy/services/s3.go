package services

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// SeaweedFSVersion is the release that is fetched.
const SeaweedFSVersion = "4.18"

// S3Region is the region that clients name in their signatures.
const S3Region = "us-east-1"

// S3 is one SeaweedFS process, which serves the S3 API.
//
// For 15 s after it starts, only the first bucket to be written takes objects at once.
// Writes to others wait until then.
type S3 struct {
	*process.Process
	// Address is the HOST:PORT of the S3 API, which is plain HTTP.
	Address              string
	AccessKey, SecretKey string
}

// NewS3 finds or fetches SeaweedFS, and prepares a server that is not yet running.
func NewS3(ctx context.Context, options Options) (*S3, error) {
	program, err := options.findSeaweedFS(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := options.folder("seaweedfs")
	if err != nil {
		return nil, err
	}
	parts := []string{"s3", "master", "volume", "filer"}
	ports, err := process.FreePorts(2*len(parts), process.Loopback)
	if err != nil {
		return nil, err
	}
	s := &S3{Address: process.Address(process.Loopback, ports[0]), AccessKey: rand.Text(), SecretKey: rand.Text()}
	identities := filepath.Join(dir, "identities.json")
	const admin = `{"identities": [{"name": "dunlin", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`
	if err := os.WriteFile(identities, fmt.Appendf(nil, admin, s.AccessKey, s.SecretKey), 0o600); err != nil {
		return nil, err
	}
	command := process.Command{
		Name: "seaweedfs", Path: program, Dir: options.Dir, Detach: options.Detach,
		// Growing one volume at a time spares the first bucket the wait.
		Env: []string{"WEED_MASTER_VOLUME_GROWTH_COPY_1=1"},
		Args: []string{
			"-logtostderr", "server", "-dir=" + dir, "-ip=" + process.Loopback, "-ip.bind=" + process.Loopback,
			"-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=4096",
			"-volume.max=1000", "-volume.minFreeSpace=100MiB", "-volume.preStopSeconds=0",
			"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
		},
	}
	for i, part := range parts {
		port, grpcPort := ports[2*i], ports[2*i+1]
		command.Args = append(command.Args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, grpcPort))
		// No setting moves all of its Unix sockets, and a folder's path may be too long for one.
		command.Leftovers = append(command.Leftovers,
			fmt.Sprintf("/tmp/seaweedfs-%s-%d.sock", part, port), fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpcPort))
	}
	s.Process = process.New(command)
	return s, nil
}

func (o Options) findSeaweedFS(ctx context.Context) (string, error) {
	if program, err := exec.LookPath("weed"); err == nil {
		return program, nil
	}
	dir, err := o.fetchConda(ctx, condaPackage{
		title: "SeaweedFS", folder: "seaweedfs-" + SeaweedFSVersion, spec: "seaweedfs=" + SeaweedFSVersion,
		otherwise: "put its program, weed, on the PATH",
	})
	return filepath.Join(dir, "bin", "weed"), err
}

// URL returns the endpoint of the S3 API.
func (s *S3) URL() string { return "http://" + s.Address }

// Start starts the server, or starts it again with its data, and returns once it serves.
func (s *S3) Start(ctx context.Context) error {
	if err := s.Process.Start(); err != nil {
		return err
	}
	if err := s.Await(ctx, func() error { return answers(ctx, s.URL()+"/healthz") }); err != nil {
		return err
	}
	return s.CheckLoopback()
}

// MakeBucket makes an empty bucket.
func (s *S3) MakeBucket(ctx context.Context, name string) error {
	client, err := minio.New(s.Address, &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), Region: S3Region, Transport: probes.Transport,
	})
	if err == nil {
		err = client.MakeBucket(ctx, name, minio.MakeBucketOptions{})
	}
	if err != nil {
		return fmt.Errorf("make the bucket %s: %w", name, err)
	}
	return nil
}
