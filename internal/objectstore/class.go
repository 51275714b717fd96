package objectstore

import (
	"context"
	"fmt"

	"github.com/minio/minio-go/v7"
)

// Classed is a [Store] that has storage classes.
type Classed interface {
	// SetClass changes an object's class, and nothing else. It copies the object onto itself,
	// so it may bring back one that is deleted meanwhile.
	SetClass(ctx context.Context, key, class string) error
}

// InstantClasses are the classes of S3, and of Google's storage, whose objects are read
// without a restore.
var InstantClasses = []string{"STANDARD", "STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER_IR", "NEARLINE", "COLDLINE"}

var _ Classed = (*S3)(nil)

// SetClass implements [Classed].
func (s *S3) SetClass(ctx context.Context, key, class string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	headers := map[string]string{"x-amz-storage-class": class, "x-amz-metadata-directive": "REPLACE"}
	if _, err := s.client.CopyObject(ctx, s.bucket, s.prefix+key, s.bucket, s.prefix+key, headers, minio.CopySrcOptions{}, minio.PutObjectOptions{}); err != nil {
		return fmt.Errorf("change the class of %s: %w", key, s3Error(err))
	}
	return nil
}
