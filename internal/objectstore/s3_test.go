//go:build cluster

package objectstore

import (
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func TestS3(t *testing.T) {
	server := servicestest.S3(t)
	config := S3Config{Endpoint: "http://" + server.Address, Bucket: server.Bucket, AccessKey: server.AccessKey, SecretKey: server.SecretKey}
	bucket, err := OpenS3(t.Context(), config)
	check(t, err)
	defer bucket.Close()
	testContract(t, bucket, singlePutBytes+1)

	const key = "classed/w=%41/a"
	put(t, bucket, key, []byte("content"))
	check(t, bucket.SetClass(t.Context(), key, "STANDARD_IA"))
	info, err := bucket.client.StatObject(t.Context(), server.Bucket, key, minio.StatObjectOptions{})
	if class := info.Metadata.Get("X-Amz-Storage-Class"); err != nil || class != "STANDARD_IA" || info.Size != int64(len("content")) {
		t.Errorf("after a change of class, the object has the class %q and %d bytes, %v", class, info.Size, err)
	}

	config.Bucket = "missing"
	if _, err := OpenS3(t.Context(), config); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("opening a missing bucket gave %v", err)
	}
}
