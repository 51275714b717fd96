// Package preview measures images and makes their thumbnails.
//
// Invariant: no pixel is decoded before the image's header has been read, and the
// memory that its worst encoding would take has been drawn from one budget.
package preview

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/bep/imagemeta"
	"golang.org/x/image/webp"
	"golang.org/x/sync/semaphore"
)

const (
	// MaxSide is the longest side of a thumbnail, in pixels.
	MaxSide = 480
	// budgetBytes bounds the memory of all decodes in flight.
	budgetBytes = 512 << 20
	// scalingBytes covers the scaled copies of one image, and its decoder's tables.
	scalingBytes = 16 << 20
	// maxReadBytes bounds what is read of one file.
	maxReadBytes = 100 << 20
	// maxHeaderPixels is what a header may claim of one side, so that areas cannot overflow.
	maxHeaderPixels = 1 << 24
	jpegQuality     = 80
)

var errTooLarge = errors.New("the image would take too much memory to decode")

// format is how one media type is read.
type format struct {
	config   func(io.Reader) (image.Config, error)
	decode   func(io.Reader) (image.Image, error)
	metadata imagemeta.ImageFormat
	// pixelBytes is the memory for a pixel of four 8-bit samples at most, in a
	// progressive or interlaced encoding.
	pixelBytes int64
}

func formatOf(mediaType string) (format, bool) {
	switch mediaType {
	case "image/jpeg":
		return format{jpeg.DecodeConfig, jpeg.Decode, imagemeta.JPEG, 15}, true
	case "image/png", "image/apng":
		return format{png.DecodeConfig, png.Decode, imagemeta.PNG, 8}, true
	case "image/gif":
		return format{gif.DecodeConfig, gif.Decode, imagemeta.GIF, 2}, true
	case "image/webp":
		return format{webp.DecodeConfig, webp.Decode, imagemeta.WebP, 10}, true
	}
	return format{}, false
}

func (f format) memory(config image.Config) int64 {
	perPixel := f.pixelBytes
	switch config.ColorModel {
	case color.RGBA64Model, color.NRGBA64Model, color.Gray16Model, color.CMYKModel:
		perPixel *= 2
	}
	// Decoders round each side up to whole blocks.
	const block = 32
	return int64(config.Width+block)*int64(config.Height+block)*perPixel + scalingBytes
}

// Preview is what could be learnt of a file.
type Preview struct {
	// Width and Height are those of the image the right way up.
	Width, Height int
	// Thumbnail is upright, and has none of the image's metadata.
	Thumbnail     []byte
	ThumbnailType string
}

// Maker makes previews, within its budget of memory.
type Maker struct{ memory *semaphore.Weighted }

// NewMaker returns a Maker.
func NewMaker() *Maker { return &Maker{semaphore.NewWeighted(budgetBytes)} }

// Make returns nothing for a type that it does not know. With an error, which says
// why there is no thumbnail, it still returns the dimensions if it found them.
func (m *Maker) Make(ctx context.Context, mediaType string, file io.ReadSeeker) (Preview, error) {
	f, known := formatOf(mediaType)
	if !known {
		return Preview{}, nil
	}
	config, err := fromStart(ctx, file, f.config)
	if err != nil {
		return Preview{}, err
	}
	if min(config.Width, config.Height) < 1 || max(config.Width, config.Height) > maxHeaderPixels {
		return Preview{}, fmt.Errorf("the image claims to be %d by %d pixels", config.Width, config.Height)
	}
	turn := readOrientation(ctx, file, f.metadata)
	var p Preview
	p.Width, p.Height = turn.size(config.Width, config.Height)

	needed := f.memory(config)
	if needed > budgetBytes {
		return p, errTooLarge
	}
	if err := m.memory.Acquire(ctx, needed); err != nil {
		return p, err
	}
	defer m.memory.Release(needed)
	decoded, err := fromStart(ctx, file, f.decode)
	if err != nil {
		return p, err
	}
	p.Thumbnail, p.ThumbnailType, err = encode(shrink(decoded, image.Pt(config.Width, config.Height), turn))
	return p, err
}

func fromStart[T any](ctx context.Context, file io.ReadSeeker, read func(io.Reader) (T, error)) (result T, err error) {
	if _, err = file.Seek(0, io.SeekStart); err != nil {
		return result, err
	}
	return read(impatient{ctx, bufio.NewReader(io.LimitReader(file, maxReadBytes))})
}

// impatient is how a decoder is stopped. Its reads are small because a few bytes of a
// progressive JPEG can ask for a pass over the whole image.
type impatient struct {
	ctx    context.Context
	source io.Reader
}

func (r impatient) Read(p []byte) (int, error) {
	const most = 256
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(p[:min(len(p), most)])
}

func encode(thumbnail *image.RGBA) (encoded []byte, mediaType string, err error) {
	var out bytes.Buffer
	if thumbnail.Opaque() {
		mediaType, err = "image/jpeg", jpeg.Encode(&out, thumbnail, &jpeg.Options{Quality: jpegQuality})
	} else {
		mediaType, err = "image/png", png.Encode(&out, thumbnail)
	}
	if err != nil {
		return nil, "", err
	}
	return out.Bytes(), mediaType, nil
}
