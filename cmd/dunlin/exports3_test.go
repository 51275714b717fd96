//go:build cluster

package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/tiering/export/manifest"
)

// They share a server, which is slow to start.
func TestCommandsOnS3(t *testing.T) {
	s3 := servicestest.S3(t)
	t.Run("ExportToAPrefixVerifies", func(t *testing.T) { testExportToAPrefixVerifies(t, s3) })
	t.Run("BackupLedgerAndObjects", func(t *testing.T) { testBackupLedgerAndObjects(t, s3) })
}

func testExportToAPrefixVerifies(t *testing.T, s3 servicestest.Bucket) {
	const prefix = "Cases/Heron/"
	inFreshFolder(t)
	serve(t)
	succeed(t, "", "send -u alice @bob hello")
	command := fmt.Sprintf("export --format rsmf --out s3://%s/%s --s3-endpoint http://%s --s3-access-key %s --s3-secret-key %s", s3.Bucket, prefix, s3.Address, s3.AccessKey, s3.SecretKey)
	succeed(t, "", command)
	wantFailure(t, command, "not empty")

	client, err := minio.New(s3.Address, &minio.Options{Creds: credentials.NewStaticV4(s3.AccessKey, s3.SecretKey, "")})
	check(t, err)
	copied := make(fstest.MapFS)
	for found := range client.ListObjectsIter(t.Context(), s3.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		object, err := client.GetObject(t.Context(), s3.Bucket, found.Key, minio.GetObjectOptions{})
		check(t, err)
		content, err := io.ReadAll(object)
		check(t, err)
		copied[strings.TrimPrefix(found.Key, prefix)] = &fstest.MapFile{Data: content}
	}
	if m, err := manifest.Verify(copied, ""); err != nil || m.Counts.Messages != 1 {
		t.Errorf("the prefix has %+v: %v", m, err)
	}
}
