//go:build cluster

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func testBackupLedgerAndObjects(t *testing.T, s3 servicestest.Bucket) {
	inFreshFolder(t)
	for name, value := range map[string]string{"ENDPOINT": "http://" + s3.Address, "BUCKET": s3.Bucket, "ACCESS_KEY": s3.AccessKey, "SECRET_KEY": s3.SecretKey} {
		t.Setenv("DUNLIN_S3_"+name, value)
	}
	_, stop := serve(t)
	check(t, os.WriteFile("plan.txt", []byte("plan"), 0o600))
	succeed(t, "", "send -u eve @bob --file plan.txt erased")
	succeed(t, "", "send -u bob @eve --file plan.txt stays")
	moveAllToCold(t)
	place := "s3://" + s3.Bucket + "/Backups/Monday"
	wantPrinted(t, "backup --out "+place, "s3://"+s3.Bucket+"/ledger")
	wantFailure(t, "backup --out "+place, "not empty")
	succeed(t, "", "erase --user eve --yes")
	loseDataFolder(t, stop)
	wantFailure(t, "restore "+place, "has a server's objects")

	client, err := minio.New(s3.Address, &minio.Options{Creds: credentials.NewStaticV4(s3.AccessKey, s3.SecretKey, "")})
	check(t, err)
	second := s3.Bucket + "-2"
	check(t, client.MakeBucket(t.Context(), second, minio.MakeBucketOptions{}))
	t.Setenv("DUNLIN_LEDGER", "s3://"+s3.Bucket+"/ledger")
	for _, bucket := range []string{second, ""} { // and then into the data folder
		t.Setenv("DUNLIN_S3_BUCKET", bucket)
		wantPrinted(t, "restore "+place, "destroyed 1 ")
		_, stop = serve(t)
		if history := succeed(t, "", "history -u bob @eve"); strings.Contains(history, "erased") || !strings.Contains(history, "stays") {
			t.Errorf("history is %q", history)
		}
		succeed(t, "", "hold create --user cat --matter in-"+bucket)
		loseDataFolder(t, stop)
	}
}
