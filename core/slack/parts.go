package slack

import (
	"cmp"
	"context"
	"io"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dunlin-im/dunlin/protocol"
)

// An archive is fetched a block at a time, since a zip is read in small pieces and in any
// order. A part is a whole number of blocks.
const blockBytes, cachedBlocks = 256 << 10, 64

// parts is an upload's objects as one file. Any goroutine may read it.
type parts struct {
	fetch  func(offset, length int64) ([]byte, error)
	size   int64
	blocks *lru.Cache[int64, []byte]
}

func (s *Service) openParts(ctx context.Context, id string, size int64) *parts {
	blocks, _ := lru.New[int64, []byte](cachedBlocks) // it fails only for a size below one
	return &parts{size: size, blocks: blocks, fetch: func(offset, length int64) ([]byte, error) {
		block, err := s.readObject(ctx, partKey(id, offset/protocol.ImportPartBytes), offset%protocol.ImportPartBytes, length)
		if err == nil && int64(len(block)) != length {
			err = protocol.Errorf(protocol.CodeConflict, "part %d of the archive has changed since the import began", offset/protocol.ImportPartBytes)
		}
		return block, s.Files.StorageError(cmp.Or(ctx.Err(), err))
	}}
}

func (p *parts) ReadAt(into []byte, offset int64) (n int, err error) {
	for n < len(into) {
		if offset < 0 || offset >= p.size {
			return n, io.EOF
		}
		start := offset - offset%blockBytes
		block, cached := p.blocks.Get(start)
		if !cached {
			if block, err = p.fetch(start, min(blockBytes, p.size-start)); err != nil {
				return n, err
			}
			p.blocks.Add(start, block)
		}
		copied := copy(into[n:], block[offset-start:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}
