//go:build cluster

package objectstore

import (
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func TestS3(t *testing.T) {
	server := servicestest.S3(t)
	config := S3Config{Endpoint: "http://" + server.Address, Bucket: server.Bucket, AccessKey: server.AccessKey, SecretKey: server.SecretKey}
	bucket, err := OpenS3(t.Context(), config)
	check(t, err)
	defer bucket.Close()
	testContract(t, bucket, 17<<20) // more than the client sends in one request

	config.Bucket = "missing"
	if _, err := OpenS3(t.Context(), config); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("opening a missing bucket gave %v", err)
	}
}
