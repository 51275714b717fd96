package preview

import (
	"context"
	"image"
	"io"
	"time"

	"github.com/bep/imagemeta"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

const metadataTimeout = 2 * time.Second

// orientation is the value of the EXIF tag of that name: 1 to 8, where 1 is upright.
type orientation uint16

const upright orientation = 1

// readOrientation takes an image whose metadata is missing or corrupt to be upright.
func readOrientation(ctx context.Context, file io.ReadSeeker, format imagemeta.ImageFormat) orientation {
	found := upright
	if _, err := file.Seek(0, io.SeekStart); err != nil || ctx.Err() != nil {
		return found
	}
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: file, ImageFormat: format, Sources: imagemeta.EXIF, Timeout: metadataTimeout,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Tag == "Orientation" && tag.Namespace == "IFD0" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			if value, ok := tag.Value.(uint16); ok && value >= 1 && value <= 8 {
				found = orientation(value)
			}
			return imagemeta.ErrStopWalking
		},
	})
	return found
}

func (o orientation) swapsAxes() bool { return o >= 5 }

// size returns the upright size of a stored one.
func (o orientation) size(width, height int) (int, int) {
	if o.swapsAxes() {
		return height, width
	}
	return width, height
}

// transform maps a stored image of one size onto an upright one of another.
func (o orientation) transform(from, to image.Point) f64.Aff3 {
	width, height := o.size(from.X, from.Y)
	scaleX, scaleY := float64(to.X)/float64(width), float64(to.Y)/float64(height)
	var shiftX, shiftY float64
	if o == 2 || o == 3 || o == 6 || o == 7 {
		scaleX, shiftX = -scaleX, float64(to.X)
	}
	if o == 3 || o == 4 || o == 7 || o == 8 {
		scaleY, shiftY = -scaleY, float64(to.Y)
	}
	if o.swapsAxes() {
		return f64.Aff3{0, scaleX, shiftX, scaleY, 0, shiftY}
	}
	return f64.Aff3{scaleX, 0, shiftX, 0, scaleY, shiftY}
}

// shrink returns an image upright and within MaxSide. It samples to twice that size and
// halves the result, which is smooth enough and costs the same for any source. A GIF's
// first frame may cover only part of the canvas.
func shrink(source image.Image, canvas image.Point, turn orientation) *image.RGBA {
	size := image.Pt(turn.size(canvas.X, canvas.Y))
	if longest := max(size.X, size.Y); longest > MaxSide {
		size = size.Mul(MaxSide).Add(image.Pt(longest/2, longest/2)).Div(longest)
		size = image.Pt(max(size.X, 1), max(size.Y, 1))
	}
	sample := func(size image.Point) *image.RGBA {
		sampled := image.NewRGBA(image.Rectangle{Max: size})
		draw.ApproxBiLinear.Transform(sampled, turn.transform(canvas, size), source, source.Bounds(), draw.Src, nil)
		return sampled
	}
	if max(canvas.X, canvas.Y) <= 2*MaxSide {
		return sample(size)
	}
	double, thumbnail := sample(size.Mul(2)), image.NewRGBA(image.Rectangle{Max: size})
	draw.ApproxBiLinear.Scale(thumbnail, thumbnail.Rect, double, double.Rect, draw.Src, nil)
	return thumbnail
}
