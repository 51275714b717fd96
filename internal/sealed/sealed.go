// Package sealed wraps a JSON document with its format's version and its checksum, for
// files that are kept where nothing else would notice a change.
package sealed

import (
	"errors"
	"fmt"

	"github.com/dunlin-im/dunlin/protocol"
)

type envelope struct {
	Version int              `json:"version"`
	SHA256  string           `json:"sha256"`
	Content protocol.RawJSON `json:"content"`
}

// Encode returns content as one line.
func Encode(version int, content any) ([]byte, error) {
	encoded, err := protocol.Marshal(content)
	if err != nil {
		return nil, err
	}
	return protocol.AppendFrame(nil, envelope{version, protocol.Digest(encoded), encoded})
}

// Decode refuses a document that has changed, or is of another version.
func Decode(version int, document []byte, content any) error {
	var e envelope
	switch err := protocol.Unmarshal(document, &e); {
	case e.Version > version:
		return fmt.Errorf("it was written by a newer version of Dunlin (format %d; this one reads %d)", e.Version, version)
	case err != nil || e.Version != version:
		return errors.New("it is damaged: it cannot be parsed")
	case e.SHA256 != protocol.Digest(e.Content):
		return errors.New("it is damaged: its checksum does not match")
	}
	return protocol.Unmarshal(e.Content, content)
}
