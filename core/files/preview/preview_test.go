package preview

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/gif"
	"testing"
	"testing/synctest"

	"github.com/dunlin-im/dunlin/core/files/preview/previewtest"
)

// onePixelWebP is a lossless image of one transparent pixel.
const onePixelWebP = "RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"

func thumbnailOf(t *testing.T, mediaType string, file []byte) (Preview, image.Image) {
	t.Helper()
	p, err := NewMaker().Make(t.Context(), mediaType, bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	thumbnail, name, err := image.Decode(bytes.NewReader(p.Thumbnail))
	if err != nil || "image/"+name != p.ThumbnailType {
		t.Fatalf("a thumbnail of type %s decodes as %q, %v", p.ThumbnailType, name, err)
	}
	return p, thumbnail
}

// quarters names the colour of each quarter, row by row.
func quarters(m image.Image) (colours string) {
	size := m.Bounds().Size()
	for _, at := range []image.Point{{1, 1}, {3, 1}, {1, 3}, {3, 3}} {
		switch r, g, _, _ := m.At(size.X*at.X/4, size.Y*at.Y/4).RGBA(); {
		case g > 0x8000:
			colours += "."
		case r > 0x8000:
			colours += "R"
		default:
			colours += "B"
		}
	}
	return colours
}

func TestEveryOrientationComesOutUpright(t *testing.T) {
	for orientation, want := range map[byte]string{0: "RB..", 1: "RB..", 2: "BR..", 3: "..BR", 4: "..RB", 5: "R.B.", 6: ".R.B", 7: ".B.R", 8: "B.R.", 9: "RB.."} {
		size := image.Pt(64, 32)
		p, thumbnail := thumbnailOf(t, "image/jpeg", previewtest.JPEG(previewtest.Marked(size.X, size.Y), orientation))
		if orientation >= 5 && orientation <= 8 {
			size = image.Pt(size.Y, size.X)
		}
		if got := quarters(thumbnail); got != want || image.Pt(p.Width, p.Height) != size || thumbnail.Bounds().Size() != size {
			t.Errorf("orientation %d: %s, %d by %d, in %v; want %s, %v", orientation, got, p.Width, p.Height, thumbnail.Bounds(), want, size)
		}
	}
}

func TestFormatsAndSizes(t *testing.T) {
	var animation bytes.Buffer
	if err := gif.Encode(&animation, previewtest.Marked(20, 10), nil); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		name, mediaType string
		file            []byte
		size, small     image.Point
		smallType       string
		colours         string
	}{
		{"wide", "image/png", previewtest.PNG(previewtest.Marked(1200, 40)), image.Pt(1200, 40), image.Pt(480, 16), "image/jpeg", "RB.."},
		{"a line", "image/png", previewtest.PNG(previewtest.Marked(1, 2000)), image.Pt(1, 2000), image.Pt(1, 480), "image/jpeg", "BB.."},
		{"GIF", "image/gif", animation.Bytes(), image.Pt(20, 10), image.Pt(20, 10), "image/jpeg", "RB.."},
		{"transparent WebP", "image/webp", []byte(onePixelWebP), image.Pt(1, 1), image.Pt(1, 1), "image/png", "BBBB"},
	} {
		p, thumbnail := thumbnailOf(t, tt.mediaType, tt.file)
		if image.Pt(p.Width, p.Height) != tt.size || thumbnail.Bounds().Size() != tt.small || p.ThumbnailType != tt.smallType || quarters(thumbnail) != tt.colours {
			t.Errorf("%s: %d by %d, with a thumbnail %s of %v, %s", tt.name, p.Width, p.Height, p.ThumbnailType, thumbnail.Bounds(), quarters(thumbnail))
		}
	}
}

func TestBombsAndCorruptImagesGetNoThumbnail(t *testing.T) {
	p, err := NewMaker().Make(t.Context(), "image/png", bytes.NewReader(previewtest.Bomb(50_000)))
	if !errors.Is(err, errTooLarge) || p.Width != 50_000 || p.Thumbnail != nil {
		t.Errorf("a bomb gave %v, %v", p, err)
	}
	whole := previewtest.PNG(previewtest.Marked(50, 50))
	for _, file := range [][]byte{whole[:len(whole)/2], whole[:10], previewtest.Bomb(1 << 30)} {
		if p, err := NewMaker().Make(t.Context(), "image/png", bytes.NewReader(file)); err == nil || p.Thumbnail != nil {
			t.Errorf("a corrupt image gave %v, %v", p, err)
		}
	}
}

func TestDecodingWaitsForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		maker := NewMaker()
		if err := maker.memory.Acquire(t.Context(), budgetBytes-scalingBytes); err != nil {
			t.Fatal(err)
		}
		var p Preview
		go func() {
			p, _ = maker.Make(t.Context(), "image/png", bytes.NewReader(previewtest.PNG(previewtest.Marked(8, 8))))
		}()
		synctest.Wait()
		if p.Thumbnail != nil {
			t.Fatal("an image was decoded past the budget")
		}
		maker.memory.Release(1 << 20)
		synctest.Wait()
		if p.Thumbnail == nil {
			t.Fatal("the image was not decoded once there was room")
		}
	})
}

func FuzzMake(f *testing.F) {
	f.Add("image/jpeg", previewtest.JPEG(previewtest.Marked(8, 4), 6))
	f.Add("image/png", previewtest.PNG(previewtest.Marked(8, 4)))
	f.Add("image/webp", []byte(onePixelWebP))
	maker := NewMaker()
	f.Fuzz(func(t *testing.T, mediaType string, file []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), metadataTimeout)
		defer cancel()
		if p, _ := maker.Make(ctx, mediaType, bytes.NewReader(file)); p.Thumbnail != nil {
			config, _, err := image.DecodeConfig(bytes.NewReader(p.Thumbnail))
			if err != nil || max(config.Width, config.Height) > MaxSide {
				t.Errorf("the thumbnail is %v, %v", config, err)
			}
		}
	})
}
