package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// singlePutBytes is the most that is stored in one request. An upload in parts that a crash
// cuts short leaves them in the bucket, where no listing shows them.
const singlePutBytes = 64 << 20

// S3Config says where a bucket is. Only its keys are ever used to sign in.
type S3Config struct {
	// Endpoint is a URL with no path, such as https://s3.eu-west-1.amazonaws.com.
	Endpoint, Bucket     string
	AccessKey, SecretKey string
	// Region is the one that requests are signed for. If empty, the bucket is asked.
	Region string
	// Prefix, which may be any text, is put before every key.
	Prefix string
}

// S3 is a [Store] in a bucket.
type S3 struct {
	client    minio.Core
	transport *http.Transport
	bucket    string
	prefix    string
}

var _ Store = (*S3)(nil)

// OpenS3 returns once it has seen that the bucket exists.
func OpenS3(ctx context.Context, config S3Config) (*S3, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" ||
		strings.TrimSuffix(config.Endpoint, "/") != endpoint.Scheme+"://"+endpoint.Host {
		return nil, errors.New("the S3 endpoint must be a URL with only a scheme and a host, such as https://s3.eu-west-1.amazonaws.com")
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(config.AccessKey, config.SecretKey, ""),
		Secure: secure, Region: config.Region, Transport: transport,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the S3 client: %w", err)
	}
	s := &S3{client: *client, transport: transport, bucket: config.Bucket, prefix: config.Prefix}
	if err := s.Ping(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("open the S3 bucket %q at %s: %w", config.Bucket, endpoint.Host, err)
	}
	return s, nil
}

// Ping returns nil if the bucket answers.
func (s *S3) Ping(ctx context.Context) error {
	if exists, err := s.client.BucketExists(ctx, s.bucket); !exists {
		return cmp.Or(err, errors.New("it does not exist"))
	}
	return nil
}

// Close hangs up idle connections.
func (s *S3) Close() { s.transport.CloseIdleConnections() }

// Put implements [Store]. The content passes through a temporary file: given a mere
// stream, the client holds whole parts in memory and cannot retry.
func (s *S3) Put(ctx context.Context, key string, content io.Reader) (int64, error) {
	if err := checkKey(key); err != nil {
		return 0, err
	}
	spool, err := os.CreateTemp("", "dunlin-object-")
	if err != nil {
		return 0, diskError(err)
	}
	// Where an open file can lose its name, a crash then leaves nothing behind.
	if os.Remove(spool.Name()) != nil {
		defer os.Remove(spool.Name())
	}
	defer spool.Close()
	size, err := io.Copy(spool, content)
	if err == nil {
		_, err = s.client.Client.PutObject(ctx, s.bucket, s.prefix+key, io.NewSectionReader(spool, 0, size), size, minio.PutObjectOptions{DisableMultipart: size <= singlePutBytes})
	}
	if err != nil {
		return 0, fmt.Errorf("store an object: %w", s3Error(diskError(err)))
	}
	return size, nil
}

// Read implements [Store].
func (s *S3) Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if err := errors.Join(checkKey(key), options.SetRange(offset, offset+length-1)); err != nil {
		return nil, err
	}
	body, _, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, s3Error(err))
	}
	return body, nil
}

// Delete implements [Store].
func (s *S3) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if err := s.client.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{}); err != nil {
		return fmt.Errorf("delete %s: %w", key, err)
	}
	return nil
}

// List implements [Store].
func (s *S3) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return s.list(ctx, prefix, minio.ListObjectsOptions{})
}

func (s *S3) list(ctx context.Context, prefix string, options minio.ListObjectsOptions) iter.Seq2[Object, error] {
	options.Prefix = s.prefix + prefix
	return func(yield func(Object, error) bool) {
		if err := checkPrefix(prefix); err != nil {
			yield(Object{}, err)
			return
		}
		for found := range s.client.ListObjectsIter(ctx, s.bucket, options) {
			if found.Err != nil {
				yield(Object{}, fmt.Errorf("list %s: %w", prefix, found.Err))
				return
			}
			if !strings.HasSuffix(found.Key, "/") && !yield(Object{Key: found.Key[len(s.prefix):], Size: found.Size}, nil) {
				return
			}
		}
		// The client ends a listing without an error when ctx does.
		if err := ctx.Err(); err != nil {
			yield(Object{}, err)
		}
	}
}

func s3Error(err error) error {
	switch refusal, _ := errors.AsType[minio.ErrorResponse](err); {
	case refusal.Code == minio.NoSuchKey:
		return ErrNotFound
	case refusal.StatusCode == http.StatusInsufficientStorage || strings.Contains(refusal.Code, "QuotaExceeded"):
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}
