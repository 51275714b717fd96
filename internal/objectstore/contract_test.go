package objectstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, s Store, key string, content []byte) {
	t.Helper()
	// The wrapper hides the length.
	size, err := s.Put(t.Context(), key, struct{ io.Reader }{bytes.NewReader(content)})
	if err != nil || size != int64(len(content)) {
		t.Fatalf("Put(%s) = %d, %v; want %d", key, size, err, len(content))
	}
}

func list(ctx context.Context, s Store, prefix string) (objects []Object, _ error) {
	for object, err := range s.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, nil
}

func wantList(t *testing.T, s Store, prefix string, want ...Object) {
	t.Helper()
	if got, err := list(t.Context(), s, prefix); err != nil || !slices.Equal(got, want) {
		t.Errorf("List(%q) = %v, %v; want %v", prefix, got, err, want)
	}
}

func wantMissing(t *testing.T, s Store, key string) {
	t.Helper()
	if _, err := s.Read(t.Context(), key, 0, 1); !errors.Is(err, ErrNotFound) {
		t.Errorf("Read(%s) = %v, want ErrNotFound", key, err)
	}
}

// testContract is what every Store must do. The store is empty, and size is that of
// the largest object.
func testContract(t *testing.T, s Copyable, size int64) {
	t.Run("any range reads back", func(t *testing.T) {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		put(t, s, "ranges/a.b", content)
		for _, r := range [][2]int64{{0, size}, {0, 1}, {1, 1}, {size / 2, 70_000}, {size - 1, 1}, {size - 5, 100}, {size, 1}} {
			body, err := s.Read(t.Context(), "ranges/a.b", r[0], r[1])
			check(t, err)
			got, err := io.ReadAll(body)
			check(t, errors.Join(err, body.Close()))
			if !bytes.Equal(got, content[r[0]:min(r[0]+r[1], size)]) {
				t.Errorf("%d bytes from %d came back as %d that differ", r[1], r[0], len(got))
			}
		}
	})
	t.Run("a listing has one level", func(t *testing.T) {
		for key, content := range map[string]string{"list/a1": "x", "list/a2": "", "list/b": "xyz", "list/ab/c": "x", "lists": "x"} {
			put(t, s, key, []byte(content))
		}
		wantList(t, s, "list/a", Object{"list/a1", 1}, Object{"list/a2", 0})
		wantList(t, s, "list/", Object{"list/a1", 1}, Object{"list/a2", 0}, Object{"list/b", 3})
		wantList(t, s, "", Object{"lists", 1})
		wantList(t, s, "nowhere/")
	})
	t.Run("a walk has every level", func(t *testing.T) {
		want := map[string]int64{"walk/a": 1, "walk/b/c/d": 0, "walk/b-e/f": 3}
		for key, size := range want {
			put(t, s, key, make([]byte, size))
		}
		put(t, s, "walked/a", nil)
		got := make(map[string]int64)
		for object, err := range s.Walk(t.Context(), "walk/") {
			check(t, err)
			if got[object.Key], err = s.Size(t.Context(), object.Key); err != nil || got[object.Key] != object.Size {
				t.Errorf("Size(%v) = %d, %v", object, got[object.Key], err)
			}
		}
		if _, err := s.Size(t.Context(), "walk/none"); !maps.Equal(got, want) || !errors.Is(err, ErrNotFound) {
			t.Errorf("Walk gave %v, and the size of no object %v", got, err)
		}
	})
	t.Run("an escape is part of the key", func(t *testing.T) {
		put(t, s, "escaped/w=%41%2f/a", []byte("x"))
		wantList(t, s, "escaped/w=%41%2f/", Object{"escaped/w=%41%2f/a", 1})
		wantMissing(t, s, "escaped/w=%61%2f/a")
	})
	t.Run("deleting can be repeated", func(t *testing.T) {
		put(t, s, "delete/a", []byte("x"))
		for _, key := range []string{"delete/a", "delete/a", "never/was"} {
			check(t, s.Delete(t.Context(), key))
			wantMissing(t, s, key)
		}
		wantList(t, s, "delete/")
	})
	t.Run("content that fails leaves nothing", func(t *testing.T) {
		for _, failure := range []error{errors.New("cut"), io.ErrUnexpectedEOF} {
			content := io.MultiReader(strings.NewReader("start"), iotest.ErrReader(failure))
			if _, err := s.Put(t.Context(), "failed/a", content); !errors.Is(err, failure) {
				t.Errorf("Put = %v, want %v", err, failure)
			}
			wantMissing(t, s, "failed/a")
			wantList(t, s, "failed/")
		}
	})
	t.Run("a key cannot leave the store", func(t *testing.T) {
		for _, key := range []string{"../a", "/a", "a//b", "a/../b", `a\b`, ".partial/a", "A", "a b", "a\n"} {
			_, putErr := s.Put(t.Context(), key, strings.NewReader("x"))
			_, readErr := s.Read(t.Context(), key, 0, 1)
			_, listErr := list(t.Context(), s, key)
			for _, err := range []error{putErr, readErr, listErr, s.Delete(t.Context(), key)} {
				if err == nil || !strings.Contains(err.Error(), "not an object's key") {
					t.Errorf("the key %q gave %v", key, err)
				}
			}
		}
	})
}
