//go:build cluster

package servicestest

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/dunlin-im/dunlin/deploy/services"
)

func TestS3NeedsItsKeysAndLeavesNothingBehind(t *testing.T) {
	s3 := S3(t)
	client := func(secret string) *minio.Client {
		client, err := minio.New(s3.Address, &minio.Options{Creds: credentials.NewStaticV4(s3.AccessKey, secret, ""), Region: services.S3Region})
		check(t, err)
		return client
	}
	const text = "a few bytes"
	_, err := client(s3.SecretKey).PutObject(t.Context(), s3.Bucket, "note", strings.NewReader(text), int64(len(text)), minio.PutObjectOptions{})
	check(t, err)
	object, err := client(s3.SecretKey).GetObject(t.Context(), s3.Bucket, "note", minio.GetObjectOptions{})
	check(t, err)
	defer object.Close()
	if got, err := io.ReadAll(object); string(got) != text {
		t.Errorf("read %q, %v", got, err)
	}
	if _, err := client("wrong").StatObject(t.Context(), s3.Bucket, "note", minio.StatObjectOptions{}); err == nil {
		t.Error("a wrong secret key was taken")
	}
	check(t, s3.Kill())
	for _, path := range s3.Command.Leftovers {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s is left behind", path)
		}
	}
}
