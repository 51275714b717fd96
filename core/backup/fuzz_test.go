package backup

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/sealed"
	"github.com/dunlin-im/dunlin/protocol"
)

// The fuzzer cannot find checksums, so its index is given a right one.
func FuzzIndex(f *testing.F) {
	object := File{Name: objectsFolder + "a", Size: 4, SHA256: protocol.Digest([]byte("text"))}
	for _, files := range [][]File{{object}, {{Name: storeFolder + "a", Size: -1}, {Name: objectsFolder + "../a", Size: 1<<63 - 1}, {Name: keysName}}} {
		seed, _ := protocol.Marshal(files)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, index []byte) {
		page := File{Name: partName(indexFolder, 0, ".json"), Size: int64(len(index)), SHA256: protocol.Digest(index)}
		manifest, err := sealed.Encode(formatVersion, Manifest{Index: []File{page}})
		check(t, err)
		folder := heldFiles{files: map[string][]byte{manifestName: manifest, page.Name: index, object.Name: []byte("text"), storeFolder + "a": nil}}
		opened, err := Open(t.Context(), folder)
		check(t, err)
		if opened.Unpack(t.Context(), Nowhere(), func(int64) {}) != nil {
			return
		}
		var files []File
		check(t, protocol.Unmarshal(index, &files))
		for _, file := range files {
			if file != object && file.Size != 0 {
				t.Errorf("the backup passed without %+v", file)
			}
		}
	})
}

// heldFiles is a store that can only be read.
type heldFiles struct {
	objectstore.Store
	files map[string][]byte
}

func (h heldFiles) Read(_ context.Context, key string, _, length int64) (io.ReadCloser, error) {
	content, found := h.files[key]
	if !found {
		return nil, objectstore.ErrNotFound
	}
	if length >= 0 {
		content = content[:min(length, int64(len(content)))]
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}
